//! Where Ultralytics looks for each split.

use std::path::{Path, PathBuf};

use super::release::{REFUSES_NO_LABELS, Release};
use super::{Dataset, refused_by_dataset_check};
use crate::config::{Node, UNKNOWN_WORD, json};
use crate::finding::{Finding, Place};
use crate::plan::{Plan, crash, silent};
use crate::project::search::sniff::glance;
use crate::project::{Project, is_elsewhere, mapping_advice};
use crate::rules::empty_split;
use crate::scan::listing::labels_for;
use crate::util::paths;

/// How far below a split its `images` folders are looked for.
const IMAGES_DEPTH: usize = 3;

pub struct Split {
    pub name: &'static str,
    /// A folder of images, or a file that lists them.
    pub images: PathBuf,
}

/// What the splits' paths are relative to.
pub fn root(project: &Project, dataset: &Dataset, plan: &mut Plan) -> PathBuf {
    match dataset.config.get("path").and_then(Node::partial_text) {
        Some(text) if text.contains(UNKNOWN_WORD) => {
            Some(project.located(text)).filter(|root| root.is_dir()).unwrap_or_else(|| paths::folder_of(dataset.file))
        }
        Some(text) if !text.is_empty() => stated_root(project, dataset, text, plan),
        _ => default_root(project, dataset),
    }
}

/// The YAML's own folder, though YOLOv5 starts from the working directory.
fn default_root(project: &Project, dataset: &Dataset) -> PathBuf {
    let own = paths::folder_of(dataset.file);

    if dataset.release == Release::V5
        && let Some(train) = dataset.config.text_at("train")
        && !own.join(train).exists()
        && project.path(train).exists()
    {
        return project.root().to_owned();
    }
    own
}

/// A relative `path` is tried against the working directory and then the datasets folder, never the YAML's own.
fn stated_root(project: &Project, dataset: &Dataset, text: &str, plan: &mut Plan) -> PathBuf {
    let path = project.request.mapped(text);
    if let Some(root) = dataset.start.as_ref().map(|start| start.join(&path)).filter(|root| root.is_dir()) {
        return root;
    }

    let mut bases = vec![project.root().to_owned()];
    bases.extend(users_datasets_folder());
    bases.extend(["datasets", "../datasets"].map(|folder| project.root().join(folder)));
    let found = bases.iter().map(|base| base.join(&path)).find(|root| root.is_dir());

    let has_train = |root: &Path| dataset.config.text_at("train").is_none_or(|train| root.join(train).exists());
    let own = paths::folder_of(dataset.file);
    let beside = own.join(&path);
    if !found.as_deref().is_some_and(has_train) && beside.is_dir() && has_train(&beside) {
        plan.note(format!("`path` is not relative to the YAML, so training must start in {}", paths::shown(&own)));
        plan.assume(format!("training starts in {}", paths::shown(&own)));
        return beside;
    }

    found.unwrap_or(path)
}

fn users_datasets_folder() -> Option<PathBuf> {
    let settings = json::read(&std::env::home_dir()?.join(".config/Ultralytics/settings.json")).ok()?;
    Some(paths::written(settings.text_at("datasets_dir")?))
}

/// The splits that exist. One that training needs and lacks is a fault in the plan.
pub fn locate(project: &Project, dataset: &Dataset, root: &Path, plan: &mut Plan) -> Vec<Split> {
    let config = &dataset.config;
    let val = config.given("val").or(config.given("validation"));

    let mut splits = Vec::new();
    for (name, node) in [("train", config.given("train")), ("val", val), ("test", config.given("test"))] {
        let is_needed = name != "test";
        let Some(node) = node else {
            if is_needed {
                plan.faults.push(missing_key(dataset, name));
            }
            continue;
        };

        for item in node.one_or_many() {
            let text =
                item.partial_text().unwrap_or(if item.is_unknown() { UNKNOWN_WORD } else { "" }).replace('\\', "/");
            let mut found = existing(project, root, &text);
            // A lone path is tried again without its `../`, which Roboflow's exports rely on.
            if found.is_none() && node.list().is_none() {
                found = text.strip_prefix("../").and_then(|rest| existing(project, root, rest));
            }

            match found {
                Some(images) => splits.extend(as_searched(&images).into_iter().map(|images| Split { name, images })),
                None if is_needed => plan.faults.push(missing_path(project, dataset, item, &root.join(&text))),
                None => {}
            }
        }
    }

    let is_labelled = |split: &Split| split.images.is_file() || labels_for(&split.images, false).exists();
    let training = || splits.iter().filter(|split| split.name == "train");
    if !dataset.is_prepared && !training().any(is_labelled) {
        plan.faults.extend(training().map(|split| no_labels(dataset, &split.images)));
        splits.retain(|split| split.name != "train");
    }
    splits
}

