use crate::finding::{Defect, Reported, Rule, Topic};

pub static RULE: Rule = Rule {
    name: "unusual-box",
    topic: Topic::Data,
    summary: "A box is tiny, fills the frame, is a sliver, or disagrees with its area",
    explanation: "Tiny is under 2 pixels a side (of 640, when normalised), full-frame is 99% of both sides, and a sliver is \
        over 50 to 1. An `area` disagrees when it is not positive, over 1.1 times the box's, or under a twentieth \
        of it with no outline.",
    defects: &[
        Reported {
            defect: Defect::TinyBox,
            message: "a box is tiny",
            unit: "box",
            help: "check that they are real objects",
        },
        Reported {
            defect: Defect::FullFrameBox,
            message: "a box fills its image",
            unit: "box",
            help: "check that they are real objects",
        },
        Reported {
            defect: Defect::AspectRatio,
            message: "a box is over 50 times as long as it is wide",
            unit: "box",
            help: "check that they are real objects",
        },
        Reported {
            defect: Defect::AreaMismatch,
            message: "an annotation's area disagrees with its box",
            unit: "annotation",
            help: "compute the area again",
        },
    ],
};
