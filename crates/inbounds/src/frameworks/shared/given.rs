//! Finds the labels in a `--data` folder that holds a whole dataset.

use std::path::{Path, PathBuf};

use crate::plan::{Plan, Source};
use crate::project::request::LabelKind;
use crate::project::search::sniff::{glance, is_image_name, is_mask_name, kind_of_file};
use crate::project::{Project, is_split_name, split_of};
use crate::storage::list;
use crate::util::paths;

const SEARCH_DEPTH: usize = 3;
/// COCO's own files for other tasks, which lie beside its boxes.
const OTHER_TASKS: [&str; 4] = ["captions", "person_keypoints", "image_info", "panoptic"];

/// The `--data` files, and from each folder the COCO files of those of `splits` that the plan has none for.
pub fn coco_files(project: &Project, plan: &Plan, splits: &[&str]) -> Vec<PathBuf> {
    let mut given = Vec::new();
    for path in project.data() {
        if !path.is_dir() {
            given.push(path);
            continue;
        }

        let files = coco_files_in(&path);
        for split in splits {
            given.extend(for_split(&files, split, plan));
        }
    }
    given
}

fn coco_files_in(folder: &Path) -> Vec<PathBuf> {
    let is_coco = |file: &PathBuf| paths::extension(file) == "json" && kind_of_file(file) == Some(LabelKind::Coco);

    let mut files: Vec<_> = list::nearby_files(folder, SEARCH_DEPTH).into_iter().filter(is_coco).collect();
    files.retain(|file| !OTHER_TASKS.iter().any(|task| paths::name(file).starts_with(task)));
    files.sort();
    files
}

fn for_split(files: &[PathBuf], split: &str, plan: &Plan) -> Vec<PathBuf> {
    let planned: Vec<_> = opened(plan).filter(|source| source.trains == (split == "train")).collect();
    if planned.iter().any(|source| source.files.path().exists()) {
        return Vec::new();
    }

    let mut files = files.to_vec();
    files.retain(|file| split_of(file) == split);

    // Among several, the config's own name for the file says which is meant.
    let is_named = |file: &PathBuf| planned.iter().any(|source| source.files.path().file_name() == file.file_name());
    if files.iter().any(is_named) {
        files.retain(is_named);
    }
    files
}

/// Each `--data` folder, or the folders of masks or label files inside it. One that the config's own paths lead into adds nothing.
pub fn label_folders(project: &Project, plan: &Plan) -> Vec<PathBuf> {
    let mut given = Vec::new();
    for path in project.data() {
        if holds_a_source(&path, plan) {
            continue;
        }

        // A whole dataset may be named for its masks too.
        let holds_images = glance(&path).1.iter().any(|inner| is_image_name(inner));
        let is_labels = is_mask_name(&path) && !holds_images;
        let inside = if is_labels { Vec::new() } else { named_for_labels(&path, SEARCH_DEPTH) };
        if inside.is_empty() {
            given.push(path);
        }
        given.extend(inside.iter().flat_map(|folder| by_split(folder)).filter(|folder| split_of(folder) != "test"));
    }
    given
}

pub fn holds_a_source(folder: &Path, plan: &Plan) -> bool {
    let mut labels = opened(plan).map(|source| source.files.path());
    labels.any(|labels| labels.exists() && paths::absolute(labels).starts_with(paths::absolute(folder)))
}

fn opened(plan: &Plan) -> impl Iterator<Item = &Source> {
    plan.sources.iter().filter(|source| !source.dormant)
}

fn named_for_labels(folder: &Path, depth: usize) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for inner in glance(folder).1 {
        if is_mask_name(&inner) {
            found.push(inner);
        } else if depth > 1 {
            found.extend(named_for_labels(&inner, depth - 1));
        }
    }
    found
}

fn by_split(folder: &Path) -> Vec<PathBuf> {
    let mut splits = glance(folder).1;
    splits.retain(|inner| is_split_name(inner));
    if splits.is_empty() { vec![folder.to_owned()] } else { splits }
}
