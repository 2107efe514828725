//! From a crash log to its cause, and on to the bad label where the project is at hand.

mod causes;
mod context;
mod log;
mod matcher;
mod mentions;
mod render;
mod signatures;

use std::path::Path;

pub use render::{json, text};

use self::causes::Cause;
use self::context::{Progress, Traceback};
use self::matcher::Matches;
use self::signatures::{Family, Signature, Strength};
use crate::frameworks::launch::Launch;
use crate::place::Problem;
use crate::report::Report;
use crate::request::Request;
use crate::{check, paths};

pub struct Explanation {
    signature: Option<&'static Signature>,
    /// The log line that shows the signature, and how often it occurs.
    quote: Option<(String, u64)>,
    value: Option<i64>,
    bound: Option<i64>,
    /// The misleading error that Python reported, if the real one is known.
    disguise: Option<&'static Signature>,
    framework: Option<&'static str>,
    traceback: Option<Traceback>,
    progress: Progress,
    rank: Option<u32>,
    causes: Vec<(&'static Cause, String)>,
    useless: Vec<&'static str>,
    /// The launch line, if the log has one.
    launch: Vec<String>,
    check: Option<Report>,
}

impl Explanation {
    fn family(&self) -> Family {
        self.signature.map_or(Family::None, |signature| signature.family)
    }

    pub fn exit_code(&self) -> u8 {
        u8::from(self.family() != Family::None)
    }
}

/// Explains the log at `path`, or standard input. `request` is what the user said about the project.
pub fn explain(path: Option<&Path>, request: &Request, show_progress: bool) -> Result<Explanation, Problem> {
    let mut matcher = matcher::Matcher::new();
    log::read(path, &mut |bytes| matcher.feed(bytes))?;
    let matches = matcher.finish();
    if matches.head.trim().is_empty() && matches.hits.is_empty() {
        return Err(Problem::new(path.unwrap_or("standard input".as_ref()), "it is empty"));
    }
    let mut explanation = interpret(&matches);
    if explanation.family() != Family::None {
        explanation.check = follow_through(&matches, &explanation.launch, request, show_progress);
        explanation.framework =
            explanation.framework.or(explanation.check.as_ref().and_then(|report| report.framework));
        explanation.causes = causes::ranked(&explanation);
    }
    Ok(explanation)
}

#[cfg(feature = "internals")]
pub fn explain_bytes(bytes: &[u8]) -> String {
    let mut matcher = matcher::Matcher::new();
    let _ = log::decode(bytes, &mut |bytes| matcher.feed(bytes));
    text(&interpret(&matcher.finish()))
}

fn interpret(matches: &Matches) -> Explanation {
    let of = |strength: Strength| {
        matches.hits.iter().filter(move |hit| hit.signature.strength == strength).min_by_key(|hit| hit.offset)
    };
    let asserted = of(Strength::KernelLine).or(of(Strength::Generic));
    let hit = [
        of(Strength::Assertion),
        of(Strength::Cpu),
        of(Strength::KernelFile).filter(|_| asserted.is_some()),
        asserted,
        of(Strength::Other),
        of(Strength::Disguise),
    ];
    let hit = hit.into_iter().flatten().next();
    let signature = hit.map(|hit| hit.signature);
    let is_fault = signature.is_some_and(|signature| signature.family != Family::None);
    let with_numbers = [hit, of(Strength::Cpu)].into_iter().flatten().map(|hit| context::numbers(&hit.line));
    let (value, bound) = with_numbers.fold((None, None), |known, found| (known.0.or(found.0), known.1.or(found.1)));
    let (before, after) = (matches.before.as_str(), matches.after.as_str());
    let traceback = signature
        .filter(|_| is_fault)
        .and_then(|signature| context::traceback(before, after, &matches.head, signature));
    Explanation {
        signature,
        quote: hit.map(|hit| (hit.line.clone(), hit.count)),
        value,
        bound,
        disguise: of(Strength::Disguise)
            .filter(|_| is_fault)
            .map(|hit| hit.signature)
            .filter(|disguise| !signature.is_some_and(|own| std::ptr::eq(own, *disguise))),
        framework: matches.framework,
        traceback,
        progress: context::progress(before, after),
        rank: context::rank(before, after),
        causes: Vec::new(),
        useless: if is_fault { matches.advice.clone() } else { Vec::new() },
        launch: [&matches.head, after, before].into_iter().find_map(context::launch_line).unwrap_or_default(),
        check: None,
    }
}

/// Checks what the user named, else the first project in the log that exists here.
fn follow_through(matches: &Matches, launch: &[String], request: &Request, show_progress: bool) -> Option<Report> {
    if request.path.is_some() || !request.launch.is_empty() || !request.data.is_empty() {
        return Some(check::check(request, show_progress));
    }
    let launched = Launch::parse(launch)
        .subjects()
        .next()
        .is_some()
        .then(|| Request { launch: launch.to_vec(), ..request.clone() });
    let mentioned =
        [&matches.head, &matches.before, &matches.after].into_iter().flat_map(|text| context::config_paths(text));
    let here = mentioned
        .map(|path| request.mapped(&path))
        .filter(|path| path.is_file() && !paths::shown(path).contains("-packages/"));
    let mut requests =
        launched.into_iter().chain(here.take(8).map(|path| Request { path: Some(path), ..request.clone() }));
    requests.find_map(|request| check::if_recognised(&request, show_progress))
}
