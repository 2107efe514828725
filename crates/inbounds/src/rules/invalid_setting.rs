use super::Rule;

pub static RULE: Rule = Rule {
    name: "invalid-setting",
    summary: "The framework refuses a setting, or misreads it",
    explanation: "A key is missing, misplaced or of the wrong type, a split's path does not exist, or two settings \
        contradict each other.",
    ..Rule::BLANK
};
