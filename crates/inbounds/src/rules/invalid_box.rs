use crate::finding::{Defect, Reported, Rule, Topic};

pub static RULE: Rule = Rule {
    name: "invalid-box",
    topic: Topic::Data,
    summary: "A box or polygon has no area, or a coordinate is not a number",
    explanation: "Most loaders skip an empty box, and then its label is not held against the head.",
    defects: &[
        Reported {
            defect: Defect::NonFinite,
            message: "a coordinate is NaN, infinite or not a number",
            unit: "box",
            help: "correct or remove it",
        },
        Reported {
            defect: Defect::EmptyBox,
            message: "a box has no width or height, or is inverted",
            unit: "box",
            help: "correct or remove it",
        },
        Reported {
            defect: Defect::DegeneratePolygon,
            message: "a polygon has under three points or no area",
            unit: "polygon",
            help: "correct or remove it",
        },
    ],
};
