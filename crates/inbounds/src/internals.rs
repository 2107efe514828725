//! What the Python bindings and the fuzzers need. None of it is promised.

use std::ffi::OsString;

use clap::Parser;
use serde::{Deserialize, Serialize};

use crate::check::{self, Checked};
use crate::cli::{Cli, Command};
pub use crate::fuzzing::{TARGETS, Target, on_any_panic};
use crate::plan::{Format, Plan};
use crate::request::Request;
use crate::scan::{Item, Scanner, Tally, listing};
use crate::{explain, output, paths};

/// Parses the arguments of a command. An error is a message for the caller.
fn parse(command: &str, args: Vec<OsString>) -> Result<Command, String> {
    let words = ["inbounds".into(), command.into()].into_iter().chain(args);
    let first_line = |error: clap::Error| {
        error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: ").to_owned()
    };
    Cli::try_parse_from(words).map(|cli| cli.command).map_err(first_line)
}

fn plain(styled: &str) -> String {
    anstream::adapter::strip_str(styled).to_string()
}

/// The explanation as JSON and as text.
pub fn explain(args: Vec<OsString>) -> Result<(String, String), String> {
    let Command::Explain { log, request, .. } = parse("explain", args)? else {
        unreachable!("the command is given above")
    };
    let found =
        explain::explain(log.as_deref(), &request, false).map_err(|problem| format!("cannot read {problem}"))?;
    Ok((explain::json(&found).to_string(), plain(&explain::text(&found))))
}

/// A slice of one source's files, with all that a worker needs to read them.
#[derive(Serialize, Deserialize)]
struct Part {
    version: String,
    format: Format,
    items: Vec<Item>,
    first: u64,
    alone: bool,
    deep: bool,
    jobs: usize,
}

/// Reads a part, wherever this runs, and gives its tally.
pub fn scan_part(part: &str) -> Result<String, String> {
    let part: Part =
        serde_json::from_str(part).map_err(|error| format!("the worker has another version of inbounds: {error}"))?;
    if part.version != env!("CARGO_PKG_VERSION") {
        return Err(format!("the worker has inbounds {}, and the client {}", env!("CARGO_PKG_VERSION"), part.version));
    }
    serde_json::to_string(&Scanner::quiet(part.jobs, part.deep).scan_items(
        &part.format,
        &part.items,
        part.first,
        part.alone,
    ))
    .map_err(|error| error.to_string())
}

/// A check whose parts the caller may have read elsewhere.
pub struct Job {
    request: Request,
    plan: Plan,
    /// One for each source that has been listed.
    tallies: Vec<Tally>,
    /// The files of the last of those, and how many have been handed out.
    items: Vec<Item>,
    sent: usize,
}

impl Job {
    pub fn new(args: Vec<OsString>) -> Result<Self, String> {
        let Command::Check { request, .. } = parse("check", args)? else { unreachable!("the command is given above") };
        Ok(Self { plan: check::guarded_plan(&request), request, tallies: Vec::new(), items: Vec::new(), sent: 0 })
    }

    /// The next part and the source that it belongs to. A lone file is read here, on every core.
    pub fn next_part(&mut self) -> Option<(usize, String)> {
        const PARTS_PER_SOURCE: usize = 64;
        const MOST_FILES: usize = 4_096;
        let scanner = check::scanner(&self.request, false);
        loop {
            while self.sent == self.items.len() {
                let (items, tally) = listing::list(&self.plan.sources.get(self.tallies.len())?.files, &scanner);
                (self.items, self.sent) = (items, 0);
                self.tallies.push(tally);
            }
            let (source, first, alone) = (self.tallies.len() - 1, self.sent, self.items.len() == 1);
            self.sent = self.items.len().min(first + (self.items.len() / PARTS_PER_SOURCE).clamp(1, MOST_FILES));
            let (format, items) = (&self.plan.sources[source].format, &self.items[first..self.sent]);
            // A worker's working directory is not ours.
            let whole = |item: &Item| Item {
                path: paths::absolute(&item.path),
                image: item.image.as_deref().map(paths::absolute),
                ..*item
            };
            let jobs = self.request.jobs.map_or(1, usize::from);
            let part = Part {
                version: env!("CARGO_PKG_VERSION").to_owned(),
                format: format.clone(),
                items: items.iter().map(whole).collect(),
                first: first as u64,
                alone,
                deep: scanner.deep,
                jobs,
            };
            match serde_json::to_string(&part) {
                Ok(part) if !alone => return Some((source, part)),
                _ => self.tallies[source].merge(scanner.scan_items(format, items, first as u64, alone)),
            }
        }
    }

    pub fn merge(&mut self, source: usize, tally: &str) -> Result<(), String> {
        let tally = serde_json::from_str(tally).map_err(|error| error.to_string())?;
        self.tallies.get_mut(source).ok_or("there is no such source")?.merge(tally);
        Ok(())
    }

    /// Reads the sources that were never handed out, and gives the report as JSON, text and HTML.
    pub fn finish(&mut self) -> (String, String, String) {
        let (plan, mut tallies) = (std::mem::take(&mut self.plan), std::mem::take(&mut self.tallies));
        let scanner = check::scanner(&self.request, false);
        tallies.extend(plan.sources[tallies.len()..].iter().map(|source| scanner.scan(source)));
        let report = Checked { plan, tallies }.report(&self.request);
        (
            output::json::report(&report).to_string(),
            plain(&output::terminal::report(&report, false)),
            output::html::report(&report),
        )
    }
}
