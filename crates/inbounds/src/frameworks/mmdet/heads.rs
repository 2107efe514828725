//! The heads that classify, each with a size of its own.

use crate::config::Node;
use crate::finding::Finding;
use crate::frameworks::shared::openmmlab::{Config, Part, type_of};
use crate::frameworks::shared::{is_on, list_at};
use crate::plan::{ClassCount, Limit, Plan, crash};
use crate::rules::class_count_mismatch;

/// Heads that index or one-hot encode a label before any loss could take it for the background.
const NO_BACKGROUND_SLOT: [&str; 9] =
    ["RTMDet", "YOLOX", "DINO", "DeformableDETR", "ConditionalDETR", "DABDETR", "YOLOV3", "CenterNetHead", "DDQ"];

pub fn limits(config: &Config, plan: &mut Plan) -> Vec<Limit> {
    let mut heads = config.parts(&["bbox_head", "mask_head"]);
    let has_several = heads.len() > 1;
    heads.retain(|head| head.node.get("num_classes").is_some() && !is_on(head.node, "class_agnostic"));

    let mut key = "num_classes";
    if heads.is_empty() {
        heads = config.parts(&["panoptic_head"]);
        key = "num_things_classes";
    }
    if heads.is_empty() {
        let count = config.project.class_count("a head's num_classes", None, None, plan);
        let beyond = crash("training stops in the loss with an index out of bounds");
        return Vec::from_iter(count.map(|count| Limit::head(count, beyond).background_at_size()));
    }

    let mut limits = Vec::new();
    for head in &heads {
        if let Some(count) = config.size(head, key, plan) {
            let follows_box_head = has_several && head.path.contains("mask_head");
            limits.push(limit(head, count, follows_box_head));
        }
    }

    // A box head that is large enough makes such an object foreground, and a smaller mask head then fails on it.
    let largest = limits.iter().map(|limit| limit.size).max().unwrap_or(0);
    for limit in &mut limits {
        if limit.size < largest && limit.setting.key.contains("mask_head") {
            limit.zones.clear();
        }
    }
    limits
}

/// A head that follows a box head never sees what that one takes for the background.
fn limit(head: &Part, count: ClassCount, follows_box_head: bool) -> Limit {
    let kind = type_of(head.node).unwrap_or("head");
    let beyond = crash(format!("training stops in the loss or assigner of {kind} with an index out of bounds"));
    let limit = Limit::head(count, beyond);

    let has_background_slot = !NO_BACKGROUND_SLOT.iter().any(|name| kind.starts_with(name));
    if has_background_slot || follows_box_head { limit.background_at_size() } else { limit }
}

/// `NumClassCheckHook` wants every head to have exactly one output for each of the dataset's names.
pub fn refused_by_hook(config: &Config, dataset: &Node, limits: &[Limit]) -> Vec<Finding> {
    if !list_at(&config.tree, "custom_hooks").iter().any(|hook| type_of(hook) == Some("NumClassCheckHook")) {
        return Vec::new();
    }
    let Some(names) = config.classes(dataset).and_then(|classes| classes.texts()) else { return Vec::new() };

    let size = names.len() as i64;
    limits.iter().filter(|limit| limit.size != size).map(|limit| differs_from_names(limit, size)).collect()
}

fn differs_from_names(head: &Limit, names: i64) -> Finding {
    let message = format!("{} is {}, but metainfo has {names} classes", head.setting.key, head.size);

    Finding::of(&class_count_mismatch::RULE, message, crash("NumClassCheckHook stops the run at the start"))
        .at_first(head.setting.places())
        .remedy(head.setting.set_to(names, "the head has one output for each name"))
}
