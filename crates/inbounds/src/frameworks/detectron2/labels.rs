//! The files behind a dataset, by the function that loads them.

use std::path::{Path, PathBuf};

use crate::config::{Node, Origin, Value};
use crate::frameworks::shared::{coco_classes, voc_files};
use crate::plan::*;

pub enum Labels {
    Coco(CocoLabels),
    Masks(Files),
    /// With the list of class names, in which each name is looked up.
    Voc(Files, Node),
}

pub struct CocoLabels {
    pub file: PathBuf,
    pub images: Option<PathBuf>,
    pub steps: Vec<Step>,
    pub required_categories: Option<Vec<String>>,
}

/// Those that `load_sem_seg` looks for.
pub struct Extensions<'a> {
    pub mask: &'a str,
    pub image: &'a str,
}

impl Extensions<'_> {
    pub const DEFAULT: Self = Self { mask: "png", image: "jpg" };
}

impl CocoLabels {
    /// With the ids as they are stored.
    pub fn new(file: PathBuf, images: Option<PathBuf>) -> Self {
        Self { file, images, steps: Vec::new(), required_categories: None }
    }

    /// As `load_coco_json` numbers them for a named dataset.
    pub fn sorted(file: PathBuf, images: Option<PathBuf>) -> Self {
        let missing = crash("load_coco_json stops with a KeyError before the first step");
        Self { steps: vec![Step::SortedCategories { left_out: Vec::new(), missing }], ..Self::new(file, images) }
    }
}

impl Labels {
    /// `load_lvis_json`, whose ids count from 1.
    pub fn lvis(file: PathBuf) -> Self {
        Self::Coco(CocoLabels { steps: vec![Step::Offset(-1)], ..CocoLabels::new(file, None) })
    }

    /// `load_sem_seg`.
    pub fn masks(folder: &Path, images: Option<PathBuf>, extensions: Extensions) -> Self {
        let Some(images) = images else { return Self::Masks(Files::Each(Walk::flat(folder, &MASK_SUFFIXES))) };

        let dotted = |extension: &str| format!(".{}", extension.trim_start_matches('.'));
        Self::Masks(Files::Paired(Pairing {
            images: Walk::flat(&images, &[&dotted(extensions.image)]).exact_case(),
            labels: Walk::flat(folder, &[&dotted(extensions.mask)]).exact_case(),
            list: None,
            orphans: Orphans::ReadIfEqual,
            missing: Defect::MissingMask,
        }))
    }

    /// `load_voc_instances`.
    pub fn voc(folder: &Path, split: &str, class_names: Option<&Node>) -> Self {
        Self::Voc(voc_files(folder, split), voc_names(class_names))
    }
}

/// The `class_names` that a VOC dataset is given, which are VOC's own by default.
pub fn voc_names(given: Option<&Node>) -> Node {
    let is_stock =
        |names: &&Node| matches!(&names.value, Value::Name(name) if name.ends_with("pascal_voc.CLASS_NAMES"));
    if let Some(own) = given.filter(|names| !is_stock(names)) {
        return own.clone();
    }

    let names = coco_classes::voc_names().into_iter().map(|name| Node::new(Value::Str(name), Origin::Default));
    Node::new(Value::List(names.collect()), Origin::Default)
}
