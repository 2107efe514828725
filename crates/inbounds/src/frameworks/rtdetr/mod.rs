//! RT-DETR v1 and v2, D-FINE and DEIM.

use std::collections::BTreeMap;
use std::path::Path;

use super::Framework;
use super::shared::coco_source;
use super::shared::{coco_classes, yacs};
use crate::config::includes::Chain;
use crate::config::python::{self, Dialect};
use crate::config::{Node, yaml};
use crate::finding::Finding;
use crate::plan::*;
use crate::project::{Described, Project, is_whole};
use crate::rules;
use crate::storage::list;
use crate::util::paths;

pub const FRAMEWORK: Framework = Framework {
    name: "rtdetr",
    recognise: |target| {
        target.mentions("yaml", &["__include__"])
            || target.has("remap_mscoco_category")
            || (target.has("train_dataloader.dataset.img_folder") && target.has("train_dataloader.dataset.ann_file"))
    },
    describe,
    rules: &[],
};

const COUNT: &str = "num_classes";
const REMAP: &str = "remap_mscoco_category";
const DEFAULT_COUNT: i64 = 80;
const TABLE_FILES: [&str; 3] =
    ["src/data/dataset/coco_dataset.py", "src/data/coco/coco_dataset.py", "engine/data/dataset/coco_dataset.py"];

fn describe(project: &Project, plan: &mut Plan) -> Described {
    let file = project.config()?;
    let mut chain = Chain::default();
    let mut config = chain.yaml(file, &["__include__"]);
    let whole = is_whole(&chain, plan);
    for (key, value) in project.overrides(project.launch.assignments_after(&["-u", "--update"]), yaml::argument) {
        config.set(&key, value);
    }
    let count = class_count(project, &config, whole.then_some(file), plan);
    let limit = count.clone().map(|(size, setting)| {
        let limit = Limit::head(size, setting, crash("training stops in the denoising class embedding with an index out of range"));
        limit.zone(size..=size, crash("training stops in the Hungarian matcher with \"index out of bounds\", though the traceback may blame a box check"))
    });
    let field = plan
        .add_field(Field { advice: Advice { prefers_raising: true, ..Advice::default() }, ..Field::classes(limit) });
    let table = remap_table(project, plan);
    let source = |split: &str, annotations: &Path, images| {
        let required = vec![CocoKey::Bbox, CocoKey::Area];
        let rules = CocoRules {
            images,
            skips_orphans: true,
            crowds: Crowds::SkippedUnlessZero,
            empty_boxes: EmptyBoxes::Clipped,
            last_id_wins: true,
            required,
            ..CocoRules::default()
        };
        let source = Source { late_skips: vec![Skip::EmptyBox], ..coco_source(split, field, annotations, rules) }
            .on(
                &[Defect::ConflictingAnnotationId],
                silent("the later annotation is used in its place, on the wrong image"),
            )
            .on(&[Defect::FractionalLabel], silent("it is cut to a whole number"));
        let dataset = format!("{}_dataloader.dataset.{REMAP}", if source.trains { "train" } else { "val" });
        match config.get(REMAP).or(config.get(&dataset)).filter(|remap| remap.truth() == Some(true)) {
            Some(remap) => source.step(Step::Table {
                title: table.0.clone(),
                entries: table.1.clone(),
                missing: crash("the dataset raises KeyError when it reaches the image"),
                switch: Some(Setting::of(REMAP, remap)),
            }),
            None => source,
        }
    };
    for split in ["train", "val"] {
        let dataset = config.get(&format!("{split}_dataloader.dataset"));
        let path = |key: &str| Some(project.path(dataset?.text_at(key)?));
        match path("ann_file") {
            Some(annotations) => plan.sources.push(source(split, &annotations, path("img_folder"))),
            None => project.unlocated(
                plan,
                format!("{split}_dataloader.dataset.ann_file is not set"),
                &dataset.map(|node| node.origin.clone()).unwrap_or_default(),
            ),
        }
    }
    project.add_data(plan, |split, path| Ok(source(split, path, None)))?;
    let remap = config.get(REMAP).filter(|remap| remap.truth() == Some(true));
    if let Some((remap, (size, setting))) = remap.zip(count).filter(|(_, (size, _))| *size > table.1.len() as i64) {
        let message = format!("{REMAP} is on, but its table has {} classes and the head {size}", table.1.len());
        let finding = Finding::invalid(
            message,
            crash("the postprocessor raises KeyError once a class past the table is predicted"),
        );
        let switch = Setting::of(REMAP, remap);
        plan.faults.push(finding.at_first(switch.places()).related(setting.places()).remedy(
            switch.set_to("False", "each stored id becomes its own index, so predictions carry the file's ids"),
        ));
    }
    Ok(())
}

