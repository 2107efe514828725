//! Where reading files cannot answer, the user's own code can: words the `rehearse` command for the same project.

use std::path::{Path, PathBuf};

use crate::finding::basic_rules::UNRESOLVED_SETTING;
use crate::finding::{Effect, Finding, Report};
use crate::project::request::Request;
use crate::rules::label_out_of_range;
use crate::storage::{input, list};
use crate::util::{paths, words};

/// For a project whose training command is not known.
pub const ANY_COMMAND: &str = "inbounds rehearse -- YOUR TRAINING COMMAND";

const SEARCH_DEPTH: usize = 1;
const LARGEST_SCRIPT: u64 = 16 << 20;
pub const SIGNS_OF_TRAINING: [&str; 3] = [".backward(", ".fit(", ".train("];
const USUAL_NAMES: [&str; 2] = ["train", "main"];

/// Only for a verdict that is `unknown` for want of understanding code, and not because a file is unreadable.
pub fn offer(report: &Report, request: &Request) -> Option<String> {
    // A label that does not fit is `unknown` where the script may drop or change it.
    let depends_on_code = |finding: &Finding| {
        *finding.rule == UNRESOLVED_SETTING
            || (*finding.rule == label_out_of_range::RULE && finding.effect == Effect::Unknown)
    };
    if report.worst() != Effect::Unknown || !report.findings.iter().any(depends_on_code) {
        return None;
    }

    Some(command(request).unwrap_or_else(|| ANY_COMMAND.to_owned()))
}

/// From the launch line, else the script that was named, else the one training script in the folder.
pub fn command(request: &Request) -> Option<String> {
    if !request.launch.is_empty() {
        return Some(for_launch_line(&request.launch));
    }

    let path = request.path.as_deref().unwrap_or(".".as_ref());
    if !path.is_dir() {
        return is_runnable(path).then(|| for_script(&paths::shown(path)));
    }

    let script = training_script(path)?;
    let command = for_script(&paths::absolute(&script).strip_prefix(paths::absolute(path)).ok()?.to_string_lossy());
    if paths::same(path, ".".as_ref()) {
        return Some(command);
    }
    Some(format!("{} && {command}", words::command(["cd", &paths::as_argument(&paths::shown(path))])))
}

/// The `run` command for the launch line, or for the Python script that was named.
pub fn guarded(request: &Request) -> Option<String> {
    if !request.launch.is_empty() {
        return Some(format!("inbounds run -- {}", as_typed(&request.launch)));
    }

    let script = request.path.as_deref().filter(|path| paths::extension(path) == "py" && is_runnable(path))?;
    Some(words::command(["inbounds", "run", "--", "python", &paths::as_argument(&paths::shown(script))]))
}

pub fn for_launch_line(launch: &[String]) -> String {
    format!("inbounds rehearse -- {}", as_typed(launch))
}

/// A launch line may have been given as one word.
fn as_typed(launch: &[String]) -> String {
    let split = match launch {
        [line] => shlex::split(line),
        _ => None,
    };
    words::command(split.as_deref().unwrap_or(launch))
}

fn for_script(script: &str) -> String {
    let start: &[&str] = match paths::extension(script.as_ref()).as_str() {
        "ipynb" => &[],
        "py" => &["--", "python"],
        _ => &["--", "bash"],
    };
    words::command([&["inbounds", "rehearse"], start, &[&paths::as_argument(script)]].concat())
}

/// A Python file may also be a config, which trains nothing by itself.
fn is_runnable(file: &Path) -> bool {
    match paths::extension(file).as_str() {
        "py" => mentions(file, &SIGNS_OF_TRAINING) || mentions(file, &["__main__"]),
        "ipynb" | "sh" | "slurm" | "sbatch" => true,
        _ => false,
    }
}

fn training_script(folder: &Path) -> Option<PathBuf> {
    let mut scripts = list::nearby_files(folder, SEARCH_DEPTH);
    scripts.retain(|file| ["py", "ipynb"].contains(&paths::extension(file).as_str()));

    for name in USUAL_NAMES {
        let named: Vec<_> = scripts.iter().filter(|file| paths::stem(file) == name && is_runnable(file)).collect();
        if let [only] = named[..] {
            return Some(only.clone());
        }
    }

    scripts.retain(|file| mentions(file, &SIGNS_OF_TRAINING));
    <[PathBuf; 1]>::try_from(scripts).ok().map(|[only]| only)
}

fn mentions(file: &Path, signs: &[&str]) -> bool {
    let Ok(bytes) = input::read_whole(file, LARGEST_SCRIPT) else { return false };
    signs.iter().any(|sign| memchr::memmem::find(&bytes, sign.as_bytes()).is_some())
}
