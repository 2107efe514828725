//! From a crash log to its cause, and on to the bad label where the project is at hand.

mod causes;
mod context;
mod log;
mod matcher;
mod mentions;
mod notebook;
mod quote;
mod signatures;
mod squeeze;

use std::path::Path;

use indicatif::ProgressBar;

use self::causes::Suggestion;
use self::context::Progress;
pub use self::context::Traceback;
use self::matcher::{Hit, Matcher, Matches};
pub use self::signatures::{Signature, Strength};
use crate::commands::catalogue;
use crate::commands::check::{self, handover};
use crate::finding::{Problem, Report};
pub use crate::frameworks::crash_log::Family;
use crate::project::launch::Launch;
use crate::project::request::Request;
use crate::util::{paths, words};

/// Of the configs and scripts that a log names, this many are tried.
const PATHS_TRIED: usize = 8;

pub struct Explanation {
    pub signature: Option<&'static Signature>,
    pub quote: Option<Quote>,
    pub value: Option<i64>,
    pub bound: Option<i64>,
    /// The misleading error that Python reported, if the real one is known.
    pub disguise: Option<&'static Signature>,
    pub framework: Option<&'static str>,
    pub traceback: Option<Traceback>,
    pub progress: Progress,
    pub rank: Option<u32>,
    pub causes: Vec<Suggestion>,
    pub useless: Vec<&'static str>,
    /// The launch line, if the log has one.
    launch: Vec<String>,
    pub check: Option<Report>,
    /// The command that would list the bad samples, unless the check has found the fault.
    pub rehearse: Option<String>,
}

/// The log line that shows the signature, and how often it occurs.
pub struct Quote {
    pub line: String,
    pub count: u64,
}

/// How far the evidence goes.
pub struct Confidence {
    pub level: &'static str,
    pub reason: &'static str,
}

/// Explains the log at `path`, or standard input. `request` is what the user said about the project.
pub fn explain(path: Option<&Path>, request: &Request, progress: &ProgressBar) -> Result<Explanation, Problem> {
    let mut matcher = Matcher::new();
    log::read(path, &mut |bytes| matcher.feed(bytes))?;
    let matches = matcher.finish();
    if matches.head.trim().is_empty() && matches.hits.is_empty() {
        return Err(Problem::new(path.unwrap_or("standard input".as_ref()), "it is empty"));
    }

    let mut explanation = interpret(&matches);
    if !explanation.shows_fault() {
        return Ok(explanation);
    }

    explanation.check = follow_through(&matches, &explanation.launch, request, progress);
    if explanation.framework.is_none() {
        explanation.framework = explanation.check.as_ref().and_then(|report| report.framework);
    }
    explanation.causes = causes::ranked(&explanation);

    if !explanation.check.as_ref().is_some_and(|report| report.worst().is_error()) {
        explanation.rehearse = Some(rehearse_command(&explanation.launch, request));
    }
    Ok(explanation)
}

/// The working directory is not searched for a script, since the log may be another project's.
fn rehearse_command(logged_launch: &[String], request: &Request) -> String {
    if request.launch.is_empty() && !logged_launch.is_empty() {
        return handover::for_launch_line(logged_launch);
    }

    let names_a_project = request.path.is_some() || !request.launch.is_empty();
    let command = if names_a_project { handover::command(request) } else { None };
    command.unwrap_or_else(|| handover::ANY_COMMAND.to_owned())
}

/// What the log alone says, with no project looked for.
#[cfg(feature = "internals")]
pub fn explain_bytes(bytes: &[u8]) -> Explanation {
    let mut matcher = Matcher::new();
    let _ = log::decode(bytes, &mut |bytes| matcher.feed(bytes));
    interpret(&matcher.finish())
}

fn earliest(matches: &Matches, strength: Strength) -> Option<&Hit> {
    matches.hits.iter().filter(|hit| hit.signature.strength == strength).min_by_key(|hit| hit.offset)
}

/// The hit that says most about the failure.
fn best_hit(matches: &Matches) -> Option<&Hit> {
    let of = |strength| earliest(matches, strength);
    if let Some(certain) = of(Strength::Assertion).or(of(Strength::Cpu)) {
        return Some(certain);
    }

    // A kernel's file name counts only beside a sign that something asserted.
    if let Some(asserted) = of(Strength::KernelLine).or(of(Strength::Generic)) {
        return of(Strength::KernelFile).or(Some(asserted));
    }
    of(Strength::Other).or(of(Strength::Disguise))
}

