//! torchvision's detection models, with the reference loader or the user's own.

mod built;
mod model;
mod own_loader;
mod reference;

use std::ops::Range;
use std::path::{Path, PathBuf};

use self::built::Built;
use self::model::Architecture;
pub use self::model::retinanet_head;
use self::own_loader::OwnLoader;
pub use self::reference::ReferenceDataset;
use super::crash_log::{BAD_LABEL, LikelyCause, LogSigns, NextStep, Tier};
use super::shared::{coco_detection_source, unread_count_flag, weights};
use super::{Framework, Subject};
use crate::config::Node;
use crate::config::python::Script;
use crate::finding::Finding;
use crate::plan::*;
use crate::project::checkpoint::Head;
use crate::project::{Described, Project, Target, assume_labels_stay, describe_training, split_of};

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
const COUNT: &str = "the model's num_classes";
const KEYPOINT_DATASET: &str = "coco_kp";
/// The reference loader drops a training image that shows fewer.
const LEAST_KEYPOINTS: u32 = 10;

fn recognise(target: &Target) -> bool {
    let imports = ["models.detection", "models import detection"];
    let trains = || target.mentions("py", &["train"]) && target.uses(&[".backward(", "train_one_epoch(", ".fit("]);
    target.mentions("py", &["torchvision"]) && target.mentions("py", &imports)
        || (trains() && target.uses(&["torchvision.models.detection"]))
}

fn describe(project: &Project, plan: &mut Plan) -> Described {
    let path = project.target_file("py");
    let is_reference = path.is_none_or(|path| Target::new(path, project.catalogue).mentions("py", &["get_coco("]));
    let script = path.map(|path| project.script(path, plan)).transpose()?;
    let trained = script.as_ref().map(built::trained).unwrap_or_default();

    let has_reference_data = data_root(project).is_some() && (is_reference || trained.is_empty());
    if has_reference_data || path.is_none() {
        return describe_reference(project, plan);
    }
    if trained.is_empty() && named_model(project).is_none() {
        let message = "no model of torchvision's was seen to be built";
        return Err(Finding::unresolved(message, "name it with --set model=NAME and --num-classes N").into());
    }

    let Some(script) = script.as_ref().filter(|_| !trained.is_empty()) else {
        return describe_model(project, script.as_ref(), None, 0..usize::MAX, plan);
    };

    let mut seen: Vec<(&Built, Range<usize>)> = Vec::new();
    for (built, made) in trained.iter().zip(stretches(script, &trained)) {
        let sharing: Vec<_> =
            seen.iter().filter(|(_, known)| known.start == made.start).map(|(earlier, _)| *earlier).collect();
        if sharing.iter().any(|earlier| earlier.is_like(built)) {
            continue;
        }
        if sharing.iter().any(|earlier| earlier.count.int() != built.count.int()) {
            plan.assume("each model trains on all the datasets that were made before it");
        }

        seen.push((built, made.clone()));
        describe_training(plan, &[], |plan| {
            describe_model(project, Some(script), Some(built), made, plan)?;
            assume_labels_stay(script.writes_before(built.builder), plan);
            Ok(())
        });
    }
    Ok(())
}

/// A model is taken to train on the datasets that were made since the one before it trained, or else on the same.
fn stretches(script: &Script, trained: &[Built]) -> Vec<Range<usize>> {
    let mut stretches: Vec<Range<usize>> = Vec::new();
    let mut start = 0;

    for built in trained {
        let made = start..built.until;
        let is_new = own_loader::datasets(script).any(|call| made.contains(&call.order));
        stretches.push(stretches.last().filter(|_| !is_new).cloned().unwrap_or(made));
        start = built.until;
    }

    // What is made after all training is evaluated on.
    if let Some(last) = stretches.last_mut() {
        last.end = usize::MAX;
    }
    stretches
}

fn describe_model(
    project: &Project,
    script: Option<&Script>,
    built: Option<&Built>,
    made: Range<usize>,
    plan: &mut Plan,
) -> Described {
    let loader = OwnLoader::read(project, script, made, plan);
    let field = add_model(project, built, loader.as_ref().ok(), plan)?;
    loader?.describe(field, plan)
}

fn add_model(
    project: &Project,
    built: Option<&Built>,
    loader: Option<&OwnLoader>,
    plan: &mut Plan,
) -> Described<FieldId> {
    let counted = |count: &Node| loader.map_or_else(|| count.clone(), |loader| loader.counted(count));
    let count = project.class_count(COUNT, built.map(|built| counted(&built.count)).as_ref(), None, plan);
    let name = named_model(project).or(built.map(|built| built.builder.short_name())).unwrap_or(DEFAULT_MODEL);
    let mut field = architecture(name)?.field(count);

    if let Some(built) = built {
        plan.faults.extend(weights::refuse_count(built.builder, built.stock_count()));

        let own = built.mask_count.as_ref().filter(|masks| masks.origin != built.count.origin);
        if let Some(masks) = own.filter(|_| project.given_count().is_none()) {
            let count = project.class_count("the mask predictor's num_classes", Some(&counted(masks)), None, plan);
            field.limits.extend(count.map(model::mask_predictor));
        }
    }
    Ok(plan.add_field(field))
}

fn architecture(model: &str) -> Described<Architecture> {
    Architecture::of(model).ok_or_else(|| {
        let message = format!("{model} is not a known torchvision detection model");
        Finding::unresolved(message, "name one with --set model=NAME, such as fasterrcnn_resnet50_fpn").into()
    })
}

fn describe_reference(project: &Project, plan: &mut Plan) -> Described {
    let model = named_model(project).unwrap_or_else(|| {
        plan.note(format!("assumed the default model, {DEFAULT_MODEL}; name another with --set model=NAME"));
        DEFAULT_MODEL
    });
    let count = reference_count(project, plan);
    let field = plan.add_field(architecture(model)?.field(count));

    // People bring their own loader to these models, so only the reference script is held to its need for outlines.
    let names_mask_model = model.to_lowercase().starts_with("mask") && named_model(project).is_some();
    let datasets = Datasets {
        field,
        has_keypoints: named_dataset(project) == Some(KEYPOINT_DATASET),
        needs_outlines: runs_reference_script(project) || names_mask_model,
    };
    if !runs_reference_script(project) {
        plan.assume("your loader is torchvision's reference one");
    }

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

/// The reference script computes its count from the dataset's name.
fn reference_count(project: &Project, plan: &mut Plan) -> Option<ClassCount> {
    let dataset = named_dataset(project).or(runs_reference_script(project).then_some("coco"));
    let by_dataset = dataset.map(|dataset| {
        let size = if dataset == KEYPOINT_DATASET { 2 } else { 91 };
        ClassCount::new(size, Setting::flag(&format!("--dataset {dataset}")))
    });

    plan.faults.extend(unread_count_flag(project));
    project.class_count(COUNT, None, by_dataset, plan)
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
