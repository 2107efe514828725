//! Words the defects that a scan tallied.

use std::collections::{BTreeMap, BTreeSet};

use super::{Evidence, View, faulty_labels};
use crate::finding::{Action, Effect, Finding, Remedy, Repair, Reported, Rule, SourceId, Strategy};
use crate::plan::{Defect, Format, Suspicion};
use crate::scan::Stat;
use crate::util::words::{counted, listed};
use crate::util::{limits, paths};

/// One finding for each effect that the defect has.
pub fn findings(rule: &'static Rule, reported: &Reported, evidence: &Evidence) -> Vec<Finding> {
    let defect = reported.defect;
    let mut by_effect: BTreeMap<Effect, Vec<(&View, &Stat)>> = BTreeMap::new();
    for view in &evidence.views {
        let Some(stat) = view.tally.defects.get(&defect) else { continue };
        let least = if defect.hides_labels() { Effect::Unknown } else { Effect::Warning };
        let group = by_effect
            .entry(view.source.reaction(defect).map_or(least, |outcome| outcome.effect.max(least)))
            .or_default();
        // A file that feeds several fields is read once for each.
        if !group.iter().any(|(_, known)| *known == stat) {
            group.push((view, stat));
        }
    }
    let worded = by_effect.into_iter().map(|(effect, group)| {
        let mut finding = describe(Finding::new(rule, effect, reported.message), reported.unit, &group);
        finding.consequence = group[0].0.source.reaction(defect).map(|outcome| outcome.text.clone());
        if let (Defect::Unreadable, Some(first)) = (defect, group[0].1.examples.first()) {
            finding.message = format!("cannot read {}: {}", paths::shown(&first.path), first.detail);
            finding.found.take_if(|_| finding.count == 1);
        }
        match remedy(reported, &group).filter(|_| effect > Effect::Warning) {
            Some(remedy) => finding.remedy(remedy),
            None => finding.help(reported.help),
        }
    });
    worded.collect()
}

/// The faults in the settings, made worse where the data bears them out.
pub fn suspicions(evidence: &Evidence) -> Vec<Finding> {
    let confirmed = evidence.plan.suspicions.iter().map(|Suspicion { finding, defect, outcome }| {
        let group: Vec<_> =
            evidence.views.iter().filter_map(|view| Some((view, view.tally.defects.get(defect)?))).collect();
        if group.is_empty() {
            return finding.clone();
        }
        describe(
            Finding { effect: outcome.effect, consequence: Some(outcome.text.clone()), ..finding.clone() },
            "box",
            &group,
        )
    });
    confirmed.collect()
}

fn describe(mut finding: Finding, unit: &str, group: &[(&View, &Stat)]) -> Finding {
    finding.count = group.iter().map(|(_, stat)| stat.count).sum();
    let values: BTreeSet<_> = group.iter().flat_map(|(_, stat)| stat.values.iter().copied()).collect();
    let examples = faulty_labels::spread(
        group.iter().flat_map(|(view, stat)| stat.examples.iter().map(|example| (*view, example, ()))),
    );
    let mut found = counted(finding.count, unit);
    if values.len() > 1 {
        found += &format!(" ({})", listed(&values));
    }
    if let Some((_, first, ())) = examples.first() {
        let lead = if finding.count > 1 { ", first in" } else { ", in" };
        found += &format!("{lead} {}", paths::shown(&first.path));
        if !first.detail.is_empty() {
            found += &format!(": {}", first.detail);
        }
    }
    finding.found = Some(found);
    finding.values = values.into_iter().collect();
    finding.exhibits = examples
        .iter()
        .filter_map(|(view, example, ())| faulty_labels::exhibit(view, example, String::new()))
        .collect();
    let mut finding =
        finding.at(examples.iter().map(|(view, example, ())| view.tally.place_of(example).noted(&example.detail)));
    finding.locations.truncate(limits::LOCATIONS);
    finding
}

fn remedy(reported: &Reported, group: &[(&View, &Stat)]) -> Option<Remedy> {
    let defect = reported.defect;
    if let Some(own) = group[0].0.source.remedies.get(&defect) {
        return Some(own.clone());
    }
    let for_each =
        |action: &dyn Fn(SourceId) -> Action| Repair::of(group.iter().map(|(view, _)| action(view.position)).collect());
    let editable = group.iter().all(|(view, _)| view.source.is_editable());
    let remedy = |consequence: &str, repair| Remedy::new(Strategy::Correct, reported.help, consequence, repair);
    match defect {
        Defect::Bom
        | Defect::HeaderRow
        | Defect::TitleRow
        | Defect::BlankLine
        | Defect::TrailingSpace
        | Defect::FloatLabel
        | Defect::QuotedLabel
            if editable =>
        {
            Some(remedy("no label changes its value", for_each(&|source| Action::Tidy { source, defect })))
        }
        Defect::GreyAsColour if matches!(group[0].0.source.format, Format::Mask(_)) => {
            Some(remedy("no pixel changes its value", for_each(&|source| Action::Reindex { source })))
        }
        Defect::ColourMask => {
            Some(remedy("each colour becomes a class", Repair::NeedsMap(vec!["#RRGGBB=INDEX".to_owned()])))
        }
        _ => None,
    }
}
