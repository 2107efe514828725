//! Decides which remedies to carry out.

use std::collections::BTreeSet;

use super::Options;
use crate::check::Checked;
use crate::finding::{Action, Effect, Finding, Remedy, Renumbering, Strategy};
use crate::formats::mask;
use crate::place::Problem;
use crate::plan::Defect;
use crate::report::Report;
use crate::rules::Evidence;
use crate::words::listed;

#[derive(Default)]
pub struct Choice {
    /// Each remedy to carry out, with the finding that it is for.
    pub taken: Vec<(Remedy, Option<Finding>)>,
    /// Errors that are left to the user.
    pub left: Vec<Finding>,
    /// The strategy asked for, if it suits none of the errors.
    pub unoffered: Option<Strategy>,
    /// Split, old value, new value and name, for each value that is renumbered.
    pub table: Vec<(String, i64, i64, String)>,
}

fn renumbered(remedy: &Remedy) -> BTreeSet<usize> {
    remedy
        .actions
        .iter()
        .filter_map(|action| if let Action::Renumber { source, .. } = action { Some(*source) } else { None })
        .collect()
}

impl Choice {
    /// What the flags ask for applies only to the `first` round. After it, only faults with one repair are taken up.
    pub fn new(checked: &Checked, report: &Report, options: &Options, first: bool) -> Result<Self, Problem> {
        let evidence = Evidence::new(&checked.plan, &checked.tallies);
        let mut choice = Self::default();
        let is_directed = !options.map.is_empty() || options.strategy.is_some();
        if first && !options.map.is_empty() {
            choice.taken.push((by_map(&evidence, &options.map)?, None));
        }
        let mut errors: Vec<_> = report.findings.iter().filter(|finding| finding.effect.is_error()).collect();
        errors
            .sort_by_key(|finding| finding.remedies.first().is_none_or(|remedy| remedy.strategy != Strategy::Correct));
        for finding in errors {
            let asked = finding.remedies.iter().find(|remedy| first && Some(remedy.strategy) == options.strategy);
            let usual = finding
                .remedies
                .first()
                .filter(|remedy| remedy.needs.is_empty() && (remedy.strategy == Strategy::Correct || !is_directed));
            let mapped = first
                && !options.map.is_empty()
                && !finding
                    .remedies
                    .iter()
                    .all(|remedy| remedy.strategy == Strategy::Correct && remedy.needs.is_empty());
            match asked.or(usual).filter(|remedy| !remedy.actions.is_empty()) {
                // The same files are renumbered already, and the next round will see whether that was enough.
                Some(remedy)
                    if choice
                        .taken
                        .iter()
                        .any(|(taken, _)| taken == remedy || !renumbered(taken).is_disjoint(&renumbered(remedy))) => {}
                Some(remedy) => choice.taken.push((remedy.clone(), Some(finding.clone()))),
                None if mapped => {}
                None => choice.left.push(finding.clone()),
            }
        }
        let is_taken = |asked: &Strategy| choice.taken.iter().any(|(remedy, _)| remedy.strategy == *asked);
        choice.unoffered = options.strategy.filter(|asked| first && !choice.left.is_empty() && !is_taken(asked));
        let tables = choice.taken.iter().flat_map(|(remedy, _)| &remedy.actions).filter_map(|action| {
            if let Action::Renumber { source, table } = action { Some((*source, table)) } else { None }
        });
        for (source, table) in tables {
            let Some(view) = evidence.views.iter().chain(&evidence.dormant).find(|view| view.position == source) else {
                continue;
            };
            let rows = table.iter().filter_map(|(old, new)| {
                Some((
                    view.source.split.clone(),
                    *old,
                    (*new)?,
                    view.name_of(*old, None).unwrap_or_default().to_owned(),
                ))
            });
            choice.table.extend(rows);
        }
        if let Some(unread) = report
            .findings
            .iter()
            .find(|finding| finding.effect == Effect::Unknown)
            .filter(|_| !choice.table.is_empty())
        {
            let colours_are_mapped = unread.rule == crate::rules::mask_format::RULE.name && !options.map.is_empty();
            if !colours_are_mapped {
                let path = unread.locations.first().map_or(".".into(), |place| place.path.clone());
                return Err(Problem::new(
                    &path,
                    format!(
                        "no label was changed, because every split must be renumbered alike, and {}",
                        unread.message
                    ),
                ));
            }
        }
        Ok(choice)
    }
}

/// Applies `--map` to the field in which its values are at fault, or else to the first that has them.
fn by_map(evidence: &Evidence, map: &[(i64, i64)]) -> Result<Remedy, Problem> {
    let table: Renumbering = map.iter().map(|(old, new)| (*old, Some(*new))).collect();
    let refuse = |cause: String| {
        Problem::new(evidence.views.first().map_or(".".as_ref(), |view| view.source.files.path()), cause)
    };
    if map.iter().any(|(old, new)| table[old] != Some(*new)) {
        return Err(refuse("--map gives one value two new ones".to_owned()));
    }
    let holding = |faulty: bool| {
        evidence.views.iter().find(|view| {
            view.labels.iter().any(|label| table.contains_key(&label.key.stored) && (!faulty || label.fault.is_some()))
        })
    };
    let coloured = || evidence.views.iter().find(|view| view.tally.defects.contains_key(&Defect::ColourMask));
    let field = holding(true).or_else(coloured).or_else(|| holding(false)).map(|view| view.source.field);
    let views: Vec<_> =
        evidence.views.iter().chain(&evidence.dormant).filter(|view| Some(view.source.field) == field).collect();
    if let Some(fixed) = views.iter().find(|view| !view.source.is_editable()) {
        return Err(Problem::new(fixed.source.files.path(), "fix does not rewrite labels of this kind"));
    }
    let summary = format!(
        "change {} in every split",
        listed(map.iter().map(|(old, new)| format!("{} to {new}", mask::spelled(*old))))
    );
    let actions = views.iter().map(|view| Action::Renumber { source: view.position, table: table.clone() }).collect();
    Ok(Remedy::new(Strategy::Correct, summary, "these labels are trained as their new class", actions))
}
