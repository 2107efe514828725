use super::{Reported, Rule};
use crate::plan::Defect;

pub static RULE: Rule = Rule {
    name: "unreadable-file",
    summary: "A file that holds labels or settings could not be read",
    explanation: "It is missing, empty, cut short, past a limit, or something else altogether, such as a Git LFS pointer or \
        a saved error page. The rest is still checked, and the verdict is never `clean`.",
    defects: &[Reported {
        defect: Defect::Unreadable,
        message: "a label file could not be read",
        unit: "file",
        help: "correct or restore the file; if the path is a container's, add --map-path CONTAINER=HOST",
    }],
    ..Rule::BLANK
};
