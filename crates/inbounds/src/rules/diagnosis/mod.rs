//! Works out why labels do not fit, and which repair removes that cause.
//!
//! The work has four parts. `scanned` reduces the tallies to an [`Observed`], `cause` decides from that alone,
//! `wording` puts the cause into words, and `repairs` finds the edits. `run` feeds the same decision from what the
//! guard saw, and adds the causes that only a run can have.

mod cause;
mod cityscapes;
mod observed;
mod repairs;
pub mod run;
mod scanned;
#[cfg(test)]
mod tests;
mod wording;

pub use repairs::{ask, reindex};

use self::scanned::Numbering;
use super::faulty_labels::Culprits;
use super::{Evidence, Feed};
use crate::finding::Finding;

/// Adds the cause and the remedies to a finding about `culprits`.
pub fn explain(finding: Finding, evidence: &Evidence, feed: &Feed, culprits: &Culprits) -> Finding {
    let advice = &feed.field.advice;
    let numbering = Numbering::new(evidence, feed, culprits);
    let observed = numbering.observe();
    let cause = cause::decide(&observed);

    let mut finding = finding.related(advice.related.iter().cloned());
    let words = wording::of(&cause, &observed);
    finding.diagnosis = Some(cause.diagnosis(&observed));
    finding.help = words.help;
    finding.cause = Some(match &advice.caveat {
        Some(caveat) => format!("{}. {caveat}", words.cause),
        None => words.cause,
    });

    repairs::offer(finding, &cause, &numbering, &observed)
}
