//! The command line: reads the arguments, calls a command, prints its result and chooses the exit code.

pub mod arguments;
mod print;
mod rehearse;
mod values;

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::Path;

use clap::{CommandFactory, Parser};

use self::arguments::{Cli, Command, Display, Format, Plain, RunArguments};
use self::print::{FAILURE, fail, print, progress, tell};
use crate::commands::rehearse::{STAGE, stage};
use crate::commands::run::{Failure, Records};
use crate::commands::{catalogue, check, explain, fix, init};
use crate::finding::Report;
use crate::output::{self, json, terminal};
use crate::project::request::Request;
use crate::util::paths;

pub fn run(args: impl IntoIterator<Item = OsString>) -> u8 {
    let args: Vec<_> = args.into_iter().collect();
    if let [_, first, rest @ ..] = args.as_slice()
        && first == STAGE
    {
        stage(rest);
        return FAILURE;
    }

    let cli = match Cli::try_parse_from(args) {
        Ok(cli) => cli,
        Err(error) => return error.print().map_or(FAILURE, |()| error.exit_code() as u8),
    };

    match cli.command {
        Command::Check { project, display } => check(&project.into(), &display),
        Command::Rehearse(arguments) => rehearse::run(arguments),
        Command::Explain { log, project, format } => explain(log.as_deref(), &project.into(), format),
        Command::Run(arguments) => guard(arguments),
        Command::Fix { repair, project, format } => fix(&project.into(), &repair.into(), format),
        Command::Init(project) => init(&project.into()),
        Command::Completions { shell } => completions(shell),
        Command::Rule { all: true, .. } => print(&output::rules::reference(&catalogue::get().rules), 0),
        Command::Rule { name, .. } => rule(name.as_deref()),
    }
}

/// Parses a command's arguments for the Python bindings. An error is a message for the caller.
#[cfg(feature = "internals")]
pub fn parse(command: &str, args: Vec<OsString>) -> Result<Command, String> {
    let words = ["inbounds".into(), command.into()].into_iter().chain(args);
    match Cli::try_parse_from(words) {
        Ok(cli) => Ok(cli.command),
        Err(error) => {
            let text = error.to_string();
            Err(text.lines().next().unwrap_or_default().trim_start_matches("error: ").to_owned())
        }
    }
}

fn check(request: &Request, display: &Display) -> u8 {
    let report = check::check(request, &progress());

    let text = match display.format {
        Format::Text if display.verbose => terminal::report(&report, terminal::Warnings::InFull),
        Format::Text => terminal::report(&report, terminal::Warnings::Brief),
        Format::Json => json::text(&json::report(&report)),
        Format::Html => output::html::report(&report),
        Format::Sarif => json::text(&output::sarif::report(&report)),
        Format::Github => output::github::report(&report),
    };
    print(&text, report.exit_code())
}

fn explain(log: Option<&Path>, request: &Request, format: Plain) -> u8 {
    if log.is_none() && std::io::stdin().is_terminal() {
        return fail("name a log file, or pipe one in");
    }

    let file = log.filter(|log| *log != "-");
    let explanation = match explain::explain(file, request, &progress()) {
        Ok(explanation) => explanation,
        Err(problem) => return fail(&format!("cannot read {problem}")),
    };

    let text = match format {
        Plain::Text => output::explain::text(&explanation),
        Plain::Json => json::text(&output::explain::json(&explanation)),
    };
    print(&text, u8::from(explanation.shows_fault()))
}

fn guard(mut arguments: RunArguments) -> u8 {
    let report_file = arguments.report.take();
    let options = crate::commands::run::Options::from(arguments);
    let save = |records: &Records, checked: Option<&Report>| {
        let Some(path) = &report_file else { return Ok(()) };
        let text = output::run::file(path, records, checked);
        std::fs::write(path, text).map_err(|error| format!("cannot write {}: {error}", paths::shown(path)))
    };

    // Find out now, and not after a night of training, that the report cannot be written.
    if let Err(message) = save(&Records::default(), None) {
        return fail(&message);
    }

    let checked = options.check(&progress());
    if let Some(report) = &checked {
        tell(&terminal::without_warnings(report));
        if options.is_stopped_by(report) {
            tell("inbounds: the command was not started; add --force to start it anyway\n");
            return save(&Records::default(), Some(report)).map_or_else(|message| fail(&message), |()| 1);
        }
    }

    let ended = match crate::commands::run::run(&options) {
        Ok(ended) => ended,
        Err(Failure { message, code }) => {
            fail(&message);
            return code;
        }
    };
    if let Err(message) = save(&ended.records, checked.as_ref()) {
        fail(&message);
    }
    tell(&output::run::text(&ended));
    crate::commands::run::exit_like(ended.status)
}

fn fix(request: &Request, options: &fix::Options, format: Plain) -> u8 {
    let fixed = fix::fix(request, options, &progress());
    let text = match format {
        Plain::Text => output::fix::text(&fixed, request),
        Plain::Json => json::text(&output::fix::json(&fixed)),
    };

    match &fixed.end {
        Ok(end) => print(&text, end.report().map_or(0, Report::exit_code)),
        Err(problem) => {
            print(&text, FAILURE);
            fail(&problem.to_string())
        }
    }
}

fn init(request: &Request) -> u8 {
    match init::init(request, &progress()) {
        Ok(draft) => {
            let lead = "Wrote inbounds.toml. Review it, then run `inbounds check`.";
            print(&format!("{lead}\n\n{}", terminal::lines(&draft)), 0)
        }
        Err(problem) => fail(&problem.to_string()),
    }
}

fn completions(shell: clap_complete::Shell) -> u8 {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "inbounds", &mut script);
    print(&String::from_utf8_lossy(&script), 0)
}

fn rule(name: Option<&str>) -> u8 {
    let catalogue = catalogue::get();
    match name.and_then(|name| catalogue.rule(name)) {
        Some(rule) => print(&rule.page(), 0),
        None => print(&output::rules::index(&catalogue.rules), 0),
    }
}
