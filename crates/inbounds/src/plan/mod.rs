//! What to read and what must hold of it, as plain data. A framework builds a plan, and one engine runs it.

mod reading;
mod setting;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::PathBuf;

pub use reading::*;
pub use setting::Setting;

// A plan is written in these words too, so `plan::*` brings them along.
pub use crate::finding::{Defect, Outcome, crash, harmless, silent};
use crate::finding::{Finding, Remedy};

#[derive(Default)]
pub struct Plan {
    pub framework: Option<&'static str>,
    pub num_classes: Option<i64>,
    pub fields: Vec<Field>,
    pub sources: Vec<Source>,
    /// Faults in the settings themselves.
    pub faults: Vec<Finding>,
    /// Faults in the settings that become worse if the data shows a defect.
    pub suspicions: Vec<(Finding, Defect, Outcome)>,
    /// What was assumed or left out.
    pub notes: Vec<String>,
    /// Label caches that would hide a repair from the framework.
    pub caches: Vec<PathBuf>,
}

impl Plan {
    pub fn add_field(&mut self, field: Field) -> usize {
        if field.is_class {
            let sizes = field.limits.iter().filter(|limit| limit.is_head).map(|limit| limit.size);
            self.num_classes = sizes.chain(self.num_classes).min();
        }
        self.fields.push(field);
        self.fields.len() - 1
    }

    pub fn note(&mut self, note: impl Into<String>) {
        let note = note.into();
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}

/// One numbering, shared by every split that feeds it: the classes of a head, or the rows of a table.
#[derive(Clone, Default)]
pub struct Field {
    /// What one value is called: "class id", "token id".
    pub noun: String,
    pub is_class: bool,
    /// Whether healthy data may have none of these values.
    pub may_be_absent: bool,
    pub limits: Vec<Limit>,
    /// Names by index, where the config gives them.
    pub names: Vec<String>,
    pub names_setting: Option<Setting>,
    /// The index of the first real class, where 0 is the background.
    pub first_class: i64,
    /// Whether the framework's own advice for ids counted from 1 is a larger head.
    pub prefers_raising: bool,
    /// Added to the cause when ids turn out to be counted from 1.
    pub one_based_hint: Option<String>,
    /// The framework's own account of a value out of range, which replaces the general diagnosis.
    pub cause: Option<String>,
    pub help: Option<String>,
    /// The same for one value alone: the value, the cause and the repair.
    pub exception: Option<(i64, String, Remedy)>,
    /// Other settings to show with such a finding.
    pub related: Vec<crate::finding::Place>,
    /// How the names of its tensor in a checkpoint end, and how many rows that has beyond the limit.
    pub weights: Option<(Vec<String>, i64)>,
    /// Printed with any finding about this field.
    pub caveat: Option<String>,
    /// How to load weights that were saved before the head was raised.
    pub reloading: Option<&'static str>,
    /// Settings that must follow the limit when it is raised.
    pub followers: Vec<Setting>,
}

impl Field {
    pub fn classes(limits: impl IntoIterator<Item = Limit>) -> Self {
        Self { is_class: true, ..Self::of("class id", limits) }
    }

    pub fn of(noun: &str, limits: impl IntoIterator<Item = Limit>) -> Self {
        Self { noun: noun.to_owned(), limits: limits.into_iter().collect(), ..Self::default() }
    }

    pub fn ignores(&self, index: i64) -> bool {
        !self.limits.is_empty() && self.limits.iter().all(|limit| limit.ignored.contains(&index))
    }
}

/// Indices from 0 up to `size` are valid.
#[derive(Clone)]
pub struct Limit {
    pub size: i64,
    /// What has that size: "a head with 3 outputs".
    pub holder: String,
    pub setting: Setting,
    pub is_head: bool,
    pub ignored: Vec<i64>,
    /// What an invalid index does, unless a zone says otherwise.
    pub beyond: Outcome,
    /// Indices with an outcome of their own. The first zone that holds an index applies.
    pub zones: Vec<(RangeInclusive<i64>, Outcome)>,
    /// Applied by the loader to every split, so that what it rejects reaches no later limit.
    pub gate: bool,
    pub evaluation_only: bool,
}

impl Limit {
    pub fn new(size: i64, holder: String, setting: Setting, beyond: Outcome) -> Self {
        let (ignored, zones) = Default::default();
        Self { size, holder, setting, is_head: false, ignored, beyond, zones, gate: false, evaluation_only: false }
    }

    pub fn head(size: i64, setting: Setting, beyond: Outcome) -> Self {
        let holder = format!("a head with {}", crate::util::words::counted(size.max(0) as u64, "class"));
        Self { is_head: true, ..Self::new(size, holder, setting, beyond) }
    }

