//! The pipeline: config, plan, scan, rules.

use indicatif::{ProgressBar, ProgressStyle};

use crate::finding::{Effect, Finding};
use crate::place::Place;
use crate::plan::Plan;
use crate::report::Report;
use crate::request::Request;
use crate::rules::{self, Evidence};
use crate::scan::{Scanner, Tally};
use crate::{fix, frameworks, locate, parallel, paths, settings_file};

/// A plan with a tally for each of its sources.
pub struct Checked {
    pub plan: Plan,
    pub tallies: Vec<Tally>,
}

pub fn plan(request: &Request) -> Plan {
    parallel::with_deep_stack(|| frameworks::plan(request))
}

/// Progress is drawn on standard error, and only if that is a terminal.
pub fn scanner(request: &Request, show_progress: bool) -> Scanner {
    let mut scanner = Scanner::quiet(request.jobs.map_or_else(parallel::cores, usize::from), request.deep);
    if let (true, Ok(style)) = (show_progress, ProgressStyle::with_template("{bar:24} {percent:>3}% {wide_msg}")) {
        scanner.progress = ProgressBar::new(1).with_style(style);
    }
    scanner
}

impl Checked {
    pub fn new(plan: Plan, scanner: &Scanner) -> Self {
        let tallies = plan.sources.iter().map(|source| scanner.scan(source)).collect();
        scanner.progress.finish_and_clear();
        Self { plan, tallies }
    }

    pub fn report(&self, request: &Request) -> Report {
        let evidence = Evidence::new(&self.plan, &self.tallies);
        let mut report = Report::new(&evidence, rules::apply(&evidence));
        match settings_file::find(request).map(|path| settings_file::read(&path)).transpose() {
            Ok(settings) => {
                let stated = settings.map(|(settings, _)| settings.rules).unwrap_or_default();
                let (select, ignore) = if request.select.is_empty() {
                    (&stated.select, &stated.ignore[..])
                } else {
                    (&request.select, &[][..])
                };
                report.filter(select, &[ignore, &request.ignore].concat());
                report.strict = request.strict || stated.strict;
            }
            Err(problem)
                if report.findings.iter().all(|finding| finding.message != Finding::unreadable(&problem).message) =>
            {
                report.findings.push(Finding::unreadable(&problem))
            }
            Err(_) => {}
        }
        for finding in report.findings.iter_mut().filter(|finding| finding.effect.is_error()) {
            finding.command = Some(request.fix_command(
                finding.remedies.first().filter(|remedy| !remedy.is_manual()).map_or(&[], |remedy| &remedy.needs),
            ));
        }
        locate::locate(
            report.findings.iter_mut().flat_map(|finding| finding.locations.iter_mut().chain(&mut finding.related)),
        );
        report
    }
}

/// Checks a project that the user did not name, unless no framework or no labels are found for it.
pub fn if_recognised(request: &Request, show_progress: bool) -> Option<Report> {
    let plan = guarded_plan(request);
    let has_substance = !plan.sources.is_empty() || plan.faults.iter().any(|fault| fault.effect.is_error());
    (plan.framework.is_some() && has_substance)
        .then(|| Checked::new(plan, &scanner(request, show_progress)).report(request))
}

pub fn check(request: &Request, show_progress: bool) -> Report {
    Checked::new(guarded_plan(request), &scanner(request, show_progress)).report(request)
}

/// The plan, with a fault for any repair in or above the project that has not finished.
pub fn guarded_plan(request: &Request) -> Plan {
    let mut plan = plan(request);
    let starts: Vec<_> = [".".as_ref()]
        .into_iter()
        .chain(plan.sources.iter().map(|source| source.files.path()))
        .map(paths::absolute)
        .collect();
    if let Some(root) = starts.iter().flat_map(|start| start.ancestors()).find(|root| fix::journal::is_unfinished(root))
    {
        let finding = Finding::new(
            &rules::unfinished_fix::RULE,
            Effect::Unknown,
            "a fix is running or was interrupted, so the files may be half repaired",
        );
        plan.faults.push(
            finding
                .at([Place::file(root.join(fix::journal::FOLDER))])
                .help(format!("run `inbounds fix --undo` in {} to roll it back", paths::shown(root))),
        );
    }
    plan
}
