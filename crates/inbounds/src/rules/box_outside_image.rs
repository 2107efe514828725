use crate::finding::{Defect, Reported, Rule, Topic};

pub static RULE: Rule = Rule {
    name: "box-outside-image",
    topic: Topic::Data,
    summary: "A box or polygon leaves its image, or is not normalised",
    explanation: "One pixel, or 1% of a normalised side, is tolerated. The points of COCO polygons are held against the \
        image with `--deep`; their boxes always are.",
    defects: &[
        Reported {
            defect: Defect::NotNormalised,
            message: "coordinates lie outside 0 to 1",
            unit: "row",
            help: "divide pixel coordinates by the image's width and height",
        },
        Reported {
            defect: Defect::OutsideImage,
            message: "a box or polygon reaches outside its image",
            unit: "box",
            help: "clip it, or check the order and unit of its coordinates",
        },
    ],
};