    pub fn zone(mut self, indices: RangeInclusive<i64>, outcome: Outcome) -> Self {
        self.zones.push((indices, outcome));
        self
    }

    /// The common trap in which the index just past the last class is the background.
    pub fn background_at_size(self) -> Self {
        let size = self.size;
        self.zone(size..=size, silent(format!("index {size} is the background, so these objects are never learnt")))
    }

    pub fn ignoring(mut self, index: i64) -> Self {
        self.ignored.push(index);
        self
    }
}

/// The labels of one split for one field.
#[derive(Clone)]
pub struct Source {
    pub split: String,
    pub field: usize,
    pub trains: bool,
    /// Whether its labels reach a loss. Without one, an invalid label is scored wrongly and raises nothing.
    pub has_loss: bool,
    /// Training never opens it. It is read only so that a renumbering reaches every split.
    pub dormant: bool,
    pub files: Files,
    pub format: Format,
    pub steps: Vec<Step>,
    /// Records skipped for these reasons still go through the steps first.
    pub late_skips: Vec<Skip>,
    /// What the framework does about a defect. The first entry for it applies, and without one it is a warning.
    pub reactions: Vec<(Defect, Outcome)>,
    pub when_empty: Option<Outcome>,
    /// What happens if every label is ignored by the loss.
    pub when_all_ignored: Option<Outcome>,
    /// What happens if its class names differ from those of another source that has this set.
    pub when_names_differ: Option<Outcome>,
    /// The names that the framework insists on, in the order of their ids.
    pub required_categories: Option<Vec<String>>,
    /// Changes to the settings that make the loader accept a defect.
    pub remedies: Vec<(Defect, Remedy)>,
}

impl Source {
    pub fn new(split: &str, field: usize, files: Files, format: Format) -> Self {
        let trains = !["val", "test", "eval", "dev"].iter().any(|word| split.starts_with(word));

        Self {
            split: split.to_owned(),
            field,
            trains,
            has_loss: trains,
            dormant: false,
            files,
            format,
            steps: Vec::new(),
            late_skips: Vec::new(),
            reactions: Vec::new(),
            when_empty: None,
            when_all_ignored: None,
            when_names_differ: None,
            required_categories: None,
            remedies: Vec::new(),
        }
    }

    /// Whether `fix` can change its labels.
    pub fn is_editable(&self) -> bool {
        let name = match &self.files {
            Files::Each(walk) => walk.suffixes.concat(),
            other => crate::util::paths::name(other.path()).to_lowercase(),
        };
        let is_text = ![".parquet", ".pq"].iter().any(|suffix| name.ends_with(suffix));
        is_text && (self.format.has_records() || matches!(self.format, Format::Mask(_) | Format::Templates { .. }))
    }

    pub fn with_loss(self) -> Self {
        Self { has_loss: true, ..self }
    }

    pub fn step(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }

    pub fn on(mut self, defects: &[Defect], outcome: Outcome) -> Self {
        self.reactions.extend(defects.iter().map(|defect| (*defect, outcome.clone())));
        self
    }

    pub fn when_empty(self, outcome: Outcome) -> Self {
        Self { when_empty: Some(outcome), ..self }
    }

    pub fn reaction(&self, defect: Defect) -> Option<&Outcome> {
        self.reactions.iter().find(|(known, _)| *known == defect).map(|(_, outcome)| outcome)
    }
}

/// One step on the way from a stored value to an index.
#[derive(Clone)]
pub enum Step {
    /// A fixed table, in which `None` leaves a class out on purpose. `switch` is the flag that turns it on.
    Table {
        title: String,
        entries: BTreeMap<i64, Option<i64>>,
        missing: Outcome,
        switch: Option<Setting>,
    },
    /// The position among the file's sorted category ids, without those left out.
    SortedCategories {
        left_out: Vec<i64>,
        missing: Outcome,
    },
    /// The position of the category's name in a list. Other categories are left out on purpose.
    ListedCategories {
        names: Vec<String>,
        missing: Outcome,
    },
    /// The position among the file's categories whose names are wanted, in the file's order.
    NamedCategories(Wanted),
    /// Values that are not listed pass unchanged.
    Replace(BTreeMap<i64, i64>),
    /// 0 becomes 255, 255 stays, and the rest drop by one. The setting is there if the user chose this.
    ReduceZero(Option<Setting>),
    Offset(i64),
    LowestByte,
    Constant(i64),
    /// Every id that is not negative becomes 0.
    Merged,
}

#[derive(Clone)]
pub struct Wanted {
    pub names: Vec<(String, Setting)>,
    /// The names were given as one string, so any part of it matches.
    pub as_substrings: bool,
    /// The names are the framework's own, because the config gives none.
    pub by_default: bool,
    pub setting: Setting,
    pub help: String,
}
