//! A script or a notebook that loads a config, changes it and trains with it.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Scope, inheritance, launched_options, options};
use crate::config::includes::Chain;
use crate::config::python::{self, CONFIG_DUMP, SHELL, Script};
use crate::config::rewrites::{self, Write};
use crate::config::{Call, Node, UNKNOWN_WORD, path_in};
use crate::finding::Finding;
use crate::plan::Plan;
use crate::project::launch::Launch;
use crate::project::{Described, Override, Project, Target, installed, unfollowed_write};
use crate::util::paths;

const TRAINING_CALLS: [&str; 5] =
    ["Runner.from_cfg", "RUNNERS.build", "train_detector", "train_segmentor", "train_model"];
const PACKAGES: [(&str, Scope); 4] = [
    ("mmseg", Scope::Segmentation),
    ("mmdet", Scope::Detection),
    ("mmpretrain", Scope::Classification),
    ("mmcls", Scope::Classification),
];

pub struct Driver<'a> {
    project: &'a Project<'a>,
    file: &'a Path,
    pub script: Script,
    /// Why a config that it loads could not be read.
    unread: Vec<Finding>,
}

/// A config as it stands when training starts.
#[derive(Clone)]
pub struct Training {
    pub config: Node,
    /// The folder that a script has changed to by then.
    pub folder: String,
}

/// The stock `tools/train.py` is none, since it only passes on the config that it is given.
pub fn is_driver(target: &Target) -> bool {
    target.mentions("py", &["Config.fromfile("])
        && !target.mentions("py", &["fromfile(args.config)"])
        && (target.mentions("py", &TRAINING_CALLS) || target.mentions("py", &["cfg.dump("]))
}

pub fn scope(target: &Target) -> Option<Scope> {
    let heads = [("decode_head", Scope::Segmentation), ("bbox_head", Scope::Detection)];
    let (_, scope) = heads.into_iter().chain(PACKAGES).find(|(sign, _)| target.mentions("py", &[sign]))?;
    Some(scope)
}

impl<'a> Driver<'a> {
    pub fn read(project: &'a Project, file: &'a Path) -> Described<Self> {
        let (packages, unread) = (installed::site_packages(project), RefCell::new(Vec::new()));
        let load = |path: &Path, writes: &[Write]| {
            let mut chain = Chain::default();
            let read = || inheritance::load(&installed_copy(path, &packages), &packages, &mut chain, &mut Vec::new());

            let (config, unfollowed) = rewrites::after(writes, read);
            match unfollowed {
                Some(write) => unread.borrow_mut().push(unfollowed_write(&write)),
                None if chain.problems.is_empty() => return Some(config),
                None => unread.borrow_mut().extend(chain.problems.iter().map(Finding::unreadable)),
            }
            None
        };

        let (launch, locate) = (&project.launch, |text: &str| project.located(text));
        let script = python::launch_with_configs(file, &launch.args, launch.variables(), &locate, &load)?;
        Ok(Self { project, file, script, unread: unread.take() })
    }

    /// The calls and commands that train. Failing those, the last call that saves a config to train with later.
    pub fn starts(&self) -> Described<Vec<&Arc<Call>>> {
        let mut starts: Vec<_> = self.script.calls().filter(|call| self.trains(call)).collect();
        if starts.is_empty() {
            starts.extend(self.script.calls().rfind(|call| call.name == CONFIG_DUMP));
        }
        if starts.is_empty() {
            return Err(self.unread.first().cloned().unwrap_or_else(|| self.unknown_config()).into());
        }
        Ok(starts)
    }

    fn trains(&self, call: &Arc<Call>) -> bool {
        if call.name == SHELL {
            return self.launch(call).is_some();
        }

        // A runner may be built only to score a checkpoint.
        let is_told = |name: &str| self.script.calls().any(|told| told.name == name && told.is_method_of(call));
        TRAINING_CALLS.iter().any(|name| call.name.ends_with(name))
            && (is_told("train") || !(is_told("test") || is_told("val")))
    }

    /// A command that trains, unless it is given no config.
    fn launch(&self, command: &Call) -> Option<Launch> {
        let launch = Launch::of_command(command, self.project.catalogue);
        let names_config = launch.subject(self.project.catalogue) != launch.script.as_deref();
        let has_unknown_word = launch.args.iter().any(|word| word.contains(UNKNOWN_WORD));

        (launch.trains() && (names_config || has_unknown_word)).then_some(launch)
    }

    pub fn training(&self, start: &Call, scope: Scope, plan: &mut Plan) -> Described<Training> {
        let config = if start.name == SHELL { self.launched(start, scope, plan)? } else { config_given_to(start) };
        let Some(config) = config else {
            plan.faults.extend(self.unread.iter().cloned());
            return Err(self.unknown_config().at(start.origin.place()).into());
        };

        if start.is_uncalled {
            plan.assume(format!("something calls the function that trains in {}", paths::shown(self.file)));
        }
        Ok(Training { config, folder: start.folder.clone() })
    }

    fn launched(&self, command: &Call, scope: Scope, plan: &mut Plan) -> Described<Option<Node>> {
        let Some(launch) = self.launch(command) else { return Ok(None) };
        let named = launch.subject(self.project.catalogue).filter(|subject| Some(*subject) != launch.script.as_deref());
        let file = named.map(|name| self.project.located(&path_in(&command.folder, name)));

        let mut config = match file.filter(|file| rewrites::is_file(file)) {
            Some(file) => Some(super::load(self.project, scope, &file, plan)?),
            None => self.only_dumped_before(command, plan),
        };
        if let Some(config) = &mut config {
            Override::apply_all(self.project.overrides(launched_options(&launch), options::parse), config);
        }
        Ok(config)
    }

    /// What a command trains with, if its path leads to no file that is known.
    fn only_dumped_before(&self, command: &Call, plan: &mut Plan) -> Option<Node> {
        let dumps: Vec<_> =
            python::calls(self.script.before(command)).filter(|call| call.name == CONFIG_DUMP).collect();
        let [dump] = dumps[..] else { return None };

        plan.assume("the training command is given the config that the script saves");
        config_given_to(dump)
    }

    fn unknown_config(&self) -> Finding {
        let file = paths::shown(self.file);
        let message = format!("the config that {file} trains with is not known without running it");
        Finding::unresolved(message, "save it with cfg.dump(PATH), and check that file")
    }
}

fn config_given_to(call: &Call) -> Option<Node> {
    let is_config = |node: &&Node| node.map().is_some_and(|keys| keys.contains_key("model"));
    call.args.iter().chain(call.kwargs.values()).find(is_config).cloned()
}

/// A notebook clones the repository for its configs, which an installed package has too.
fn installed_copy(path: &Path, packages: &[PathBuf]) -> PathBuf {
    let inside: PathBuf = path.iter().skip_while(|part| *part != "configs").collect();
    if rewrites::is_file(path) || inside.as_os_str().is_empty() {
        return path.to_owned();
    }

    let mut copies =
        packages.iter().flat_map(|folder| PACKAGES.map(|(name, _)| folder.join(name).join(".mim").join(&inside)));
    copies.find(|copy| copy.is_file()).unwrap_or_else(|| path.to_owned())
}
