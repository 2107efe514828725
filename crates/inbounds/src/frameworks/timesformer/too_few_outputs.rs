use crate::config::Node;
use crate::finding::{Finding, Rule, Topic};
use crate::frameworks::shared::is_on;
use crate::plan::{ClassCount, crash};

pub static RULE: Rule = Rule {
    name: "too-few-outputs",
    topic: Topic::Settings,
    summary: "The head has fewer outputs than a metric asks for",
    explanation: "TimeSformer and PySlowFast always compute top-5 accuracy, so a head with fewer than five outputs fails on \
        the first batch even though every label is valid. `fix` raises the count to 5, and the spare outputs do \
        no harm.",
    defects: &[],
};

const TOP_K: i64 = 5;

pub fn check(config: &Node, head: &ClassCount) -> Option<Finding> {
    let has_other_metric = is_on(config, "DATA.MULTI_LABEL") || is_on(config, "DETECTION.ENABLE");
    if head.size >= TOP_K || has_other_metric {
        return None;
    }

    let message = format!("top-5 accuracy needs 5 outputs, and the head has {}", head.size);
    let finding = Finding::of(&RULE, message, crash("the first batch stops with \"selected index k out of range\""))
        .at_first(head.setting.places())
        .cause("top-5 accuracy is always computed")
        .remedy(head.setting.set_to(TOP_K, "the spare outputs are never trained, and do no harm"));
    Some(finding)
}
