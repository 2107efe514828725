use std::collections::BTreeSet;

use super::evidence::{Fault, Label};
use super::{Evidence, View, diagnosis, faulty_labels};
use crate::finding::{Finding, Rule, Topic};
use crate::plan::{Field, Limit};
use crate::util::words::listed;

pub static RULE: Rule = Rule {
    name: "label-out-of-range",
    topic: Topic::Labels,
    summary: "A label or id does not fit the head or table that it indexes",
    explanation: "Each stored value is taken through the steps that the framework applies, and the index that results \
        is held against the size that the config gives. On a GPU this is the device-side assert. Some heads instead \
        take the index for the background, wrap it or drop the sample, and that is a silent error. For example, ids 1 \
        to 3 do not fit a head with 3 classes, whose indices are 0 to 2. `fix` shifts ids that count from 1, closes \
        gaps, or raises a head that is too small. Where the meaning cannot be known, it asks for `--map`.",
    defects: &[],
};

fn passed_limit<'a>(label: &Label<'a>) -> Option<&'a Limit> {
    match label.fault {
        Some(Fault::Beyond(limit, _)) if label.index.is_some_and(|index| !(0..limit.size).contains(&index)) => {
            Some(limit)
        }
        _ => None,
    }
}

pub fn check(evidence: &Evidence) -> Vec<Finding> {
    evidence
        .by_field()
        .filter_map(|(field, views)| finding(evidence, field, &views).or_else(|| unjudged(&views)))
        .collect()
}

fn finding(evidence: &Evidence, field: &Field, views: &[&View]) -> Option<Finding> {
    let culprits = faulty_labels::select(views, |_, label| passed_limit(label).is_some());
    let limit = culprits.iter().filter_map(|(_, label)| passed_limit(label)).min_by_key(|limit| limit.size)?;
    let verb = if faulty_labels::values(&culprits).len() > 1 { "do" } else { "does" };
    let indices: BTreeSet<_> = culprits.iter().filter_map(|(_, label)| label.index).collect();
    let read_as = if indices == faulty_labels::values(&culprits) {
        String::new()
    } else {
        format!(", read as {},", listed(indices))
    };
    let message = format!("{}{read_as} {verb} not fit {}", faulty_labels::subject(&culprits), limit.holder);
    let valid = match (limit.size, limit.ignored.first()) {
        (1, None) => "the only valid index is 0".to_owned(),
        (size, None) => format!("valid indices are 0 to {}", size.saturating_sub(1)),
        (size, Some(ignored)) => format!("valid indices are 0 to {}, and {ignored} is ignored", size.saturating_sub(1)),
    };
    let note = |label: &Label| match label.index.filter(|index| *index != label.key.stored) {
        Some(index) => format!("{} becomes index {index}; {valid}", label.key.stored),
        None => valid.clone(),
    };
    let mut finding = faulty_labels::finding(&RULE, message, faulty_labels::outcome(&culprits)?, &culprits, note);
    finding.limit = Some(format!("{}, from {}", limit.size, limit.setting.described()));
    Some(diagnosis::explain(finding.related(limit.setting.places()), evidence, field, views, &culprits))
}

/// Where values are too many to keep, those in the middle are vouched for only by the ones on each side of them.
fn unjudged(views: &[&View]) -> Option<Finding> {
    use crate::plan::Step;
    let in_order = |view: &View| {
        view.source.steps.iter().all(|step| matches!(step, Step::Offset(_) | Step::Constant(_) | Step::Merged))
    };
    let ends_are_judged = |view: &View| {
        let middle = view.labels.len() / 2;
        [&view.labels[..middle], &view.labels[middle..]]
            .iter()
            .all(|half| half.iter().all(|label| label.key.skip.is_none()))
    };
    let view = views.iter().find(|view| view.tally.elided() > 0 && !(in_order(view) && ends_are_judged(view)))?;
    let message = format!(
        "{} has too many distinct labels to take each through the framework's steps",
        crate::util::paths::shown(view.source.files.path())
    );
    Some(Finding::unresolved(message, "check the stored values directly, with --num-classes and no framework"))
}
