use crate::finding::{Defect, Reported, Rule, Topic};

pub static RULE: Rule = Rule {
    name: "multiple-labels",
    topic: Topic::Data,
    summary: "One sample is listed with different labels",
    explanation: "A single-label classifier is then taught both.",
    defects: &[Reported {
        defect: Defect::MultipleLabels,
        message: "a sample is listed again with another label",
        unit: "row",
        help: "keep one row for each sample",
    }],
};
