//! MMDetection 3 and MMSegmentation 1: what the two share.

mod datasets;
mod inheritance;
mod model;
mod options;

use std::path::Path;

pub use self::datasets::Dataset;
pub use self::model::Part;
use crate::config::Node;
use crate::config::includes::Chain;
use crate::finding::Finding;
use crate::plan::Plan;
use crate::project::launch::LaunchSign;
use crate::project::{Described, Override, Project, Target, installed, is_whole};

/// Both take their config as the first argument, of a script or of `mim train`.
pub const LAUNCH: &[LaunchSign] = &[LaunchSign::Program("mim")];

#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    Detection,
    Segmentation,
}

/// Which of the two the target is a config of, if either.
pub fn scope(target: &Target) -> Option<Scope> {
    if !may_be_config(target) {
        return None;
    }

    let config = target.inherited(|chain| inheritance::load(&target.path, &[], chain, &mut Vec::new()));
    match config.text_at("default_scope") {
        Some("mmseg") => return Some(Scope::Segmentation),
        Some("mmdet") => return Some(Scope::Detection),
        Some(_) => return None,
        None => {}
    }

    let has = |part: &str| config.get(&format!("model.{part}")).is_some_and(|node| !node.is_unknown());
    let builds_on = |package: &str| target.mentions("py", &[&format!("{package}::"), &format!("from {package}.")]);
    if has("decode_head") || builds_on("mmseg") {
        Some(Scope::Segmentation)
    } else if ["bbox_head", "roi_head", "panoptic_head", "mask_head"].into_iter().any(has) || builds_on("mmdet") {
        Some(Scope::Detection)
    } else {
        None
    }
}

/// A look at the text, which spares evaluating every Python file of a project.
fn may_be_config(target: &Target) -> bool {
    let signs = ["_base_", "train_dataloader", "read_base", "decode_head", "bbox_head", "roi_head"];
    let is_program = target.mentions("py", &["\ndef ", "\nclass ", "__main__"]);

    (target.mentions("py", &signs) && !is_program)
        || target.mentions("yaml", &["_base_", "default_scope"])
        || target.mentions("json", &["\"default_scope\""])
}

/// The class that a dict's `type` names.
pub fn type_of(node: &Node) -> Option<&str> {
    node.get("type")?.kind_name()
}

/// The user's file, merged over its bases and under `--cfg-options`.
pub struct Config<'a> {
    pub project: &'a Project<'a>,
    pub file: &'a Path,
    pub tree: Node,
}

impl<'a> Config<'a> {
    pub fn read(project: &'a Project, plan: &mut Plan) -> Described<Self> {
        let file = project.config()?;
        let mut chain = Chain::default();
        let mut tree = inheritance::load(file, &installed::site_packages(project), &mut chain, &mut plan.faults);

        let launched = project.launch.assignments_after(&["--cfg-options"]);
        Override::apply_all(project.overrides(launched, options::parse), &mut tree);

        if !is_whole(&chain, plan) && tree.get("model").is_none() {
            let help = "make the base readable, or check the labels directly with --num-classes N";
            return Err(Finding::unresolved("the model is in a base that could not be read", help).into());
        }
        if tree.get("data.train").is_some_and(|node| !node.is_unknown()) && tree.get("train_dataloader").is_none() {
            let message = "this is a config of mmdet 2 or mmseg 0, which are not modelled";
            return Err(Finding::unresolved(message, "check the labels directly with --num-classes N").into());
        }
        Ok(Self { project, file, tree })
    }
}
