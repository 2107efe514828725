use crate::finding::{Defect, Reported, Rule, Topic};

pub static RULE: Rule = Rule {
    name: "mask-format",
    topic: Topic::Data,
    summary: "A mask is not a one-channel index image of its image's size",
    explanation: "Colours are not class indices, and JPEG invents values along edges. Sizes are compared with `--deep`. \
        `fix` rewrites masks as index images, given `--map '#rrggbb=INDEX'` for each colour.",
    defects: &[
        Reported {
            defect: Defect::ColourMask,
            message: "a mask holds colours, not class indices",
            unit: "mask",
            help: "save it as a one-channel PNG of class indices",
        },
        Reported {
            defect: Defect::GreyAsColour,
            message: "a mask has several equal channels",
            unit: "mask",
            help: "save it as a one-channel PNG",
        },
        Reported {
            defect: Defect::LossyMask,
            message: "a mask is a JPEG",
            unit: "mask",
            help: "export it again as PNG",
        },
        Reported {
            defect: Defect::MaskSize,
            message: "a mask and its image differ in size",
            unit: "mask",
            help: "export the pair again at one size",
        },
    ],
};
