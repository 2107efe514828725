use super::{Evidence, Feed};
use crate::finding::{Effect, Finding, Rule, Topic};
use crate::util::words::counted;

pub static RULE: Rule = Rule {
    name: "head-size",
    topic: Topic::Data,
    summary: "The head's size differs from the number of classes that the data or config declares",
    explanation: "Every label in use fits, so training runs. Spare outputs are usually a head left at its default, \
        and some evaluators fail when one of them is predicted.",
    defects: &[],
};

pub fn check(evidence: &Evidence) -> Vec<Finding> {
    evidence.complete_classes().iter().filter_map(differs_from_declared).collect()
}

fn differs_from_declared(feed: &Feed) -> Option<Finding> {
    let head = feed.field.limits.iter().find(|limit| limit.is_head)?;
    let declared = feed.views[0].declared();
    let needed = declared.keys().next_back()?.saturating_add(1);
    if !feed.is_faultless() || head.size == needed || head.size == declared.len() as i64 {
        return None;
    }

    let message = format!("{} for {}", head.holder, counted(declared.len() as u64, "declared class"));
    let finding = Finding::new(&RULE, Effect::Warning, message).at_first(head.setting.places());
    Some(finding.help(format!("{needed} would hold them all exactly")))
}
