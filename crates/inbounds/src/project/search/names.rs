//! What the name of a file or folder is evidence of.

use std::path::Path;

use crate::project::named_split;
use crate::util::paths;

const LABEL_WORDS: [&str; 23] = [
    "mask",
    "masks",
    "label",
    "labels",
    "labelids",
    "segmentation",
    "segmentations",
    "seg",
    "segs",
    "annot",
    "annots",
    "annotation",
    "annotations",
    "ann",
    "anns",
    "trimap",
    "trimaps",
    "truth",
    "groundtruth",
    "gt",
    "gtfine",
    "manual",
    "targets",
];
/// Around a label word, these make it the subject of a project or a class, as in `face_mask` and `mask_rcnn`.
const SUBJECT_BEFORE: [&str; 6] = ["face", "with", "without", "no", "wearing", "incorrect"];
const SUBJECT_AFTER: [&str; 9] =
    ["dataset", "detection", "detector", "classification", "recognition", "rcnn", "project", "master", "main"];
/// Folders that trainers fill with copies of configs, and with predictions that look like labels.
const RUN_FOLDERS: [&str; 7] = ["runs", "work_dirs", "vis_data", "wandb", "mlruns", "lightning_logs", "checkpoints"];

/// Where projects keep pictures that nobody trains on.
const ILLUSTRATIONS: [&str; 19] = [
    "assets",
    "demo",
    "doc",
    "docs",
    "examples",
    "figs",
    "figures",
    "graphs",
    "logs",
    "output",
    "outputs",
    "plots",
    "results",
    "samples",
    "screenshots",
    "static",
    "visualization",
    "visualizations",
    "node_modules",
];

/// Whether a whole word of the name says that these are labels. `facemask` has none.
pub fn is_named_for_labels(path: &Path) -> bool {
    let words = words_of(&paths::name(&paths::absolute(path)));
    let is_among = |at: Option<usize>, known: &[&str]| {
        at.and_then(|at| words.get(at)).is_some_and(|word| known.contains(&word.as_str()))
    };

    words.iter().enumerate().any(|(at, word)| {
        let follows_a_split = named_split(word).is_some() && LABEL_WORDS.iter().any(|known| word.ends_with(known));
        let is_subject = is_among(at.checked_sub(1), &SUBJECT_BEFORE) || is_among(Some(at + 1), &SUBJECT_AFTER);
        (follows_a_split || is_among(Some(at), &LABEL_WORDS)) && !is_subject
    })
}

pub fn is_left_by_a_run(folder: &Path) -> bool {
    let name = paths::name(folder);
    let is_checkpoint = name.strip_prefix("checkpoint-").is_some_and(|step| step.parse::<u64>().is_ok());
    is_checkpoint || RUN_FOLDERS.contains(&name.as_str())
}

pub fn is_for_illustrations(folder: &Path) -> bool {
    ILLUSTRATIONS.contains(&paths::name(folder).to_lowercase().as_str())
}

/// In lower case. A capital after a small letter starts a word, as in `SegmentationClass`.
fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_small = false;
    for c in name.chars() {
        if follows_small && c.is_uppercase() {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphabetic() { c } else { ' ' });
        follows_small = c.is_lowercase();
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}
