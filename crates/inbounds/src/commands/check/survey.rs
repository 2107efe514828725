//! Points to the labels that lie in a project when none of its configs leads to any.

use std::path::{Path, PathBuf};

use indicatif::ProgressBar;

use super::{Checked, scanner};
use crate::commands::catalogue;
use crate::finding::{CheckedConfig, Effect, Report};
use crate::frameworks::own_code;
use crate::plan::Plan;
use crate::project::request::Request;
use crate::project::search::sniff::Hints;
use crate::project::{CHECK_ALONE, Project, search, settings_file};
use crate::rules;

/// More files and folders than this make no command that anyone would paste.
const MOST_NAMED: usize = 6;

/// Adds their values to the report, but no finding, since nothing says that they are trained on.
pub fn add(report: &mut Report, request: &Request, progress: &ProgressBar) {
    let folder = request.path.as_deref().unwrap_or(Path::new("."));
    // The fields that `inbounds.toml` states are all that the user wants read.
    let is_stated = folder.join(settings_file::NAME).exists();
    let has_read = report.fields.iter().flat_map(|field| &field.splits).any(|split| split.labels > 0);
    let was_told = !request.data.is_empty()
        || request.labels.is_some()
        || !request.columns.is_empty()
        || !request.launch.is_empty()
        || !folder.is_dir();
    if has_read || was_told || is_stated || report.worst() != Effect::Unknown {
        return;
    }

    let plain = Request { ignore_index: request.ignore_index.clone(), jobs: request.jobs, ..Request::default() };
    let mut project = Project::new(&plain, catalogue::get());
    project.aim(folder);
    let mut plan = Plan::default();
    if own_code::describe(&project, &mut plan).is_err() {
        return;
    }
    plan.fields.iter_mut().for_each(|field| field.ignore(&request.ignore_index));

    let checked = Checked::new(plan, &scanner(&plain, progress));
    let mut fields = rules::report(&checked.evidence(), &[]).fields;
    if fields.iter().flat_map(|field| &field.splits).all(|split| split.labels == 0) {
        return;
    }

    for field in &mut fields {
        field.config = Some(CheckedConfig { path: folder.to_owned(), framework: None, verdict: report.verdict() });
    }
    report.fields.extend(fields);
    report.notes.push(format!("no config leads to the labels that were read; {}", advice(&checked.plan, request)));
}

fn advice(plan: &Plan, request: &Request) -> String {
    let labels: Vec<_> = plan.sources.iter().map(|source| source.files.path().to_owned()).collect();
    if labels.len() > MOST_NAMED {
        return "to check them as stored, give them with --data, and your head's size with --num-classes".to_owned();
    }

    let count = if request.num_classes.is_none() { ", add your head's size as --num-classes to" } else { "" };
    format!("to check them as stored{count}: {}", request.labels_command(&labels))
}

/// Gives the command to each finding whose help is to check the labels alone.
pub fn complete_help(report: &mut Report, request: &Request) {
    for help in report.findings.iter_mut().filter_map(|finding| finding.help.as_mut()) {
        if !help.ends_with(CHECK_ALONE) {
            continue;
        }

        let labels = labels_at_hand(request);
        if (1..=MOST_NAMED).contains(&labels.len()) {
            *help += &format!(": {}", request.labels_command(&labels));
        } else {
            *help += ", by naming their file or folder after `check`";
        }
    }
}

/// Those under `--data`, else those in the folder that is checked or the working directory.
fn labels_at_hand(request: &Request) -> Vec<PathBuf> {
    let mut places = request.data.clone();
    if places.is_empty() {
        places.push(request.path.clone().filter(|path| path.is_dir()).unwrap_or_else(|| ".".into()));
    }

    let search = |place: &PathBuf| search::labels_in(place, &Hints::default(), &mut Plan::default()).ok();
    places.iter().filter_map(search).flatten().map(|(files, _)| files.path().to_owned()).collect()
}
