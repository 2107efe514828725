//! Class-per-folder datasets, as torchvision's `ImageFolder` and timm read them.

mod datasets;
mod library;
mod targets;
mod trainings;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::datasets::Dataset;
use self::library::{Library, timm_split};
use super::crash_log::{BAD_LABEL, LikelyCause, LogSigns, NextStep, Tier};
use super::shared::class_folders;
use super::shared::networks::IMAGENET_CLASSES;
use super::{Framework, Subject};
use crate::config::python::{SHELL, Script};
use crate::config::{Call, Node, Value};
use crate::finding::{Finding, Place};
use crate::plan::*;
use crate::project::checkpoint::Head;
use crate::project::launch::{LaunchSign, Names};
use crate::project::{Described, Project, Target, misfit, split_of};
use crate::util::paths;

pub const FRAMEWORK: Framework = Framework {
    name: "imagefolder",
    subject: Subject::DataLayout,
    recognise,
    describe,
    launch: &[LaunchSign::Flag(TIMM_DATA_FLAG, Names::DataFolder), LaunchSign::FolderFor("timm")],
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
const HEAD: &str = "the last layer's width";

fn recognise(target: &Target) -> bool {
    if target.path.is_dir() {
        return class_folders::is_dataset(&target.path);
    }

    let loaders = ["ImageFolder(", "timm.data.create_dataset("];
    let loads_with_timm =
        || target.mentions("py", &["timm"]) && target.mentions("py", &["create_dataset(", " ImageDataset("]);
    target.mentions("py", &loaders)
        || (loads_with_timm() && !target.mentions("py", &["__getitem__", TIMM_DATA_FLAG]))
        || (target.mentions("py", &["train"]) && target.uses(&loaders) && target.uses(&[".backward(", ".fit("]))
}

fn describe(project: &Project, plan: &mut Plan) -> Described {
    for file in project.data().into_iter().filter(|path| path.is_file()) {
        plan.faults.push(misfit::finding(&file, "a folder of class folders"));
    }

    let script = match (project.target_file("py"), project.launched_script()) {
        (Some(target), _) => Some(project.script(target, plan)?),
        (None, Some(launched)) => project.script(&launched, plan).ok(),
        (None, None) => None,
    };

    // timm's own script takes its options in a way that is not followed, so its launch line is read instead.
    let is_timms = project.target_folder().is_some() && launches_timm(project);
    match script {
        Some(script) if !is_timms && script.calls().any(|call| datasets::is_dataset(&script, call)) => {
            describe_script(project, &script, plan)
        }
        _ => describe_folders(project, is_timms, plan),
    }
}

fn describe_script(project: &Project, script: &Script, plan: &mut Plan) -> Described {
    let datasets = datasets::all(project, script, plan)?;
    // The first reading has said all that there is to note.
    let traced = project.traced_script(&script.files[0], &mut Plan::default())?;
    if let Some(finding) = targets::changed(&traced) {
        return Err(finding.into());
    }

    let trainings = trainings::all(script, &datasets);
    plan.faults.extend(trainings::refused_models(script));
    assume_of_own_code(script, &datasets, plan);

    // A model is taken to train on what was loaded since the one before it, or else on the same.
    let (mut current, mut since) = (Vec::new(), 0);
    for (position, training) in trainings.iter().enumerate() {
        let until = if position + 1 == trainings.len() { usize::MAX } else { training.order };
        let loaded: Vec<_> = datasets.iter().filter(|dataset| (since..until).contains(&dataset.call.order)).collect();
        since = until;
        current.retain(|earlier: &&Dataset| !loaded.iter().any(|later| splits_of(later) == splits_of(earlier)));
        current.extend(loaded);

        let count = class_count(project, training.width.as_ref(), None, plan);
        plan.faults.extend(count.as_ref().and_then(|count| training.refused_weights(count)));
        if count.as_ref().is_some_and(|count| subset_may_fit(script, &current, count)) {
            plan.assume("the script's Subset keeps images of every folder");
        }

        let field = add_field(count, training.ignored(), plan);
        add_sources(&current, field, plan);
    }
    Ok(())
}

/// States what is taken for granted of the code between the folders and the loss.
fn assume_of_own_code(script: &Script, datasets: &[Dataset], plan: &mut Plan) {
    let wraps = |call| script.class_of(call).is_some_and(|own| own.methods.iter().any(|name| name == "__getitem__"));
    if script.calls().any(|call| wraps(call)) {
        plan.assume("your dataset passes on the index that each folder gets");
    }

    let mut collates = script.calls().filter_map(|call| call.kwargs.get("collate_fn"));
    if collates.any(|function| !matches!(function.value, Value::Null)) {
        plan.assume("your collate_fn passes the labels on");
    }

    let removes = |call: &&Arc<Call>| {
        let program = if call.name == SHELL { call.args.first().and_then(Node::text) } else { Some(call.short_name()) };
        program.is_some_and(|name| ["rm", "rmdir", "rmtree", "find", "mv", "move"].contains(&name))
    };
    let loaded_at = datasets.last().map_or(0, |dataset| dataset.call.order);
    if script.calls().filter(removes).any(|call| call.order < loaded_at && call.receiver.is_none()) {
        plan.assume("the script leaves the folders as they are now");
    }
}

/// Whether there are more folders than outputs, in a script that trains on only some of the images.
fn subset_may_fit(script: &Script, datasets: &[&Dataset], head: &ClassCount) -> bool {
    let mut classes = datasets.iter().filter_map(|dataset| dataset.classes());
    script.calls().any(|call| call.short_name() == "Subset") && classes.any(|names| names.len() as i64 > head.size)
}

fn splits_of(dataset: &Dataset) -> Vec<&'static str> {
    dataset.folders.iter().map(|folder| split_of(folder)).collect()
}

