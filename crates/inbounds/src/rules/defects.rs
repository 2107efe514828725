//! Words the defects that a scan tallied.

use std::collections::{BTreeMap, BTreeSet};

use super::faulty_labels::{self, Shown};
use super::{Evidence, View};
use crate::finding::{Action, Effect, Finding, Remedy, Repair, Reported, Rule, Strategy};
use crate::plan::{Column, Defect, Format, Step, Suspicion};
use crate::scan::Stat;
use crate::util::paths;
use crate::util::words::{counted, listed};

/// One defect in one split.
struct Sighting<'v, 'a> {
    view: &'v View<'a>,
    stat: &'a Stat,
    defect: Defect,
}

fn sightings<'v, 'a>(evidence: &'v Evidence<'a>, defect: Defect) -> Vec<Sighting<'v, 'a>> {
    let mut sightings = Vec::new();
    for view in &evidence.views {
        let Some(stat) = view.tally.defects.get(&defect) else { continue };

        // The loader never looks for the outline of a class that it leaves out.
        let is_left_out = defect == Defect::NoOutline && stat.values.iter().all(|id| view.index_of(*id).is_none());
        if !is_left_out {
            sightings.push(Sighting { view, stat, defect });
        }
    }
    sightings
}

/// One finding for each effect that the defect has.
pub fn findings(rule: &'static Rule, reported: &Reported, evidence: &Evidence) -> Vec<Finding> {
    let defect = reported.defect;
    let least = if defect.hides_labels() { Effect::Unknown } else { Effect::Warning };

    let mut by_effect: BTreeMap<Effect, Vec<Sighting>> = BTreeMap::new();
    for sighting in sightings(evidence, defect) {
        let effect = sighting.view.source.reaction(defect).map_or(least, |outcome| outcome.effect.max(least));
        let group = by_effect.entry(effect).or_default();
        // A file that feeds several fields is read once for each.
        if !group.iter().any(|known| known.stat == sighting.stat) {
            group.push(sighting);
        }
    }

    by_effect.iter().map(|(effect, group)| finding(rule, reported, *effect, group)).collect()
}

fn finding(rule: &'static Rule, reported: &Reported, effect: Effect, group: &[Sighting]) -> Finding {
    let mut finding = describe(Finding::new(rule, effect, reported.message), reported.unit, group);
    finding.diagnosis = reported.defect.diagnosis();
    finding.consequence = group[0].view.source.reaction(reported.defect).map(|outcome| outcome.text.clone());

    if reported.defect == Defect::TextLabel
        && let Some(Step::Table { title, .. }) = group[0].view.source.steps.first()
        && matches!(group[0].view.source.format, Format::Table(_))
    {
        finding.message = format!("a label is not in {title}");
    }

    // A column of ids holds no labels, so it is called by its name.
    if let Format::Table(Column { name: Some(name), .. }) = &group[0].view.source.format
        && reported.defect == Defect::EmptyLabel
        && name.ends_with("_ids")
        && !group[0].view.field.is_class
    {
        finding.message = format!("a record has no {name}");
        return finding.help("tokenise these records or remove them");
    }

    if reported.defect == Defect::Unreadable
        && let Some(first) = group[0].stat.examples.first()
    {
        finding.message = format!("cannot read {}: {}", paths::shown(&first.path), first.detail);
        if finding.count == 1 {
            finding.found = None;
        }
        // The file is sound, and the cause already names the flag that reads it.
        if first.detail.contains(" with --") {
            return finding;
        }
    }

    if effect > Effect::Warning
        && let Some(remedy) = remedy(reported, group)
    {
        return finding.remedy(remedy);
    }
    finding.help(reported.help)
}

/// The faults in the settings, made worse where the data bears them out.
pub fn suspicions(evidence: &Evidence) -> Vec<Finding> {
    let mut findings = Vec::new();
    for Suspicion { finding, defect, outcome } in &evidence.plan.suspicions {
        let mut finding = finding.clone();

        let group = sightings(evidence, *defect);
        if !group.is_empty() {
            finding.effect = outcome.effect;
            finding.diagnosis = defect.diagnosis();
            finding.consequence = Some(outcome.text.clone());
            finding = describe(finding, "box", &group);
        }
        findings.push(finding);
    }
    findings
}

/// Adds the count, the values and the locations.
fn describe(mut finding: Finding, unit: &str, group: &[Sighting]) -> Finding {
    let mut shown = Vec::new();
    let mut values = BTreeSet::new();
    for Sighting { view, stat, defect } in group {
        // An outline's values are its classes, which are not at fault.
        if *defect != Defect::NoOutline {
            values.extend(&stat.values);
        }
        for example in &stat.examples {
            shown.push(Shown { view, example, note: example.detail.clone(), caption: String::new() });
        }
    }
    let shown = faulty_labels::spread(shown);
    finding.count = group.iter().map(|sighting| sighting.stat.count).sum();

    let mut found = counted(finding.count, unit);
    if values.len() > 1 {
        found += &format!(" ({})", listed(&values));
    }
    if let Some(Shown { example, .. }) = shown.first() {
        let lead = if finding.count > 1 { "first in" } else { "in" };
        found += &format!(", {lead} {}", paths::shown(&example.path));
        if !example.detail.is_empty() {
            found += &format!(": {}", example.detail);
        }
    }

    finding.values = values.into_iter().collect();
    faulty_labels::show(finding.found(found), shown)
}

fn remedy(reported: &Reported, group: &[Sighting]) -> Option<Remedy> {
    let defect = reported.defect;
    if let Some(own) = group[0].view.source.remedies.get(&defect) {
        return Some(own.clone());
    }

    let sources = group.iter().map(|sighting| sighting.view.position);
    let remedy = |consequence: &str, repair| Some(Remedy::new(Strategy::Correct, reported.help, consequence, repair));

    if is_spelling(defect) && group.iter().all(|sighting| sighting.view.source.is_text()) {
        let actions = sources.map(|source| Action::Tidy { source, defect }).collect();
        return remedy("no label changes its value", Repair::of(actions));
    }
    if defect == Defect::GreyAsColour && group[0].view.is_mask() {
        let actions = sources.map(|source| Action::Reindex { source }).collect();
        return remedy("no pixel changes its value", Repair::of(actions));
    }
    if defect == Defect::ColourMask {
        return remedy("each colour becomes a class", Repair::NeedsMap(vec!["#RRGGBB=INDEX".to_owned()]));
    }
    None
}

/// Whether a defect lies only in how the file is written, so that mending it changes no label.
fn is_spelling(defect: Defect) -> bool {
    use Defect::{BlankLine, Bom, FloatLabel, HeaderRow, QuotedLabel, TitleRow, TrailingSpace};
    matches!(defect, Bom | HeaderRow | TitleRow | BlankLine | TrailingSpace | FloatLabel | QuotedLabel)
}
