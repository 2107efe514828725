use super::{Reported, Rule};
use crate::plan::Defect;

pub static RULE: Rule = Rule {
    name: "unlabelled-image",
    summary: "An image has no annotations",
    explanation: "That is right for a background image, and a sign of a broken export when there are many.",
    defects: &[Reported {
        defect: Defect::UnlabelledImage,
        message: "an image has no annotations",
        unit: "image",
        help: "label them, unless they are meant as background",
    }],
    ..Rule::BLANK
};
