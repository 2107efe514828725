//! The runtime names a notebook's cell as if it were a file: `train.ipynb:cell 5`. That reads well, and opens nowhere.

use serde_json::{Value, json};

use crate::finding::{Finding, Place};

fn split(path: &str) -> Option<(&str, u64)> {
    let (notebook, cell) = path.rsplit_once(":cell ")?;
    Some((notebook, cell.parse().ok()?))
}

/// Gives an object that has a `path` the notebook's, and a `cell` in which its `line` counts.
pub fn in_json(record: &mut Value) {
    let Some(path) = record.get("path").and_then(Value::as_str).map(str::to_owned) else { return };

    if let Some((notebook, cell)) = split(&path) {
        record["path"] = json!(notebook);
        record["cell"] = json!(cell);
    }
}

/// For formats that point into files, where a cell's line is not the file's.
pub fn in_places(finding: &mut Finding) {
    for place in finding.locations.iter_mut().chain(&mut finding.related) {
        let path = place.path.to_string_lossy().into_owned();
        let Some((notebook, cell)) = split(&path) else { continue };

        let line = place.excerpt.as_ref().map(|excerpt| format!("line {}", excerpt.line)).or(place.within.take());
        let within = format!("cell {cell}, {}", line.unwrap_or_default());
        *place = Place { within: Some(within), ..Place::file(notebook).noted(&place.note) };
    }
}
