//! Decides which remedies to carry out.

use std::collections::BTreeSet;
use std::path::Path;

use super::journal::History;
use super::offer::{self, Colours};
use super::proposal::Inputs;
use crate::finding::{
    Action, Defect, Finding, Problem, Remedy, Renumbering, Repair, Report, SourceId, Strategy, map_flags,
};
use crate::formats::mask::{self, COLOUR};
use crate::formats::write::not_editable;
use crate::rules::{Evidence, View};
use crate::util::words::listed;

#[derive(Default)]
pub struct Choice {
    pub taken: Vec<Taken>,
    /// Errors that are left to the user.
    pub left: Vec<Finding>,
    /// What the user should know before trusting the result.
    pub notes: Vec<String>,
}

pub struct Taken {
    pub remedy: Remedy,
    /// `None` for what `--map` asks.
    pub finding: Option<Finding>,
}

/// What the flags ask for applies only to the first round. After it, only faults with one repair are taken up.
#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    First,
    Later,
}

impl Choice {
    pub(super) fn new(inputs: &Inputs, report: &Report, history: &History, stage: Stage) -> Result<Self, Problem> {
        let options = inputs.options;
        let asked = if stage == Stage::First { options.strategy } else { None };

        let mut choice = Self::default();
        if stage == Stage::First && !options.map.is_empty() {
            choice.take_map(inputs.evidence, &options.map)?;
        }
        let is_mapping = !choice.taken.is_empty();

        for finding in errors(report) {
            if is_mapping && may_yield_to_map(finding) {
                require_whole_table(finding, inputs)?;
                continue;
            }
            if !options.is_directed()
                && stage == Stage::First
                && let Some(advised) = left_behind(finding, inputs, history)
            {
                choice.left.push(advised);
                continue;
            }

            let requested = finding.remedies.iter().find(|remedy| Some(remedy.strategy) == asked);
            let usual = finding.remedies.first().filter(|remedy| {
                let is_wanted = remedy.strategy == Strategy::Correct || !options.is_directed();
                is_wanted && matches!(remedy.repair, Repair::Automatic(_))
            });
            match requested.or(usual) {
                Some(remedy) if !remedy.actions().is_empty() => choice.take(remedy, finding),
                _ => choice.left.push(finding.clone()),
            }
        }

        if let Some(asked) = asked
            && !choice.left.is_empty()
            && !choice.taken.iter().any(|taken| taken.remedy.strategy == asked)
        {
            choice.notes.push(format!("--strategy {} does not apply to what was found", asked.flag()));
        }

        choice.require_all_read(inputs, report)?;
        Ok(choice)
    }

    /// Where the same files are renumbered already, the next round will see whether that was enough.
    fn take(&mut self, remedy: &Remedy, finding: &Finding) {
        let sources = renumbered_sources(remedy);
        let overlaps =
            |taken: &Taken| taken.remedy == *remedy || !renumbered_sources(&taken.remedy).is_disjoint(&sources);

        if !self.taken.iter().any(overlaps) {
            self.taken.push(Taken { remedy: remedy.clone(), finding: Some(finding.clone()) });
        }
    }

    /// Applies `--map` to the field in which its values are at fault, or else to the first that has them.
    fn take_map(&mut self, evidence: &Evidence, map: &[(i64, i64)]) -> Result<(), Problem> {
        let mut table: Renumbering = map.iter().map(|(old, new)| (*old, Some(*new))).collect();
        if map.iter().any(|(old, new)| table[old] != Some(*new)) {
            let path = evidence.views.first().map_or(Path::new("."), |view| view.source.files.path());
            return Err(Problem::new(path, "--map gives one value two new ones"));
        }
        table.retain(|old, new| *new != Some(*old));

        let field = meant_view(evidence, &table).map(|view| view.source.field);
        let views: Vec<_> = evidence.all_views().filter(|view| Some(view.source.field) == field).collect();
        let (held, absent): (Vec<i64>, Vec<i64>) =
            table.keys().partition(|old| views.iter().any(|view| holds(view, **old)));
        if !absent.is_empty() {
            self.notes
                .push(format!("--map names {}, which no label has", listed(absent.into_iter().map(mask::spelled))));
        }
        if held.is_empty() {
            return Ok(());
        }

        let mut actions = Vec::new();
        for view in views {
            if !view.is_editable() {
                return Err(not_editable(view.source.files.path(), "labels of this kind"));
            }
            actions.push(Action::Renumber { source: view.position, table: table.clone() });
        }

        let changes = held.iter().filter_map(|old| Some(format!("{} to {}", mask::spelled(*old), table[old]?)));
        let summary = format!("change {} in every split", listed(changes));
        let consequence = "these labels are trained as their new class";
        let remedy = Remedy::new(Strategy::Correct, summary, consequence, Repair::of(actions));
        self.taken.push(Taken { remedy, finding: None });
        Ok(())
    }

