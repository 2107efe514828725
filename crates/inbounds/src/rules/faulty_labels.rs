//! What every finding about label values has in common.

use std::collections::{BTreeSet, HashSet};

use super::View;
use super::evidence::{Fault, Label};
use crate::finding::{Exhibit, Finding, Rule};
use crate::plan::{Format, Outcome};
use crate::scan::Example;
use crate::util::words::{counted, inflected, listed, quoted};
use crate::util::{limits, paths};

pub type Culprits<'v, 'a> = Vec<(&'v View<'a>, &'v Label<'a>)>;

pub fn select<'v, 'a>(views: &[&'v View<'a>], wanted: impl Fn(&View, &Label) -> bool) -> Culprits<'v, 'a> {
    views
        .iter()
        .flat_map(|view| view.labels.iter().map(move |label| (*view, label)))
        .filter(|(view, label)| wanted(view, label))
        .collect()
}

pub fn values(culprits: &Culprits) -> BTreeSet<i64> {
    culprits.iter().map(|(_, label)| label.key.stored).collect()
}

/// Orders examples so that each file appears once before any appears twice, and caps them.
pub fn spread<'v, 'a, T>(
    examples: impl Iterator<Item = (&'v View<'a>, &'v Example, T)>,
) -> Vec<(&'v View<'a>, &'v Example, T)> {
    let mut examples: Vec<_> = examples.collect();
    examples.sort_by_key(|(view, example, _)| (view.position, example.file, example.span));
    let mut files = HashSet::new();
    let (mut firsts, others): (Vec<_>, Vec<_>) =
        examples.into_iter().partition(|(_, example, _)| files.insert(&example.path));
    firsts.extend(others);
    firsts.truncate(limits::LOCATIONS);
    firsts
}

pub fn exhibit(view: &View, example: &Example, caption: String) -> Option<Exhibit> {
    let mask = matches!(view.source.format, Format::Mask(_)).then(|| example.path.clone());
    (mask.is_some() || example.bbox.is_some() || example.image.is_some()).then(|| Exhibit {
        image: example.image.clone(),
        mask,
        bbox: example.bbox,
        caption,
    })
}

/// "class id 3" or "class ids 3 and 4".
pub fn subject(culprits: &Culprits) -> String {
    let (view, values) = (culprits[0].0, values(culprits));
    let noun = if matches!(view.source.format, Format::Mask(_)) { "mask value" } else { &view.field.noun };
    format!("{} {}", inflected(values.len().max(1) as u64, noun), listed(&values))
}

/// The distinct outcomes of the culprits' faults, the worst first, as one.
pub fn outcome(culprits: &Culprits) -> Option<Outcome> {
    let mut outcomes: Vec<&Outcome> = Vec::new();
    for outcome in culprits.iter().filter_map(|(_, label)| label.fault.as_ref().map(Fault::outcome)) {
        if !outcomes.contains(&outcome) {
            outcomes.push(outcome);
        }
    }
    outcomes.sort_by_key(|outcome| std::cmp::Reverse(outcome.effect));
    let texts: Vec<_> = outcomes.iter().take(2).map(|outcome| outcome.text.as_str()).collect();
    Some(Outcome { effect: outcomes.first()?.effect, text: texts.join("; also, ") })
}

/// A finding with the culprits' count, values and locations. `note` goes beside each marked label.
pub fn finding(
    rule: &'static Rule,
    message: String,
    outcome: Outcome,
    culprits: &Culprits,
    note: impl Fn(&Label) -> String,
) -> Finding {
    let examples = spread(
        culprits
            .iter()
            .flat_map(|(view, label)| label.stat.examples.iter().map(move |example| (*view, example, *label))),
    );
    let (view, label) = culprits[0];
    let (count, values) = (culprits.iter().map(|(_, label)| label.stat.count).sum(), values(culprits));
    let partial = culprits.iter().any(|(view, _)| view.tally.elided() > 0);
    let mut found = format!("{}{}", if partial { "at least " } else { "" }, counted(count, view.source.format.unit()));
    if values.len() == 1 {
        found.extend(view.name_of(label.key.stored, None).map(|name| format!(" of {}", quoted(name))));
        if matches!(view.source.format.unit(), "box" | "pixel" | "instance") {
            found += &format!(" in {}", counted(culprits.iter().map(|(_, label)| label.stat.samples).sum(), "image"));
        }
    }
    let mut splits: Vec<_> = culprits.iter().map(|(view, _)| view.source.split.as_str()).collect();
    splits.dedup();
    found += &format!(" ({})", listed(splits));
    if let Some(image) = examples.first().and_then(|(_, example, _)| example.image.as_ref()) {
        found += &format!(", {}in {}", if count > 1 { "first " } else { "" }, paths::name(image));
    }
    let caption = |view: &View, label: &Label| {
        format!("{} {}", label.key.stored, view.name_of(label.key.stored, None).unwrap_or_default())
    };
    Finding {
        count,
        found: Some(found),
        values: values.into_iter().collect(),
        locations: examples
            .iter()
            .map(|(view, example, label)| view.tally.place_of(example).noted(note(label)))
            .collect(),
        exhibits: examples
            .iter()
            .filter_map(|(view, example, label)| exhibit(view, example, caption(view, label)))
            .collect(),
        ..Finding::of(rule, message, outcome)
    }
}
