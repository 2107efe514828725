use crate::finding::{Defect, Reported, Rule, Topic};

pub static RULE: Rule = Rule {
    name: "class-folder",
    topic: Topic::Surroundings,
    summary: "A folder that is no class is counted as one, or a class folder is empty or unlisted",
    explanation: "Class-per-folder loaders number whatever they find. A hidden folder such as `.ipynb_checkpoints` \
        sorts first and pushes every real class up by one. Delete it; do not raise the class count.",
    defects: &[
        Reported {
            defect: Defect::StrayFolder,
            message: "a stray folder is counted as a class",
            unit: "folder",
            help: "delete it, or move its images; do not raise the class count",
        },
        Reported {
            defect: Defect::EmptyFolder,
            message: "a class folder has no image that the loader accepts",
            unit: "folder",
            help: "delete it, or add images",
        },
        Reported {
            defect: Defect::SkippedSuffix,
            message: "every image in a class folder has a suffix that the loader skips",
            unit: "folder",
            help: "convert them to JPEG or PNG",
        },
        Reported {
            defect: Defect::UnlistedFolder,
            message: "a folder is not among the classes, and is left out",
            unit: "folder",
            help: "add it to the classes, unless that is meant",
        },
    ],
};
