//! Works out why labels do not fit, and which repair removes that cause.

mod remedies;

use std::collections::BTreeSet;

use super::faulty_labels::{self, Culprits};
use super::{Evidence, View, splits_disagree};
use crate::config::Origin;
use crate::finding::{Action, Finding, Remedy, Renumbering, Repair, Strategy};
use crate::plan::{Defect, Field, Format, Step};
use crate::util::words::{counted, quoted};

/// labelImg lists this many names of its own before the user's.
const LABELIMG_PRESETS: i64 = 15;

/// What is known about one field's numbering, across all its splits.
struct Numbering<'v, 'a> {
    field: &'v Field,
    /// Every split, including those that training never opens.
    views: Vec<&'v View<'a>>,
    culprits: &'v Culprits<'v, 'a>,
    used: BTreeSet<i64>,
    size: i64,
    /// Whether each stored value is its own index.
    direct: bool,
    is_mask: bool,
}

/// Adds the cause and the remedies to a finding about `culprits`.
pub fn explain(finding: Finding, evidence: &Evidence, field: &Field, views: &[&View], culprits: &Culprits) -> Finding {
    let dormant = evidence.dormant.iter().filter(|view| view.source.field == views[0].source.field);
    let numbering = Numbering {
        field,
        views: views.iter().copied().chain(dormant).collect(),
        culprits,
        used: views.iter().flat_map(|view| view.used()).filter(|value| *value >= 0).collect(),
        size: field.limits.iter().map(|limit| limit.size).min().unwrap_or(i64::MAX),
        direct: views.iter().flat_map(|view| &view.labels).all(|label| label.index == Some(label.key.stored))
            && !views.iter().flat_map(|view| &view.source.steps).any(|step| !matches!(step, Step::LowestByte)),
        is_mask: matches!(views[0].source.format, Format::Mask(_)),
    };
    let mut finding = numbering.diagnose(finding.related(field.advice.related.iter().cloned()), views);
    if let Some(caveat) = &field.advice.caveat {
        finding.cause = Some(finding.cause.map_or(caveat.clone(), |cause| format!("{cause}. {caveat}")));
    }
    finding
}

/// For values whose meaning only the user knows: offers `--map`, and removing the records.
pub fn ask(finding: Finding, culprits: &Culprits) -> Finding {
    if !culprits.iter().all(|(view, _)| view.source.is_editable()) {
        return finding;
    }
    let pairs = faulty_labels::values(culprits).into_iter().take(3).map(|value| format!("{value}=NEW"));
    let remedy = Remedy::new(
        Strategy::Correct,
        "say which class each value stands for",
        "these labels join that class",
        Repair::NeedsMap(pairs.collect()),
    );
    dropping(culprits).into_iter().fold(finding.remedy(remedy), Finding::remedy)
}

fn dropping(culprits: &Culprits) -> Option<Remedy> {
    let table: Renumbering = faulty_labels::values(culprits).into_iter().map(|value| (value, None)).collect();
    let sources: BTreeSet<_> = culprits.iter().map(|(view, _)| view.position).collect();
    let actions = sources.into_iter().map(|source| Action::Renumber { source, table: table.clone() }).collect();
    let possible = culprits
        .iter()
        .all(|(view, _)| view.source.is_editable() && view.source.format.has_records() && view.tally.elided() == 0);
    let remedy = Remedy::new(
        Strategy::Drop,
        "remove these records",
        "the model never sees these objects or samples",
        Repair::OnRequest(actions),
    );
    possible.then_some(remedy)
}

