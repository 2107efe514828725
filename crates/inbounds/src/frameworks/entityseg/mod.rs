//! EntitySeg, where the index at fault is an instance id and not a class.

mod instance_id_lost;
mod instance_map;

use super::Framework;
use super::detectron2;
use super::detectron2::Setup;
use super::shared::coco_source;
use crate::config::Node;
use crate::finding::Finding;
use crate::plan::*;
use crate::project::{Described, Project};

pub const FRAMEWORK: Framework = Framework {
    name: "entityseg",
    recognise: |target| {
        target.yaml().text_at("MODEL.META_ARCHITECTURE").is_some_and(|name| name.starts_with("EntityFPN"))
    },
    describe,
    rules: &[&instance_id_lost::RULE, &instance_map::RULE],
};

/// Fixed in the mapper, whatever the dataset's name or root.
const MAPS: &str = "datasets/coco/entity_train2017";

fn describe(project: &Project, plan: &mut Plan) -> Described {
    let setup = Setup::read(project, plan)?;
    let config = &setup.config;
    let agnostic = config.truth_at("MODEL.CONDINST.CLASS_AGNOSTIC").unwrap_or(false);
    let count = setup.class_count(project, "MODEL.FCOS.NUM_CLASSES", 1, plan);
    let limit = count.map(|(size, setting)| {
        Limit::head(size, setting, crash("training stops in fcos_losses with an index out of bounds"))
            .background_at_size()
    });
    let field = plan.add_field(Field::classes(limit));
    if config.text_at("MODEL.META_ARCHITECTURE").is_some_and(|name| name.ends_with("RLE")) {
        return Err(Box::new(Finding::unresolved(
            "EntitySegRLE takes its masks from RLE annotations, which is not modelled",
            "use `inbounds run -- COMMAND`",
        )));
    }
    let augmentation = augmentation(config).ok_or_else(|| {
        Finding::unresolved("the crop and resize under INPUT could not be read", "give them with --set INPUT.KEY=VALUE")
    })?;
    let listing = plan.add_field(Field::of("category id", None));
    let maps = project.data().into_iter().find(|path| path.is_dir()).unwrap_or_else(|| project.path(MAPS));
    let given = project.data().into_iter().find(|path| path.is_file());
    for name in config.get("DATASETS.TRAIN").map_or(&[][..], Node::one_or_many) {
        let built_in =
            name.text().and_then(|name| name.strip_prefix("coco_2017_")?.strip_suffix("_entity")).map(|split| {
                let root = detectron2::datasets_root(project).join("coco");
                (root.join(format!("annotations/entity_{split}2017.json")), Some(root.join(format!("{split}2017"))))
            });
        let required_categories = built_in.as_ref().map(|_| super::shared::coco_classes::panoptic_names());
        let Some((coco, images)) = given
            .clone()
            .map(|file| (file, None))
            .or(built_in)
            .or_else(|| setup.registered_coco(project, name.text()?))
        else {
            project.unlocated(
                plan,
                format!("no registration of the dataset {} was found", name.text().unwrap_or("?")),
                &name.origin,
            );
            continue;
        };
        let rules = CocoRules {
            images,
            skips_orphans: true,
            crowds: Crowds::SkippedUnlessZero,
            drops_empty_images: true,
            ..CocoRules::default()
        };
        let json = coco_source("train", listing, &coco, rules)
            .step(Step::SortedCategories { left_out: Vec::new(), missing: crash("loading stops with a KeyError") });
        plan.sources.push(
            Source { required_categories, late_skips: vec![Skip::Crowd], ..json }
                .on(&[Defect::DuplicateAnnotationId], crash("loading stops with an AssertionError")),
        );
        let mut source = Source::new("train", field, Files::Instances { coco, folder: maps.clone() }, Format::Instances(augmentation.clone()))
            .on(&[Defect::InstanceLost], crash("for such a draw, training stops at the one_hot lookup in EntityFPN.forward; on several GPUs it is the device-side assert"))
            .on(&[Defect::InstanceData], crash("training stops when it reaches this image"))
            .on(&[Defect::EmptyInstance], silent("the instance is trained on an empty or a wrong mask"));
        source.remedies.insert(Defect::InstanceLost, instance_id_lost::remedy());
        plan.sources.push(if agnostic { source.step(Step::Constant(0)) } else { source });
    }
    Ok(())
}

fn augmentation(config: &Node) -> Option<Augmentation> {
    let numbers = |key: &str, default: &[f64]| {
        config.get(key).map_or(Some(default.to_vec()), |node| node.one_or_many().iter().map(Node::float).collect())
    };
    let sizes = numbers("INPUT.MIN_SIZE_TRAIN", &[800.0])?;
    let short_sides = match (config.text_at("INPUT.MIN_SIZE_TRAIN_SAMPLING"), &sizes[..]) {
        (Some("range"), [least, most]) => (*least as u32..=(*most as u32).min(1 << 14)).collect(),
        _ => sizes.iter().map(|size| *size as u32).collect::<Vec<_>>(),
    };
    let size = || numbers("INPUT.CROP.SIZE", &[0.9, 0.9])?.try_into().ok();
    let crop = match config.text_at("INPUT.CROP.TYPE").unwrap_or("relative_range") {
        _ if !config.truth_at("INPUT.CROP.ENABLED").unwrap_or(false) => Crop::None,
        "relative" => Crop::Relative(size()?),
        "relative_range" => Crop::RelativeRange(size()?),
        "absolute" => Crop::Absolute(size()?),
        "absolute_range" => Crop::AbsoluteRange(size()?),
        _ => return None,
    };
    let longest_side = (*numbers("INPUT.MAX_SIZE_TRAIN", &[1333.0])?.first()? as u32).max(1);
    (!short_sides.is_empty()).then_some(Augmentation { crop, short_sides, longest_side })
}
