//! The pipeline: config, plan, scan, rules.

use indicatif::{ProgressBar, ProgressStyle};

use crate::plan::Plan;
use crate::report::Report;
use crate::request::Request;
use crate::rules::{self, Evidence};
use crate::scan::{Scanner, Tally};
use crate::{frameworks, locate, parallel};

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
        locate::locate(
            report.findings.iter_mut().flat_map(|finding| finding.locations.iter_mut().chain(&mut finding.related)),
        );
        report
    }
}

/// Checks a project that the user did not name, unless no framework or no labels are found for it.
pub fn if_recognised(request: &Request, show_progress: bool) -> Option<Report> {
    let plan = plan(request);
    let has_substance = !plan.sources.is_empty() || plan.faults.iter().any(|fault| fault.effect.is_error());
    (plan.framework.is_some() && has_substance)
        .then(|| Checked::new(plan, &scanner(request, show_progress)).report(request))
}

pub fn check(request: &Request, show_progress: bool) -> Report {
    Checked::new(plan(request), &scanner(request, show_progress)).report(request)
}
