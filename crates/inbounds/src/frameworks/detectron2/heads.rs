//! Which key sizes each head of an architecture, and the keys that only seem to.

use std::sync::LazyLock;

use regex::Regex;

use super::{ARCHITECTURE, Setup, scripts};
use crate::config::{Node, Origin};
use crate::finding::Finding;
use crate::frameworks::shared::{VOID, is_on, yacs};
use crate::plan::*;
use crate::project::{Described, Project};
use crate::rules::class_count_mismatch;

pub const ROI: &str = "MODEL.ROI_HEADS.NUM_CLASSES";
pub const RETINANET: &str = "MODEL.RETINANET.NUM_CLASSES";
pub const SEMANTIC: &str = "MODEL.SEM_SEG_HEAD.NUM_CLASSES";
pub const IGNORE_VALUE: &str = "MODEL.SEM_SEG_HEAD.IGNORE_VALUE";
const POINT_HEAD: &str = "MODEL.POINT_HEAD.NUM_CLASSES";

const DEFAULT_ARCHITECTURE: &str = "GeneralizedRCNN";
/// COCO's things, and its stuff with one class for all things.
const DEFAULT_SIZE: i64 = 80;
const DEFAULT_SEMANTIC_SIZE: i64 = 54;

/// The keys that size an architecture's heads.
struct Keys {
    boxes: Option<&'static str>,
    masks: Option<&'static str>,
}

impl Keys {
    const BOTH: Self = Self { boxes: Some(ROI), masks: Some(SEMANTIC) };

    fn of(architecture: &str) -> Option<Self> {
        Some(match architecture {
            "GeneralizedRCNN" => Self { boxes: Some(ROI), masks: None },
            "RetinaNet" => Self { boxes: Some(RETINANET), masks: None },
            "TensorMask" => Self { boxes: Some("MODEL.TENSOR_MASK.NUM_CLASSES"), masks: None },
            "SemanticSegmentor" => Self { boxes: None, masks: Some(SEMANTIC) },
            "PanopticFPN" => Self::BOTH,
            "PanopticDeepLab" | "MaskFormer" => Self { boxes: Some(SEMANTIC), masks: Some(SEMANTIC) },
            "ProposalNetwork" => Self { boxes: None, masks: None },
            _ => return None,
        })
    }
}

pub struct Heads {
    pub boxes: Option<FieldId>,
    pub masks: Option<FieldId>,
    /// Whether detectron2's own mapper feeds them.
    pub stock_mapper: bool,
}

pub fn add_fields(project: &Project, setup: &Setup, plan: &mut Plan) -> Described<Heads> {
    let named = setup.config.get(ARCHITECTURE);
    let architecture = named.map_or(DEFAULT_ARCHITECTURE, |node| node.text().unwrap_or("the architecture"));
    let keys = match Keys::of(architecture) {
        Some(keys) => keys,
        None if project.given_count().is_some() => Keys::BOTH,
        None => return Err(unknown_architecture(architecture, named).into()),
    };

    // The architectures with one head for both are projects of their own.
    let is_project = keys.boxes.is_some() && keys.boxes == keys.masks;
    let has_own_mapper = setup.script.as_deref().is_some_and(|script| scripts::mentions(script, passes_own_mapper));
    let stock_mapper = !is_project && !has_own_mapper;
    if has_own_mapper {
        plan.assume("your mapper leaves the labels as they are");
    } else if is_project {
        plan.note(format!(
            "{architecture} brings its own mapper and loss, which may skip other records than detectron2's"
        ));
    }

    let model = Model { project, setup, architecture };
    let mut boxes = keys.boxes.map(|key| model.add_box_field(key, plan));
    let masks = keys.masks.map(|key| model.add_mask_field(key, plan));
    // A model that classifies nothing still loads its boxes.
    if boxes.is_none() && masks.is_none() {
        boxes = Some(plan.add_field(Field::classes(None)));
    }
    Ok(Heads { boxes, masks, stock_mapper })
}

fn passes_own_mapper(code: &str) -> bool {
    static MAPPER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^[^#\n]*\bmapper ?= ?(\w+)").expect("a valid pattern"));
    MAPPER.captures_iter(code).any(|mapper| !["DatasetMapper", "None", "mapper"].contains(&&mapper[1]))
}

struct Model<'a> {
    project: &'a Project<'a>,
    setup: &'a Setup,
    architecture: &'a str,
}

