//! Roboflow's YOLO layout, whose `data.yaml` names the classes.

use std::path::{Path, PathBuf};

use super::Training;
use crate::config::{Node, yaml};
use crate::finding::{Finding, Place};
use crate::plan::*;
use crate::project::CHECK_ALONE;
use crate::project::Described;
use crate::util::paths;
use crate::util::words::counted;

pub const CONFIGS: [&str; 2] = ["data.yaml", "data.yml"];

pub fn config(root: &Path) -> Option<PathBuf> {
    CONFIGS.into_iter().map(|name| paths::tidy(&root.join(name))).find(|file| file.is_file())
}

pub fn describe(training: &Training, root: &Path, plan: &mut Plan) -> Described {
    let file = config(root).unwrap_or_default();
    let config = yaml::read(&file)?;
    plan.datasets.push(file.clone());
    let validation = ["valid", "val"].into_iter().find(|name| root.join(name).join("labels").is_dir());

    let (Some(names), Some(validation)) = (config.given("names").and_then(class_count), validation) else {
        let message = "only a data.yaml with names, beside train/labels and valid/labels, is modelled";
        return Err(Finding::unresolved(message, CHECK_ALONE).at([Place::file(file)]).into());
    };

    let holder = format!("a dataset with {}", counted(names.size as u64, "name"));
    let mut limits = vec![Limit { gate: true, ..Limit::new(names.clone(), holder, refused()) }];
    if training.release.takes_num_classes() {
        limits.extend(training.head(names, plan));
    }
    let field = plan.add_field(Field::classes(limits));

    for (split, name) in [("train", "train"), ("val", validation)] {
        plan.sources.push(source(split, field, &root.join(name)));
    }
    Ok(())
}

fn class_count(names: &Node) -> Option<ClassCount> {
    let size = names.list().map(<[Node]>::len).or_else(|| Some(names.map()?.len()))?;
    Some(ClassCount::new(size as i64, Setting::of("names", names).read_only()))
}

fn source(split: &str, field: FieldId, folder: &Path) -> Source {
    let (images, labels) =
        (Walk::flat(&folder.join("images"), &IMAGE_SUFFIXES), Walk::flat(&folder.join("labels"), &[".txt"]));
    let rules = YoloRules { rows: Rows::BoxesOrPolygons, tolerance: 0.01, ..YoloRules::default() };

    Source::new(split, field, Files::paired(images, labels, Defect::MissingLabelFile), Format::Yolo(rules))
        .with_loss()
        .on(&[Defect::FieldCount, Defect::FloatLabel, Defect::FractionalLabel, Defect::TextLabel], refused())
}

fn refused() -> Outcome {
    crash("loading stops with a ValueError")
}
