//! Class-per-folder datasets, as torchvision's `ImageFolder` and timm read them.

use std::path::{Path, PathBuf};

use super::crash_log::{BAD_LABEL, LikelyCause, LogSigns, NextStep, Tier};
use super::shared::class_folders;
use super::{Framework, Subject};
use crate::config::ConfigFile;
use crate::finding::{Finding, Place};
use crate::plan::*;
use crate::project::checkpoint::Head;
use crate::project::launch::{LaunchSign, Names};
use crate::project::{Described, Project, Target};
use crate::storage::list;
use crate::util::paths;

pub const FRAMEWORK: Framework = Framework {
    name: "imagefolder",
    subject: Subject::DataLayout,
    recognise,
    describe,
    launch: &[LaunchSign::Flag(TIMM_DATA_FLAG, Names::DataFolder)],
    include_key: None,
    head: Head::OwnModel,
    log_signs: &[LogSigns { tier: Tier::Library, texts: &["timm/data/", "timm/loss/"] }],
    causes: &[LikelyCause::new(
        BAD_LABEL,
        NextStep::CheckLabels,
        "there are more class folders than outputs, perhaps through a hidden one such as .ipynb_checkpoints",
    )],
    rules: &[],
};

const TIMM_DATA_FLAG: &str = "--data-dir";
const TIMM_VALIDATION: [&str; 5] = ["val", "valid", "validation", "eval", "evaluation"];

/// Whose loader reads the folders.
enum Library {
    Torchvision,
    Timm { class_map: Option<Vec<String>> },
}

fn recognise(target: &Target) -> bool {
    class_folders::is_dataset(&target.path)
}

fn describe(project: &Project, plan: &mut Plan) -> Described {
    let library = Library::of(project, plan)?;

    let count = project.class_count("the class count", None, launched_count(project), plan);
    let limit = count.map(|count| Limit::head(count, crash("the loss stops at the first image of this class")));
    let field = plan.add_field(Field { noun: "class index".to_owned(), ..Field::classes(limit) });

    if matches!(library, Library::Timm { .. }) {
        plan.faults.extend(no_validation_folder(project));
    }
    for root in project.target.iter().chain(&project.data()) {
        for split in class_folders::splits(root) {
            plan.sources.push(library.source(field, &split));
        }
    }
    Ok(())
}

fn launched_count(project: &Project) -> Option<ClassCount> {
    let size = project.launch.value(&["--num-classes"])?.parse().ok()?;
    Some(ClassCount::new(size, Setting::flag(&format!("--num-classes {size} on the launch line"))))
}

fn no_validation_folder(project: &Project) -> Option<Finding> {
    let root = project.target.as_deref()?;
    let is_validation = |folder: &PathBuf| TIMM_VALIDATION.contains(&paths::name(folder).as_str());
    if project.launch.value(&["--val-split"]).is_some()
        || list::children(root).iter().chain(&project.data()).any(is_validation)
    {
        return None;
    }

    let outcome = harmless("timm validates on the whole folder, training images included");
    let finding = Finding::invalid(format!("{} has no validation folder", paths::shown(root)), outcome);
    Some(finding.at([Place::file(root)]).help("add one named val, or name yours with --val-split"))
}

impl Library {
    fn of(project: &Project, plan: &mut Plan) -> Described<Self> {
        if let Some(path) = project.option("class-map", &["--class-map"]) {
            let file = ConfigFile::read(&project.path(path))?;
            let names = file.text.lines().map(|line| line.trim().to_owned()).collect();
            return Ok(Self::Timm { class_map: Some(names) });
        }
        if project.option("loader", &[]) == Some("timm") || project.launch.value(&[TIMM_DATA_FLAG]).is_some() {
            return Ok(Self::Timm { class_map: None });
        }

        plan.note("folders were numbered as torchvision numbers them; for timm, add --set loader=timm");
        Ok(Self::Torchvision)
    }

    fn source(&self, field: FieldId, root: &Path) -> Source {
        let source = match self {
            Self::Torchvision => class_folders::source(field, root, class_folders::torchvision_loader(), None)
                .on(&[Defect::EmptyFolder], crash("ImageFolder raises FileNotFoundError at the start"))
                .on(&[Defect::CorruptImage], crash("the loader raises when it reaches this file")),
            Self::Timm { class_map } => class_folders::source(field, root, timm_loader(), class_map.clone())
                .on(&[Defect::CorruptImage], harmless("timm draws another sample in its place")),
        };
        source.on(&[Defect::StrayFolder], silent("it takes an index, so the real classes after it move up by one"))
    }
}

fn timm_loader() -> Loader {
    let extensions = ["jpg", "jpeg", "png"].map(str::to_owned).to_vec();
    Loader { extensions, class_folder: ClassFolder::Nearest, order: FolderOrder::Natural }
}
