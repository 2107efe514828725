//! Holds the sizes in a checkpoint against the config's, and the data against both.

use std::path::Path;

use crate::finding::{Effect, Finding, Place};
use crate::formats::checkpoint::Shapes;
use crate::plan::{Field, Limit, Plan, Setting, crash, harmless};
use crate::rules::checkpoint_mismatch;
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
/// Frameworks that skip a tensor of another size when they fine-tune.
const LENIENT: [&str; 8] =
    ["detectron2", "entityseg", "rtdetr", "timesformer", "super-gradients", "ultralytics", "mmdet", "mmseg"];

pub struct Checkpoint<'a> {
    pub path: &'a Path,
    pub shapes: Shapes,
}

fn is_own_model(plan: &Plan) -> bool {
    plan.framework.is_none_or(|name| name == "imagefolder")
}

impl Checkpoint<'_> {
    /// The last tensor whose name ends so, with its rows.
    pub fn rows(&self, ending: &str) -> Option<(i64, Setting)> {
        let ends = |name: &str| name.strip_suffix(ending).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
        let (name, shape) = self.shapes.iter().rfind(|(name, shape)| ends(name) && shape.len() >= 2)?;
        Some((shape[0], Setting::flag(&format!("{name} in {}", paths::shown(self.path)))))
    }

    /// Whether a later linear layer takes this many inputs, which makes the layer that ends so a hidden one.
    fn feeds_another(&self, ending: &str, rows: i64) -> bool {
        let is_sorted = paths::extension(self.path) == "safetensors";
        let later = self.shapes.iter().rev().take_while(|(name, _)| is_sorted || !name.ends_with(ending));
        later
            .filter(|(name, _)| name.ends_with(".weight") && !name.ends_with(ending))
            .any(|(_, shape)| matches!(shape[..], [_, inputs] if inputs == rows))
    }

    /// The number of classes, where nothing else gives it.
    pub fn class_count(&self, plan: &mut Plan) -> Option<(i64, Setting)> {
        let (size, setting) = self.classes(plan)?;
        if size == 1 && is_own_model(plan) {
            plan.note("the checkpoint's head has one output, so it was taken for a binary one, with labels 0 and 1");
            return Some((2, setting));
        }
        Some((size, setting))
    }

    fn classes(&self, plan: &mut Plan) -> Option<(i64, Setting)> {
        let known = HEADS.iter().find_map(|(ending, spare)| {
            // torchvision counts the background among its classes.
            let spare = if plan.framework == Some("torchvision") { 0 } else { *spare };
            let head = self.rows(ending).filter(|(rows, _)| !(is_own_model(plan) && self.feeds_another(ending, *rows)));
            head.map(|(rows, setting)| (rows.saturating_sub(spare), setting))
        });
        // safetensors sorts its names, so only a pickle says which layer comes last.
        let ordered = is_own_model(plan) && paths::extension(self.path) != "safetensors";
        known.or_else(|| {
            let (last, _) =
                self.shapes.iter().rfind(|(name, shape)| ordered && name.ends_with(".weight") && shape.len() >= 2)?;
            plan.note(format!("took the checkpoint's last layer, {last}, for its head"));
            self.rows(last)
        })
    }

    fn size_for(&self, field: &Field, plan: &mut Plan) -> Option<(i64, Setting)> {
        match &field.weights {
            Some(crate::plan::Weights { endings, spare_rows: spare }) => endings
                .iter()
                .find_map(|ending| self.rows(ending))
                .map(|(rows, setting)| (rows.saturating_sub(*spare), setting)),
            None if field.is_class => self.classes(plan),
            None => None,
        }
    }

    pub fn compare(&self, plan: &mut Plan) {
        let mut compared = false;
        for position in 0..plan.fields.len() {
            let field = plan.fields[position].clone();
            let (Some((size, setting)), Some(limit)) = (self.size_for(&field, plan), field.limits.first()) else {
                continue;
            };
            compared = true;
            // A model with a head for boxes and one for masks has a tensor for only one of these fields.
            if plan
                .fields
                .iter()
                .filter(|other| other.noun == field.noun)
                .flat_map(|other| &other.limits)
                .any(|limit| limit.size == size || (is_own_model(plan) && (size, limit.size) == (1, 2)))
            {
                continue;
            }
            let outcome = match plan.framework.is_some_and(|name| LENIENT.contains(&name)) {
                true => harmless(
                    "fine-tuning skips that layer and trains it afresh; resuming or evaluating from this file would not work",
                ),
                false => crash(
                    "loading the weights stops with a size mismatch, unless the script drops or resizes that layer",
                ),
            };
            if outcome.effect == Effect::Crash && size < limit.size {
                plan.fields[position].limits.push(Limit::new(
                    size,
                    format!("the checkpoint's {size} rows"),
                    setting.clone(),
                    limit.beyond.clone(),
                ));
            }
            let message =
                format!("{} gives {size}, but {} gives {}", setting.described(), limit.setting.described(), limit.size);
            let finding = Finding::of(&checkpoint_mismatch::RULE, message, outcome).at([Place::file(self.path)]);
            plan.faults.push(
                finding
                    .related(limit.setting.places())
                    .help("use the checkpoint's size, or load it without that layer"),
            );
        }
        if !compared && !plan.fields.is_empty() {
            let finding = Finding::unresolved(
                format!("no head or embedding was recognised in {}", paths::shown(self.path)),
                "name its tensor in inbounds.toml, or leave --checkpoint out",
            );
            plan.faults.push(finding.at([Place::file(self.path)]));
        }
    }
}
