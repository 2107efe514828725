use crate::finding::{Defect, Reported, Rule, Topic};

pub static RULE: Rule = Rule {
    name: "orphan-annotation",
    topic: Topic::Data,
    summary: "An annotation points at an image or video that is not listed",
    explanation: "Loaders skip it, so its label is not held against the head.",
    defects: &[Reported {
        defect: Defect::OrphanAnnotation,
        message: "an annotation points at nothing",
        unit: "annotation",
        help: "list the image, or remove the annotation",
    }],
};
