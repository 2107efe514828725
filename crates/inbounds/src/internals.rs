//! What the Python bindings and the fuzzers need. None of it is promised.

use std::ffi::OsString;

use clap::Parser;

use crate::cli::{Cli, Command};
use crate::{check, explain, output};

/// A result in each form that Python offers.
pub struct Rendered {
    pub json: String,
    pub text: String,
}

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

pub fn explain(args: Vec<OsString>) -> Result<Rendered, String> {
    let Command::Explain { log, request, .. } = parse("explain", args)? else {
        unreachable!("the command is given above")
    };
    let found =
        explain::explain(log.as_deref(), &request, false).map_err(|problem| format!("cannot read {problem}"))?;
    Ok(Rendered { json: explain::json(&found).to_string(), text: plain(&explain::text(&found)) })
}

pub fn check(args: Vec<OsString>) -> Result<Rendered, String> {
    let Command::Check { request, .. } = parse("check", args)? else { unreachable!("the command is given above") };
    let report = check::check(&request, false);
    Ok(Rendered {
        json: output::json::report(&report).to_string(),
        text: plain(&output::terminal::report(&report, false)),
    })
}
