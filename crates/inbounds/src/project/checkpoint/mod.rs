//! The sizes that a checkpoint's tensors give.

mod compare;

use std::path::Path;

use crate::formats::checkpoint::Shapes;
use crate::plan::{ClassCount, Plan, Setting};
use crate::util::paths;

/// How the names of classification layers end, with the rows that each has beyond its classes.
const HEADS: [(&str, i64); 17] = [
    ("class_labels_classifier.weight", 1),
    ("box_predictor.cls_score.weight", 1),
    ("fc_cls.weight", 1),
    ("enc_score_head.weight", 0),
    ("class_embed.0.weight", 0),
    ("conv_seg.weight", 0),
    ("sem_seg_head.predictor.weight", 0),
    ("classifier.out_proj.weight", 0),
    ("classifier.weight", 0),
    ("score.weight", 0),
    ("head.projection.weight", 0),
    ("head.fc.weight", 0),
    ("head.weight", 0),
    ("fc.weight", 0),
    ("cls_preds.0.weight", 0),
    ("pred_cls.weight", 0),
    ("classifier.6.weight", 0),
];

/// How a framework treats the head in a checkpoint.
#[derive(Clone, Copy, PartialEq)]
pub enum Head {
    /// Fine-tuning skips a head of another size.
    Skipped,
    /// Loading refuses a head of another size.
    Strict,
    /// The same, and the background is among the classes that it counts, so no row is spare.
    StrictWithBackground,
    /// The model is the user's own. Loading is strict, any layer may be the head, and one output means two classes.
    OwnModel,
}

pub struct Checkpoint<'a> {
    pub path: &'a Path,
    pub shapes: Shapes,
    pub head: Head,
}

impl Checkpoint<'_> {
    /// The rows of the last tensor whose name ends so.
    pub fn rows(&self, ending: &str) -> Option<ClassCount> {
        let ends = |name: &str| name.strip_suffix(ending).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
        let (name, shape) = self.shapes.iter().rfind(|(name, shape)| ends(name) && shape.len() >= 2)?;

        let setting = Setting::flag(&format!("{name} in {}", paths::shown(self.path)));
        Some(ClassCount { size: shape[0], setting })
    }

    /// The number of classes, where nothing else gives it.
    pub fn class_count(&self, plan: &mut Plan) -> Option<ClassCount> {
        let mut count = self.head_size(plan)?;
        if count.size == 1 && self.head == Head::OwnModel {
            plan.note("the checkpoint's head has one output, so it was taken for a binary one, with labels 0 and 1");
            count.size = 2;
        }
        Some(count)
    }

    fn head_size(&self, plan: &mut Plan) -> Option<ClassCount> {
        self.known_head().or_else(|| self.last_layer(plan))
    }

    fn known_head(&self) -> Option<ClassCount> {
        for (ending, spare_rows) in HEADS {
            let Some(mut count) = self.rows(ending) else { continue };
            if self.head == Head::OwnModel && self.feeds_another(ending, count.size) {
                continue;
            }

            if self.head != Head::StrictWithBackground {
                count.size = count.size.saturating_sub(spare_rows);
            }
            return Some(count);
        }
        None
    }

    fn last_layer(&self, plan: &mut Plan) -> Option<ClassCount> {
        if self.head != Head::OwnModel || !self.keeps_order() {
            return None;
        }

        let (last, _) = self.shapes.iter().rfind(|(name, shape)| name.ends_with(".weight") && shape.len() >= 2)?;
        plan.note(format!("took the checkpoint's last layer, {last}, for its head"));
        self.rows(last)
    }

    /// Whether a later linear layer takes this many inputs, which makes the layer that ends so a hidden one.
    fn feeds_another(&self, ending: &str, rows: i64) -> bool {
        let keeps_order = self.keeps_order();
        for (name, shape) in self.shapes.iter().rev() {
            if name.ends_with(ending) {
                if keeps_order {
                    break;
                }
            } else if name.ends_with(".weight") && matches!(shape[..], [_, inputs] if inputs == rows) {
                return true;
            }
        }
        false
    }

    /// safetensors sorts its names, so only a pickle says which layer comes last.
    fn keeps_order(&self) -> bool {
        paths::extension(self.path) != "safetensors"
    }
}