fn interpret(matches: &Matches) -> Explanation {
    let hit = best_hit(matches);
    let (before, after) = (matches.before.as_str(), matches.after.as_str());

    let (mut value, mut bound) = (None, None);
    for hit in hit.into_iter().chain(earliest(matches, Strength::Cpu)) {
        value = value.or_else(|| context::value(&hit.line));
        bound = bound.or_else(|| context::bound(&hit.line));
    }

    let mut explanation = Explanation {
        signature: hit.map(|hit| hit.signature),
        quote: hit.map(|hit| Quote { line: hit.line.clone(), count: hit.count }),
        value,
        bound,
        disguise: None,
        framework: matches.framework,
        traceback: None,
        progress: context::progress(before, after),
        rank: context::rank(before, after),
        causes: Vec::new(),
        useless: Vec::new(),
        launch: [&matches.head, after, before].into_iter().find_map(context::launch_line).unwrap_or_default(),
        check: None,
        rehearse: None,
    };

    if let Some(signature) = explanation.signature
        && explanation.shows_fault()
    {
        explanation.traceback = context::traceback(before, after, &matches.head, signature);
        explanation.useless.clone_from(&matches.advice);
        if signature.strength != Strength::Disguise {
            explanation.disguise = earliest(matches, Strength::Disguise).map(|hit| hit.signature);
        }
    }
    explanation
}

/// Checks what the user named, else the first project in the log that exists here.
fn follow_through(matches: &Matches, launch: &[String], request: &Request, progress: &ProgressBar) -> Option<Report> {
    if request.path.is_some() || !request.launch.is_empty() || !request.data.is_empty() {
        return Some(check::check(request, progress));
    }

    let catalogue = catalogue::get();
    if Launch::parse(launch, catalogue).subject(catalogue).is_some()
        && let Some(report) = check::if_recognised(&Request { launch: launch.to_vec(), ..request.clone() }, progress)
    {
        return Some(report);
    }

    let texts = [&matches.head, &matches.before, &matches.after];
    let mentioned = texts.into_iter().flat_map(|text| context::config_paths(text)).map(|path| request.mapped(&path));
    let users_own = mentioned.filter(|path| path.is_file() && !paths::shown(path).contains("-packages/"));
    for path in users_own.take(PATHS_TRIED) {
        if let Some(report) = check::if_recognised(&Request { path: Some(path), ..request.clone() }, progress) {
            return Some(report);
        }
    }
    None
}

impl Explanation {
    pub fn family(&self) -> Family {
        self.signature.map_or(Family::None, |signature| signature.family)
    }

    /// Whether the log shows, or may show, a value out of bounds.
    pub fn shows_fault(&self) -> bool {
        self.family() != Family::None
    }

    pub fn run_command(&self) -> String {
        if self.launch.is_empty() {
            return "inbounds run -- YOUR TRAINING COMMAND".to_owned();
        }
        format!("inbounds run -- {}", words::command(&self.launch))
    }

    pub fn confidence(&self) -> Confidence {
        let is_modelled = self.causes.first().is_some_and(|cause| cause.is_frameworks_own);
        let (level, reason) = match self.signature.map(|signature| signature.strength) {
            Some(Strength::Assertion | Strength::Cpu) if is_modelled => {
                ("high", "the failed check is certain, and the first cause is the likeliest for it in this framework")
            }
            Some(Strength::Assertion | Strength::Cpu | Strength::KernelLine) => {
                ("medium", "the failed check is certain; the causes are ranked by this log, then by public reports")
            }
            Some(Strength::Disguise) => ("low", "this may not be an assert at all"),
            Some(Strength::KernelFile) => ("medium", "only the kernel's name is in the log, not its assertion"),
            _ if is_modelled => ("low", "no kernel is named, so this rests on the framework alone"),
            _ => ("low", "no kernel is named, so these are only the commonest causes"),
        };
        Confidence { level, reason }
    }

    /// What the moment of the crash points at.
    pub fn timing(&self) -> Option<&'static str> {
        if self.progress.nan_loss {
            return Some("the loss was already NaN, which points at divergence and not at a label");
        }

        match (self.progress.step, self.progress.epoch) {
            (_, Some(2..)) => Some(
                "every stored label had been seen by then, which points at a random augmentation or a value that the \
                model computes",
            ),
            (Some(2..), _) => Some("earlier batches passed, which points at rare labels or samples"),
            (Some(_), _) => Some("a crash at the start points at settings, or at labels that are wrong throughout"),
            _ if self.progress.started => Some("no step was logged, and a crash at the start points at settings"),
            _ => None,
        }
    }
}
