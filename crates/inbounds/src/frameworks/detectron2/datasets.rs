//! From the names under `DATASETS` to the sources that they stand for.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::labels::{CocoLabels, Extensions, Labels};
use super::loader::Loader;
use super::{Setup, built_in, metadata, registered, trainings};
use crate::config::Node;
use crate::finding::Finding;
use crate::frameworks::shared::own_loader::Numbering;
use crate::frameworks::shared::{given, list_at, yacs};
use crate::plan::{Plan, Setting, Source, crash, harmless};
use crate::project::{Described, Project, split_of};
use crate::util::paths;
use crate::util::words::listed;

pub const TRAIN: &str = "DATASETS.TRAIN";
pub const TEST: &str = "DATASETS.TEST";

pub struct Datasets<'a> {
    pub project: &'a Project<'a>,
    pub setup: &'a Setup,
    pub loader: Loader<'a>,
}

/// The labels behind a dataset's name, which is built in or registered by the project.
pub fn find(project: &Project, setup: &Setup, name: &str) -> Option<Vec<Labels>> {
    built_in::find(project, name)
        .or_else(|| setup.calls(project).find_map(|(_, call)| registered::by(project, call, name)))
}

/// The same, for what reads only the COCO file.
pub fn find_coco(project: &Project, setup: &Setup, name: &str) -> Option<CocoLabels> {
    find(project, setup, name)?.into_iter().find_map(|labels| match labels {
        Labels::Coco(coco) => Some(coco),
        _ => None,
    })
}

