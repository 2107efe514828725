//! What a repair would do: the chosen remedies, as work on files.

mod draft;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use self::draft::Draft;
use super::Options;
use super::choose::{Choice, Stage};
use super::job::Job;
use super::journal::History;
use super::mapping::Mapping;
use super::renumber::Renumber;
use crate::commands::check::Checked;
use crate::finding::{Problem, Report, SourceId};
use crate::plan::Source;
use crate::project::request::Request;
use crate::rules::Evidence;
use crate::scan::{Scanner, Tally, listing};
use crate::storage::repair_marker;
use crate::util::paths;

/// What a proposal is made from.
pub struct Inputs<'a> {
    pub request: &'a Request,
    pub options: &'a Options,
    pub scanner: &'a Scanner,
    pub checked: &'a Checked,
    pub evidence: &'a Evidence<'a>,
}

pub struct Proposal {
    pub choice: Choice,
    pub jobs: Vec<Job>,
    pub mapping: Mapping,
    /// Whether the working directory lies inside a folder that is read for labels or images.
    pub is_run_among_labels: bool,
    /// Why it must not be written before the user has said more.
    pub refusal: Option<Problem>,
}

impl Inputs<'_> {
    pub fn source(&self, id: SourceId) -> &Source {
        &self.checked.plan.sources[id.0]
    }

    pub fn tally(&self, id: SourceId) -> &Tally {
        &self.checked.tallies[id.0]
    }

    /// The files that the check read for a source. One that training never opens need not exist.
    pub fn files_of(&self, source: &Source) -> Vec<PathBuf> {
        let (items, _) = listing::list(&source.files, &Scanner::quiet(self.scanner.jobs, false));
        items.into_iter().map(|item| item.path).filter(|path| !source.dormant || path.exists()).collect()
    }
}

impl Proposal {
    pub fn new(inputs: &Inputs, report: &Report, stage: Stage) -> Result<Self, Problem> {
        let sources = inputs.checked.plan.sources.iter().map(|source| source.files.path());
        let history = History::of(&repair_marker::folders_above(sources.chain([Path::new(".")])))?;
        let choice = Choice::new(inputs, report, &history, stage)?;

        let mut draft = Draft::new(inputs, history);
        for action in choice.taken.iter().flat_map(|taken| taken.remedy.actions()) {
            draft.add(action)?;
        }
        for renumber in Renumber::all(&choice, inputs.evidence) {
            draft.add_renumbering(renumber)?;
        }
        draft.finish(choice)
    }

    pub fn unless_refused(mut self) -> Result<Self, Problem> {
        match self.refusal.take() {
            Some(refusal) => Err(refusal),
            None => Ok(self),
        }
    }

    /// Every folder in which another repair of these files would have its lock.
    pub fn folders_above(&self) -> BTreeSet<PathBuf> {
        repair_marker::folders_above(self.jobs.iter().map(|job| paths::folder_of(&job.path)))
    }
}
