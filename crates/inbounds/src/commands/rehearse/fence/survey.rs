//! The part of a project that is worth preparing for writes: its code and outputs, not its datasets or environments.

use std::collections::VecDeque;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::storage::list;

const MOST_ENTRIES: usize = 20_000;
/// A folder with more than this is taken for data.
const MOST_ENTRIES_IN_A_FOLDER: usize = 1_000;

const LARGEST_COPY: u64 = 1 << 20;
const MOST_BYTES_COPIED: u64 = 64 << 20;

/// The project's folder and those under it, nearest first.
pub fn folders(project: &Path) -> Vec<PathBuf> {
    // A container's working directory is often the root, and what lies under that is the system.
    if project.parent().is_none() {
        return vec![project.to_owned()];
    }

    let mut folders = Vec::new();
    let mut pending = VecDeque::from([project.to_owned()]);
    let mut entries_seen = 0;

    while entries_seen < MOST_ENTRIES
        && let Some(folder) = pending.pop_front()
    {
        let entries: Vec<_> = list::readable_entries(&folder).take(MOST_ENTRIES_IN_A_FOLDER + 1).collect();
        let is_left_out = entries.len() > MOST_ENTRIES_IN_A_FOLDER || list::is_environment(&folder);
        if is_left_out && folder != project {
            continue;
        }

        let subfolders = entries.iter().filter(|entry| entry.is_folder() && entry.name != ".git");
        pending.extend(subfolders.map(list::Entry::path).filter(|path| !path.is_symlink()));

        entries_seen += entries.len();
        folders.push(folder);
    }
    folders
}

/// Copies small files, up to a total.
#[derive(Default)]
pub struct Copier {
    bytes: u64,
}

impl Copier {
    /// Whether the file was copied.
    pub fn copy_if_small(&mut self, from: &Path, to: &Path) -> bool {
        let Ok(about) = from.symlink_metadata() else { return false };
        if !about.is_file() || about.len() > LARGEST_COPY || self.bytes > MOST_BYTES_COPIED {
            return false;
        }

        self.bytes += about.len();
        copy(from, to).is_ok()
    }
}

/// With its time, by which caches tell whether they are stale.
pub fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let copied = fs::copy(from, to).and_then(|_| File::open(to)?.set_modified(from.metadata()?.modified()?));
    if copied.is_err() {
        let _ = fs::remove_file(to);
    }
    copied
}

/// Where an absolute path lies in a tree that stands in for the root.
pub fn under(root: &Path, path: &Path) -> PathBuf {
    let mut whole = root.to_owned();
    whole.extend(path.components().skip(1));
    whole
}
