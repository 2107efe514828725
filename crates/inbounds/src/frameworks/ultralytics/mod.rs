//! Ultralytics in its five tasks, and YOLOv5. The head is sized from the dataset's own YAML.

mod splits;
mod stale_cache;

use std::path::{Path, PathBuf};

use self::splits::Release;
use super::{Framework, imagefolder};
use crate::config::python::{self, Dialect};
use crate::config::{Node, Value, yaml};
use crate::finding::Finding;
use crate::plan::*;
use crate::project::search::sniff::glance;
use crate::project::{Described, Project, installed};
use crate::rules;
use crate::storage::list;
use crate::util::paths;

pub const FRAMEWORK: Framework = Framework {
    name: "ultralytics",
    recognise: |target| {
        let dataset = (target.has("names") || target.has("nc")) && (target.has("train") || target.has("val"));
        let script =
            target.mentions("py", &["from ultralytics", "import ultralytics"]) && target.mentions("py", &[".train("]);
        dataset || script || (target.has("data") && target.has("task") && target.has("single_cls"))
    },
    describe,
    rules: &[&stale_cache::RULE],
};

/// The run's arguments, from a script, a saved `args.yaml`, the launch line and `--set`.
fn arguments(project: &Project, target: &Path) -> Described<Node> {
    let mut arguments = Node::empty_map();
    if paths::extension(target) == "py" {
        let script = python::read(target, Dialect::Program(&project.launch.args))?;
        let train = script.calls().find(|call| call.name == "train" && call.kwargs.contains_key("data"));
        let train = train.ok_or_else(|| {
            Finding::unresolved("no call to train(data=...) was found in the script", "check the dataset's YAML itself")
        })?;
        arguments.value = Value::Map(train.kwargs.clone());
        train
            .receiver
            .iter()
            .filter_map(|model| model.arg(0, "model"))
            .for_each(|model| arguments.set("model", model.clone()));
    } else if target.is_file() {
        arguments = Some(yaml::read(target)?)
            .filter(|saved| saved.get("data").is_some() && saved.get("train").is_none())
            .unwrap_or(arguments);
    }
    let launch = &project.launch;
    let tasks = launch
        .args
        .iter()
        .take(2)
        .filter(|word| ["detect", "segment", "pose", "obb", "classify"].contains(&word.as_str()))
        .map(|task| ("task", task.as_str()));
    let flags = [
        launch.has("--single-cls").then_some(("single_cls", "True")),
        launch.script.as_ref().filter(|script| script.contains("segment/")).map(|_| ("task", "segment")),
    ];
    let pairs = tasks
        .chain(flags.into_iter().flatten())
        .chain(launch.args.iter().filter_map(|word| word.split_once('=')).filter(|(key, _)| *key != "data"));
    project
        .overrides(pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect(), yaml::argument)
        .into_iter()
        .for_each(|(key, value)| arguments.set(&key, value));
    Ok(arguments)
}

fn describe(project: &Project, plan: &mut Plan) -> Described {
    let target = project
        .target
        .clone()
        .or_else(|| project.data().into_iter().next())
        .ok_or_else(|| Finding::unresolved("no dataset YAML was found", "name it: inbounds check data.yaml"))?;
    let arguments = arguments(project, &target)?;
    let data: PathBuf = match arguments.get("data") {
        Some(node) => project.path(node.text().ok_or_else(|| {
            Finding::unresolved("`data` is not known without running the script", "check the dataset's YAML itself")
                .at(node.origin.place())
        })?),
        None => target,
    };
    let is_v5 = project.launch.value(&["--data"]).is_some()
        || project.path("utils/general.py").is_file()
        || arguments.text_at("code") == Some("yolov5");
    let release =
        if is_v5 { Release::V5 } else { Release::Ultralytics(installed::version(project, "ultralytics", plan)) };
    if is_v5 {
        plan.note("the dataset was read as YOLOv5 reads it");
    }
    if data.is_dir() {
        return classify(&data, release, plan);
    }
    let config = yaml::read(&data)?;
    let model = arguments.text_at("model").unwrap_or_default();
    let by_model = [("-seg", "segment"), ("-obb", "obb"), ("-pose", "pose"), (".", "detect")]
        .into_iter()
        .find(|(sign, _)| model.contains(sign))
        .map(|(_, task)| task);
    let task = arguments.text_at("task").or(by_model).unwrap_or_else(|| {
        let task = if config.get("kpt_shape").is_some() { "pose" } else { "detect" };
        plan.note(format!("assumed the {task} task; name another with --set task=NAME"));
        task
    });
    let rows = rows(&config, task, &data, plan);
    let Some((size, setting, names)) = classes(&config, &data, plan) else { return Ok(()) };
    let single = arguments.truth_at("single_cls") == Some(true);
    splits::describe(
        project,
        &splits::Dataset { file: &data, config: &config, release, rows, single },
        (size, setting, names),
        plan,
    )
}

