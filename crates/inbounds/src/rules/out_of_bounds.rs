use crate::finding::{Rule, Topic};

pub static RULE: Rule = Rule {
    name: "out-of-bounds",
    topic: Topic::Labels,
    summary: "A value out of bounds reached an op while the script ran",
    explanation: "The guard holds each risky op to the conditions that its CUDA kernel asserts: class targets, \
        indices, embedding ids and probabilities. The finding gives the line, the values, the sample, the line that set \
        the size, the cause and the repair. Where the values seen fit several causes, it lists them, and its diagnosis \
        is `undetermined`. It is a warning if PyTorch lets the value through, or the script catches the error on the CPU.",
    defects: &[],
};
