//! One fault as the guard records it, and the finding that it makes.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Number;

use crate::finding::{Effect, Exhibit, Finding, Place, Runtime};
use crate::rules::out_of_bounds::RULE;
use crate::rules::run::{self, Facts, Line};
use crate::util::words::{command, listed};
use crate::util::{limits, paths};

const LET_THROUGH: &str =
    "PyTorch let it through here, so the result is wrong without an error; another backend may assert";
const CAUGHT: &str = "the run went on after this error; with these tensors on a GPU, an assert would have ended it";

/// Serialising gives the part of its JSON that needs no diagnosis.
#[derive(Deserialize, Serialize)]
pub struct Fault {
    pub op: String,
    message: String,
    #[serde(flatten)]
    pub line: Line,
    value: Option<Number>,
    pub bound: Option<i64>,
    pub module: Option<String>,
    pub step: Option<u64>,
    pub rank: Option<u64>,
    pub sample: Option<Sample>,
    pub batch: Vec<i64>,
    /// Of a warning: an error was raised, and the run went on.
    #[serde(default)]
    pub caught: bool,
    /// The library lines between the user's and the op, innermost first.
    #[serde(skip_serializing)]
    through: Vec<Line>,
    #[serde(skip_serializing)]
    pub time: f64,
    #[serde(default, skip_serializing)]
    stored: Option<Stored>,
    #[serde(default, skip_serializing)]
    pub evidence: Facts,
}

#[derive(Deserialize, Serialize)]
pub struct Sample {
    pub index: i64,
    pub file: Option<String>,
    evidence: String,
    pub line: Option<u64>,
    pub excerpt: Option<String>,
    /// If the file is a mask, the picture that it labels.
    #[serde(default, skip_serializing)]
    image: Option<String>,
    #[serde(skip_serializing)]
    pub description: String,
}

/// Where a file of the user's holds the sample's record.
#[derive(Deserialize)]
struct Stored {
    place: Line,
    column: Option<String>,
    /// Whether the bad value itself stands there, and not only the text that gave it.
    holds_value: bool,
}

impl Fault {
    pub fn read(file: &Path) -> Option<Self> {
        Self::from_record(serde_json::from_slice(&std::fs::read(file).ok()?).ok()?)
    }

    pub fn from_record(record: serde_json::Value) -> Option<Self> {
        let mut fault: Self = serde_json::from_value(record).ok()?;
        fault.line.path = fault.line.path.map(|path| paths::shown(path.as_ref()));
        Some(fault)
    }

    pub fn site(&self) -> (String, Option<String>, Option<u64>) {
        (self.op.clone(), self.line.path.clone(), self.line.line)
    }

    /// With the way to find the other records, since a run stops at the first.
    pub fn finding(&self, effect: Effect) -> Finding {
        let mut finding = self.diagnosed(effect);
        if let (Some(help), Some(check)) = (&mut finding.help, self.next_command()) {
            *help += &format!("\n    to list every such record: {check}");
        }
        finding
    }

    pub fn diagnosed(&self, effect: Effect) -> Finding {
        let facts = &self.evidence;
        let mut finding = Finding::new(&RULE, effect, &self.message).at(self.line.place(&self.op));
        finding.runtime = Some(self.runtime());
        finding.values = self.values();
        finding.count = facts.values.iter().map(|(_, count)| count).sum::<u64>().max(1);
        if let Some(sample) = &self.sample {
            finding.exhibits.extend(self.exhibit(sample.file.as_deref(), sample.image.as_deref()));
        }
        if effect == Effect::Warning {
            finding.consequence = Some(if self.caught { CAUGHT } else { LET_THROUGH }.to_owned());
        }

        // Only the first few are shown, and the user's own lines say more than a library's.
        let setting = facts.setting.iter().flat_map(|setting| setting.places(self.bound.unwrap_or_default()));
        let line_of = |place: &Place| (place.path.clone(), place.excerpt.as_ref().map(|excerpt| excerpt.line));
        let shown = finding.locations.first().map(line_of);
        finding.related.extend(setting.filter(|place| Some(line_of(place)) != shown));
        finding.related.extend(self.stored.as_ref().and_then(Stored::place));
        finding.related.extend(self.through.iter().filter_map(|line| line.place("by way of this line")));
        finding.limit = self.limit();

        let value = self.value.as_ref().and_then(Number::as_f64);
        let source = self.through.first().unwrap_or(&self.line).source.as_deref().unwrap_or_default();
        run::explain(finding, facts, value, self.bound, source)
    }

