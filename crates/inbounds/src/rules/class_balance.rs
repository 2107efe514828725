use std::collections::BTreeMap;

use super::Evidence;
use crate::finding::{Effect, Finding, Place, Rule, Topic};
use crate::util::words::{counted, listed, number};

pub static RULE: Rule = Rule {
    name: "class-balance",
    topic: Topic::Data,
    summary: "A class is rare, or far rarer than the commonest",
    explanation: "A class is rare with fewer than 10 training labels, in a split of at least 100. Classes are out \
        of balance when the commonest has over 100 times the labels of the rarest; for masks, over 1,000 times the pixels.",
    defects: &[],
};

const RARE: u64 = 10;

pub fn check(evidence: &Evidence) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (_, views) in evidence.complete_classes() {
        let mut counts: BTreeMap<i64, u64> = BTreeMap::new();
        for view in views.iter().filter(|view| view.source.trains) {
            view.counts()
                .into_iter()
                .filter(|(index, _)| view.judge(*index).is_none())
                .for_each(|(index, count)| *counts.entry(index).or_default() += count);
        }
        let (Some(least), Some(most)) =
            (counts.iter().min_by_key(|entry| entry.1), counts.iter().max_by_key(|entry| entry.1))
        else {
            continue;
        };
        let (unit, names) = (views[0].source.format.unit(), views[0].declared());
        let named = |(index, count): (&i64, &u64)| {
            format!(
                "{} has {}",
                names.get(index).map_or_else(|| format!("index {index}"), |name| crate::util::words::quoted(name)),
                number(*count)
            )
        };
        let warning = |message: String, found: String| {
            Finding { found: Some(found), ..Finding::new(&RULE, Effect::Warning, message) }
                .at([Place::file(views[0].source.files.path())])
        };
        let rare: Vec<_> = counts.iter().filter(|(_, count)| **count < RARE).collect();
        if !rare.is_empty() && counts.values().sum::<u64>() >= 10 * RARE {
            let message = format!("{} with under {}", counted(rare.len() as u64, "rare class"), counted(RARE, unit));
            findings.push(
                Finding { count: rare.len() as u64, ..warning(message, listed(rare.into_iter().map(named))) }
                    .help("add examples, or merge them into other classes"),
            );
        }
        if most.1 / least.1 > if unit == "pixel" { 1_000 } else { 100 } {
            let message = format!("the classes are out of balance by {} to 1", number(most.1 / least.1));
            findings.push(
                warning(message, listed([named(most), named(least)])).help("consider class weights or resampling"),
            );
        }
    }
    findings
}
