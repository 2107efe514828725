//! detectron2: which key sizes each head, and how its loader reads boxes and masks.

mod datasets;
mod setup;

use std::path::Path;

use self::datasets::Labels;
pub use self::datasets::datasets_root;
pub use self::setup::Setup;
use super::Framework;
use super::shared::coco_source;
use super::shared::yacs;
use crate::config::{Node, Origin};
use crate::finding::Finding;
use crate::plan::*;
use crate::project::{Described, Project};

pub const FRAMEWORK: Framework = Framework {
    name: "detectron2",
    recognise: |target| {
        let script = target.mentions("py", &["detectron2"])
            && target.mentions("py", &["get_cfg(", "get_config(", "LazyCall", "LazyConfig"]);
        let keys = [
            "DATASETS.TRAIN",
            "SOLVER.IMS_PER_BATCH",
            "MODEL.META_ARCHITECTURE",
            "MODEL.ROI_HEADS",
            "dataloader.train.dataset.names",
        ];
        script
            || keys.iter().any(|key| target.has(key))
            || (target.mentions("yaml", &["_BASE_"]) && target.has("MODEL"))
    },
    describe,
    rules: &[],
};

const ROI: &str = "MODEL.ROI_HEADS.NUM_CLASSES";
const RETINANET: &str = "MODEL.RETINANET.NUM_CLASSES";
const SEMANTIC: &str = "MODEL.SEM_SEG_HEAD.NUM_CLASSES";

/// The keys that size the head for boxes and the head for masks.
fn head_keys(architecture: &str) -> Option<(Option<&'static str>, Option<&'static str>)> {
    Some(match architecture {
        "GeneralizedRCNN" => (Some(ROI), None),
        "RetinaNet" => (Some(RETINANET), None),
        "TensorMask" => (Some("MODEL.TENSOR_MASK.NUM_CLASSES"), None),
        "SemanticSegmentor" => (None, Some(SEMANTIC)),
        "PanopticFPN" => (Some(ROI), Some(SEMANTIC)),
        "PanopticDeepLab" | "MaskFormer" => (Some(SEMANTIC), Some(SEMANTIC)),
        "ProposalNetwork" => (None, None),
        _ => return None,
    })
}

struct Heads<'a> {
    config: &'a Node,
    boxes: Option<FieldId>,
    masks: Option<FieldId>,
    /// Whether the stock mapper reads the masks, and so converts them to grey.
    stock_mapper: bool,
}

fn describe(project: &Project, plan: &mut Plan) -> Described {
    let setup = Setup::read(project, plan)?;
    let heads = heads(project, &setup, plan)?;
    misplaced_keys(&setup, plan);
    for (key, split) in [("DATASETS.TRAIN", "train"), ("DATASETS.TEST", "test")] {
        let names = setup.config.get(key);
        if let Some(lone) = names.filter(|node| {
            node.text().is_some() && node.origin.path().is_none_or(|path| crate::util::paths::extension(path) != "py")
        }) {
            let (setting, finding) = (
                Setting::of(key, lone),
                Finding::invalid(
                    format!("{key} is a string, not a tuple"),
                    crash("the config refuses it at the start"),
                ),
            );
            let tuple = format!("({},)", serde_json::Value::from(lone.text()));
            plan.faults.push(
                finding
                    .at_first(setting.places())
                    .cause("a tuple of one needs a comma")
                    .remedy(setting.set_to(tuple, "nothing else changes")),
            );
        }
        for name in names.map_or(&[][..], Node::one_or_many) {
            match name.text().and_then(|name| datasets::find(project, &setup, name)) {
                Some(all) => plan.sources.extend(all.into_iter().filter_map(|labels| heads.source(split, labels))),
                None => project.unlocated(
                    plan,
                    format!(
                        "the files of the dataset {} are not known without running code",
                        name.text().unwrap_or(key)
                    ),
                    &name.origin,
                ),
            }
        }
    }
    project.add_data(plan, |split, path| {
        let labels =
            if path.is_dir() { datasets::masks(path, None, ["png", "jpg"]) } else { datasets::coco(path, None) };
        heads.source(split, labels).ok_or_else(|| {
            Box::new(Finding::unresolved(
                format!("this architecture has no head for {}", crate::util::paths::shown(path)),
                "give a COCO file for boxes, and a folder for masks",
            ))
        })
    })
}

