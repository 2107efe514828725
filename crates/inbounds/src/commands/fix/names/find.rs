//! Finds the lists of names that may be about a renumbering's ids: the config's, and those beside the labels.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::NameList;
use super::read::{self, Extent};
use crate::commands::fix::job::Job;
use crate::commands::fix::proposal::Inputs;
use crate::commands::fix::relatives::names_a_part;
use crate::commands::fix::renumber::Renumber;
use crate::plan::Field;
use crate::project::search::sniff::is_mask_name;
use crate::project::settings_file;
use crate::util::paths;

/// What labelling tools and exports call a file with one name on each line.
const LINE_FILES: [&str; 8] = [
    "classes.txt",
    "labels.txt",
    "class_names.txt",
    "classInd.txt",
    "classes.names",
    "obj.names",
    "_classes.txt",
    "_darknet.labels",
];
/// Files that are one list as a whole.
const LIST_FILES: [&str; 7] = [
    "id2label.json",
    "label2id.json",
    "label_map.json",
    "labelmap.json",
    "classes.json",
    "class_names.json",
    "class_to_idx.json",
];
/// Files that describe a dataset, names and all.
const DESCRIPTIONS: [&str; 5] = ["data.yaml", "data.yml", "dataset.yaml", "dataset.yml", "dataset.json"];
/// A dataset's own folder lies no further above its labels.
const LEVELS_UP: usize = 2;

/// `labels` are the jobs for the label files.
pub fn find(inputs: &Inputs, renumber: &Renumber, labels: &[&Job]) -> Vec<NameList> {
    let mut lists = embedded(labels);
    if !renumber.is_whole || !renumber.is_direct {
        return lists;
    }

    // A label file's own names are renumbered with it.
    let mut seen: BTreeSet<_> = labels.iter().map(|job| job.path.clone()).collect();
    let mut is_new = |path: &Path| path.is_file() && path.canonicalize().is_ok_and(|real| seen.insert(real));

    let field = inputs.checked.plan.field(inputs.source(renumber.sources[0]).field);
    let configs: Vec<_> = configs(field, inputs).into_iter().filter(|path| is_new(path)).collect();
    lists.extend(in_configs(&configs, &field.names));

    for folder in folders(labels) {
        let present = |names: &[&str]| names.iter().map(|name| paths::relative(&folder.join(name))).collect::<Vec<_>>();

        for path in present(&LINE_FILES).into_iter().filter(|path| is_new(path)) {
            lists.extend(read::in_lines(&path));
        }
        for (names, extent) in [(&LIST_FILES[..], Extent::Whole), (&DESCRIPTIONS[..], Extent::UnderKeys)] {
            for path in present(names).into_iter().filter(|path| is_new(path)) {
                lists.extend(read::in_document(&path, extent));
            }
        }
    }
    lists
}

/// The first Parquet file of each source speaks for it.
#[cfg(feature = "parquet")]
fn embedded(labels: &[&Job]) -> Vec<NameList> {
    let (mut lists, mut seen) = (Vec::new(), BTreeSet::new());
    for job in labels.iter().filter(|job| crate::formats::table::is_parquet(&job.path) && seen.insert(&job.collection))
    {
        for format in job.formats() {
            if let crate::plan::Format::Table(column) = format {
                lists.extend(read::in_parquet(&job.shown, column.name.as_deref()));
            }
        }
    }
    lists
}

#[cfg(not(feature = "parquet"))]
fn embedded(_: &[&Job]) -> Vec<NameList> {
    Vec::new()
}

/// The files that configure a field, the likeliest to hold its names first.
pub(super) fn configs(field: &Field, inputs: &Inputs) -> Vec<PathBuf> {
    let settings = field.names_setting.iter().chain(field.limits.iter().map(|limit| &limit.setting));
    let mut configs: Vec<_> = settings.filter_map(|setting| setting.origin.path()).map(Path::to_owned).collect();

    if inputs.checked.plan.framework.is_none() {
        configs.extend(settings_file::find(inputs.request));
    } else {
        let given = inputs.request.path.clone().unwrap_or_else(|| PathBuf::from("."));
        configs.push(if given.is_dir() { given.join("config.json") } else { given });
    }
    configs
}

/// `names` are those that the framework ends up with.
fn in_configs(configs: &[PathBuf], names: &[String]) -> Vec<NameList> {
    let mut lists = Vec::new();
    for path in configs {
        if ["json", "yaml", "yml"].contains(&paths::extension(path).as_str()) {
            lists.extend(read::in_document(path, Extent::UnderKeys));
        } else {
            lists.extend(read::in_code(path, names));
        }
    }

    if let Some(first) = configs.first().filter(|_| lists.is_empty() && !names.is_empty()) {
        lists.push(read::computed(first, names));
    }
    lists
}

/// The folders of the labels, and those above them up to the dataset's own.
pub(super) fn folders(labels: &[&Job]) -> BTreeSet<PathBuf> {
    let here = paths::absolute(Path::new("."));
    let own: BTreeSet<_> = labels.iter().map(|job| paths::folder_of(&paths::absolute(&job.shown))).collect();

    let mut folders = BTreeSet::new();
    for folder in &own {
        let nearby: Vec<_> = folder.ancestors().take(LEVELS_UP + 1).collect();
        let inner =
            nearby.iter().take_while(|inner| **inner != here && (is_mask_name(inner) || names_a_part(inner))).count();
        let reach = nearby.iter().position(|above| *above == here).unwrap_or(inner);
        folders.extend(nearby.into_iter().take(reach + 1).map(Path::to_owned));
    }
    folders
}
