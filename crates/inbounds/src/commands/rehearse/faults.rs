//! The faults of all processes, as one group for each line and bound.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::{Number, Value};

use crate::commands::run::Fault;
use crate::finding::{Effect, Finding};
use crate::util::paths;
use crate::util::words::{counted, listed};

pub struct Group {
    /// The first time that it happened.
    pub first: Fault,
    pub all: Occurrences,
}

#[derive(Deserialize)]
pub struct Occurrences {
    /// Bad samples, or faulty steps if no sample could be named.
    pub count: u64,
    pub samples: Vec<BadSample>,
    pub values: Vec<Option<Number>>,
    basis: Basis,
    #[serde(flatten)]
    site: Site,
    time: f64,
}

#[derive(Deserialize, PartialEq)]
struct Site {
    path: Option<String>,
    line: Option<u64>,
    bound: Option<i64>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Basis {
    Data,
    /// Real maths on the untrained weights.
    Model,
}

#[derive(Deserialize, Serialize)]
pub struct BadSample {
    pub index: i64,
    pub file: Option<String>,
    pub line: Option<u64>,
    pub evidence: String,
    pub loader: Option<String>,
    pub value: Option<Number>,
}

impl Group {
    pub fn new(record: Value) -> Option<Self> {
        let mut all = Occurrences::deserialize(&record).ok()?;
        for sample in &mut all.samples {
            sample.file = sample.file.take().map(|file| paths::shown(file.as_ref()));
            sample.loader = sample.loader.take().map(|loader| paths::shown(loader.as_ref()));
        }

        Some(Self { first: Fault::from_record(record)?, all })
    }

    pub fn finding(&self) -> Finding {
        let mut finding = self.first.finding(Effect::Crash).found(self.found());
        finding.count = self.all.count;
        finding
    }

    fn found(&self) -> String {
        let Occurrences { count, samples, values, basis, .. } = &self.all;
        let unit = if samples.is_empty() { "step" } else { "sample" };
        let mut text = counted(*count, unit);

        if values.iter().any(Option::is_some) {
            text += &format!(" with {}", listed(values.iter().flatten()));
        }
        if *basis == Basis::Model {
            text += ", computed by the model from its initial weights";
        }
        text
    }
}

impl Occurrences {
    fn merge(&mut self, other: Self) {
        let key = |sample: &BadSample| (sample.loader.clone(), sample.index);
        let known: HashSet<_> = self.samples.iter().map(key).collect();
        let listed = other.samples.len() as u64;
        let new: Vec<_> = other.samples.into_iter().filter(|sample| !known.contains(&key(sample))).collect();

        // Ranks that share no listed sample read different parts, so their counts add up.
        self.count = if new.len() as u64 == listed {
            self.count + other.count
        } else {
            (self.count + new.len() as u64).max(other.count)
        };
        self.samples.extend(new);

        for value in other.values {
            if !self.values.contains(&value) {
                self.values.push(value);
            }
        }
    }
}

/// The earliest first.
pub fn merged(mut parts: Vec<Group>) -> Vec<Group> {
    parts.sort_by(|a, b| a.all.time.total_cmp(&b.all.time));

    let mut groups: Vec<Group> = Vec::new();
    for part in parts {
        match groups.iter_mut().find(|group| group.all.site == part.all.site) {
            Some(group) => group.all.merge(part.all),
            None => groups.push(part),
        }
    }

    for group in &mut groups {
        group.all.samples.sort_by(|a, b| (&a.loader, a.index).cmp(&(&b.loader, b.index)));
    }
    groups
}
