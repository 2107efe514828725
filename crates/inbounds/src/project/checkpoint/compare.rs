//! Holds the sizes in a checkpoint against the config's, and the data against both.

use super::{Checkpoint, Head};
use crate::finding::{Finding, Place};
use crate::plan::{ClassCount, Field, Limit, Plan, crash, harmless};
use crate::rules::checkpoint_mismatch;
use crate::util::paths;

impl Checkpoint<'_> {
    pub fn compare(&self, plan: &mut Plan) {
        let mut compared = false;
        for id in plan.field_ids() {
            let field = plan.field(id).clone();
            let Some(saved) = self.size_for(&field, plan) else { continue };
            let Some(limit) = field.limits.first() else { continue };

            compared = true;
            if self.agrees(saved.size, &field.noun, plan) {
                continue;
            }
            plan.faults.push(self.mismatch(&saved, limit));

            // A script that takes the model from this file has the smaller head, so the labels must fit that too.
            if self.head != Head::Skipped && saved.size < limit.size {
                let holder = format!("the checkpoint's {} rows", saved.size);
                plan.field_mut(id).limits.push(Limit::new(saved, holder, limit.beyond.clone()));
            }
        }

        if !compared && !plan.fields.is_empty() {
            plan.faults.push(self.nothing_recognised());
        }
    }

    fn size_for(&self, field: &Field, plan: &mut Plan) -> Option<ClassCount> {
        let Some(weights) = &field.weights else {
            return if field.is_class { self.head_size(plan) } else { None };
        };

        let mut count = weights.endings.iter().find_map(|ending| self.rows(ending))?;
        count.size = count.size.saturating_sub(weights.spare_rows);
        Some(count)
    }

    /// Any field of the same kind may agree: a model with heads for boxes and for masks has a tensor for only one.
    fn agrees(&self, saved: i64, noun: &str, plan: &Plan) -> bool {
        let is_binary = self.head == Head::OwnModel && saved == 1;
        let mut limits = plan.fields.iter().filter(|field| field.noun == noun).flat_map(|field| &field.limits);
        limits.any(|limit| limit.size == saved || (is_binary && limit.size == 2))
    }

    fn mismatch(&self, saved: &ClassCount, limit: &Limit) -> Finding {
        let outcome = if self.head == Head::Skipped {
            harmless(
                "fine-tuning skips that layer and trains it afresh; resuming or evaluating from this file would not work",
            )
        } else {
            crash("loading the weights stops with a size mismatch, unless the script drops or resizes that layer")
        };
        let (tensor, setting) = (saved.setting.described(), limit.setting.described());
        let message = format!("{tensor} gives {}, but {setting} gives {}", saved.size, limit.size);

        Finding::of(&checkpoint_mismatch::RULE, message, outcome)
            .at([Place::file(self.path)])
            .related(limit.setting.places())
            .help("use the checkpoint's size, or load it without that layer")
    }

    fn nothing_recognised(&self) -> Finding {
        let message = format!("no head or embedding was recognised in {}", paths::shown(self.path));
        Finding::unresolved(message, "name its tensor in inbounds.toml, or leave --checkpoint out")
            .at([Place::file(self.path)])
    }
}
