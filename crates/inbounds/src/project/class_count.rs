//! Which of the flag, the checkpoint, the config and the default gives the number of classes.

use super::Project;
use crate::config::Node;
use crate::finding::Finding;
use crate::plan::{ClassCount, Plan, Setting, crash};

const HELP: &str = "give it with --num-classes N";

impl Project<'_> {
    /// `--num-classes`, if it was given.
    pub fn given_count(&self) -> Option<ClassCount> {
        let size = self.request.num_classes?;
        let setting = Setting { key: "--num-classes".to_owned(), ..Setting::flag(&format!("--num-classes {size}")) };
        Some(ClassCount { size, setting })
    }

    /// `--num-classes`, else the node, else the default, else the checkpoint. Failing all, the plan says why.
    pub fn class_count(
        &self,
        key: &str,
        node: Option<&Node>,
        default: Option<ClassCount>,
        plan: &mut Plan,
    ) -> Option<ClassCount> {
        let is_undecided = node.map_or(default.is_none(), Node::is_unknown);
        let saved = match &self.checkpoint {
            Some(checkpoint) if is_undecided => checkpoint.class_count(plan),
            _ => None,
        };
        if let Some(count) = self.given_count().or(saved) {
            return Some(count);
        }

        let Some(node) = node else {
            if default.is_none() {
                plan.faults.push(Finding::unresolved(format!("{key} was not found"), HELP));
            }
            return default;
        };

        let count = ClassCount::of(key, node);
        if count.is_none() {
            plan.faults.push(not_a_count(key, node));
        }
        count
    }
}

fn not_a_count(key: &str, node: &Node) -> Finding {
    if node.is_unknown() {
        return Finding::unresolved(format!("{key} is not known without running the code"), HELP)
            .at(node.origin.place());
    }

    Finding::invalid(format!("{key} is not an integer"), crash("the model cannot be built"))
        .at(node.origin.place())
        .help("write a whole number without quotes")
}
