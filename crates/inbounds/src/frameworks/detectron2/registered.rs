//! The datasets that a project's own calls register.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::labels::{CocoLabels, Extensions, Labels};
use crate::config::python::trace::{EACH, ITEM, STORE, UNPACK};
use crate::config::python::{self, Script};
use crate::config::{Call, Node};
use crate::plan::{Plan, Step, crash};
use crate::project::Project;
use crate::project::request::LabelKind;
use crate::project::search::sniff::kind_of_file;
use crate::util::paths;

const LOADING_FUNCTIONS: [&str; 3] = ["load_sem_seg", "load_coco_json", "load_voc_instances"];
const LABEL_KEYS: [&str; 2] = ["category_id", "annotations"];

/// The labels that a call registers under `name`, if it does and its arguments are known.
pub fn by(project: &Project, call: &Call, name: &str) -> Option<Vec<Labels>> {
    let path = |position: usize, keyword: &str| path_argument(project, call, position, keyword);
    let stuff = || Some(Labels::masks(&path(5, "sem_seg_root")?, path(2, "image_root"), Extensions::DEFAULT));

    // One call may register several names, each with an ending of its own.
    let ending = name.strip_prefix(call.arg(0, "name")?.partial_text()?)?;
    Some(match (call.short_name(), ending) {
        ("register_coco_instances", "") => {
            vec![Labels::Coco(CocoLabels::sorted(path(2, "json_file")?, path(3, "image_root")))]
        }
        ("register_lvis_instances", "") => vec![Labels::lvis(path(2, "json_file")?)],
        ("register_coco_panoptic_separated", "_separated") => {
            vec![Labels::Coco(CocoLabels::sorted(path(6, "instances_json")?, path(2, "image_root"))), stuff()?]
        }
        ("register_coco_panoptic_separated", "_stuffonly") => vec![stuff()?],
        ("register_coco_panoptic", "") => {
            let steps = vec![panoptic_table(call.arg(1, "metadata")?)?];
            vec![Labels::Coco(CocoLabels {
                steps,
                ..CocoLabels::new(path(4, "panoptic_json")?, path(2, "image_root"))
            })]
        }
        ("register_pascal_voc", "") => {
            vec![Labels::voc(&path(1, "dirname")?, call.arg(2, "split")?.text()?, call.arg(4, "class_names"))]
        }
        ("register", "") if is_catalog_entry(call) => {
            let loader = call.arg(1, "func")?.call().filter(|loader| !is_relabelled(project, loader))?;
            vec![loaded_by(project, loader)?]
        }
        _ => return None,
    })
}

/// Whether a call registers a function other than detectron2's own, under `name` or under one that is not known.
pub fn is_own_loader(call: &Call, name: Option<&str>) -> bool {
    if !is_catalog_entry(call) {
        return false;
    }

    let registered = call.arg(0, "name").and_then(Node::text);
    let loader = call.arg(1, "func").and_then(Node::call);
    let is_stock = loader.is_some_and(|loader| LOADING_FUNCTIONS.contains(&loader.short_name()));
    !is_stock && (registered == name || registered.is_none() || name.is_none())
}

/// The one COCO file that such a function opens. It is read where it is registered, just before that call.
pub fn opened_by(project: &Project, script: &Script, registration: &Call) -> Option<PathBuf> {
    let within = python::calls(script.before(registration)).rev().take_while(|call| !is_catalog_entry(call));
    let mut opening = within.filter(|call| ["open", "COCO"].contains(&call.short_name()));

    let file = opening.next().and_then(|call| path_argument(project, call, 0, "file"))?;
    (paths::extension(&file) == "json" && kind_of_file(&file) == Some(LabelKind::Coco)).then_some(file)
}

pub fn is_registration(call: &Call) -> bool {
    is_catalog_entry(call) || (call.short_name().starts_with("register_") && !call.args.is_empty())
}

/// Whether registering the first name makes the second known.
pub fn may_give(registered: &str, name: &str) -> bool {
    matches!(name.strip_prefix(registered), Some("" | "_separated" | "_stuffonly"))
}

fn is_catalog_entry(call: &Call) -> bool {
    call.short_name() == "register" && call.name.contains("DatasetCatalog")
}

/// Whether the code around a loading function changes the labels in the records that it gives.
fn is_relabelled(project: &Project, loader: &Call) -> bool {
    let file = loader.origin.path().filter(|_| LOADING_FUNCTIONS.contains(&loader.short_name()));
    let Some(script) = file.and_then(|file| project.traced_script(file, &mut Plan::default()).ok()) else {
        return false;
    };

    let is_label = |key: &Node| key.text().is_some_and(|key| LABEL_KEYS.contains(&key));
    let mut stores = script.calls().filter(|call| call.name == STORE && call.args.get(1).is_some_and(is_label));
    stores.any(|store| whole_of(store).origin == loader.origin)
}

/// The call whose result holds the item that is worked on.
fn whole_of(mut call: &Call) -> &Call {
    while [STORE, ITEM, EACH, UNPACK, "enumerate"].contains(&call.name.as_str())
        && let Some(container) = call.args.first().and_then(Node::call)
    {
        call = container;
    }
    call
}

/// The labels of a call to one of detectron2's loading functions.
fn loaded_by(project: &Project, call: &Call) -> Option<Labels> {
    let path = |position: usize, keyword: &str| path_argument(project, call, position, keyword);

    match call.short_name() {
        "load_sem_seg" => {
            let extensions = Extensions {
                mask: call.arg(2, "gt_ext").map_or(Some(Extensions::DEFAULT.mask), Node::text)?,
                image: call.arg(3, "image_ext").map_or(Some(Extensions::DEFAULT.image), Node::text)?,
            };
            Some(Labels::masks(&path(0, "gt_root")?, path(1, "image_root"), extensions))
        }
        "load_coco_json" => {
            let (file, images) = (path(0, "json_file")?, path(1, "image_root"));
            // Without a dataset name the ids are not mapped.
            let is_named = call.arg(2, "dataset_name").is_some_and(|name| name.truth() != Some(false));
            Some(Labels::Coco(if is_named { CocoLabels::sorted(file, images) } else { CocoLabels::new(file, images) }))
        }
        "load_voc_instances" => {
            Some(Labels::voc(&path(0, "dirname")?, call.arg(1, "split")?.text()?, call.arg(2, "class_names")))
        }
        _ => None,
    }
}

fn path_argument(project: &Project, call: &Call, position: usize, keyword: &str) -> Option<PathBuf> {
    project.script_path(call, call.arg(position, keyword)?)
}

/// A segment's category goes through the metadata's table of things, else its table of stuff.
fn panoptic_table(metadata: &Node) -> Option<Step> {
    let mut entries = BTreeMap::new();
    for table in ["stuff_dataset_id_to_contiguous_id", "thing_dataset_id_to_contiguous_id"] {
        for (id, index) in metadata.get(table)?.map()? {
            entries.insert(id.parse().ok()?, Some(index.int()?));
        }
    }

    let title = "the metadata's thing and stuff tables".to_owned();
    Some(Step::Table { title, entries, missing: crash("loading stops with a KeyError"), switch: None })
}
