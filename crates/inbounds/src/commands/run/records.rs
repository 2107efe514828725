//! What the guarded processes wrote.

use std::collections::HashSet;
use std::path::Path;
use std::process::ExitStatus;

use serde::{Deserialize, Serialize};
use serde_json::Number;

use crate::finding::{Effect, Excerpt, Finding, Place, Rule, Topic};
use crate::storage::list;
use crate::util::paths;
use crate::util::words::{clipped, printable};

const LONGEST_LINE: usize = 160;

static RULE: Rule = Rule {
    name: "out-of-bounds",
    topic: Topic::Labels,
    summary: "A value out of bounds reached an op during the run",
    explanation: "The guard checks each op's preconditions before its kernel is launched.",
    defects: &[],
};

#[derive(Deserialize, Serialize)]
pub struct Fault {
    op: String,
    message: String,
    #[serde(flatten)]
    line: Line,
    value: Option<Number>,
    bound: Option<i64>,
    pub module: Option<String>,
    pub step: Option<u64>,
    pub rank: Option<u64>,
    pub sample: Option<Sample>,
    pub batch: Vec<i64>,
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
pub struct Sample {
    index: i64,
    file: Option<String>,
    evidence: String,
    #[serde(skip_serializing)]
    pub description: String,
}

#[derive(Default)]
pub struct Records {
    /// How ops were intercepted, if any process loaded the guard.
    pub mechanism: Option<String>,
    pub compiled: bool,
    pub faults: Vec<Fault>,
    pub warnings: Vec<Fault>,
}

impl Records {
    pub fn read(folder: &Path, status: ExitStatus) -> Self {
        let mut records = Self::default();
        for file in list::children(folder) {
            match paths::extension(&file).as_str() {
                "guarded" => records.mechanism = Some(paths::stem(&file)),
                "compiled" => records.compiled = true,
                "fault" => records.faults.extend(Fault::read(&file)),
                // An error on the CPU is a fault only if the command failed.
                "pending" if !status.success() => records.faults.extend(Fault::read(&file)),
                "warning" => records.warnings.extend(Fault::read(&file)),
                _ => {}
            }
        }

        for list in [&mut records.faults, &mut records.warnings] {
            list.sort_by(|a, b| a.time.total_cmp(&b.time));
            // A fault is written when its op is stopped, and again if its error ends the process.
            list.dedup_by_key(|fault| (fault.time, fault.rank));
        }

        let mut sites = HashSet::new();
        records
            .warnings
            .retain(|warning| sites.insert((warning.op.clone(), warning.line.path.clone(), warning.line.line)));
        records
    }
}

impl Line {
    fn place(&self, note: &str) -> Option<Place> {
        let marked = printable(&clipped(self.source.as_deref().unwrap_or_default(), LONGEST_LINE));
        let excerpt = self.line.map(|line| Excerpt { line, column: 1, marked, ..Excerpt::default() });
        Some(Place { excerpt, ..Place::file(self.path.as_ref()?).noted(note) })
    }
}

impl Fault {
    fn read(file: &Path) -> Option<Self> {
        let mut fault: Self = serde_json::from_slice(&std::fs::read(file).ok()?).ok()?;
        fault.line.path = fault.line.path.map(|path| paths::shown(path.as_ref()));
        Some(fault)
    }

    pub fn finding(&self, effect: Effect) -> Finding {
        Finding::new(&RULE, effect, &self.message)
            .at(self.line.place(&self.op))
            .related(self.through.iter().filter_map(|line| line.place("by way of this line")))
    }
}
