//! The locks that one `fix` holds, and the writes that it makes under them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::disk::{is_refused, make_durable, read_only};
use super::record::{self, Journal};
use crate::finding::{InFile, Problem};
use crate::storage::repair_marker::{self, FOLDER};
use crate::util::paths;

pub struct Store {
    locks: BTreeMap<PathBuf, File>,
    /// Called before each change to the disk, so that a test can fail there.
    pub(super) step: Box<dyn FnMut() -> io::Result<()>>,
}

impl Default for Store {
    fn default() -> Self {
        Self { locks: BTreeMap::new(), step: Box::new(|| Ok(())) }
    }
}

fn lock_path(site: &Path) -> PathBuf {
    site.join(FOLDER).join("lock")
}

fn busy(site: &Path) -> Problem {
    Problem::new(&site.join(FOLDER), "another fix is running here; try again when it has ended")
}

impl Store {
    pub fn holds(&self, site: &Path) -> bool {
        self.locks.contains_key(site)
    }

    /// Locks a site, making it if need be. Its path has no links.
    pub fn lock(&mut self, site: &Path) -> Result<(), Problem> {
        if self.holds(site) {
            return Ok(());
        }

        let folder = site.join(FOLDER);
        let unwritable =
            |error: io::Error| if is_refused(&error) { read_only(site) } else { Problem::io(&folder, &error) };
        if !folder.join(".gitignore").exists() {
            fs::create_dir_all(&folder)
                .and_then(|()| fs::write(folder.join(".gitignore"), "*\n"))
                .map_err(unwritable)?;
        }

        // A colleague's lock file may be ours only to read, which is enough on a local disk.
        let path = lock_path(site);
        let opened = File::options().append(true).create(true).open(&path);
        let lock = opened.or_else(|error| File::open(&path).map_err(|_| error)).map_err(unwritable)?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Err(busy(site)),
            Err(TryLockError::Error(error)) => return Err(Problem::io(&path, &error)),
        }

        self.locks.insert(site.to_owned(), lock);
        Ok(())
    }

    /// Refuses if another `fix` holds a site in one of these folders.
    ///
    /// Two repairs of one file may choose different sites, but both lie above it. Each locks its own before it looks
    /// for the other's, so at least one of them gives way.
    pub fn require_alone(&self, folders: &BTreeSet<PathBuf>) -> Result<(), Problem> {
        for folder in folders.iter().filter(|folder| !self.holds(folder)) {
            if let Ok((lock, _)) = crate::storage::input::open_regular(&lock_path(folder))
                && let Err(TryLockError::WouldBlock) = lock.try_lock_shared()
            {
                return Err(busy(folder));
            }
        }
        Ok(())
    }

    /// Whether any repair has ever been begun in one of these folders.
    pub fn has_been_used(folders: &BTreeSet<PathBuf>) -> bool {
        folders.iter().any(|folder| record::repairs_folder(folder).exists())
    }

    pub(super) fn change(&mut self, path: &Path, make: impl FnOnce() -> io::Result<()>) -> Result<(), Problem> {
        (self.step)().and_then(|()| make()).in_file(path)
    }

    pub(super) fn write_whole(&mut self, path: &Path, bytes: &[u8]) -> Result<(), Problem> {
        let part = path.with_extension("part");
        self.change(path, || {
            super::disk::unless_absent(fs::remove_file(&part))?;
            let mut file = File::create_new(&part)?;
            file.write_all(bytes)?;
            file.sync_all()
        })?;

        self.change(path, || fs::rename(&part, path))?;
        make_durable([paths::folder_of(path)])
    }

    pub(super) fn write_journal(&mut self, site: &Path, number: u64, journal: &Journal) -> Result<(), Problem> {
        let path = record::path(site, number);
        let bytes = serde_json::to_vec(journal).map_err(|error| Problem::new(&path, error))?;
        self.write_whole(&path, &bytes)
    }

    pub(super) fn mark(&mut self, site: &Path, number: u64) -> Result<(), Problem> {
        self.write_whole(&repair_marker::path(site), record::spelled(number).as_bytes())
    }

    pub(super) fn unmark(&mut self, site: &Path) -> Result<(), Problem> {
        let marker = repair_marker::path(site);
        self.change(&marker, || fs::remove_file(&marker))
    }
}
