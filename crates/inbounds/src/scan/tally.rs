//! What a scan has seen. Tallies merge in any grouping to the same result, so threads and machines share one path.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::path::PathBuf;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::finding::{Milestone, Place, Span};
use crate::plan::{Defect, Skip};
use crate::util::limits;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key {
    pub stored: i64,
    /// What the loader makes of it, which differs only for masks.
    pub seen: i64,
    pub skip: Option<Skip>,
}

/// Few keys share a stored value, and a key is hashed for every label.
impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.stored.hash(state);
    }
}

impl Key {
    pub fn new(stored: i64, skip: Option<Skip>) -> Self {
        Self { stored, seen: stored, skip }
    }
}

/// A position in a file that has no lines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Within {
    #[default]
    Text,
    Pixel(u32, u32),
    Row(u64),
    Element(u64),
}

impl Within {
    /// Where it lies in a file that may be read in pieces.
    pub fn position(self) -> u64 {
        match self {
            Self::Row(position) | Self::Element(position) => position,
            Self::Text | Self::Pixel(..) => 0,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Example {
    /// The file's position in the listing, which with the span orders examples.
    pub file: u64,
    pub path: PathBuf,
    pub span: Option<Span>,
    pub within: Within,
    pub image: Option<PathBuf>,
    /// Left, top, width and height, as fractions of the image.
    pub bbox: Option<[f32; 4]>,
    pub detail: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stat {
    pub count: u64,
    /// How many images or files hold it.
    pub samples: u64,
    pub examples: Vec<Example>,
    /// For a defect, the lowest label values that it concerns.
    pub values: BTreeSet<i64>,
    /// One more than the last file in which it was seen.
    #[serde(skip)]
    pub(super) seen_in: u64,
}

/// A class that the data itself declares.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Category {
    pub id: i64,
    pub name: String,
    pub path: PathBuf,
    pub id_span: Option<Span>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    #[serde(with = "pairs")]
    pub labels: FxHashMap<Key, Stat>,
    /// Every label read, including those whose values were too many to keep.
    pub total: u64,
    pub defects: BTreeMap<Defect, Stat>,
    pub categories: Vec<Category>,
    pub files: u64,
    pub images: u64,
    pub dropped_images: u64,
    /// Hashes of the images' bytes, with `--deep`.
    pub digests: Vec<([u8; 16], PathBuf)>,
    pub milestones: Vec<Milestone>,
    /// Stored values that are known to fit. Where labels are many, only the others are located.
    pub sound: Range<i64>,
    /// The position of the file, if this is only a share of one.
    pub share_of: Option<u64>,
    /// Whether a file turned out to have been cut inside a row. Its tally is then void.
    pub is_unaligned: bool,
}

/// How many examples are kept of each label. It falls as labels multiply and never grows, which keeps merging order-free.
#[derive(Clone, Copy)]
pub struct Quota {
    pub sound: usize,
    pub suspect: usize,
}

impl Quota {
    /// `suspects` are those of the `distinct` labels that are not known to fit.
    pub fn new(distinct: usize, suspects: usize) -> Self {
        let share = |labels: usize| (40_000 / labels.max(1)).min(limits::LOCATIONS);
        Self { sound: share(distinct), suspect: share(suspects).max(1) }
    }

    pub fn of(self, stored: i64, sound: &Range<i64>) -> usize {
        if sound.contains(&stored) { self.sound } else { self.suspect }
    }
}

impl Stat {
    pub(super) fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.samples += other.samples;
        self.examples.extend(other.examples);
        self.values.extend(other.values);
    }

    #[inline]
    pub(super) fn settle(&mut self, most: usize) {
        self.examples.sort_by_key(|example| (example.file, example.span, example.within.position()));
        self.examples.truncate(most);
        self.examples.shrink_to_fit();
        while self.values.len() > limits::LOCATIONS {
            self.values.pop_last();
        }
    }
}

impl Tally {
    pub fn merge(&mut self, other: Self) {
        let mixes_labels = !self.labels.is_empty() && !other.labels.is_empty();
        if self.labels.is_empty() {
            self.labels = other.labels;
        } else {
            other.labels.into_iter().for_each(|(key, stat)| self.labels.entry(key).or_default().merge(stat));
        }
        other.defects.into_iter().for_each(|(defect, stat)| self.defects.entry(defect).or_default().merge(stat));
        self.total += other.total;
        self.files += other.files;
        self.images += other.images;
        self.dropped_images += other.dropped_images;
        self.categories.extend(other.categories);
        self.digests.extend(other.digests);
        self.milestones.extend(other.milestones);
        self.is_unaligned |= other.is_unaligned;
        if self.sound.is_empty() {
            self.sound = other.sound;
        }

        // A vocabulary passes through several merges with nothing, and is slow to go over.
        if mixes_labels { self.settle() } else { self.settle_defects() }
    }

    /// Makes the merged tallies of one file's pieces into what one reading of it gives.
    pub(super) fn fuse(&mut self, examples: usize) {
        for stat in self.labels.values_mut().chain(self.defects.values_mut()) {
            stat.samples = 1;
            stat.examples.truncate(examples);
        }
        if let Some(unreadable) = self.defects.get_mut(&Defect::Unreadable) {
            unreadable.count = 1;
            unreadable.examples.truncate(1);
        }
        self.files = self.files.min(1);
    }

    /// Applies the caps, keeping the earliest examples and the most extreme values.
    pub fn settle(&mut self) {
        if self.labels.len() > limits::DISTINCT_LABELS {
            let (below, beyond) = self.labels.keys().partition(|key| key.stored < self.sound.end);
            for middle in [below, beyond].into_iter().filter_map(middle_of) {
                self.labels.retain(|key, _| !middle.contains(key));
            }
        }

        let quota = Quota::new(self.labels.len(), self.suspects());
        for (key, stat) in &mut self.labels {
            stat.settle(quota.of(key.stored, &self.sound));
        }
        self.settle_defects();
    }

    fn settle_defects(&mut self) {
        self.defects.values_mut().for_each(|stat| stat.settle(limits::LOCATIONS));
    }

    /// How many distinct labels are not known to fit.
    pub(super) fn suspects(&self) -> usize {
        self.labels.keys().filter(|key| !self.sound.contains(&key.stored)).count()
    }

    /// Whether every label was read.
    pub fn is_complete(&self) -> bool {
        !self.defects.keys().any(|defect| defect.hides_labels())
    }

    /// How many labels have values that were not kept.
    pub fn elided(&self) -> u64 {
        if self.labels.len() < limits::DISTINCT_LABELS {
            return 0;
        }
        self.total - self.labels.values().map(|stat| stat.count).sum::<u64>()
    }

    pub fn place(&self, path: &std::path::Path, span: Option<Span>) -> Place {
        let earlier = self.milestones.partition_point(|known| known.offset <= span.map_or(0, |span| span.start));
        let milestone = earlier.checked_sub(1).map(|last| self.milestones[last]).unwrap_or_default();
        Place { span, milestone, ..Place::file(path) }
    }

    pub fn place_of(&self, example: &Example) -> Place {
        let within = match example.within {
            Within::Text => None,
            Within::Pixel(x, y) => Some(format!("pixel x={x}, y={y}")),
            Within::Row(row) => Some(format!("row {row}, counted from 0")),
            Within::Element(element) => Some(format!("element {element}, counted from 0")),
        };
        let row = if let Within::Row(row) = example.within { Some(row) } else { None };
        Place { within, row, ..self.place(&example.path, example.span) }
    }
}

/// The keys to leave out, if they are too many.
fn middle_of(mut keys: Vec<Key>) -> Option<Range<Key>> {
    if keys.len() <= limits::DISTINCT_LABELS {
        return None;
    }

    let (half, count) = (limits::DISTINCT_LABELS / 2, keys.len());
    Some(*keys.select_nth_unstable(half).1..*keys.select_nth_unstable(count - half).1)
}

/// JSON has no maps with structured keys.
mod pairs {
    use super::*;

    pub fn serialize<S: serde::Serializer>(map: &FxHashMap<Key, Stat>, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(map)
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<FxHashMap<Key, Stat>, D::Error> {
        Ok(Vec::deserialize(deserializer)?.into_iter().collect())
    }
}
