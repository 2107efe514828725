//! Which indices are valid, and what the others do to the run.

use std::ops::RangeInclusive;

use super::{Outcome, Setting, silent};
use crate::config::Node;
use crate::util::words::counted;

/// The size of a head or a table, and the setting that gives it.
#[derive(Clone)]
pub struct ClassCount {
    pub size: i64,
    pub setting: Setting,
}

impl ClassCount {
    pub fn new(size: i64, setting: Setting) -> Self {
        Self { size, setting }
    }

    /// `None` unless the node is an integer.
    pub fn of(key: &str, node: &Node) -> Option<Self> {
        Some(Self::new(node.int()?, Setting::of(key, node)))
    }
}

/// Indices from 0 up to `size` are valid.
#[derive(Clone)]
pub struct Limit {
    pub size: i64,
    /// What has that size: "a head with 3 outputs".
    pub holder: String,
    pub setting: Setting,
    pub is_head: bool,
    pub ignored: Vec<i64>,
    /// What an invalid index does, unless a zone says otherwise.
    pub beyond: Outcome,
    /// The first zone that holds an index applies.
    pub zones: Vec<Zone>,
    /// Applied by the loader to every split, so that what it rejects reaches no later limit.
    pub gate: bool,
    pub evaluation_only: bool,
}

/// Indices with an outcome of their own.
#[derive(Clone)]
pub struct Zone {
    pub indices: RangeInclusive<i64>,
    pub outcome: Outcome,
}

impl Limit {
    pub fn new(count: ClassCount, holder: String, beyond: Outcome) -> Self {
        Self {
            size: count.size,
            holder,
            setting: count.setting,
            is_head: false,
            ignored: Vec::new(),
            beyond,
            zones: Vec::new(),
            gate: false,
            evaluation_only: false,
        }
    }

    pub fn head(count: ClassCount, beyond: Outcome) -> Self {
        let holder = format!("a head with {}", counted(count.size.max(0) as u64, "class"));
        Self { is_head: true, ..Self::new(count, holder, beyond) }
    }

    pub fn zone(mut self, indices: RangeInclusive<i64>, outcome: Outcome) -> Self {
        self.zones.push(Zone { indices, outcome });
        self
    }

    /// The common trap in which the index just past the last class is the background.
    pub fn background_at_size(self) -> Self {
        let size = self.size;
        self.zone(size..=size, silent(format!("index {size} is the background, so these objects are never learnt")))
    }

    pub fn ignoring(mut self, index: i64) -> Self {
        self.ignored.push(index);
        self
    }
}
