//! What a rehearsal found, and how much it covered.

mod cells;
mod json;
mod text;
pub(super) mod wording;

pub use self::json::json;
pub use self::text::{log, progress, text};
use crate::commands::rehearse::Rehearsal;
use crate::finding::Report;

pub fn sarif(rehearsal: &Rehearsal) -> serde_json::Value {
    super::sarif::report(&pointing_into_files(rehearsal))
}

pub fn github(rehearsal: &Rehearsal) -> String {
    super::github::annotations(&pointing_into_files(rehearsal)) + &text::summary(rehearsal)
}

fn pointing_into_files(rehearsal: &Rehearsal) -> Report {
    let mut report = rehearsal.report();
    report.findings.iter_mut().for_each(cells::in_places);
    report
}
