//! The repairs that a numbering allows: a larger head, new ids, or a table turned off.

use std::collections::BTreeSet;

use super::{Numbering, dropping};
use crate::finding::{Action, Finding, Remedy, Renumbering, Repair, Strategy};
use crate::plan::{Setting, Step};
use crate::rules::evidence::Fault;
use crate::util::words::{counted, listed};

/// No head or table is larger, so an id past it is not repaired by raising a size.
const LARGEST_SIZE: i64 = i32::MAX as i64;

impl Numbering<'_, '_> {
    pub(super) fn raising(&self) -> Option<Remedy> {
        self.raising_to(self.needed()).filter(|_| self.needed() <= LARGEST_SIZE)
    }

    fn raising_to(&self, needed: i64) -> Option<Remedy> {
        let short: Vec<_> =
            self.field.limits.iter().filter(|limit| limit.size < needed).map(|limit| &limit.setting).collect();
        let mut keys: Vec<_> = short.iter().map(|setting| setting.key.as_str()).collect();
        keys.dedup();
        let writes = short
            .iter()
            .copied()
            .chain(&self.field.advice.followers)
            .map(|setting| Some(Action::Write(setting.slot.clone()?, needed.to_string())));
        let unnamed = !self.field.names.is_empty() && needed > self.field.names.len() as i64;
        let summary = if unnamed {
            format!("name {needed} classes, and make the head that large")
        } else {
            format!("set {} to {needed}", listed(keys))
        };
        let consequence = format!(
            "the size becomes {needed} and no label changes; weights saved at the old size no longer fit that layer{}",
            self.field.advice.reloading.map(|how| format!(", so {how}")).unwrap_or_default()
        );
        let actions = writes.collect::<Option<_>>().filter(|_| !unnamed && needed <= LARGEST_SIZE).unwrap_or_default();
        (!short.is_empty()).then(|| Remedy::new(Strategy::Raise, summary, consequence, Repair::of(actions)))
    }

    /// One table for every split. A declared class that it leaves no room for is removed from the list.
    fn renumbering(&self, strategy: Strategy, summary: String, new_id: impl Fn(i64) -> Option<i64>) -> Option<Remedy> {
        let stored = self.views.iter().flat_map(|view| &view.labels).map(|label| label.key.stored);
        let movable = stored.chain(self.declared()).filter(|value| *value >= 0 && !self.field.ignores(*value));
        let table: Renumbering =
            movable.map(|value| (value, new_id(value))).filter(|(old, new)| *new != Some(*old)).collect();
        let meant: BTreeSet<_> = self.views.iter().flat_map(|view| view.used()).filter(|value| *value >= 0).collect();
        let new_ids = meant.iter().map(|value| new_id(*value)).collect::<Option<Vec<_>>>()?;
        let top = *new_ids.iter().max().filter(|_| !new_ids.iter().any(|new| self.field.ignores(*new)))?;
        let editable = self.views.iter().all(|view| view.source.is_editable() && view.tally.elided() == 0);
        let mut actions: Vec<_> =
            self.views.iter().map(|view| Action::Renumber { source: view.position, table: table.clone() }).collect();
        let mut summary = summary;
        match self.raising_to(top.saturating_add(1)) {
            Some(_) if self.field.first_class == 0 => return None,
            Some(raise) => {
                summary += &format!(", and {}", raise.summary);
                actions = if raise.actions().is_empty() { Vec::new() } else { [&actions, raise.actions()].concat() };
            }
            None => {}
        }
        let consequence = "each class gets a new index, so predictions must be mapped back with the saved table";
        // Every value past 64 bits counts as the largest integer, so renumbering that would merge them.
        (self.direct && !table.is_empty() && !meant.contains(&i64::MAX)).then(|| {
            Remedy::new(strategy, summary, consequence, if editable { Repair::of(actions) } else { Repair::ByHand })
        })
    }

    fn shifting(&self) -> Option<Remedy> {
        let (lowest, first) = (*self.used.first()?, self.field.first_class);
        let by = if self.used.last() == Some(&self.size) && lowest > first { 1 } else { lowest - first };
        let summary = if by < 0 {
            format!("add {} to every id in every split", -by)
        } else {
            format!("subtract {by} from every id in every split")
        };
        self.renumbering(Strategy::Shift, summary, |value| value.checked_sub(by).filter(|new| *new >= first))
    }

    fn compacting(&self) -> Option<Remedy> {
        let classes: Vec<_> = self.classes().into_iter().collect();
        let summary = format!(
            "number the {} from {} without gaps, in every split",
            counted(classes.len() as u64, "class"),
            self.field.first_class
        );
        self.renumbering(Strategy::Compact, summary, |value| {
            classes.binary_search(&value).ok().map(|position| position as i64 + self.field.first_class)
        })
    }

    /// Puts the preferred remedy first, and marks the rest as needing their flag.
    pub(super) fn with_alternatives(&self, mut finding: Finding, preferred: Option<Strategy>) -> Finding {
        let shift = self.shifting();
        let compact = self.compacting().filter(|compact| {
            preferred == Some(Strategy::Compact)
                || shift.as_ref().is_none_or(|shift| shift.actions() != compact.actions())
        });
        let drop = dropping(self.culprits).filter(|drop| !finding.remedies.contains(drop));
        let mut remedies: Vec<_> = [self.raising(), shift, compact, drop].into_iter().flatten().collect();
        remedies.sort_by_key(|remedy| Some(remedy.strategy) != preferred);
        if let Some(help) = &self.field.advice.help {
            finding.help.get_or_insert_with(|| help.clone());
        }
        for remedy in remedies {
            finding = finding.remedy(if Some(remedy.strategy) == preferred { remedy } else { remedy.on_request() });
        }
        finding
    }

    /// A fixed table that the user can turn off, unless the data is the one that the table was made for.
    pub(super) fn switched_table(&self) -> Option<(&str, &Setting)> {
        let unmapped = self.culprits.iter().any(|(_, label)| matches!(label.fault, Some(Fault::Unmapped(..))));
        self.culprits[0].0.source.steps.iter().find_map(|step| match step {
            Step::Table { title, entries, switch: Some(switch), .. }
                if unmapped || self.declared().len() != entries.len() =>
            {
                Some((title.as_str(), switch))
            }
            _ => None,
        })
    }

    pub(super) fn without_table(&self, finding: Finding, title: &str, switch: &Setting, highest: i64) -> Finding {
        let mut remedy =
            switch.set_to("False", "each stored id becomes its own index, so predictions carry the file's ids");
        if let Some(raise) = self.raising_to(highest.saturating_add(1)) {
            remedy = remedy.and(&raise);
        }
        let cause = format!("{} is on, so ids go through {title}, whatever the file declares", switch.key);
        finding.related(switch.places()).cause(cause).remedy(remedy)
    }
}
