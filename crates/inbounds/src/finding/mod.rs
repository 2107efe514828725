//! What is wrong, where, why, and what would repair it. Every command reports in these terms.

pub mod basic_rules;
mod defect;
mod diagnosis;
mod effect;
mod place;
mod remedy;
mod report;
mod rule;

use std::path::PathBuf;

pub use defect::Defect;
pub use diagnosis::Diagnosis;
pub use effect::{Effect, Outcome, crash, harmless, silent, undecided};
pub use place::{Excerpt, InFile, Milestone, Place, Problem, Span};
pub use remedy::{Action, Remedy, Renumbering, Repair, Slot, SourceId, Strategy, map_flags};
pub use report::{CheckedConfig, Class, FieldSummary, Need, Report, Scope, SplitSummary};
pub use rule::{Reported, Rule, Topic};

use self::basic_rules::{INVALID_SETTING, UNREADABLE_FILE, UNRESOLVED_SETTING};

/// One cause, however many records it touches.
#[derive(Clone)]
pub struct Finding {
    pub rule: &'static Rule,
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
    /// For a finding about values, the kind of its cause.
    pub diagnosis: Option<Diagnosis>,
    pub cause: Option<String>,
    pub help: Option<String>,
    /// What must be so for the consequence to follow, as a clause. A verdict that rests on it says so.
    pub premise: Option<String>,
    /// The preferred one first.
    pub remedies: Vec<Remedy>,
    /// The `inbounds fix` command for it.
    pub command: Option<String>,
    pub exhibits: Vec<Exhibit>,
    pub runtime: Option<Runtime>,
}

/// Where in a run a fault was met, in words.
#[derive(Clone, Default)]
pub struct Runtime {
    pub module: Option<String>,
    /// The step and the rank.
    pub when: Option<String>,
    pub sample: Option<String>,
    /// A few of the sample's own words and numbers.
    pub record: Option<String>,
}

/// An offending sample that can be drawn.
#[derive(Clone, PartialEq)]
pub struct Exhibit {
    pub image: Option<PathBuf>,
    pub mask: Option<PathBuf>,
    /// The values to mark in the mask, in order, if it stores others than the finding's.
    pub marked: Option<Vec<i64>>,
    /// As fractions of the image.
    pub bbox: Option<[f32; 4]>,
    pub caption: String,
}

impl Finding {
    pub fn new(rule: &'static Rule, effect: Effect, message: impl Into<String>) -> Self {
        Self {
            rule,
            effect,
            message: message.into(),
            count: 1,
            values: Vec::new(),
            locations: Vec::new(),
            related: Vec::new(),
            found: None,
            limit: None,
            consequence: None,
            diagnosis: None,
            cause: None,
            help: None,
            premise: None,
            remedies: Vec::new(),
            command: None,
            exhibits: Vec::new(),
            runtime: None,
        }
    }

    /// A finding whose effect is what the framework does about it.
    pub fn of(rule: &'static Rule, message: impl Into<String>, outcome: Outcome) -> Self {
        Self { consequence: Some(outcome.text), ..Self::new(rule, outcome.effect, message) }
    }

    pub fn unresolved(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self::new(&UNRESOLVED_SETTING, Effect::Unknown, message).help(help)
    }

    pub fn invalid(message: impl Into<String>, outcome: Outcome) -> Self {
        Self::of(&INVALID_SETTING, message, outcome)
    }

    pub fn unreadable(problem: &Problem) -> Self {
        let message = format!("cannot read {problem}");
        Self::new(&UNREADABLE_FILE, Effect::Unknown, message).at([problem.place()])
    }

    /// Whether both say the same of the same places.
    pub fn is_same(&self, other: &Self) -> bool {
        (self.effect, &self.message) == (other.effect, &other.message)
            && (&self.locations, &self.related) == (&other.locations, &other.related)
    }

    pub fn at(mut self, places: impl IntoIterator<Item = Place>) -> Self {
        self.locations.extend(places);
        self
    }

    /// Points at the first place, and shows the others beside it.
    pub fn at_first(mut self, places: impl IntoIterator<Item = Place>) -> Self {
        let mut places = places.into_iter();
        self.locations.extend(places.next());
        self.related(places)
    }

    pub fn related(mut self, places: impl IntoIterator<Item = Place>) -> Self {
        for place in places {
            let is_known = self.related.iter().any(|known| known.path == place.path && known.span == place.span);
            if !is_known {
                self.related.push(place);
            }
        }
        self
    }

    pub fn found(self, found: impl Into<String>) -> Self {
        Self { found: Some(found.into()), ..self }
    }

    pub fn diagnosed(self, diagnosis: Diagnosis) -> Self {
        Self { diagnosis: Some(diagnosis), ..self }
    }

    pub fn cause(self, cause: impl Into<String>) -> Self {
        Self { cause: Some(cause.into()), ..self }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    pub fn only_if(self, premise: impl Into<String>) -> Self {
        Self { premise: Some(premise.into()), ..self }
    }

    /// Adds a remedy. The first one words the help, unless there is some already.
    pub fn remedy(mut self, remedy: Remedy) -> Self {
        if self.help.is_none() {
            self.help = Some(remedy.summary.clone());
        }
        self.remedies.push(remedy);
        self
    }

    pub fn remedies(self, remedies: impl IntoIterator<Item = Remedy>) -> Self {
        remedies.into_iter().fold(self, Self::remedy)
    }
}

impl From<Problem> for Box<Finding> {
    fn from(problem: Problem) -> Self {
        Box::new(Finding::unreadable(&problem))
    }
}
