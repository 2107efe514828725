//! Chooses the folders in which a repair keeps its lock, its marker and its history.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::disk::is_writable;
use crate::commands::fix::job::Job;
use crate::commands::fix::proposal::Proposal;
use crate::storage::repair_marker::FOLDER;
use crate::util::paths;

/// Folders share a site if it lies no further above any of them than this.
const LEVELS_UP: usize = 3;

/// The sites for a repair, the home first. `subject` is what `fix` was given, with links resolved.
pub fn for_repair(proposal: &Proposal, subject: Option<&Path>) -> Vec<PathBuf> {
    let jobs = &proposal.jobs;
    let here = Path::new(".").canonicalize().ok();
    let project = subject.map(|subject| if subject.is_dir() { subject.to_owned() } else { paths::folder_of(subject) });

    let labels = jobs.iter().filter(|job| job.changes_labels());
    let label_folders: BTreeSet<_> = labels.map(|job| job.collection.as_path()).collect();
    let beside: BTreeSet<_> = label_folders.into_iter().map(|labels| beside(labels, here.as_deref())).collect();

    let mut sites = match &project {
        Some(project) if !beside.is_empty() && serves(project, &beside) => vec![project.clone()],
        _ => gathered(beside),
    };

    // `--undo` without a path looks here, and so does `run`, which may know nothing of the data.
    if let Some(here) = here.filter(|here| can_be_site(here) && !sites.contains(here))
        && !proposal.is_run_among_labels
    {
        sites.push(here);
    }

    let uncovered = jobs.iter().filter(|job| !sites.iter().any(|site| job.path.starts_with(site)));
    let mut configs: BTreeSet<_> = uncovered.map(|job| paths::folder_of(&job.path)).collect();
    if !configs.is_empty() {
        configs.extend(
            project.filter(|project| can_be_site(project) && !sites.iter().any(|site| project.starts_with(site))),
        );

        // Without labels, the history belongs with the config.
        let position = if jobs.iter().any(Job::changes_labels) { sites.len() } else { 0 };
        sites.splice(position..position, gathered(configs));
    }
    sites
}

/// A site stays out of a folder of labels, which a loader may list and pair with its images by order.
fn beside(labels: &Path, here: Option<&Path>) -> PathBuf {
    let above = paths::folder_of(labels);
    let stays_inside = labels.is_dir() && (here == Some(labels) || !can_be_site(&above));
    if stays_inside { labels.to_owned() } else { above }
}

/// One site for all of the folders if there is one nearby, and else each outermost one for itself.
fn gathered(folders: BTreeSet<PathBuf>) -> Vec<PathBuf> {
    let Some(first) = folders.first() else { return Vec::new() };
    if let Some(shared) = first.ancestors().find(|above| folders.iter().all(|folder| folder.starts_with(above)))
        && serves(shared, &folders)
    {
        return vec![shared.to_owned()];
    }

    let mut sites: Vec<PathBuf> = Vec::new();
    for folder in folders {
        if !sites.last().is_some_and(|site| folder.starts_with(site)) {
            sites.push(folder);
        }
    }
    sites
}

fn serves(site: &Path, folders: &BTreeSet<PathBuf>) -> bool {
    let is_near = |folder: &PathBuf| folder.ancestors().take(LEVELS_UP + 1).any(|above| above == site);
    folders.iter().all(is_near) && can_be_site(site)
}

/// A marker makes everything below it `unknown`, so a folder that unrelated people share is no site.
fn can_be_site(folder: &Path) -> bool {
    let is_shared = folder.parent().is_none() || paths::same(folder, &std::env::temp_dir());
    let store = folder.join(FOLDER);
    !is_shared && is_writable(if store.exists() { &store } else { folder })
}
