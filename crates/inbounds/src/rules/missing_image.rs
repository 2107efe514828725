use crate::finding::{Defect, Reported, Rule, Topic};

pub static RULE: Rule = Rule {
    name: "missing-image",
    topic: Topic::Data,
    summary: "A listed image or clip does not exist",
    explanation: "When none exists, the annotations were probably copied without them: that is a warning, and the labels \
        are still checked.",
    defects: &[
        Reported {
            defect: Defect::MissingImage,
            message: "a listed file does not exist",
            unit: "file",
            help: "restore the files, or remove their records",
        },
        Reported {
            defect: Defect::NoImages,
            message: "none of the images or clips is here",
            unit: "split",
            help: "the labels were checked without them; run again where the data is to check the pairing",
        },
    ],
};
