use crate::finding::{Rule, Topic};

pub static RULE: Rule = Rule {
    name: "stale-cache",
    topic: Topic::Surroundings,
    summary: "The framework may train from a label cache and not from the files that were checked",
    explanation: "Older Ultralytics releases and YOLOv5 key their cache on paths and total size alone, so a shorter \
        `names` or a corrected digit goes unnoticed. Delete the cache after any change. `fix` removes it when it \
        renumbers labels.",
    defects: &[],
};