/// For masks whose stored values fit, but which the loader turns into other values.
pub fn reindex(culprits: &Culprits) -> Option<Remedy> {
    let fits = |view: &View| {
        view.labels.iter().all(|label| label.key.stored != label.key.seen || label.fault.is_none())
            && view
                .labels
                .iter()
                .filter(|label| label.fault.is_some() || label.key.seen == 255)
                .all(|label| view.judge(label.key.stored).is_none() || label.key.stored > 255)
    };
    let converted = culprits
        .iter()
        .all(|(view, label)| label.key.stored != label.key.seen && label.key.stored <= 255 && fits(view));
    let sources: BTreeSet<_> = culprits.iter().map(|(view, _)| view.position).collect();
    let actions = sources.into_iter().map(|source| Action::Reindex { source }).collect();
    converted.then(|| {
        Remedy::new(
            Strategy::Correct,
            "save the masks as 8-bit grey images of their stored indices",
            "the loss receives the indices, not their colours",
            Repair::Automatic(actions),
        )
    })
}

/// What it means when a label lies at the very end of an integer type.
fn overflow(value: i64) -> Option<String> {
    match value {
        _ if value == i64::MIN || value == i64::from(i32::MIN) => {
            Some(format!("{value} is what NaN, infinity or too large a number becomes when cast to an integer"))
        }
        _ if value == i64::MAX || value == i64::from(i32::MAX) => Some(format!(
            "{value} is the largest integer of its type; here it also stands for infinity or anything larger"
        )),
        _ => None,
    }
}

impl Numbering<'_, '_> {
    fn diagnose(&self, finding: Finding, active: &[&View]) -> Finding {
        let bad = faulty_labels::values(self.culprits);
        if let Some(causes) = bad.iter().map(|value| overflow(*value)).collect::<Option<Vec<_>>>() {
            return self.strays(finding.cause(causes.join("; ")));
        }
        let own = self
            .field
            .advice
            .exception
            .as_ref()
            .filter(|own| self.culprits.iter().all(|(_, label)| label.index == Some(own.index)));
        if let Some(own) = own {
            return finding.cause(&own.cause).remedy(own.remedy.clone());
        }
        if let Some(cause) = &self.field.advice.cause {
            return Finding { help: self.field.advice.help.clone(), ..finding.cause(cause) };
        }
        if self.views.iter().any(|view| view.tally.defects.contains_key(&Defect::StrayFolder)) {
            return finding
                .cause("a stray folder takes an index, and pushes the last real class out")
                .help("delete the stray folder; do not raise the class count");
        }
        if let Some((cause, help)) = self.matched_too_often() {
            return finding.cause(cause).help(help);
        }
        let (Some(&lowest), Some(&highest)) = (self.used.first(), self.used.last()) else {
            return self.markers(finding);
        };
        let (first, size) = (self.field.first_class, self.size);
        if let Some((title, switch)) = self.switched_table() {
            return self.without_table(finding, title, switch, highest);
        }
        if let Some(remedy) = reindex(self.culprits) {
            return finding
                .cause("the masks store valid indices, but the loader converts them to grey by their palette or depth")
                .remedy(remedy);
        }
        if bad.iter().all(|value| *value < 0) {
            return self.markers(finding);
        }
        if self.culprits.iter().all(|(_, label)| label.index.is_some_and(|index| index < 0)) {
            return ask(
                finding.cause("the loader subtracts from each id, and these lie below the first class"),
                self.culprits,
            );
        }
        if self.is_mask && bad.contains(&255) && size < 255 {
            let cause = "255 is not ignored here; it may be the foreground of a black and white mask, or a void border";
            return ask(
                finding.cause(cause).help("store it as its class, or make it the ignored value"),
                self.culprits,
            );
        }
        if let Some(remedy) =
            splits_disagree::alignment(active).filter(|_| self.culprits.iter().all(|(view, _)| !view.source.trains))
        {
            return finding.cause("this split numbers its classes differently from the training split").remedy(remedy);
        }
        // A class moved onto an ignored value would never be trained.
        let has_room = !(first..size.min(first + 256)).any(|index| self.field.ignores(index));
        let (cause, preferred) = match () {
            () if !self.direct => (self.too_small(), Some(Strategy::Raise)),
            () if lowest < first => (
                format!("the ids count from {lowest}, but this model numbers objects from {first}"),
                Some(Strategy::Shift),
            ),
            () if matches!(self.views[0].source.format, Format::Yolo(_))
                && lowest == LABELIMG_PRESETS
                && highest - lowest < size =>
            {
                (
                    "the ids start at 15, as they do when labelImg's 15 preset classes come before your own".to_owned(),
                    Some(Strategy::Shift),
                )
            }
            () if lowest == 1 && first == 1 && highest == size => {
                ("index 0 is the background, so the class count must include it".to_owned(), Some(Strategy::Raise))
            }
            () if has_room && lowest >= 1 && first == 0 && highest == size && self.counts_from_one(lowest) => (
                self.one_based(lowest, highest),
                Some(
                    if self.field.advice.prefers_raising
                        && self.raising().is_some_and(|remedy| !remedy.actions().is_empty())
                    {
                        Strategy::Raise
                    } else {
                        Strategy::Shift
                    },
                ),
            ),
            () if self.are_strays(&bad) => {
                let cause = format!(
                    "strays that belong to no class: the other {} fit",
                    counted(self.total() - finding.count, "label")
                );
                return self.with_alternatives(self.strays(finding.cause(cause)), None);
            }
            () if has_room && self.are_classes(&bad) && self.classes().len() as i64 + first == size => (
                format!(
                    "{} are in use, but their ids have gaps and reach {highest}",
                    counted(self.classes().len() as u64, "class")
                ),
                Some(Strategy::Compact),
            ),
            () if self.is_dense(highest) => (self.too_small(), Some(Strategy::Raise)),
            () => {
                let cause = if self.is_mask {
                    "values between or beyond the classes come from smoothed resizing, JPEG or another palette"
                } else {
                    "the ids have gaps, or belong to another list of classes"
                };
                return self.with_alternatives(ask(finding.cause(cause), self.culprits), None);
            }
        };
        self.with_alternatives(finding.cause(cause), preferred)
    }

