//! A dataset's `thing_classes`, which scripts set, and count to size the head.

use std::sync::Arc;

use super::heads::{RETINANET, ROI};
use super::labels::{CocoLabels, Labels};
use super::{Setup, datasets};
use crate::config::python::{self, Event};
use crate::config::{Call, Node, Value};
use crate::finding::{Finding, Place};
use crate::frameworks::shared::coco_index::CocoIndex;
use crate::plan::{Step, crash};
use crate::project::Project;
use crate::rules::category_list;
use crate::util::paths;
use crate::util::words::{listed, quoted};

const KEY: &str = "thing_classes";

/// Works out a class count that is the length of a dataset's list of classes.
pub fn resolve_counts(project: &Project, setup: &mut Setup) {
    for key in [ROI, RETINANET] {
        let Some(length) = setup.config.get(key).and_then(Node::call).filter(|call| call.name == "len") else {
            continue;
        };
        let Some(count) = length.args.first().and_then(|list| count_of(project, setup, list)) else { continue };

        let length = length.clone();
        setup.config.walk_mut(&mut |node| {
            if node.call().is_some_and(|call| Arc::ptr_eq(call, &length)) {
                node.value = Value::Int(count as i64);
            }
        });
    }
}

fn count_of(project: &Project, setup: &Setup, list: &Node) -> Option<usize> {
    let (owner, key) = match list.call() {
        Some(lookup) if lookup.name == "get" => (lookup.receiver.as_ref()?, lookup.args.first()?.text()?),
        _ => list.part()?,
    };

    let file = if key == "categories" && owner.name == "json.load" {
        let opened = owner.args.first()?.call()?;
        project.script_path(opened, opened.args.first()?)?
    } else {
        let name = dataset_of(owner).filter(|_| key == KEY)?;
        if let Some(names) = stated(setup, name) {
            return Some(names.list()?.len());
        }
        match datasets::find(project, setup, name)?.into_iter().next()? {
            Labels::Coco(coco) => coco.file,
            Labels::Voc(_, names) => return Some(names.list()?.len()),
            Labels::Masks(_) => return None,
        }
    };
    Some(CocoIndex::read(&file)?.categories.len())
}

/// The name of the dataset whose metadata a call gives. `set` gives back what it is called on.
fn dataset_of(call: &Arc<Call>) -> Option<&str> {
    match &call.receiver {
        Some(metadata) if call.name == "set" => dataset_of(metadata),
        _ if call.name.ends_with("MetadataCatalog.get") => call.arg(0, "name")?.text(),
        _ => None,
    }
}

/// The names that the script gives a dataset.
fn stated<'a>(setup: &'a Setup, name: &str) -> Option<&'a Node> {
    setup.events().iter().rev().find_map(|event| match event {
        Event::Assign { object, path, value, .. } if path == KEY && dataset_of(object) == Some(name) => Some(value),
        Event::Call(call) if call.name == "set" && dataset_of(call) == Some(name) => call.kwargs.get(KEY),
        Event::Call(call) if call.short_name() == "register_coco_instances" => {
            call.arg(1, "metadata")?.map()?.get(KEY).filter(|_| call.arg(0, "name").and_then(Node::text) == Some(name))
        }
        _ => None,
    })
}

/// `load_coco_json` sets the names from the file, and metadata refuses a second value that differs.
pub fn other_names(setup: &Setup, name: &str, labels: &CocoLabels) -> Option<Finding> {
    let is_forgotten = |call: &Arc<Call>| {
        ["MetadataCatalog.clear", "MetadataCatalog.remove"].iter().any(|end| call.name.ends_with(end))
    };
    let stated = stated(setup, name)?;
    let names = stated.texts()?;
    let mut since =
        python::calls(setup.events()).rev().take_while(|call| call.short_name() != "register_coco_instances");
    if !matches!(labels.steps[..], [Step::SortedCategories { .. }]) || since.any(is_forgotten) {
        return None;
    }

    let index = CocoIndex::read(&labels.file)?;
    if index.names() == names {
        return None;
    }

    let message = format!("the {KEY} of {name} are not the categories of {}", paths::shown(&labels.file));
    let outcome = crash("loading stops with \"cannot be set to a different value\"");
    let finding = Finding::of(&category_list::RULE, message, outcome)
        .at(stated.origin.place())
        .related([Place::file(&labels.file)])
        .found(format!("the file has {}, in the order of their ids", listed(index.names().into_iter().map(quoted))));
    Some(finding.help(format!("leave {KEY} out, since loading sets them from the file")))
}
