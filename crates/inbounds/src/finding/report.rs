//! The result of a check: the findings, and what was covered.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{Effect, Finding};
use crate::util::words::listed;

#[derive(Default)]
pub struct Report {
    pub scope: Scope,
    pub framework: Option<&'static str>,
    pub num_classes: Option<i64>,
    pub findings: Vec<Finding>,
    pub fields: Vec<FieldSummary>,
    /// Empty unless several were checked.
    pub configs: Vec<CheckedConfig>,
    pub notes: Vec<String>,
    /// Clauses about code that was not read, on which the verdict rests.
    pub assumes: Vec<String>,
    /// The `inbounds rehearse` command that would settle what is unknown.
    pub rehearse: Option<String>,
    /// The `inbounds run` command for a crash that remains, if the training command is known.
    pub run: Option<String>,
    /// Whether warnings fail the check.
    pub strict: bool,
    /// Whether errors were left out on request.
    pub hides_errors: bool,
}

/// What was looked at, which decides what a verdict may claim.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Scope {
    #[default]
    Files,
    Rehearsal,
    Run,
}

impl Scope {
    pub fn command(self) -> &'static str {
        match self {
            Self::Files => "check",
            Self::Rehearsal => "rehearse",
            Self::Run => "run",
        }
    }
}

pub struct FieldSummary {
    pub noun: String,
    pub is_class: bool,
    /// The smallest limit, and where it comes from.
    pub limit: Option<(i64, String)>,
    pub splits: Vec<SplitSummary>,
    /// Where no limit is known, the size that the labels need under each usual convention.
    pub needs: Vec<Need>,
    /// Where several configs were checked, the one that it belongs to.
    pub config: Option<CheckedConfig>,
}

pub struct Need {
    pub size: i64,
    /// It follows "if".
    pub convention: String,
}

/// One of several configs that were checked together.
#[derive(Clone)]
pub struct CheckedConfig {
    pub path: PathBuf,
    pub framework: Option<&'static str>,
    pub verdict: &'static str,
}

pub struct SplitSummary {
    pub name: String,
    pub path: PathBuf,
    pub unit: &'static str,
    pub files: u64,
    pub labels: u64,
    pub skipped: u64,
    /// By stored value and index. Declared classes without labels are here too.
    pub classes: BTreeMap<(i64, Option<i64>), Class>,
}

#[derive(Default)]
pub struct Class {
    pub name: String,
    pub count: u64,
    pub faulty: bool,
    pub ignored: bool,
}

impl SplitSummary {
    /// The stored values that occur, as the first and last of each unbroken run.
    pub fn runs(&self) -> Vec<[i64; 2]> {
        let mut runs: Vec<[i64; 2]> = Vec::new();
        for ((stored, _), _) in self.classes.iter().filter(|(_, class)| class.count > 0) {
            match runs.last_mut() {
                Some([_, last]) if *stored <= last.saturating_add(1) => *last = *stored,
                _ => runs.push([*stored; 2]),
            }
        }
        runs
    }
}

impl Report {
    /// Keeps the findings of the chosen rules. What could not be read is never hidden, and hidden errors are counted.
    pub fn filter(&mut self, select: &[String], ignore: &[String]) {
        let is_hidden = |finding: &mut Finding| {
            let is_in = |names: &[String]| names.iter().any(|name| name == finding.rule.name);
            let is_selected = select.is_empty() || is_in(select);
            finding.effect != Effect::Unknown && (is_in(ignore) || !is_selected)
        };

        let mut hidden_errors = Vec::new();
        for finding in self.findings.extract_if(.., is_hidden) {
            if finding.effect.is_error() {
                hidden_errors.push(finding.rule.name);
            }
        }

        if !hidden_errors.is_empty() {
            self.hides_errors = true;
            self.notes.push(format!("the verdict leaves out errors of {}, as you asked", listed(hidden_errors)));
        }
    }

    /// The most serious effect. `Warning` stands for a clean verdict.
    pub fn worst(&self) -> Effect {
        self.findings.iter().map(|finding| finding.effect).max().unwrap_or_default()
    }

    pub fn verdict(&self) -> &'static str {
        match self.worst() {
            Effect::Crash => "crash",
            Effect::SilentError => "silent-error",
            Effect::Unknown => "unknown",
            Effect::Warning => "clean",
        }
    }

    /// What the verdict says of the run, with the conditions on which it does.
    pub fn meaning(&self) -> String {
        if self.assumes.is_empty() || self.worst() == Effect::Unknown {
            return self.claim().to_owned();
        }
        format!("{}, if {}", self.claim(), self.assumes.join(", and if "))
    }

    fn claim(&self) -> &'static str {
        let has_gaps = self.findings.iter().any(|finding| finding.effect == Effect::Unknown);

        match self.worst() {
            Effect::Crash if self.scope == Scope::Run => "a value out of bounds stopped the run",
            Effect::Warning if self.scope == Scope::Run => "no value out of bounds stopped the run",
            Effect::Crash => "the run will raise",
            Effect::SilentError if has_gaps => "not everything could be checked, but labels are wrong or dropped",
            Effect::SilentError => "it runs, but on wrong or dropped labels",
            Effect::Unknown => "no error was found, but not everything could be checked",
            Effect::Warning if self.hides_errors => "no errors but those left out",
            Effect::Warning => "every stored label was read and fits",
        }
    }

    pub fn exit_code(&self) -> u8 {
        match self.worst() {
            Effect::Crash | Effect::SilentError => 1,
            Effect::Unknown => 2,
            Effect::Warning => u8::from(self.strict && !self.findings.is_empty()),
        }
    }
}
