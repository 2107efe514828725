//! What MMDetection, MMSegmentation and MMPretrain share.

mod absent_bases;
mod datasets;
mod inheritance;
mod legacy;
mod model;
mod options;
mod own_classes;
mod scripts;
mod toolbox;

use std::path::Path;

pub use self::datasets::Dataset;
pub use self::model::{Part, Weighted, refused_by_hook, wrong_number_of_weights};
use self::scripts::Training;
pub use self::toolbox::{Toolbox, framework};
use super::{list_at, unread_count_flag};
use crate::config::Node;
use crate::config::includes::Chain;
use crate::config::python::Script;
use crate::finding::Finding;
use crate::plan::Plan;
use crate::project::launch::{Assignment, Launch};
use crate::project::{Described, Override, Project, Target, installed, is_whole};
use crate::util::words::listed;

#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    Detection,
    Segmentation,
    Classification,
}

/// Which of them the target is a config of, if any.
fn scope(target: &Target) -> Option<Scope> {
    if scripts::is_driver(target) {
        return scripts::scope(target);
    }
    if !may_be_config(target) {
        return None;
    }

    let config = target.inherited(|chain| inheritance::load(&target.path, &[], chain, &mut Vec::new()));
    match config.text_at("default_scope") {
        Some("mmseg") => return Some(Scope::Segmentation),
        Some("mmdet") => return Some(Scope::Detection),
        Some("mmpretrain" | "mmcls") => return Some(Scope::Classification),
        Some(_) => return None,
        None => {}
    }

    let has = |part: &str| config.get(&format!("model.{part}")).is_some_and(|node| !node.is_unknown());
    let builds_on = |package: &str| target.mentions("py", &[&format!("{package}::"), &format!("from {package}.")]);
    if has("decode_head") || builds_on("mmseg") {
        Some(Scope::Segmentation)
    } else if ["bbox_head", "roi_head", "panoptic_head", "mask_head"].into_iter().any(has) || builds_on("mmdet") {
        Some(Scope::Detection)
    } else if config.get("model").and_then(type_of) == Some("ImageClassifier") || builds_on("mmpretrain") {
        Some(Scope::Classification)
    } else {
        None
    }
}

/// A look at the text, which spares evaluating every Python file of a project.
fn may_be_config(target: &Target) -> bool {
    let signs = ["_base_", "train_dataloader", "read_base", "decode_head", "bbox_head", "roi_head", "ImageClassifier"];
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
    /// Whether it was written for MMDetection 2, MMSegmentation 0 or MMClassification, and has been translated.
    pub is_legacy: bool,
    /// The folder that a script has changed to before it trains.
    folder: String,
}

impl<'a> Config<'a> {
    /// The config that is checked or launched.
    fn of_file(project: &'a Project, toolbox: &Toolbox, plan: &mut Plan) -> Described<Self> {
        let config = load(project, toolbox.scope, project.config()?, plan)?;
        plan.faults.extend(unread_count_flag(project));

        Self::new(project, toolbox, Training { config, folder: String::new() }, None, plan)
    }

    fn new(
        project: &'a Project,
        toolbox: &Toolbox,
        training: Training,
        script: Option<&Script>,
        plan: &mut Plan,
    ) -> Described<Self> {
        let Training { config: mut tree, folder } = training;
        Override::apply_all(project.overrides(launched_options(&project.launch), options::parse), &mut tree);

        let is_legacy = legacy::is_used_by(&tree);
        if is_legacy {
            legacy::translate(&mut tree, toolbox.scope);
        }
        own_classes::apply(project, toolbox, script, &mut tree, plan);
        Ok(Self { project, file: project.config()?, tree, is_legacy, folder })
    }

    /// The metrics of one type that score the validation split.
    pub fn metrics(&self, kind: &str) -> Vec<&Node> {
        let (Some(_), Some(evaluator)) = (self.tree.given("val_dataloader"), self.tree.given("val_evaluator")) else {
            return Vec::new();
        };

        let metrics = evaluator.given("metrics").filter(|inner| !inner.is_unknown()).unwrap_or(evaluator);
        metrics.one_or_many().iter().filter(|metric| type_of(metric) == Some(kind)).collect()
    }

    pub fn has_hook(&self, kind: &str) -> bool {
        list_at(&self.tree, "custom_hooks").iter().any(|hook| type_of(hook) == Some(kind))
    }
}

fn launched_options(launch: &Launch) -> Vec<Assignment> {
    launch.assignments_after(&["--cfg-options", "--options"])
}

fn load(project: &Project, scope: Scope, file: &Path, plan: &mut Plan) -> Described<Node> {
    let mut chain = Chain::default();
    let mut tree = inheritance::load(file, &installed::site_packages(project), &mut chain, &mut plan.faults);

    if scope == Scope::Detection
        && !chain.problems.is_empty()
        && let Some(bases) = absent_bases::stock_names(&chain.problems)
        && absent_bases::fill_in(&mut tree, &bases)
    {
        plan.note(format!("did not find {}", listed(&bases)));
        plan.assume("the bases that are not here are MMDetection's own");
        return Ok(tree);
    }

    if !is_whole(&chain, plan) && tree.get("model").is_none() {
        let help = "make the base readable";
        return Err(Finding::unresolved("the model is in a base that could not be read", help).into());
    }
    Ok(tree)
}
