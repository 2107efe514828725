//! A model's folder, the size of its head, and the data that goes with it.

use std::path::{Path, PathBuf};

use super::CONFIG;
use crate::config::{Node, Origin, json, yaml};
use crate::finding::{Slot, Span};
use crate::plan::{Advice, ClassCount, Field, Limit, Plan, Setting};
use crate::project::{Described, Override, Project, split_of};
use crate::util::paths;

const NUM_LABELS: &str = "num_labels";
const DEFAULT_LABELS: i64 = 2;

pub struct Model<'a> {
    pub project: &'a Project<'a>,
    pub folder: PathBuf,
    pub config: Node,
    pub data: Vec<DataPath>,
}

pub struct DataPath {
    pub split: &'static str,
    pub path: PathBuf,
}

impl<'a> Model<'a> {
    pub fn read(project: &'a Project) -> Described<Self> {
        let target = project.target.as_deref().unwrap_or(Path::new("."));
        let folder = if target.is_dir() { target.to_owned() } else { paths::folder_of(target) };
        let mut config = json::read(&folder.join(CONFIG))?;
        Override::apply_all(project.overrides(Vec::new(), yaml::argument), &mut config);

        let mut data = Vec::new();
        for (split, flag) in [("train", "--train_file"), ("val", "--validation_file")] {
            if let Some(file) = project.launch.value(&[flag]) {
                data.push(DataPath { split, path: project.path(file) });
            }
        }
        for path in project.data() {
            data.push(DataPath { split: split_of(&path), path });
        }

        Ok(Self { project, folder, config, data })
    }

    /// Whether its architecture's name ends so, which tells its task.
    pub fn is_for(&self, ending: &str) -> bool {
        self.config.text_at("architectures.0").is_some_and(|architecture| architecture.ends_with(ending))
    }

    pub fn kind(&self) -> &str {
        self.config.text_at("model_type").unwrap_or_default()
    }

    /// Whether the folder holds a head, as opposed to a model that a script will put one on.
    pub fn has_head(&self) -> bool {
        ["Classification", "ForObjectDetection", "ForSemanticSegmentation"].iter().any(|task| self.is_for(task))
    }

    pub fn label_field(&self, limit: impl FnOnce(ClassCount) -> Limit, plan: &mut Plan) -> Field {
        let mut names = self.label_names();
        let written = self.config.given(NUM_LABELS);
        let count = self.project.class_count("the head's num_labels", written, self.implied_count(), plan);
        if count.as_ref().is_some_and(|count| count.size != names.len() as i64) {
            names.clear();
        }

        let advice = Advice {
            caveat: Some("A script that passes num_labels, or maps the labels itself, would undo this".to_owned()),
            reloading: Some("pass ignore_mismatched_sizes=True to from_pretrained"),
            ..Advice::default()
        };
        Field { noun: "label".to_owned(), names, advice, ..Field::classes(count.map(limit)) }
    }

    /// Those of `id2label`, unless they are the placeholders that the library makes up.
    fn label_names(&self) -> Vec<String> {
        let Some(id2label) = self.config.given("id2label").and_then(Node::map) else { return Vec::new() };

        let names: Vec<_> = id2label.values().filter_map(Node::spelled).collect();
        if names.iter().all(|name| name.starts_with("LABEL_")) { Vec::new() } else { names }
    }

    /// The count where `num_labels` is not set: the length of `id2label`, else the default of a head.
    fn implied_count(&self) -> Option<ClassCount> {
        let slot = new_key(&self.config, NUM_LABELS);

        if let Some(id2label) = self.config.given("id2label")
            && let Some(entries) = id2label.map()
        {
            // Setting `num_labels` replaces the names, so that is only a repair if they are placeholders.
            let setting = if self.label_names().is_empty() {
                Setting { slot, ..Setting::of(NUM_LABELS, id2label) }
            } else {
                Setting::of("the length of id2label", id2label).read_only()
            };
            return Some(ClassCount::new(entries.len() as i64, setting));
        }

        self.has_head().then(|| ClassCount::new(DEFAULT_LABELS, Setting { slot, ..Setting::default_of(NUM_LABELS) }))
    }
}

/// Where a repair would add a key to a JSON object that has others.
pub fn new_key(object: &Node, key: &str) -> Option<Slot> {
    let Origin::File { path, span, .. } = &object.origin else { return None };

    Some(Slot {
        path: path.to_path_buf(),
        span: Span::at(span.start + 1),
        before: format!("\"{key}\": "),
        after: ",".to_owned(),
    })
}
