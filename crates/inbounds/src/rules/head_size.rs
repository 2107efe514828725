use super::Evidence;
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
    let findings = evidence.complete_classes().filter_map(|(field, views)| {
        let head = field.limits.iter().find(|limit| limit.is_head)?;
        let declared = views[0].declared();
        let (count, needed) = (declared.len() as u64, declared.last_key_value()?.0.saturating_add(1));
        let faultless = views.iter().flat_map(|view| &view.labels).all(|label| label.fault.is_none());
        (faultless && needed != head.size && count as i64 != head.size).then(|| {
            let message = format!("{} for {}", head.holder, counted(count, "declared class"));
            let finding = Finding::new(&RULE, Effect::Warning, message).at_first(head.setting.places());
            finding.help(format!("{needed} would hold them all exactly"))
        })
    });
    findings.collect()
}
