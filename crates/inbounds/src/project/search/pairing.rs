//! Finds the images that label files belong to, however their names differ.

use std::path::{Path, PathBuf};

use super::sniff::{glance, has_word, is_image_name, is_mask_name};
use crate::plan::*;
use crate::project::named_split;
use crate::project::request::LabelKind;
use crate::util::paths;

const USUAL_FOLDERS: [&str; 4] = ["images", "imgs", "img", "JPEGImages"];
const NAMES_SAMPLED: usize = 8;
const FOLDERS_TRIED: usize = 12;
const SAMPLE_DEPTH: usize = 3;

/// What follows the common part of two names, as `_mask` and `_sat` do in `1_mask.png` and `1_sat.jpg`.
struct Marks {
    label: String,
    image: String,
}

/// Pairs label files with their images where those can be found. Files without one are still read.
pub fn with_images(labels: Walk, kind: LabelKind) -> Files {
    let missing = match kind {
        LabelKind::Masks => Defect::MissingMask,
        LabelKind::Yolo | LabelKind::Voc => Defect::MissingLabelFile,
        _ => return Files::Each(labels),
    };
    let paired =
        |images, labels| Files::Paired(Pairing { images, labels, list: None, orphans: Orphans::Read, missing });

    let folders = image_folders(&labels.folder);
    let (inner, names) = sample(&labels);
    for folder in &folders {
        if let Some(Marks { label, image }) = marks(&names, &labels, &folder.join(&inner)) {
            return paired(marked(Walk::deep(folder, &IMAGE_SUFFIXES), &image), marked(labels, &label));
        }
    }

    // Boxes are always paired by name, whereas a loader of masks may have any rule.
    let usual = folders.iter().find(|folder| folder.iter().any(|part| USUAL_FOLDERS.iter().any(|name| part == *name)));
    match usual {
        Some(folder) if kind != LabelKind::Masks => paired(Walk::deep(folder, &IMAGE_SUFFIXES), labels),
        _ => Files::Each(labels),
    }
}

/// The labels' own folder, then its likes beside it, the likeliest first.
fn image_folders(labels: &Path) -> Vec<PathBuf> {
    let mut folders = vec![labels.to_owned()];

    let whole = paths::absolute(labels);
    if let Some(named) = whole.ancestors().take(2).find(|folder| is_mask_name(folder)) {
        let split = named_split(&paths::name(named));
        let mut beside = glance(&paths::folder_of(named)).1;
        beside.retain(|other| !is_mask_name(other) && (split.is_none() || named_split(&paths::name(other)) == split));
        // The folder above may be a whole project, such as `face-masks`, with other projects beside it.
        beside.retain(|other| named == whole || is_image_name(other) || has_word(other, &["rgb"]));
        beside.sort_by_key(|other| (!USUAL_FOLDERS.contains(&paths::name(other).as_str()), !is_image_name(other)));

        let rest = whole.strip_prefix(named).unwrap_or(Path::new(""));
        folders.extend(beside.iter().take(FOLDERS_TRIED).map(|other| paths::relative(&other.join(rest))));
    }

    folders.retain(|folder| folder.is_dir());
    folders
}

/// The first folder of the walk that has label files, relative to its start, and some of their stems.
fn sample(labels: &Walk) -> (PathBuf, Vec<String>) {
    let mut inner = PathBuf::new();
    for _ in 0..SAMPLE_DEPTH {
        let (files, folders) = glance(&labels.folder.join(&inner));
        let stems = files.iter().filter_map(|file| Some(parts(labels, file)?.0));
        let stems: Vec<_> = stems.take(NAMES_SAMPLED).collect();

        match folders.first().and_then(|first| first.file_name()) {
            Some(first) if stems.is_empty() => inner.push(first),
            _ => return (inner, stems),
        }
    }
    (inner, Vec::new())
}

/// The stem and the suffix of a file that the walk takes.
fn parts(walk: &Walk, file: &Path) -> Option<(String, String)> {
    let name = paths::name(file);
    let length = walk.suffix_of(name.as_ref()).filter(|_| walk.takes(file))?;
    let (stem, suffix) = name.split_at_checked(name.len() - length)?;
    Some((stem.to_owned(), suffix.to_owned()))
}

/// The marks with which one of the sampled labels has an image in this folder.
fn marks(label_stems: &[String], labels: &Walk, folder: &Path) -> Option<Marks> {
    let images = Walk::deep(folder, &IMAGE_SUFFIXES);
    let mut files = glance(folder).0;
    files.retain(|file| !folder.starts_with(&labels.folder) || !labels.takes(file));
    let (image_stems, mut suffixes): (Vec<_>, Vec<_>) = files.iter().filter_map(|file| parts(&images, file)).unzip();
    suffixes.sort();
    suffixes.dedup();

    for label in common_marks(label_stems) {
        for image in common_marks(&image_stems) {
            let has_image = |stem: &String| {
                let twin = |suffix| folder.join(format!("{}{image}{suffix}", &stem[..stem.len() - label.len()]));
                let is_label = |file: &Path| folder.starts_with(&labels.folder) && labels.takes(file);
                suffixes.iter().map(twin).any(|twin| twin.is_file() && !is_label(&twin))
            };
            if label_stems.iter().any(has_image) {
                return Some(Marks { label: label.to_owned(), image: image.to_owned() });
            }
        }
    }
    None
}

/// The endings that all these stems share, the shortest first, beginning with none.
fn common_marks(stems: &[String]) -> Vec<&str> {
    let Some(first) = stems.first() else { return Vec::new() };

    let mut marks = vec![""];
    for (at, _) in first.rmatch_indices(['_', '-', '.']) {
        let mark = &first[at..];
        if mark.contains(char::is_alphabetic) && stems.iter().all(|stem| stem.ends_with(mark)) {
            marks.push(mark);
        }
    }
    marks
}

/// The same files, with the mark counted as part of their suffix where they have it.
fn marked(mut walk: Walk, mark: &str) -> Walk {
    if !mark.is_empty() {
        let longer: Vec<_> = walk.suffixes.iter().map(|suffix| format!("{mark}{suffix}")).collect();
        walk.suffixes.extend(longer);
    }
    walk
}
