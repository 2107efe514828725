//! One renumbering, as a rule that also covers the ids which its own sources happen not to use.

use std::collections::{BTreeMap, BTreeSet};

use super::choose::{Choice, Taken};
use crate::finding::{Action, Renumbering, SourceId, Strategy};
use crate::formats::mask;
use crate::formats::write::Moves;
use crate::plan::Step;
use crate::rules::{Evidence, View};
use crate::scan::Tally;
use crate::util::words::{listed, quoted};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// This is subtracted from every id.
    Shift(i64),
    /// The classes in the table are all that there are.
    Compact,
    /// A value that is not in the table stays.
    Listed,
}

#[derive(Clone)]
pub struct Renumber {
    pub kind: Kind,
    pub table: Renumbering,
    pub sources: Vec<SourceId>,
    /// Whether the user gave the table.
    pub is_asked: bool,
    /// Whether it covers every split, and does not bring one into line with the others.
    pub is_whole: bool,
    /// Whether each stored id is its own index, so that a list of names by index is about these ids.
    pub is_direct: bool,
    /// The values that labels have.
    pub used: BTreeSet<i64>,
    /// The categories that the label files list, with their names.
    pub declared: BTreeMap<i64, String>,
    /// The size of the head, once every new id fits.
    pub size: i64,
    first_class: i64,
    ignored: BTreeSet<i64>,
}

impl Renumber {
    /// One for each table that the choice applies.
    pub fn all(choice: &Choice, evidence: &Evidence) -> Vec<Self> {
        let mut all = Vec::new();
        for taken in &choice.taken {
            let mut groups: Vec<(&Renumbering, Vec<&View>)> = Vec::new();
            for action in taken.remedy.actions() {
                let Action::Renumber { source, table } = action else { continue };
                let Some(view) = evidence.all_views().find(|view| view.position == *source) else { continue };

                match groups.iter_mut().find(|(known, _)| *known == table) {
                    Some((_, views)) => views.push(view),
                    None => groups.push((table, vec![view])),
                }
            }
            all.extend(groups.iter().map(|(table, views)| Self::new(taken, table, views, evidence)));
        }
        all
    }

    fn new(taken: &Taken, table: &Renumbering, views: &[&View], evidence: &Evidence) -> Self {
        let field = views[0].field;
        let sources: Vec<_> = views.iter().map(|view| view.position).collect();
        let mut of_field = evidence.views.iter().filter(|view| view.source.field == views[0].source.field);

        let distance = table.iter().find_map(|(old, new)| old.checked_sub((*new)?));
        let kind = match (taken.remedy.strategy, distance) {
            (Strategy::Shift, Some(distance)) => Kind::Shift(distance),
            (Strategy::Compact, _) => Kind::Compact,
            _ => Kind::Listed,
        };

        let ignored = field.limits.iter().flat_map(|limit| &limit.ignored).copied();
        let ignored: BTreeSet<_> = ignored.filter(|value| field.ignores(*value)).collect();
        let head = field.limits.iter().map(|limit| limit.size).min().unwrap_or(i64::MAX);
        let highest = table.values().flatten().filter(|new| !ignored.contains(new)).max();

        let mut renumber = Self {
            kind,
            table: table.clone(),
            is_asked: taken.finding.is_none(),
            is_whole: of_field.all(|view| sources.contains(&view.position)),
            is_direct: views.iter().flat_map(|view| &view.source.steps).all(|step| matches!(step, Step::LowestByte)),
            sources,
            used: BTreeSet::new(),
            declared: BTreeMap::new(),
            size: highest.map_or(head, |highest| head.max(highest.saturating_add(1))),
            first_class: field.first_class,
            ignored,
        };
        views.iter().for_each(|view| renumber.note_values(view.tally));
        renumber
    }

    fn note_values(&mut self, tally: &Tally) {
        self.used.extend(tally.labels.keys().map(|key| key.stored));
        for category in &tally.categories {
            self.declared.entry(category.id).or_insert_with(|| category.name.clone());
        }
    }