/// The folders of images that a split stands for. Each image's labels are found from the last `images` in its path,
/// after the links in the split's own path have been followed.
fn as_searched(images: &Path) -> Vec<PathBuf> {
    let real = images.canonicalize().ok().filter(|real| real.is_dir());
    let moves_labels = |real: &PathBuf| !paths::same(&labels_for(real, false), &labels_for(images, false));
    let images = real
        .filter(|real| *real != paths::absolute(images))
        .filter(moves_labels)
        .map_or(images.to_owned(), |real| paths::relative(&real));

    let (mut level, mut inner) = (vec![images.clone()], Vec::new());
    for _ in 0..IMAGES_DEPTH {
        let folders = level.iter().flat_map(|folder| glance(folder).1);
        let (named, others): (Vec<_>, Vec<_>) = folders.partition(|folder| folder.ends_with("images"));
        inner.extend(named);
        level = others;
    }
    if inner.is_empty() { vec![images] } else { inner }
}

fn no_labels(dataset: &Dataset, images: &Path) -> Finding {
    let outcome = if dataset.release == Release::V5 || dataset.release.is_at_least(REFUSES_NO_LABELS) {
        crash("the dataset raises \"No labels found\" at the start")
    } else {
        silent("every image is trained as background")
    };

    let labels = labels_for(images, false);
    let message = format!(
        "the labels of {} are looked for in {}, which does not exist",
        paths::shown(images),
        paths::shown(&labels)
    );
    Finding::of(&empty_split::RULE, message, outcome)
        .at([Place::file(images)])
        .help("put them there: links in a split's path are followed, and its last `images` then becomes `labels`")
}

/// The labels alone are enough to check, even if the images are on another machine.
fn existing(project: &Project, root: &Path, text: &str) -> Option<PathBuf> {
    let path = project.here(root.join(project.request.mapped(text)));
    let is_there = |path: &PathBuf| path.exists() || labels_for(path, false).is_dir();
    if is_there(&path) {
        return Some(path);
    }

    let may_stand_in = project.has_data() || text.contains(UNKNOWN_WORD);
    may_stand_in.then(|| project.located(&root.join(text).to_string_lossy())).filter(is_there)
}

fn missing_key(dataset: &Dataset, split: &str) -> Finding {
    Finding::invalid(format!("the dataset has no `{split}` key"), refused_by_dataset_check())
        .at([Place::file(dataset.file)])
}

fn missing_path(project: &Project, dataset: &Dataset, node: &Node, path: &Path) -> Finding {
    if node.is_unknown() {
        let message = "the split's path is not known without running the script";
        return Finding::unresolved(message, "name the dataset's folder with --data PATH").at(node.origin.place());
    }

    let config = &dataset.config;
    // Data that is to be downloaded, or lies on another machine, is not known to be missing where training runs.
    let may_be_elsewhere = config.get("download").is_some()
        || config.get("path").is_some_and(Node::is_unknown)
        || project.has_data()
        || is_elsewhere(path)
        || paths::relative(path).is_absolute()
        || config.text_at("path").is_some_and(|root| !project.path(root).exists());

    let message = format!("{} does not exist", paths::shown(path));
    // One mapping of the dataset's root serves every split.
    let root = config.text_at("path").map(paths::written).filter(|root| path.starts_with(root) && !root.exists());
    let absent = root.as_deref().unwrap_or(path);
    let finding = if dataset.is_prepared {
        let help = format!("if the script makes it, run those lines first; else {}", mapping_advice(absent));
        Finding::unresolved(message, help)
    } else if may_be_elsewhere {
        Finding::unresolved(message, format!("fetch the data, or {}", mapping_advice(absent)))
    } else {
        Finding::invalid(message, crash("the dataset check raises FileNotFoundError")).help("correct the path")
    };
    finding.at(node.origin.place())
}
