//! MMDetection, where categories are matched by name and numbered in the file's order.

use std::path::Path;

use super::shared::openmmlab::Config;
use crate::config::Node;
use crate::finding::Finding;
use crate::frameworks::Framework;
use crate::frameworks::shared::{coco_classes, coco_source};
use crate::plan::*;
use crate::project::{Described, Project};
use crate::{rules, scan};

pub const FRAMEWORK: Framework = Framework {
    name: "mmdet",
    recognise: |target| super::shared::openmmlab::scope(target) == Some("mmdet"),
    describe,
    rules: &[],
};

/// Heads that index or one-hot encode a label before any loss could take it for the background.
const NO_BACKGROUND_SLOT: [&str; 9] =
    ["RTMDet", "YOLOX", "DINO", "DeformableDETR", "ConditionalDETR", "DABDETR", "YOLOV3", "CenterNetHead", "DDQ"];
const CITYSCAPES: [&str; 8] = ["person", "rider", "car", "truck", "bus", "train", "motorcycle", "bicycle"];

fn describe(project: &Project, plan: &mut Plan) -> Described {
    let config = Config::read(project, plan)?;
    let heads = config.parts(&["bbox_head", "mask_head"]);
    let sized: Vec<_> = heads
        .iter()
        .filter(|(_, head)| head.get("num_classes").is_some() && head.truth_at("class_agnostic") != Some(true))
        .map(|head| (head, "num_classes"))
        .collect();
    let panoptic = config.parts(&["panoptic_head"]);
    let sized =
        if sized.is_empty() { panoptic.iter().map(|head| (head, "num_things_classes")).collect() } else { sized };
    let mut limits = Vec::new();
    for ((path, head), key) in &sized {
        let kind = head.get("type").and_then(Node::kind_name).unwrap_or("head");
        limits.extend(config.size(path, head, key, plan).map(|(size, setting)| {
            let limit = Limit::head(
                size,
                setting,
                crash(format!("training stops in the loss or assigner of {kind} with an index out of bounds")),
            );
            if path.contains("mask_head") && heads.len() > 1
                || NO_BACKGROUND_SLOT.iter().all(|name| !kind.starts_with(name))
            {
                limit.background_at_size()
            } else {
                limit
            }
        }));
    }
    // A box head that is large enough makes such an object foreground, and a smaller mask head then fails on it.
    let largest = limits.iter().map(|limit| limit.size).max();
    limits
        .iter_mut()
        .filter(|limit| Some(limit.size) < largest && limit.setting.key.contains("mask_head"))
        .for_each(|limit| limit.zones.clear());
    if sized.is_empty() {
        let given = project.class_count("a head's num_classes", None, None, plan);
        limits.extend(given.map(|(size, setting)| {
            Limit::head(size, setting, crash("training stops in the loss with an index out of bounds"))
                .background_at_size()
        }));
    }
    let field = plan.add_field(Field::classes(limits));
    let datasets = config.datasets(plan);
    for (split, dataset) in &datasets {
        match source(&config, split, field, dataset, None) {
            Some(source) => plan.sources.push(Source { dormant: *split == "test", ..source }),
            None => config.unmodelled(split, dataset, plan),
        }
    }
    class_check_hook(&config, datasets.first().map(|(_, dataset)| *dataset), field, plan);
    let blank = Node::empty_map();
    project.add_data(plan, |split, path| {
        let source = source(&config, split, field, datasets.first().map_or(&blank, |(_, dataset)| dataset), Some(path));
        source.ok_or_else(|| {
            Box::new(Finding::unresolved(
                "the dataset's class names are not known",
                "give them with --set train_dataloader.dataset.metainfo.classes=a,b",
            ))
        })
    })
}

fn wanted(config: &Config, dataset: &Node, built_in: Option<Vec<String>>) -> Option<Wanted> {
    let help =
        "pass metainfo=dict(classes=...) to every dataset; a variable of that name alone changes nothing".to_owned();
    let Some(classes) = config.classes(dataset) else {
        let setting = config.tree.get("metainfo").map_or_else(
            || Setting::default_of("metainfo"),
            |node| Setting::of("metainfo, which no dataset uses,", node),
        );
        return Some(Wanted {
            names: built_in?.into_iter().map(|name| WantedName { name, setting: Setting::default() }).collect(),
            as_substrings: false,
            by_default: true,
            setting,
            help,
        });
    };
    let names = classes
        .one_or_many()
        .iter()
        .map(|name| Some(WantedName { name: name.spelled()?, setting: Setting::of("the name", name) }))
        .collect::<Option<_>>()?;
    Some(Wanted {
        names,
        as_substrings: classes.text().is_some(),
        by_default: false,
        setting: Setting::of("metainfo.classes", &classes),
        help,
    })
}

