use crate::finding::{Defect, Reported, Rule, Topic};

pub static RULE: Rule = Rule {
    name: "duplicate-annotation",
    topic: Topic::Data,
    summary: "An image has the same box twice",
    explanation: "The class is the same, and the box agrees to the pixel, or to 0.0005 when normalised.",
    defects: &[Reported {
        defect: Defect::DuplicateAnnotation,
        message: "a box is repeated on its image",
        unit: "box",
        help: "keep one of each",
    }],
};
