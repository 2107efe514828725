//! RF-DETR, which sizes its head from the dataset that a script gives to `train`.

mod coco;
mod release;
mod yolo;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::release::Release;
use super::crash_log::{BAD_LABEL, LikelyCause, LogSigns, NextStep, Tier};
use super::shared::{joined_path, path_part};
use super::{Framework, Subject};
use crate::config::{Call, Node};
use crate::finding::Finding;
use crate::plan::*;
use crate::project::checkpoint::Head;
use crate::project::{CHECK_ALONE, Described, Project, Target, describe_training, installed};
use crate::util::paths;

pub const FRAMEWORK: Framework = Framework {
    name: "rfdetr",
    subject: Subject::Project,
    recognise,
    describe,
    launch: &[],
    include_key: None,
    head: Head::Skipped,
    log_signs: &[LogSigns { tier: Tier::Distinct, texts: &["rfdetr/models/", "rfdetr/engine.py", "rfdetr/training/"] }],
    causes: &[LikelyCause::new(
        BAD_LABEL,
        NextStep::CheckScript,
        "before rfdetr 1.5 each category id is used as it is, and the head is sized by the number of categories",
    )],
    rules: &[],
};

/// One call to `train`.
struct Training<'a> {
    project: &'a Project<'a>,
    call: &'a Call,
    release: Release,
}

fn recognise(target: &Target) -> bool {
    target.uses(&["from rfdetr", "import rfdetr"]) && target.uses(&[".train("]) && target.uses(&["dataset_dir"])
}

fn describe(project: &Project, plan: &mut Plan) -> Described {
    let script = project.script(project.config()?, plan)?;
    let calls: Vec<_> = script.calls().filter(|call| is_training(call)).collect();
    if calls.is_empty() {
        return Err(
            Finding::unresolved("no call to train(dataset_dir=...) was found in the script", CHECK_ALONE).into()
        );
    }
    let release = Release(installed::version(project, "rfdetr", plan));

    let mut seen = Vec::new();
    for call in calls {
        let training = Training { project, call, release };
        let writes = script.writes_before(call);

        describe_training(plan, writes, |plan| {
            for root in training.datasets()? {
                // A sweep trains many times on the same labels.
                let settings = (root.clone(), training.model_argument("num_classes").map(Node::int), writes.len());
                if !seen.contains(&settings) {
                    seen.push(settings);
                    training.describe(&root, plan)?;
                }
            }
            Ok(())
        });
    }
    Ok(())
}

fn is_training(call: &Arc<Call>) -> bool {
    let is_of_model = call.receiver.as_ref().is_some_and(|model| model.name.contains("RFDETR"));
    call.short_name() == "train" && (call.kwargs.contains_key("dataset_dir") || (is_of_model && call.open))
}

/// The dataset that a `--data` path is, or whose training file it is.
fn given_dataset(path: &Path) -> Option<PathBuf> {
    if path.is_dir() {
        return (path.join(coco::TRAIN_FILE).exists() || yolo::config(path).is_some()).then(|| path.to_owned());
    }

    let path = paths::absolute(path);
    let inside = [coco::TRAIN_FILE].into_iter().chain(yolo::CONFIGS).find(|inside| path.ends_with(inside))?;
    path.ancestors().nth(inside.split('/').count()).map(paths::relative)
}

impl Training<'_> {
    fn describe(&self, root: &Path, plan: &mut Plan) -> Described {
        if !root.join(coco::TRAIN_FILE).exists() && yolo::config(root).is_some() {
            return yolo::describe(self, root, plan);
        }

        coco::describe(self, root, plan);
        Ok(())
    }

    fn model(&self) -> Option<&Call> {
        self.call.receiver.as_deref().filter(|model| model.name.contains("RFDETR"))
    }

    fn model_argument(&self, keyword: &str) -> Option<&Node> {
        self.model()?.kwargs.get(keyword).filter(|node| node.truth() != Some(false))
    }

    /// The script's own dataset, which a notebook often knows only once it has downloaded it, and those of `--data`.
    fn datasets(&self) -> Described<Vec<PathBuf>> {
        let layout = self.call.kwargs.get("dataset_file").map_or(Some("roboflow"), Node::text);
        if !matches!(layout, Some("roboflow" | "yolo"))
            || self.model().is_some_and(|model| model.name.contains("Keypoint"))
        {
            let message = "only Roboflow's COCO and YOLO layouts are modelled, for boxes and masks";
            return Err(Finding::unresolved(message, CHECK_ALONE).at(self.call.origin.place()).into());
        }

        let folder = self.call.keyword("dataset_dir").map(path_part).unwrap_or_default();
        let root_of = |inside: &str| {
            let file = joined_path(self.project, &[&self.call.folder, folder, inside])?;
            let root = file.ancestors().nth(inside.split('/').count())?;
            Some(paths::tidy(root)).filter(|root| root.join(inside).exists())
        };
        let named = || joined_path(self.project, &[&self.call.folder, folder]).filter(|_| !self.project.has_data());

        let found = root_of(coco::TRAIN_FILE).or_else(|| yolo::CONFIGS.into_iter().find_map(root_of)).or_else(named);
        let mut roots = Vec::from_iter(found);
        for given in self.project.data().iter().filter_map(|path| given_dataset(path)) {
            if roots.iter().all(|root| !paths::same(root, &given)) {
                roots.push(given);
            }
        }

        if roots.is_empty() {
            let help = format!("name the folder that holds {} with --data PATH", coco::TRAIN_FILE);
            let finding = Finding::unresolved("the dataset's folder was not found", help);
            return Err(finding.at(self.call.origin.place()).into());
        }
        Ok(roots)
    }

    /// The head of a release that takes `num_classes` from the model if it is given, and has one output to spare.
    fn head(&self, of_dataset: ClassCount, plan: &mut Plan) -> Option<Limit> {
        if self.model().is_none_or(|model| model.open) && self.project.given_count().is_none() {
            plan.assume("the model is made without num_classes");
        }

        let count =
            self.project.class_count("num_classes", self.model_argument("num_classes"), Some(of_dataset), plan)?;
        let spare = harmless("it is trained on the head's spare output, which has no class name");
        Some(Limit::head(count.clone(), in_matcher()).zone(count.size..=count.size, spare))
    }
}

fn in_matcher() -> Outcome {
    crash("the matcher stops with \"index out of bounds\", though the traceback may blame a box check")
}
