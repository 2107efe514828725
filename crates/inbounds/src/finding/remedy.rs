//! A way to remove a finding's cause, and the edits that carry it out.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{Defect, Span};

#[derive(Clone, PartialEq)]
pub struct Remedy {
    pub strategy: Strategy,
    pub summary: String,
    /// What it changes for the model.
    pub consequence: String,
    pub repair: Repair,
}

/// Whether `fix` can carry a remedy out, and what it needs from the user first.
#[derive(Clone, PartialEq)]
pub enum Repair {
    Automatic(Vec<Action>),
    /// Made only when `--strategy` asks for it.
    OnRequest(Vec<Action>),
    /// Only the user knows what the values mean. These are the `--map` arguments to fill in.
    NeedsMap(Vec<String>),
    /// Made only when `--map` gives this table, of which no part is right alone.
    WithMap(Vec<(i64, i64)>),
    ByHand,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    Raise,
    Shift,
    Compact,
    Drop,
    /// The one repair that a fault has, which is not chosen among others.
    Correct,
}

#[derive(Clone, PartialEq)]
pub enum Action {
    Write(Slot, String),
    Renumber {
        source: SourceId,
        table: Renumbering,
    },
    /// Removes or respells whatever has this defect.
    Tidy {
        source: SourceId,
        defect: Defect,
    },
    /// Saves masks as one-channel images of their stored values.
    Reindex {
        source: SourceId,
    },
}

/// A source's position in its plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SourceId(pub usize);

/// Old values to new. `None` removes the record, and a value that is not listed stays.
pub type Renumbering = BTreeMap<i64, Option<i64>>;

/// The bytes to replace, and the text that goes on each side of the new value.
#[derive(Clone, Debug, PartialEq)]
pub struct Slot {
    pub path: PathBuf,
    pub span: Span,
    pub before: String,
    pub after: String,
}

impl Strategy {
    /// Its name after `--strategy`.
    pub fn flag(self) -> &'static str {
        match self {
            Self::Raise => "raise",
            Self::Shift => "shift",
            Self::Compact => "compact",
            Self::Drop => "drop",
            Self::Correct => "correct",
        }
    }
}

impl Repair {
    /// Without an action, there is nothing that `fix` could do.
    pub fn of(actions: Vec<Action>) -> Self {
        if actions.is_empty() { Self::ByHand } else { Self::Automatic(actions) }
    }

    pub fn actions(&self) -> &[Action] {
        match self {
            Self::Automatic(actions) | Self::OnRequest(actions) => actions,
            Self::NeedsMap(_) | Self::WithMap(_) | Self::ByHand => &[],
        }
    }
}

impl Remedy {
    pub fn new(strategy: Strategy, summary: impl Into<String>, consequence: impl Into<String>, repair: Repair) -> Self {
        Self { strategy, summary: summary.into(), consequence: consequence.into(), repair }
    }

    pub fn actions(&self) -> &[Action] {
        self.repair.actions()
    }

    /// The same remedy, but not made unasked.
    pub fn on_request(mut self) -> Self {
        if let Repair::Automatic(actions) = self.repair {
            self.repair = Repair::OnRequest(actions);
        }
        self
    }

    /// This remedy together with another that it needs. `fix` makes both or neither.
    pub fn and(mut self, other: &Self) -> Self {
        self.summary += &format!(", and {}", other.summary);
        self.repair = match (self.actions(), other.actions()) {
            ([], _) | (_, []) => Repair::ByHand,
            (first, second) => Repair::Automatic([first, second].concat()),
        };
        self
    }

    /// The flags with which `fix` carries it out, or `None` if none would.
    pub fn flags(&self) -> Option<Vec<String>> {
        match &self.repair {
            Repair::Automatic(_) => Some(Vec::new()),
            Repair::OnRequest(_) => Some(vec!["--strategy".to_owned(), self.strategy.flag().to_owned()]),
            Repair::NeedsMap(pairs) => Some(pairs.iter().flat_map(|pair| ["--map".to_owned(), pair.clone()]).collect()),
            Repair::WithMap(table) => Some(map_flags(table)),
            Repair::ByHand => None,
        }
    }
}

pub fn map_flags(table: &[(i64, i64)]) -> Vec<String> {
    table.iter().flat_map(|(old, new)| ["--map".to_owned(), format!("{old}={new}")]).collect()
}
