//! Resolves a detectron2 config from YAML, a script, or both, in the order that they apply.

mod replay;

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::{Arc, OnceLock};

use self::replay::Replay;
use super::trainings::{self, Training};
use super::{lazy, registered, scripts};
use crate::config::python::{self, Event, Script};
use crate::config::rewrites::Write;
use crate::config::{Call, ConfigFile, Node, Origin, yaml};
use crate::finding::{Finding, Slot, Span};
use crate::frameworks::shared::yacs;
use crate::plan::{ClassCount, Plan, Setting};
use crate::project::{Described, Override, Project};
use crate::util::paths;

/// The sections in which two trainings may differ to any effect on the verdict.
const DECIDING_KEYS: [&str; 4] = ["MODEL", "DATASETS", "INPUT", "DATALOADER"];

pub struct Setup {
    pub config: Node,
    /// Whether the project may declare config keys of its own.
    pub may_add_keys: bool,
    /// Whether everything merged into the config was read, so that an absent key is at its default.
    whole: bool,
    /// The user's YAML file, where a missing key can be added.
    file: Option<PathBuf>,
    /// Else the script's last assignment to the config, beside which one can.
    last_assignment: Option<Statement>,
    pub script: Option<Rc<Script>>,
    /// The call that builds the model, if the script has one.
    pub builder: Option<Arc<Call>>,
    /// How many of the script's events come before that.
    order: usize,
    /// The project's other scripts that register datasets, which are only looked for if a name needs them.
    others: OnceLock<Vec<Script>>,
}

/// A line of a script that sets a key of the config.
struct Statement {
    origin: Origin,
    key: String,
}

impl Setup {
    /// One for each time that the script trains with other settings or datasets.
    pub fn each(project: &Project, plan: &mut Plan) -> Described<Vec<Self>> {
        let target = project.config()?;
        let file = (!python::is_code(target)).then_some(target);
        let script = scripts::training_script(project, target, plan)?.map(Rc::new);

        let Some(script) = script.clone().filter(|script| script.calls().any(|call| call.makes_yacs_config())) else {
            return match file {
                Some(_) => Ok(vec![Self::read(project, file, script, None, plan)]),
                None => Err(no_config_object(target).into()),
            };
        };

        let mut setups: Vec<Self> = Vec::new();
        for training in trainings::all(&script, plan) {
            let setup = Self::read(project, file, Some(script.clone()), Some(&training), plan);
            if !setups.iter().any(|earlier| setup.repeats(earlier)) {
                setups.push(setup);
            }
        }
        Ok(setups)
    }

    /// A sweep trains many times on the same labels. Between two folds, a name may be registered anew.
    fn repeats(&self, earlier: &Self) -> bool {
        let facts = |setup: &Self| {
            let registrations = python::calls(setup.events()).filter(|call| registered::is_registration(call));
            (registrations.count(), setup.builder.as_ref().map(|builder| builder.name.clone()))
        };
        facts(self) == facts(earlier) && self.config.is_alike_at(&earlier.config, &DECIDING_KEYS)
    }

    fn read(
        project: &Project,
        file: Option<&Path>,
        script: Option<Rc<Script>>,
        training: Option<&Training>,
        plan: &mut Plan,
    ) -> Self {
        let mut setup = Self::empty();
        let mut overrides = yacs::overrides(project, plan);
        if let (Some(script), Some(Training { config, builder, order })) = (&script, training) {
            Replay { setup: &mut setup, project, script, given: file, overrides: &mut overrides, merges: 0 }
                .run(config, *order, plan);
            (setup.builder, setup.order) = (builder.clone(), *order);
        }
        setup.script = script;

        // The file that the user named counts even if no script was seen to load it.
        if let Some(file) = file
            && setup.file.is_none()
        {
            setup.merge_file(file, plan);
        }

        if lazy::is_dump(&setup.config) {
            Override::apply_all(project.overrides(project.launch.assignments(), yaml::argument), &mut setup.config);
            setup.config = lazy::translated(&setup.config);
            setup.whole = false;
        } else {
            Override::apply_all(overrides, &mut setup.config);
        }
        setup
    }

