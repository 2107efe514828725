use crate::finding::{Rule, Topic};

pub static RULE: Rule = Rule {
    name: "missing-format-transform",
    topic: Topic::Settings,
    summary: "Boxes reach the loss in the wrong column order or unit",
    explanation: "super-gradients datasets give `x1, y1, x2, y2, class`, and its losses read `class, cx, cy, w, h`. Without \
        `DetectionTargetsFormatTransform` at the end of the transforms, a box's left edge is taken for its class. \
        The repair is code, which `fix` prints.",
    defects: &[],
};