fn source(config: &Config, split: &str, field: FieldId, dataset: &Node, given: Option<&Path>) -> Option<Source> {
    let kind = dataset.get("type").and_then(Node::kind_name).unwrap_or_default();
    let built_in = match kind {
        "CocoDataset" => Some(coco_classes::names()),
        "CityscapesDataset" => Some(CITYSCAPES.map(str::to_owned).to_vec()),
        "VOCDataset" | "XMLDataset" if given.is_none() => {
            return xml_source(
                config,
                split,
                field,
                dataset,
                wanted(config, dataset, (kind == "VOCDataset").then(coco_classes::voc_names))?,
            );
        }
        "DeepFashionDataset"
        | "iSAIDDataset"
        | "Objects365V1Dataset"
        | "Objects365V2Dataset"
        | "ADE20KInstanceDataset" => None,
        _ => given.map(|_| None)?,
    };
    let trains = split == "train";
    let filters = trains && dataset.truth_at("filter_cfg.filter_empty_gt") == Some(true);
    let rules = CocoRules {
        images: config.path(dataset, "data_prefix.img").filter(|_| given.is_none()),
        skips_orphans: true,
        crowds: Crowds::SkippedIfTrue,
        empty_boxes: EmptyBoxes::UnderOnePixel,
        drops_empty_images: filters,
        required: vec![CocoKey::Bbox, CocoKey::Area],
        ..CocoRules::default()
    };
    let file = given.map(Path::to_owned).or_else(|| config.path(dataset, "ann_file"))?;
    let source =
        coco_source(split, field, &file, rules).step(Step::NamedCategories(wanted(config, dataset, built_in)?));
    // The id is only compared, so one of another type is dropped and raises nothing.
    let mut source = source;
    source.reactions.insert(Defect::QuotedLabel, silent("these boxes are dropped without a message"));
    let source =
        source.on(&[Defect::DuplicateAnnotationId], crash("loading stops with \"Annotation ids are not unique\""));
    Some(if filters {
        source.when_empty(crash("loading stops with \"need at least one array to concatenate\""))
    } else {
        source
    })
}

fn xml_source(config: &Config, split: &str, field: FieldId, dataset: &Node, wanted: Wanted) -> Option<Source> {
    let root = config.path(dataset, "data_prefix.sub_data_root")?;
    let under = |key: &str, default: &str, suffix: &str| {
        Walk::flat(&root.join(dataset.text_at(key).unwrap_or(default)), &[suffix])
    };
    let list = Some(ImageList::Stems(config.path(dataset, "ann_file")?));
    let files = Files::Paired(Pairing {
        images: under("img_subdir", "JPEGImages", ".jpg"),
        labels: under("ann_subdir", "Annotations", ".xml"),
        list,
        orphans: Orphans::Unread,
        missing: Defect::MissingLabelFile,
    });
    let (mut names, present): (Vec<_>, _) =
        (wanted.names.into_iter().map(|wanted| wanted.name).collect(), scan::voc_names(&files));
    let (count, on_purpose) =
        (names.len() as i64, !wanted.by_default && names.iter().all(|name| present.contains(name)));
    let others: Vec<_> = present.into_iter().filter(|name| !names.contains(name)).collect();
    let title = format!(
        "the configured classes, which lack {}",
        crate::util::words::listed(others.iter().map(|name| crate::util::words::quoted(name)))
    );
    names.extend(others);
    let entries = (0..if on_purpose { names.len() as i64 } else { count })
        .map(|index| (index, (index < count).then_some(index)))
        .collect();
    let table =
        Step::Table { title, entries, missing: silent("these boxes are dropped without a message"), switch: None };
    Some(
        Source::new(split, field, files, Format::Voc { names }).step(table).on(
            &[Defect::MissingLabelFile, Defect::MissingImage],
            crash("the loader raises when it reaches this image"),
        ),
    )
}

fn class_check_hook(config: &Config, dataset: Option<&Node>, field: FieldId, plan: &mut Plan) {
    let hooked = config
        .tree
        .get("custom_hooks")
        .and_then(Node::list)
        .unwrap_or_default()
        .iter()
        .any(|hook| hook.get("type").and_then(Node::kind_name) == Some("NumClassCheckHook"));
    let Some(names) = dataset.and_then(|dataset| config.classes(dataset)?.texts()).filter(|_| hooked) else { return };
    for limit in plan.fields[field.0].limits.iter().filter(|limit| limit.size != names.len() as i64) {
        let message = format!("{} is {}, but metainfo has {} classes", limit.setting.key, limit.size, names.len());
        let finding = Finding::of(
            &rules::class_count_mismatch::RULE,
            message,
            crash("NumClassCheckHook stops the run at the start"),
        );
        plan.faults.push(
            finding
                .at_first(limit.setting.places())
                .remedy(limit.setting.set_to(names.len(), "the head has one output for each name")),
        );
    }
}
