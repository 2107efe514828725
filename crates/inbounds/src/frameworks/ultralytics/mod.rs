//! Ultralytics and YOLOv5. The head is sized from the dataset's own YAML.

mod classes;
mod classify;
mod loader;
mod release;
mod rows;
mod runs;
mod splits;
mod stale_cache;
mod task;

use std::path::{Path, PathBuf};

use self::loader::Scan;
use self::release::Release;
use self::runs::Run;
use self::task::Task;
use super::crash_log::{BAD_LABEL, LikelyCause, LogSigns, NextStep, Tier};
use super::{Framework, Subject};
use crate::config::Node;
use crate::finding::{Finding, Place};
use crate::plan::{Outcome, Plan, crash};
use crate::project::checkpoint::Head;
use crate::project::launch::{LaunchSign, Names};
use crate::project::{CHECK_ALONE, Described, Project, Target, assume_labels_stay, describe_training, misfit};
use crate::util::paths;

pub const FRAMEWORK: Framework = Framework {
    name: "ultralytics",
    subject: Subject::Project,
    recognise,
    describe,
    launch: &[LaunchSign::Program("yolo"), LaunchSign::Key("data"), LaunchSign::Flag(V5_DATA_FLAG, Names::Dataset)],
    include_key: None,
    head: Head::Skipped,
    log_signs: &[LogSigns {
        tier: Tier::Distinct,
        texts: &[
            "ultralytics/engine",
            "ultralytics/data",
            "ultralytics/yolo",
            "ultralytics/nn",
            "ultralytics/utils",
            "ultralytics/models",
            "Ultralytics YOLO",
            "Ultralytics 8.3 Python",
            "yolov5/utils",
            "yolov5/train.py",
        ],
    }],
    causes: &[LikelyCause::new(
        BAD_LABEL,
        NextStep::CheckConfig,
        "a class id is not below the number of names, or a stale labels.cache holds old ids",
    )],
    rules: &[&stale_cache::RULE],
};

const V5_DATA_FLAG: &str = "--data";

/// A dataset's YAML, and the release that reads it.
struct Dataset<'a> {
    file: &'a Path,
    config: Node,
    release: Release,
    /// The folder that training starts in, if that is known.
    start: Option<PathBuf>,
    /// Whether the script makes or fetches files before it trains.
    is_prepared: bool,
}

fn recognise(target: &Target) -> bool {
    let is_dataset = (target.has("names") || target.has("nc")) && (target.has("train") || target.has("val"));
    let is_saved_run = target.has("data") && target.has("task") && target.has("single_cls");

    is_dataset || is_saved_run || is_script(target)
}

fn is_script(target: &Target) -> bool {
    let mentions = |signs: &[&str]| target.mentions("py", signs);
    let runs_command = mentions(&["!yolo ", "! yolo ", "yolo task=", "yolo train", "yolo detect train"]);
    let runs_v5 = mentions(&["yolov5"]) && mentions(&["!python", "! python"]) && mentions(&["--data"]);
    if (runs_command || runs_v5) && mentions(&["train"]) {
        return true;
    }

    let imports = ["from ultralytics import", "import ultralytics", "from ultralytics.models"];
    let calls = [".train(", ".tune("];
    (mentions(&imports) && mentions(&calls))
        || (mentions(&["train"]) && target.uses(&imports) && target.uses(&calls) && target.uses(&["data="]))
}

fn describe(project: &Project, plan: &mut Plan) -> Described {
    let script = runs::script(project, plan)?;
    for run in runs::all(project, script.as_ref())? {
        // A run reads what the script has written by itself, since only a few keys of it need to be known.
        describe_training(plan, &[], |plan| {
            describe_run(project, &run, plan)?;
            assume_labels_stay(run.writes(), plan);
            Ok(())
        });
    }
    Ok(())
}

fn describe_run(project: &Project, run: &Run, plan: &mut Plan) -> Described {
    let data = run.data(project)?;
    let release = Release::of(project, run, plan);
    let task = Task::stated(project, run);

    let file = match data.is_dir() {
        true if task == Some(Task::Classify) => None,
        true => runs::yaml_in(&data),
        false => Some(data.clone()),
    };
    let Some(file) = file else {
        return match task {
            None | Some(Task::Classify) => classify::describe(&data, release, plan),
            Some(_) => Err(no_yaml(&data).into()),
        };
    };

    let (config, start) = (dataset_yaml(project, run, &file)?, run.start(project, &file));
    let task = task.unwrap_or_else(|| Task::assumed(run, &config, plan));
    let dataset = Dataset { file: &file, config, release, start, is_prepared: run.prepares_files() };
    describe_dataset(project, &dataset, task, run.is_single_class(), plan)
}

/// A file that the script or the launch line names is the framework's to refuse. One from `--data` may be a mistake.
fn dataset_yaml(project: &Project, run: &Run, file: &Path) -> Described<Node> {
    if !file.is_file() || !project.data().iter().any(|given| given == file) {
        return run.yaml(file);
    }

    let config = match run.yaml(file) {
        Err(finding) if runs::is_yaml(file) => return Err(finding),
        read => read.ok(),
    };
    let is_dataset = |config: &Node| ["train", "val", "names", "nc"].iter().any(|key| config.get(key).is_some());
    config.filter(is_dataset).ok_or_else(|| misfit::finding(file, "a dataset's YAML or folder").into())
}

fn describe_dataset(
    project: &Project,
    dataset: &Dataset,
    task: Task,
    single_class: bool,
    plan: &mut Plan,
) -> Described {
    plan.datasets.push(dataset.file.to_owned());
    let root = splits::root(project, dataset, plan);
    let has_masks = dataset.config.given("masks_dir").is_some() || root.join("masks").is_dir();
    if matches!(task, Task::Depth | Task::Classify) || (task == Task::Semantic && has_masks) {
        return Err(not_read(task, dataset.file).into());
    }

    let rows = rows::of(dataset, task, plan);
    let Some(classes) = classes::read(dataset, plan) else { return Ok(()) };
    let splits = splits::locate(project, dataset, &root, plan);
    let cache = stale_cache::check(&splits, &root, dataset.release, plan);

    let scan = Scan { release: dataset.release, rows, cache, single_class };
    let loader = scan.add_field(classes, dataset.start.as_deref().unwrap_or(project.root()), plan);
    for split in &splits {
        let mut source = loader.source(split.name, &split.images);
        source.when_empty.take_if(|_| dataset.is_prepared);
        plan.sources.push(source);
    }

    // `--data` has been used already if it holds the dataset.
    let used: Vec<_> = splits.iter().map(|split| &*split.images).chain([dataset.file]).map(paths::absolute).collect();
    let mut added = project.data();
    added.retain(|path| !used.iter().any(|used| used.starts_with(paths::absolute(path))));
    project.add_labels(plan, added, |split, path| Ok(loader.source(split, path)))
}

fn no_yaml(folder: &Path) -> Finding {
    let message = format!("{} does not hold one dataset YAML", paths::shown(folder));
    Finding::unresolved(message, "name the dataset's YAML with --data PATH")
}

fn not_read(task: Task, file: &Path) -> Finding {
    let (message, help) = match task {
        Task::Depth => ("the depth task has no class labels to check", "rehearse the run to check the rest"),
        Task::Classify => ("the classify task takes a folder, not a YAML", "name the folder with --data PATH"),
        _ => ("the masks of the semantic task are not read", CHECK_ALONE),
    };
    Finding::unresolved(message, help).at([Place::file(file)])
}

fn refused_by_dataset_check() -> Outcome {
    crash("the dataset check raises before any data is read")
}