    /// No id changes while some labels are unread. Another repair may make them readable, and then goes first.
    fn require_all_read(&mut self, inputs: &Inputs, report: &Report) -> Result<(), Problem> {
        let renumbers = |taken: &Taken| offer::gives_new_ids(&taken.remedy);
        if !self.taken.iter().any(renumbers) {
            return Ok(());
        }

        let colours = if inputs.options.map.is_empty() { Colours::Unread } else { Colours::Mapped };
        let Some(unread) = offer::unread_part(inputs.evidence, report, colours) else { return Ok(()) };

        self.taken.retain(|taken| !renumbers(taken));
        if self.taken.is_empty() || inputs.options.is_directed() { Err(unread) } else { Ok(()) }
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
    let changes_values = |remedy: &Remedy| {
        remedy.strategy != Strategy::Correct
            || matches!(remedy.repair, Repair::NeedsMap(_))
            || offer::gives_new_ids(remedy)
    };
    finding.remedies.iter().any(changes_values)
}

/// Where all the ids belong to another numbering, a map of those that are out of range would hide the rest.
fn require_whole_table(finding: &Finding, inputs: &Inputs) -> Result<(), Problem> {
    let Some(Repair::WithMap(table)) = finding.remedies.first().map(|remedy| &remedy.repair) else { return Ok(()) };

    let is_given = |value: i64| inputs.options.map.iter().any(|(old, _)| *old == value);
    let is_held = |value: i64| inputs.evidence.views.iter().any(|view| holds(view, value));
    let lacking: Vec<_> = table.iter().map(|(old, _)| *old).filter(|old| is_held(*old) && !is_given(*old)).collect();
    let Some(first) = lacking.first() else { return Ok(()) };

    let path = finding.locations.first().map_or(Path::new("."), |place| &place.path);
    let cause = format!(
        "no label was changed, because {}. The map leaves out {}; to keep one, write it as --map {first}={first}",
        finding.cause.as_deref().unwrap_or_default(),
        listed(&lacking)
    );
    Err(Problem::new(path, cause))
}

/// A file that came after a renumbering may still have the old ids. Together with the others they pass for one longer
/// numbering, which a larger head would make `clean`.
fn left_behind(finding: &Finding, inputs: &Inputs, history: &History) -> Option<Finding> {
    let file = finding.locations.first()?.path.canonicalize().ok()?;
    if finding.values.is_empty() || history.has_renumbered(&file) {
        return None;
    }

    let sources = inputs.checked.plan.sources.iter().filter_map(|source| source.files.path().canonicalize().ok());
    let map = history.latest_map_within(&sources.collect::<Vec<_>>())?;
    if !finding.values.iter().all(|value| map.iter().any(|(old, _)| old == value)) {
        return None;
    }

    Some(Finding {
        cause: Some(
            "an earlier fix renumbered other files of this dataset, and this one was not among them".to_owned(),
        ),
        help: Some(
            "if the files that came since have the old ids, repeat that map; it passes over the others".to_owned(),
        ),
        command: Some(inputs.request.fix_command(&map_flags(map))),
        remedies: Vec::new(),
        ..finding.clone()
    })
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

fn is_coloured(view: &View) -> bool {
    view.tally.defects.contains_key(&Defect::ColourMask)
}

/// Whether a label or a category may have this value. A tally does not keep colours, nor very many values.
fn holds(view: &View, value: i64) -> bool {
    view.labels.iter().any(|label| label.key.stored == value)
        || view.tally.categories.iter().any(|category| category.id == value)
        || (value >= COLOUR && is_coloured(view))
        || view.tally.elided() > 0
}

fn meant_view<'e, 'a>(evidence: &'e Evidence<'a>, table: &Renumbering) -> Option<&'e View<'a>> {
    let is_at_fault =
        |view: &&View| view.labels.iter().any(|label| table.contains_key(&label.key.stored) && label.fault.is_some());

    (evidence.views.iter().find(is_at_fault))
        .or_else(|| evidence.views.iter().find(|view| is_coloured(view)))
        .or_else(|| evidence.all_views().find(|view| table.keys().any(|value| holds(view, *value))))
}
