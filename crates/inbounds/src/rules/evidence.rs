//! Each tallied label, taken through its source's steps and held against its field's limits.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::route::{Route, Unmapped};
use crate::finding::SourceId;
use crate::plan::{Column, Defect, Field, Format, Limit, Outcome, Plan, Skip, Source, Step, silent};
use crate::scan::{Key, Stat, Tally};

pub struct Evidence<'a> {
    pub plan: &'a Plan,
    pub views: Vec<View<'a>>,
    /// Sources that training never opens.
    pub dormant: Vec<View<'a>>,
}

/// One split's labels for one field.
pub struct View<'a> {
    pub position: SourceId,
    pub source: &'a Source,
    pub field: &'a Field,
    pub tally: &'a Tally,
    /// In ascending order of stored value.
    pub labels: Vec<Label<'a>>,
    route: Route<'a>,
    /// The names of the file's categories, by id. The last of a repeated id stands.
    names: FxHashMap<i64, &'a str>,
}

/// One stored value, however many records hold it.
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

impl<'a> Label<'a> {
    /// Whether it is meant to be learnt, though its row or image may be dropped by mistake.
    pub fn is_meant(&self) -> bool {
        matches!(self.key.skip, None | Some(Skip::DroppedImage | Skip::DroppedRow | Skip::MissingFile))
    }

    pub fn is_ignored_by(&self, field: &Field) -> bool {
        self.index.is_some_and(|index| field.ignores(index))
    }

    /// The limit that its index lies outside of.
    pub fn passed_limit(&self) -> Option<&'a Limit> {
        let Some(Fault::Beyond(limit, _)) = self.fault else { return None };
        let is_outside = !(0..limit.size).contains(&self.index?);
        is_outside.then_some(limit)
    }
}

/// One field, with the splits that feed it.
pub struct Feed<'v, 'a> {
    pub field: &'a Field,
    pub views: Vec<&'v View<'a>>,
}

impl Feed<'_, '_> {
    pub fn is_faultless(&self) -> bool {
        self.views.iter().flat_map(|view| &view.labels).all(|label| label.fault.is_none())
    }
}

impl<'a> Evidence<'a> {
    pub fn new(plan: &'a Plan, tallies: &'a [Tally]) -> Self {
        let mut evidence = Self { plan, views: Vec::new(), dormant: Vec::new() };
        for (position, (source, tally)) in plan.sources.iter().zip(tallies).enumerate() {
            let view = View::new(SourceId(position), source, plan.field(source.field), tally);
            if source.dormant { evidence.dormant.push(view) } else { evidence.views.push(view) }
        }
        evidence
    }

    /// Every view, the dormant ones last.
    pub fn all_views(&self) -> impl Iterator<Item = &View<'a>> {
        self.views.iter().chain(&self.dormant)
    }

    /// Each field that some split feeds.
    pub fn by_field(&self) -> Vec<Feed<'_, 'a>> {
        let mut feeds = Vec::new();
        for id in self.plan.field_ids() {
            let views: Vec<_> = self.views.iter().filter(|view| view.source.field == id).collect();
            if !views.is_empty() {
                feeds.push(Feed { field: self.plan.field(id), views });
            }
        }
        feeds
    }

    /// The same for classes alone, and only where every label was read and kept.
    pub fn complete_classes(&self) -> Vec<Feed<'_, 'a>> {
        let is_whole = |view: &&View| view.is_complete() && view.tally.elided() == 0;

        let mut feeds = self.by_field();
        feeds.retain(|feed| feed.field.is_class && !feed.field.is_vocabulary && feed.views.iter().all(is_whole));
        feeds
    }
}

impl<'a> View<'a> {
    fn new(position: SourceId, source: &'a Source, field: &'a Field, tally: &'a Tally) -> Self {
        let route = Route::new(&source.steps, tally);
        let names = tally.categories.iter().map(|category| (category.id, category.name.as_str())).collect();
        let mut view = Self { position, source, field, tally, labels: Vec::new(), route, names };

        let mut tallied: Vec<_> = tally.labels.iter().map(|(key, stat)| (*key, stat)).collect();
        tallied.sort_unstable_by_key(|(key, _)| *key);
        view.labels = tallied.into_iter().map(|(key, stat)| view.label(key, stat)).collect();
        view
    }

