//! super-gradients detection, whose config is the training script.

mod categories;
mod dataset;
mod incompatible_component;
mod missing_format_transform;
mod reader;
mod training;
mod transforms;

use std::sync::Arc;

use self::reader::Reader;
use self::training::Training;
use super::crash_log::{BAD_LABEL, LikelyCause, LogSigns, NextStep, Tier};
use super::shared::given;
use super::{Framework, Subject};
use crate::config::Call;
use crate::config::python::Script;
use crate::finding::{Action, Finding, Remedy, Repair, Strategy};
use crate::plan::{Field, Plan};
use crate::project::checkpoint::Head;
use crate::project::installed::{self, Version};
use crate::project::{CHECK_ALONE, Described, Project, Target, describe_training};

pub const FRAMEWORK: Framework = Framework {
    name: "super-gradients",
    subject: Subject::Project,
    recognise,
    describe,
    launch: &[],
    include_key: None,
    head: Head::Skipped,
    log_signs: &[LogSigns {
        tier: Tier::Toolkit,
        texts: &["super_gradients/training", "super_gradients import", "super_gradients.training"],
    }],
    causes: &[
        LikelyCause::new(
            BAD_LABEL,
            NextStep::CheckScript,
            "the transforms lack DetectionTargetsFormatTransform, so a box's left edge is taken for its class",
        ),
        LikelyCause::new(
            BAD_LABEL,
            NextStep::CheckScript,
            "a class id is not below num_classes, as with labelImg's preset classes",
        ),
    ],
    rules: &[&missing_format_transform::RULE, &incompatible_component::RULE],
};

fn recognise(target: &Target) -> bool {
    target.uses(&["super_gradients"]) && target.uses(&["Trainer"])
}

fn describe(project: &Project, plan: &mut Plan) -> Described {
    let script = project.script(project.config()?, plan)?;
    let trainings: Vec<_> = script.calls().filter(|call| is_training(call)).collect();
    if trainings.is_empty() {
        return Err(Finding::unresolved("no call to Trainer.train was found in the script", CHECK_ALONE).into());
    }
    let version = installed::version(project, "super-gradients", plan);

    for train in trainings {
        let writes = script.writes_before(train);
        describe_training(plan, writes, |plan| describe_call(project, &script, train, version, plan));
    }
    Ok(())
}

fn describe_call(project: &Project, script: &Script, train: &Call, version: Version, plan: &mut Plan) -> Described {
    let training = Training::of(train);
    let count = training.class_count(project, script, plan);
    plan.faults.extend(incompatible_component::check(&training));
    let limits = count.map(|count| training.limits(count, plan)).unwrap_or_default();

    // The field is added last, since the datasets give it names and limits of their own.
    let (id, field) = (plan.next_field(), Field::classes(limits));
    let mut reader = Reader { project, script, version, id, field, misformatted: Vec::new() };
    for (split, position, keyword) in [("train", 2, "train_loader"), ("val", 3, "valid_loader")] {
        let Some(loader) = train.arg(position, keyword).filter(|loader| loader.truth() != Some(false)) else {
            continue;
        };

        if let Some(source) = reader.configured(split, loader, plan) {
            plan.sources.push(source);
        } else {
            let message = format!("the dataset behind {keyword} is not known without running the script");
            project.unlocated(plan, message, &loader.origin);
        }
    }

    let mut labels = given::coco_files(project, plan, &["train", "val"]);
    if labels.is_empty() {
        labels = given::label_folders(project, plan);
    }
    if !labels.is_empty() {
        plan.assume("the data is read as the stock datasets read it");
    }
    project.add_labels(plan, labels, |split, path| Ok(reader.given(split, path)))?;

    missing_format_transform::report(&reader.misformatted, plan);
    plan.add_field(reader.field);
    Ok(())
}

fn is_training(call: &Arc<Call>) -> bool {
    call.name == "train" && call.receiver.as_ref().is_some_and(|trainer| trainer.short_name() == "Trainer")
}

/// A repair that is an edit to the script. Without `actions`, it is left to the user.
fn code_edit(summary: impl Into<String>, actions: Option<Vec<Action>>) -> Remedy {
    let repair = Repair::of(actions.unwrap_or_default());
    Remedy::new(Strategy::Correct, summary, "the labels and the head stay as they are", repair)
}
