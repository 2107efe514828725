//! torchvision's detection models and its reference loader.

mod model;
mod reference;

use std::path::{Path, PathBuf};

pub use self::model::retinanet_head;
use self::model::{Architecture, Built};
pub use self::reference::ReferenceDataset;
use super::crash_log::{BAD_LABEL, LikelyCause, LogSigns, NextStep, Tier};
use super::shared::coco_detection_source;
use super::{Framework, Subject};
use crate::finding::Finding;
use crate::plan::*;
use crate::project::checkpoint::Head;
use crate::project::{Described, Project, Target, split_of};

pub const FRAMEWORK: Framework = Framework {
    name: "torchvision",
    subject: Subject::Project,
    recognise,
    describe,
    launch: &[],
    include_key: None,
    head: Head::StrictWithBackground,
    log_signs: &[LogSigns { tier: Tier::Library, texts: &["torchvision/models/detection"] }],
    causes: &[LikelyCause::new(
        BAD_LABEL,
        NextStep::CheckScript,
        "num_classes does not count the background, so the last id does not fit",
    )],
    rules: &[],
};

const DEFAULT_MODEL: &str = "maskrcnn_resnet50_fpn";
const KEYPOINT_DATASET: &str = "coco_kp";
/// The reference loader drops a training image that shows fewer.
const LEAST_KEYPOINTS: u32 = 10;

fn recognise(target: &Target) -> bool {
    target.mentions("py", &["torchvision.models.detection"])
}

fn describe(project: &Project, plan: &mut Plan) -> Described {
    let built = match project.target_file("py") {
        Some(script) => Built::by(script, &project.launch.args)?,
        None => Built::default(),
    };
    let model = model_name(project, &built, plan);
    let count = class_count(project, &built, plan);

    let Some(architecture) = Architecture::of(&model) else {
        let message = format!("{model} is not a known torchvision detection model");
        let help = "name one with --set model=NAME, such as fasterrcnn_resnet50_fpn";
        return Err(Finding::unresolved(message, help).into());
    };
    let field = plan.add_field(architecture.field(count));

    // People bring their own loader to these models, so only the reference script is held to its need for outlines.
    let names_mask_model = model.starts_with("mask") && named_model(project).is_some();
    let datasets = Datasets {
        field,
        has_keypoints: named_dataset(project) == Some(KEYPOINT_DATASET),
        needs_outlines: runs_reference_script(project) || names_mask_model,
    };

    if let Some(root) = data_root(project) {
        datasets.add_coco_layout(&root, plan);
    }
    if let Some(file) = project.target_file("json") {
        plan.sources.push(datasets.source(split_of(file), file, None));
    }
    project.add_data(plan, |split, path| Ok(datasets.source(split, path, None)))
}

fn runs_reference_script(project: &Project) -> bool {
    project.launch.value(&["--data-path"]).is_some()
}

fn named_model<'a>(project: &'a Project) -> Option<&'a str> {
    project.option("model", &["--model"])
}

fn named_dataset<'a>(project: &'a Project) -> Option<&'a str> {
    project.option("dataset", &["--dataset"])
}

fn data_root(project: &Project) -> Option<PathBuf> {
    match project.option("data-path", &["--data-path"]) {
        Some(root) => Some(project.path(root)),
        None => project.target_folder().map(Path::to_owned),
    }
}

fn model_name(project: &Project, built: &Built, plan: &mut Plan) -> String {
    if let Some(name) = named_model(project).or(built.model.as_deref()) {
        return name.to_lowercase();
    }

    plan.note(format!("assumed the default model, {DEFAULT_MODEL}; name another with --set model=NAME"));
    DEFAULT_MODEL.to_owned()
}

fn class_count(project: &Project, built: &Built, plan: &mut Plan) -> Option<ClassCount> {
    const KEY: &str = "the model's num_classes";

    let dataset = match named_dataset(project) {
        Some(dataset) => dataset,
        None if runs_reference_script(project) => "coco",
        None => return project.class_count(KEY, built.count.as_ref(), None, plan),
    };

    // The reference script computes its count from the dataset's name.
    let size = if dataset == KEYPOINT_DATASET { 2 } else { 91 };
    let by_dataset = ClassCount::new(size, Setting::flag(&format!("--dataset {dataset}")));
    let written = built.count.as_ref().filter(|count| !count.is_unknown());
    project.class_count(KEY, written, Some(by_dataset), plan)
}

/// What the splits have in common.
struct Datasets {
    field: FieldId,
    has_keypoints: bool,
    needs_outlines: bool,
}

impl Datasets {
    fn add_coco_layout(&self, root: &Path, plan: &mut Plan) {
        let kind = if self.has_keypoints { "person_keypoints" } else { "instances" };

        for split in ["train", "val"] {
            let file = root.join(format!("annotations/{kind}_{split}2017.json"));
            if split == "train" || file.exists() {
                plan.sources.push(self.source(split, &file, Some(root.join(format!("{split}2017")))));
            }
        }
    }

    fn source(&self, split: &str, file: &Path, images: Option<PathBuf>) -> Source {
        let mut rules = ReferenceDataset::Coco.rules(split, images);
        if self.needs_outlines {
            rules.required.push(CocoKey::Segmentation);
        }
        if self.has_keypoints && split == "train" {
            rules.image_filter = ImageFilter::VisibleKeypoints(LEAST_KEYPOINTS);
        }

        coco_detection_source(split, self.field, file, rules)
    }
}
