//! MMDetection 3 and MMSegmentation 1: what the two share.

mod config;

use std::path::{Path, PathBuf};

use crate::config::includes::Chain;
use crate::config::{ConfigFile, Node, Origin};
use crate::finding::{Finding, Slot, Span};
use crate::plan::{Plan, Setting};
use crate::project::{Described, Project, Target, is_whole};
use crate::util::paths;

/// "mmdet" or "mmseg", if the target is a config of either.
pub fn scope(target: &Target) -> Option<&'static str> {
    let signs = ["_base_", "train_dataloader", "read_base", "decode_head", "bbox_head", "roi_head"];
    let is_config = (target.mentions("py", &signs) && !target.mentions("py", &["\ndef ", "\nclass ", "__main__"]))
        || target.mentions("yaml", &["_base_", "default_scope"])
        || target.mentions("json", &["\"default_scope\""]);
    let config =
        is_config.then(|| target.inherited(|chain| config::load(&target.path, &[], chain, &mut Vec::new())))?;
    let has = |keys: &[&str]| keys.iter().any(|key| config.get(key).is_some_and(|node| !node.is_unknown()));
    let mentions = |package: &str| target.mentions("py", &[&format!("{package}::"), &format!("from {package}.")]);
    match config.text_at("default_scope") {
        Some("mmseg") => Some("mmseg"),
        Some("mmdet") => Some("mmdet"),
        Some(_) => None,
        None if has(&["model.decode_head"]) || mentions("mmseg") => Some("mmseg"),
        None => (has(&["model.bbox_head", "model.roi_head", "model.panoptic_head", "model.mask_head"])
            || mentions("mmdet"))
        .then_some("mmdet"),
    }
}

pub struct Config<'a> {
    pub project: &'a Project<'a>,
    pub file: &'a Path,
    pub tree: Node,
}

impl<'a> Config<'a> {
    pub fn read(project: &'a Project, plan: &mut Plan) -> Described<Self> {
        let (file, mut chain) = (project.config()?, Chain::default());
        let tree = config::resolve(project, file, &mut chain, &mut plan.faults);
        if !is_whole(&chain, plan) && tree.get("model").is_none() {
            return Err(Box::new(Finding::unresolved(
                "the model is in a base that could not be read",
                "make the base readable, or check the labels directly with --num-classes N",
            )));
        }
        if tree.get("data.train").is_some_and(|node| !node.is_unknown()) && tree.get("train_dataloader").is_none() {
            return Err(Box::new(Finding::unresolved(
                "this is a config of mmdet 2 or mmseg 0, which are not modelled",
                "check the labels directly with --num-classes N",
            )));
        }
        Ok(Self { project, file, tree })
    }

    /// Every map under `model` that sits at one of these keys, with its path.
    pub fn parts(&self, keys: &[&str]) -> Vec<(String, &Node)> {
        fn visit<'n>(node: &'n Node, path: String, wanted: bool, keys: &[&str], found: &mut Vec<(String, &'n Node)>) {
            for (index, item) in node.list().into_iter().flatten().enumerate() {
                visit(item, format!("{path}.{index}"), wanted, keys, found);
            }
            if wanted && (node.map().is_some() || node.is_unknown()) {
                found.push((path.clone(), node));
            }
            for (key, child) in node.map().into_iter().flatten().filter(|(key, _)| !key.ends_with("_cfg")) {
                visit(child, format!("{path}.{key}"), keys.contains(&key.as_str()), keys, found);
            }
        }
        let mut found = Vec::new();
        self.tree
            .get("model")
            .into_iter()
            .for_each(|model| visit(model, "model".to_owned(), model.is_unknown(), keys, &mut found));
        found
    }

    /// A head's size. A value that an installed package's base sets is overridden at the end of the user's file.
    pub fn size(&self, path: &str, head: &Node, key: &str, plan: &mut Plan) -> Option<(i64, Setting)> {
        let (size, mut setting) = self.project.class_count(&format!("{path}.{key}"), head.get(key), None, plan)?;
        if setting.origin.path().is_some_and(|path| path.iter().any(|part| part == ".mim")) {
            let target: String = setting
                .key
                .split('.')
                .map(|part| if part.parse::<usize>().is_ok() { format!("[{part}]") } else { format!(".{part}") })
                .collect();
            setting.slot =
                ConfigFile::read(self.file).ok().filter(|_| paths::extension(self.file) == "py").map(|file| {
                    let newline = file.line_ending();
                    let lead = if file.text.ends_with('\n') { "" } else { newline };
                    Slot {
                        path: self.file.to_owned(),
                        span: Span::at(file.offset(file.text.len())),
                        before: format!("{lead}_base_{target} = "),
                        after: newline.to_owned(),
                    }
                });
        }
        Some((size, setting))
    }

    /// The datasets of each split, out of their wrappers. Training never opens the test split.
    pub fn datasets(&self, plan: &mut Plan) -> Vec<(&'static str, &Node)> {
        fn unwrap<'n>(node: &'n Node, found: &mut Vec<&'n Node>) {
            match node.given("dataset").or(node.given("datasets")).filter(|_| !node.is_unknown()) {
                Some(inner) => inner.one_or_many().iter().for_each(|item| unwrap(item, found)),
                None => found.push(node),
            }
        }
        let mut all = Vec::new();
        for split in ["train", "val", "test"] {
            let mut found = Vec::new();
            match self.tree.given(&format!("{split}_dataloader.dataset")) {
                Some(dataset) => unwrap(dataset, &mut found),
                None if split == "train" => {
                    self.project.unlocated(plan, "the config has no train_dataloader.dataset", &Origin::Default)
                }
                None => {}
            }
            all.extend(found.into_iter().map(|dataset| (split, dataset)));
        }
        all
    }

    /// A path of a dataset's, joined onto its `data_root`. `None` if either is unknown.
    pub fn path(&self, dataset: &Node, key: &str) -> Option<PathBuf> {
        let text = |key: &str| dataset.given(key).map_or(Some(""), Node::text);
        Some(self.project.path(&paths::written(text("data_root")?).join(paths::written(text(key)?)).to_string_lossy()))
    }

    /// `metainfo.classes` as written, with a string tried as a file of names.
    pub fn classes(&self, dataset: &Node) -> Option<Node> {
        let mut classes = dataset.given("metainfo.classes")?.clone();
        if let Some(file) = classes.text().and_then(|path| ConfigFile::read(&self.project.path(path)).ok()) {
            let names = file
                .text
                .lines()
                .map(|line| Node::new(crate::config::Value::Str(line.to_owned()), classes.origin.clone().computed()));
            classes.value = crate::config::Value::List(names.collect());
        }
        Some(classes)
    }

    pub fn unmodelled(&self, split: &str, dataset: &Node, plan: &mut Plan) {
        let kind = dataset.get("type").and_then(Node::kind_name).unwrap_or("dataset");
        if split != "test" {
            self.project.unlocated(
                plan,
                format!("how the {split} split's {kind} reads its labels is not known without running code"),
                &dataset.get("type").unwrap_or(dataset).origin,
            );
        }
    }
}
