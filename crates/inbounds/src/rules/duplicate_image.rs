use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::Evidence;
use crate::finding::{Effect, Finding, Place, Rule, Topic};
use crate::util::words::counted;
use crate::util::{limits, paths};

pub static RULE: Rule = Rule {
    name: "duplicate-image",
    topic: Topic::Data,
    summary: "Two image files have the same bytes",
    explanation: "Needs `--deep`. Within a split the image counts twice. Across splits the model is scored on an \
        image that it trained on.",
    defects: &[],
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Image<'a> {
    split: &'a str,
    path: &'a Path,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Twins<'a> {
    first: Image<'a>,
    copy: Image<'a>,
}

impl Twins<'_> {
    fn described(&self) -> String {
        let Self { first, copy } = self;
        format!("{} in {} is {} in {}", paths::shown(copy.path), copy.split, paths::shown(first.path), first.split)
    }
}

pub fn check(evidence: &Evidence) -> Vec<Finding> {
    let (across, within): (Vec<_>, Vec<_>) =
        twins(evidence).into_iter().partition(|twins| twins.first.split != twins.copy.split);

    let mut findings = Vec::new();
    findings.extend(finding(&across, "an image is in two splits", "keep each image in one split"));
    findings.extend(finding(&within, "an image is in its split twice", "keep one copy"));
    findings
}

fn twins<'a>(evidence: &Evidence<'a>) -> Vec<Twins<'a>> {
    let mut by_digest: BTreeMap<_, BTreeSet<Image>> = BTreeMap::new();
    for view in &evidence.views {
        for (digest, path) in &view.tally.digests {
            by_digest.entry(digest).or_default().insert(Image { split: &view.source.split, path });
        }
    }

    let mut twins = Vec::new();
    for images in by_digest.values() {
        for (first, copy) in images.iter().zip(images.iter().skip(1)) {
            twins.push(Twins { first: *first, copy: *copy });
        }
    }
    twins.sort_unstable();
    twins
}

fn finding(twins: &[Twins], message: &str, help: &str) -> Option<Finding> {
    let count = twins.len() as u64;
    let found = format!("{}; {}", counted(count, "copy"), twins.first()?.described());

    let shown = &twins[..twins.len().min(limits::LOCATIONS)];
    let finding = Finding::new(&RULE, Effect::Warning, message)
        .at(shown.iter().map(|twins| Place::file(twins.copy.path).noted(twins.described())))
        .related(shown.iter().map(|twins| Place::file(twins.first.path)));
    Some(Finding { count, ..finding }.found(found).help(help))
}
