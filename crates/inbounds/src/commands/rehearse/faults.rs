//! The faults of all processes, as one group for each line and bound.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Number, Value};

use crate::commands::run::Fault;
use crate::finding::Place;
use crate::util::paths;

pub struct Group {
    /// The first time that it happened, with the evidence of every time.
    pub first: Fault,
    /// Of bad samples, or of faulty steps if no sample could be named.
    pub count: u64,
    pub samples: Vec<BadSample>,
    pub basis: Basis,
}

/// What a rehearsal's record has beyond the guard's.
#[derive(Deserialize)]
struct Tally {
    count: u64,
    samples: Vec<BadSample>,
    basis: Basis,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    Data,
    /// Real maths on the untrained weights.
    Model,
}

#[derive(Deserialize, Serialize)]
pub struct BadSample {
    pub index: i64,
    pub file: Option<String>,
    pub line: Option<u64>,
    /// A few of its own words and numbers.
    pub excerpt: Option<String>,
    /// If the file is a mask, the picture that it labels.
    #[serde(default, skip_serializing)]
    pub image: Option<String>,
    pub evidence: String,
    /// Where its loader was built.
    pub loader: Option<String>,
    /// A trainer builds several loaders from one line of the user's.
    #[serde(default, skip_serializing)]
    loader_number: u64,
    /// Whether the model was seen to train on its loader.
    #[serde(default)]
    pub training: bool,
    pub value: Option<Number>,
}

impl BadSample {
    /// Its file, and its line there.
    pub fn position(&self) -> Option<String> {
        let file = paths::shown(self.file.as_ref()?.as_ref());
        Some(match self.line {
            Some(line) => format!("{file}:{line}"),
            None => file,
        })
    }

    pub fn is_at(&self, place: &Place) -> bool {
        let line = place.excerpt.as_ref().map(|excerpt| excerpt.line);
        self.line == line && self.file.as_ref().is_some_and(|file| paths::same(file.as_ref(), &place.path))
    }

    pub fn shares_loader_with(&self, other: &Self) -> bool {
        self.loader == other.loader && self.loader_number == other.loader_number
    }

    fn identity(&self) -> (Option<String>, u64, i64, Option<String>, Option<u64>) {
        (self.loader.clone(), self.loader_number, self.index, self.file.clone(), self.line)
    }
}

impl Group {
    pub fn read(file: &Path) -> Option<Self> {
        let record: Value = serde_json::from_slice(&std::fs::read(file).ok()?).ok()?;
        let Tally { count, mut samples, basis } = Tally::deserialize(&record).ok()?;

        for sample in &mut samples {
            sample.loader = sample.loader.take().map(|loader| paths::shown(loader.as_ref()));
        }
        Some(Self { first: Fault::from_record(record)?, count, samples, basis })
    }

    fn site(&self) -> (Option<&str>, Option<u64>, Option<i64>) {
        (self.first.line.path.as_deref(), self.first.line.line, self.first.bound)
    }

    /// Whether the same samples fail at both lines, against the same size.
    pub fn repeats(&self, other: &Self) -> bool {
        let identities = |group: &Self| group.samples.iter().map(BadSample::identity).collect::<Vec<_>>();
        self.first.bound == other.first.bound && !self.samples.is_empty() && identities(self) == identities(other)
    }

    fn merge(&mut self, mut other: Self) {
        let known: HashSet<_> = self.samples.iter().map(BadSample::identity).collect();
        let listed = other.samples.len();
        other.samples.retain(|sample| !known.contains(&sample.identity()));

        // Ranks that share no bad sample read different parts of the data, so their counts add up.
        let is_another_part = other.samples.len() == listed;
        let combine = if is_another_part { u64::saturating_add } else { u64::max };

        self.count = combine(self.count, other.count).max(self.count + other.samples.len() as u64);
        self.samples.append(&mut other.samples);

        let (ours, theirs) = (&mut self.first.evidence, other.first.evidence);
        if ours.seen == theirs.seen {
            // Each rank has counted the whole dataset, and not only its part.
            return;
        }

        ours.is_rough = true;
        merge_counts(&mut ours.values, theirs.values, combine);
        merge_counts(&mut ours.seen, theirs.seen, combine);
        ours.distinct = ours.distinct.max(theirs.distinct).max(ours.seen.len() as u64);
        if let (Some(span), Some((least, greatest))) = (&mut ours.span, theirs.span) {
            *span = (span.0.min(least), span.1.max(greatest));
        }
    }
}

fn merge_counts(ours: &mut Vec<(i64, u64)>, theirs: Vec<(i64, u64)>, combine: fn(u64, u64) -> u64) {
    let mut counts = BTreeMap::from_iter(ours.drain(..));
    for (value, count) in theirs {
        let total = counts.entry(value).or_default();
        *total = combine(*total, count);
    }
    ours.extend(counts);
}

/// The earliest first.
pub fn merged(mut parts: Vec<Group>) -> Vec<Group> {
    parts.sort_by(|a, b| a.first.time.total_cmp(&b.first.time));

    let mut groups: Vec<Group> = Vec::new();
    for part in parts {
        match groups.iter_mut().find(|group| group.site() == part.site()) {
            Some(group) => group.merge(part),
            None => groups.push(part),
        }
    }

    for group in &mut groups {
        group.samples.sort_by_cached_key(BadSample::identity);
    }
    groups
}