fn add_sources(datasets: &[&Dataset], field: FieldId, plan: &mut Plan) {
    let trained = datasets.first().and_then(|first| first.classes()).unwrap_or_default();

    let mut added: Vec<&PathBuf> = Vec::new();
    for dataset in datasets {
        for folder in &dataset.folders {
            // Images that are only to be predicted are put in one folder, for the loader's sake.
            let classes = datasets::classes_in(folder);
            let is_unlabelled = !added.is_empty() && matches!(&classes[..], [only] if !trained.contains(only));
            if !is_unlabelled && !added.contains(&folder) {
                plan.sources.push(dataset.library.source(field, folder));
                added.push(folder);
            }
        }
    }
}

fn describe_folders(project: &Project, is_timms: bool, plan: &mut Plan) -> Described {
    let class_map = project.option("class-map", &["--class-map"]).map(|path| project.path(path));
    let library = if is_timms || class_map.is_some() || project.option("loader", &[]) == Some("timm") {
        Library::timm(class_map)?
    } else {
        plan.note("folders were numbered as torchvision numbers them; for timm, add --set loader=timm");
        Library::Torchvision
    };

    if let Some(script) = project.launch.script.as_ref().filter(|_| !is_timms || project.launched_script().is_none()) {
        plan.assume(format!("{script} {}", if is_timms { "is timm's" } else { "makes a class of each folder" }));
    } else if project.target_file("py").is_some() {
        plan.assume("your loader makes a class of each folder");
    }

    let stock = project.launch.value(&["--model"]).filter(|model| is_timms && !model.contains('.'));
    let default = stock.map(|model| ClassCount::new(IMAGENET_CLASSES, Setting::flag(&format!("--model {model}"))));
    let field = add_field(class_count(project, None, default, plan), None, plan);

    for root in project.target_folder().into_iter().map(Path::to_owned).chain(given_folders(project)) {
        let is_timms_root = library != Library::Torchvision && project.target.as_ref() == Some(&root);
        let splits = if is_timms_root { timm_splits(project, &root, plan) } else { class_folders::splits(&root) };
        plan.sources.extend(splits.iter().map(|split| library.source(field, split)));
    }
    Ok(())
}

/// Whether the launch line's script uses timm's datasets. One that is not here is told by its flags.
fn launches_timm(project: &Project) -> bool {
    let Some(script) = project.launched_script() else { return project.launch.value(&[TIMM_DATA_FLAG]).is_some() };

    let script = Target::new(&script, project.catalogue);
    script.mentions("py", &["timm"]) && !script.mentions("py", &["ImageFolder(", "__getitem__"])
}

fn timm_splits(project: &Project, root: &Path, plan: &mut Plan) -> Vec<PathBuf> {
    let named = |flag, default| timm_split(root, project.launch.value(&[flag]).unwrap_or(default));
    let (train, val) = (named("--train-split", "train"), named("--val-split", "validation"));

    if val.is_none() && !project.has_data() {
        let outcome = harmless("timm validates on the whole folder, training images included");
        let finding = Finding::invalid(format!("{} has no validation folder", paths::shown(root)), outcome);
        plan.faults.push(finding.at([Place::file(root)]).help("add one named val, or name yours with --val-split"));
    }
    [train.unwrap_or_else(|| root.to_owned())].into_iter().chain(val).collect()
}

/// The model's own width, else the launch line's count, else the default.
fn class_count(
    project: &Project,
    width: Option<&Node>,
    default: Option<ClassCount>,
    plan: &mut Plan,
) -> Option<ClassCount> {
    let launched = ["--num-classes", "--num_classes"].into_iter().find_map(|flag| {
        let size = project.launch.value(&[flag])?.parse().ok()?;
        Some(ClassCount::new(size, Setting::flag(&format!("{flag} {size} on the launch line"))))
    });

    let key = if width.is_some() { HEAD } else { "the class count" };
    project.class_count(key, width, launched.or(default), plan)
}

fn add_field(count: Option<ClassCount>, ignored: Option<i64>, plan: &mut Plan) -> FieldId {
    let limit = count.map(|count| Limit::head(count, crash("the loss stops at the first image of this class")));
    let mut field = Field { noun: "class index".to_owned(), ..Field::classes(limit) };
    field.ignore(ignored.as_slice());
    plan.add_field(field)
}

/// A path that is absent stays, so that the scan reports it.
fn given_folders(project: &Project) -> Vec<PathBuf> {
    project.data().into_iter().filter(|path| !path.is_file()).collect()
}
