use std::collections::{BTreeMap, BTreeSet};

use super::{Evidence, View, faulty_labels};
use crate::finding::{Effect, Finding, Place, Rule, Topic};
use crate::plan::{Field, harmless};
use crate::util::words::{counted, listed, quoted};

pub static RULE: Rule = Rule {
    name: "unused-class",
    topic: Topic::Data,
    summary: "A class is never trained on",
    explanation: "It reports a declared class with no training label, a class that occurs only outside training, \
        labels that do not start at the first index, and data in which only one class is in use.",
    defects: &[],
};

pub fn check(evidence: &Evidence) -> Vec<Finding> {
    evidence.complete_classes().flat_map(|(field, views)| for_field(field, &views)).collect()
}

fn for_field(field: &Field, views: &[&View]) -> Vec<Finding> {
    let training: Vec<_> = views.iter().filter(|view| view.source.trains).collect();
    let meant = training.iter().flat_map(|view| &view.labels).filter(|label| label.is_meant());
    let trained: BTreeSet<_> = meant.filter_map(|label| label.index).filter(|index| !field.ignores(*index)).collect();
    let (Some(first), Some(lowest)) = (training.first(), trained.first()) else { return Vec::new() };
    let warning =
        |message: String| Finding::new(&RULE, Effect::Warning, message).at([Place::file(first.source.files.path())]);
    let mut findings = Vec::new();
    let unseen = faulty_labels::select(views, |view, label| {
        !view.source.trains
            && label.is_meant()
            && label.fault.is_none()
            && label.index.is_some_and(|index| !trained.contains(&index) && !field.ignores(index))
    });
    if !unseen.is_empty() {
        let message = format!("training has no label with {}", faulty_labels::subject(&unseen));
        let finding = faulty_labels::finding(
            &RULE,
            message,
            harmless("the model is scored on a class it never saw"),
            &unseen,
            |_| "not in training".to_owned(),
        );
        findings.push(finding.help("split the data so that training has every class"));
    }
    let unused: BTreeMap<_, _> =
        first.declared().into_iter().filter(|(index, _)| !trained.contains(index) && !field.ignores(*index)).collect();
    let id_of = |index: &i64| {
        first
            .tally
            .categories
            .iter()
            .find(|category| first.index_of(category.id) == Some(*index))
            .map_or(*index, |category| category.id)
    };
    if !unused.is_empty() {
        let mut finding = warning(format!("{} never used in training", counted(unused.len() as u64, "declared class")));
        finding.found =
            Some(listed(unused.iter().map(|(index, name)| format!("{} (id {})", quoted(name), id_of(index)))));
        (finding.count, finding.values) = (unused.len() as u64, unused.keys().take(1_000).map(id_of).collect());
        findings.push(finding.help("add examples, or remove them from every split"));
    }
    let size = field.limits.iter().map(|limit| limit.size).min().unwrap_or(1);
    let faultless = views.iter().flat_map(|view| &view.labels).all(|label| label.fault.is_none());
    if faultless && trained.len() == 1 && size > 1 + field.first_class {
        findings
            .push(warning("only one class is in use".to_owned()).help("check that the export kept the classes apart"));
    } else if faultless && *lowest > field.first_class && !unused.contains_key(&field.first_class) {
        findings.push(
            warning(format!("the lowest index in use is {lowest}"))
                .help("if the labels count from 1, every class carries its neighbour's name"),
        );
    }
    findings
}
