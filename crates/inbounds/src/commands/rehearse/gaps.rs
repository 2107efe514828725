//! Every reason why a rehearsal cannot be called `clean`.

use std::process::ExitStatus;

use super::coverage::Loader;
use super::records::{Records, ScriptError};
use super::watch::End;
use super::{Options, Tier};
use crate::finding::{Effect, Finding, Place, Rule, Topic};
use crate::util::words::{clipped, command, counted, number};

pub static RULE: Rule = Rule {
    name: "incomplete-rehearsal",
    topic: Topic::Settings,
    summary: "A rehearsal did not pass all of the data through the model",
    explanation: "The script failed, was stopped, took a short cut or left a loader unread. Faults found until then are \
        reported, and the verdict is never `clean`.",
    defects: &[],
};

const LONGEST_ERROR: usize = 300;

/// What libraries print when they cannot reach a host.
const FAILED_DOWNLOAD: &[&str] = &[
    "network is unreachable",
    "name resolution",
    "name or service not known",
    "could not resolve host",
    "unable to resolve host",
    "failed to connect to",
    "connectionerror",
    "connection refused",
    "urlopen error",
    "couldn't connect to",
    "offline mode",
    "offlinemodeisenabled",
    "localentrynotfounderror",
    "download failure",
];
const REFUSED_WRITE: &[&str] = &["read-only file system", "value too large for defined data type"];

pub struct Facts<'a> {
    pub options: &'a Options,
    pub fence: Tier,
    pub end: &'a End,
    pub log: &'a str,
    pub records: &'a Records,
    pub coverage: &'a [Loader],
}

fn gap(message: impl Into<String>) -> Finding {
    Finding::new(&RULE, Effect::Unknown, message)
}

impl Facts<'_> {
    pub fn gaps(&self) -> Vec<Finding> {
        if let Some(version) = &self.records.old_torch {
            let message = format!("a rehearsal needs torch 2.4 or later, and this is {}", version.trim());
            return vec![gap(message).help(format!("guard the real run, from torch 1.10 on: {}", self.run_command()))];
        }

        // After an early end, the coverage says what was not read.
        let mut gaps = match self.early_end() {
            Some(reason) => vec![reason],
            None => self.left_out(),
        };

        for sentence in self.records.processes.iter().flat_map(|process| &process.gaps) {
            if gaps.iter().all(|known| known.message != *sentence) {
                gaps.push(gap(sentence));
            }
        }
        gaps.extend(self.lost_checks());
        gaps
    }

    fn early_end(&self) -> Option<Finding> {
        let (status, left_orphans) = match self.end {
            End::Interrupted => return Some(gap("the rehearsal was interrupted")),
            End::TimeLimit => {
                return Some(gap("the time limit was reached").help("raise --time-limit, or leave it out"));
            }
            End::Exited { status, left_orphans } => (*status, *left_orphans),
        };

        if let Some(error) = self.records.error() {
            return Some(self.script_error(error));
        }
        if !status.success() {
            return Some(self.failure(status));
        }

        let processes = &self.records.processes;
        if left_orphans && (processes.is_empty() || processes.iter().any(|process| process.ending.is_none())) {
            let message = "the command ended while its job was still running in the background";
            return Some(gap(message).help("start the job in the foreground, or end the shell script with `wait`"));
        }
        None
    }

    fn script_error(&self, error: &ScriptError) -> Finding {
        let ScriptError { kind, message, path, line, simulated } = error;
        let text = format!("{kind}: {message}");
        let first_line = clipped(text.lines().next().unwrap_or_default().trim_end_matches([':', ' ']), LONGEST_ERROR);

        let mut finding = gap(format!("the script stopped with {first_line}"));
        finding.locations.extend(path.as_ref().map(|path| Place::at_line(path, *line)));
        finding.help = self.advice(&text);

        if *simulated && finding.help.is_none() {
            let help = format!("if the real run gets past this line, guard it: {}", self.run_command());
            return finding
                .cause("this step used simulated values, so the error may be the rehearsal's own")
                .help(help);
        }
        finding
    }

    /// The command failed and left no record of why, as before torch is imported.
    fn failure(&self, status: ExitStatus) -> Finding {
        let mut finding = gap(format!("the command failed ({status})"));
        let last_line = self.log.lines().rfind(|line| !line.trim().is_empty());

        if let Some(line) = last_line {
            finding.message += &format!(": {}", clipped(line.trim(), LONGEST_ERROR));
        }
        finding.help = self.advice(last_line.unwrap_or_default()).or_else(|| self.advice(self.log));
        finding
    }

    /// What to do about an error that the fence or the environment caused.
    fn advice(&self, error: &str) -> Option<String> {
        let error = error.to_lowercase();
        let has = |signs: &[&str]| signs.iter().any(|sign| error.contains(sign));

        let advice = if has(&["modulenotfounderror", "no module named"]) {
            "install the missing package, or rehearse with the Python that training uses"
        } else if !self.options.allow_network && has(FAILED_DOWNLOAD) {
            "the network is off in a rehearsal, so a download fails: fetch the files first, or add --allow-network"
        } else if has(REFUSED_WRITE) || (self.fence == Tier::Landlock && has(&["permission denied"])) {
            "the fence may have refused a write that it could not divert: give that output a path inside the project"
        } else {
            return None;
        };
        Some(advice.to_owned())
    }

    /// What a command that ended well did not get to.
    fn left_out(&self) -> Vec<Finding> {
        if self.records.shared.mechanism.is_none() {
            let cause = "a rehearsal starts when Python imports torch, unless PYTHONPATH is replaced, Python runs with \
                -I, -E or -S, or the job runs in another container or on another host";
            return vec![gap("no process of the command was rehearsed").cause(cause)];
        }
        if self.records.steps() == 0 {
            let cause = "the script may have taken a short cut, such as resuming a finished run; -v shows its output";
            return vec![gap("the script ended without passing any data through a model").cause(cause)];
        }

        self.coverage.iter().filter(|loader| !loader.whole).map(unfinished).collect()
    }

    fn lost_checks(&self) -> Vec<Finding> {
        let Records { shared, unreadable, .. } = self.records;
        let mut gaps = Vec::new();

        if shared.partly_unguarded {
            gaps.push(gap("the rehearsal could not start in one of the processes; -v shows why"));
        }
        if *unreadable > 0 {
            gaps.push(gap(format!("{} could not be read", counted(*unreadable as u64, "record"))));
        }

        let unchecked = shared.unchecked.error.saturating_add(shared.unchecked.out_of_memory);
        if unchecked > 0 {
            gaps.push(gap(format!("{} could not run", counted(unchecked, "check"))));
        }
        gaps
    }

    fn run_command(&self) -> String {
        let words: Vec<_> = self.options.words.iter().map(|word| word.to_string_lossy()).collect();
        if words[0].ends_with(".ipynb") {
            return "put the training cell under `with inbounds.guard():`".to_owned();
        }

        let interpreter = if words[0].ends_with(".py") { "python " } else { "" };
        format!("inbounds run -- {interpreter}{}", command(words))
    }
}

fn unfinished(loader: &Loader) -> Finding {
    let message = match loader.samples {
        _ if !loader.read => "a loader was built and never read".to_owned(),
        Some(samples) => format!("a loader gave only {} of its {}", number(loader.seen), counted(samples, "sample")),
        None => format!("a loader had not ended after {}", counted(loader.seen, "sample")),
    };
    gap(message).at(loader.path.as_ref().map(|path| Place::at_line(path, loader.line)))
}
