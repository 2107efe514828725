//! `remap_mscoco_category`, which sends each category id through a table in the project's source.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::config::Node;
use crate::config::python::{self, Dialect};
use crate::finding::Finding;
use crate::frameworks::shared::{coco_classes, switched_on};
use crate::plan::{ClassCount, Plan, Setting, Step, crash};
use crate::project::Project;
use crate::storage::list;
use crate::util::paths;

pub const KEY: &str = "remap_mscoco_category";

const USUAL_FILES: [&str; 3] =
    ["src/data/dataset/coco_dataset.py", "src/data/coco/coco_dataset.py", "engine/data/dataset/coco_dataset.py"];
const SEARCH_DEPTH: usize = 4;

/// From category id to index.
type Entries = BTreeMap<i64, Option<i64>>;

pub struct RemapTable {
    title: String,
    entries: Entries,
}

impl RemapTable {
    /// The project's own table where it has one, since users edit it.
    pub fn of(project: &Project, plan: &mut Plan) -> Self {
        let stock = Self::stock();
        let Some(file) = table_file(project) else { return stock };
        let shown = paths::shown(&file);

        let Some(entries) = read_entries(&file) else {
            plan.note(format!("assumed the stock MS-COCO remap table, since the one in {shown} could not be read"));
            return stock;
        };
        if entries == stock.entries { stock } else { Self { title: format!("the remap table in {shown}"), entries } }
    }

    fn stock() -> Self {
        let entries = coco_classes::ids().zip((0..).map(Some)).collect();
        Self { title: "the fixed MS-COCO remap table".to_owned(), entries }
    }
}

/// The remapping that a loader's dataset does, if any. A top-level switch beats the dataset's own.
pub fn step(config: &Node, loader: &str, table: &RemapTable) -> Option<Step> {
    let switch = config.get(KEY).or(config.get(&format!("{loader}.dataset.{KEY}")))?;
    if switch.truth() != Some(true) {
        return None;
    }

    Some(Step::Table {
        title: table.title.clone(),
        entries: table.entries.clone(),
        missing: crash("the dataset raises KeyError when it reaches the image"),
        switch: Some(Setting::of(KEY, switch)),
    })
}

/// The postprocessor looks every predicted index up in the table, so the head may not outgrow it.
pub fn head_outgrows_table(config: &Node, head: &ClassCount, table: &RemapTable) -> Option<Finding> {
    let switch = Setting::of(KEY, switched_on(config, KEY)?);
    let classes = table.entries.len() as i64;
    if head.size <= classes {
        return None;
    }

    let message = format!("{KEY} is on, but its table has {classes} classes and the head {}", head.size);
    let outcome = crash("the postprocessor raises KeyError once a class past the table is predicted");
    let remedy = switch.set_to("False", "each stored id becomes its own index, so predictions carry the file's ids");
    Some(Finding::invalid(message, outcome).at_first(switch.places()).related(head.setting.places()).remedy(remedy))
}

fn table_file(project: &Project) -> Option<PathBuf> {
    if let Some(usual) = USUAL_FILES.iter().map(|file| project.path(file)).find(|file| file.is_file()) {
        return Some(usual);
    }
    list::nearby_files(project.root(), SEARCH_DEPTH).into_iter().find(|file| paths::name(file) == "coco_dataset.py")
}

fn read_entries(file: &Path) -> Option<Entries> {
    let globals = python::read(file, Dialect::Program(&[])).ok()?.globals;
    let mut entries = Entries::new();

    if let Some(table) = globals.get("mscoco_category2label") {
        for (id, index) in table.map()? {
            entries.insert(id.parse().ok()?, Some(index.int()?));
        }
    } else {
        // The stock file derives its table from the order of the names.
        for (index, id) in (0..).zip(globals.get("mscoco_category2name")?.map()?.keys()) {
            entries.insert(id.parse().ok()?, Some(index));
        }
    }
    Some(entries)
}
