//! Ways to show a report. They decide nothing.

pub mod explain;
pub mod fix;
pub mod github;
pub mod html;
pub mod json;
pub mod rehearse;
pub mod rules;
pub mod run;
pub mod sarif;
pub mod terminal;

use crate::finding::{Finding, Runtime};

/// A finding's named lines, in the order that they are shown.
fn facts(finding: &Finding) -> impl Iterator<Item = (&'static str, &String)> {
    let Finding { found, limit, consequence, cause, help, command, .. } = finding;
    let runtime = finding.runtime.iter().flat_map(|Runtime { module, when, sample, record }| {
        [("module", module), ("when", when), ("sample", sample), ("record", record)]
    });
    let named = [
        ("found", found),
        ("limit", limit),
        ("effect", consequence),
        ("cause", cause),
        ("help", help),
        ("fix", command),
    ];
    runtime.chain(named).filter_map(|(name, text)| Some((name, text.as_ref()?)))
}

fn paragraph(finding: &Finding) -> String {
    facts(finding).fold(finding.message.clone(), |text, (name, fact)| format!("{text}\n{name}: {fact}"))
}
