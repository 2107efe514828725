//! EntitySeg, where the index at fault is an instance id and not a class.

mod augmentation;
mod instance_id_lost;
mod instance_map;

use std::path::{Path, PathBuf};

use super::crash_log::{Family, Fault, LikelyCause, LogSigns, NextStep, Tier};
use super::detectron2::{self, CocoLabels, Setup};
use super::shared::{coco_classes, coco_source, is_on, yacs};
use super::{Framework, Subject};
use crate::config::Node;
use crate::finding::Finding;
use crate::plan::*;
use crate::project::checkpoint::Head;
use crate::project::{Described, Project, Target, describe_training};

pub const FRAMEWORK: Framework = Framework {
    name: "entityseg",
    subject: Subject::Project,
    recognise,
    describe,
    launch: detectron2::FRAMEWORK.launch,
    include_key: Some(yacs::INCLUDE_KEY),
    head: Head::Skipped,
    log_signs: &[LogSigns { tier: Tier::Derived, texts: &["entityseg/arch.py", "EntityFPN"] }],
    causes: &[LikelyCause::new(
        &[Family::Index, Family::Unknown],
        NextStep::CheckConfig,
        "a crop or resize removed every pixel of an instance and kept its box, so its id is past the one-hot map",
    )
    .about(Fault::Mask)],
    rules: &[&instance_id_lost::RULE, &instance_map::RULE],
};

const ARCHITECTURE: &str = "MODEL.META_ARCHITECTURE";
/// Fixed in the mapper, whatever the dataset's name or root.
const MAPS: &str = "datasets/coco/entity_train2017";

fn recognise(target: &Target) -> bool {
    target.yaml().text_at(ARCHITECTURE).is_some_and(|name| name.starts_with("EntityFPN"))
}

fn describe(project: &Project, plan: &mut Plan) -> Described {
    for setup in Setup::each(project, plan)? {
        describe_training(plan, setup.writes(), |plan| describe_setup(project, &setup, plan));
    }
    Ok(())
}

fn describe_setup(project: &Project, setup: &Setup, plan: &mut Plan) -> Described {
    let config = &setup.config;

    let count = setup.class_count(project, "MODEL.FCOS.NUM_CLASSES", 1, plan);
    let classes = plan.add_field(Field::classes(count.map(limit)));

    if config.text_at(ARCHITECTURE).is_some_and(|name| name.ends_with("RLE")) {
        let message = "EntitySegRLE takes its masks from RLE annotations, which is not modelled";
        return Err(Finding::unresolved(message, "rehearse the training command").into());
    }
    let Some(augmentation) = augmentation::read(config) else {
        let message = "the crop and resize under INPUT could not be read";
        return Err(Finding::unresolved(message, "give them with --set INPUT.KEY=VALUE").into());
    };

    // The classes that train come from the maps. The JSON's own ids only have to load.
    let categories = plan.add_field(Field::of("category id", None));
    let maps = project.data().into_iter().find(|path| path.is_dir()).unwrap_or_else(|| project.path(MAPS));

    for name in config.get("DATASETS.TRAIN").map(Node::one_or_many).unwrap_or_default() {
        let Some(labels) = find_dataset(project, setup, name.text()) else {
            let message = format!("no registration of {} was found", name.text().unwrap_or("the training set"));
            project.unlocated(plan, message, &name.origin);
            continue;
        };

        let mut instances = instance_source(classes, labels.file.clone(), &maps, &augmentation);
        if is_on(config, "MODEL.CONDINST.CLASS_AGNOSTIC") {
            instances.steps.push(Step::Constant(0));
        }
        plan.sources.extend([json_source(categories, labels), instances]);
    }
    Ok(())
}

fn limit(count: ClassCount) -> Limit {
    Limit::head(count, crash("training stops in fcos_losses with an index out of bounds")).background_at_size()
}

/// The JSON given with `--data`, else a built-in dataset's, else one that the project registers.
fn find_dataset(project: &Project, setup: &Setup, name: Option<&str>) -> Option<CocoLabels> {
    let built_in = name.and_then(|name| built_in(project, name));

    if let Some(file) = project.data().into_iter().find(|path| path.is_file()) {
        let required_categories = built_in.and_then(|labels| labels.required_categories);
        return Some(CocoLabels { required_categories, ..CocoLabels::new(file, None) });
    }
    if built_in.is_some() {
        return built_in;
    }

    let registered = detectron2::find_coco(project, setup, name?)?;
    Some(CocoLabels::new(registered.file, registered.images))
}

fn built_in(project: &Project, name: &str) -> Option<CocoLabels> {
    let split = name.strip_prefix("coco_2017_")?.strip_suffix("_entity")?;
    let root = detectron2::datasets_root(project).join("coco");

    let file = root.join(format!("annotations/entity_{split}2017.json"));
    let labels = CocoLabels::new(file, Some(root.join(format!("{split}2017"))));
    Some(CocoLabels { required_categories: Some(coco_classes::panoptic_names()), ..labels })
}

fn json_source(field: FieldId, labels: CocoLabels) -> Source {
    let rules = CocoRules {
        images: labels.images,
        skips_orphans: true,
        crowds: Crowds::SkippedUnlessZero,
        drops_empty_images: true,
        ..CocoRules::default()
    };
    let source = coco_source("train", field, &labels.file, rules)
        .step(Step::SortedCategories { left_out: Vec::new(), missing: crash("loading stops with a KeyError") })
        .on(&[Defect::DuplicateAnnotationId], crash("loading stops with an AssertionError"));

    Source { required_categories: labels.required_categories, late_skips: vec![Skip::Crowd], ..source }
}

fn instance_source(field: FieldId, coco: PathBuf, maps: &Path, augmentation: &Augmentation) -> Source {
    let files = Files::Instances { coco, folder: maps.to_owned() };
    let lost = crash(
        "for such a draw, training stops at the one_hot lookup in EntityFPN.forward; on several GPUs it is the \
        device-side assert",
    );

    let mut source = Source::new("train", field, files, Format::Instances(augmentation.clone()))
        .on(&[Defect::InstanceLost], lost)
        .on(&[Defect::InstanceData], crash("training stops when it reaches this image"))
        .on(&[Defect::EmptyInstance], silent("the instance is trained on an empty or a wrong mask"));
    source.remedies.insert(Defect::InstanceLost, instance_id_lost::remedy());
    source
}
