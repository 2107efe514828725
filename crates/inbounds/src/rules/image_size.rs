use crate::finding::{Defect, Reported, Rule, Topic};

pub static RULE: Rule = Rule {
    name: "image-size",
    topic: Topic::Data,
    summary: "An image's declared size is missing or wrong",
    explanation: "A size that is absent, zero or negative is always reported. With `--deep`, it is also held against the \
        real image, and an image under 10 pixels a side is reported.",
    defects: &[
        Reported {
            defect: Defect::InvalidImageSize,
            message: "an image has no usable width and height",
            unit: "image",
            help: "store the real size",
        },
        Reported {
            defect: Defect::ImageSizeMismatch,
            message: "an image is not the size that its record declares",
            unit: "image",
            help: "store the real size, and check that the boxes were scaled with the image",
        },
        Reported {
            defect: Defect::SmallImage,
            message: "an image is under 10 pixels a side",
            unit: "image",
            help: "remove it",
        },
    ],
};
