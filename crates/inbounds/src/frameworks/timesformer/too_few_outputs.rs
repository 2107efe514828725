use crate::finding::{Rule, Topic};

pub static RULE: Rule = Rule {
    name: "too-few-outputs",
    topic: Topic::Settings,
    summary: "The head has fewer outputs than a metric asks for",
    explanation: "TimeSformer and PySlowFast always compute top-5 accuracy, so a head with fewer than five outputs fails on \
        the first batch even though every label is valid. `fix` raises the count to 5, and the spare outputs do \
        no harm.",
    defects: &[],
};
