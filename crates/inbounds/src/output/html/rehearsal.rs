//! A rehearsal on the same page as a check, with its bad samples, its coverage and a failed script's output.

use serde_json::{Value, json};

use crate::commands::rehearse::{BadSample, Loader, Rehearsal};
use crate::output::rehearse::wording;
use crate::output::terminal::lines;
use crate::util::words::{number, printable};

const SAMPLES_LISTED: usize = 500;

pub fn rehearsal(rehearsal: &Rehearsal) -> String {
    let mut data = super::data(&rehearsal.report());
    data["meaning"] = json!(wording::meaning(rehearsal));
    data["rehearsal"] = json!({
        "fence": wording::fence(rehearsal.fence),
        "loaders": rehearsal.coverage.iter().map(loader).collect::<Value>(),
        "log": rehearsal.log.as_deref().map(lines),
    });

    // The faults come first among the findings.
    for (position, group) in rehearsal.faults.iter().enumerate() {
        let listed = &group.samples[..group.samples.len().min(SAMPLES_LISTED)];
        let more = group.count.saturating_sub(listed.len() as u64);

        let finding = &mut data["findings"][position];
        finding["samples"] = listed.iter().map(sample).collect();
        finding["more"] = json!((more > 0).then(|| number(more)));
    }
    super::page(&data)
}

fn loader(loader: &Loader) -> Value {
    json!({"name": printable(&loader.name()), "coverage": wording::coverage(loader), "whole": loader.whole})
}

fn sample(sample: &BadSample) -> Value {
    let cells = [
        Some(wording::index(sample)),
        sample.value.as_ref().map(ToString::to_string),
        sample.position(),
        sample.excerpt.clone(),
        sample.loader.clone(),
    ];
    json!(cells.map(|cell| printable(&cell.unwrap_or_default())))
}
