//! Finds the repair that `--undo` means.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::journal::Past;
use super::{End, Session};
use crate::commands::check;
use crate::finding::{InFile, Problem};
use crate::plan::Plan;
use crate::storage::{list, repair_marker};
use crate::util::paths;

/// How far below a folder that the user names its history is looked for.
const DEPTH: usize = 4;

/// What the command line is about. Every path in it has its links resolved.
struct Scope {
    given: PathBuf,
    /// The path itself, its labels, and the files that set its class counts.
    parts: Vec<PathBuf>,
    is_config: bool,
}

impl Session<'_> {
    pub(super) fn undo(&mut self) -> Result<End, Problem> {
        let named = self.request.path.as_deref().or(self.request.data.first().map(PathBuf::as_path));
        let path = named.unwrap_or(Path::new("."));
        let plan = check::plan(self.request);
        let scope = Scope::new(path, &self.request.data, &plan)?;

        let mut folders = repair_marker::folders_above(&scope.parts);
        if named.is_some() {
            let below: BTreeSet<_> =
                list::nearby_files(path, DEPTH).iter().map(|file| paths::folder_of(file)).collect();
            folders.extend(repair_marker::folders_above(below));
        }
        folders.extend(self.folders_above(&plan));
        if self.recover(&folders)? {
            return Ok(End::RolledBack);
        }

        let mut candidates = Vec::new();
        for folder in &folders {
            let is_own = *folder == scope.given;
            candidates.extend(Past::all_at(folder)?.into_iter().filter(|past| is_own || scope.includes(past)));
        }
        match candidates.into_iter().max_by_key(Past::order) {
            Some(latest) => self.store.undo(&latest).map(End::Restored),
            None if named.is_some() => Err(Problem::new(path, "there is no fix to undo for it")),
            None => Err(Problem::new(path, "there is no fix to undo here; name its config or data: --undo PATH")),
        }
    }
}

impl Scope {
    fn new(path: &Path, data: &[PathBuf], plan: &Plan) -> Result<Self, Problem> {
        let given = path.canonicalize().in_file(path)?;

        let labels = plan.sources.iter().map(|source| source.files.path());
        let limits = plan.fields.iter().flat_map(|field| &field.limits);
        let configs = limits.filter_map(|limit| limit.setting.origin.path());
        let named = labels.chain(configs).chain(data.iter().map(PathBuf::as_path)).chain([path]);

        let parts = named.filter_map(|part| part.canonicalize().ok()).collect();
        Ok(Self { given, parts, is_config: plan.framework.is_some() })
    }

    fn includes(&self, past: &Past) -> bool {
        if past.files().any(|file| self.parts.iter().any(|part| file.starts_with(part))) {
            return true;
        }

        // A setting may have been changed in any file that the config includes.
        let Some(subject) = past.subject() else { return false };
        subject == self.given || (self.is_config && self.given.starts_with(subject) && !past.has_renumbered())
    }
}
