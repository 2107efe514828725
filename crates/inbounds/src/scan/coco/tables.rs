//! Compact side tables for the joins between annotations and images.

use std::borrow::Cow;
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::finding::{Defect, Span};
use crate::formats::coco::{Batch, Record};
use crate::scan::{Collector, Spot};
use crate::storage::json;
use crate::util::words::quoted;

pub struct ImageRow {
    offset: u64,
    name_start: u64,
    name_length: u16,
    /// Set once `size` comes from the image file.
    pub measured: bool,
    repeated_id: bool,
    pub size: [f32; 2],
    /// Annotations that reach the loader.
    pub annotations: u32,
    /// What the loader's image filter counts.
    pub weight: u32,
    /// One more than the position of its latest annotation in the pass's chain.
    pub latest: u32,
    /// A bit for each class and each box among its annotations, so that the chain is rarely walked.
    pub class_bits: u128,
    pub shape_bits: u64,
}

impl ImageRow {
    #[inline]
    pub fn size(&self) -> Option<[f32; 2]> {
        (self.size[0] > 0.0 && self.size[1] > 0.0).then_some(self.size)
    }

    pub fn spot(&self) -> Spot {
        Spot { span: Some(Span::at(self.offset)), ..Spot::default() }
    }
}

#[derive(Default)]
pub struct Images {
    pub rows: Vec<ImageRow>,
    /// As they are written in the file. Few are ever looked at, so each is decoded then.
    names: Vec<u8>,
    /// Ids usually count up by one from `first_id`. The first `counted` rows do, and need no lookup table.
    first_id: i64,
    counted: usize,
    others: FxHashMap<i64, u32>,
    name_hashes: Vec<u64>,
    /// Rows whose names would not work on every system.
    unportable: Vec<u32>,
}

impl Images {
    pub fn add(&mut self, record: &Record, batch: &Batch) {
        let position = self.rows.len();
        let written = &batch.bytes[record.name.range()];
        let name = &written[..written.len().min(u16::MAX.into())];

        let mut repeated_id = false;
        if let Some(id) = record.id.key() {
            self.first_id = if position == 0 { id } else { self.first_id };
            if self.counted == position && id.wrapping_sub(self.first_id) == position as i64 {
                self.counted += 1;
            } else {
                repeated_id = self.find(id).is_some();
                self.others.insert(id, position as u32);
            }
        }

        let unescaped = name.contains(&b'\\').then(|| json::unescaped(name));
        let meant = unescaped.as_deref().map_or(name, str::as_bytes);
        if meant.starts_with(b"/") || meant.iter().any(|byte| matches!(byte, b'\\' | b':')) {
            self.unportable.push(position as u32);
        }
        self.name_hashes.push(FxBuildHasher.hash_one(meant));

        self.rows.push(ImageRow {
            offset: record.span.in_file(batch.base).start,
            name_start: self.names.len() as u64,
            name_length: name.len() as u16,
            measured: false,
            repeated_id,
            size: record.size,
            annotations: 0,
            weight: 0,
            latest: 0,
            class_bits: 0,
            shape_bits: 0,
        });
        self.names.extend_from_slice(name);
    }

    /// Touches the rows that these annotations need. In a loop this short, the cache misses overlap.
    pub fn prefetch(&self, annotations: &[Record]) {
        let rows = annotations.iter().filter_map(|record| self.rows.get(self.find(record.image_id.key()?)?));
        std::hint::black_box(
            rows.fold(0, |all, row| all ^ row.class_bits as u32 ^ row.latest ^ u32::from(row.measured)),
        );
    }

    /// The last image with this id.
    #[inline]
    pub fn find(&self, id: i64) -> Option<usize> {
        let counted = usize::try_from(id.wrapping_sub(self.first_id)).ok().filter(|position| *position < self.counted);
        if self.others.is_empty() {
            counted
        } else {
            self.others.get(&id).map(|position| *position as usize).or(counted)
        }
    }

    pub fn name(&self, row: &ImageRow) -> Cow<'_, str> {
        json::unescaped(&self.names[row.name_start as usize..][..row.name_length.into()])
    }

    pub fn report(&self, collector: &mut Collector) {
        let mut suspects = self.repeated_hashes();
        let mut note = |defect: Defect, row: &ImageRow| {
            collector.defect_at(defect, None, || row.spot(), || quoted(&self.name(row)))
        };
        for (row, hash) in self.rows.iter().zip(&self.name_hashes) {
            let earlier = suspects.get_mut(hash).and_then(|earlier| earlier.replace(row));
            let repeated_name = earlier.is_some_and(|earlier| self.name(earlier) == self.name(row));
            for (found, defect) in [
                (row.repeated_id, Defect::DuplicateImageId),
                (row.name_length == 0, Defect::EmptyFileName),
                (repeated_name && row.name_length > 0, Defect::DuplicateFileName),
                (row.size().is_none(), Defect::InvalidImageSize),
                (row.annotations == 0, Defect::UnlabelledImage),
            ] {
                if found {
                    note(defect, row);
                }
            }
        }
        self.unportable.iter().for_each(|position| note(Defect::UnportablePath, &self.rows[*position as usize]));
    }

    /// The hashes that may occur twice. A bitmap finds them far faster than sorting or a set of all names would.
    fn repeated_hashes(&self) -> FxHashMap<u64, Option<&ImageRow>> {
        let words = (self.rows.len() / 2).next_power_of_two();
        let mut seen = vec![0_u64; words];
        let mut is_repeat = |hash: &&u64| {
            let (word, bits) = (
                &mut seen[(**hash >> 32) as usize & (words - 1)],
                1 << (**hash & 63) | 1 << (**hash >> 6 & 63) | 1 << (**hash >> 12 & 63),
            );
            std::mem::replace(word, *word | bits) & bits == bits
        };
        self.name_hashes.iter().filter(&mut is_repeat).map(|hash| (*hash, None)).collect()
    }
}

/// A set of ids that takes a bit for each where they are dense.
#[derive(Default)]
pub struct IdSet {
    words: FxHashMap<i64, u64>,
    /// The word last touched, which is kept out of the map.
    current: (i64, u64),
}

impl IdSet {
    /// Says whether the id was new.
    #[inline]
    pub fn insert(&mut self, id: i64) -> bool {
        if self.current.0 != id >> 6 {
            self.words.insert(self.current.0, self.current.1);
            self.current = (id >> 6, self.words.get(&(id >> 6)).copied().unwrap_or(0));
        }
        let before = self.current.1;
        self.current.1 |= 1 << (id & 63);
        before != self.current.1
    }
}
