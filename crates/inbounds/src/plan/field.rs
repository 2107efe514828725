//! A numbering that labels must fit, and what to tell the user when they do not.

use super::{Limit, Setting};
use crate::finding::{Diagnosis, Place, Remedy};

/// A field's position in its plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FieldId(pub usize);

/// One numbering, shared by every split that feeds it: the classes of a head, or the rows of a table.
#[derive(Clone, Default)]
pub struct Field {
    /// What one value is called: "class id", "token id".
    pub noun: String,
    pub is_class: bool,
    /// Whether its classes are tokens, of which most are rare and many unused.
    pub is_vocabulary: bool,
    /// Whether healthy data may have none of these values.
    pub may_be_absent: bool,
    pub limits: Vec<Limit>,
    /// Indices that the user says are ignored, which holds even where no limit is known.
    pub ignored: Vec<i64>,
    /// Names by index, where the config gives them.
    pub names: Vec<String>,
    pub names_setting: Option<Setting>,
    /// The index of the first real class, where 0 is the background.
    pub first_class: i64,
    pub weights: Option<Weights>,
    pub advice: Advice,
}

/// Where a checkpoint keeps a row for each value of a field.
#[derive(Clone)]
pub struct Weights {
    /// How the tensor's name may end.
    pub endings: Vec<String>,
    /// How many rows it has beyond the limit.
    pub spare_rows: i64,
}

/// What a framework adds to the general diagnosis of a value out of range.
#[derive(Clone, Default)]
pub struct Advice {
    /// Whether its own answer to ids counted from 1 is a larger head.
    pub prefers_raising: bool,
    /// Added to the cause when ids turn out to be counted from 1.
    pub one_based_hint: Option<String>,
    /// Its own account, which replaces the general diagnosis.
    pub cause: Option<String>,
    /// The kind of that account.
    pub diagnosis: Option<Diagnosis>,
    pub help: Option<String>,
    pub exception: Option<Exception>,
    /// Other settings to show with the finding.
    pub related: Vec<Place>,
    /// Added to the cause, whatever that is.
    pub caveat: Option<String>,
    /// How to load weights that were saved before the head was raised.
    pub reloading: Option<&'static str>,
    /// Settings that must follow the limit when it is raised.
    pub followers: Vec<Setting>,
}

/// An account that applies when this index alone is at fault.
#[derive(Clone)]
pub struct Exception {
    pub index: i64,
    pub cause: String,
    pub remedy: Remedy,
}

impl Field {
    pub fn classes(limits: impl IntoIterator<Item = Limit>) -> Self {
        Self { is_class: true, ..Self::of("class id", limits) }
    }

    pub fn of(noun: &str, limits: impl IntoIterator<Item = Limit>) -> Self {
        Self { noun: noun.to_owned(), limits: limits.into_iter().collect(), ..Self::default() }
    }

    pub fn ignore(&mut self, indices: &[i64]) {
        self.ignored.extend(indices);
        for limit in &mut self.limits {
            limit.ignored.extend(indices);
        }
    }

    pub fn ignores(&self, index: i64) -> bool {
        if self.limits.is_empty() {
            return self.ignored.contains(&index);
        }
        self.limits.iter().all(|limit| limit.ignored.contains(&index))
    }
}
