//! Reduces a scan's views of one field to what the diagnosis needs.

use std::collections::BTreeSet;

use super::cityscapes;
use super::observed::{Account, Bound, ForeignTable, Kind, Loader, Observed, Surplus};
use super::repairs::reindex;
use crate::config::Origin;
use crate::finding::Diagnosis;
use crate::plan::{Defect, Exception, Field, Format, Setting, Step};
use crate::rules::evidence::Fault;
use crate::rules::faulty_labels::{self, Culprits};
use crate::rules::{Evidence, Feed, View, splits_disagree};
use crate::util::paths;
use crate::util::words::is_background;

/// No loss ignores an index above this that a class could be moved onto.
const HIGHEST_IGNORED: i64 = 255;

/// One field across all its splits, and its labels that do not fit.
pub struct Numbering<'v, 'a> {
    pub field: &'v Field,
    /// The splits that the run opens.
    pub active: &'v [&'v View<'a>],
    /// Those, and the ones that it never opens.
    pub views: Vec<&'v View<'a>>,
    pub culprits: &'v Culprits<'v, 'a>,
    is_own_code: bool,
}

/// A fixed table that the user can turn off.
pub struct SwitchedTable<'a> {
    title: &'a str,
    pub switch: &'a Setting,
}

impl<'v, 'a> Numbering<'v, 'a> {
    pub fn new(evidence: &'v Evidence<'a>, feed: &'v Feed<'v, 'a>, culprits: &'v Culprits<'v, 'a>) -> Self {
        let mut views = feed.views.clone();
        views.extend(evidence.dormant.iter().filter(|view| view.source.field == feed.views[0].source.field));
        Self { field: feed.field, active: &feed.views, views, culprits, is_own_code: evidence.plan.framework.is_none() }
    }

    pub fn observe(&self) -> Observed {
        let placeholder = self.active[0].tally.categories.iter().find(|category| category.id == 0);
        let bound = self.bound();

        Observed {
            kind: self.kind(),
            faulty: faulty_labels::values(self.culprits),
            faulty_count: faulty_labels::count(self.culprits),
            total: self.views.iter().map(|view| view.tally.total).sum(),
            used: used_in(self.active),
            used_anywhere: used_in(&self.views),
            is_partial: self.views.iter().any(|view| view.tally.elided() > 0),
            declared: self.declared(),
            placeholder: placeholder.map(|category| category.name.clone()),
            named: self.field.names.len() as i64,
            background: self.background(),
            may_feed_rcnn: self.is_own_code && self.active[0].source.format.unit() == "box",
            has_cityscapes_names: self.has_cityscapes_names(),
            offset_splits: self.offset_splits(bound.size),
            loader: self.loader(bound.size),
            bound,
        }
    }

    fn kind(&self) -> Kind {
        match self.active[0].source.format {
            Format::Mask(_) => Kind::Mask,
            Format::Yolo(_) => Kind::YoloClass,
            _ if self.field.is_class && !self.field.is_vocabulary => Kind::Class,
            _ => Kind::Id,
        }
    }

    fn background(&self) -> Option<String> {
        let categories = &self.active[0].tally.categories;
        let own = |id: i64| categories.iter().find(|category| category.id == id).map(|category| &category.name);
        // The data's own background may be what a shift brings to its place.
        if own(1).is_some_and(|name| is_background(name)) {
            return None;
        }

        self.field.names.first().into_iter().chain(own(0)).find(|name| is_background(name)).cloned()
    }

    fn has_cityscapes_names(&self) -> bool {
        let Some(example) = self.culprits[0].label.stat.examples.first() else { return false };
        paths::name(&example.path).to_lowercase().ends_with(cityscapes::RAW_SUFFIX)
    }

    fn offset_splits(&self, size: i64) -> Option<(String, String)> {
        let counting_from = |first: i64| {
            let fills_head = |view: &&&View| used_in(&[view]).into_iter().eq(first..size.saturating_add(first));
            self.active.iter().find(fills_head).map(|view| view.source.split.clone())
        };
        Some((counting_from(1)?, counting_from(0)?))
    }

    fn declared(&self) -> BTreeSet<i64> {
        let categories = self.views.iter().flat_map(|view| &view.tally.categories);
        categories.map(|category| category.id).collect()
    }

    fn bound(&self) -> Bound {
        let limits = &self.field.limits;
        let smallest = limits.iter().min_by_key(|limit| limit.size);
        let size = smallest.map_or(i64::MAX, |limit| limit.size);
        let first_class = self.field.first_class;
        let heads = limits.iter().filter(|limit| limit.is_head);

        Bound {
            size,
            needed: self.needed(),
            first_class,
            ignores_inside: (first_class..size.min(first_class + HIGHEST_IGNORED + 1))
                .any(|index| self.field.ignores(index)),
            key: smallest.map(|limit| limit.setting.key.clone()).unwrap_or_default(),
            is_default: smallest.is_some_and(|limit| limit.setting.origin == Origin::Default),
            largest: limits.iter().map(|limit| limit.size).max().unwrap_or(i64::MIN),
            largest_head: heads.map(|limit| limit.size).max().unwrap_or(i64::MIN),
        }
    }

