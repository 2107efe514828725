//! Takes a plan's sources through listing, reading and merging. A part may be read here or by an executor's worker.

use serde::{Deserialize, Serialize};

use super::{Item, Scanner, Tally, listing};
use crate::plan::{Format, Source};
use crate::util::{paths, words};

const PARTS_PER_SOURCE: usize = 64;
const MOST_FILES_PER_PART: usize = 4_096;

/// Some of one source's files.
#[derive(Serialize, Deserialize)]
pub struct Part {
    pub source: usize,
    pub format: Format,
    pub items: Vec<Item>,
    /// The position of the first item in the source's listing.
    pub first: u64,
    /// Whether the source has no other file.
    pub alone: bool,
}

#[derive(Clone, Copy)]
pub enum PartSize {
    WholeSource,
    #[cfg_attr(not(feature = "internals"), expect(dead_code, reason = "only the Python package has an executor"))]
    ForWorkers,
}

#[derive(Default)]
pub struct Driver {
    /// One for each source that has been listed.
    tallies: Vec<Tally>,
    /// How many files the last of those has, and the ones that have not been handed out.
    listed: usize,
    waiting: std::vec::IntoIter<Item>,
}

impl Driver {
    /// The next files to read. Their tally must be given to `merge`.
    pub fn next_part(&mut self, sources: &[Source], scanner: &Scanner, size: PartSize) -> Option<Part> {
        while self.waiting.as_slice().is_empty() {
            let files = &sources.get(self.tallies.len())?.files;
            scanner.progress.set_message(words::printable(&paths::shown(files.path())));

            let (items, noticed) = listing::list(files, scanner);
            self.listed = items.len();
            self.waiting = items.into_iter();
            self.tallies.push(noticed);
        }

        let count = match size {
            PartSize::WholeSource => self.listed,
            PartSize::ForWorkers => (self.listed / PARTS_PER_SOURCE).clamp(1, MOST_FILES_PER_PART),
        };
        let source = self.tallies.len() - 1;
        let first = (self.listed - self.waiting.len()) as u64;
        let items = self.waiting.by_ref().take(count).collect();
        Some(Part { source, format: sources[source].format.clone(), items, first, alone: self.listed == 1 })
    }

    /// Adds a part's tally to its source's. Gives `None` if no part of that source was handed out.
    pub fn merge(&mut self, source: usize, tally: Tally) -> Option<()> {
        self.tallies.get_mut(source)?.merge(tally);
        Some(())
    }

    pub fn read_here(&mut self, part: &Part, scanner: &Scanner) {
        self.merge(part.source, scanner.scan(part));
    }

    /// Reads whatever was not handed out, and gives a tally for each source.
    pub fn finish(mut self, sources: &[Source], scanner: &Scanner) -> Vec<Tally> {
        while let Some(part) = self.next_part(sources, scanner, PartSize::WholeSource) {
            self.read_here(&part, scanner);
        }

        scanner.progress.finish_and_clear();
        self.tallies
    }
}
