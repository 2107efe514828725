//! What the guarded processes wrote, as text and as JSON.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Number, Value, json};

use crate::finding::{Effect, Finding};
use crate::output::{self, terminal};
use crate::paths;
use crate::place::{Excerpt, Place};
use crate::report::Report;
use crate::words::{clipped, counted, listed, printable};

#[derive(Deserialize, Serialize)]
struct Fault {
    op: String,
    message: String,
    #[serde(flatten)]
    line: Line,
    value: Option<Number>,
    bound: Option<i64>,
    module: Option<String>,
    step: Option<u64>,
    rank: Option<u64>,
    sample: Option<Sample>,
    batch: Vec<i64>,
    /// The library lines between the user's and the op, innermost first.
    #[serde(skip_serializing)]
    through: Vec<Line>,
    #[serde(skip_serializing)]
    time: f64,
}

#[derive(Deserialize, Serialize)]
struct Line {
    path: Option<String>,
    line: Option<u64>,
    source: Option<String>,
}

#[derive(Deserialize, Serialize)]
struct Sample {
    index: i64,
    file: Option<String>,
    evidence: String,
    #[serde(skip_serializing)]
    description: String,
}

#[derive(Default)]
pub struct Records {
    /// How ops were intercepted, if any process loaded the guard.
    mechanism: Option<String>,
    compiled: bool,
    faults: Vec<Fault>,
    warnings: Vec<Fault>,
}

impl Records {
    pub fn read(folder: &Path, succeeded: bool) -> Self {
        let mut records = Self::default();
        for file in paths::children(folder) {
            let fault = || {
                let mut fault: Fault = serde_json::from_slice(&std::fs::read(&file).ok()?).ok()?;
                fault.line.path = fault.line.path.map(|path| paths::shown(path.as_ref()));
                Some(fault)
            };
            match paths::extension(&file).as_str() {
                "guarded" => records.mechanism = Some(paths::stem(&file)),
                "compiled" => records.compiled = true,
                "fault" => records.faults.extend(fault()),
                // An error on the CPU is a fault only if the command failed.
                "pending" if !succeeded => records.faults.extend(fault()),
                "warning" => records.warnings.extend(fault()),
                _ => {}
            }
        }
        for list in [&mut records.faults, &mut records.warnings] {
            list.sort_by(|a, b| a.time.total_cmp(&b.time));
            // A fault is written when its op is stopped, and again if its error ends the process.
            list.dedup_by_key(|fault| (fault.time, fault.rank));
        }
        let mut seen = std::collections::HashSet::new();
        records
            .warnings
            .retain(|warning| seen.insert((warning.op.clone(), warning.line.path.clone(), warning.line.line)));
        records
    }

    pub fn json(&self, checked: Option<&Report>) -> Value {
        json!({
            "schema": output::json::SCHEMA,
            "guarded": self.mechanism.is_some(),
            "faults": self.faults,
            "warnings": self.warnings,
            "check": checked.map(output::json::report),
        })
    }

    /// The first fault comes last, where the eye lands after a wall of other ranks' errors.
    pub fn text(&self, succeeded: bool, compiling: bool) -> String {
        let Some(mechanism) = &self.mechanism else {
            return "inbounds: no process loaded the guard, so nothing was checked. It loads when Python imports torch, \
                unless PYTHONPATH is replaced, Python runs with -I, -E or -S, or the job runs in another container or on another host\n"
                .to_owned();
        };
        let mut text: String =
            self.warnings.iter().map(|warning| format!("\n{}", warning.text(Effect::Warning))).collect();
        if self.compiled {
            text += if compiling {
                "inbounds: ops inside compiled code were not checked\n"
            } else {
                "inbounds: torch.compile was turned off so that every op could be checked; --keep-compile leaves it on\n"
            };
        }
        let Some((first, later)) = self.faults.split_first() else {
            let caveat = if succeeded {
                ""
            } else {
                "; the command failed for another reason, or in a custom kernel, which is not checked"
            };
            let but = if self.warnings.is_empty() { "" } else { "other " };
            return text
                + &format!("inbounds: no {but}out-of-bounds value reached a checked op ({mechanism} hooks){caveat}\n");
        };
        if !later.is_empty() {
            text += &format!(
                "inbounds: {} came after this one; --report lists them\n",
                counted(later.len() as u64, "more fault")
            );
        }
        text + "\n" + &first.text(Effect::Crash)
    }
}

impl Line {
    fn place(&self, note: &str) -> Option<Place> {
        let marked = printable(&clipped(self.source.as_deref().unwrap_or_default(), 160));
        let excerpt = self.line.map(|line| Excerpt { line, column: 1, marked, ..Excerpt::default() });
        Some(Place { excerpt, ..Place::file(self.path.as_ref()?).noted(note) })
    }
}

impl Fault {
    fn text(&self, effect: Effect) -> String {
        let finding = Finding { rule: "out-of-bounds", effect, message: self.message.clone(), ..Finding::default() };
        let finding = finding
            .at(self.line.place(&self.op))
            .related(self.through.iter().filter_map(|line| line.place("by way of this line")));
        let when: Vec<_> = [
            self.step.map(|step| format!("step {step}, counting batches from 0")),
            self.rank.map(|rank| format!("rank {rank}")),
        ]
        .into_iter()
        .flatten()
        .collect();
        let unknown =
            || (!self.batch.is_empty()).then(|| format!("not known; the latest batch held {}", listed(&self.batch)));
        let facts = [
            ("module", self.module.clone()),
            ("when", (!when.is_empty()).then(|| when.join("; "))),
            ("sample", self.sample.as_ref().map(|sample| sample.description.clone()).or_else(unknown)),
            ("effect", (effect == Effect::Warning).then(|| "PyTorch let it through here, so the result is wrong without an error; another backend may assert".to_owned())),
        ];
        terminal::diagnostic(&finding, &facts)
    }
}
