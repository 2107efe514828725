//! What is wrong, why, and what would repair it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::place::{Place, Problem};
use crate::plan::{Defect, Outcome, Setting, Slot};
use crate::rules::{self, Rule};

/// In rising order of seriousness.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    #[default]
    Warning,
    /// Something needed could not be read or resolved.
    Unknown,
    SilentError,
    Crash,
}

impl Effect {
    pub fn is_error(self) -> bool {
        self >= Self::SilentError
    }

    pub fn level(self) -> &'static str {
        match self {
            Self::Warning => "warning",
            Self::Unknown => "unknown",
            Self::SilentError | Self::Crash => "error",
        }
    }
}

#[derive(Clone, Default)]
pub struct Finding {
    pub rule: &'static str,
    pub effect: Effect,
    pub message: String,
    pub count: u64,
    pub values: Vec<i64>,
    pub locations: Vec<Place>,
    pub related: Vec<Place>,
    pub found: Option<String>,
    pub limit: Option<String>,
    /// What training will do.
    pub consequence: Option<String>,
    pub cause: Option<String>,
    pub help: Option<String>,
    /// The preferred one first.
    pub remedies: Vec<Remedy>,
    /// The `inbounds fix` command for it.
    pub command: Option<String>,
    pub exhibits: Vec<Exhibit>,
}

/// An offending sample that can be drawn.
#[derive(Clone, PartialEq)]
pub struct Exhibit {
    pub image: Option<PathBuf>,
    pub mask: Option<PathBuf>,
    /// As fractions of the image.
    pub bbox: Option<[f32; 4]>,
    pub caption: String,
}

impl Finding {
    pub fn new(rule: &Rule, effect: Effect, message: impl Into<String>) -> Self {
        Self { rule: rule.name, effect, message: message.into(), count: 1, ..Self::default() }
    }

    pub fn of(rule: &Rule, message: impl Into<String>, outcome: Outcome) -> Self {
        Self { consequence: Some(outcome.text), ..Self::new(rule, outcome.effect, message) }
    }

    pub fn unresolved(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self::new(&rules::unresolved_setting::RULE, Effect::Unknown, message).help(help)
    }

    pub fn invalid(message: impl Into<String>, outcome: Outcome) -> Self {
        Self::of(&rules::invalid_setting::RULE, message, outcome)
    }

    pub fn unreadable(problem: &Problem) -> Self {
        let message = format!("cannot read {problem}");
        Self::new(&rules::unreadable_file::RULE, Effect::Unknown, message).at([problem.place()])
    }

    pub fn at(mut self, places: impl IntoIterator<Item = Place>) -> Self {
        self.locations.extend(places);
        self
    }

    pub fn at_setting(mut self, setting: &Setting) -> Self {
        let mut places = setting.places().into_iter();
        self.locations.extend(places.next());
        self.related(places)
    }

    pub fn related(mut self, places: impl IntoIterator<Item = Place>) -> Self {
        for place in places {
            if !self.related.iter().any(|known| (&known.path, known.span) == (&place.path, place.span)) {
                self.related.push(place);
            }
        }
        self
    }

    pub fn cause(self, cause: impl Into<String>) -> Self {
        Self { cause: Some(cause.into()), ..self }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Adds a remedy. The first one words the help, unless there is some already.
    pub fn remedy(mut self, remedy: Remedy) -> Self {
        self.help.get_or_insert_with(|| remedy.summary.clone());
        self.remedies.push(remedy);
        self
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Strategy {
    /// Make the head larger
    Raise,
    /// Move every id by the same amount
    Shift,
    /// Number the classes in use from the first index, without gaps
    Compact,
    /// Remove the offending records
    Drop,
    /// The one repair that a fault has, which is not chosen among others.
    #[value(skip)]
    Correct,
}

impl Strategy {
    /// Its name after `--strategy`.
    pub fn flag(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

#[derive(Clone, PartialEq)]
pub struct Remedy {
    pub strategy: Strategy,
    pub summary: String,
    /// What it changes for the model.
    pub consequence: String,
    /// Empty when only the user can carry it out.
    pub actions: Vec<Action>,
    /// The flags that ask for it, where it is not applied unasked.
    pub needs: Vec<String>,
}

/// Old values to new. `None` removes the record, and a value that is not listed stays.
pub type Renumbering = BTreeMap<i64, Option<i64>>;

#[derive(Clone, PartialEq)]
pub enum Action {
    Write(Slot, String),
    Renumber {
        source: usize,
        table: Renumbering,
    },
    /// Removes or respells whatever has this defect.
    Tidy {
        source: usize,
        defect: Defect,
    },
    /// Saves masks as one-channel images of their stored values.
    Reindex {
        source: usize,
    },
}

impl Remedy {
    pub fn new(
        strategy: Strategy,
        summary: impl Into<String>,
        consequence: impl Into<String>,
        actions: Vec<Action>,
    ) -> Self {
        Self { strategy, summary: summary.into(), consequence: consequence.into(), actions, needs: Vec::new() }
    }

    /// Gives a setting a new value.
    pub fn set(setting: &Setting, value: impl ToString, consequence: impl Into<String>) -> Self {
        let value = value.to_string();
        let actions = setting.slot.iter().map(|slot| Action::Write(slot.clone(), value.clone())).collect();
        Self::new(Strategy::Correct, format!("set {} to {value}", setting.key), consequence, actions)
    }

    /// Whether no flag would let `fix` carry it out.
    pub fn is_manual(&self) -> bool {
        self.actions.is_empty() && self.needs.first().is_none_or(|flag| flag != "--map")
    }

    pub fn needs(self, flags: impl IntoIterator<Item = String>) -> Self {
        Self { needs: flags.into_iter().collect(), ..self }
    }
}
