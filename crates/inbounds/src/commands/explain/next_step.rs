//! The command that tests each cause, and the one step to take first, from where the user is.

use super::{Explanation, Strength};
use crate::commands::check::handover;
use crate::frameworks::crash_log::NextStep;
use crate::project::request::Request;
use crate::util::words;

const LOAD: &str = "%load_ext inbounds";

pub struct Next {
    /// What to do, and what it will tell. It leads up to the command.
    pub words: String,
    pub command: String,
}

pub fn command(step: NextStep, explanation: &Explanation) -> String {
    let launch = &explanation.launch;
    match step {
        NextStep::CheckConfig | NextStep::CheckScript | NextStep::CheckModel if !launch.is_empty() => {
            format!("inbounds check -- {}", words::command(launch))
        }
        NextStep::CheckConfig | NextStep::CheckScript | NextStep::CheckModel => "inbounds check".to_owned(),
        NextStep::CheckLabels => match explanation.bound {
            Some(bound) if bound > 0 => format!("inbounds check --num-classes {bound}"),
            _ => "inbounds check".to_owned(),
        },
        NextStep::Run => match started_by(explanation) {
            Some(launch) => format!("inbounds run -- {}", words::command(launch)),
            None => "inbounds run -- YOUR COMMAND".to_owned(),
        },
    }
}

/// The log's launch line, else Python on the script in which the traceback starts.
fn started_by(explanation: &Explanation) -> Option<Vec<String>> {
    if !explanation.launch.is_empty() {
        return Some(explanation.launch.clone());
    }

    let script = explanation.traceback.as_ref()?.script()?.replace('\\', "/");
    let script = if script.starts_with('-') { format!("./{script}") } else { script };
    Some(vec!["python".to_owned(), script])
}

/// The working directory is not searched for a script, since the log may be another project's.
pub fn rehearse_command(explanation: &Explanation, request: &Request) -> String {
    if request.launch.is_empty() && !explanation.launch.is_empty() {
        return handover::for_launch_line(&explanation.launch);
    }

    let names_a_project = request.path.is_some() || !request.launch.is_empty();
    let command = if names_a_project { handover::command(request) } else { None };
    let command = command.or_else(|| Some(handover::for_launch_line(&started_by(explanation)?)));
    let any = if explanation.is_inference { "inbounds rehearse -- YOUR COMMAND" } else { handover::ANY_COMMAND };
    command.unwrap_or_else(|| any.to_owned())
}

/// `None` where a finding has been shown with its own help.
pub fn choose(explanation: &Explanation, request: &Request) -> Option<Next> {
    let rehearse = explanation.rehearse.as_ref()?;
    let first = explanation.causes.first()?;
    let next = |words: &str, command: &str| Some(Next { words: words.to_owned(), command: command.to_owned() });

    let has_guards_help = explanation.guard.as_ref().is_some_and(|guard| guard.cause.is_some());
    let is_refusal = explanation.strength() == Some(Strength::Refusal);
    if explanation.is_in_notebook && !is_refusal {
        return if explanation.guard.is_some() { None } else { next(in_notebook(explanation), LOAD) };
    }

    let has_config = matches!(first.step, NextStep::CheckConfig | NextStep::CheckScript);
    if has_config && first.is_stored && explanation.check.is_none() {
        if !explanation.launch.is_empty() {
            return next("check the labels against the config, which takes seconds and no GPU", &first.command);
        }
        return next("in the project's folder, check the labels against the config", "inbounds check");
    }
    if is_refusal {
        return next("in the project's folder, list every such label", &command(NextStep::CheckLabels, explanation));
    }

    let is_script_alone =
        explanation.launch.is_empty() && request.launch.is_empty() && started_by(explanation).is_some();
    let arguments = if is_script_alone { " (add the script's arguments)" } else { "" };
    if first.is_stored {
        return next(&format!("list every bad sample, with no GPU{arguments}"), rehearse);
    }
    if has_guards_help {
        return None;
    }

    let launched = if request.launch.is_empty() { None } else { handover::guarded(request) };
    let run = launched.unwrap_or_else(|| command(NextStep::Run, explanation));
    next(&format!("run it again under the guard, which names the op, the line and the value{arguments}"), &run)
}

fn in_notebook(explanation: &Explanation) -> &'static str {
    if explanation.strength() == Some(Strength::Cpu) {
        return "run this in a cell, and then the failing cell again, to have the value and its sample named";
    }
    "restart the runtime, since every use of the GPU fails until then. Run this before your cells, and the faulty op \
    is stopped and named, on the GPU or the CPU"
}
