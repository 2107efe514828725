use crate::finding::{Defect, Reported, Rule, Topic};

pub static RULE: Rule = Rule {
    name: "file-name",
    topic: Topic::Data,
    summary: "A file name is repeated, empty or not portable",
    explanation: "A name that is absolute, or has a backslash or a colon, works on one machine only.",
    defects: &[
        Reported {
            defect: Defect::DuplicateFileName,
            message: "a file is listed twice",
            unit: "entry",
            help: "list each file once",
        },
        Reported {
            defect: Defect::EmptyFileName,
            message: "an image has no file name",
            unit: "image",
            help: "give it one",
        },
        Reported {
            defect: Defect::UnportablePath,
            message: "a file name is absolute or has a backslash or colon",
            unit: "image",
            help: "use relative names with forward slashes",
        },
    ],
};
