use crate::finding::{Defect, Reported, Rule, Topic};

pub static RULE: Rule = Rule {
    name: "text-encoding",
    topic: Topic::Data,
    summary: "A label file has a byte-order mark or is not UTF-8",
    explanation: "The labels are read and checked all the same. It is an error only where the framework's own reader fails \
        on it. `fix` removes a byte-order mark that the framework rejects.",
    defects: &[
        Reported {
            defect: Defect::Bom,
            message: "the file starts with a byte-order mark",
            unit: "file",
            help: "save it as UTF-8 without a BOM",
        },
        Reported { defect: Defect::NotUtf8, message: "the file is not UTF-8", unit: "place", help: "save it as UTF-8" },
    ],
};
