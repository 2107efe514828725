//! The command line.

use std::ffi::OsString;
use std::io::{IsTerminal, Write};
use std::path::PathBuf;

use clap::{CommandFactory, Parser, Subcommand, ValueEnum};

use crate::report::Report;
use crate::request::Request;
use crate::{check, explain, output, rules};

/// Finds, explains and repairs the labels behind "CUDA error: device-side assert triggered".
#[derive(Parser)]
#[command(name = "inbounds", bin_name = "inbounds", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Before the run: will this config and this data crash, or train on the wrong labels?
    #[command(after_help = "Exit status: 0 clean, 1 crash or silent-error, 2 unknown or a usage error.")]
    Check {
        #[command(flatten)]
        request: Request,
        #[command(flatten)]
        display: Display,
    },
    /// After a crash: what does this log mean, and what do I do next?
    #[command(
        after_help = "Give PATH, --data or a launch line to have the project checked too.\nExit status: 1 if the log shows or may show this fault, else 0; 2 if it cannot be read."
    )]
    Explain {
        /// A log, a gzipped log or a notebook [default: standard input]
        log: Option<PathBuf>,
        #[command(flatten)]
        request: Request,
        /// What to write to standard output
        #[arg(long, value_enum, default_value_t = Plain::Text)]
        format: Plain,
    },
    /// During the run: name the op, line, value, bound and sample in any PyTorch script
    #[command(after_help = "Exit status: the command's own, or 1 if the check before it says `crash`.")]
    Run(crate::run::Options),
    /// Show the repair for what `check` finds, or make it, reversibly
    #[command(
        after_help = "Exit status: what `check` would give afterwards, so a preview of a needed repair exits 1, as does --output."
    )]
    Fix {
        #[command(flatten)]
        options: crate::fix::Options,
        #[command(flatten)]
        request: Request,
    },
    /// Draft an inbounds.toml from the labels found, for your own training code
    Init(Request),
    /// Print a script that completes this command in a shell
    Completions { shell: clap_complete::Shell },
    /// Print a rule's page, or list the rules
    Rule {
        #[arg(value_parser = rule_name, hide_possible_values = true)]
        name: Option<String>,
        /// Print every page
        #[arg(long, conflicts_with = "name")]
        all: bool,
    },
}

#[derive(clap::Args)]
pub struct Display {
    /// What to write to standard output
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Show warnings in full
    #[arg(long, short)]
    verbose: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    Json,
    /// One self-contained page
    Html,
    Sarif,
    /// Annotations for GitHub Actions
    Github,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Plain {
    Text,
    Json,
}

pub fn rule_name(name: &str) -> Result<String, String> {
    let nearest = || {
        rules::ALL.iter().map(|rule| rule.name).min_by_key(|known| strsim::levenshtein(known, name)).unwrap_or_default()
    };
    rules::named(name)
        .map(|rule| rule.name.to_owned())
        .ok_or_else(|| format!("there is no such rule; the nearest is {}, and `inbounds rule` lists them", nearest()))
}

impl Display {
    fn render(&self, report: &Report) -> String {
        match self.format {
            Format::Text => output::terminal::report(report, self.verbose),
            Format::Json => output::json::text(&output::json::report(report)),
            Format::Html => output::html::report(report),
            Format::Sarif => output::json::text(&output::sarif::report(report)),
            Format::Github => output::github::report(report),
        }
    }
}

/// Writes to standard output and passes `code` on. A reader that has gone away is not a failure.
pub fn print(text: &str, code: u8) -> u8 {
    let mut stdout = anstream::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            fail(&format!("cannot write the output: {error}"))
        }
        _ => code,
    }
}

pub fn tell(text: &str) {
    // There is nowhere left to report a failure of standard error.
    let _ = anstream::stderr().write_all(text.as_bytes());
}

pub fn fail(message: &str) -> u8 {
    use output::terminal::RED;
    tell(&format!("{RED}error{RED:#}: {}\n", crate::words::printable(message)));
    2
}

pub fn run(args: impl IntoIterator<Item = OsString>) -> u8 {
    let cli = match Cli::try_parse_from(args) {
        Ok(cli) => cli,
        Err(error) => return error.print().map_or(2, |()| error.exit_code() as u8),
    };
    match cli.command {
        Command::Check { request, display } => {
            let report = check::check(&request, true);
            print(&display.render(&report), report.exit_code())
        }
        Command::Explain { log: None, .. } if std::io::stdin().is_terminal() => fail("name a log file, or pipe one in"),
        Command::Explain { log, request, format } => {
            match explain::explain(log.as_deref().filter(|log| *log != "-"), &request, true) {
                Ok(found) if format == Plain::Json => {
                    print(&output::json::text(&explain::json(&found)), found.exit_code())
                }
                Ok(found) => print(&explain::text(&found), found.exit_code()),
                Err(problem) => fail(&format!("cannot read {problem}")),
            }
        }
        Command::Run(options) => crate::run::run(&options),
        Command::Init(request) => match crate::init::init(&request) {
            Ok(text) => print(
                &format!(
                    "Wrote inbounds.toml. Review it, then run `inbounds check`.\n\n{}",
                    crate::output::terminal::lines(&text)
                ),
                0,
            ),
            Err(problem) => fail(&problem.to_string()),
        },
        Command::Fix { options, request } => crate::fix::run(&request, &options),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "inbounds", &mut script);
            print(&String::from_utf8_lossy(&script), 0)
        }
        Command::Rule { all: true, .. } => print(&rules::reference(), 0),
        Command::Rule { name, .. } => {
            let index = || rules::ALL.iter().map(|rule| format!("{:<26}{}\n", rule.name, rule.summary)).collect();
            print(&name.as_deref().and_then(rules::named).map_or_else(index, rules::Rule::page), 0)
        }
    }
}
