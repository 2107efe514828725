use crate::finding::{Rule, Topic};

pub static RULE: Rule = Rule {
    name: "checkpoint-mismatch",
    topic: Topic::Surroundings,
    summary: "A head or table in the checkpoint is not the size that the config gives",
    explanation: "With `--checkpoint`, tensor shapes are read from safetensors or a `.pth`, executing nothing. A \
        mismatch is a crash where weights are loaded strictly, and the labels are then held against the checkpoint's \
        size too. It is a warning for frameworks that skip such a tensor when they fine-tune.",
    defects: &[],
};
