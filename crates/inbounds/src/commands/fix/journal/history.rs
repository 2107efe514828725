//! The repairs that are still in place.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::disk::hash;
use super::record::{self, Entry, Journal, Map};
use crate::finding::Problem;
use crate::storage::list;
use crate::util::paths;

/// A repair, at its home.
pub struct Past {
    pub(super) home: PathBuf,
    pub(super) number: u64,
    pub(super) journal: Journal,
}

/// The numbers that are taken at a site.
pub(super) fn numbers(site: &Path) -> BTreeSet<u64> {
    let folders = list::children(&record::repairs_folder(site));
    folders.iter().filter_map(|folder| paths::name(folder).parse().ok()).collect()
}

impl Past {
    /// The repair that a site's journal holds or points to, unless it has been undone.
    pub(super) fn read(site: &Path, number: u64) -> Result<Option<Self>, Problem> {
        let Some(journal) = record::read(site, number)? else { return Ok(None) };
        let Some(address) = &journal.home else { return Ok(Some(Self { home: site.to_owned(), number, journal })) };

        let Ok(home) = address.root.under(site).canonicalize() else { return Ok(None) };
        let kept = record::read(&home, address.number)?.filter(|kept| kept.made == journal.made && kept.home.is_none());
        Ok(kept.map(|journal| Self { home, number: address.number, journal }))
    }

    /// The repairs that a site knows of.
    pub fn all_at(site: &Path) -> Result<Vec<Self>, Problem> {
        numbers(site).into_iter().filter_map(|number| Self::read(site, number).transpose()).collect()
    }

    /// Later repairs have greater keys.
    pub fn order(&self) -> (u64, u64) {
        (self.journal.made, self.number)
    }

    pub fn folder(&self) -> PathBuf {
        record::folder(&self.home, self.number)
    }

    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.journal.files.iter().map(|entry| entry.path.under(&self.home))
    }

    /// What `fix` was given. Version 1 did not record that, and its home was the working directory.
    pub fn subject(&self) -> Option<PathBuf> {
        match &self.journal.subject {
            Some(subject) => Some(subject.under(&self.home)),
            None => (self.journal.version == 1).then(|| self.home.clone()),
        }
    }

    pub fn has_renumbered(&self) -> bool {
        self.journal.maps.iter().any(|map| !map.is_empty())
    }

    fn maps_of<'a>(&'a self, entry: &Entry) -> impl Iterator<Item = &'a Map> {
        entry.maps.iter().filter_map(|position| self.journal.maps.get(*position)).filter(|map| !map.is_empty())
    }
}

/// What has been done to the files below some folders.
pub struct History {
    /// Oldest first.
    repairs: Vec<Past>,
    /// For each file, the positions of the repairs that covered it and of its entry in each.
    files: HashMap<PathBuf, Vec<(usize, usize)>>,
}

/// Whether a file has been through a renumbering.
#[derive(PartialEq)]
pub enum Earlier {
    Never,
    Applied,
    /// It has, by the repair in this folder, but something else has written to it since.
    EditedSince(PathBuf),
}

impl History {
    pub fn of(folders: &BTreeSet<PathBuf>) -> Result<Self, Problem> {
        let mut distinct = BTreeMap::new();
        for folder in folders {
            for past in Past::all_at(folder)? {
                distinct.insert((past.order(), past.home.clone()), past);
            }
        }
        let repairs: Vec<_> = distinct.into_values().collect();

        let mut files: HashMap<_, Vec<_>> = HashMap::new();
        for (repair, past) in repairs.iter().enumerate() {
            for (entry, path) in past.files().enumerate() {
                files.entry(path).or_default().push((repair, entry));
            }
        }
        Ok(Self { repairs, files })
    }

    pub(super) fn latest_time(&self) -> u64 {
        self.repairs.last().map_or(0, |past| past.journal.made)
    }

    fn entries(&self, file: &Path) -> impl Iterator<Item = (&Past, &Entry)> {
        let positions = self.files.get(file).into_iter().flatten();
        positions.map(|&(repair, entry)| (&self.repairs[repair], &self.repairs[repair].journal.files[entry]))
    }

    /// Whether a renumbering has covered a file, whether or not it found anything to change there.
    pub fn has_renumbered(&self, file: &Path) -> bool {
        self.entries(file).any(|(past, entry)| past.maps_of(entry).next().is_some())
    }

    /// The last renumbering of any file in these files and folders.
    pub fn latest_map_within(&self, sources: &[PathBuf]) -> Option<&Map> {
        for past in self.repairs.iter().rev() {
            for (entry, path) in past.journal.files.iter().zip(past.files()) {
                if sources.iter().any(|source| path.starts_with(source))
                    && let Some(map) = past.maps_of(entry).last()
                {
                    return Some(map);
                }
            }
        }
        None
    }

    pub fn earlier(&self, file: &Path, is_same: impl Fn(&Map) -> bool) -> Result<Earlier, Problem> {
        let had_it = |(past, entry): &(&Past, &Entry)| entry.before.is_some() && past.maps_of(entry).any(&is_same);
        let since: Vec<_> = self.entries(file).skip_while(|covered| !had_it(covered)).collect();
        let Some((past, _)) = since.first() else { return Ok(Earlier::Never) };

        let now = hash(file)?;
        if since.iter().any(|(_, entry)| entry.after.contains(&now)) {
            return Ok(Earlier::Applied);
        }

        // An old copy was put back.
        if self.entries(file).any(|(_, entry)| entry.before.as_ref() == Some(&now)) {
            return Ok(Earlier::Never);
        }
        Ok(Earlier::EditedSince(past.folder()))
    }
}
