use crate::finding::{Defect, Reported, Rule, Topic};

pub static RULE: Rule = Rule {
    name: "unpaired-file",
    topic: Topic::Data,
    summary: "An image has no label file or mask, or the reverse",
    explanation: "A label file without an image is not read, as the loader would not read it.",
    defects: &[
        Reported {
            defect: Defect::MissingLabelFile,
            message: "an image has no label file",
            unit: "image",
            help: "label them, unless they are meant as background",
        },
        Reported {
            defect: Defect::MissingMask,
            message: "an image has no mask",
            unit: "image",
            help: "add the mask, or check its name and suffix",
        },
        Reported {
            defect: Defect::OrphanLabelFile,
            message: "a label file has no image",
            unit: "file",
            help: "add the image, or remove the file",
        },
    ],
};
