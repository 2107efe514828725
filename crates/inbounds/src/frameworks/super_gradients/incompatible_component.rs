use crate::finding::{Rule, Topic};

pub static RULE: Rule = Rule {
    name: "incompatible-component",
    topic: Topic::Settings,
    summary: "A loss, callback or metric does not go with the model",
    explanation: "The run stops on the first batch or at the first validation. The repair is code, which `fix` prints.",
    defects: &[],
};