    fn label(&self, key: Key, stat: &'a Stat) -> Label<'a> {
        let mut label = Label { key, stat, index: None, fault: None };

        match self.route.follow(key.seen) {
            Ok(index) => {
                label.index = index;
                if key.skip.is_none() {
                    label.fault = index.and_then(|index| self.judge(index));
                }
            }
            Err(Unmapped { step, outcome }) => {
                let is_looked_up = key.skip.is_none_or(|skip| self.source.late_skips.contains(&skip));
                if is_looked_up {
                    label.fault = Some(Fault::Unmapped(step, outcome));
                }
            }
        }
        label
    }

    pub fn index_of(&self, stored: i64) -> Option<i64> {
        self.route.follow(stored).ok().flatten()
    }

    /// Whether all its labels were read.
    pub fn is_complete(&self) -> bool {
        self.tally.is_complete()
    }

    /// Whether `fix` can change its labels. A JPEG would not keep the new values.
    pub fn is_editable(&self) -> bool {
        self.source.is_editable() && !self.tally.defects.contains_key(&Defect::LossyMask)
    }

    pub fn is_mask(&self) -> bool {
        matches!(self.source.format, Format::Mask(_))
    }

    /// The worst that any limit makes of an index.
    pub fn judge(&self, index: i64) -> Option<Fault<'a>> {
        let mut worst: Option<Fault> = None;
        for limit in &self.field.limits {
            let Some(outcome) = self.outcome_at(limit, index) else { continue };
            if limit.gate {
                return Some(Fault::Beyond(limit, outcome));
            }
            if worst.as_ref().is_none_or(|fault| fault.outcome().effect < outcome.effect) {
                worst = Some(Fault::Beyond(limit, outcome));
            }
        }
        worst
    }

    fn outcome_at(&self, limit: &Limit, index: i64) -> Option<Outcome> {
        if limit.evaluation_only && self.source.trains {
            return None;
        }

        let is_applied = limit.gate || self.source.has_loss;
        if is_applied && let Some(zone) = limit.zones.iter().find(|zone| zone.indices.contains(&index)) {
            return Some(zone.outcome.clone());
        }
        if (0..limit.size).contains(&index) || limit.ignored.contains(&index) {
            return None;
        }

        if is_applied {
            return Some(limit.beyond.clone());
        }
        Some(silent("evaluation raises nothing, but the model can never predict it, so the score is wrong"))
    }

    /// The name that the data gives a stored value.
    pub fn name_of(&self, stored: i64) -> Option<&'a str> {
        if let Format::Voc { names } | Format::Table(Column { names, .. }) = &self.source.format {
            return names.get(usize::try_from(stored).ok()?).map(String::as_str);
        }
        self.names.get(&stored).copied().filter(|name| !name.is_empty())
    }

    /// The names of the file's categories, in the order of their ids.
    pub fn names_by_id(&self) -> Vec<&'a str> {
        let mut categories: Vec<_> = self.tally.categories.iter().collect();
        categories.sort_by_key(|category| category.id);
        categories.into_iter().map(|category| category.name.as_str()).collect()
    }

    /// The stored values that are meant to be learnt, without the ignored ones.
    pub fn used(&self) -> BTreeSet<i64> {
        let learnt = self.labels.iter().filter(|label| label.is_meant() && !label.is_ignored_by(self.field));
        learnt.map(|label| label.key.stored).collect()
    }

    /// How many labels reach the model at each index, ignored ones aside.
    pub fn counts(&self) -> BTreeMap<i64, u64> {
        summed(self.reaching().map(|(index, label)| (index, label.stat.count)).collect()).collect()
    }

    /// The labels that reach the model and are not ignored, each with its index.
    pub fn reaching(&self) -> impl Iterator<Item = (i64, &Label<'a>)> {
        let indexed = self.labels.iter().filter_map(|label| Some((label.index?, label)));
        indexed.filter(|(index, label)| label.key.skip.is_none() && !self.field.ignores(*index))
    }

    /// The classes that the data declares, or else the config: each index with its name.
    pub fn declared(&self) -> BTreeMap<i64, &'a str> {
        let mut declared = BTreeMap::new();
        for category in &self.tally.categories {
            if let Some(index) = self.index_of(category.id) {
                declared.insert(index, category.name.as_str());
            }
        }

        if declared.is_empty() {
            declared.extend((0..).zip(self.field.names.iter().map(String::as_str)));
        }
        declared
    }
}

/// One total for each index, in order. A vocabulary is mostly in order already, so this beats a map by far.
pub fn summed(mut counts: Vec<(i64, u64)>) -> impl Iterator<Item = (i64, u64)> {
    counts.sort_by_key(|(index, _)| *index);
    counts.dedup_by(|(index, count), (kept_index, kept)| {
        *kept += if index == kept_index { *count } else { 0 };
        index == kept_index
    });
    counts.into_iter()
}