    /// A name that selects more than one category. A larger head would train the unwanted one.
    fn matched_too_often(&self) -> Option<(String, &'static str)> {
        let view = self.culprits.first()?.0;
        let Some(Step::NamedCategories(wanted)) = view.source.steps.first() else { return None };
        if wanted.as_substrings {
            let cause =
                format!("{} is one string, so it selects every category whose name is part of it", wanted.setting.key);
            return Some((cause, "add a comma, to make it a tuple of one name"));
        }
        let mut seen = BTreeSet::new();
        let mut names = view.tally.categories.iter().map(|category| &category.name);
        let repeated =
            names.find(|name| !seen.insert(*name) && wanted.names.iter().any(|known| known.name == **name))?;
        Some((
            format!("two categories are named {}, and each takes an index", quoted(repeated)),
            "remove or rename one of them, in every split",
        ))
    }

    fn strays(&self, finding: Finding) -> Finding {
        ask(finding.help("correct these records, or remove them"), self.culprits)
    }

    fn markers(&self, finding: Finding) -> Finding {
        ask(
            finding
                .cause("a negative label usually marks a sample that has none")
                .help("label these samples, or remove them"),
            self.culprits,
        )
    }

    fn total(&self) -> u64 {
        self.views.iter().map(|view| view.tally.total).sum()
    }

    fn declared(&self) -> BTreeSet<i64> {
        self.views.iter().flat_map(|view| &view.tally.categories).map(|category| category.id).collect()
    }

    /// The classes to keep when closing gaps: those declared if they fit the head, else those in use.
    fn classes(&self) -> BTreeSet<i64> {
        let used: BTreeSet<_> = self.views.iter().flat_map(|view| view.used()).filter(|value| *value >= 0).collect();
        let declared = self.declared();
        if declared.is_superset(&used) && declared.len() as i64 + self.field.first_class <= self.size {
            declared
        } else {
            used
        }
    }

