//! Decides which remedies to carry out.

use std::collections::BTreeSet;
use std::path::Path;

use super::Options;
use crate::commands::check::Checked;
use crate::finding::{
    Action, Defect, Effect, Finding, Problem, Remedy, Renumbering, Repair, Report, SourceId, Strategy,
};
use crate::formats::mask;
use crate::rules::{Evidence, View, mask_format};
use crate::util::words::listed;

#[derive(Default)]
pub struct Choice {
    /// Each remedy to carry out, with the finding that it is for.
    pub taken: Vec<(Remedy, Option<Finding>)>,
    /// Errors that are left to the user.
    pub left: Vec<Finding>,
    /// The strategy asked for, if it suits none of the errors.
    pub unoffered: Option<Strategy>,
    pub table: Vec<Renumbered>,
}

/// A value that changes in one split.
#[derive(Clone)]
pub struct Renumbered {
    pub split: String,
    pub old: i64,
    pub new: i64,
    pub name: String,
}

/// What the flags ask for applies only to the first round. After it, only faults with one repair are taken up.
#[derive(Clone, Copy, PartialEq)]
pub enum Round {
    First,
    Later,
}

impl Choice {
    pub fn new(checked: &Checked, report: &Report, options: &Options, round: Round) -> Result<Self, Problem> {
        let evidence = checked.evidence();
        let is_directed = !options.map.is_empty() || options.strategy.is_some();
        let asked = if round == Round::First { options.strategy } else { None };
        let is_mapping = round == Round::First && !options.map.is_empty();

        let mut choice = Self::default();
        if is_mapping {
            choice.taken.push((by_map(&evidence, &options.map)?, None));
        }

        for finding in errors(report) {
            let requested = finding.remedies.iter().find(|remedy| Some(remedy.strategy) == asked);
            let usual = finding.remedies.first().filter(|remedy| {
                matches!(remedy.repair, Repair::Automatic(_)) && (remedy.strategy == Strategy::Correct || !is_directed)
            });
            match requested.or(usual) {
                Some(remedy) if !remedy.actions().is_empty() => choice.take(remedy, finding),
                _ if is_mapping && may_yield_to_map(finding) => {}
                _ => choice.left.push(finding.clone()),
            }
        }

        if !choice.left.is_empty() && !choice.taken.iter().any(|(remedy, _)| Some(remedy.strategy) == asked) {
            choice.unoffered = asked;
        }

        choice.table = choice.renumbered_values(&evidence);
        if !choice.table.is_empty() {
            require_all_read(report, options)?;
        }
        Ok(choice)
    }

    /// Where the same files are renumbered already, the next round will see whether that was enough.
    fn take(&mut self, remedy: &Remedy, finding: &Finding) {
        let sources = renumbered_sources(remedy);
        let overlaps = |taken: &Remedy| taken == remedy || !renumbered_sources(taken).is_disjoint(&sources);
        if !self.taken.iter().any(|(taken, _)| overlaps(taken)) {
            self.taken.push((remedy.clone(), Some(finding.clone())));
        }
    }

    fn renumbered_values(&self, evidence: &Evidence) -> Vec<Renumbered> {
        let mut rows = Vec::new();
        for action in self.taken.iter().flat_map(|(remedy, _)| remedy.actions()) {
            let Action::Renumber { source, table } = action else { continue };
            let Some(view) = evidence.all_views().find(|view| view.position == *source) else { continue };

            for (&old, &new) in table {
                let Some(new) = new else { continue };
                let name = view.name_of(old).unwrap_or_default().to_owned();
                rows.push(Renumbered { split: view.source.split.clone(), old, new, name });
            }
        }
        rows
    }
}

/// The errors, those with only one repair first.
fn errors(report: &Report) -> Vec<&Finding> {
    let mut errors: Vec<_> = report.findings.iter().filter(|finding| finding.effect.is_error()).collect();
    errors.sort_by_key(|finding| finding.remedies.first().is_none_or(|remedy| remedy.strategy != Strategy::Correct));
    errors
}

/// Whether the finding is about values, which a `--map` may be the answer to.
fn may_yield_to_map(finding: &Finding) -> bool {
    let changes_values =
        |remedy: &Remedy| remedy.strategy != Strategy::Correct || matches!(remedy.repair, Repair::NeedsMap(_));
    finding.remedies.iter().any(changes_values)
}

fn renumbered_sources(remedy: &Remedy) -> BTreeSet<SourceId> {
    let mut sources = BTreeSet::new();
    for action in remedy.actions() {
        if let Action::Renumber { source, .. } = action {
            sources.insert(*source);
        }
    }
    sources
}

fn require_all_read(report: &Report, options: &Options) -> Result<(), Problem> {
    let Some(unread) = report.findings.iter().find(|finding| finding.effect == Effect::Unknown) else { return Ok(()) };
    let colours_are_mapped = *unread.rule == mask_format::RULE && !options.map.is_empty();
    if colours_are_mapped {
        return Ok(());
    }

    let path = unread.locations.first().map_or(Path::new("."), |place| &place.path);
    let cause = format!("no label was changed, because every split must be renumbered alike, and {}", unread.message);
    Err(Problem::new(path, cause))
}

/// Applies `--map` to the field in which its values are at fault, or else to the first that has them.
fn by_map(evidence: &Evidence, map: &[(i64, i64)]) -> Result<Remedy, Problem> {
    let table: Renumbering = map.iter().map(|(old, new)| (*old, Some(*new))).collect();
    if map.iter().any(|(old, new)| table[old] != Some(*new)) {
        let path = evidence.views.first().map_or(Path::new("."), |view| view.source.files.path());
        return Err(Problem::new(path, "--map gives one value two new ones"));
    }

    let field = meant_view(evidence, &table).map(|view| view.source.field);
    let mut actions = Vec::new();
    for view in evidence.all_views().filter(|view| Some(view.source.field) == field) {
        if !view.source.is_editable() {
            return Err(Problem::new(view.source.files.path(), "fix does not rewrite labels of this kind"));
        }
        actions.push(Action::Renumber { source: view.position, table: table.clone() });
    }

    let changes = listed(map.iter().map(|(old, new)| format!("{} to {new}", mask::spelled(*old))));
    let summary = format!("change {changes} in every split");
    Ok(Remedy::new(Strategy::Correct, summary, "these labels are trained as their new class", Repair::of(actions)))
}

fn meant_view<'e, 'a>(evidence: &'e Evidence<'a>, table: &Renumbering) -> Option<&'e View<'a>> {
    let is_at_fault =
        |view: &&View| view.labels.iter().any(|label| table.contains_key(&label.key.stored) && label.fault.is_some());
    let is_coloured = |view: &&View| view.tally.defects.contains_key(&Defect::ColourMask);
    let holds_value = |view: &&View| view.labels.iter().any(|label| table.contains_key(&label.key.stored));

    let views = || evidence.views.iter();
    views().find(is_at_fault).or_else(|| views().find(is_coloured)).or_else(|| views().find(holds_value))
}