    /// If they are too many, the lowest and the highest.
    fn values(&self) -> Vec<i64> {
        let mut values: Vec<_> = self.evidence.values.iter().map(|(value, _)| *value).collect();
        if values.len() > limits::LOCATIONS {
            values.drain(limits::LOCATIONS / 2..values.len() - limits::LOCATIONS / 2);
        }
        if values.is_empty() {
            values.extend(self.value.as_ref().and_then(Number::as_i64));
        }
        values
    }

    fn runtime(&self) -> Runtime {
        let mut when = Vec::new();
        when.extend(self.step.map(|step| format!("step {step}, counting batches from 0")));
        when.extend(self.rank.map(|rank| format!("rank {rank}")));

        let sample = match &self.sample {
            Some(sample) => Some(sample.description.clone()),
            None if self.batch.is_empty() => None,
            None => Some(format!("none in particular; the latest batch held {}", listed(&self.batch))),
        };

        Runtime {
            module: self.module.clone(),
            when: (!when.is_empty()).then(|| when.join("; ")),
            sample,
            record: self.sample.as_ref().and_then(|sample| sample.excerpt.clone()),
        }
    }

    fn limit(&self) -> Option<String> {
        let bound = self.bound?;
        let keys: Vec<_> =
            self.evidence.config.iter().filter(|(_, size)| **size == bound).map(|(key, _)| key).collect();
        let [key] = keys[..] else { return None };
        Some(format!("{bound}, from {key} in the model's config"))
    }

    /// A sample's file, if it can be drawn.
    pub fn exhibit(&self, file: Option<&str>, image: Option<&str>) -> Option<Exhibit> {
        let file = Path::new(file?);
        if !crate::plan::IMAGE_SUFFIXES.contains(&format!(".{}", paths::extension(file)).as_str()) {
            return None;
        }

        let facts = &self.evidence;
        let picture =
            Exhibit { image: Some(file.into()), mask: None, marked: None, bbox: None, caption: String::new() };
        let is_mask = facts.is_mask && (self.stored.is_some() || image.is_some() && !facts.file_values.is_empty());
        if !is_mask {
            return Some(picture);
        }

        let marked = self.bound.and_then(|classes| facts.renumbered_mask_values(classes));
        Some(Exhibit { image: image.map(Into::into), mask: Some(file.into()), marked, ..picture })
    }

    /// The check that reads the same labels from their files, where it is known to find this value there.
    fn next_command(&self) -> Option<String> {
        let stored = self.stored.as_ref().filter(|stored| stored.holds_value)?;
        let file = Path::new(stored.place.path.as_ref()?);

        let mut words = vec!["inbounds".to_owned(), "check".to_owned()];
        match (&stored.column, stored.place.line) {
            (Some(column), _) => words.extend([paths::shown(file), "--column".to_owned(), column.clone()]),
            (None, None) => {
                words.extend([paths::shown(&paths::folder_of(file)), "--labels".to_owned(), "masks".to_owned()])
            }
            (None, Some(_)) => return None,
        }

        words.extend(["--num-classes".to_owned(), self.bound?.to_string()]);
        if let Some(ignored) = self.evidence.ignored.filter(|ignored| *ignored != -100) {
            words.push(format!("--ignore-index={ignored}"));
        }
        Some(command(words))
    }
}

impl Stored {
    fn place(&self) -> Option<crate::finding::Place> {
        self.place.line?;
        self.place.place("the sample's record")
    }
}
