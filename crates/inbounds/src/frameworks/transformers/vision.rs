//! Models that detect objects or segment images.

use super::job::DataPath;
use super::model::{Model, new_key};
use crate::config::Node;
use crate::frameworks::shared::{VOID, coco_source, fails_in_cross_entropy, switched_on};
use crate::plan::*;

/// The models whose head has one more output, for "no object".
const WITH_NO_OBJECT: [&str; 3] = ["detr", "yolos", "table-transformer"];
const REDUCE: &str = "do_reduce_labels";

pub fn detection(model: &Model, plan: &mut Plan) {
    let field = model.label_field(|count| detection_limit(model, count), plan);
    let field = plan.add_field(field);

    let rules = CocoRules {
        skips_orphans: true,
        crowds: Crowds::SkippedUnlessZero,
        empty_boxes: EmptyBoxes::Clipped,
        required: vec![CocoKey::Bbox, CocoKey::Area],
        ..CocoRules::default()
    };
    for DataPath { split, path, .. } in &model.data {
        plan.sources.push(coco_source(split, field, path, rules.clone()).with_loss());
    }
}

fn detection_limit(model: &Model, count: ClassCount) -> Limit {
    let size = count.size;
    let limit = Limit::head(count, crash("training stops in the Hungarian matcher with an index out of bounds"));
    if !WITH_NO_OBJECT.contains(&model.kind()) {
        return limit;
    }

    limit.zone(size..=size, silent(format!("index {size} means \"no object\", so these objects are never learnt")))
}

pub fn segmentation(model: &Model, plan: &mut Plan) {
    let processor = model.settings("preprocessor_config.json", plan);
    let reduces = model.config.get(REDUCE).or(processor.get(REDUCE)).filter(|node| node.truth() == Some(true));

    let mut field = model.label_field(|count| segmentation_limit(model, count), plan);
    if reduces.is_none() {
        blame_old_key(&processor, &mut field);
    }
    let field = plan.add_field(field);

    for DataPath { split, path, .. } in &model.data {
        let files =
            if path.is_dir() { Files::Each(Walk::deep(path, &MASK_SUFFIXES)) } else { Files::One(path.clone()) };
        let mut source = Source::new(split, field, files, Format::Mask(Pixels::Stored))
            .with_loss()
            .on(&[Defect::ColourMask, Defect::GreyAsColour], crash("the loss raises a RuntimeError about the target"));

        if let Some(node) = reduces {
            source.steps.push(Step::ReduceZero(Some(Setting::of(REDUCE, node))));
        }
        plan.sources.push(source);
    }
}

fn segmentation_limit(model: &Model, count: ClassCount) -> Limit {
    let limit = if count.size == 1 {
        Limit::head(count, silent("the binary loss takes the raw value for a target")).ignoring(1)
    } else {
        Limit::head(count, fails_in_cross_entropy())
    };
    limit.ignoring(model.config.int_at("semantic_loss_ignore_index").unwrap_or(VOID))
}

/// A processor saved with `reduce_labels` no longer reduces, which leaves the last class one past the head.
fn blame_old_key(processor: &Node, field: &mut Field) {
    let Some(old) = switched_on(processor, "reduce_labels") else { return };
    field.advice.related.extend(old.origin.place().map(|place| place.noted("current releases ignore this key")));

    let setting = match processor.get(REDUCE) {
        Some(node) => Setting::of(REDUCE, node),
        None => Setting { slot: new_key(processor, REDUCE), ..Setting::default_of(REDUCE) },
    };
    field.advice.exception = field.limits.first().map(|head| Exception {
        index: head.size,
        cause: format!("the old key reduce_labels is set, and only {REDUCE} is read"),
        remedy: setting.set_to(true, "mask value 0 is ignored, and the others move down by one"),
    });
}
