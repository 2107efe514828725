//! The JSON form of a rehearsal. Its fields are promised: `docs/rehearse.md` describes them.

use serde_json::{Value, json};

use super::cells;
use crate::commands::rehearse::{Group, Loader, Rehearsal};
use crate::finding::{Effect, Finding};
use crate::output::json::{SCHEMA, place};
use crate::output::run::fault_json;
use crate::util::paths;

pub fn json(rehearsal: &Rehearsal) -> Value {
    let warnings = rehearsal.warnings.iter().map(|warning| (warning, warning.diagnosed(Effect::Warning)));
    let mut error = json!(rehearsal.error);
    cells::in_json(&mut error);

    json!({
        "schema": SCHEMA,
        "verdict": rehearsal.report().verdict(),
        "fence": rehearsal.fence,
        "faults": rehearsal.faults.iter().map(group).collect::<Value>(),
        "warnings": warnings.map(|(warning, finding)| with_cells(fault_json(warning, &finding))).collect::<Value>(),
        "coverage": rehearsal.coverage.iter().map(loader).collect::<Value>(),
        "gaps": rehearsal.gaps.iter().map(gap).collect::<Value>(),
        "error": error,
        "assumes": rehearsal.assumes,
    })
}

fn group(group: &Group) -> Value {
    let mut record = with_cells(fault_json(&group.first, &group.finding()));
    record["count"] = json!(group.count);
    record["samples"] = json!(group.samples);

    for (position, sample) in group.samples.iter().enumerate() {
        record["samples"][position]["file"] = json!(sample.file.as_ref().map(|file| paths::shown(file.as_ref())));
    }
    record
}

fn loader(loader: &Loader) -> Value {
    json!({"loader": loader.name(), "samples": loader.samples, "seen": loader.seen, "whole": loader.whole})
}

fn gap(gap: &Finding) -> Value {
    let mut location = json!(gap.locations.first().map(place));
    cells::in_json(&mut location);

    json!({"message": gap.message, "location": location, "cause": gap.cause, "help": gap.help})
}

fn with_cells(mut fault: Value) -> Value {
    cells::in_json(&mut fault);
    fault["related"].as_array_mut().into_iter().flatten().for_each(cells::in_json);
    fault
}