fn heads<'a>(project: &Project, setup: &'a Setup, plan: &mut Plan) -> Described<Heads<'a>> {
    let config = &setup.config;
    let named = config.get("MODEL.META_ARCHITECTURE");
    let architecture = named.map_or("GeneralizedRCNN", |node| node.text().unwrap_or("?"));
    let (box_key, mask_key) =
        head_keys(architecture).or(project.given_count().map(|_| (Some(ROI), Some(SEMANTIC)))).ok_or_else(|| {
            Finding::unresolved(
                format!("which key sizes the head of {architecture} is not known"),
                "give the size with --num-classes N",
            )
            .at(named.and_then(|node| node.origin.place()))
        })?;
    let stock_mapper = box_key.is_none() || box_key != mask_key;
    if !stock_mapper {
        plan.note(format!(
            "{architecture} brings its own mapper and loss, which may skip other records than detectron2's"
        ));
    }
    let boxes = box_key.map(|key| {
        let count = setup.class_count(project, key, if key == SEMANTIC { 54 } else { 80 }, plan);
        let limit = count.map(|(size, mut setting)| {
            // The other architecture's key is accepted and ignored, so show it as a line that lost.
            let other = config
                .get(if key == ROI { RETINANET } else { ROI })
                .filter(|node| setting.origin == Origin::Default && node.int() != Some(size));
            setting.overridden.extend(other.map(|node| node.origin.clone()));
            if other.is_some() {
                plan.note(format!(
                    "{architecture} reads {key}, and ignores the class count that is set under another key"
                ));
            }
            let (loss, ignored) =
                if key == RETINANET { ("one_hot", i64::MIN) } else { ("the box head's cross_entropy", -1) };
            Limit::head(size, setting, crash(format!("training stops in {loss} with an index out of bounds")))
                .background_at_size()
                .zone(ignored..=-1, silent("a negative index is ignored"))
        });
        let point_head = config
            .get("MODEL.POINT_HEAD.NUM_CLASSES")
            .filter(|_| key == ROI)
            .map(|node| Setting::of("MODEL.POINT_HEAD.NUM_CLASSES", node));
        plan.add_field(Field {
            advice: Advice { followers: point_head.into_iter().collect(), ..Advice::default() },
            ..Field::classes(limit)
        })
    });
    let masks = mask_key.map(|key| {
        let ignored = config.int_at("MODEL.SEM_SEG_HEAD.IGNORE_VALUE").unwrap_or(255);
        let beyond = crash("training stops in the semantic head's cross_entropy with \"Target is out of bounds\"");
        let limit = setup
            .class_count(project, key, 54, plan)
            .map(|(size, setting)| Limit::head(size, setting, beyond).ignoring(ignored));
        let caveat = (architecture == "PanopticFPN")
            .then(|| "In a stuff mask 0 stands for all things, so K stuff classes need K + 1".to_owned());
        plan.add_field(Field {
            advice: Advice { caveat, prefers_raising: architecture == "PanopticFPN", ..Advice::default() },
            ..Field::classes(limit)
        })
    });
    let boxes = boxes.or_else(|| masks.is_none().then(|| plan.add_field(Field::classes(None))));
    Ok(Heads { config, boxes, masks, stock_mapper })
}

fn misplaced_keys(setup: &Setup, plan: &mut Plan) {
    let config = &setup.config;
    if let Some(node) = config.get("MODEL.NUM_CLASSES").filter(|node| {
        !node.is_unknown()
            && !setup.may_add_keys
            && node.origin.path().is_none_or(|path| crate::util::paths::extension(path) != "py")
    }) {
        let finding = Finding::invalid(
            "MODEL.NUM_CLASSES is not a detectron2 key",
            crash("the config refuses it with a KeyError"),
        );
        let finding = finding.at(node.origin.place());
        let architecture = config.text_at("MODEL.META_ARCHITECTURE").unwrap_or("GeneralizedRCNN");
        plan.faults.push(match head_keys(architecture) {
            Some((Some(key), None) | (None, Some(key))) => finding.remedy(yacs::moving("NUM_CLASSES", node, key)),
            _ => finding.help("move it to the key that your architecture reads"),
        });
    }
    let uses_points = config.truth_at("MODEL.ROI_MASK_HEAD.POINT_HEAD_ON") == Some(true);
    let (key, main) = ("MODEL.POINT_HEAD.NUM_CLASSES", config.int_at(ROI).unwrap_or(80));
    if let Some(points) = Some(config.get(key))
        .filter(|points| uses_points && points.map_or(Some(80), Node::int).is_some_and(|count| count != main))
    {
        let setting = points.map_or_else(|| setup.absent(key), |node| Setting::of(key, node));
        let finding = Finding::of(
            &crate::rules::class_count_mismatch::RULE,
            format!("{key} differs from {ROI}"),
            crash("PointRend stops with an AssertionError"),
        );
        plan.faults.push(
            finding
                .at_first(setting.places())
                .related(config.get(ROI).and_then(|node| node.origin.place()))
                .remedy(setting.set_to(main, "the two heads agree")),
        );
    }
}

