//! A group of faults in the terms that every output format serves: a finding, and a histogram of its values.

use std::collections::BTreeMap;
use std::path::Path;

use super::faults::{BadSample, Basis, Group};
use crate::finding::{Class, Effect, Exhibit, FieldSummary, Finding, SplitSummary};
use crate::util::limits;
use crate::util::words::{counted, listed};

impl Group {
    pub fn finding(&self) -> Finding {
        let mut finding = self.first.diagnosed(Effect::Crash);
        finding.count = self.count;
        finding.found = Some(self.found(&finding.values));

        if let Some(runtime) = &mut finding.runtime {
            // A rehearsal skips batches, so its steps are not the real run's.
            runtime.when = None;
            if self.samples.len() > 1 {
                runtime.sample = Some(listed(self.samples.iter().map(name)));
                runtime.record = None;
            }
        }

        if self.samples.len() > 1 {
            finding.exhibits = self.exhibits();
        }
        finding
    }

    /// Where a stray value in a few masks makes all of them fail, those few come first.
    fn exhibits(&self) -> Vec<Exhibit> {
        let surplus = self.first.evidence.surplus_mask_values(self.first.bound.unwrap_or_default());
        let strays: Vec<_> = surplus.iter().flat_map(|(.., names)| names).collect();
        let is_stray = |file: &String| strays.iter().any(|name| Path::new(file).ends_with(name));

        let mut samples: Vec<_> = self.samples.iter().collect();
        samples.sort_by_key(|sample| !sample.file.as_ref().is_some_and(is_stray));
        samples.truncate(limits::LOCATIONS);
        samples
            .iter()
            .filter_map(|sample| self.first.exhibit(sample.file.as_deref(), sample.image.as_deref()))
            .collect()
    }

    fn found(&self, values: &[i64]) -> String {
        let mut text = counted(self.count, if self.samples.is_empty() { "rehearsed step" } else { "sample" });

        if !values.is_empty() {
            text += &format!(", with {}", listed(values));
        }
        if self.basis == Basis::Model {
            text += "; the model computed the value from its initial weights";
        }
        text
    }

    /// Every value that reached this line, against the bound.
    pub fn histogram(&self) -> Option<FieldSummary> {
        let (fault, facts) = (&self.first, &self.first.evidence);
        let bound = fault.bound.filter(|_| !facts.seen.is_empty())?;

        let mut classes = BTreeMap::new();
        for &(value, count) in &facts.seen {
            let name = usize::try_from(value).ok().and_then(|index| facts.classes.get(index));
            let class = Class {
                name: name.cloned().unwrap_or_default(),
                count,
                faulty: facts.values.iter().any(|(bad, _)| *bad == value),
                ignored: facts.ignored == Some(value),
            };
            classes.insert((value, Some(value)), class);
        }

        let extent = if facts.distinct > facts.seen.len() as u64 {
            "the lowest and the highest"
        } else if facts.whole && facts.is_rough {
            "the values that reached this line"
        } else if facts.whole {
            "all of the data"
        } else {
            "the data that was read"
        };
        let split = SplitSummary {
            name: extent.to_owned(),
            path: fault.line.path.as_ref()?.into(),
            unit: "value",
            files: 1,
            labels: facts.seen.iter().map(|(_, count)| count).sum(),
            skipped: 0,
            classes,
        };

        Some(FieldSummary {
            noun: facts.noun.clone(),
            is_class: !facts.classes.is_empty(),
            limit: Some((bound, format!("{} at line {}", fault.op, fault.line.line?))),
            splits: vec![split],
            needs: Vec::new(),
            config: None,
        })
    }
}

fn name(sample: &BadSample) -> String {
    match sample.position() {
        Some(position) => format!("{} ({position})", sample.index),
        None => sample.index.to_string(),
    }
}
