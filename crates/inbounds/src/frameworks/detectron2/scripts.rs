//! Finds the project's scripts that bear on a config.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::config::python::{self, Dialect, Script};
use crate::config::{Call, ConfigFile};
use crate::plan::Plan;
use crate::project::{Described, Project};
use crate::util::paths;

const SCRIPTS_EVALUATED: usize = 50;

/// The target if it is a script, else the launch line's script, else the one that loads the target.
pub fn training_script(project: &Project, target: &Path, plan: &mut Plan) -> Described<Option<Script>> {
    let named = if python::is_code(target) { Some(target.to_owned()) } else { launched(project) };

    match named {
        Some(script) => Ok(Some(project.script(&script, plan)?)),
        None => Ok(script_that_loads(project, target, plan)),
    }
}

pub fn registering_datasets(project: &Project) -> Vec<Script> {
    mentioning(project, &["register_coco", "DatasetCatalog.register", "register_pascal_voc", "register_lvis"])
}

/// Whether any of a script's files matches.
pub fn mentions(script: &Script, sign: impl Fn(&str) -> bool) -> bool {
    script.files.iter().any(|path| ConfigFile::read(path).is_ok_and(|file| sign(&file.text)))
}

fn launched(project: &Project) -> Option<PathBuf> {
    let script = project.launch.script.as_deref()?;
    let path = project.path(script);
    (script.ends_with(".py") && path.is_file()).then_some(path)
}

/// The one script of the project that trains with this very file, since what it assigns afterwards wins.
fn script_that_loads(project: &Project, file: &Path, plan: &mut Plan) -> Option<Script> {
    let loads = |call: &Arc<Call>| {
        let loaded = call.args.first().and_then(|argument| argument.text());
        call.name == "merge_from_file" && loaded.is_some_and(|text| paths::same(&project.path(text), file))
    };
    let trains =
        |call: &Arc<Call>| call.short_name().contains("Trainer") || call.short_name() == "build_detection_train_loader";

    let mut scripts = mentioning(project, &[&paths::name(file)]);
    scripts.retain(|script| script.calls().any(loads) && script.calls().any(trains));
    let [script] = <[Script; 1]>::try_from(scripts).ok()?;

    plan.note(format!("applied what {} sets, since it loads this config", paths::shown(&script.files[0])));
    Some(script)
}

fn mentioning(project: &Project, signs: &[&str]) -> Vec<Script> {
    // A project is often a clone of detectron2, whose own registrations and tests say nothing about this run.
    let is_users_own =
        |file: &PathBuf| !paths::shown(file).contains("detectron2/data/") && !paths::name(file).starts_with("test_");

    let files = project.modules_with(signs).into_iter().filter(is_users_own);
    let relevant = files.filter_map(|path| ConfigFile::read(&path).ok());
    relevant.take(SCRIPTS_EVALUATED).filter_map(|file| python::evaluate(file, Dialect::Program(&[])).ok()).collect()
}
