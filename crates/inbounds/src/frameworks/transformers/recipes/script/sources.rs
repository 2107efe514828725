//! The calls that read a table from files.

use std::path::PathBuf;

use super::flow::{File, Flow, Kind, Rows, Table};
use super::follower::Step;
use super::tables;
use crate::config::{Node, UNKNOWN_WORD};
use crate::frameworks::transformers::job::Written;
use crate::project::Project;
use crate::storage::list;
use crate::util::paths;

/// What `load_dataset` takes in place of a dataset's name, to read local files.
const BUILDERS: [&str; 7] = ["csv", "json", "parquet", "text", "arrow", "imagefolder", "audiofolder"];
const OF_PANDAS: [&str; 6] = ["read_csv", "read_table", "read_json", "read_parquet", "read_feather", "read_excel"];
const OF_DATASETS: [&str; 5] = ["from_csv", "from_json", "from_parquet", "from_text", "load_from_disk"];
/// The arguments that leave a file to be parsed in the usual way.
const PLAIN: [&str; 6] = ["data_files", "split", "cache_dir", "streaming", "num_proc", "path"];

pub fn read(step: &Step, project: &Project) -> Option<Flow> {
    let call = step.call;
    let first = call.args.first().or(call.kwargs.values().next());

    let mut rows = match step.name {
        "load_dataset" => dataset(step, project)?,
        "open" => return Some(Flow { rows: rows_of(step, first?, None, project), kind: Kind::File }),
        "load" | "loads" | "DictReader" | "reader" if matches!(step.arg(0, "f").kind, Kind::File) => {
            step.arg(0, "f").rows
        }
        name if OF_PANDAS.contains(&name) || OF_DATASETS.contains(&name) => rows_of(step, first?, None, project),
        _ => return None,
    };
    rows.has_splits |= step.name == "load_from_disk";

    let has_own_options = step.name != "load_dataset" || call.kwargs.keys().any(|key| !PLAIN.contains(&key.as_str()));
    rows.files.iter_mut().for_each(|file| file.has_own_options = has_own_options);
    rows.is_sampled |= call.kwargs.contains_key("nrows");

    let header = call.kwargs.get("header");
    let names = call.kwargs.get("names").or(call.kwargs.get("column_names"));
    rows.is_headerless = header.map_or(names.is_some(), |header| header.spelled().as_deref() == Some("None"));
    rows.is_headerless |= step.name == "reader";

    let table = Table {
        has_stored: true,
        keeps_order: !call.kwargs.contains_key("usecols") && !call.kwargs.contains_key("index_col"),
        ..Table::default()
    };
    let table = Flow { rows, kind: Kind::Table(table) };
    Some(match names {
        _ if call.kwargs.contains_key("converters") || call.kwargs.contains_key("skiprows") => table.with(Kind::Other),
        Some(names) => tables::renamed_in_order(&table, names),
        None => table,
    })
}

fn dataset(step: &Step, project: &Project) -> Option<Rows> {
    let name = step.call.arg(0, "path")?;
    let given = |keyword: &str| step.call.kwargs.get(keyword).filter(|node| node.truth() != Some(false));
    let is_local = name.text().is_none_or(|name| BUILDERS.contains(&name));

    let mut rows = Rows::default();
    match given("data_files").or(given("data_dir")).filter(|_| is_local) {
        Some(files) if files.map().is_some() => {
            for (split, files) in files.map().into_iter().flatten() {
                rows.join(&rows_of(step, files, Some(split), project));
            }
        }
        Some(files) => rows = rows_of(step, files, None, project),
        None => rows = rows_of(step, name, None, project),
    }

    rows.has_splits = true;
    if let Some(split) = given("split") {
        let (split, part) = split.text().map(|text| text.split_once('[').unwrap_or((text, ""))).unwrap_or_default();
        rows = of_split(&rows, split);
        rows.is_sampled = !part.is_empty();
    }
    Some(rows)
}

/// Files without a key stand for every split, as those of a dataset on the Hub do.
pub fn of_split(rows: &Rows, split: &str) -> Rows {
    let mut files = rows.files.clone();
    if files.iter().any(|file| file.split.as_deref() == Some(split)) {
        files.retain(|file| file.split.as_deref() == Some(split));
    }
    for file in &mut files {
        file.split.get_or_insert_with(|| split.to_owned());
    }
    Rows { files, has_splits: false, ..rows.clone() }
}

pub fn rows_of(step: &Step, names: &Node, split: Option<&String>, project: &Project) -> Rows {
    let mut rows = Rows::default();
    for node in names.one_or_many() {
        let name =
            Written { text: node.partial_text().unwrap_or(UNKNOWN_WORD).to_owned(), origin: node.origin.clone() };
        let file = |name, path| File { name, path, split: split.cloned(), has_own_options: true };

        let found = project.script_path(step.call, node).map(matching).unwrap_or_default();
        if found.is_empty() {
            rows.files.push(file(name.clone(), None));
        }
        for path in found {
            rows.files.push(file(Written { text: paths::shown(&path), ..name.clone() }, Some(path)));
        }
    }
    rows
}

/// The file itself, or those that a star in its name stands for. Two stars stand for their whole folder.
fn matching(path: PathBuf) -> Vec<PathBuf> {
    let name = paths::name(&path);
    if name == "**" {
        return matching(paths::folder_of(&path));
    }
    let Some((start, end)) = name.split_once('*') else { return Vec::from_iter(path.exists().then_some(path)) };

    let mut files = list::children(&paths::folder_of(&path));
    files.retain(|file| paths::name(file).starts_with(start) && paths::name(file).ends_with(end));
    files
}