impl Heads<'_> {
    fn source(&self, split: &str, labels: Labels) -> Option<Source> {
        let enabled = |key: &str| self.config.truth_at(key).unwrap_or(false);
        Some(match labels {
            Labels::Coco { file, images, steps, required_categories } => {
                let trains = split == "train";
                let least_keypoints =
                    self.config.int_at("MODEL.ROI_KEYPOINT_HEAD.MIN_KEYPOINTS_PER_IMAGE").unwrap_or(1) as u32;
                let rules = CocoRules {
                    images,
                    skips_orphans: true,
                    crowds: Crowds::SkippedUnlessZero,
                    empty_boxes: EmptyBoxes::Reordered,
                    skips_bad_polygons: true,
                    drops_empty_images: trains
                        && self.config.truth_at("DATALOADER.FILTER_EMPTY_ANNOTATIONS").unwrap_or(true),
                    image_filter: if trains && enabled("MODEL.KEYPOINT_ON") {
                        ImageFilter::VisibleKeypoints(least_keypoints)
                    } else {
                        ImageFilter::None
                    },
                    required: if trains && enabled("MODEL.MASK_ON") && self.stock_mapper {
                        vec![CocoKey::Bbox, CocoKey::Outline]
                    } else {
                        Vec::new()
                    },
                    ..CocoRules::default()
                };
                let late_skips = vec![Skip::Crowd, Skip::EmptyBox, Skip::DroppedImage];
                let when_names_differ = (trains && matches!(steps[..], [Step::SortedCategories { .. }]))
                    .then(|| crash("loading stops with \"Datasets have different metadata\""));
                let source = Source {
                    steps,
                    required_categories,
                    late_skips,
                    when_names_differ,
                    ..coco_source(split, self.boxes?, &file, rules)
                }
                .on(
                    &[Defect::ImageSizeMismatch],
                    crash("the mapper raises SizeMismatchError when it reaches this image"),
                )
                .on(&[Defect::FractionalLabel], crash("loading stops with a KeyError"));
                let source = if trains {
                    source.when_empty(crash("loading stops with \"No valid data found\""))
                } else {
                    source
                };
                if allows_repeated_ids(&file) {
                    source
                } else {
                    source.on(
                        &[Defect::DuplicateAnnotationId],
                        crash("loading stops with \"Annotation ids are not unique\""),
                    )
                }
            }
            Labels::Masks(files) => Source {
                when_all_ignored: self
                    .stock_mapper
                    .then(|| crash("the loss is NaN, and training stops with a FloatingPointError")),
                ..Source::new(
                    split,
                    self.masks?,
                    files,
                    Format::Mask(if self.stock_mapper { Pixels::Grey } else { Pixels::Stored }),
                )
            }
            .on(
                &[Defect::ColourMask],
                silent("the mapper turns each colour into a grey, so classes merge or go out of range"),
            )
            .on(&[Defect::CorruptImage], crash("the mapper raises when it reaches this image")),
            Labels::Voc(files) => {
                Source::new(split, self.boxes?, files, Format::Voc { names: super::shared::coco_classes::voc_names() })
                    .on(
                        &[Defect::TextLabel],
                        crash("loading stops with a ValueError, since the name is not one of VOC's 20"),
                    )
                    .on(
                        &[Defect::MissingLabelFile, Defect::MissingImage, Defect::NoGeometry],
                        crash("the loader raises when it reaches this image"),
                    )
            }
        })
    }
}

fn allows_repeated_ids(file: &Path) -> bool {
    file.to_string_lossy().contains("minival")
}
