use crate::finding::{Rule, Topic};

pub static RULE: Rule = Rule {
    name: "class-count-mismatch",
    topic: Topic::Settings,
    summary: "Two settings that must give the same class count differ",
    explanation: "Examples are `nc` against `names`, a loss against its model, and class weights against their head. The \
        run stops at the start or on the first batch.",
    defects: &[],
};