    /// Takes in the ids of a file that is renumbered along with the sources.
    pub fn extend(&mut self, tally: &Tally) {
        for value in values_in(tally) {
            let new = self.new_id(value);
            if new != Some(value) {
                self.table.insert(value, new);
            }
        }
        self.note_values(tally);
    }

    pub fn is_class(&self, value: i64) -> bool {
        value >= 0 && !self.ignored.contains(&value)
    }

    /// `None` for an id that has no place afterwards.
    pub fn new_id(&self, value: i64) -> Option<i64> {
        if let Some(new) = self.table.get(&value) {
            return *new;
        }

        match self.kind {
            _ if !self.is_class(value) => Some(value),
            Kind::Shift(distance) => value.checked_sub(distance).filter(|new| *new >= self.first_class),
            Kind::Compact if !self.used.contains(&value) && !self.declared.contains_key(&value) => None,
            Kind::Compact | Kind::Listed => Some(value),
        }
    }

    pub fn is_moved(&self, value: i64) -> bool {
        self.new_id(value) != Some(value)
    }

    /// The old values that get new ones, in order.
    pub fn pairs(&self) -> Vec<(i64, i64)> {
        self.table.iter().filter_map(|(old, new)| Some((*old, (*new)?))).filter(|(old, new)| old != new).collect()
    }

    pub fn moves(&self) -> Moves {
        let staying = self.used.iter().chain(&self.ignored).copied().filter(|value| !self.is_moved(*value));
        Moves { new: self.pairs().into_iter().collect(), staying: staying.collect() }
    }

    /// Whether a map in the history did what this does.
    pub fn repeats(&self, earlier: &[(i64, i64)]) -> bool {
        match self.kind {
            Kind::Shift(distance) => earlier.iter().all(|(old, new)| old.checked_sub(*new) == Some(distance)),
            Kind::Compact | Kind::Listed => self.pairs() == earlier,
        }
    }

    /// Whether applying it twice does the same as applying it once.
    pub fn is_repeatable(&self) -> bool {
        self.pairs().iter().all(|(_, new)| !self.is_moved(*new))
    }

    /// A label in another file which shows that file to be numbered in some other way.
    pub fn misfit(&self, tally: &Tally) -> Option<i64> {
        let is_new_here = |value: &i64| self.is_class(*value) && !self.used.contains(value);
        let does_not_fit = |value: &i64| match (self.kind, self.new_id(*value)) {
            (_, None) => true,
            (Kind::Listed, Some(new)) => new == *value && self.table.values().any(|target| *target == Some(new)),
            (_, Some(new)) => new >= self.size || !self.is_class(new),
        };

        let values: BTreeSet<_> = tally.labels.keys().map(|key| key.stored).collect();
        values.into_iter().filter(is_new_here).find(does_not_fit)
    }

    /// A note for each class that several become. `name_of` gives an old id's name.
    pub fn merges(&self, name_of: impl Fn(i64) -> Option<String>) -> Vec<String> {
        let mut by_new: BTreeMap<i64, Vec<i64>> = BTreeMap::new();
        let colours = self.table.keys().filter(|value| **value >= mask::COLOUR);
        for &old in BTreeSet::from_iter(self.used.iter().chain(self.declared.keys()).chain(colours)) {
            if let Some(new) = self.new_id(old).filter(|new| self.is_class(*new)) {
                by_new.entry(new).or_default().push(old);
            }
        }

        let described = |old: i64| match name_of(old) {
            Some(name) => format!("{} ({})", mask::spelled(old), quoted(&name)),
            None => mask::spelled(old),
        };
        let mut notes = Vec::new();
        for (new, olds) in by_new.into_iter().filter(|(_, olds)| olds.len() > 1) {
            let merged = listed(olds.into_iter().map(described));
            notes.push(format!("this merges {merged} into the one class {new}"));
        }
        notes
    }
}

/// The values of a tally's labels and categories.
pub fn values_in(tally: &Tally) -> BTreeSet<i64> {
    tally.labels.keys().map(|key| key.stored).chain(tally.categories.iter().map(|category| category.id)).collect()
}
