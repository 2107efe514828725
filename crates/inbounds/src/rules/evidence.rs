//! Each tallied label, taken through its source's steps and held against its field's limits.

use std::collections::{BTreeMap, BTreeSet};

use crate::finding::SourceId;
use crate::plan::{Field, Limit, Outcome, Plan, Skip, Source, Step, Wanted, silent};
use crate::scan::{Category, Key, Stat, Tally};

pub struct Evidence<'a> {
    pub plan: &'a Plan,
    pub views: Vec<View<'a>>,
    /// Sources that training never opens.
    pub dormant: Vec<View<'a>>,
}

pub struct View<'a> {
    pub position: SourceId,
    pub source: &'a Source,
    pub field: &'a Field,
    pub tally: &'a Tally,
    /// In ascending order of stored value.
    pub labels: Vec<Label<'a>>,
    /// For each step that depends on the file's categories, the table that it comes to.
    tables: Vec<BTreeMap<i64, Option<i64>>>,
}

pub struct Label<'a> {
    pub key: Key,
    pub stat: &'a Stat,
    /// `None` if it is left out or has no index.
    pub index: Option<i64>,
    pub fault: Option<Fault<'a>>,
}

pub enum Fault<'a> {
    Beyond(&'a Limit, Outcome),
    Unmapped(&'a Step, Outcome),
}

impl Fault<'_> {
    pub fn outcome(&self) -> &Outcome {
        let (Self::Beyond(_, outcome) | Self::Unmapped(_, outcome)) = self;
        outcome
    }
}

impl Label<'_> {
    /// Whether it is meant to be learnt, though its row or image may be dropped by mistake.
    pub fn is_meant(&self) -> bool {
        matches!(self.key.skip, None | Some(Skip::DroppedImage | Skip::DroppedRow | Skip::MissingFile))
    }
}

impl<'a> Evidence<'a> {
    pub fn new(plan: &'a Plan, tallies: &'a [Tally]) -> Self {
        let views = plan.sources.iter().zip(tallies).enumerate();
        let views = views
            .map(|(position, (source, tally))| View::new(SourceId(position), source, plan.field(source.field), tally));
        let (dormant, views) = views.partition(|view| view.source.dormant);
        Self { plan, views, dormant }
    }

    /// Every view, the dormant ones last.
    pub fn all_views(&self) -> impl Iterator<Item = &View<'a>> {
        self.views.iter().chain(&self.dormant)
    }

    /// Each field with the views that feed it.
    pub fn by_field(&self) -> impl Iterator<Item = (&'a Field, Vec<&View<'a>>)> {
        let views_of = |id| self.views.iter().filter(|view| view.source.field == id).collect::<Vec<_>>();
        self.plan.field_ids().map(move |id| (self.plan.field(id), views_of(id))).filter(|(_, views)| !views.is_empty())
    }

    /// The same for classes alone, and only where every label was read and kept.
    pub fn complete_classes(&self) -> impl Iterator<Item = (&'a Field, Vec<&View<'a>>)> {
        self.by_field().filter(|(field, views)| {
            field.is_class && views.iter().all(|view| view.is_complete() && view.tally.elided() == 0)
        })
    }
}

impl Wanted {
    pub fn includes(&self, name: &str) -> bool {
        self.names.is_empty()
            || self.names.iter().any(|wanted| wanted.name == name || (self.as_substrings && wanted.name.contains(name)))
    }

    /// The wanted names that no category has.
    pub fn unmatched(&self, categories: &[Category]) -> Vec<usize> {
        let matched = |name: &String| {
            categories
                .iter()
                .any(|category| category.name == *name || (self.as_substrings && name.contains(&category.name)))
        };
        (0..self.names.len()).filter(|position| !matched(&self.names[*position].name)).collect()
    }
}

fn table_of(step: &Step, categories: &[Category]) -> BTreeMap<i64, Option<i64>> {
    let mut table: BTreeMap<_, _> = categories.iter().map(|category| (category.id, None)).collect();
    let mut kept: Vec<_> = match step {
        Step::SortedCategories { left_out, .. } => {
            categories.iter().map(|category| category.id).filter(|id| !left_out.contains(id)).collect()
        }
        Step::NamedCategories(wanted) => {
            categories.iter().filter(|category| wanted.includes(&category.name)).map(|category| category.id).collect()
        }
        Step::ListedCategories { names, .. } => {
            let position =
                |category: &Category| names.iter().position(|name| *name == category.name).map(|at| at as i64);
            return categories.iter().map(|category| (category.id, position(category))).collect();
        }
        _ => return BTreeMap::new(),
    };
    if let Step::SortedCategories { .. } = step {
        kept.sort_unstable();
    }
    // A repeated id takes two positions and maps to the later one.
    table.extend(kept.into_iter().zip((0..).map(Some)));
    table
}

impl<'a> View<'a> {
    fn new(position: SourceId, source: &'a Source, field: &'a Field, tally: &'a Tally) -> Self {
        let tables = source.steps.iter().map(|step| table_of(step, &tally.categories)).collect();
        let mut view = Self { position, source, field, tally, labels: Vec::new(), tables };
        view.labels = tally.labels.iter().map(|(key, stat)| view.label(*key, stat)).collect();
        view.labels.sort_unstable_by_key(|label| label.key);
        view
    }

