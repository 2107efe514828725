//! Every reason why a rehearsal cannot be called `clean`.

use std::process::ExitStatus;

use super::coverage::Loader;
use super::records::{Records, ScriptError};
use super::watch::End;
use super::{Options, Tier, advice};
use crate::finding::{Effect, Finding, Place, Rule, Topic};
use crate::rules::run::Line;
use crate::storage::{input, text};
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
const LARGEST_SOURCE: u64 = 16 << 20;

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
        let was_cut_short = processes.iter().any(|process| process.ending.is_none());
        if left_orphans && (was_cut_short || processes.is_empty()) {
            let message = "the command ended while its job was still running in the background";
            return Some(gap(message).help("start the job in the foreground, or end the shell script with `wait`"));
        }
        if was_cut_short {
            return Some(gap("a process was killed before its end, as happens when memory runs out"));
        }
        None
    }

    fn script_error(&self, error: &ScriptError) -> Finding {
        let ScriptError { kind, message, path, line, simulated, is_fault } = error;
        if *is_fault {
            return gap("the rest of the script did not run, because a fault on the CPU ends it")
                .help("correct the fault, and rehearse again");
        }

        let text = format!("{kind}: {}", anstream::adapter::strip_str(message));
        let first_line = clipped(text.lines().next().unwrap_or_default().trim_end_matches([':', ' ']), LONGEST_ERROR);

        let mut finding = gap(format!("the script stopped with {first_line}"));
        finding.locations.extend(place(path, *line));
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

    fn advice(&self, error: &str) -> Option<String> {
        advice::about(error, self.fence, self.options.allow_network).map(str::to_owned)
    }

    /// What a command that ended well did not get to.
    fn left_out(&self) -> Vec<Finding> {
        if self.records.shared.mechanism.is_none() {
            let cause = "a rehearsal starts when Python imports torch, unless PYTHONPATH is replaced, Python runs with \
                -I, -E or -S, or the job runs in another container or on another host";
            let finding = gap("no process of the command was rehearsed").cause(cause);
            return vec![Finding { help: self.advice(self.log), ..finding }];
        }
        if self.records.steps() == 0 {
            let cause = "the script may have taken a short cut, such as resuming a finished run";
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
    gap(message).at(place(&loader.path, loader.line))
}

/// With the line's text, where it is a file's.
fn place(path: &Option<String>, line: Option<u64>) -> Option<Place> {
    let (path, line) = (path.as_ref()?, line?);
    let file = input::read_whole(path.as_ref(), LARGEST_SOURCE).unwrap_or_default();

    match text::decode(&file).lines().nth(line.saturating_sub(1) as usize) {
        Some(source) => {
            Line { path: Some(path.clone()), line: Some(line), source: Some(source.trim().into()) }.place("")
        }
        None => Some(Place { within: Some(format!("line {line}")), ..Place::file(path) }),
    }
}
