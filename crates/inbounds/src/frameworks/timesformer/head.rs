//! The size of the head, and what its loss does with a label outside it.

use super::{Config, too_few_outputs};
use crate::frameworks::shared::{DEFAULT_IGNORE_INDEX, is_on};
use crate::plan::{ClassCount, Limit, Plan, Setting, crash, silent};
use crate::project::Project;

const KEY: &str = "MODEL.NUM_CLASSES";
/// That of Kinetics-400.
const DEFAULT_SIZE: i64 = 400;

pub fn limit(project: &Project, config: &Config, plan: &mut Plan) -> Option<Limit> {
    let default = config.whole.then(|| default_count(config));
    let count = project.class_count(KEY, config.tree.get(KEY), default, plan)?;
    plan.faults.extend(too_few_outputs::check(&config.tree, &count));

    if is_on(&config.tree, "MIXUP.ENABLED") {
        return Some(Limit::head(count, crash("training stops in mixup's one-hot scatter when the clip is drawn")));
    }

    let in_loss =
        crash("training stops in the cross-entropy loss with \"t >= 0 && t < n_classes\" when the clip is drawn");
    let ignored = silent("-100 is the loss's ignore_index, so these clips teach nothing");
    Some(Limit::head(count, in_loss).zone(DEFAULT_IGNORE_INDEX..=DEFAULT_IGNORE_INDEX, ignored))
}

fn default_count(config: &Config) -> ClassCount {
    let mut setting = Setting::absent_from_yaml(KEY, config.file);

    // A second MODEL block replaces the first whole, so a count in the first is lost.
    if let Some(model) = config.tree.get("MODEL") {
        let in_same_file = model.overridden.iter().filter(|origin| origin.path() == model.origin.path());
        setting.overridden = in_same_file.cloned().collect();
    }
    ClassCount::new(DEFAULT_SIZE, setting)
}
