use crate::finding::{Defect, Reported, Rule, Topic};

pub static RULE: Rule = Rule {
    name: "corrupt-image",
    topic: Topic::Data,
    summary: "An image cannot be decoded",
    explanation: "Needs `--deep`. JPEG, PNG, BMP and WebP are decoded; other formats are only hashed.",
    defects: &[Reported {
        defect: Defect::CorruptImage,
        message: "an image cannot be decoded",
        unit: "image",
        help: "replace or remove it",
    }],
};
