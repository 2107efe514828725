//! The size of the head, and the settings that must agree with it.

use crate::config::Node;
use crate::finding::Finding;
use crate::frameworks::shared::openmmlab::{Config, Part, Weighted, type_of, wrong_number_of_weights};
use crate::frameworks::shared::{DEFAULT_IGNORE_INDEX, is_on};
use crate::plan::*;
use crate::project::CHECK_ALONE;
use crate::project::Described;
use crate::rules::class_count_mismatch;

const KEY: &str = "num_classes";
const CLASSIFIERS: [&str; 3] = ["ImageClassifier", "TimmClassifier", "HuggingFaceClassifier"];
/// Heads whose targets are not one class for each image.
const OTHER_TARGETS: [&str; 3] = ["MultiLabel", "MultiTask", "CSRA"];

pub fn limit(config: &Config, plan: &mut Plan) -> Described<Option<Limit>> {
    if let Some(kind) = other_task(config) {
        let message = format!("{kind} does not train on one class for each image, and is not modelled");
        return Err(Finding::unresolved(message, CHECK_ALONE).into());
    }

    // `ClsHead` has no layer of its own, so there the backbone gives the scores.
    let part = |path: &str| Some(Part { path: path.to_owned(), node: config.tree.given(path)? });
    let holders = ["model.head", "model.backbone", "model"].into_iter().filter_map(part);
    let count = match holders.into_iter().find(|part| part.node.get(KEY).is_some()) {
        Some(part) => config.size(&part, KEY, plan),
        None => config.project.class_count("model.head.num_classes", None, None, plan),
    };

    let beyond = crash("training stops in the loss, or in one_hot before it, with a class out of bounds");
    let limit = count.map(|count| Limit::head(count, beyond));
    let loss = config.tree.get("model.head.loss").and_then(type_of).unwrap_or("CrossEntropyLoss");
    if loss == "CrossEntropyLoss" && !makes_one_hot(config) {
        return Ok(limit.map(|limit| limit.ignoring(DEFAULT_IGNORE_INDEX)));
    }
    Ok(limit)
}

fn other_task<'a>(config: &'a Config) -> Option<&'a str> {
    let model = config.tree.get("model").and_then(type_of);
    let head = config.tree.get("model.head").and_then(type_of);

    let other_head = head.filter(|head| OTHER_TARGETS.iter().any(|start| head.starts_with(start)));
    other_head.or(model.filter(|model| !CLASSIFIERS.contains(model)))
}

/// Checks the other settings that hold a class count. Those that agree are raised with the head.
pub fn check_followers(config: &Config, field: &mut Field, plan: &mut Plan) {
    let Some(head) = field.limits.first() else { return };

    for count in other_counts(config) {
        if count.size == head.size {
            field.advice.followers.push(count.setting);
        } else {
            plan.faults.push(disagrees(&count, head));
        }
    }

    if let Some(weights) = config.tree.given("model.head.loss.class_weight") {
        plan.faults.extend(wrong_number_of_weights(weights, head, Weighted::Classes));
    }
    plan.faults.extend(top_k_settings(config).into_iter().find_map(|top_k| too_few_outputs(top_k, head)));
}

fn other_counts(config: &Config) -> Vec<ClassCount> {
    let mut keys = vec!["model.head.loss.num_classes".to_owned()];
    if makes_one_hot(config) && !config.is_legacy {
        keys.push(format!("{}.{KEY}", preprocessor_key(config)));
    }

    keys.iter().filter_map(|key| ClassCount::of(key, config.tree.given(key)?)).collect()
}

/// The model's own preprocessor, else the top-level one that the runner gives it.
fn preprocessor_key(config: &Config) -> &'static str {
    if config.tree.get("model.data_preprocessor").is_some() { "model.data_preprocessor" } else { "data_preprocessor" }
}

/// Mixup and CutMix need one-hot labels, which the preprocessor makes with a class count of its own.
fn makes_one_hot(config: &Config) -> bool {
    let preprocessor = preprocessor_key(config);

    is_on(&config.tree, "model.train_cfg.augments")
        || ["to_onehot", "batch_augments"].iter().any(|key| is_on(&config.tree, &format!("{preprocessor}.{key}")))
}

fn disagrees(count: &ClassCount, head: &Limit) -> Finding {
    let message = format!("{} is {}, but {} is {}", count.setting.key, count.size, head.setting.key, head.size);

    Finding::of(&class_count_mismatch::RULE, message, crash("the loss stops with a shape error on the first batch"))
        .at_first(count.setting.places())
        .related(head.setting.places())
        .remedy(count.setting.set_to(head.size, "the labels are as wide as the head"))
}

fn top_k_settings<'a>(config: &'a Config) -> Vec<&'a Node> {
    let mut scorers = config.metrics("Accuracy");
    if is_on(&config.tree, "model.head.cal_acc") {
        scorers.extend(config.tree.given("model.head"));
    }
    scorers.into_iter().filter_map(|scorer| scorer.given("topk")).collect()
}

fn too_few_outputs(top_k: &Node, head: &Limit) -> Option<Finding> {
    let k = top_k.one_or_many().iter().filter_map(Node::int).max()?;
    if k <= head.size {
        return None;
    }

    let message = format!("top-{k} accuracy is asked of {}", head.holder);
    let outcome = crash(format!("computing the accuracy stops with \"Top-{k} accuracy is unavailable\""));
    let finding = Finding::of(&class_count_mismatch::RULE, message, outcome)
        .at(top_k.origin.place())
        .related(head.setting.places());
    Some(finding.help("set topk=(1,) there"))
}
