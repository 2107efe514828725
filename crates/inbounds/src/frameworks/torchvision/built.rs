//! The detection models that a script trains, each as it stands when it is first given targets.

use std::sync::Arc;

use super::model::Architecture;
use crate::config::python::{self, Event, Script};
use crate::config::{Call, Node, Value};

const COCO_CLASSES: i64 = 91;
const KEYPOINT_CLASSES: i64 = 2;

/// The parts that classify boxes, and the parts that hold them.
const BOX_PARTS: [&str; 6] = [
    "roi_heads.box_predictor",
    "roi_heads.box_predictor.cls_score",
    "roi_heads",
    "head",
    "head.classification_head",
    "head.classification_head.num_classes",
];
const INNER_PARTS: [&str; 4] = ["cls_score", "mask_fcn_logits", "classification_head", "num_classes"];
const MASK_PARTS: [&str; 2] = ["roi_heads.mask_predictor", "roi_heads.mask_predictor.mask_fcn_logits"];

pub struct Built<'a> {
    pub builder: &'a Arc<Call>,
    pub count: Node,
    /// That of a Mask R-CNN's mask predictor.
    pub mask_count: Option<Node>,
    /// How many of the script's events come before its last step.
    pub until: usize,
}

/// Those that are seen to train, in order. If none is, the last one that is built.
pub fn trained(script: &Script) -> Vec<Built<'_>> {
    let mut trained: Vec<Built> = Vec::new();
    for call in script.calls() {
        let Some(builder) = trained_by(call) else { continue };
        let built = Built::at(builder, script.before(call));

        match trained.last_mut() {
            Some(last) if last.is_like(&built) => last.until = built.until,
            _ => trained.push(built),
        }
    }

    let builders = || script.calls().filter(|call| is_builder(call));
    let last = builders().rfind(|call| !call.is_uncalled).or_else(|| builders().next());
    if trained.is_empty() {
        trained.extend(last.map(|builder| Built::at(builder, &script.events)));
    }
    trained
}

fn trained_by(call: &Call) -> Option<&Arc<Call>> {
    let is_given_targets = call.name.is_empty() && call.arg(1, "targets").is_some();
    let model = match call.short_name() {
        _ if is_given_targets => call.receiver.as_ref(),
        "train_one_epoch" => call.arg(0, "model")?.call(),
        _ => None,
    };
    model.filter(|model| is_builder(model))
}

fn is_builder(call: &Call) -> bool {
    let name = call.short_name();
    let is_part = ["Predictor", "Head", "Heads", "Transform"].iter().any(|part| name.ends_with(part));
    call.name.starts_with("torchvision.models.detection.") && Architecture::of(name).is_some() && !is_part
}

impl<'a> Built<'a> {
    fn at(builder: &'a Arc<Call>, events: &[Event]) -> Self {
        let replaced = |parts: &[&str]| {
            let (path, part) = python::assignments(events, builder).rfind(|(path, _)| parts.contains(path))?;
            Some(if path.ends_with("num_classes") { part.clone() } else { width(part, events) })
        };

        let given = given_count(builder, events);
        let has_masks = builder.short_name().to_lowercase().starts_with("mask");
        let mask_count = has_masks.then(|| replaced(&MASK_PARTS).unwrap_or_else(|| given.clone()));
        Self { builder, count: replaced(&BOX_PARTS).unwrap_or(given), mask_count, until: events.len() }
    }

    pub fn is_like(&self, other: &Self) -> bool {
        let facts = |built: &Self| {
            let masks = built.mask_count.as_ref().and_then(Node::int);
            (built.builder.name.clone(), built.count.int(), built.count.origin.clone(), masks)
        };
        facts(self) == facts(other)
    }

    /// How many classes its pretrained weights have.
    pub fn stock_count(&self) -> i64 {
        stock_count(self.builder)
    }
}

fn stock_count(builder: &Call) -> i64 {
    if builder.short_name().to_lowercase().starts_with("keypoint") { KEYPOINT_CLASSES } else { COCO_CLASSES }
}

fn given_count(builder: &Call, events: &[Event]) -> Node {
    let is_class = builder.short_name().starts_with(char::is_uppercase);
    let given = match builder.short_name() {
        "SSD" => builder.arg(3, "num_classes"),
        _ if is_class => builder.arg(1, "num_classes"),
        _ => builder.keyword("num_classes"),
    };

    match (given.filter(|count| !matches!(count.value, Value::Null)), builder.kwargs.get("box_predictor")) {
        (Some(count), _) => count.clone(),
        (None, Some(predictor)) => width(predictor, events),
        (None, None) => Node::new(Value::Int(stock_count(builder)), builder.origin.clone().computed()),
    }
}

/// How many classes a predictor, a head or a layer has.
fn width(part: &Node, events: &[Event]) -> Node {
    let inner =
        part.call().and_then(|call| python::assignments(events, call).rfind(|(path, _)| INNER_PARTS.contains(path)));
    match inner {
        Some(("num_classes", count)) => return count.clone(),
        Some((_, inner)) => return width(inner, &[]),
        None => {}
    }

    let count = part.call().and_then(|call| match call.short_name() {
        _ if !call.name.starts_with("torch") => None,
        "FastRCNNPredictor" => call.arg(1, "num_classes"),
        "Linear" => call.arg(1, "out_features"),
        "Conv2d" => call.arg(1, "out_channels"),
        name if name.ends_with("Head") || name == "MaskRCNNPredictor" => call.arg(2, "num_classes"),
        _ => None,
    });
    count.cloned().unwrap_or_else(|| Node::new(Value::Unknown, part.origin.clone()))
}
