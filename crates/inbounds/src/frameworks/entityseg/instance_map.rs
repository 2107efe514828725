use crate::finding::{Defect, Reported, Rule, Topic};

pub static RULE: Rule = Rule {
    name: "instance-map",
    topic: Topic::Augmentation,
    summary: "An instance map disagrees with its rows or its annotations",
    explanation: "The npz file has the wrong type or too few rows, or a box names an instance that has no pixel.",
    defects: &[
        Reported {
            defect: Defect::InstanceData,
            message: "an instance map cannot be used",
            unit: "file",
            help: "make the npz files and the JSON again, together",
        },
        Reported {
            defect: Defect::EmptyInstance,
            message: "a box names an instance that has no pixel",
            unit: "row",
            help: "make the npz files and the JSON again, together",
        },
        Reported {
            defect: Defect::UnusedInstances,
            message: "an instance map has more rows than the JSON has annotations",
            unit: "file",
            help: "make the npz files and the JSON again, together",
        },
    ],
};