/// A top-level value is shared with every component, and beats one written inside a component.
fn class_count(project: &Project, config: &Node, file: Option<&Path>, plan: &mut Plan) -> Option<(i64, Setting)> {
    let named = |key: &str| {
        config
            .text_at(key)
            .and_then(|component| Some((format!("{component}.{COUNT}"), config.get(component)?.get(COUNT)?)))
    };
    let decoder = config.text_at("model").and_then(|model| named(&format!("{model}.decoder")));
    let (Some((key, nested)), None) = (&decoder, config.get(COUNT)) else {
        let (size, mut setting) = project.class_count(
            COUNT,
            config.get(COUNT),
            file.map(|file| (DEFAULT_COUNT, yacs::absent(COUNT, file))),
            plan,
        )?;
        setting.overridden.extend(decoder.map(|(_, nested)| nested.origin.clone()));
        return Some((size, setting));
    };
    let (size, setting) = project.class_count(key, Some(nested), None, plan)?;
    let criterion = named("criterion").and_then(|(_, node)| node.int()).unwrap_or(DEFAULT_COUNT);
    if let Some(file) = file.filter(|_| criterion != size) {
        let message = format!("{key} is {size}, but the criterion has {criterion}");
        let finding = Finding::of(
            &rules::class_count_mismatch::RULE,
            message,
            crash("the loss stops with a shape error on the first batch"),
        );
        let top_level = yacs::absent(COUNT, file);
        plan.faults.push(
            finding
                .at_first(setting.places())
                .cause("the key belongs at the top level, where every component shares it")
                .remedy(top_level.set_to(size, "the decoder, criterion and postprocessor agree")),
        );
        return Some((size, Setting { slot: top_level.slot, ..setting }));
    }
    Some((size, setting))
}

/// The project's own table where it has one, since users edit it.
fn remap_table(project: &Project, plan: &mut Plan) -> (String, BTreeMap<i64, Option<i64>>) {
    let stock: BTreeMap<_, _> = coco_classes::ids().zip((0..).map(Some)).collect();
    let nearby =
        || list::nearby_files(project.root(), 4).into_iter().find(|file| paths::name(file) == "coco_dataset.py");
    let file = TABLE_FILES.iter().map(|file| project.path(file)).find(|file| file.is_file()).or_else(nearby);
    let own = file.as_ref().and_then(|file| {
        let globals = python::read(file, Dialect::Program(&[])).ok()?.globals;
        match globals.get("mscoco_category2label") {
            Some(table) => {
                table.map()?.iter().map(|(id, index)| Some((id.parse().ok()?, Some(index.int()?)))).collect()
            }
            None => globals
                .get("mscoco_category2name")?
                .map()?
                .keys()
                .zip(0..)
                .map(|(id, index)| Some((id.parse().ok()?, Some(index))))
                .collect(),
        }
    });
    match (file, own) {
        (Some(file), Some(own)) if own != stock => return (format!("the remap table in {}", paths::shown(&file)), own),
        (Some(file), None) => plan.note(format!(
            "assumed the stock MS-COCO remap table, since the one in {} could not be read",
            paths::shown(&file)
        )),
        _ => {}
    }
    ("the fixed MS-COCO remap table".to_owned(), stock)
}
