//! Finds the files and folders whose names suggest another split, fold or shard of the same dataset.

use std::path::{Path, PathBuf};

use crate::project::named_split;
use crate::storage::list;
use crate::util::paths;

/// The split may be named this far from the end of a path, as in `fold0/train/labels/boxes.json`.
const LEVELS: usize = 4;
/// A folder with more entries holds samples, and not splits.
const MOST_ENTRIES: usize = 20_000;
const PART_WORDS: [&str; 10] =
    ["fold", "kfold", "cv", "split", "part", "shard", "chunk", "batch", "holdout", "minival"];
/// What is written together with a split's name, to say what a file holds.
const CONTENT_WORDS: [&str; 6] = ["x", "y", "label", "labels", "target", "targets"];
/// What stands in a shape for the words and numbers that tell the parts of a dataset apart.
const PART: &str = "*";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    /// Its path differs in nothing but the split, the fold or the shard.
    Twin,
    /// It lies where a twin would.
    Neighbour,
    /// It has some other column where the labels would be, so only its values can speak for it.
    Lookalike,
}

/// A name's words and numbers, with whatever tells one part from another as `PART`.
pub fn shape(name: &str) -> Vec<String> {
    let name = name.to_lowercase();
    let characters: Vec<char> = name.chars().collect();
    let runs = characters.chunk_by(|a, b| (a.is_alphabetic(), a.is_numeric()) == (b.is_alphabetic(), b.is_numeric()));

    let mut shape: Vec<String> = Vec::new();
    for word in runs.filter(|run| run[0].is_alphanumeric()).flat_map(|run| unglued(String::from_iter(run))) {
        let follows_part = shape.last().is_some_and(|last| last == PART);
        let is_part = named_split(&word).is_some() || PART_WORDS.contains(&word.as_str());

        // `train-00001-of-00004` is one part.
        if follows_part && (is_part || word.starts_with(char::is_numeric) || word == "of") {
            continue;
        }
        shape.push(if is_part { PART.to_owned() } else { word });
    }
    shape
}

/// `trainy` and `yval` are two words each.
fn unglued(word: String) -> Vec<String> {
    for content in CONTENT_WORDS {
        if let Some(split) = word.strip_prefix(content).filter(|rest| named_split(rest).is_some()) {
            return vec![content.to_owned(), split.to_owned()];
        }
        if let Some(split) = word.strip_suffix(content).filter(|rest| named_split(rest).is_some()) {
            return vec![split.to_owned(), content.to_owned()];
        }
    }
    vec![word]
}

pub fn names_a_part(path: &Path) -> bool {
    shape(&paths::name(path)).iter().any(|word| word == PART)
}

/// The words of a name that say what it holds: not its part, its numbers or its extension.
pub fn own_words(path: &Path) -> Vec<String> {
    shape(&paths::stem(path)).into_iter().filter(|word| word.starts_with(char::is_alphabetic)).collect()
}

/// What lies beside a file or folder of labels, or beside it in another split's folder.
pub fn around(labels: &Path) -> Vec<(PathBuf, Likeness)> {
    let (whole, here) = (paths::absolute(labels), paths::absolute(Path::new(".")));
    let mut steps: Vec<_> = whole.ancestors().take(LEVELS).filter(|step| step.parent().is_some()).collect();
    let Some(base) = steps.last().and_then(|outermost| outermost.parent()) else { return Vec::new() };

    let mut found = vec![(base.to_owned(), Likeness::Twin)];
    while let Some(step) = steps.pop() {
        let own = shape(&paths::name(step));
        let is_last = steps.is_empty();
        let is_only_part = own == [PART];
        // Outside the project, `test_run` is as likely to be somebody's scratch folder as a split.
        let is_inside = !here.starts_with(step) && (is_last || step.starts_with(&here));
        let has_twins = is_only_part || (is_inside && own.iter().any(|word| word == PART));
        let has_neighbours = is_only_part || (is_inside && is_last);

        let mut next = Vec::new();
        for (folder, likeness) in &found {
            if !has_twins && !has_neighbours {
                next.push((folder.join(step.file_name().unwrap_or_default()), *likeness));
                continue;
            }

            for entry in list::readable_entries(folder).take(MOST_ENTRIES).filter(|entry| !entry.is_hidden()) {
                let is_same = Some(entry.name.as_os_str()) == step.file_name();
                if !is_last && !entry.is_folder() {
                    continue;
                }
                if is_same || (has_twins && shape(&entry.name.to_string_lossy()) == own) {
                    next.push((entry.path(), *likeness));
                } else if has_neighbours && *likeness == Likeness::Twin {
                    next.push((entry.path(), Likeness::Neighbour));
                }
            }
        }
        found = next;
    }

    found.extend(held_out(&whole).into_iter().map(|path| (path, Likeness::Neighbour)));
    found.retain(|(path, _)| *path != whole && path.exists());
    found.sort();
    found.into_iter().map(|(path, likeness)| (paths::relative(&path), likeness)).collect()
}

/// A split that belongs to no fold lies above them, as `test.csv` does for `fold0/train.csv`.
fn held_out(labels: &Path) -> Vec<PathBuf> {
    let own = shape(&paths::name(labels));
    let is_fold = |folder: &&Path| shape(&paths::name(folder).replace("folds", "fold")) == [PART];

    let mut found = Vec::new();
    for above in labels.ancestors().skip(1).take_while(is_fold).filter_map(Path::parent) {
        let entries = list::readable_entries(above).take(MOST_ENTRIES).map(|entry| entry.path());
        let splits = entries.filter(|path| named_split(&paths::name(path)).is_some() && !labels.starts_with(path));
        found.extend(splits.filter(|path| shape(&paths::name(path)) == own));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::shape;

    #[test]
    fn only_splits_folds_and_shards_make_twins() {
        for (a, b) in [
            ("train.csv", "fold2_val.csv"),
            ("instances_train2017.json", "instances_val2017.json"),
            ("train-00000-of-00004.parquet", "test-00000-of-00001.parquet"),
            ("y_train.npy", "Y_Test.npy"),
        ] {
            assert_eq!(shape(a), shape(b));
        }

        for (a, b) in [("train_v1.csv", "train_v2.csv"), ("y_train.npy", "x_train.npy"), ("exp1", "exp2")] {
            assert_ne!(shape(a), shape(b));
        }
    }
}