    fn label(&self, key: Key, stat: &'a Stat) -> Label<'a> {
        let looked_up = key.skip.is_none_or(|skip| self.source.late_skips.contains(&skip));
        match self.through_steps(key.seen) {
            Ok(index) => Label {
                key,
                stat,
                index,
                fault: index.filter(|_| key.skip.is_none()).and_then(|index| self.judge(index)),
            },
            Err(fault) => Label { key, stat, index: None, fault: looked_up.then_some(fault) },
        }
    }

    pub fn index_of(&self, stored: i64) -> Option<i64> {
        self.through_steps(stored).ok().flatten()
    }

    /// Whether all its labels were read.
    pub fn is_complete(&self) -> bool {
        !self.tally.defects.keys().any(|defect| defect.hides_labels())
    }

    fn through_steps(&self, mut value: i64) -> Result<Option<i64>, Fault<'a>> {
        for (step, table) in self.source.steps.iter().zip(&self.tables) {
            let unmapped = |outcome: &Outcome| Fault::Unmapped(step, outcome.clone());
            let next = match step {
                Step::Table { entries, missing, .. } => *entries.get(&value).ok_or_else(|| unmapped(missing))?,
                // The categories may lie in the part of the file that could not be read.
                Step::SortedCategories { .. } | Step::ListedCategories { .. } | Step::NamedCategories(_)
                    if table.is_empty() && !self.is_complete() =>
                {
                    None
                }
                Step::SortedCategories { missing, .. } | Step::ListedCategories { missing, .. } => {
                    *table.get(&value).ok_or_else(|| unmapped(missing))?
                }
                Step::NamedCategories(wanted) => match table.get(&value) {
                    Some(Some(index)) => Some(*index),
                    Some(None) if !wanted.by_default && wanted.unmatched(&self.tally.categories).is_empty() => None,
                    _ => return Err(unmapped(&silent("these boxes are dropped without a message"))),
                },
                Step::Replace(table) => Some(table.get(&value).copied().unwrap_or(value)),
                Step::ReduceZero(_) => Some(if value == 0 || value == 255 { 255 } else { value.saturating_sub(1) }),
                Step::Offset(offset) => Some(value.saturating_add(*offset)),
                Step::LowestByte => Some(value & 255),
                Step::Merged => Some(value.min(0)),
                Step::Constant(constant) => Some(*constant),
            };
            let Some(next) = next else { return Ok(None) };
            value = next;
        }
        Ok(Some(value))
    }

    pub fn judge(&self, index: i64) -> Option<Fault<'a>> {
        let mut worst: Option<Fault> = None;
        for limit in self.field.limits.iter().filter(|limit| !(limit.evaluation_only && self.source.trains)) {
            let zone = limit.zones.iter().find(|zone| zone.indices.contains(&index)).map(|zone| &zone.outcome);
            let (inside, ignored) = ((0..limit.size).contains(&index), limit.ignored.contains(&index));
            let outcome = match zone {
                Some(outcome) if limit.gate => return Some(Fault::Beyond(limit, outcome.clone())),
                Some(outcome) if self.source.has_loss => outcome.clone(),
                _ if inside || ignored => continue,
                _ if limit.gate => return Some(Fault::Beyond(limit, limit.beyond.clone())),
                _ if self.source.has_loss => limit.beyond.clone(),
                _ => silent("evaluation raises nothing, but the model can never predict it, so the score is wrong"),
            };
            if worst.as_ref().is_none_or(|fault| fault.outcome().effect < outcome.effect) {
                worst = Some(Fault::Beyond(limit, outcome));
            }
        }
        worst
    }

    /// The name of a stored value: the data's own, else the config's.
    pub fn name_of(&self, stored: i64, index: Option<i64>) -> Option<&'a str> {
        let declared =
            self.tally.categories.iter().rev().find(|category| category.id == stored).map(|category| &category.name);
        declared
            .or_else(|| self.field.names.get(usize::try_from(index?).ok()?))
            .map(String::as_str)
            .filter(|name| !name.is_empty())
    }

    /// The names of the file's categories, in the order of their ids.
    pub fn names_by_id(&self) -> Vec<&'a str> {
        let mut categories: Vec<_> = self.tally.categories.iter().collect();
        categories.sort_by_key(|category| category.id);
        categories.into_iter().map(|category| category.name.as_str()).collect()
    }

    /// The stored values that are meant to be learnt, without the ignored ones.
    pub fn used(&self) -> BTreeSet<i64> {
        let counts = |label: &&Label| label.is_meant() && !label.index.is_some_and(|index| self.field.ignores(index));
        self.labels.iter().filter(counts).map(|label| label.key.stored).collect()
    }

    /// How many labels reach the model at each index, ignored ones aside.
    pub fn counts(&self) -> BTreeMap<i64, u64> {
        let mut counts = BTreeMap::new();
        for label in self.labels.iter().filter(|label| label.key.skip.is_none()) {
            if let Some(index) = label.index.filter(|index| !self.field.ignores(*index)) {
                *counts.entry(index).or_default() += label.stat.count;
            }
        }
        counts
    }

    /// The classes that exist by declaration: each index with its name.
    pub fn declared(&self) -> BTreeMap<i64, &'a str> {
        let listed = self
            .tally
            .categories
            .iter()
            .filter_map(|category| Some((self.index_of(category.id)?, category.name.as_str())));
        let own: BTreeMap<_, _> = listed.collect();
        if own.is_empty() { (0..).zip(self.field.names.iter().map(String::as_str)).collect() } else { own }
    }
}
