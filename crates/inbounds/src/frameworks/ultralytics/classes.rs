//! A dataset's `names` and `nc`.

use super::{Dataset, refused_by_dataset_check};
use crate::config::Node;
use crate::finding::{Finding, Place};
use crate::plan::{ClassCount, Plan, Setting};
use crate::rules::class_count_mismatch;
use crate::util::words::quoted;

pub struct Classes {
    pub count: ClassCount,
    /// Empty if only `nc` is given.
    pub names: Vec<String>,
}

/// `None`, with a fault in the plan, if neither key can be used.
pub fn read(dataset: &Dataset, plan: &mut Plan) -> Option<Classes> {
    let nc = dataset.config.given("nc");
    let classes = match dataset.config.given("names") {
        Some(names) => named(names, nc, plan),
        None => nc.and_then(|nc| ClassCount::of("nc", nc)).map(|count| Classes { count, names: Vec::new() }),
    };

    if classes.is_none() {
        let message = "the dataset needs `names` as a list or a map, or `nc` as a number";
        plan.faults.push(Finding::invalid(message, refused_by_dataset_check()).at([Place::file(dataset.file)]));
    }
    classes
}

fn named(node: &Node, nc: Option<&Node>, plan: &mut Plan) -> Option<Classes> {
    let names: Vec<_> = match node.map() {
        Some(map) => map.values().map(Node::spelled).collect::<Option<_>>()?,
        None => node.texts()?,
    };
    let count = ClassCount::new(names.len() as i64, Setting::of("names", node).read_only());

    plan.faults.extend(nc.and_then(|nc| nc_disagrees(nc, &count)));
    plan.faults.extend(keys_out_of_range(node, &count));
    Some(Classes { count, names })
}

fn nc_disagrees(nc: &Node, names: &ClassCount) -> Option<Finding> {
    let size = names.size;
    if nc.int() == Some(size) {
        return None;
    }

    let message = match nc.text() {
        Some(text) => format!("nc is the text {}, not the number {size}", quoted(text)),
        None => format!("nc is {}, but names has {size} entries", nc.spelled().unwrap_or_default()),
    };
    let setting = Setting::of("nc", nc);
    let finding = Finding::of(&class_count_mismatch::RULE, message, refused_by_dataset_check())
        .at_first(setting.places())
        .related(names.setting.places())
        .remedy(setting.set_to(size, "the head has one output for each name"));
    Some(finding)
}

fn keys_out_of_range(names: &Node, count: &ClassCount) -> Option<Finding> {
    let is_index = |key: &String| key.parse().is_ok_and(|index: i64| (0..count.size).contains(&index));
    if names.map()?.keys().all(is_index) {
        return None;
    }

    let finding =
        Finding::invalid(format!("the keys of names must be 0 to {}", count.size - 1), refused_by_dataset_check());
    Some(finding.at_first(count.setting.places()).help("number the names from 0, and the labels with them"))
}
