//! Datasets with a folder for each class, which several frameworks read and no config announces.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::plan::*;
use crate::project::search::names::is_for_illustrations;
use crate::project::search::pictures::{self, has_masks_among_images};
use crate::project::search::sniff::{glance, is_image_name, is_mask_name, is_photo};
use crate::project::{is_split_name, named_split, split_of};
use crate::util::paths;

const CLASSES_SAMPLED: usize = 8;
/// More folders than this are classes, whatever some of them are called.
const MOST_PAIRED_FOLDERS: usize = 8;
/// Folders that are parts of another kind of dataset.
const LAYOUT_NAMES: [&str; 6] = ["images", "imgs", "annotations", "labels", "masks", "meta"];

/// torchvision's `ImageFolder`.
pub fn torchvision_loader() -> Loader {
    let extensions = ["jpg", "jpeg", "png", "ppm", "bmp", "pgm", "tif", "tiff", "webp"].map(str::to_owned).to_vec();
    Loader { extensions, class_folder: ClassFolder::Topmost, order: FolderOrder::CodePoint }
}

pub fn source(field: FieldId, root: &Path, loader: Loader, class_map: Option<Vec<String>>) -> Source {
    let split = if is_split(root) { split_of(root) } else { "train" };
    let files = Files::ClassFolders(ClassFolders { root: root.to_owned(), loader, class_map });

    Source::new(split, field, files, Format::Folders)
        .with_loss()
        .when_empty(crash("the dataset refuses a folder without classes"))
}

pub fn torchvision_source(field: FieldId, root: &Path) -> Source {
    source(field, root, torchvision_loader(), None)
        .on(&[Defect::EmptyFolder, Defect::SkippedSuffix], crash("ImageFolder raises FileNotFoundError at the start"))
        .on(&[Defect::CorruptImage], crash("the loader raises when it reaches this file"))
        .on(&[Defect::StrayFolder], shifts_classes())
}

pub fn shifts_classes() -> Outcome {
    silent("it takes an index, so the real classes after it move up by one")
}

/// The split folders with training's first, or the root itself if it has none.
pub fn splits(root: &Path) -> Vec<PathBuf> {
    let mut named = folders_in(root);
    named.retain(|folder| is_split(folder));
    // A test folder without classes holds images that are yet to be predicted.
    named.retain(|folder| split_of(folder) != "test" || has_folders(folder));
    if named.is_empty() {
        return vec![root.to_owned()];
    }

    named.sort_by_key(|folder| split_of(folder) != "train");
    named
}

pub fn is_dataset(root: &Path) -> bool {
    let (loose_files, classes) = glance(&splits(root)[0]);
    if classes.len() < 2 || is_other_kind_of_dataset(root, &classes) {
        return false;
    }

    let has_any = |extensions: &[&str]| loose_files.iter().any(|file| has_extension(file, extensions));
    if has_any(&["json", "csv", "jsonl", "parquet"]) {
        return false;
    }

    if has_any(&["py", "ipynb"]) && classes.iter().any(|folder| is_for_illustrations(folder)) {
        return false;
    }

    // Folders beside code may be anything, so there each one must hold images.
    let sampled = &classes[..classes.len().min(CLASSES_SAMPLED)];
    let needed = if has_any(&["py", "ipynb"]) { sampled.len() } else { sampled.len().div_ceil(2) };
    sampled.iter().filter(|class| holds_unlabelled_images(class)).count() >= needed
}

pub fn has_folders(folder: &Path) -> bool {
    !folders_in(folder).is_empty()
}

/// A name such as `train_set` is a split if it holds classes, and a class if it holds images.
fn is_split(folder: &Path) -> bool {
    if is_split_name(folder) {
        return true;
    }
    named_split(&paths::name(folder)).is_some() && files_in(folder).is_empty() && has_folders(folder)
}

fn is_other_kind_of_dataset(root: &Path, folders: &[PathBuf]) -> bool {
    let first = &folders[0];
    // Photographs under a name such as `with_mask` are a class.
    let are_masks = |named: &Path, sample: &Path| {
        // A folder of further folders has no picture to judge by.
        let picture = files_in(sample).into_iter().next().unwrap_or_default();
        !holds_photos(sample) && pictures::are_masks(named, &picture)
    };

    has_masks_among_images(first)
        || are_masks(root, first)
        || folders.iter().all(|folder| are_masks(folder, folder))
        || folders.iter().any(|folder| LAYOUT_NAMES.contains(&paths::name(folder).to_lowercase().as_str()))
        || pairs_images_with_labels(folders)
        || pairs_images_with_labels(&folders_in(first))
}

/// Whether one folder is named for labels, and another is named for images or has the same file names.
fn pairs_images_with_labels(folders: &[PathBuf]) -> bool {
    if folders.len() > MOST_PAIRED_FOLDERS {
        return false;
    }

    let stems = |folder: &Path| files_in(folder).iter().map(|file| paths::stem(file)).collect::<BTreeSet<_>>();
    let is_pair = |labels: &Path, other: &Path| {
        is_image_name(other) || (!holds_photos(labels) && !stems(labels).is_disjoint(&stems(other)))
    };
    let (labels, others): (Vec<_>, Vec<_>) = folders.iter().partition(|folder| is_mask_name(folder));
    labels.iter().any(|labels| others.iter().any(|other| is_pair(labels, other)))
}

/// Whether there are images here or one level down, with no label file of their own beside them.
fn holds_unlabelled_images(class: &Path) -> bool {
    let (files, folders) = glance(class);
    let images: Vec<_> = files.iter().filter(|file| is_image(file)).collect();
    if images.is_empty() {
        return folders.first().is_some_and(|inner| files_in(inner).iter().any(|file| is_image(file)));
    }

    let mut labels = files.iter().filter(|file| has_extension(file, &["txt", "xml"]));
    !labels.any(|label| images.iter().any(|image| image.file_stem() == label.file_stem()))
}

fn holds_photos(folder: &Path) -> bool {
    files_in(folder).iter().any(|file| is_photo(file))
}

fn is_image(file: &Path) -> bool {
    IMAGE_SUFFIXES.contains(&format!(".{}", paths::extension(file)).as_str())
}

fn has_extension(file: &Path, extensions: &[&str]) -> bool {
    extensions.contains(&paths::extension(file).as_str())
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    glance(folder).0
}

fn folders_in(folder: &Path) -> Vec<PathBuf> {
    glance(folder).1
}
