//! What a search for labels left out. If it probably holds labels the verdict is `unknown`, and otherwise a note names it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Candidate;
use super::names::is_named_for_labels;
use super::pictures;
use super::sniff::{ends_with_any, glance, has_word, is_image_name};
use crate::finding::{Finding, Place};
use crate::plan::{MASK_SUFFIXES, Plan};
use crate::project::request::{LabelKind, Request};
use crate::project::{is_split_name, named_split, split_of};
use crate::util::paths;
use crate::util::words::listed;

/// Formats that are not read, in which people keep masks.
const FOREIGN_PICTURES: [&str; 9] = [".nrrd", ".mha", ".mhd", ".dcm", ".mat", ".webp", ".pgm", ".jp2", ".exr"];
/// The same for other labels. These also hold weights and features.
const FOREIGN_DOCUMENTS: [&str; 7] = [".xlsx", ".xls", ".pkl", ".pickle", ".h5", ".hdf5", ".tfrecord"];

#[derive(Default)]
pub struct Gaps {
    /// Folders that are too deep, or cannot be listed.
    pub unsearched: Vec<PathBuf>,
    /// One picture from each folder that nothing names as masks.
    pictures: Vec<PathBuf>,
    /// Files that are named as labels, in a format that is not read.
    foreign_labels: Vec<PathBuf>,
    foreign_others: Vec<PathBuf>,
}

impl Gaps {
    pub fn sample_pictures(&mut self, folder: &Path, files: &[PathBuf], above: &[PathBuf]) {
        if !above.iter().map(PathBuf::as_path).chain([folder]).any(is_image_name) {
            self.pictures.extend(files.iter().find(|file| ends_with_any(file, &MASK_SUFFIXES)).cloned());
        }
    }

    pub fn look_for_foreign(&mut self, files: &[PathBuf]) {
        let is_named_as_mask = |file: &&PathBuf| {
            is_named_for_labels(file)
                || file.ancestors().skip(1).find(|folder| !is_split_name(folder)).is_some_and(is_named_for_labels)
        };
        let foreign_pictures = files.iter().filter(|file| ends_with_any(file, &FOREIGN_PICTURES));
        self.foreign_labels.extend(foreign_pictures.filter(is_named_as_mask).take(1).cloned());
        for file in files.iter().filter(|file| ends_with_any(file, &FOREIGN_DOCUMENTS)) {
            let is_split = is_split_name(&file.with_extension(""))
                || (named_split(&paths::name(file)).is_some() && has_word(file, &["label", "labels", "y", "targets"]));
            if is_split { &mut self.foreign_labels } else { &mut self.foreign_others }.push(file.clone());
        }
    }

    pub fn report(mut self, root: &Path, found: &[Candidate], plan: &mut Plan) {
        let bare_splits = Vec::from_iter(splits_without_labels(root, found));
        self.pictures.retain(|file| !bare_splits.iter().any(|split| paths::relative(file).starts_with(split)));
        let has_masks = found.iter().any(|found| found.kind == LabelKind::Masks);
        let (mask_like, samples): (Vec<_>, Vec<_>) =
            self.pictures.into_iter().partition(|file| has_masks && pictures::is_flat(file));
        let folders = |files: Vec<PathBuf>| files.iter().map(|file| paths::folder_of(file)).collect::<Vec<_>>();
        let names = |places: &[PathBuf]| listed(places.iter().map(|place| paths::shown(place)));

        let labels: Vec<_> = found.iter().map(|found| found.files.path().to_owned()).collect();
        let only_these = Request::default().labels_command(&labels);
        let name_them = &*format!("name the labels that you train on, adding any others with --data: {only_these}");
        let convert =
            "save them as CSV, Parquet, PNG or NIfTI; if you do not train on them, name the labels that you do";
        let doubts = [
            (bare_splits, "another split has labels, but none were recognised in", name_them),
            (folders(mask_like), "pictures that look like masks were not read in", name_them),
            (self.unsearched, "labels were not searched for, because of depth or permissions, in", name_them),
            (self.foreign_labels, "labels in a format that cannot be read seem to be in", convert),
        ];
        for (places, doubt, help) in doubts.into_iter().filter(|(places, ..)| !places.is_empty()) {
            let message = format!("{doubt} {}", names(&places));
            plan.faults.push(Finding::unresolved(message, help).at([Place::file(&places[0])]));
        }
        if !samples.is_empty() {
            let folders = names(&folders(samples));
            plan.note(format!("the pictures in {folders} were not taken for masks; if they are, name that folder"));
        }
        if !self.foreign_others.is_empty() {
            plan.note(format!("did not look for labels in {}: the format is not read", names(&self.foreign_others)));
        }
    }
}

/// Training and validation folders in which nothing was found, beside a split with labels.
fn splits_without_labels(root: &Path, found: &[Candidate]) -> BTreeSet<PathBuf> {
    let root = paths::absolute(root);
    let sources: Vec<_> = found.iter().map(|found| paths::absolute(found.files.path())).collect();
    let reached = sources.iter().flat_map(|source| source.ancestors().take_while(|folder| *folder != root));
    let reached: BTreeSet<_> = reached.collect();
    let parents: BTreeSet<_> =
        reached.iter().filter(|folder| is_split_name(folder)).filter_map(|split| split.parent()).collect();
    let beside = parents.into_iter().flat_map(|parent| glance(parent).1);
    beside
        .filter(|folder| is_split_name(folder) && split_of(folder) != "test")
        .filter(|folder| !reached.contains(paths::absolute(folder).as_path()))
        .map(|folder| paths::relative(&folder))
        .collect()
}
