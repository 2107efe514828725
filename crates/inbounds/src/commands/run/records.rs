//! What the guarded processes wrote.

use std::collections::HashSet;
use std::path::Path;
use std::process::ExitStatus;

use serde::Serialize;

use super::Fault;
use crate::storage::list;
use crate::util::paths;

/// How many checks could not run, by reason.
#[derive(Default, Serialize)]
pub struct Unchecked {
    pub out_of_memory: u64,
    pub graph_replay: u64,
    pub error: u64,
}

/// What became of the script's `torch.compile`.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Compile {
    #[default]
    Unused,
    TurnedOff,
    LeftOn,
}

#[derive(Default)]
pub struct Records {
    /// How ops were intercepted, if any process loaded the guard.
    pub mechanism: Option<String>,
    pub compile: Compile,
    /// Whether the guard failed to start in some process.
    pub partly_unguarded: bool,
    pub unchecked: Unchecked,
    /// Values out of bounds whose records could not be written or read.
    pub lost: u64,
    pub faults: Vec<Fault>,
    pub warnings: Vec<Fault>,
}

impl Records {
    pub fn read(folder: &Path, status: ExitStatus) -> Self {
        let mut records = Self::default();
        for file in list::children(folder) {
            let stem = paths::stem(&file);
            match paths::extension(&file).as_str() {
                "guarded" => records.mechanism = Some(stem),
                "unguarded" => records.partly_unguarded = true,
                "compiled" if stem == "on" => records.compile = Compile::LeftOn,
                "compiled" if records.compile == Compile::Unused => records.compile = Compile::TurnedOff,
                "unchecked" => records.unchecked.add(&file),
                // An error that may have been caught is a fault only if the command failed.
                "pending" if status.success() => {}
                kind @ ("fault" | "pending" | "warning" | "caught") => records.add(kind, &file),
                "part" => records.lost += 1,
                _ => {}
            }
        }

        records.drop_repeats();
        records
    }

    fn add(&mut self, kind: &str, file: &Path) {
        let Some(mut fault) = Fault::read(file) else {
            self.lost += 1;
            return;
        };

        fault.caught = kind == "caught";
        match kind {
            "warning" | "caught" => self.warnings.push(fault),
            _ => self.faults.push(fault),
        }
    }

    fn drop_repeats(&mut self) {
        for list in [&mut self.faults, &mut self.warnings] {
            list.sort_by(|a, b| a.time.total_cmp(&b.time));
            // A fault is written when its op is stopped, and again if its error ends the process.
            list.dedup_by_key(|fault| (fault.time, fault.rank));
        }

        // Every error is first written as caught, in case the run goes on.
        let fatal: HashSet<_> = self.faults.iter().map(Fault::site).collect();
        self.warnings.retain(|warning| !(warning.caught && fatal.contains(&warning.site())));

        let mut sites = HashSet::new();
        self.warnings.retain(|warning| sites.insert(warning.site()));
    }
}

impl Unchecked {
    /// The file holds one process's count, and its name ends with the reason.
    fn add(&mut self, file: &Path) {
        let total = match paths::stem(file).rsplit('-').next() {
            Some("out_of_memory") => &mut self.out_of_memory,
            Some("graph_replay") => &mut self.graph_replay,
            _ => &mut self.error,
        };

        let count = std::fs::read(file).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        *total = total.saturating_add(count.unwrap_or(1));
    }
}
