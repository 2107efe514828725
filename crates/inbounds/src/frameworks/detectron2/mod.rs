//! detectron2: which key sizes each head, and how its loader reads boxes and masks.

mod built_in;
mod datasets;
mod heads;
mod labels;
mod lazy;
mod loader;
mod metadata;
mod registered;
mod scripts;
mod setup;
mod trainings;
mod zoo;

pub use self::built_in::datasets_root;
use self::datasets::Datasets;
pub use self::datasets::find_coco;
pub use self::labels::CocoLabels;
use self::loader::Loader;
pub use self::setup::Setup;
use super::crash_log::{BAD_LABEL, LikelyCause, LogSigns, NextStep, Tier};
use super::shared::yacs;
use super::{Framework, Subject};
use crate::plan::Plan;
use crate::project::checkpoint::Head;
use crate::project::launch::{LaunchSign, Names};
use crate::project::{Described, Project, Target, describe_training};

pub const FRAMEWORK: Framework = Framework {
    name: "detectron2",
    subject: Subject::Project,
    recognise,
    describe,
    launch: &[LaunchSign::Flag("--config_file", Names::Config), LaunchSign::Flag("--config-file", Names::Config)],
    include_key: Some(yacs::INCLUDE_KEY),
    head: Head::Skipped,
    log_signs: &[LogSigns {
        tier: Tier::Library,
        texts: &[
            "detectron2/engine",
            "detectron2/modeling",
            "detectron2/layers",
            "d2.engine.train_loop",
            "d2.utils.events",
        ],
    }],
    causes: &[LikelyCause::new(
        BAD_LABEL,
        NextStep::CheckConfig,
        "NUM_CLASSES is smaller than the list of categories, or a mask holds a value that is no class",
    )],
    rules: &[],
};

const ARCHITECTURE: &str = "MODEL.META_ARCHITECTURE";

fn recognise(target: &Target) -> bool {
    let is_script = target.uses(&["detectron2"]) && target.uses(&["get_cfg(", "get_config(", "LazyCall", "LazyConfig"]);
    let keys =
        ["DATASETS.TRAIN", "SOLVER.IMS_PER_BATCH", ARCHITECTURE, "MODEL.ROI_HEADS", "dataloader.train.dataset.names"];

    is_script
        || keys.iter().any(|key| target.has(key))
        || (target.mentions("yaml", &[yacs::INCLUDE_KEY]) && target.has("MODEL"))
}

fn describe(project: &Project, plan: &mut Plan) -> Described {
    for mut setup in Setup::each(project, plan)? {
        metadata::resolve_counts(project, &mut setup);
        describe_training(plan, setup.writes(), |plan| describe_setup(project, &setup, plan));
    }
    Ok(())
}

fn describe_setup(project: &Project, setup: &Setup, plan: &mut Plan) -> Described {
    let heads = heads::add_fields(project, setup, plan)?;
    plan.faults.extend(heads::misplaced_count(setup));
    plan.faults.extend(heads::point_head_disagrees(setup));

    let loader = Loader { config: &setup.config, heads, evaluates: evaluates_with_coco(setup) };
    Datasets { project, setup, loader }.add_all(plan)
}

fn evaluates_with_coco(setup: &Setup) -> bool {
    let (Some(script), Some(trainer)) = (&setup.script, &setup.builder) else { return false };
    let has_evaluator =
        script.class_of(trainer).is_some_and(|class| class.methods.iter().any(|method| method == "build_evaluator"));

    has_evaluator && scripts::mentions(script, |code| code.contains("COCOEvaluator("))
}
