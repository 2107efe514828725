//! Runs a command with the guard in every Python process, and reports what the guard found.

mod child;
mod records;
mod runtime;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use self::records::Records;
use crate::cli::{fail, tell};
use crate::finding::Effect;
use crate::output::{json, terminal};
use crate::paths;
use crate::report::Report;
use crate::request::Request;

#[derive(clap::Args)]
pub struct Options {
    /// Write the faults to this file as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Start the command even if the check before it says `crash`
    #[arg(long)]
    force: bool,
    /// Do not check the launch line first
    #[arg(long)]
    no_check: bool,
    /// Leave torch.compile on. Ops inside compiled code are then not checked
    #[arg(long)]
    keep_compile: bool,
    /// The line that starts training
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn run(options: &Options) -> u8 {
    // Find out now, and not after a night of training, that the report cannot be written.
    if let Err(message) = write_report(options, &Records::default(), None) {
        return fail(&message);
    }
    let launch = options.command.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let checked = if options.no_check {
        None
    } else {
        crate::check::if_recognised(&Request { launch, ..Request::default() }, true)
    };
    if let Some(report) = &checked {
        tell(&terminal::without_warnings(report));
        if report.worst() == Effect::Crash && !options.force {
            tell("inbounds: the command was not started; add --force to start it anyway\n");
            return write_report(options, &Records::default(), Some(report))
                .map_or_else(|message| fail(&message), |()| 1);
        }
    }
    let folder = match tempfile::Builder::new()
        .prefix("inbounds-")
        .tempdir()
        .and_then(|folder| runtime::unpack(folder.path(), options.keep_compile).map(|()| folder))
    {
        Ok(folder) => folder,
        Err(error) => return fail(&format!("cannot unpack the guard in {}: {error}", std::env::temp_dir().display())),
    };
    let status = match command(options, folder.path()).and_then(child::wait_for) {
        Ok(status) => status,
        Err(error) => {
            fail(&format!("cannot start {}: {error}", options.command[0].to_string_lossy()));
            return if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 };
        }
    };
    let records = Records::read(&folder.path().join("records"), status.success());
    drop(folder);
    if let Err(message) = write_report(options, &records, checked.as_ref()) {
        fail(&message);
    }
    tell(&records.text(status.success(), options.keep_compile));
    child::exit_like(status)
}

fn command(options: &Options, guard: &Path) -> io::Result<Command> {
    let words = &options.command;
    let assignments: Vec<_> = words[..words.len() - 1]
        .iter()
        .map_while(|word| word.to_str()?.split_once('=').filter(|(name, _)| !name.contains(['/', '\\'])))
        .collect();
    let given = assignments.iter().rfind(|(name, _)| *name == "PYTHONPATH").map(|(_, value)| OsString::from(value));
    let inherited = given.or_else(|| std::env::var_os("PYTHONPATH")).filter(|path| !path.is_empty());
    let search_path = std::env::join_paths(
        [paths::absolute(guard)].into_iter().chain(inherited.iter().flat_map(std::env::split_paths)),
    );
    let mut command = Command::new(&words[assignments.len()]);
    command
        .args(&words[assignments.len() + 1..])
        .envs(assignments)
        .env("PYTHONPATH", search_path.map_err(io::Error::other)?);

    Ok(command)
}

fn write_report(options: &Options, records: &Records, checked: Option<&Report>) -> Result<(), String> {
    let Some(path) = &options.report else { return Ok(()) };
    std::fs::write(path, json::text(&records.json(checked)))
        .map_err(|error| format!("cannot write {}: {error}", paths::shown(path)))
}
