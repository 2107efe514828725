//! How a stored value becomes the index that the model sees.

use std::collections::BTreeMap;

use super::{Outcome, Setting};

/// One step on the way from a stored value to an index.
#[derive(Clone)]
pub enum Step {
    /// A fixed table, in which `None` leaves a class out on purpose. `switch` is the flag that turns it on.
    Table {
        title: String,
        entries: BTreeMap<i64, Option<i64>>,
        missing: Outcome,
        switch: Option<Setting>,
    },
    /// The position among the file's sorted category ids, without those left out.
    SortedCategories {
        left_out: Vec<i64>,
        missing: Outcome,
    },
    /// The position of the category's name in a list. Other categories are left out on purpose.
    ListedCategories {
        names: Vec<String>,
        missing: Outcome,
    },
    /// The position among the file's categories whose names are wanted, in the file's order.
    NamedCategories(Wanted),
    /// Values that are not listed pass unchanged.
    Replace(BTreeMap<i64, i64>),
    /// 0 becomes 255, 255 stays, and the rest drop by one. The setting is there if the user chose this.
    ReduceZero(Option<Setting>),
    Offset(i64),
    LowestByte,
    Constant(i64),
    /// Every id that is not negative becomes 0.
    Merged,
}

/// The category names that a config asks for.
#[derive(Clone)]
pub struct Wanted {
    pub names: Vec<WantedName>,
    /// The names were given as one string, so any part of it matches.
    pub as_substrings: bool,
    /// The names are the framework's own, because the config gives none.
    pub by_default: bool,
    pub setting: Setting,
    pub help: String,
}

#[derive(Clone)]
pub struct WantedName {
    pub name: String,
    pub setting: Setting,
}
