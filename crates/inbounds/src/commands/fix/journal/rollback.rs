//! Takes a repair back, whether it was interrupted or is being undone.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::disk::{self, flush, hash, make_durable, staged, unless_absent};
use super::history::Past;
use super::record;
use super::store::Store;
use crate::finding::{InFile, Problem};
use crate::storage::repair_marker::{self, FOLDER};
use crate::util::paths;

/// An original that must go back.
struct Restore {
    original: PathBuf,
    path: PathBuf,
}

/// The number of the repair that is unfinished at a site.
fn unfinished(site: &Path) -> Result<Option<u64>, Problem> {
    let marker = repair_marker::path(site);
    if !marker.exists() {
        return Ok(None);
    }

    let text = fs::read_to_string(&marker).in_file(&marker)?;
    text.trim().parse().map(Some).map_err(|_| Problem::new(&marker, "it does not name a repair"))
}

impl Store {
    /// Rolls back every unfinished repair in these folders. Gives the files that this restored, if there was one.
    pub fn recover(&mut self, folders: &BTreeSet<PathBuf>) -> Result<Option<Vec<PathBuf>>, Problem> {
        let mut restored: Option<Vec<_>> = None;

        for site in folders.iter().filter(|folder| repair_marker::is_unfinished(folder)) {
            self.lock(site)?;
            // It may have ended while the lock was being taken.
            let Some(number) = unfinished(site)? else { continue };
            let files = self.recover_at(site, number)?;
            restored.get_or_insert_default().extend(files);
        }
        Ok(restored)
    }

    fn recover_at(&mut self, site: &Path, number: u64) -> Result<Vec<PathBuf>, Problem> {
        if let Some(past) = Past::read(site, number)? {
            let restores = self.prepare(&past)?;
            return self.roll_back(&past, restores);
        }

        let home = record::read(site, number)?.and_then(|journal| journal.home);
        if let Some(home) = home.map(|address| address.root.under(site).join(FOLDER)).filter(|home| !home.exists()) {
            let cause = format!(
                "the interrupted repair that it names was kept in {}, which is gone. Run `inbounds fix --undo` on the \
                data where it is now, and then delete this file",
                paths::shown(&home)
            );
            return Err(Problem::new(&repair_marker::path(site), cause));
        }

        // Nothing had been changed yet, or everything has been put back.
        self.forget(site, number)?;
        self.unmark(site)?;
        Ok(Vec::new())
    }

    pub fn undo(&mut self, past: &Past) -> Result<Vec<PathBuf>, Problem> {
        self.lock(&past.home)?;
        let folders = repair_marker::folders_above(past.files().map(|file| paths::folder_of(&file)));
        self.require_alone(&folders)?;

        let is_in_place = record::read(&past.home, past.number)?.is_some_and(|now| now.made == past.journal.made);
        if !is_in_place || folders.iter().chain([&past.home]).any(|folder| repair_marker::is_unfinished(folder)) {
            return Err(Problem::new(
                &past.folder(),
                "another fix came in between, so nothing was restored; try again",
            ));
        }

        let restores = self.prepare(past)?;
        self.mark(&past.home, past.number)?;
        self.roll_back(past, restores)
    }

    /// Locks every site, and lists what must go back. Refuses if that would overwrite anyone's work.
    fn prepare(&mut self, past: &Past) -> Result<Vec<Restore>, Problem> {
        self.lock(&past.home)?;
        for (site, _) in other_sites(past) {
            self.lock(&site)?;
        }

        let mut restores = Vec::new();
        for (position, (entry, path)) in past.journal.files.iter().zip(past.files()).enumerate() {
            let Some(before) = &entry.before else { continue };
            let now = hash(&path)?;
            if now == *before {
                continue;
            }

            // A cache that was removed may have been made again since. A journal can come with downloaded data, so it
            // is trusted to replace nothing else that it does not know by its hash.
            let was_cache = entry.after == [""] && paths::extension(&path) == "cache";
            let is_as_left = !now.is_empty() && entry.after.contains(&now);
            let original = past.folder().join("originals").join(position.to_string());
            if !was_cache && !is_as_left {
                let what = if now.is_empty() { "moved or deleted" } else { "edited" };
                let kept = paths::shown(&original);
                let cause = format!("it was {what} after the fix, so nothing was restored; its original is {kept}");
                return Err(Problem::new(&path, cause));
            }

            if hash(&original)? != *before {
                return Err(Problem::new(
                    &original,
                    "this saved original is missing or damaged, so nothing was restored",
                ));
            }
            restores.push(Restore { original, path });
        }
        Ok(restores)
    }

    fn roll_back(&mut self, past: &Past, restores: Vec<Restore>) -> Result<Vec<PathBuf>, Problem> {
        // These go first, since they may be what has filled the disk.
        for leftover in past.files().map(|path| staged(&path)).filter(|path| path.exists()) {
            self.change(&leftover, || fs::remove_file(&leftover))?;
        }

        let mut sites = vec![(past.home.clone(), past.number)];
        sites.extend(other_sites(past));
        for (site, number) in &sites {
            if !restores.is_empty() && !repair_marker::is_unfinished(site) {
                self.mark(site, *number)?;
            }
        }

        for Restore { original, path } in &restores {
            self.change(path, || put_back(original, path))?;
        }
        make_durable(restores.iter().map(|restore| paths::folder_of(&restore.path)))?;

        for (site, number) in sites.into_iter().rev() {
            self.forget(&site, number)?;
            if unfinished(&site)? == Some(number) {
                self.unmark(&site)?;
            }
        }
        Ok(restores.into_iter().map(|restore| restore.path).collect())
    }

    /// The journal goes first, so that none is ever left without its originals.
    fn forget(&mut self, site: &Path, number: u64) -> Result<(), Problem> {
        let folder = record::folder(site, number);
        self.change(&folder, || unless_absent(fs::remove_file(record::path(site, number))))?;
        self.change(&folder, || unless_absent(fs::remove_dir_all(&folder)))
    }
}

/// The sites that still point to a repair, and its number at each. One may since have been deleted, or be a colleague's.
fn other_sites(past: &Past) -> Vec<(PathBuf, u64)> {
    let mut sites = Vec::new();
    for address in &past.journal.sites {
        if let Ok(site) = address.root.under(&past.home).canonicalize()
            && let Ok(Some(pointed)) = Past::read(&site, address.number)
            && (&pointed.home, pointed.number) == (&past.home, past.number)
            && site != past.home
            && disk::is_writable(&site.join(FOLDER))
        {
            sites.push((site, address.number));
        }
    }
    sites
}

/// A rename needs no free space. Across file systems there must be a copy first.
fn put_back(original: &Path, path: &Path) -> std::io::Result<()> {
    if fs::rename(original, path).is_ok() {
        return Ok(());
    }

    let copy = staged(path);
    fs::copy(original, &copy)?;
    flush(&copy)?;
    fs::rename(&copy, path)
}
