//! Facebook's DETR, whose `main.py` is followed into the clone's own `models` and `datasets`, since users edit those.

use std::path::{Path, PathBuf};

use super::crash_log::{BAD_LABEL, LikelyCause, LogSigns, NextStep, Tier};
use super::shared::detr_loader::DetrLoader;
use super::shared::own_loader::Numbering;
use super::shared::{given, joined_path};
use super::{Framework, Subject};
use crate::config::python::Script;
use crate::config::{Call, Node, Origin, UNKNOWN_WORD};
use crate::finding::Finding;
use crate::plan::*;
use crate::project::checkpoint::Head;
use crate::project::{CHECK_ALONE, Described, Project, Target, split_of};

pub const FRAMEWORK: Framework = Framework {
    name: "detr",
    subject: Subject::Project,
    recognise,
    describe,
    launch: &[],
    include_key: None,
    head: Head::Strict,
    log_signs: &[LogSigns { tier: Tier::Ported, texts: &["detr/models/matcher.py", "detr/models/detr.py"] }],
    causes: &[LikelyCause::new(
        BAD_LABEL,
        NextStep::CheckScript,
        "num_classes must be one more than the highest category id, and not the number of classes",
    )],
    rules: &[],
};

const KEY: &str = "num_classes";
/// One more than the highest id of MS-COCO.
const STOCK_SIZE: i64 = 91;

/// The descendants with a focal loss have no output for "no object", and are not modelled.
fn recognise(target: &Target) -> bool {
    ["coco_path", "eos_coef", "build_model(", "build_dataset("].iter().all(|sign| target.mentions("py", &[sign]))
        && !target.mentions("py", &["focal_alpha"])
}

fn describe(project: &Project, plan: &mut Plan) -> Described {
    let script = project.script(project.config()?, plan)?;
    if project.launch.value(&["--dataset_file"]) == Some("coco_panoptic") {
        let message = "DETR's panoptic dataset is not modelled";
        return Err(Finding::unresolved(message, CHECK_ALONE).into());
    }

    let beyond = crash("training stops in the Hungarian matcher with \"index out of bounds\"");
    let limit = class_count(project, &script, plan).map(|count| Limit::head(count, beyond).background_at_size());
    let advice = Advice { prefers_raising: true, ..Advice::default() };
    let field = plan.add_field(Field { advice, ..Field::classes(limit) });

    let numbering = Numbering::in_code(&loader_files(&script));
    if numbering == Numbering::Unread {
        let message = "the dataset's code makes its labels in a way that is not read";
        return Err(Finding::unresolved(message, "rehearse the training command").into());
    }

    let loader = DetrLoader { field, with_masks: project.launch.has("--masks"), with_keypoints: true };
    // Evaluation computes the loss too.
    let source = |split: &str, file: &Path, images| Source {
        steps: Vec::from_iter(numbering.step()),
        ..loader.source(split, file, images).with_loss()
    };

    for (split, Split { labels, images }) in ["train", "val"].into_iter().zip(splits(project, &script, plan)) {
        match labels {
            Some(labels) => plan.sources.push(source(split, &labels, images)),
            None => project.unlocated(
                plan,
                format!("the {split} split's file is not known without --coco_path"),
                &Origin::Default,
            ),
        }
    }
    let files = given::coco_files(project, plan, &["train", "val"]);
    project.add_labels(plan, files, |_, file| Ok(source(split_of(file), file, None)))
}

fn class_count(project: &Project, script: &Script, plan: &mut Plan) -> Option<ClassCount> {
    if let Some(criterion) = script.calls().find(|call| call.name == "local.SetCriterion") {
        return project.class_count(KEY, criterion.arg(0, KEY), None, plan);
    }

    // The stock code has no such flag, so a script that has one gives it to the model.
    let options = script.calls().find(|call| call.short_name() == "build_model").and_then(|call| call.args.first());
    let flag = options.and_then(|options| options.given(KEY));
    if project.given_count().is_none() {
        plan.assume(if flag.is_some() {
            "the model takes --num_classes"
        } else {
            "the models folder is as DETR has it"
        });
    }
    project.class_count(KEY, flag, Some(ClassCount::new(STOCK_SIZE, Setting::default_of(KEY))), plan)
}

struct Split {
    labels: Option<PathBuf>,
    images: Option<PathBuf>,
}

/// The training and the validation split, as the clone builds them, or else where the stock code has them.
fn splits(project: &Project, script: &Script, plan: &mut Plan) -> [Split; 2] {
    let is_dataset = |call: &Call| {
        script.class_of(call).is_some_and(|class| class.bases.iter().any(|base| base.ends_with("CocoDetection")))
    };
    let built: Vec<_> = script.calls().filter(|call| is_dataset(call)).collect();
    if let [train, val, ..] = built[..] {
        return [train, val].map(|call| {
            let path = |node: Option<&Node>| project.script_path(call, node?);
            Split { labels: path(call.arg(1, "ann_file")), images: path(call.arg(0, "img_folder")) }
        });
    }

    plan.assume("the dataset passes each category_id on as DETR's does");
    let root = project.launch.value(&["--coco_path"]).unwrap_or(UNKNOWN_WORD);
    ["train2017", "val2017"].map(|name| Split {
        labels: joined_path(project, &[root, &format!("annotations/instances_{name}.json")]),
        images: joined_path(project, &[root, name]),
    })
}

/// The clone's files that load boxes.
fn loader_files(script: &Script) -> Vec<PathBuf> {
    let is_loader = |file: &&PathBuf| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        file.parent().is_some_and(|parent| parent.ends_with("datasets"))
            && !name.contains("eval")
            && !name.contains("panoptic")
    };
    script.files.iter().filter(is_loader).cloned().collect()
}
