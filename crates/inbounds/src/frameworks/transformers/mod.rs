//! Hugging Face Transformers: a model folder's `config.json`, against data that is handed to `Trainer` as stored.

mod text;
mod tokenizer;

use std::path::{Path, PathBuf};

use super::Framework;
use super::shared::coco_source;
use crate::config::{Node, Origin, json, yaml};
use crate::finding::{Finding, Slot, Span};
use crate::plan::*;
use crate::project::{Described, Project, split_of};
use crate::util::paths;

pub const FRAMEWORK: Framework = Framework {
    name: "transformers",
    recognise: |target| {
        let names_a_model =
            |file: &Path| crate::config::ConfigFile::read(file).is_ok_and(|file| file.text.contains("\"model_type\""));
        (paths::name(&target.path) == "config.json" && names_a_model(&target.path))
            || names_a_model(&target.path.join("config.json"))
    },
    describe,
    rules: &[],
};

const REDUCE: &str = "do_reduce_labels";

struct Model<'a> {
    project: &'a Project<'a>,
    folder: PathBuf,
    config: Node,
    /// The data files with their splits.
    data: Vec<(&'static str, PathBuf)>,
}

fn describe(project: &Project, plan: &mut Plan) -> Described {
    let target = project.target.as_deref().unwrap_or(Path::new("."));
    let folder = if target.is_dir() { target.to_owned() } else { paths::folder_of(target) };
    let mut config = json::read(&folder.join("config.json"))?;
    project.overrides(Vec::new(), yaml::argument).into_iter().for_each(|(key, value)| config.set(&key, value));
    let launched = [("train", "--train_file"), ("val", "--validation_file")]
        .into_iter()
        .filter_map(|(split, flag)| Some((split, project.path(project.launch.value(&[flag])?))));
    let data = launched.chain(project.data().into_iter().map(|path| (split_of(&path), path))).collect();
    let model = Model { project, folder, config, data };
    match model.task() {
        task if task.ends_with("ForObjectDetection") => model.detection(plan),
        task if task.ends_with("ForSemanticSegmentation") => model.segmentation(plan),
        task if task.ends_with("ForImageClassification")
            && model.data.iter().all(|(_, path)| super::imagefolder::is_dataset(path)) =>
        {
            model.image_folders(plan)
        }
        _ => text::describe(&model, plan),
    }
    Ok(())
}

/// Where a repair would add a key to a JSON object that has others.
fn new_key(object: &Node, key: &str) -> Option<Slot> {
    let Origin::File { path, span, .. } = &object.origin else { return None };
    Some(Slot {
        path: path.to_path_buf(),
        span: Span::at(span.start + 1),
        before: format!("\"{key}\": "),
        after: ",".to_owned(),
    })
}

