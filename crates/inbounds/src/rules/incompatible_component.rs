use super::Rule;

pub static RULE: Rule = Rule {
    name: "incompatible-component",
    summary: "A loss, callback or metric does not go with the model",
    explanation: "The run stops on the first batch or at the first validation. The repair is code, which `fix` prints.",
    ..Rule::BLANK
};