    /// The top id equals the head's size and 0 is unused. Is that a numbering from 1, and not one stray?
    fn counts_from_one(&self, lowest: i64) -> bool {
        let declared = self.declared();
        if declared.is_empty() {
            lowest == 1
        } else {
            declared.contains(&self.size)
                && declared.contains(&1)
                && !(declared.contains(&0) && lowest > 1)
                && declared.last() == Some(&self.size)
        }
    }

    fn one_based(&self, lowest: i64, highest: i64) -> String {
        let placeholder = self.views[0].tally.categories.iter().find(|category| category.id == 0);
        let cause = match placeholder {
            Some(category) => format!(
                "the classes are numbered from 1, after the unused placeholder category {}",
                quoted(&category.name)
            ),
            None => format!("the ids run from {} to {highest}, so they count from 1", lowest.min(1)),
        };
        self.field.advice.one_based_hint.iter().fold(cause, |cause, hint| format!("{cause}; {hint}"))
    }

    /// Whether the values are classes with sparse ids. A lone value far from the rest may as well mark a void.
    fn are_classes(&self, bad: &BTreeSet<i64>) -> bool {
        let is_near = |value: &i64| *value < self.size.saturating_mul(2);
        self.field.is_class
            && (bad.is_subset(&self.declared()) || bad.iter().all(is_near) || (bad.len() > 1 && !bad.contains(&255)))
    }

    fn are_strays(&self, bad: &BTreeSet<i64>) -> bool {
        let count: u64 = self.culprits.iter().map(|(_, label)| label.stat.count).sum();
        let named = |value: &i64| self.declared().contains(value) || *value < self.field.names.len() as i64;
        let other_heads_fit = self.field.limits.iter().any(|limit| bad.iter().all(|value| *value < limit.size));
        // Where the data lists its classes and they fit, an id that it does not list is no class, however often it occurs.
        let list_fits = self.declared().last().is_some_and(|last| *last < self.size);
        let are_few = count.saturating_mul(200) <= self.total() && (!self.is_mask || count < 100);
        !bad.iter().any(named) && !other_heads_fit && (are_few || list_fits)
    }

    /// Whether the ids look like a proper numbering that is merely longer than the head.
    fn is_dense(&self, highest: i64) -> bool {
        let known: BTreeSet<_> = self.used.union(&self.declared()).copied().collect();
        let continues = known
            .range(self.size.max(0)..)
            .copied()
            .take_while(|value| *value <= highest)
            .eq(self.size.max(0)..=highest);
        continues || highest < self.field.names.len() as i64 || (!self.is_mask && known.len() as i64 > highest / 5 * 4)
    }

    fn too_small(&self) -> String {
        let view = self.culprits[0].0;
        let (declared, trained) = (view.declared(), view.counts());
        let limit = self.field.limits.iter().min_by_key(|limit| limit.size);
        let placeholder = declared.first_key_value().filter(|(index, _)| {
            !self.direct && !trained.contains_key(index) && declared.len() as i64 - 1 == self.size
        });
        match (placeholder, limit) {
            (Some((_, name)), _) => {
                format!("the unused placeholder category {} takes index 0 and pushes the others up", quoted(name))
            }
            (_, Some(limit)) if limit.setting.origin == Origin::Default => {
                format!("{} was left at its default, and the data needs {}", limit.setting.key, self.needed())
            }
            (_, Some(limit)) if self.field.limits.iter().any(|other| other.is_head && other.size >= self.needed()) => {
                format!("{} was not raised with the other class counts", limit.setting.key)
            }
            _ => format!("the data needs {}, and the limit is smaller", self.needed()),
        }
    }

    /// The size that holds every label and every declared class.
    fn needed(&self) -> i64 {
        let highest = self.culprits.iter().filter_map(|(_, label)| label.index).max().unwrap_or(0);
        let declared = self.culprits.iter().map(|(view, _)| view.position).collect::<BTreeSet<_>>();
        let declared = self
            .views
            .iter()
            .filter(|view| declared.contains(&view.position))
            .filter_map(|view| view.declared().into_keys().next_back());
        declared.fold(highest, i64::max).saturating_add(1)
    }
}