impl Model<'_> {
    fn task(&self) -> &str {
        self.config.text_at("architectures.0").unwrap_or_default()
    }

    fn kind(&self) -> &str {
        self.config.text_at("model_type").unwrap_or_default()
    }

    /// `num_labels`, else the length of `id2label`, else 2 if the architecture has a head at all.
    fn label_field(&self, has_head: bool, limit: impl Fn(i64, Setting) -> Limit, plan: &mut Plan) -> Field {
        let named = self.config.given("id2label").and_then(|node| Some((node, node.map()?)));
        let names: Vec<_> = named.iter().flat_map(|(_, map)| map.values()).filter_map(Node::spelled).collect();
        let generic = names.iter().all(|name| name.starts_with("LABEL_"));
        let slot = new_key(&self.config, "num_labels").filter(|_| generic);
        let default = match named {
            Some((node, map)) if !generic => {
                Some((map.len() as i64, Setting { slot: None, ..Setting::of("the length of id2label", node) }))
            }
            Some((node, map)) => Some((map.len() as i64, Setting { slot, ..Setting::of("num_labels", node) })),
            None => has_head.then(|| (2, Setting { slot, ..Setting::default_of("num_labels") })),
        };
        let count = self.project.class_count("the head's num_labels", self.config.given("num_labels"), default, plan);
        let names = if generic || count.as_ref().is_some_and(|(size, _)| *size != names.len() as i64) {
            Vec::new()
        } else {
            names
        };
        let caveat = Some("A script that passes num_labels, or maps the labels itself, would undo this".to_owned());
        Field {
            noun: "label".to_owned(),
            names,
            advice: Advice {
                caveat,
                reloading: Some("pass ignore_mismatched_sizes=True to from_pretrained"),
                ..Advice::default()
            },
            ..Field::classes(count.map(|(size, setting)| limit(size, setting)))
        }
    }

    fn detection(&self, plan: &mut Plan) {
        let has_no_object = ["detr", "yolos", "table-transformer"].contains(&self.kind());
        let limit = |size, setting| {
            let limit = Limit::head(
                size,
                setting,
                crash("training stops in the Hungarian matcher with an index out of bounds"),
            );
            if has_no_object {
                limit.zone(
                    size..=size,
                    silent(format!("index {size} means \"no object\", so these objects are never learnt")),
                )
            } else {
                limit
            }
        };
        let field = self.label_field(true, limit, plan);
        let field = plan.add_field(field);
        let rules = CocoRules {
            skips_orphans: true,
            crowds: Crowds::SkippedUnlessZero,
            empty_boxes: EmptyBoxes::Clipped,
            ..CocoRules::default()
        };
        plan.sources
            .extend(self.data.iter().map(|(split, path)| coco_source(split, field, path, rules.clone()).with_loss()));
    }

    fn segmentation(&self, plan: &mut Plan) {
        let file = self.folder.join("preprocessor_config.json");
        let processor = file.exists().then(|| json::read(&file)).transpose().unwrap_or_else(|problem| {
            plan.faults.push(Finding::unreadable(&problem));
            None
        });
        let reduces = self
            .config
            .get(REDUCE)
            .or(processor.as_ref().and_then(|processor| processor.get(REDUCE)))
            .filter(|node| node.truth() == Some(true));
        let ignored = self.config.int_at("semantic_loss_ignore_index").unwrap_or(255);
        let limit = |size, setting| match size {
            1 => Limit::head(1, setting, silent("the binary loss takes the raw value for a target"))
                .ignoring(1)
                .ignoring(ignored),
            _ => Limit::head(size, setting, crash("training stops in cross_entropy with \"Target is out of bounds\""))
                .ignoring(ignored),
        };
        let mut field = self.label_field(true, limit, plan);
        if let Some(old) = processor
            .as_ref()
            .and_then(|processor| processor.get("reduce_labels"))
            .filter(|old| old.truth() == Some(true) && reduces.is_none())
        {
            field
                .advice
                .related
                .extend(old.origin.place().map(|place| place.noted("current releases ignore this key")));
            let setting = match processor.as_ref().and_then(|processor| processor.get(REDUCE)) {
                Some(node) => Setting::of(REDUCE, node),
                None => Setting {
                    slot: processor.as_ref().and_then(|processor| new_key(processor, REDUCE)),
                    ..Setting::default_of(REDUCE)
                },
            };
            let remedy = setting.set_to(true, "mask value 0 is ignored, and the others move down by one");
            let cause = format!("the old key reduce_labels is set, and only {REDUCE} is read");
            field.advice.exception = field.limits.first().map(|limit| Exception { index: limit.size, cause, remedy });
        }
        let field = plan.add_field(field);
        for (split, path) in &self.data {
            let files =
                if path.is_dir() { Files::Each(Walk::deep(path, &MASK_SUFFIXES)) } else { Files::One(path.clone()) };
            let source = Source::new(split, field, files, Format::Mask(Pixels::Stored)).with_loss().on(
                &[Defect::ColourMask, Defect::GreyAsColour],
                crash("the loss raises a RuntimeError about the target"),
            );
            plan.sources.push(
                reduces
                    .iter()
                    .fold(source, |source, node| source.step(Step::ReduceZero(Some(Setting::of(REDUCE, node))))),
            );
        }
    }

    fn image_folders(&self, plan: &mut Plan) {
        let field = self.label_field(
            true,
            |size, setting| {
                Limit::head(size, setting, crash("training stops in cross_entropy with \"Target is out of bounds\""))
            },
            plan,
        );
        let field = plan.add_field(field);
        let roots = self.data.iter().flat_map(|(_, path)| super::imagefolder::splits(path));
        plan.sources.extend(roots.map(|root| {
            super::imagefolder::source(field, &root, super::shared::class_folders::torchvision_loader(), None)
        }));
    }
}
