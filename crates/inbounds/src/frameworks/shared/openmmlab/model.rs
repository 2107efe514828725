//! The heads inside a config's `model`, and their sizes.

use super::Config;
use crate::config::{ConfigFile, Node};
use crate::finding::{Finding, Slot, Span};
use crate::plan::{ClassCount, Limit, Plan, crash};
use crate::rules::class_count_mismatch;
use crate::util::paths;

/// A dict somewhere under `model`.
pub struct Part<'a> {
    /// Its dotted path from the top of the config.
    pub path: String,
    pub node: &'a Node,
}

impl Config<'_> {
    /// Every part that sits at one of these keys, or in a list there. An unknown model stands for all of them.
    pub fn parts(&self, keys: &[&str]) -> Vec<Part<'_>> {
        let mut found = Vec::new();
        if let Some(node) = self.tree.get("model") {
            collect(Part { path: "model".to_owned(), node }, node.is_unknown(), keys, &mut found);
        }
        found
    }

    /// The size that a head has under `key`.
    pub fn size(&self, head: &Part, key: &str, plan: &mut Plan) -> Option<ClassCount> {
        let mut count = self.project.class_count(&format!("{}.{key}", head.path), head.node.get(key), None, plan)?;

        // An installed package's base is not the user's to edit.
        let is_installed = count.setting.origin.path().is_some_and(|path| path.iter().any(|part| part == ".mim"));
        if is_installed {
            count.setting.slot = self.appended_override(&count.setting.key);
        }
        Some(count)
    }

    /// A new last line of the user's file, such as `_base_.model.bbox_head[0].num_classes = `.
    fn appended_override(&self, key: &str) -> Option<Slot> {
        let file = ConfigFile::read(self.file).ok().filter(ConfigFile::is_stored)?;
        if paths::extension(self.file) != "py" || !file.text.contains("_base_") {
            return None;
        }

        let mut target = "_base_".to_owned();
        for part in key.split('.') {
            target += &if part.parse::<usize>().is_ok() { format!("[{part}]") } else { format!(".{part}") };
        }

        let newline = file.line_ending();
        let lead = if file.text.ends_with('\n') { "" } else { newline };
        Some(Slot {
            path: self.file.to_owned(),
            span: Span::at(file.offset(file.text.len())),
            before: format!("{lead}{target} = "),
            after: newline.to_owned(),
        })
    }
}

/// What a loss has a weight for.
#[derive(Clone, Copy)]
pub enum Weighted {
    Classes,
    /// The classes, and then the background or "no object".
    ClassesAndNone,
}

/// A loss's list of `class_weight`, if its length does not suit the head.
pub fn wrong_number_of_weights(weights: &Node, head: &Limit, weighted: Weighted) -> Option<Finding> {
    let entries = weights.list()?.len() as i64;
    let (needed, help) = match weighted {
        Weighted::Classes => (head.size, "give one weight for each class".to_owned()),
        Weighted::ClassesAndNone => {
            let needed = head.size.saturating_add(1);
            (needed, format!("give {needed} weights: one for each class, and a last one for \"no object\""))
        }
    };
    if entries == needed {
        return None;
    }

    let message = format!("class_weight has {entries} entries for {} classes", head.size);
    let outcome = crash("the loss raises a RuntimeError on the first batch");
    let finding = Finding::of(&class_count_mismatch::RULE, message, outcome).at(weights.origin.place());
    Some(finding.related(head.setting.places()).help(help))
}

/// A hook that wants every head to have exactly one output for each of the dataset's names.
pub fn refused_by_hook(hook: &str, heads: &[Limit], names: usize) -> Vec<Finding> {
    let mut findings = Vec::new();
    for head in heads.iter().filter(|head| head.size != names as i64) {
        let message = format!("{} is {}, but the dataset has {names} classes", head.setting.key, head.size);
        let finding =
            Finding::of(&class_count_mismatch::RULE, message, crash(format!("{hook} stops the run at the start")))
                .at_first(head.setting.places())
                .remedy(head.setting.set_to(names, "the head has one output for each name"));
        findings.push(finding);
    }
    findings
}

fn collect<'a>(part: Part<'a>, is_wanted: bool, keys: &[&str], found: &mut Vec<Part<'a>>) {
    let Part { path, node } = part;
    for (index, item) in node.list().unwrap_or_default().iter().enumerate() {
        collect(Part { path: format!("{path}.{index}"), node: item }, is_wanted, keys, found);
    }

    if is_wanted && (node.map().is_some() || node.is_unknown()) {
        found.push(Part { path: path.clone(), node });
    }

    // `train_cfg` and its like reuse the heads' names for other settings.
    for (key, child) in node.map().into_iter().flatten().filter(|(key, _)| !key.ends_with("_cfg")) {
        collect(Part { path: format!("{path}.{key}"), node: child }, keys.contains(&key.as_str()), keys, found);
    }
}
