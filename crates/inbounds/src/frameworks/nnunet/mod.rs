//! nnU-Net v2, whose config is the `dataset.json` of a raw dataset.

mod labels;
mod masks;

use std::path::{Path, PathBuf};

use super::crash_log::{BAD_LABEL, Fault, LikelyCause, LogSigns, NextStep, Tier};
use super::shared::given;
use super::{Framework, Subject};
use crate::config::{UNKNOWN_WORD, json};
use crate::finding::{Finding, Place};
use crate::plan::Plan;
use crate::project::checkpoint::Head;
use crate::project::launch::{Launch, LaunchSign};
use crate::project::{Described, Project, Target, describe_training};
use crate::storage::list;
use crate::util::paths;

pub const FRAMEWORK: Framework = Framework {
    name: "nnunet",
    subject: Subject::Project,
    recognise,
    describe,
    launch: &[
        LaunchSign::Program("nnUNetv2_train"),
        // The dataset, the configuration and the fold.
        LaunchSign::Operands("nnUNetv2_train", 3),
        LaunchSign::Program("nnUNetv2_plan_and_preprocess"),
        LaunchSign::Program("nnUNetv2_preprocess"),
    ],
    include_key: None,
    head: Head::Skipped,
    log_signs: &[LogSigns { tier: Tier::Distinct, texts: &["nnunetv2/training", "nnunetv2/run"] }],
    causes: &[LikelyCause::new(
        BAD_LABEL,
        NextStep::CheckLabels,
        "a mask holds a value that the labels in dataset.json do not declare, or those labels have gaps",
    )
    .about(Fault::Mask)],
    rules: &[],
};

const CONFIG: &str = "dataset.json";
const RAW_ROOT: &str = "nnUNet_raw";
const NAME_THE_FOLDER: &str = "name the dataset's folder after `check`";

fn recognise(target: &Target) -> bool {
    let file = config_of(&target.path);
    if paths::name(&file) != CONFIG {
        return false;
    }

    // Preprocessing and training each leave a copy of the file, with the plans beside it.
    let is_copy = ["nnUNetPlans.json", "plans.json"].iter().any(|plans| file.with_file_name(plans).exists());
    let keys = ["labels", "file_ending"];
    !is_copy && json::read(&file).is_ok_and(|config| keys.iter().all(|key| config.get(key).is_some()))
}

fn describe(project: &Project, plan: &mut Plan) -> Described {
    for dataset in datasets(project)? {
        describe_training(plan, &[], |plan| describe_dataset(project, &dataset, plan));
    }
    Ok(())
}

fn describe_dataset(project: &Project, dataset: &Path, plan: &mut Plan) -> Described {
    let file = config_of(dataset);
    let config = json::read(&file)?;
    let (Some(declared), Some(ending)) = (config.get("labels"), config.text_at("file_ending")) else {
        let help = "convert a dataset of nnU-Net v1 with nnUNetv2_convert_old_nnUNet_dataset";
        let message = format!("{} needs labels and a file_ending", paths::shown(&file));
        return Err(Finding::unresolved(message, help).at([Place::file(file)]).into());
    };

    let field = labels::field(project, &config, declared, plan)?;
    let reader = masks::Reader::new(plan.add_field(field), ending)?;
    for source in reader.configured(&paths::folder_of(&file), &config, plan)? {
        plan.sources.push(source);
    }

    let folders = given::label_folders(project, plan);
    project.add_labels(plan, folders, |_, folder| Ok(reader.given(folder)))
}

fn config_of(path: &Path) -> PathBuf {
    if path.is_dir() { paths::tidy(&path.join(CONFIG)) } else { path.to_owned() }
}

/// The datasets that the launch line names, else the target.
fn datasets(project: &Project) -> Described<Vec<PathBuf>> {
    let named = launched_datasets(&project.launch);
    if !named.is_empty() {
        return named.iter().map(|name| find(project, name)).collect();
    }

    let absent = || Finding::unresolved("no dataset.json was found", NAME_THE_FOLDER);
    Ok(vec![project.target.clone().ok_or_else(absent)?])
}

/// Preprocessing takes several after `-d`, and training takes one first.
fn launched_datasets(launch: &Launch) -> &[String] {
    if !launch.script.as_deref().is_some_and(|script| script.contains("nnUNetv2_")) {
        return &[];
    }

    match launch.args.iter().rposition(|word| word == "-d") {
        Some(at) => launch.args[at + 1..].split(|word| word.starts_with('-')).next().unwrap_or_default(),
        None => launch.args.get(..1).unwrap_or_default(),
    }
}

/// The folder of a dataset that is named by its number or in full.
fn find(project: &Project, named: &str) -> Described<PathBuf> {
    if named.contains(UNKNOWN_WORD) {
        return Err(Finding::unresolved("the dataset is not known without running the script", NAME_THE_FOLDER).into());
    }

    let start = named.parse::<u32>().map_or_else(|_| named.to_owned(), |number| format!("Dataset{number:03}"));
    let root = project.located(project.variable(RAW_ROOT).as_deref().unwrap_or(RAW_ROOT));
    let mut candidates = project.data();
    candidates.extend(project.data().iter().chain([&root]).flat_map(|folder| list::children(folder)));
    candidates.extend(project.target.iter().map(|target| paths::folder_of(&config_of(target))));

    let found = candidates.into_iter().find(|folder| paths::name(&paths::absolute(folder)).starts_with(&start));
    found.ok_or_else(|| {
        let message = format!("{start} was not found in {}", paths::shown(&root));
        Finding::unresolved(message, format!("set {RAW_ROOT}, or give the dataset's folder with --data PATH")).into()
    })
}
