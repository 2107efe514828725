//! Each training run that was asked for, from a script, a notebook, a saved `args.yaml` or the launch line.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::V5_DATA_FLAG;
use super::task::Task;
use crate::config::python::{self, Script};
use crate::config::rewrites::Write;
use crate::config::{Call, Node, Origin, Value, path_in, yaml};
use crate::finding::Finding;
use crate::frameworks::shared::is_on;
use crate::plan::Plan;
use crate::project::launch::{Assignment, Launch};
use crate::project::{Described, Override, Project, unfollowed_write};
use crate::storage::list;
use crate::util::paths;

const CHECK_THE_YAML: &str = "name the dataset's YAML or its folder with --data PATH";
/// How deep in a dataset's folder its YAML is looked for.
const YAML_DEPTH: usize = 2;

pub struct Run<'a> {
    /// By the names that `train` takes.
    pub arguments: Node,
    /// The script that starts it, and the call in that.
    started: Option<(&'a Script, &'a Arc<Call>)>,
    /// The launch line, if that is YOLOv5's.
    pub v5_launch: Option<Launch>,
}

/// The script or notebook that is checked or launched, if it trains with Ultralytics.
pub fn script(project: &Project, plan: &mut Plan) -> Described<Option<Script>> {
    let Some(path) = project.target_file("py").map(Path::to_owned).or_else(|| project.launched_script()) else {
        return Ok(None);
    };

    // YOLOv5's own script takes its dataset by a flag, and calls no `train` of Ultralytics'.
    let has_flag = project.launch.value(&[V5_DATA_FLAG]).is_some();
    match project.script(&path, plan) {
        Ok(script) if !in_script(project, &script).is_empty() => Ok(Some(script)),
        _ if has_flag || project.target_file("py").is_none() => Ok(None),
        Ok(_) => Err(Finding::unresolved("no call to train(data=...) was found in the script", CHECK_THE_YAML).into()),
        Err(finding) => Err(finding),
    }
}

/// Without those that repeat an earlier one.
pub fn all<'a>(project: &Project, script: Option<&'a Script>) -> Described<Vec<Run<'a>>> {
    let found = match script {
        Some(script) => in_script(project, script),
        None => vec![of_launch(project, &project.launch, saved_in(project.target.as_deref())?, None)],
    };

    let mut runs: Vec<Run> = Vec::new();
    for mut run in found {
        run.merge_cfg(project)?;
        Override::apply_all(project.overrides(Vec::new(), yaml::argument), &mut run.arguments);
        if !runs.iter().any(|earlier| earlier.is_like(&run, project)) {
            runs.push(run);
        }
    }
    Ok(runs)
}

fn in_script<'a>(project: &Project, script: &'a Script) -> Vec<Run<'a>> {
    let mut runs = Vec::new();
    for call in script.calls() {
        if call.name == python::SHELL {
            let launch = Launch::of_command(call, project.catalogue);
            let is_ours = launch.is_program("yolo") || launch.value(&[V5_DATA_FLAG]).is_some_and(|_| is_v5(&launch));
            if is_ours && launch.trains() {
                runs.push(of_launch(project, &launch, Node::empty_map(), Some((script, call))));
            }
        } else if let Some(arguments) = arguments_of(call) {
            runs.push(Run { arguments, started: Some((script, call)), v5_launch: None });
        }
    }

    // A run that is resumed goes on with the data of an earlier one.
    let is_resumed = |run: &Run| run.arguments.get("data").is_none() && run.arguments.get("resume").is_some();
    if !runs.iter().all(is_resumed) {
        runs.retain(|run| !is_resumed(run));
    }
    runs
}

fn is_v5(launch: &Launch) -> bool {
    launch.script.as_ref().is_some_and(|script| paths::name(script.as_ref()).starts_with("train"))
}

