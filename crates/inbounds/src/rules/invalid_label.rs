use crate::finding::{Defect, Reported, Rule, Topic};

pub static RULE: Rule = Rule {
    name: "invalid-label",
    topic: Topic::Data,
    summary: "A label is not a plain integer",
    explanation: "It is empty, text, a fraction, or an integer written as `3.0` or `\"3\"`. Where a number can be made of \
        it, that number is still checked. `fix` respells `3.0` and `\"3\"` where the framework refuses them.",
    defects: &[
        Reported {
            defect: Defect::TextLabel,
            message: "a label is text, not a number",
            unit: "label",
            help: "store each class as its index, or list the classes under `names` in inbounds.toml, which `inbounds init` drafts",
        },
        Reported {
            defect: Defect::EmptyLabel,
            message: "a record has no label",
            unit: "record",
            help: "label these records or remove them",
        },
        Reported {
            defect: Defect::FractionalLabel,
            message: "a label is a fraction",
            unit: "label",
            help: "store whole numbers; resize masks with nearest neighbour",
        },
        Reported {
            defect: Defect::FloatLabel,
            message: "a label is written as a float",
            unit: "label",
            help: "write it as an integer",
        },
        Reported {
            defect: Defect::QuotedLabel,
            message: "a label is a string of digits",
            unit: "label",
            help: "store it as a number",
        },
    ],
};
