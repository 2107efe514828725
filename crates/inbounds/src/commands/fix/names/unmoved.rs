//! Finds what may be ordered by the old ids though `fix` does not rewrite it, so that the user hears of it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::NameList;
use super::find::{configs, folders};
use crate::commands::fix::job::Job;
use crate::commands::fix::proposal::Inputs;
use crate::commands::fix::relatives::names_a_part;
use crate::commands::fix::renumber::{Kind, Renumber};
use crate::storage::input::read_whole;
use crate::storage::{list, text};
use crate::util::paths;
use crate::util::words::listed;

const TABLES: [&str; 7] = ["txt", "csv", "tsv", "json", "pbtxt", "names", "labels"];
const PROSE_AND_CONFIGS: [&str; 5] = ["yaml", "yml", "toml", "md", "py"];
/// Parts of what people call a list of classes.
const LIST_NAMES: [&str; 9] =
    ["classes", "classdict", "classname", "classmap", "categories", "toname", "labelmap", "2label", "mapping"];
const CONFIG_FOLDERS: [&str; 4] = ["config", "configs", "cfg", "conf"];
/// Settings with one entry for each class.
const BY_CLASS: [&str; 2] = ["class_weight", "palette"];
const MOST_BYTES: u64 = 256 << 10;
/// A folder with more entries holds samples.
const MOST_ENTRIES: usize = 2_000;

/// `labels` are the jobs for the label files, and `lists` the lists whose fate is settled.
pub fn notes(inputs: &Inputs, renumber: &Renumber, labels: &[&Job], lists: &[NameList]) -> Vec<String> {
    if !renumber.is_whole {
        return Vec::new();
    }

    let field = inputs.checked.plan.field(inputs.source(renumber.sources[0]).field);
    let mut names: BTreeSet<_> = field.names.iter().chain(renumber.declared.values()).collect();
    names.extend(lists.iter().flat_map(|list| &list.entries).map(|entry| &entry.name));

    let mut seen: BTreeSet<_> = labels.iter().map(|job| job.path.clone()).collect();
    seen.extend(lists.iter().filter_map(|list| list.path.canonicalize().ok()));
    let mut files = nearby(labels);
    files.retain(|file| file.canonicalize().is_ok_and(|real| seen.insert(real)));
    files.retain(|file| !inputs.options.leaves(file) && may_list_classes(file, &names));

    let mut notes = Vec::new();
    for file in &files {
        let file = paths::shown(file);
        notes.push(format!("{file} is not changed. If it lists the classes by their old ids, correct it yourself"));
    }

    // After a shift, a list as long as the head is in the order of the new ids.
    let reorders = renumber.pairs().iter().any(|(old, new)| *old < renumber.size && renumber.is_class(*new));
    if reorders && !matches!(renumber.kind, Kind::Shift(_)) {
        for config in BTreeSet::from_iter(configs(field, inputs).iter().map(|path| paths::relative(path))) {
            let content = small_text(&config).unwrap_or_default();
            let settings: Vec<_> = BY_CLASS.into_iter().filter(|key| content.contains(key)).collect();
            if !settings.is_empty() {
                let (config, settings) = (paths::shown(&config), listed(settings));
                notes.push(format!("in {config}, the order of {settings} is not changed. Make it follow the new ids"));
            }
        }
    }
    notes
}

fn nearby(labels: &[&Job]) -> Vec<PathBuf> {
    let mut places = folders(labels);
    places.insert(paths::absolute(Path::new(".")));

    let mut files = Vec::new();
    for place in &places {
        for folder in CONFIG_FOLDERS.iter().map(|name| place.join(name)).chain([place.clone()]) {
            let entries = list::readable_entries(&folder).take(MOST_ENTRIES);
            let entries = entries.filter(|entry| !entry.is_hidden() && !entry.is_folder());
            files.extend(entries.map(|entry| paths::relative(&entry.path())));
        }
    }
    files.sort();
    files
}

fn may_list_classes(file: &Path, names: &BTreeSet<&String>) -> bool {
    let extension = paths::extension(file);
    let is_table = TABLES.contains(&extension.as_str());
    // The samples of a split may mention every class.
    if (is_table && names_a_part(file)) || !(is_table || PROSE_AND_CONFIGS.contains(&extension.as_str())) {
        return false;
    }

    let stem = paths::stem(file).to_lowercase().replace(['_', '-'], "");
    if is_table && LIST_NAMES.iter().any(|name| stem.contains(name)) {
        return true;
    }

    let Some(content) = small_text(file) else { return false };
    let held = names.iter().filter(|name| has_word(&content, &name.to_lowercase())).count();

    // A dataset card lists its classes under this key.
    (held > 1 && held * 2 > names.len()) || content.contains("class_label:")
}

/// In lower case.
fn small_text(file: &Path) -> Option<String> {
    Some(text::decode(&read_whole(file, MOST_BYTES).ok()?).to_lowercase())
}

fn has_word(content: &str, word: &str) -> bool {
    let stands_alone = |at: usize| {
        !content[..at].ends_with(char::is_alphanumeric)
            && !content[at + word.len()..].starts_with(char::is_alphanumeric)
    };
    word.contains(char::is_alphabetic) && content.match_indices(word).any(|(at, _)| stands_alone(at))
}