/// Those of a call that trains.
fn arguments_of(call: &Call) -> Option<Node> {
    if call.name.starts_with("ultralytics.") && call.name.ends_with("Trainer") {
        return call.arg(1, "overrides").cloned();
    }

    let constructor = call.receiver.as_ref().filter(|constructor| constructor.name.starts_with("ultralytics."));
    let has_options = call.open || !call.kwargs.is_empty();
    let is_ours = call.kwargs.contains_key("data") || (constructor.is_some() && has_options);
    if !is_ours || !["train", "tune"].contains(&call.short_name()) {
        return None;
    }

    let mut arguments = Node::new(Value::Map(call.kwargs.clone()), Origin::Default);
    if call.open && !call.kwargs.contains_key("data") {
        arguments.set("data", Node::new(Value::Unknown, call.origin.clone()));
    }
    if let Some(constructor) = std::iter::successors(call.receiver.as_ref(), |call| call.receiver.as_ref()).last() {
        let default = Node::new(Value::Str("yolo.pt".to_owned()), Origin::Default);
        arguments.set("model", constructor.arg(0, "model").cloned().unwrap_or(default));
        constructor.kwargs.get("task").into_iter().for_each(|task| arguments.set("task", task.clone()));
    }
    Some(arguments)
}

/// Those of a run's `args.yaml`. A dataset's own YAML or folder has none.
fn saved_in(target: Option<&Path>) -> Described<Node> {
    if let Some(file) = target.filter(|target| is_yaml(target)) {
        let saved = yaml::read(file)?;
        if saved.get("data").is_some() && saved.get("train").is_none() {
            return Ok(saved);
        }
    }
    Ok(Node::empty_map())
}

fn of_launch<'a>(
    project: &Project,
    launch: &Launch,
    mut arguments: Node,
    started: Option<(&'a Script, &'a Arc<Call>)>,
) -> Run<'a> {
    // `yolo` takes its task among its first words, and YOLOv5 has a folder for each.
    let folder = launch.script.as_ref().map(|script| paths::name(&paths::folder_of(script.as_ref())));
    let tasks = launch.args.iter().take(2).chain(&folder).filter(|word| Task::named(word).is_some());
    let mut assignments: Vec<_> = tasks.map(|task| Assignment::new("task", task)).collect();

    let v5_data = launch.value(&[V5_DATA_FLAG]).filter(|_| !launch.is_program("yolo"));
    assignments.extend(v5_data.map(|data| Assignment::new("data", data)));
    if launch.has("--single-cls") {
        assignments.push(Assignment::new("single_cls", "True"));
    }
    assignments.extend(launch.assignments());

    let mut overrides = project.overrides(assignments, yaml::argument);
    if let Some((_, call)) = started {
        overrides.iter_mut().for_each(|assigned| assigned.value.origin = call.origin.clone());
    }
    Override::apply_all(overrides, &mut arguments);
    Run { arguments, started, v5_launch: v5_data.map(|_| launch.clone()) }
}

impl<'a> Run<'a> {
    /// `cfg` names a file of arguments, which those given beside it override.
    fn merge_cfg(&mut self, project: &Project) -> Described {
        let Some(cfg) = self.arguments.given("cfg") else { return Ok(()) };
        let Some(file) = self.path(project, cfg) else {
            let finding = Finding::unresolved("`cfg` is not known without running the script", CHECK_THE_YAML);
            return Err(finding.at(cfg.origin.place()).into());
        };

        let mut merged = self.yaml(&file)?;
        merged.remove("model");
        merged.remove("task");
        merged.merge(std::mem::take(&mut self.arguments));
        self.arguments = merged;
        Ok(())
    }

    fn is_like(&self, other: &Self, project: &Project) -> bool {
        let facts = |run: &Self| {
            let data = run.data(project).ok();
            let written = data.as_ref().and_then(|data| run.written(data)).map(|write| write.order);
            (data, written, Task::stated(project, run), run.is_single_class())
        };
        facts(self) == facts(other)
    }

