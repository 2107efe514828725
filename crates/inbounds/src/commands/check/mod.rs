//! The pipeline: config, plan, scan, rules.

mod candidates;
mod datasets;
mod discover;
pub mod handover;
#[cfg(feature = "internals")]
pub mod memory;
mod planning;
mod several;
mod survey;

use std::path::Path;

use indicatif::ProgressBar;

use crate::commands::{catalogue, fix};
use crate::finding::{Effect, Finding, Place, Report};
use crate::plan::Plan;
use crate::project::request::Request;
use crate::project::settings_file;
use crate::rules::{self, Evidence};
use crate::scan::{Driver, Scanner, Tally};
use crate::storage::{locate, repair_marker};
use crate::util::parallel;

/// A plan with a tally for each of its sources.
pub struct Checked {
    pub plan: Plan,
    pub tallies: Vec<Tally>,
}

pub fn check(request: &Request, progress: &ProgressBar) -> Report {
    Checked::new(guarded_plan(request), &scanner(request, progress)).whole_report(request, progress)
}

/// Checks a project that the user did not name, unless no framework or no labels are found for it.
pub fn if_recognised(request: &Request, progress: &ProgressBar) -> Option<Report> {
    let plan = guarded_plan(request);
    let has_error = plan.faults.iter().any(|fault| fault.effect.is_error());
    if plan.framework.is_none() || (plan.sources.is_empty() && !has_error) {
        // A half-done repair matters whatever the project is.
        let faults = vec![plan.faults.into_iter().find(|fault| *fault.rule == rules::unfinished_fix::RULE)?];
        return Some(Checked { plan: Plan { faults, ..Plan::default() }, tallies: Vec::new() }.report(request));
    }

    Some(Checked::new(plan, &scanner(request, progress)).report(request))
}

pub fn plan(request: &Request) -> Plan {
    parallel::with_deep_stack(|| planning::plan(request))
}

/// The plan, with a fault for any repair in or above the project that has not finished.
pub fn guarded_plan(request: &Request) -> Plan {
    let mut plan = plan(request);

    let sources = plan.sources.iter().map(|source| source.files.path());
    if let Some(root) = repair_marker::unfinished_above(sources.chain(request.path.as_deref())) {
        plan.faults.push(unfinished_fix(&root));
    }
    plan
}

fn unfinished_fix(root: &Path) -> Finding {
    let message = "a fix is running or was interrupted, so the files may be half repaired";
    Finding::new(&rules::unfinished_fix::RULE, Effect::Unknown, message)
        .at([Place::file(root.join(repair_marker::FOLDER))])
        .help(format!("roll it back: {}", repair_marker::undo_command(root)))
}

pub fn scanner(request: &Request, progress: &ProgressBar) -> Scanner {
    let jobs = request.jobs.map_or_else(parallel::cores, usize::from);
    Scanner { jobs, deep: request.deep, progress: progress.clone() }
}

impl Checked {
    pub fn new(plan: Plan, scanner: &Scanner) -> Self {
        let tallies = Driver::default().finish(&plan, scanner);
        Self { plan, tallies }
    }

    pub fn evidence(&self) -> Evidence<'_> {
        Evidence::new(&self.plan, &self.tallies)
    }

    /// The report of `check` itself, which reads more if several configs are meant, or if none led to labels.
    pub fn whole_report(&self, request: &Request, progress: &ProgressBar) -> Report {
        if !self.plan.several.is_empty() {
            return several::report(&self.plan, request, progress);
        }

        let mut report = self.report(request);
        if self.plan.framework.is_some() || self.plan.sources.is_empty() {
            survey::add(&mut report, request, progress);
        }
        report
    }

    pub fn report(&self, request: &Request) -> Report {
        let evidence = self.evidence();
        let mut report = rules::report(&evidence, &catalogue::get().rules);
        choose_rules(&mut report, request);
        fix::offer::add_commands(&mut report, self, &evidence, request);
        survey::complete_help(&mut report, request);
        report.rehearse = handover::offer(&report, request);
        report.run = handover::guarded(request);

        let findings = report.findings.iter_mut();
        locate::locate(findings.flat_map(|finding| finding.locations.iter_mut().chain(&mut finding.related)));
        report
    }
}

/// Applies `--select`, `--ignore` and `--strict`, and their counterparts in `inbounds.toml`.
fn choose_rules(report: &mut Report, request: &Request) {
    let file = settings_file::find(request);
    let mut stated = match file.map(|path| settings_file::read(&path, catalogue::get())) {
        None => settings_file::RuleSettings::default(),
        Some(Ok((settings, _))) => settings.rules,
        Some(Err(problem)) => {
            // The plan has said so already if it needed the file.
            let unreadable = Finding::unreadable(&problem);
            if report.findings.iter().all(|finding| finding.message != unreadable.message) {
                report.findings.push(unreadable);
            }
            return;
        }
    };

    // `--select` replaces the file's whole choice, whereas `--ignore` adds to it.
    if !request.select.is_empty() {
        stated.select.clone_from(&request.select);
        stated.ignore.clear();
    }
    stated.ignore.extend_from_slice(&request.ignore);

    report.filter(&stated.select, &stated.ignore);
    report.strict = request.strict || stated.strict;
}