impl Model<'_> {
    fn add_box_field(&self, key: &str, plan: &mut Plan) -> FieldId {
        let default = if key == SEMANTIC { DEFAULT_SEMANTIC_SIZE } else { DEFAULT_SIZE };
        let mut count = self.setup.class_count(self.project, key, default, plan);
        if let Some(count) = &mut count {
            self.show_ignored_key(key, count, plan);
        }

        let mut field = Field::classes(count.map(|count| box_limit(key, count)));
        if key == ROI
            && let Some(points) = self.setup.config.get(POINT_HEAD)
        {
            field.advice.followers.push(Setting::of(POINT_HEAD, points));
        }
        plan.add_field(field)
    }

    /// Another architecture's key is accepted and ignored, so it is shown as a line that lost.
    fn show_ignored_key(&self, key: &str, count: &mut ClassCount, plan: &mut Plan) {
        let Some(other) = self.setup.config.get(if key == ROI { RETINANET } else { ROI }) else { return };
        if count.setting.origin != Origin::Default || other.int() == Some(count.size) {
            return;
        }

        count.setting.overridden.push(other.origin.clone());
        plan.note(format!(
            "{} reads {key}, and ignores the class count that is set under another key",
            self.architecture
        ));
    }

    fn add_mask_field(&self, key: &str, plan: &mut Plan) -> FieldId {
        let ignored = self.setup.config.int_at(IGNORE_VALUE).unwrap_or(VOID);
        let beyond = crash("training stops in the semantic head's cross_entropy with \"Target is out of bounds\"");
        let count = self.setup.class_count(self.project, key, DEFAULT_SEMANTIC_SIZE, plan);

        let mut field = Field::classes(count.map(|count| Limit::head(count, beyond).ignoring(ignored)));
        if self.architecture == "PanopticFPN" {
            field.advice.caveat =
                Some("In a stuff mask 0 stands for all things, so K stuff classes need K + 1".to_owned());
            field.advice.prefers_raising = true;
        }
        plan.add_field(field)
    }
}

fn box_limit(key: &str, count: ClassCount) -> Limit {
    let (loss, ignored) =
        if key == RETINANET { ("one_hot", i64::MIN..=-1) } else { ("the box head's cross_entropy", -1..=-1) };

    Limit::head(count, crash(format!("training stops in {loss} with an index out of bounds")))
        .background_at_size()
        .zone(ignored, silent("a negative index is ignored"))
}

fn unknown_architecture(architecture: &str, named: Option<&Node>) -> Finding {
    let message = if named.is_some_and(Node::is_unknown) {
        format!("{ARCHITECTURE} is not known without running code")
    } else {
        format!("which key sizes the head of {architecture} is not known")
    };
    Finding::unresolved(message, "give the size with --num-classes N").at(named.and_then(|node| node.origin.place()))
}

/// `MODEL.NUM_CLASSES` is the key of other frameworks that use yacs.
pub fn misplaced_count(setup: &Setup) -> Option<Finding> {
    let node = setup.config.get("MODEL.NUM_CLASSES")?;
    if node.is_unknown() || setup.may_add_keys || setup.is_assigned("MODEL.NUM_CLASSES", node) {
        return None;
    }

    let outcome = crash("the config refuses it with a KeyError");
    let finding = Finding::invalid("MODEL.NUM_CLASSES is not a detectron2 key", outcome).at(node.origin.place());
    Some(match Keys::of(setup.config.text_at(ARCHITECTURE).unwrap_or(DEFAULT_ARCHITECTURE)) {
        Some(Keys { boxes: Some(key), masks: None } | Keys { boxes: None, masks: Some(key) }) => {
            finding.remedy(yacs::moving("NUM_CLASSES", node, key))
        }
        _ => finding.help("move it to the key that your architecture reads"),
    })
}

pub fn point_head_disagrees(setup: &Setup) -> Option<Finding> {
    let config = &setup.config;
    let size = config.int_at(ROI).unwrap_or(DEFAULT_SIZE);
    let points = config.get(POINT_HEAD);
    if !is_on(config, "MODEL.ROI_MASK_HEAD.POINT_HEAD_ON") || points.map_or(Some(DEFAULT_SIZE), Node::int)? == size {
        return None;
    }

    let setting = points.map_or_else(|| setup.absent(POINT_HEAD), |node| Setting::of(POINT_HEAD, node));
    let message = format!("{POINT_HEAD} differs from {ROI}");
    let finding = Finding::of(&class_count_mismatch::RULE, message, crash("PointRend stops with an AssertionError"))
        .at_first(setting.places())
        .related(config.get(ROI).and_then(|node| node.origin.place()))
        .remedy(setting.set_to(size, "the two heads agree"));
    Some(finding)
}
