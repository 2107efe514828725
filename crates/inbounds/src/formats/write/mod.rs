//! Writes a binary label file again with some labels changed, and every other value and its metadata as they were.
//!
//! Each writer gives the number of values that changed. If that is 0, what it wrote is to be thrown away.

pub mod array;
pub mod mask;
#[cfg(feature = "parquet")]
pub mod parquet;
mod png;
mod tiff;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;

use crate::finding::Problem;

/// Where a file is written.
pub trait Output: Write + Seek + Send {}

impl<T: Write + Seek + Send> Output for T {}

/// An output that keeps nothing, for a preview.
#[derive(Default)]
pub struct Discard {
    position: u64,
    length: u64,
}

impl Write for Discard {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.position += bytes.len() as u64;
        self.length = self.length.max(self.position);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for Discard {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position = match to {
            SeekFrom::Start(offset) => offset,
            SeekFrom::End(distance) => self.length.saturating_add_signed(distance),
            SeekFrom::Current(distance) => self.position.saturating_add_signed(distance),
        };
        Ok(self.position)
    }
}

/// The labels that change.
#[derive(Clone, Default)]
pub struct Moves {
    pub new: BTreeMap<i64, i64>,
    /// Values that stay in use somewhere in the dataset. A class that joins one takes its colour.
    pub staying: BTreeSet<i64>,
}

impl Moves {
    pub fn after(&self, value: i64) -> i64 {
        self.new.get(&value).copied().unwrap_or(value)
    }

    /// A table with an entry for each of 256 values, once every entry has followed its value.
    fn rearranged<T: Copy>(&self, entries: &[T], filler: impl Fn(u8) -> T) -> Vec<T> {
        let mut moved = entries.to_vec();
        moved.extend((0..=u8::MAX).skip(entries.len()).map(filler));

        for (old, new) in self.new.iter().rev() {
            if let (Ok(from), Ok(to)) = (u8::try_from(*old), u8::try_from(*new))
                && let Some(entry) = entries.get(usize::from(from))
                && !self.staying.contains(new)
            {
                moved[usize::from(to)] = *entry;
            }
        }
        moved
    }
}

/// For a sound file in a form that no writer here produces.
pub fn not_editable(path: &Path, form: impl Display) -> Problem {
    Problem::new(path, format!("it is sound, but fix cannot edit {form}"))
}

fn does_not_fit(path: &Path, value: i64) -> Problem {
    Problem::new(path, format!("its type of number cannot hold the new value {value}; save it with a wider type first"))
}