    /// The size that holds every faulty label, and every class that their splits declare.
    fn needed(&self) -> i64 {
        let mut highest = self.culprits.iter().filter_map(|culprit| culprit.label.index).max().unwrap_or(0);

        let at_fault = faulty_labels::sources(self.culprits);
        for view in self.views.iter().filter(|view| at_fault.contains(&view.position)) {
            if let Some(last) = view.declared().into_keys().next_back() {
                highest = highest.max(last);
            }
        }
        highest.saturating_add(1)
    }

    fn loader(&self, size: i64) -> Loader {
        let renumbers = self.active.iter().any(|view| renumbers(view));
        let only_evaluation = self.culprits.iter().all(|culprit| !culprit.view.source.trains);
        let foreign_table = self
            .switched_table()
            .map(|table| ForeignTable { title: table.title.to_owned(), switch: table.switch.key.clone() });

        Loader {
            renumbers,
            account: self.account(),
            has_stray_folder: self.views.iter().any(|view| view.tally.defects.contains_key(&Defect::StrayFolder)),
            surplus: surplus(self.culprits[0].view),
            foreign_table,
            converts_masks: reindex(self.culprits).is_some(),
            goes_below_zero: self.culprits.iter().all(|culprit| culprit.label.index.is_some_and(i64::is_negative)),
            splits_disagree: only_evaluation && splits_disagree::alignment(self.active).is_some(),
            unused_first: if renumbers { unused_first(self.culprits[0].view, size) } else { None },
            one_based_hint: self.field.advice.one_based_hint.clone(),
        }
    }

    /// The framework's account of one index, if no other is at fault.
    pub fn exception(&self) -> Option<&'v Exception> {
        let exception = self.field.advice.exception.as_ref()?;
        let applies = self.culprits.iter().all(|culprit| culprit.label.index == Some(exception.index));
        applies.then_some(exception)
    }

    fn account(&self) -> Option<Account> {
        if let Some(exception) = self.exception() {
            // What a framework sets apart is a value that marks a label as absent.
            return Some(Account {
                diagnosis: Diagnosis::IgnoreIndexMismatch,
                cause: exception.cause.clone(),
                help: None,
            });
        }

        let advice = &self.field.advice;
        let diagnosis = advice.diagnosis.unwrap_or(Diagnosis::Undetermined);
        Some(Account { diagnosis, cause: advice.cause.clone()?, help: advice.help.clone() })
    }

    /// `None` also where the data is the one that the table was made for.
    pub fn switched_table(&self) -> Option<SwitchedTable<'a>> {
        let lacks_an_id = self.culprits.iter().any(|culprit| matches!(culprit.label.fault, Some(Fault::Unmapped(..))));

        for step in &self.culprits[0].view.source.steps {
            let Step::Table { title, entries, switch: Some(switch), .. } = step else { continue };
            if lacks_an_id || self.declared().len() != entries.len() {
                return Some(SwitchedTable { title, switch });
            }
        }
        None
    }
}

fn used_in(views: &[&View]) -> BTreeSet<i64> {
    views.iter().flat_map(|view| view.used()).filter(|value| *value >= 0).collect()
}

fn renumbers(view: &View) -> bool {
    let has_steps = view.source.steps.iter().any(|step| !matches!(step, Step::LowestByte));
    has_steps || view.labels.iter().any(|label| label.index != Some(label.key.stored))
}

/// A name that selects more than one category. A larger head would train the unwanted one.
fn surplus(view: &View) -> Option<Surplus> {
    let Some(Step::NamedCategories(wanted)) = view.source.steps.first() else { return None };
    if wanted.as_substrings {
        return Some(Surplus::OneString { key: wanted.setting.key.clone() });
    }

    let mut seen = BTreeSet::new();
    for category in &view.tally.categories {
        let is_repeat = !seen.insert(&category.name);
        if is_repeat && wanted.names.iter().any(|wanted| wanted.name == category.name) {
            return Some(Surplus::RepeatedName(category.name.clone()));
        }
    }
    None
}

/// The first declared class, if it has no label and the others alone would fill the head.
fn unused_first(view: &View, size: i64) -> Option<String> {
    let declared = view.declared();
    let (index, name) = declared.first_key_value()?;

    let is_spare = declared.len() as i64 - 1 == size && !view.counts().contains_key(index);
    is_spare.then(|| (*name).to_owned())
}
