//! Takes a stored value through a loader's steps to its index.

use std::collections::BTreeMap;

use crate::plan::{Outcome, Step, Wanted, WantedName, silent};
use crate::scan::{Category, Tally};

const VOID: i64 = 255;

/// Category ids to indices. `None` leaves a category out.
type Table = BTreeMap<i64, Option<i64>>;

pub struct Route<'a> {
    steps: &'a [Step],
    tally: &'a Tally,
    /// For each step that depends on the file's categories, the table that it comes to.
    tables: Vec<Table>,
}

/// The step that has no index for a value, and what the framework does then.
pub struct Unmapped<'a> {
    pub step: &'a Step,
    pub outcome: Outcome,
}

impl<'a> Route<'a> {
    pub fn new(steps: &'a [Step], tally: &'a Tally) -> Self {
        let tables = steps.iter().map(|step| table_of(step, &tally.categories)).collect();
        Self { steps, tally, tables }
    }

    /// `None` for a value that is left out on purpose.
    pub fn follow(&self, mut value: i64) -> Result<Option<i64>, Unmapped<'a>> {
        for (step, table) in self.steps.iter().zip(&self.tables) {
            match self.take(step, table, value) {
                Ok(Some(next)) => value = next,
                Ok(None) => return Ok(None),
                Err(outcome) => return Err(Unmapped { step, outcome }),
            }
        }
        Ok(Some(value))
    }

    fn take(&self, step: &Step, table: &Table, value: i64) -> Result<Option<i64>, Outcome> {
        let look_up = |table: &Table, missing: &Outcome| table.get(&value).copied().ok_or_else(|| missing.clone());

        match step {
            Step::Table { entries, missing, .. } => look_up(entries, missing),

            // The categories may lie in the part of the file that could not be read.
            Step::SortedCategories { .. } | Step::ListedCategories { .. } | Step::NamedCategories(_)
                if table.is_empty() && !self.tally.is_complete() =>
            {
                Ok(None)
            }
            Step::SortedCategories { missing, .. } | Step::ListedCategories { missing, .. } => look_up(table, missing),
            Step::NamedCategories(wanted) => match table.get(&value) {
                Some(Some(index)) => Ok(Some(*index)),
                Some(None) if !wanted.by_default && wanted.unmatched(&self.tally.categories).is_empty() => Ok(None),
                _ => Err(silent("these boxes are dropped without a message")),
            },

            Step::Replace(table) => Ok(Some(table.get(&value).copied().unwrap_or(value))),
            Step::ReduceZero(_) if value == 0 || value == VOID => Ok(Some(VOID)),
            Step::ReduceZero(_) => Ok(Some(value.saturating_sub(1))),
            Step::Offset(offset) => Ok(Some(value.saturating_add(*offset))),
            Step::LowestByte => Ok(Some(value & 0xff)),
            Step::Merged => Ok(Some(value.min(0))),
            Step::Constant(constant) => Ok(Some(*constant)),
        }
    }
}

fn table_of(step: &Step, categories: &[Category]) -> Table {
    match step {
        Step::SortedCategories { left_out, .. } => {
            let mut kept: Vec<_> = categories.iter().map(|category| category.id).collect();
            kept.retain(|id| !left_out.contains(id));
            kept.sort_unstable();
            by_position(categories, kept)
        }
        Step::NamedCategories(wanted) => {
            let kept = categories.iter().filter(|category| wanted.includes(&category.name));
            by_position(categories, kept.map(|category| category.id).collect())
        }
        Step::ListedCategories { names, .. } => {
            let mut table = Table::new();
            for category in categories {
                let position = names.iter().position(|name| *name == category.name);
                table.insert(category.id, position.map(|position| position as i64));
            }
            table
        }
        _ => Table::new(),
    }
}

/// A repeated id takes two positions and maps to the later one.
fn by_position(categories: &[Category], kept: Vec<i64>) -> Table {
    let mut table: Table = categories.iter().map(|category| (category.id, None)).collect();
    for (position, id) in kept.into_iter().enumerate() {
        table.insert(id, Some(position as i64));
    }
    table
}

impl Wanted {
    fn selects(&self, wanted: &WantedName, name: &str) -> bool {
        wanted.name == name || (self.as_substrings && wanted.name.contains(name))
    }

    fn includes(&self, name: &str) -> bool {
        self.names.is_empty() || self.names.iter().any(|wanted| self.selects(wanted, name))
    }

    /// The wanted names that no category has.
    pub fn unmatched(&self, categories: &[Category]) -> Vec<&WantedName> {
        let is_matched = |wanted| categories.iter().any(|category| self.selects(wanted, &category.name));
        self.names.iter().filter(|wanted| !is_matched(wanted)).collect()
    }
}
