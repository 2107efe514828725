//! What every finding about label values has in common.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};

use super::View;
use super::evidence::Label;
use crate::finding::{Exhibit, Finding, Rule, SourceId};
use crate::plan::Outcome;
use crate::scan::Example;
use crate::util::words::{counted, inflected, listed, quoted};
use crate::util::{limits, paths};

/// How many distinct outcomes a finding spells out.
const OUTCOMES_SHOWN: usize = 2;

/// One value of one split that a finding is about.
#[derive(Clone, Copy)]
pub struct Culprit<'v, 'a> {
    pub view: &'v View<'a>,
    pub label: &'v Label<'a>,
}

pub type Culprits<'v, 'a> = Vec<Culprit<'v, 'a>>;

/// A record to show, with what to write beside it and under its picture.
pub struct Shown<'v, 'a> {
    pub view: &'v View<'a>,
    pub example: &'v Example,
    pub note: String,
    pub caption: String,
}

pub fn select<'v, 'a>(views: &[&'v View<'a>], is_wanted: impl Fn(&View, &Label) -> bool) -> Culprits<'v, 'a> {
    let mut culprits = Vec::new();
    for view in views {
        for label in &view.labels {
            if is_wanted(view, label) {
                culprits.push(Culprit { view, label });
            }
        }
    }
    culprits
}

pub fn values(culprits: &Culprits) -> BTreeSet<i64> {
    culprits.iter().map(|culprit| culprit.label.key.stored).collect()
}

pub fn count(culprits: &Culprits) -> u64 {
    culprits.iter().map(|culprit| culprit.label.stat.count).sum()
}

pub fn sources(culprits: &Culprits) -> BTreeSet<SourceId> {
    culprits.iter().map(|culprit| culprit.view.position).collect()
}

/// "class id 3" or "class ids 3 and 4".
pub fn subject(culprits: &Culprits) -> String {
    let (view, values) = (culprits[0].view, values(culprits));
    let noun = if view.is_mask() { "mask value" } else { &view.field.noun };
    format!("{} {}", inflected(values.len().max(1) as u64, noun), listed(&values))
}

/// The distinct outcomes of the culprits' faults, the worst first, as one.
pub fn outcome(culprits: &Culprits) -> Option<Outcome> {
    let mut outcomes: Vec<&Outcome> = Vec::new();
    for fault in culprits.iter().filter_map(|culprit| culprit.label.fault.as_ref()) {
        if !outcomes.contains(&fault.outcome()) {
            outcomes.push(fault.outcome());
        }
    }
    outcomes.sort_by_key(|outcome| Reverse(outcome.effect));

    let texts: Vec<_> = outcomes.iter().take(OUTCOMES_SHOWN).map(|outcome| outcome.text.as_str()).collect();
    Some(Outcome { effect: outcomes.first()?.effect, text: texts.join("; also, ") })
}

/// A finding with the culprits' count, values and locations. `note` goes beside each marked label.
pub fn finding(
    rule: &'static Rule,
    message: impl Into<String>,
    outcome: Outcome,
    culprits: &Culprits,
    note: impl Fn(&Label) -> String,
) -> Finding {
    let mut shown = Vec::new();
    for Culprit { view, label } in culprits {
        let stored = label.key.stored;
        let caption = format!("{stored} {}", view.name_of(stored).unwrap_or_default());
        for example in &label.stat.examples {
            shown.push(Shown { view, example, note: note(label), caption: caption.clone() });
        }
    }
    let shown = spread(shown);

    let mut finding = Finding::of(rule, message, outcome).found(found(culprits, &shown));
    finding.count = count(culprits);
    finding.values = values(culprits).into_iter().collect();
    show(finding, shown)
}

/// As in `41 boxes of "Zucchini" in 37 images (train), first in 9f2c01.jpg`.
fn found(culprits: &Culprits, shown: &[Shown]) -> String {
    let Culprit { view, label } = culprits[0];
    let (count, unit) = (count(culprits), view.source.format.unit());
    let mut by_split = culprits.chunk_by(|a, b| a.view.position == b.view.position);
    let is_partial = by_split.any(|split| split[0].view.tally.elided() > 0);
    let mut found = format!("{}{}", if is_partial { "at least " } else { "" }, counted(count, unit));

    if values(culprits).len() == 1 {
        if let Some(name) = view.name_of(label.key.stored) {
            found += &format!(" of {}", quoted(name));
        }
        if matches!(unit, "box" | "pixel" | "instance") {
            let images = culprits.iter().map(|culprit| culprit.label.stat.samples).sum();
            found += &format!(" in {}", counted(images, "image"));
        }
    }

    let mut splits: Vec<_> = culprits.iter().map(|culprit| culprit.view.source.split.as_str()).collect();
    splits.dedup();
    found += &format!(" ({})", listed(splits));

    if let Some(image) = shown.first().and_then(|first| first.example.image.as_ref()) {
        found += &format!(", {}in {}", if count > 1 { "first " } else { "" }, paths::name(image));
    }
    found
}

/// Orders records so that each file appears once before any appears twice, and caps them.
pub fn spread<'v, 'a>(mut shown: Vec<Shown<'v, 'a>>) -> Vec<Shown<'v, 'a>> {
    shown.sort_by_key(|shown| (shown.view.position, shown.example.file, shown.example.span));

    let mut files = HashSet::new();
    let (mut firsts, others): (Vec<_>, Vec<_>) = shown.into_iter().partition(|shown| files.insert(&shown.example.path));
    firsts.extend(others);
    firsts.truncate(limits::LOCATIONS);
    firsts
}

/// Adds the records to a finding's locations, and those that can be drawn to its exhibits.
pub fn show(mut finding: Finding, shown: Vec<Shown>) -> Finding {
    for Shown { view, example, note, caption } in shown {
        finding.locations.push(view.tally.place_of(example).noted(note));

        let mask = view.is_mask().then(|| example.path.clone());
        if mask.is_some() || example.bbox.is_some() || example.image.is_some() {
            let image = example.image.clone();
            finding.exhibits.push(Exhibit { image, mask, marked: None, bbox: example.bbox, caption });
        }
    }

    finding.locations.truncate(limits::LOCATIONS);
    finding
}
