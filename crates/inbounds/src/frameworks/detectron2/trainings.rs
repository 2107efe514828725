//! Where a script builds a model to train, and from which config.

use std::sync::Arc;

use crate::config::python::{Event, Script};
use crate::config::{Call, Node};
use crate::finding::Finding;
use crate::plan::Plan;

/// These take a model that is built already, and no config.
const LOOPS: [&str; 2] = ["SimpleTrainer", "AMPTrainer"];

/// One use of a config to build a model.
pub struct Training {
    /// The call that made the config.
    pub config: Arc<Call>,
    /// The call that builds the model from it.
    pub builder: Option<Arc<Call>>,
    /// How many of the script's events come before the model is built. Later changes come too late.
    pub order: usize,
}

/// Each trainer that trains, else each that is made, else each model that is built, else the first config.
pub fn all(script: &Script, plan: &mut Plan) -> Vec<Training> {
    let is_told_to_train =
        |trainer: &Arc<Call>| script.calls().any(|call| call.name == "train" && call.is_method_of(trainer));
    let has_arguments = |call: &Call| !call.args.is_empty() || !call.kwargs.is_empty();
    let takes_config = |call: &&Arc<Call>| is_trainer(script, call) && has_arguments(call) && !is_loop(script, call);

    let mut trainers: Vec<_> = script.calls().filter(takes_config).collect();
    if trainers.iter().any(|trainer| is_told_to_train(trainer)) {
        trainers.retain(|trainer| is_told_to_train(trainer));
    }
    if trainers.is_empty() {
        trainers = models_in_training(script);
    }

    let Some(first_config) = script.calls().find(|call| call.makes_yacs_config()) else { return Vec::new() };
    let at_the_end = || Training { config: first_config.clone(), builder: None, order: script.events.len() };
    if trainers.is_empty() {
        return vec![at_the_end()];
    }

    let mut found = Vec::new();
    for builder in trainers {
        match given_to(script, builder) {
            Some(training) => found.push(training),
            None if !has_one_config(script) => plan.faults.push(unknown_config(builder)),
            None if builder.is_uncalled => found.push(at_the_end()),
            None => found.push(Training { builder: Some(builder.clone()), order: builder.order, ..at_the_end() }),
        }
    }
    found
}

/// Whether a call makes a `DefaultTrainer`, or an instance of a class that derives from one.
pub fn is_trainer(script: &Script, call: &Call) -> bool {
    match script.class_of(call) {
        Some(class) => class.bases.iter().any(|base| base.ends_with("Trainer")),
        None => call.short_name().ends_with("Trainer"),
    }
}

fn is_loop(script: &Script, trainer: &Call) -> bool {
    let is_one = |name: &str| LOOPS.iter().any(|ending| name.ends_with(ending));
    is_one(&trainer.name) || script.class_of(trainer).is_some_and(|class| class.bases.iter().any(|base| is_one(base)))
}

/// For a loop of the script's own: each model that gets an optimiser, else the first that is built.
fn models_in_training(script: &Script) -> Vec<&Arc<Call>> {
    let is_optimised = |model: &Arc<Call>| {
        script.calls().any(|call| match call.short_name() {
            "build_optimizer" => call.arg(1, "model").and_then(Node::call).is_some_and(|it| Arc::ptr_eq(it, model)),
            name => name == "parameters" && call.is_method_of(model),
        })
    };

    let mut models: Vec<_> = script.calls().filter(|call| call.short_name() == "build_model").collect();
    if models.iter().any(|model| is_optimised(model)) {
        models.retain(|model| is_optimised(model));
    } else {
        models.truncate(1);
    }
    models
}

/// A trainer of the script's own may change or copy the config before it passes that to its base.
fn given_to(script: &Script, builder: &Arc<Call>) -> Option<Training> {
    let is_builder = |node: &Node| node.call().is_some_and(|call| Arc::ptr_eq(call, builder));
    let initialises_base = |call: &&Arc<Call>| {
        call.short_name() == "__init__" && (call.is_method_of(builder) || call.args.first().is_some_and(is_builder))
    };

    let base = script.calls().filter(initialises_base).find(|call| call.args.iter().any(|node| !is_builder(node)));
    let call = base.unwrap_or(builder);
    let config =
        call.args.iter().chain(call.kwargs.values()).filter_map(Node::call).find(|it| it.makes_yacs_config())?;
    Some(Training { config: config.clone(), builder: Some(builder.clone()), order: call.order })
}

/// Whether a config that was lost on its way to a trainer can only be the one that the script makes, unchanged.
fn has_one_config(script: &Script) -> bool {
    let changes_a_copy = |event: &Event| {
        matches!(event, Event::Assign { object, path, .. }
            if !object.makes_yacs_config() && (path.starts_with("MODEL.") || path.starts_with("DATASETS.")))
    };
    script.calls().filter(|call| call.makes_yacs_config()).count() == 1 && !script.events.iter().any(changes_a_copy)
}

fn unknown_config(builder: &Call) -> Finding {
    let help = "check the config.yaml that a run writes to its output folder, or rehearse the training command";
    Finding::unresolved("the config of this training is not known without running the script", help)
        .at(builder.origin.place())
}