impl Datasets<'_> {
    pub fn add_all(&self, plan: &mut Plan) -> Described {
        for (key, split) in [(TRAIN, "train"), (TEST, "test")] {
            let Some(names) = self.setup.config.get(key) else { continue };
            plan.faults.extend(string_for_tuple(self.setup, key, names));

            for name in names.one_or_many() {
                self.add_named(key, split, name, plan)?;
            }
        }
        self.add_given(plan)
    }

    fn add_named(&self, key: &str, split: &str, name: &Node, plan: &mut Plan) -> Described {
        let Self { project, setup, loader } = self;
        let Some(found) = name.partial_text().and_then(|name| find(project, setup, name)) else {
            if key == TEST
                && let Some(finding) = self.unregistered(name)
            {
                plan.faults.push(finding);
            } else if !self.add_own(split, name.text(), plan)? {
                let dataset =
                    name.text().map_or(format!("the datasets in {key}"), |name| format!("the dataset {name}"));
                project.unlocated(
                    plan,
                    format!("the files of {dataset} are not known without running code"),
                    &name.origin,
                );
            }
            return Ok(());
        };

        for labels in found {
            if let (Labels::Coco(coco), Some(name)) = (&labels, name.text()) {
                plan.faults.extend(metadata::other_names(setup, name, coco));
            }
            if let Labels::Voc(_, names) = &labels
                && names.texts().is_none()
            {
                return Err(unknown_class_names(names).into());
            }

            let Some(source) = loader.source(split, labels) else { continue };
            if key == TEST && !source.files.path().exists() && self.is_left_over(name) {
                plan.faults.push(self.test_set_left(name, source.files.path()));
                break;
            }
            plan.sources.push(source);
        }
        Ok(())
    }

    /// A name that is none of those which the project registers. Giving the files would not settle that.
    fn unregistered(&self, name: &Node) -> Option<Finding> {
        let text = name.text()?;
        let calls = self.setup.calls(self.project).filter(|(_, call)| registered::is_registration(call));
        let names: BTreeSet<_> = calls.map(|(_, call)| call.arg(0, "name")?.text()).collect::<Option<_>>()?;
        if names.is_empty() || names.iter().any(|known| registered::may_give(known, text)) {
            return None;
        }

        let finding = Finding::unresolved(
            format!("no code that was read registers the dataset {text}"),
            format!("register it, or correct {TEST}; otherwise its first evaluation stops with a KeyError"),
        );
        Some(finding.at(name.origin.place()).cause(format!("the project registers {}", listed(names))))
    }

    /// Says whether the name is of a function of the user's that opens a COCO file.
    fn add_own(&self, split: &str, name: Option<&str>, plan: &mut Plan) -> Described<bool> {
        let mut calls = self.setup.calls(self.project);
        let (Some((script, call)), Some(field)) =
            (calls.find(|(_, call)| registered::is_own_loader(call, name)), self.loader.heads.boxes)
        else {
            return Ok(false);
        };
        let Some(file) = registered::opened_by(self.project, script, call).filter(|_| name.is_some()) else {
            return Ok(false);
        };

        let source = Numbering::in_code(&script.files).source(split, field, &file, plan)?;
        plan.sources.push(source);
        Ok(true)
    }

    fn add_given(&self, plan: &mut Plan) -> Described {
        let Self { project, setup, loader } = self;
        let has_test = !list_at(&setup.config, TEST).iter().all(|name| self.is_left_over(name));

        let mut labels = Vec::new();
        if loader.heads.boxes.is_some() {
            labels = given::coco_files(project, plan, if has_test { &["train", "val"] } else { &["train"] });
        }
        if loader.heads.masks.is_some() {
            labels.extend(given::label_folders(project, plan));
        }

        let is_new = |path: &PathBuf| plan.sources.iter().all(|source| !paths::same(source.files.path(), path));
        labels.retain(is_new);
        let numbering = if labels.is_empty() { None } else { self.own_numbering(plan) };

        let mut sources = Vec::new();
        for path in &labels {
            sources.push(self.given(path, numbering, plan)?);
        }
        project.add_labels(plan, labels, |_, _| Ok(sources.remove(0)))
    }

    /// How the user's own function numbers the training set, if it is registered with one.
    fn own_numbering(&self, plan: &mut Plan) -> Option<Numbering> {
        let Self { project, setup, .. } = self;
        let name = setup.config.get(TRAIN).and_then(|names| names.one_or_many().first()?.text());
        if name.is_some_and(|name| find(project, setup, name).is_some()) {
            return None;
        }

        for (script, call) in setup.calls(project) {
            if registered::is_own_loader(call, name) {
                return Some(Numbering::in_code(&script.files));
            }
            if call.short_name() == "register_coco_instances" && call.arg(0, "name").and_then(Node::text) == name {
                return None;
            }
        }
        plan.assume("the data is registered with detectron2's own loading functions");
        None
    }

    fn given(&self, path: &Path, numbering: Option<Numbering>, plan: &mut Plan) -> Described<Source> {
        let split = split_of(path);
        if let (Some(numbering), Some(field), true) = (numbering, self.loader.heads.boxes, path.is_file()) {
            return numbering.source(split, field, path, plan);
        }

        let labels = if path.is_dir() {
            Labels::masks(path, None, Extensions::DEFAULT)
        } else {
            Labels::Coco(CocoLabels::sorted(path.to_owned(), None))
        };
        self.loader.source(split, labels).ok_or_else(|| {
            let message = format!("this architecture has no head for {}", paths::shown(path));
            Finding::unresolved(message, "give a COCO file for boxes, and a folder for masks").into()
        })
    }

    /// Whether a test set is a built-in one, though training is on the user's own data.
    fn is_left_over(&self, name: &Node) -> bool {
        let is_built_in = |name: &Node| name.text().is_some_and(|name| built_in::find(self.project, name).is_some());
        let trained = self.setup.config.get(TRAIN).map(Node::one_or_many).unwrap_or_default();

        is_built_in(name) && !trained.iter().any(is_built_in)
    }

    fn test_set_left(&self, name: &Node, labels: &Path) -> Finding {
        let Setup { script, builder, .. } = self.setup;
        let is_evaluated = match (script, builder) {
            (Some(script), Some(builder)) => trainings::is_trainer(script, builder),
            (script, _) => script.is_none(),
        };
        let outcome = if is_evaluated {
            crash("the trainer opens it after the last iteration at the latest, and stops with a FileNotFoundError")
        } else {
            harmless("an evaluation would stop with a FileNotFoundError")
        };

        let message = format!("{TEST} is still {}", name.text().unwrap_or_default());
        Finding::invalid(message, outcome)
            .at(name.origin.place())
            .cause(format!("the model zoo's configs set it, and {} does not exist", paths::shown(labels)))
            .only_if("that dataset is absent where training runs too")
            .help(format!("set {TEST} to your own validation set, or to ()"))
    }
}

fn unknown_class_names(names: &Node) -> Finding {
    let help = "write them in the script as a list, or rehearse the training command";
    Finding::unresolved("the dataset's class_names are not known without running code", help).at(names.origin.place())
}

fn string_for_tuple(setup: &Setup, key: &str, names: &Node) -> Option<Finding> {
    let name = names.text()?;
    if setup.is_assigned(key, names) {
        return None;
    }

    let setting = Setting::of(key, names);
    let finding = Finding::invalid(format!("{key} is a string, not a tuple"), yacs::refused_at_start())
        .at_first(setting.places())
        .cause("a tuple of one needs a comma")
        .remedy(setting.set_to(format!("({},)", serde_json::Value::from(name)), "nothing else changes"));
    Some(finding)
}
