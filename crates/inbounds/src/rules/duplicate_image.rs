use std::collections::BTreeMap;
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

pub fn check(evidence: &Evidence) -> Vec<Finding> {
    let mut copies: BTreeMap<_, Vec<(&str, &Path)>> = BTreeMap::new();
    for view in &evidence.views {
        view.tally
            .digests
            .iter()
            .for_each(|(digest, path)| copies.entry(digest).or_default().push((&view.source.split, path)));
    }
    let mut pairs = Vec::new();
    for group in copies.values_mut() {
        group.sort_unstable();
        group.dedup();
        pairs.extend(group.windows(2).map(|pair| (pair[0], pair[1])));
    }
    pairs.sort_unstable();
    let (across, within): (Vec<_>, Vec<_>) = pairs.into_iter().partition(|(first, copy)| first.0 != copy.0);
    let groups = [
        (across, "an image is in two splits", "keep each image in one split"),
        (within, "an image is in its split twice", "keep one copy"),
    ];
    let findings = groups.into_iter().filter_map(|(pairs, message, help)| {
        let described = |(first, copy): &((&str, &Path), (&str, &Path))| {
            format!("{} in {} is {} in {}", paths::shown(copy.1), copy.0, paths::shown(first.1), first.0)
        };
        let found = Some(format!("{}; {}", counted(pairs.len() as u64, "copy"), described(pairs.first()?)));
        let places = pairs.iter().take(limits::LOCATIONS).map(|pair| Place::file(pair.1.1).noted(described(pair)));
        let originals = pairs.iter().take(limits::LOCATIONS).map(|pair| Place::file(pair.0.1));
        Some(
            Finding { count: pairs.len() as u64, found, ..Finding::new(&RULE, Effect::Warning, message) }
                .at(places)
                .related(originals)
                .help(help),
        )
    });
    findings.collect()
}
