//! Gathers the work on each file, with the notes and the first reason to refuse.

mod renumbering;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;

use super::{Inputs, Proposal};
use crate::commands::fix::choose::Choice;
use crate::commands::fix::is_within;
use crate::commands::fix::job::{Job, Work};
use crate::commands::fix::journal::{Earlier, History};
use crate::commands::fix::mapping::Mapping;
use crate::commands::fix::offer::UNCHANGED;
use crate::finding::{Action, InFile, Problem};
use crate::formats::mask::COLOUR;
use crate::formats::write::Discard;
use crate::plan::{Files, Source};
use crate::util::paths;
use crate::util::words::counted;

pub struct Draft<'a> {
    inputs: &'a Inputs<'a>,
    history: History,
    jobs: IndexMap<PathBuf, Job>,
    mapping: Mapping,
    notes: Vec<String>,
    refusal: Option<Problem>,
    /// The files that have had this `--map` before.
    passed_over: BTreeSet<PathBuf>,
}

impl<'a> Draft<'a> {
    pub fn new(inputs: &'a Inputs<'a>, history: History) -> Self {
        Self {
            inputs,
            history,
            jobs: IndexMap::new(),
            mapping: Mapping::default(),
            notes: Vec::new(),
            refusal: None,
            passed_over: BTreeSet::new(),
        }
    }

    fn job(&mut self, file: &Path) -> Result<&mut Job, Problem> {
        let path = file.canonicalize().in_file(file)?;
        Ok(self.jobs.entry(path.clone()).or_insert_with(|| Job::new(path, file)))
    }

    /// The first reason is the one that is given.
    fn refuse(&mut self, path: &Path, cause: &str) {
        self.refusal.get_or_insert_with(|| Problem::new(path, format!("{UNCHANGED}{cause}")));
    }

    pub fn add(&mut self, action: &Action) -> Result<(), Problem> {
        let (id, defect) = match action {
            Action::Write(slot, value) => {
                self.job(&slot.path)?.set(slot, value);
                return Ok(());
            }
            Action::Renumber { .. } => return Ok(()),
            Action::Tidy { source, defect } => (source, Some(*defect)),
            Action::Reindex { source } => (source, None),
        };

        let source = self.inputs.source(*id);
        let work = Work { tidies: defect, reindexes: defect.is_none(), ..Work::new(&source.format) };
        self.add_work(work, source.files.path(), &self.inputs.files_of(source))
    }

    /// `collection` is the file or folder that stands for `files`.
    fn add_work(&mut self, work: Work, collection: &Path, files: &[PathBuf]) -> Result<(), Problem> {
        let work = Arc::new(work);
        let collection = collection.canonicalize().unwrap_or_default();

        for file in files {
            let job = self.job(file)?;
            job.belongs_to(&collection, files.len());

            let path = job.path.clone();
            match self.earlier(&path, &work)? {
                Earlier::Never => self.jobs[&path].add(&work)?,
                Earlier::Applied => {
                    self.passed_over.insert(path);
                }
                Earlier::EditedSince(repair) => {
                    let cause = format!(
                        "this --map was applied to it before, and it has been edited since, so its ids may be old or \
                        new. If they are all old again, delete {}",
                        paths::shown(&repair)
                    );
                    self.refuse(file, &cause);
                    self.jobs[&path].add(&work)?;
                }
            }
        }
        Ok(())
    }

    /// Whether a file has had the `--map` that is now asked for. A diagnosis, unlike a map, is made from what is there.
    fn earlier(&self, file: &Path, work: &Work) -> Result<Earlier, Problem> {
        match &work.renumber {
            Some(renumber) if renumber.is_asked && !renumber.is_repeatable() => {
                self.history.earlier(file, |map| renumber.repeats(map))
            }
            _ => Ok(Earlier::Never),
        }
    }

    pub fn finish(mut self, mut choice: Choice) -> Result<Proposal, Problem> {
        let is_run_among_labels = self.inputs.checked.plan.sources.iter().any(is_below_a_walk);

        if !self.passed_over.is_empty() {
            let files = counted(self.passed_over.len() as u64, "file");
            let first = self.passed_over.first().map(|path| paths::shown(path)).unwrap_or_default();
            choice.notes.push(format!(
                "this --map has been applied already to {first} ({files} in all), and is not applied there again. \
                `inbounds fix --undo` takes it back"
            ));
        }

        // Only here can a map that names stored values turn out to change nothing.
        let may_be_idle = !self.passed_over.is_empty() || self.inputs.options.map.iter().any(|(old, _)| *old >= COLOUR);
        if may_be_idle && self.is_idle()? {
            choice.taken.clear();
            return Ok(Proposal {
                choice,
                jobs: Vec::new(),
                mapping: Mapping::default(),
                is_run_among_labels,
                refusal: None,
            });
        }

        if let [only] = Vec::from_iter(self.mapping.splits())[..] {
            self.notes.push(format!(
                "only the split {only} is renumbered. Any other file with these ids must change alike; add each with --data"
            ));
        }
        if self.jobs.values().any(Job::changes_labels) {
            for cache in &self.inputs.checked.plan.caches {
                self.job(cache)?.removes = true;
            }
        }

        choice.notes.extend(self.notes);
        Ok(Proposal {
            choice,
            jobs: self.jobs.into_values().collect(),
            mapping: self.mapping,
            is_run_among_labels,
            refusal: self.refusal,
        })
    }

    fn is_idle(&self) -> Result<bool, Problem> {
        for job in self.jobs.values() {
            if job.write(&mut Discard::default())?.count > 0 {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn is_below_a_walk(source: &Source) -> bool {
    let roots = match &source.files {
        Files::Paired(pairing) if pairing.list.is_none() => vec![&pairing.labels.folder, &pairing.images.folder],
        Files::Each(walk) => vec![&walk.folder],
        Files::ClassFolders(folders) => vec![&folders.root],
        _ => Vec::new(),
    };
    roots.into_iter().any(|root| is_within(Path::new(".."), root))
}
