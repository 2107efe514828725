//! Checks each of several configs by itself, and joins the reports.

use indicatif::ProgressBar;

use super::{check, choose_rules};
use crate::finding::{CheckedConfig, Effect, Finding, Report};
use crate::plan::Plan;
use crate::project::request::Request;
use crate::util::paths;
use crate::util::words::listed;

pub fn report(plan: &Plan, request: &Request, progress: &ProgressBar) -> Report {
    let mut joined = Report { notes: plan.notes.clone(), assumes: plan.assumes.clone(), ..Report::default() };
    let mut findings: Vec<(Finding, Vec<String>)> = Vec::new();

    for path in &plan.several {
        let report = check(&Request { path: Some(path.clone()), ..request.clone() }, progress);
        let config = CheckedConfig { path: path.clone(), framework: report.framework, verdict: report.verdict() };

        for finding in &report.findings {
            match findings.iter_mut().find(|(known, _)| known.is_same(finding)) {
                Some((_, configs)) => configs.push(paths::shown(path)),
                None => findings.push((finding.clone(), vec![paths::shown(path)])),
            }
        }
        join(&mut joined, report, config);
    }

    for (finding, configs) in findings {
        joined.findings.push(Finding { message: format!("{}: {}", listed(configs), finding.message), ..finding });
    }
    joined.findings.sort_by_key(|finding| std::cmp::Reverse(finding.effect));

    let first = joined.configs.first().and_then(|config| config.framework);
    joined.framework = first.filter(|_| joined.configs.iter().all(|config| config.framework == first));
    if joined.worst() != Effect::Unknown {
        joined.rehearse = None;
    }
    choose_rules(&mut joined, request);
    joined
}

/// Adds all but the findings.
fn join(joined: &mut Report, report: Report, config: CheckedConfig) {
    for mut field in report.fields {
        field.config = Some(config.clone());
        joined.fields.push(field);
    }
    joined.configs.push(config);

    for (all, more) in [(&mut joined.notes, report.notes), (&mut joined.assumes, report.assumes)] {
        for sentence in more {
            if !all.contains(&sentence) {
                all.push(sentence);
            }
        }
    }

    joined.num_classes = joined.num_classes.into_iter().chain(report.num_classes).min();
    joined.rehearse = joined.rehearse.take().or(report.rehearse);
    joined.hides_errors |= report.hides_errors;
}
