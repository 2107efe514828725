//! torchvision's detection models and its reference loader. The model decides what label 0 means.

use std::path::{Path, PathBuf};

use super::Framework;
use super::shared::coco_source;
use crate::config::Node;
use crate::config::python::{self, Dialect};
use crate::finding::Finding;
use crate::plan::*;
use crate::project::{Described, Project, split_of};
use crate::util::paths;

pub const FRAMEWORK: Framework = Framework {
    name: "torchvision",
    recognise: |target| target.mentions("py", &["torchvision.models.detection"]),
    describe,
    rules: &[],
};

const DEFAULT_MODEL: &str = "maskrcnn_resnet50_fpn";
const FAMILIES: [&str; 4] = ["rcnn", "ssd", "retinanet", "fcos"];

pub fn retinanet_head(size: i64, setting: Setting) -> Limit {
    let limit =
        Limit::head(size, setting, crash("training stops in the classification loss with \"index out of bounds\""));
    limit.zone(size.saturating_neg()..=-1, silent("a negative id wraps around and trains a class from the end"))
}

/// The loader of `references/detection`. Its OpenImages twin keeps crowds and images of tiny boxes.
pub fn reference_loader(
    split: &str,
    field: FieldId,
    file: &Path,
    images: Option<PathBuf>,
    is_coco: bool,
    more: &[CocoKey],
) -> Source {
    let rules = CocoRules {
        images,
        skips_orphans: true,
        crowds: if is_coco { Crowds::SkippedUnlessZero } else { Crowds::Kept },
        empty_boxes: EmptyBoxes::Clipped,
        last_id_wins: true,
        drops_empty_images: is_coco && split == "train",
        image_filter: if is_coco && split == "train" { ImageFilter::RealBox } else { ImageFilter::None },
        required: [&[CocoKey::Bbox, CocoKey::Area, CocoKey::Iscrowd], more].concat(),
        ..CocoRules::default()
    };
    coco_source(split, field, file, rules)
        .on(&[Defect::ConflictingAnnotationId], silent("the later annotation is used in its place, on the wrong image"))
        .on(&[Defect::FractionalLabel], silent("it is cut to a whole number"))
}

/// The model that a script builds, and the class count that it last gives to the model or to a new predictor.
fn from_script(project: &Project, script: &Path) -> Described<(Option<String>, Option<Node>)> {
    let script = python::read(script, Dialect::Program(&project.launch.args))?;
    let calls: Vec<_> = script.calls().filter(|call| call.name.starts_with("torchvision.")).collect();
    let model = calls
        .iter()
        .map(|call| call.short_name().to_lowercase())
        .find(|name| FAMILIES.iter().any(|family| name.contains(family)));
    let count = calls.iter().rev().find_map(|call| match call.short_name() {
        "FastRCNNPredictor" => call.arg(1, "num_classes"),
        _ => call.kwargs.get("num_classes"),
    });
    Ok((model, count.cloned()))
}

fn describe(project: &Project, plan: &mut Plan) -> Described {
    let target = project.target.as_deref();
    let script = target.filter(|target| paths::extension(target) == "py");
    let (built, count) = script.map_or(Ok((None, None)), |script| from_script(project, script))?;
    let model = project.option("model", &["--model"]).map(str::to_lowercase).or(built).unwrap_or_else(|| {
        plan.note(format!("assumed the default model, {DEFAULT_MODEL}; name another with --set model=NAME"));
        DEFAULT_MODEL.to_owned()
    });
    let dataset = project.option("dataset", &["--dataset"]);
    let keypoints = dataset == Some("coco_kp");
    let by_dataset = (dataset.is_some() || project.launch.value(&["--data-path"]).is_some())
        .then(|| (if keypoints { 2 } else { 91 }, Setting::flag(&format!("--dataset {}", dataset.unwrap_or("coco")))));
    let count = project.class_count(
        "the model's num_classes",
        count.as_ref().filter(|count| !count.is_unknown() || by_dataset.is_none()),
        by_dataset,
        plan,
    );
    let Some(family) = FAMILIES.into_iter().find(|family| model.contains(family)) else {
        return Err(Box::new(Finding::unresolved(
            format!("{model} is not a known torchvision detection model"),
            "name one with --set model=NAME, such as fasterrcnn_resnet50_fpn",
        )));
    };
    let in_loss = crash("training stops in cross_entropy with \"Target is out of bounds\"");
    let background = silent("label 0 is the background for this model, so these objects are never learnt");
    let limit = count.map(|(size, setting)| match family {
        "rcnn" => Limit::head(size, setting, in_loss)
            .zone(0..=0, background)
            .zone(i64::MIN..=-1, silent("a negative label is ignored")),
        "ssd" => Limit::head(size, setting, in_loss).zone(0..=0, background),
        "fcos" => Limit {
            zones: vec![Zone {
                indices: i64::MIN..=-1,
                outcome: silent("a negative label is taken for the background"),
            }],
            ..retinanet_head(size, setting)
        },
        _ => retinanet_head(size, setting),
    });
    let field = plan.add_field(Field {
        first_class: i64::from(matches!(family, "rcnn" | "ssd")),
        advice: Advice { prefers_raising: true, ..Advice::default() },
        ..Field::classes(limit)
    });
    // People bring their own loader to these models, so only the reference script is held to its need for outlines.
    let outlines: &[CocoKey] = if project.launch.value(&["--data-path"]).is_some()
        || model.starts_with("mask") && project.option("model", &["--model"]).is_some()
    {
        &[CocoKey::Segmentation]
    } else {
        &[]
    };
    let source = |split: &str, file: &Path, images| {
        let mut source = reference_loader(split, field, file, images, true, outlines);
        if let (Format::Coco(rules), true) = (&mut source.format, keypoints && source.trains) {
            rules.image_filter = ImageFilter::VisibleKeypoints(10);
        }
        source
    };
    let root = project
        .option("data-path", &["--data-path"])
        .map(|root| project.path(root))
        .or(target.filter(|target| target.is_dir()).map(Path::to_owned));
    for (split, root) in ["train", "val"].into_iter().flat_map(|split| root.iter().map(move |root| (split, root))) {
        let file = root
            .join(format!("annotations/{}_{split}2017.json", if keypoints { "person_keypoints" } else { "instances" }));
        plan.sources.extend(
            (split == "train" || file.exists()).then(|| source(split, &file, Some(root.join(format!("{split}2017"))))),
        );
    }
    plan.sources.extend(
        target.filter(|target| paths::extension(target) == "json").map(|file| source(split_of(file), file, None)),
    );
    project.add_data(plan, |split, path| Ok(source(split, path, None)))
}
