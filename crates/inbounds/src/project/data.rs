//! `--data`, which supplies the labels that a config does not lead to.

use std::path::{Path, PathBuf};

use super::{Described, Project, misfit, split_of};
use crate::config::Origin;
use crate::finding::{Effect, Finding, InFile, Place};
use crate::plan::{Files, Format, ImageList, Plan, Source};
use crate::util::paths;
use crate::util::words::{self, listed};

const READ_INSTEAD: &str = "; --data was read in its place";

impl Project<'_> {
    pub fn has_data(&self) -> bool {
        !self.request.data.is_empty()
    }

    pub fn data(&self) -> Vec<PathBuf> {
        self.request.data.iter().map(|path| self.argument(path)).collect()
    }

    /// Adds the `--data` paths that the plan lacks. They stand in for any configured path that does not exist.
    pub fn add_data(&self, plan: &mut Plan, source: impl FnMut(&str, &Path) -> Described<Source>) -> Described {
        self.add_labels(plan, self.data(), source)
    }

    /// The same with the labels that a framework has found at those paths.
    pub fn add_labels(
        &self,
        plan: &mut Plan,
        labels: Vec<PathBuf>,
        mut source: impl FnMut(&str, &Path) -> Described<Source>,
    ) -> Described {
        if self.has_data() {
            plan.sources.retain(|source| source.files.path().exists());
        }

        for path in labels {
            let is_planned = plan.sources.iter().any(|source| paths::same(source.files.path(), &path));
            if is_planned {
                continue;
            }

            let source = source(split_of(&path), &path)?;
            match misfit::of(&path, &source) {
                Some(finding) => plan.faults.push(finding),
                None => plan.sources.push(source),
            }
        }
        Ok(())
    }

    /// Refuses each `--data` path that the plan leaves unread, since the verdict would be taken to cover it.
    pub fn report_unread_data(&self, plan: &mut Plan) {
        let mut covered: Vec<&Path> = plan.sources.iter().flat_map(paths_of).collect();
        covered.extend(plan.datasets.iter().map(PathBuf::as_path));
        let refusals = plan.faults.iter().filter(|fault| fault.effect > Effect::Warning);
        covered.extend(refusals.flat_map(|fault| &fault.locations).map(|place| &*place.path));

        let mut unread = self.data();
        unread.retain(|given| !covered.iter().any(|path| holds(given, path)));
        let read = listed(plan.sources.iter().map(|source| paths::shown(source.files.path())));

        for given in unread {
            if let Err(problem) = given.metadata().in_file(&given) {
                plan.faults.push(Finding::unreadable(&problem));
                continue;
            }

            let message = format!("{} was not read, since the project leads to {read}", paths::shown(&given));
            let alone = words::command(["inbounds", "check", &paths::as_argument(&paths::shown(&given))]);
            let help = format!("if you train on it, point the project at it. To check it alone: {alone}");
            plan.faults.push(Finding::unresolved(message, help).at([Place::file(given)]));
        }
    }

    /// Says why the plan has no labels, unless it does so already.
    pub fn report_no_labels(&self, plan: &mut Plan) {
        for note in &mut plan.notes {
            note.truncate(note.strip_suffix(READ_INSTEAD).unwrap_or(note).len());
        }
        if plan.faults.iter().any(|fault| fault.effect > Effect::Warning) {
            return;
        }

        plan.faults.push(if self.has_data() {
            let given = listed(self.data().iter().map(|path| paths::shown(path)));
            let reader = plan.framework.unwrap_or("this project");
            Finding::unresolved(
                format!("nothing in {given} is in a format that is read for {reader}"),
                misfit::REHEARSE,
            )
        } else {
            Finding::unresolved("no label files were found", "name them with --data PATH")
        });
    }

    /// Reports that a split's labels could not be located, which is only a note if `--data` supplies some.
    pub fn unlocated(&self, plan: &mut Plan, message: impl Into<String>, origin: &Origin) {
        let message = message.into();
        if self.has_data() {
            plan.note(format!("{message}{READ_INSTEAD}"));
        } else {
            plan.faults.push(Finding::unresolved(message, "name its label files with --data PATH").at(origin.place()));
        }
    }
}

/// The labels of a source, and the images and lists that go with them.
fn paths_of(source: &Source) -> Vec<&Path> {
    let mut found = vec![source.files.path()];
    if let Format::Coco(rules) = &source.format {
        found.extend(rules.images.as_deref());
    }

    match &source.files {
        Files::Instances { coco, .. } => found.push(coco),
        Files::Paired(pairing) => {
            found.push(&pairing.images.folder);
            if let Some(ImageList::Stems(list)) = &pairing.list {
                found.push(list);
            }
        }
        _ => {}
    }
    found
}

/// Whether a given path is or holds the other, as they are written or behind links.
fn holds(given: &Path, other: &Path) -> bool {
    paths::absolute(other).starts_with(paths::absolute(given))
        || matches!((given.canonicalize(), other.canonicalize()), (Ok(given), Ok(other)) if other.starts_with(&given))
}
