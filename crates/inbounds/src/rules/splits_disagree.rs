use std::collections::{BTreeMap, BTreeSet};

use super::{Evidence, View};
use crate::finding::{Action, Finding, Place, Remedy, Renumbering, Repair, Rule, Strategy, Topic};
use crate::plan::{Defect, Step, silent};
use crate::scan::Category;
use crate::util::paths;
use crate::util::words::{listed, quoted};

pub static RULE: Rule = Rule {
    name: "splits-disagree",
    topic: Topic::Labels,
    summary: "A class has different indices in different splits",
    explanation: "Each split is numbered on its own, so a class that is missing, added or renumbered in one moves the \
        others. Nothing raises, and predictions are scored against the wrong classes. Where stored ids are the \
        indices, `fix` gives the other split the training split's numbering. It is a crash where the framework refuses \
        training sets whose class names differ.",
    defects: &[],
};

/// The categories whose name is theirs alone.
fn by_name<'a>(view: &View<'a>) -> BTreeMap<&'a str, &'a Category> {
    let mut named = BTreeMap::new();
    for category in &view.tally.categories {
        named.entry(category.name.as_str()).and_modify(|only| *only = None).or_insert(Some(category));
    }
    named.into_iter().filter_map(|(name, only)| Some((name, only?))).filter(|(name, _)| !name.is_empty()).collect()
}

/// The categories in use in `other` that have another index in `train`, with their counterparts there.
fn moved<'a>(train: &View<'a>, other: &View<'a>) -> Vec<(&'a Category, &'a Category)> {
    let (known, used) = (by_name(train), other.used());
    let pairs = by_name(other).into_iter().filter_map(|(name, category)| Some((category, *known.get(name)?)));
    let differs =
        |a: &Category, b: &Category| other.index_of(a.id).zip(train.index_of(b.id)).is_some_and(|(a, b)| a != b);
    pairs.filter(|(category, counterpart)| used.contains(&category.id) && differs(category, counterpart)).collect()
}

/// Renumbers the other splits as the first training split is numbered, if their names allow it.
pub fn alignment(views: &[&View]) -> Option<Remedy> {
    let train = views.iter().find(|view| view.source.trains)?;
    let (known, mut actions) = (by_name(train), Vec::new());
    for other in views.iter().filter(|other| !moved(train, other).is_empty()) {
        let mut table: Renumbering = other
            .tally
            .categories
            .iter()
            .map(|category| (category.id, known.get(category.name.as_str()).map(|same| same.id)))
            .collect();
        let stored: BTreeSet<_> = other.labels.iter().map(|label| label.key.stored).collect();
        let whole = stored.iter().all(|value| table.get(value).is_some_and(Option::is_some));
        let direct = table.values().flatten().all(|id| other.index_of(*id) == train.index_of(*id));
        // Where the order of the list gives the index, new ids change nothing.
        let by_order = other.source.steps.iter().any(|step| matches!(step, Step::NamedCategories(_)));
        (whole && direct && !by_order && other.source.is_editable()).then_some(())?;
        table.retain(|old, new| *new != Some(*old));
        actions.push(Action::Renumber { source: other.position, table });
    }
    let summary = format!("number every split as {} is numbered", train.source.split);
    (!actions.is_empty()).then(|| {
        Remedy::new(
            Strategy::Correct,
            summary,
            "the model is unchanged, and is scored against the right classes",
            Repair::Automatic(actions),
        )
    })
}

fn refused_together(views: &[&View]) -> Option<Finding> {
    let mut compared = views.iter().filter(|view| view.source.when_names_differ.is_some() && view.is_complete());
    let first = compared.next()?;
    let ours = first.names_by_id();
    let other = compared.find(|view| view.names_by_id() != ours)?;
    let [here, there] = [other, first].map(|view| {
        let names = listed(view.names_by_id().into_iter().map(quoted));
        (Place::file(view.source.files.path()), format!("{} has {names}", paths::shown(view.source.files.path())))
    });
    let finding =
        Finding::of(&RULE, "the training sets have different class names", other.source.when_names_differ.clone()?);
    let finding =
        Finding { found: Some(format!("{}; {}", there.1, here.1)), ..finding.at([here.0]).related([there.0]) };
    Some(finding.help("list the same categories in the same order in each file, including those that it does not use"))
}

pub fn check(evidence: &Evidence) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (_, views) in evidence.by_field() {
        let refusal = refused_together(&views);
        let is_refused = refusal.is_some();
        findings.extend(refusal);
        let Some(train) = views.iter().find(|view| view.source.trains) else { continue };
        // A stray folder is the cause of any disagreement, and has a finding of its own.
        let has_stray = views.iter().any(|view| view.tally.defects.contains_key(&Defect::StrayFolder));
        for other in views.iter().filter(|other| !(has_stray || is_refused && other.source.trains)) {
            let moved = moved(train, other);
            let Some((first, counterpart)) = moved.first() else { continue };
            let index = |view: &View, category: &Category| view.index_of(category.id).unwrap_or(category.id);
            let (here, there) = (&other.source.split, &train.source.split);
            let message = format!(
                "{} is index {} in {there} but {} in {here}",
                quoted(&first.name),
                index(train, counterpart),
                index(other, first)
            );
            let mut finding =
                Finding::of(&RULE, message, silent("nothing raises, but these labels are taken for other classes"))
                    .at(moved.iter().take(crate::util::limits::LOCATIONS).map(|(category, _)| {
                        other
                            .tally
                            .place(&category.path, category.id_span)
                            .noted(format!("index {}", index(other, category)))
                    }))
                    .related([train
                        .tally
                        .place(&counterpart.path, counterpart.id_span)
                        .noted(format!("index {}", index(train, counterpart)))]);
            finding.count = moved.len() as u64;
            let (ours, theirs) = (by_name(other), by_name(train));
            let absent = |from: &BTreeMap<&str, _>, of: &BTreeMap<&str, _>| {
                listed(of.keys().filter(|name| !from.contains_key(**name)).map(|name| quoted(name)))
            };
            finding.cause = Some(match (absent(&ours, &theirs), absent(&theirs, &ours)) {
                (lacking, _) if !lacking.is_empty() => format!("{here} lacks {lacking}"),
                (_, extra) if !extra.is_empty() => format!("{there} lacks {extra}"),
                _ => "the splits were numbered separately".to_owned(),
            });
            findings.push(match alignment(&views) {
                Some(remedy) => finding.remedy(remedy),
                None => finding.help("give every split the same classes in the same order, or share one mapping"),
            });
        }
    }
    findings
}