    /// The path that an argument names, if that is known.
    pub fn path(&self, project: &Project, argument: &Node) -> Option<PathBuf> {
        match self.started {
            Some((_, call)) => project.script_path(call, argument),
            None => Some(project.launched_path(argument.text()?)),
        }
    }

    /// The dataset's YAML, or its folder.
    pub fn data(&self, project: &Project) -> Described<PathBuf> {
        let given = project.data();
        let stated = self.arguments.given("data");
        let path = stated.and_then(|data| self.path(project, data));

        let named = project.target.iter().filter(|target| is_yaml(target) || target.is_dir());
        let mut candidates: Vec<_> = given.iter().filter(|path| is_yaml(path)).cloned().collect();
        candidates.extend(path.clone().filter(|path| path.exists() || self.written(path).is_some()));
        if stated.is_none_or(|data| data.origin.path().is_none()) {
            candidates.extend(named.cloned());
        }
        candidates.extend(given.into_iter().chain(path));

        candidates.into_iter().next().ok_or_else(|| {
            let Some(data) = stated else { return Finding::unresolved("no dataset was named", CHECK_THE_YAML).into() };
            let finding = Finding::unresolved("`data` is not known without running the script", CHECK_THE_YAML);
            finding.at(data.origin.place()).into()
        })
    }

    /// The folder that training starts in, if a relative `data` that leads to this file shows it.
    pub fn start(&self, project: &Project, file: &Path) -> Option<PathBuf> {
        let data = self.arguments.get("data").filter(|_| self.started.is_some() || project.launch.script.is_some())?;
        let data = Some(paths::written(data.text()?)).filter(|data| data.is_relative())?;
        let folder = paths::written(&path_in(self.started.map_or("", |(_, call)| &call.folder), "."));

        let mut folders = project.roots().iter().map(|root| paths::relative(&root.join(&folder)));
        folders.find(|folder| paths::relative(&folder.join(&data)) == file)
    }

    /// Those that the script makes before this training.
    pub fn writes(&self) -> &'a [Write] {
        self.started.map_or(&[], |(script, call)| script.writes_before(call))
    }

    fn written(&self, file: &Path) -> Option<&'a Write> {
        let (script, call) = self.started?;
        script.written(file, call)
    }

    /// A YAML file as it stands when training starts.
    pub fn yaml(&self, file: &Path) -> Described<Node> {
        let Some(write) = self.written(file) else { return Ok(yaml::read(file)?) };

        let config = write.parsed()?;
        if config.get("names").is_some_and(Node::is_unknown)
            || (config.given("names").is_none() && config.get("nc").is_none_or(Node::is_unknown))
        {
            return Err(unfollowed_write(write).into());
        }
        Ok(config)
    }

    /// Whether the script makes or fetches files first, so that what is missing now may be there in time.
    pub fn prepares_files(&self) -> bool {
        self.started.is_some_and(|(script, call)| script.prepares_files(call))
    }

    /// Whether a script starts it through the `ultralytics` package.
    pub fn is_called(&self) -> bool {
        self.started.is_some() && self.v5_launch.is_none()
    }

    pub fn is_single_class(&self) -> bool {
        is_on(&self.arguments, "single_cls")
    }
}

pub fn is_yaml(path: &Path) -> bool {
    ["yaml", "yml"].contains(&paths::extension(path).as_str())
}

/// The one YAML nearest the top of a folder, or of several the one that is named after the folder.
pub fn yaml_in(folder: &Path) -> Option<PathBuf> {
    let mut found: Vec<_> = list::nearby_files(folder, YAML_DEPTH).into_iter().filter(|file| is_yaml(file)).collect();
    let depth = found.first()?.components().count();
    found.retain(|file| file.components().count() == depth);

    if found.len() > 1 {
        found.retain(|file| paths::stem(file) == paths::stem(folder));
    }
    found.pop().map(|file| paths::relative(&file))
}