fn classes(config: &Node, file: &Path, plan: &mut Plan) -> Option<(i64, Setting, Vec<String>)> {
    let refused = || crash("the dataset check raises before any data is read");
    let (names, count) = (config.given("names"), config.given("nc"));
    let listed: Option<Vec<_>> = names.and_then(|names| {
        names.map().map(|map| map.values().map(Node::spelled).collect()).unwrap_or_else(|| names.texts())
    });
    let Some((names, listed)) = names.zip(listed) else {
        let found =
            count.and_then(|node| Some((node.int()?, Setting::of("nc", node), Vec::new()))).filter(|_| names.is_none());
        if found.is_none() {
            plan.faults.push(
                Finding::invalid("the dataset needs `names` as a list or a map, or `nc` as a number", refused())
                    .at([crate::finding::Place::file(file)]),
            );
        }
        return found;
    };
    let (size, setting) = (listed.len() as i64, Setting { slot: None, ..Setting::of("names", names) });
    if let Some(count) = count.filter(|count| count.int() != Some(size)) {
        let (own, message) = (
            Setting::of("nc", count),
            match count.text() {
                Some(text) => format!("nc is the text {}, not the number {size}", crate::util::words::quoted(text)),
                None => format!("nc is {}, but names has {size} entries", count.spelled().unwrap_or_default()),
            },
        );
        let finding = Finding::of(&rules::class_count_mismatch::RULE, message, refused())
            .at_first(own.places())
            .related(setting.places());
        plan.faults.push(finding.remedy(own.set_to(size, "the head has one output for each name")));
    }
    if names
        .map()
        .is_some_and(|map| map.keys().any(|key| !key.parse().is_ok_and(|index: i64| (0..size).contains(&index))))
    {
        let finding = Finding::invalid(format!("the keys of names must be 0 to {}", size - 1), refused());
        plan.faults.push(finding.at_first(setting.places()).help("number the names from 0, and the labels with them"));
    }
    Some((size, setting, listed))
}

fn rows(config: &Node, task: &str, file: &Path, plan: &mut Plan) -> Rows {
    let shape = config
        .int_at("kpt_shape.0")
        .zip(config.int_at("kpt_shape.1"))
        .filter(|(points, dimensions)| (1..100_000).contains(points) && (2..=3).contains(dimensions));
    match (task, shape) {
        ("segment" | "obb", _) => Rows::Polygons,
        ("pose", None) => {
            plan.faults.push(
                Finding::invalid(
                    "the pose task needs kpt_shape: [points, 2 or 3]",
                    crash("the dataset raises a ValueError at the start"),
                )
                .at([crate::finding::Place::file(file)]),
            );
            Rows::Any
        }
        (_, Some((points, dimensions))) => {
            let flips = config.given("flip_idx").filter(|_| task == "pose");
            let wrong = flips.and_then(Node::list).and_then(|list| {
                match list.iter().find(|item| item.int().is_some_and(|index| index >= points)) {
                    Some(item) => Some((
                        item,
                        format!("flip_idx names a keypoint past the last of {points}"),
                        "RandomFlip raises IndexError on the first flipped sample",
                    )),
                    None => flips
                        .filter(|_| !list.is_empty() && list.len() as i64 != points)
                        .map(|all| (all, format!("flip_idx must have {points} entries"), "the trainer refuses it")),
                }
            });
            plan.faults.extend(wrong.map(|(node, message, consequence)| {
                Finding::invalid(message, crash(consequence))
                    .at(node.origin.place())
                    .help("list each keypoint once, counted from 0")
            }));
            Rows::Keypoints {
                values: (points * dimensions) as usize,
                dimensions: dimensions as usize,
                optional: task != "pose",
            }
        }
        _ => Rows::BoxesOrPolygons,
    }
}

fn classify(root: &Path, release: Release, plan: &mut Plan) -> Described {
    let train = root.join("train");
    let names: Vec<_> =
        list::children(&train).iter().filter(|child| child.is_dir()).map(|child| paths::name(child)).collect();
    if names.is_empty() {
        return Err(Box::new(Finding::unresolved(
            format!("{} has no dataset YAML and no train folder of classes", paths::shown(root)),
            "name the dataset's YAML",
        )));
    }
    let setting = Setting::flag(&format!("the folders in {}", paths::shown(&train)));
    let field = plan.add_field(Field::classes([Limit::head(
        names.len() as i64,
        setting,
        crash("validation stops with an IndexError"),
    )]));
    let by_name = release.is_at_least(splits::MATCHES_FOLDERS_BY_NAME);
    let val = ["val", "validation", "valid"]
        .into_iter()
        .map(|name| root.join(name))
        .find(|folder| !glance(folder).1.is_empty());
    for folder in [train].into_iter().chain(val) {
        let source = imagefolder::source(
            field,
            &folder,
            super::shared::class_folders::torchvision_loader(),
            by_name.then(|| names.clone()),
        );
        plan.sources.push(if by_name {
            source
        } else {
            source.on(&[Defect::StrayFolder], silent("it takes an index in this split alone, so the splits disagree"))
        });
    }
    Ok(())
}
