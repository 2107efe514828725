use crate::finding::{Defect, Reported, Rule, Topic};

pub static RULE: Rule = Rule {
    name: "unlabelled-image",
    topic: Topic::Data,
    summary: "An image has no annotations",
    explanation: "That is right for a background image, and a sign of a broken export when there are many.",
    defects: &[Reported {
        defect: Defect::UnlabelledImage,
        message: "an image has no annotations",
        unit: "image",
        help: "label them, unless they are meant as background",
    }],
};