    fn empty() -> Self {
        Self {
            config: Node::empty_map(),
            may_add_keys: false,
            whole: true,
            file: None,
            last_assignment: None,
            script: None,
            builder: None,
            order: usize::MAX,
            others: OnceLock::new(),
        }
    }

    fn merge_file(&mut self, file: &Path, plan: &mut Plan) {
        let loaded = yacs::load(file, plan);
        self.config.merge(loaded.config);
        self.whole &= loaded.whole;
        self.file = Some(file.to_owned());
    }

    pub fn class_count(&self, project: &Project, key: &str, default: i64, plan: &mut Plan) -> Option<ClassCount> {
        let default = self.whole.then(|| ClassCount::new(default, self.absent(key)));
        let mut count = project.class_count(key, self.config.get(key), default, plan)?;

        // A value from the model zoo is overridden, not edited.
        let is_from_zoo = count.setting.origin.path().is_some() && self.file.is_none() && !self.assigns(key);
        if is_from_zoo && count.setting.slot.is_none() {
            count.setting.slot = self.absent(key).slot;
        }
        Some(count)
    }

    fn assigns(&self, key: &str) -> bool {
        let Some(script) = &self.script else { return false };
        script.events.iter().any(|event| matches!(event, Event::Assign { path, .. } if path == key))
    }

    /// yacs checks the keys and types that it merges, but not those that a script assigns.
    pub fn is_assigned(&self, key: &str, node: &Node) -> bool {
        let assigns_it = |event: &Event| matches!(event, Event::Assign { path, value, .. } if path == key && value.origin == node.origin);
        self.events().iter().any(assigns_it)
    }

    /// A key at its default, with the place where a repair would set it.
    pub fn absent(&self, key: &str) -> Setting {
        if let Some(file) = &self.file {
            return Setting::absent_from_yaml(key, file);
        }

        let slot = self.last_assignment.as_ref().and_then(|statement| statement.line_before(key));
        Setting { slot, ..Setting::default_of(key) }
    }

    /// What the script has done by the time that it builds the model.
    pub fn events(&self) -> &[Event] {
        self.script.as_ref().map_or(&[], |script| &script.events[..self.order.min(script.events.len())])
    }

    pub fn writes(&self) -> &[Write] {
        let script_and_builder = self.script.as_ref().zip(self.builder.as_ref());
        script_and_builder.map_or(&[], |(script, builder)| script.writes_before(builder))
    }

    /// The script's calls, the latest first, and then those of the project's other files that register datasets.
    pub fn calls<'s>(&'s self, project: &'s Project) -> impl Iterator<Item = (&'s Script, &'s Arc<Call>)> {
        let own = self.script.as_deref().into_iter().flat_map(|script| {
            // A test set need only be registered before it is evaluated.
            let later = python::calls(&script.events[self.events().len()..]);
            python::calls(self.events()).rev().chain(later).map(move |call| (script, call))
        });

        let others = std::iter::once_with(move || self.others.get_or_init(|| scripts::registering_datasets(project)));
        own.chain(others.flatten().flat_map(|script| script.calls().map(move |call| (script, call))))
    }
}

impl Statement {
    /// A new line like this one that sets `key`, placed before it.
    fn line_before(&self, key: &str) -> Option<Slot> {
        let Origin::File { path, span, .. } = &self.origin else { return None };
        let file = ConfigFile::read(path).ok().filter(|file| file.cells.is_none())?;
        let (start, _) = file.text.char_indices().find(|(at, _)| file.offset(*at) == span.start)?;

        let line_start = file.text[..start].rfind('\n').map_or(0, |at| at + 1);
        let indent = &file.text[line_start..start];
        let (variable, _) = file.text[start..].split_once(&format!(".{}", self.key))?;
        // Only a plain assignment on a line of its own can be copied.
        if !indent.trim().is_empty() || variable.contains(char::is_whitespace) {
            return None;
        }

        Some(Slot {
            path: path.to_path_buf(),
            span: Span::at(span.start),
            before: format!("{variable}.{key} = "),
            after: format!("{}{indent}", file.line_ending()),
        })
    }
}

fn no_config_object(script: &Path) -> Finding {
    let help = "check the config.yaml that a run writes to its output folder; a LazyConfig cannot be read without \
        running it";
    Finding::unresolved(format!("no get_cfg() config was found in {}", paths::shown(script)), help)
}
