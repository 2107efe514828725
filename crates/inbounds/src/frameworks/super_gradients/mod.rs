//! super-gradients detection, whose config is the training script.

mod components;
mod datasets;
mod incompatible_component;
mod missing_format_transform;

use self::components::Training;
use super::Framework;
use crate::config::python::{self, Dialect, Script};
use crate::config::{Call, Node};
use crate::finding::Finding;
use crate::plan::*;
use crate::project::{Described, Project, installed};

pub const FRAMEWORK: Framework = Framework {
    name: "super-gradients",
    recognise: |target| target.mentions("py", &["super_gradients"]) && target.mentions("py", &["Trainer"]),
    describe,
    rules: &[&missing_format_transform::RULE, &incompatible_component::RULE],
};

/// From this version, a darknet id outside `classes` is dropped at load.
const CHECKS_IDS: installed::Version = [3, 3, 1];

fn describe(project: &Project, plan: &mut Plan) -> Described {
    let script = python::read(project.config()?, Dialect::Program(&project.launch.args))?;
    let is_training = |call: &&std::sync::Arc<Call>| {
        call.name == "train" && call.receiver.as_ref().is_some_and(|trainer| trainer.short_name() == "Trainer")
    };
    let train = script.calls().find(is_training).ok_or_else(|| {
        Finding::unresolved(
            "no call to Trainer.train was found in the script",
            "check the labels directly with --num-classes N, or use `inbounds run -- COMMAND`",
        )
    })?;
    let version = installed::version(project, "super-gradients", plan);
    let model = train.arg(0, "model").and_then(Node::call).filter(|call| call.name.ends_with("models.get"));
    let count = class_count(project, &script, model, plan);
    let training = Training::new(model.map(|model| &**model), train.arg(1, "training_params"));
    let limits = training.check(count, plan);
    let mut reader = datasets::Reader {
        project,
        script: &script,
        version,
        checks_ids: version >= CHECKS_IDS,
        field: Field::classes(limits),
        transform_faults: Vec::new(),
    };
    let mut sources = Vec::new();
    for (split, position, keyword) in [("train", 2, "train_loader"), ("val", 3, "valid_loader")] {
        let Some(loader) = train.arg(position, keyword).filter(|loader| loader.truth() != Some(false)) else {
            continue;
        };
        match reader.source(split, loader, plan) {
            Some(source) => sources.push(source),
            None => project.unlocated(
                plan,
                format!("the dataset behind {keyword} is not known without running the script"),
                &loader.origin,
            ),
        }
    }
    plan.sources = sources;
    project.add_data(plan, |split, path| Ok(reader.given(split, path)))?;
    reader.finish(plan);
    Ok(())
}

fn class_count(
    project: &Project,
    script: &Script,
    model: Option<&std::sync::Arc<Call>>,
    plan: &mut Plan,
) -> Option<(i64, Setting)> {
    let replaced =
        model.and_then(|model| script.calls().rfind(|call| call.name == "replace_head" && call.is_method_of(model)));
    let given = |node: &&Node| node.truth() != Some(false);
    let node = replaced.and_then(|call| call.arg(0, "new_num_classes")).or_else(|| {
        model?.arg(2, "num_classes").filter(given).or_else(|| model?.arg(1, "arch_params")?.given("num_classes"))
    });
    let pretrained =
        model.and_then(|model| model.keyword("pretrained_weights")).filter(|weights| weights.text() == Some("coco"));
    let default = pretrained.map(|weights| (80, Setting { slot: None, ..Setting::of("pretrained_weights", weights) }));
    project.class_count("the model's num_classes", node, default, plan)
}
