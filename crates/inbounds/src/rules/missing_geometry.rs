use crate::finding::{Defect, Reported, Rule, Topic};

pub static RULE: Rule = Rule {
    name: "missing-geometry",
    topic: Topic::Data,
    summary: "An annotation lacks the geometry that the task needs",
    explanation: "It has no box or outline, mixes boxes with polygons in one file, is a box in a segmentation set, or has \
        the wrong number of keypoint values.",
    defects: &[
        Reported {
            defect: Defect::NoGeometry,
            message: "an annotation has no usable box or outline",
            unit: "annotation",
            help: "give it four numbers or a polygon",
        },
        Reported {
            defect: Defect::MixedGeometry,
            message: "a file mixes box rows with polygon rows",
            unit: "file",
            help: "use one kind in each file",
        },
        Reported {
            defect: Defect::NoPolygon,
            message: "a box stands where the task needs a polygon",
            unit: "row",
            help: "supply polygons, or train a detection model",
        },
        Reported {
            defect: Defect::KeypointCount,
            message: "a record has the wrong number of keypoint values",
            unit: "record",
            help: "make the records agree with the keypoint layout",
        },
    ],
};
