use crate::finding::{Rule, Topic};

pub static RULE: Rule = Rule {
    name: "unfinished-fix",
    topic: Topic::Data,
    summary: "A repair is running or was interrupted",
    explanation: "Some files may be repaired and others not, so the verdict is never `clean`. The next `inbounds fix` \
        on that data rolls the repair back, from any folder.",
    defects: &[],
};
