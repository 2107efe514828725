use super::{Reported, Rule};
use crate::plan::Defect;

pub static RULE: Rule = Rule {
    name: "corrupt-image",
    summary: "An image cannot be decoded",
    explanation: "Needs `--deep`. JPEG, PNG, BMP and WebP are decoded; other formats are only hashed.",
    defects: &[Reported {
        defect: Defect::CorruptImage,
        message: "an image cannot be decoded",
        unit: "image",
        help: "replace or remove it",
    }],
    ..Rule::BLANK
};
