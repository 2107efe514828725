//! What an `Exp` holds once it is made, and what its own methods build.

use std::path::Path;
use std::sync::Arc;

use super::KEY;
use crate::config::python::{self, Dialect, Script};
use crate::config::{Call, ConfigFile, Node, Origin, Value};
use crate::finding::Finding;
use crate::project::launch::Assignment;
use crate::project::{CHECK_ALONE, Described, Override, Project};
use crate::util::paths;

const CLASS: &str = "Exp";
/// Users often edit the base class in their clone.
const BASE_FILE: &str = "yolox/exp/yolox_base.py";
/// The attributes that bear on the labels.
const KEYS: [&str; 4] = [KEY, "data_dir", "train_ann", "val_ann"];

/// What the trainer calls, in releases old and new. Each line starts with a call that marks its place.
const TRAINER: &str = "exp.get_model()
begin('train'); exp.get_dataset(cache=False); exp.get_data_loader(1, False)
begin('val'); exp.get_eval_dataset(); exp.get_eval_loader(1, False)";

pub struct Experiment {
    pub script: Script,
    instance: Arc<Call>,
    /// Those of `KEYS` that are set, by the base class, the file or the launch line.
    settings: Node,
}

impl Experiment {
    pub fn read(project: &Project) -> Described<Self> {
        let file = project.config()?;
        let overrides = project.overrides(launched(project), parse);

        let mut code = format!("exp = {CLASS}()\n");
        for Override { key, value } in overrides.iter().filter(|given| KEYS.contains(&given.key.as_str())) {
            let literal = value.text().map(|text| serde_json::Value::from(text).to_string());
            code += &format!("exp.{key} = {}\n", literal.or(value.spelled()).unwrap_or_else(|| "unknown".to_owned()));
        }
        let script = evaluate(file, &(code + TRAINER))?;

        let is_stock = |base: &String| base.starts_with("yolox.exp") && base.ends_with(".Exp");
        let instance =
            made_in(&script).filter(|made| script.class_of(made).is_some_and(|class| class.bases.iter().any(is_stock)));
        let Some(instance) = instance.cloned() else {
            let message = format!("{} has no class Exp that derives from YOLOX's own", paths::shown(file));
            return Err(Finding::unresolved(message, CHECK_ALONE).into());
        };

        let mut settings = Node::empty_map();
        if let Ok(base) = evaluate(&project.path(BASE_FILE), &format!("exp = {CLASS}()")) {
            take_settings(&base, &mut settings);
        }
        // Read without the overrides, whose lines are in no file.
        take_settings(&evaluate(file, &format!("exp = {CLASS}()"))?, &mut settings);
        Override::apply_all(overrides, &mut settings);
        Ok(Self { script, instance, settings })
    }

    pub fn setting(&self, key: &str) -> Option<&Node> {
        self.settings.given(key)
    }

    /// An argument of a call, where `self.KEY` that the file leaves alone is the base class's.
    pub fn resolved<'a>(&'a self, argument: &'a Node) -> Option<&'a Node> {
        match argument.part() {
            Some((owner, key)) if Arc::ptr_eq(owner, &self.instance) && KEYS.contains(&key) => self.setting(key),
            _ => Some(argument).filter(|node| !matches!(node.value, Value::Null)),
        }
    }

    /// `num_classes`, unless the file's own `get_model` gives the head another number.
    pub fn head_size(&self) -> Option<&Node> {
        let head = self.script.calls().rfind(|call| call.short_name() == "YOLOXHead");
        let stated = self.setting(KEY);

        match head.and_then(|head| head.arg(0, KEY)).and_then(|size| self.resolved(size)) {
            Some(size) if size.int() != stated.and_then(Node::int) => Some(size),
            _ => stated,
        }
    }

    /// The calls of the file's own methods for a split, or `None` if it leaves that to the base class.
    pub fn built_for(&self, split: &str) -> Option<Vec<&Arc<Call>>> {
        let methods =
            if split == "train" { ["get_dataset", "get_data_loader"] } else { ["get_eval_dataset", "get_eval_loader"] };
        let class = self.script.class_of(&self.instance)?;
        if !class.methods.iter().any(|method| methods.contains(&method.as_str())) {
            return None;
        }

        let begins = |call: &Arc<Call>| call.name == "begin" && call.args.first().and_then(Node::text) == Some(split);
        let after = self.script.calls().skip_while(|call| !begins(call)).skip(1);
        Some(after.take_while(|call| call.name != "begin").collect())
    }
}

fn evaluate(file: &Path, code: &str) -> Described<Script> {
    Ok(python::evaluate(ConfigFile::read(file)?.followed_by(code), Dialect::Program(&[]))?)
}

fn made_in(script: &Script) -> Option<&Arc<Call>> {
    script.globals.get("exp")?.call()
}

fn take_settings(script: &Script, settings: &mut Node) {
    let Some(instance) = made_in(script) else { return };

    for (key, value) in python::assignments(&script.events, instance).filter(|(key, _)| KEYS.contains(key)) {
        settings.set(key, value.clone());
    }
}

/// The launch line ends with `KEY VALUE` pairs.
fn launched(project: &Project) -> Vec<Assignment> {
    let pairs = project.launch.args.windows(2).filter(|pair| KEYS.contains(&pair[0].as_str()));
    pairs.map(|pair| Assignment::new(&pair[0], &pair[1])).collect()
}

fn parse(text: &str, origin: &Origin) -> Node {
    Node::new(text.parse().map_or_else(|_| Value::Str(text.to_owned()), Value::Int), origin.clone())
}
