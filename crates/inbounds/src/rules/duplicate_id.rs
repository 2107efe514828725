use crate::finding::{Defect, Reported, Rule, Topic};

pub static RULE: Rule = Rule {
    name: "duplicate-id",
    topic: Topic::Data,
    summary: "An image id or an annotation id is used twice",
    explanation: "pycocotools keeps the last record with an id and says nothing, so an earlier annotation is replaced by a \
        later one. detectron2 and MMDetection refuse the file.",
    defects: &[
        Reported {
            defect: Defect::ConflictingAnnotationId,
            message: "an annotation is replaced by a later one with the same id",
            unit: "annotation",
            help: "give each annotation an id of its own",
        },
        Reported {
            defect: Defect::DuplicateAnnotationId,
            message: "an annotation id is repeated",
            unit: "annotation",
            help: "give each annotation an id of its own",
        },
        Reported {
            defect: Defect::DuplicateImageId,
            message: "an image id is repeated",
            unit: "image",
            help: "give each image an id of its own",
        },
    ],
};
