//! Resolves a detectron2 config from YAML, a script, or both, in the order that they apply.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use crate::config::python::{self, Dialect, Event, Script};
use crate::config::{Call, ConfigFile, Node, Origin, Value, yaml};
use crate::finding::{Finding, Slot, Span};
use crate::frameworks::shared::yacs;
use crate::plan::{Plan, Setting};
use crate::project::{Described, Project};
use crate::storage::list;
use crate::util::paths;

pub struct Setup {
    pub config: Node,
    /// Whether the project may declare config keys of its own.
    pub may_add_keys: bool,
    /// Whether everything merged into the config was read, so that an absent key is at its default.
    whole: bool,
    /// The user's YAML file, where a missing key can be added.
    file: Option<PathBuf>,
    /// Else the script's last assignment to the config, after which one can.
    last_assignment: Option<(Origin, String)>,
    script: Option<Script>,
    others: OnceLock<Vec<Script>>,
}

fn scripts_mentioning(project: &Project, signs: &[&str]) -> Vec<Script> {
    let files = list::nearby_files(project.root(), 4).into_iter().filter(|file| paths::extension(file) == "py");
    let outside_library = files
        .filter(|file| !paths::shown(file).contains("detectron2/data/") && !paths::name(file).starts_with("test_"));
    let texts = outside_library
        .take(3_000)
        .filter_map(|file| ConfigFile::read(&file).ok())
        .filter(|file| signs.iter().any(|sign| file.text.contains(sign)));
    texts.take(50).filter_map(|file| python::evaluate(file, Dialect::Program(&[])).ok()).collect()
}

impl Setup {
    pub fn read(project: &Project, plan: &mut Plan) -> Described<Self> {
        let target = project.config()?;
        let file = (paths::extension(target) != "py").then_some(target);
        let launched = project
            .launch
            .script
            .as_deref()
            .filter(|script| script.ends_with(".py"))
            .map(|script| project.path(script))
            .filter(|script| script.is_file());
        let script = match (file, launched) {
            (None, _) => Some(python::read(target, Dialect::Program(&project.launch.args))?),
            (Some(_), Some(script)) => Some(python::read(&script, Dialect::Program(&project.launch.args))?),
            (Some(file), None) => script_that_loads(project, file, plan),
        };
        let mut setup = Self {
            config: Node::empty_map(),
            may_add_keys: false,
            whole: true,
            file: None,
            last_assignment: None,
            script: None,
            others: OnceLock::new(),
        };
        let mut overrides = Some(yacs::overrides(project, plan));
        match (script.as_ref().and_then(|script| Some((script, config_object(script)?))), file) {
            (Some((script, object)), _) => setup.replay(project, script, &object, file, &mut overrides, plan),
            (None, Some(file)) => setup.merge_file(file, plan),
            (None, None) => {
                let help = "check the config.yaml that a run writes to its output folder; a LazyConfig cannot be read without running it";
                return Err(Box::new(Finding::unresolved(
                    format!("no get_cfg() config was found in {}", paths::shown(target)),
                    help,
                )));
            }
        }
        let lazy_overrides = project.overrides(
            project
                .launch
                .args
                .iter()
                .filter_map(|word| word.split_once('='))
                .map(|(key, value)| (key.to_owned(), value.to_owned()))
                .collect(),
            yaml::argument,
        );
        let is_lazy = setup.config.get("dataloader").is_some();
        (if is_lazy { lazy_overrides } else { overrides.unwrap_or_default() })
            .into_iter()
            .for_each(|(key, value)| setup.config.set(&key, value));
        if is_lazy {
            setup.config = from_lazy_dump(&setup.config);
            setup.whole = false;
        }
        setup.script = script;
        Ok(setup)
    }

    fn merge_file(&mut self, file: &Path, plan: &mut Plan) {
        let (config, whole) = yacs::load(file, plan);
        self.config.merge(config);
        self.whole &= whole;
        self.file = Some(file.to_owned());
    }

    fn replay(
        &mut self,
        project: &Project,
        script: &Script,
        object: &Arc<Call>,
        given: Option<&Path>,
        overrides: &mut Option<Vec<(String, Node)>>,
        plan: &mut Plan,
    ) {
        if let Some(name) = object.args.first().and_then(Node::text) {
            self.config.merge(zoo_config(name, &object.origin));
        }
        for event in &script.events {
            match event {
                Event::Assign { object: target, path, value, statement } if Arc::ptr_eq(target, object) => {
                    self.config.set(path, value.clone());
                    self.may_add_keys |= path == "MODEL.NUM_CLASSES";
                    self.last_assignment = Some((statement.clone(), path.clone()))
                        .filter(|_| !value.is_unknown())
                        .or(self.last_assignment.take());
                }
                Event::Call(call) if call.is_method_of(object) && call.name == "merge_from_file" => {
                    let argument = call.args.first();
                    let zoo = argument.and_then(Node::call).and_then(|call| call.args.first()?.text());
                    match (argument.and_then(Node::text), zoo, given) {
                        (Some(file), ..) if given.is_none() || project.launch.script.is_none() => {
                            self.merge_file(&project.path(file), plan)
                        }
                        (_, Some(name), _) => self.config.merge(zoo_config(name, &call.origin)),
                        (.., Some(given)) => self.merge_file(given, plan),
                        _ => {
                            self.whole = false;
                            plan.faults.push(
                                Finding::unresolved(
                                    "the config file that the script loads is not known",
                                    "check that file, or give the whole launch line after --",
                                )
                                .at(call.origin.place()),
                            );
                        }
                    }
                }
                Event::Call(call) if call.is_method_of(object) && call.name == "merge_from_list" => {
                    let written = call
                        .args
                        .first()
                        .and_then(Node::list)
                        .filter(|items| items.iter().any(|item| item.origin.path().is_some()));
                    let pairs = written.map(|items| {
                        items
                            .chunks_exact(2)
                            .filter_map(|pair| Some((pair[0].text()?.to_owned(), pair[1].clone())))
                            .collect()
                    });
                    pairs
                        .or_else(|| overrides.take())
                        .into_iter()
                        .flatten()
                        .for_each(|(key, value)| self.config.set(&key, value));
                }
                Event::Call(call) => {
                    self.may_add_keys |= call.short_name().starts_with("add_") && call.short_name().ends_with("config")
                        || call.name == "set_new_allowed"
                }
                Event::Assign { .. } => {}
            }
        }
        if let Some(given) = given.filter(|_| self.file.is_none()) {
            self.merge_file(given, plan);
        }
    }

    pub fn class_count(&self, project: &Project, key: &str, default: i64, plan: &mut Plan) -> Option<(i64, Setting)> {
        let (size, mut setting) =
            project.class_count(key, self.config.get(key), self.whole.then(|| (default, self.absent(key))), plan)?;
        // A value from the model zoo is overridden, not edited.
        if setting.slot.is_none() && setting.origin.path().is_some() && self.file.is_none() && !self.assigns(key) {
            setting.slot = self.absent(key).slot;
        }
        Some((size, setting))
    }

    fn assigns(&self, key: &str) -> bool {
        self.script
            .iter()
            .flat_map(|script| &script.events)
            .any(|event| matches!(event, Event::Assign { path, .. } if path == key))
    }

    /// A key at its default, with the place where a repair would set it.
    pub fn absent(&self, key: &str) -> Setting {
        match &self.file {
            Some(file) => yacs::absent(key, file),
            None => Setting {
                slot: self
                    .last_assignment
                    .as_ref()
                    .and_then(|(statement, path)| assignment_before(statement, path, key)),
                ..Setting::default_of(key)
            },
        }
    }

    /// The calls of the script, and then those of the project's other files that register datasets.
    pub fn calls<'s>(&'s self, project: &'s Project) -> impl Iterator<Item = &'s Arc<Call>> {
        let others = std::iter::once_with(move || {
            self.others.get_or_init(|| {
                scripts_mentioning(
                    project,
                    &["register_coco", "DatasetCatalog.register", "register_pascal_voc", "register_lvis"],
                )
            })
        });
        self.script.iter().chain(others.flatten()).flat_map(Script::calls)
    }
}

/// The one script of the project that merges this very file, since what it assigns afterwards wins.
fn script_that_loads(project: &Project, file: &Path, plan: &mut Plan) -> Option<Script> {
    let loads = |call: &Arc<Call>| {
        call.name == "merge_from_file"
            && call.args.first().and_then(Node::text).is_some_and(|text| paths::same(&project.path(text), file))
    };
    let trains = |script: &Script| {
        script
            .calls()
            .any(|call| call.short_name().contains("Trainer") || call.short_name() == "build_detection_train_loader")
    };
    let mut scripts = scripts_mentioning(project, &[&paths::name(file)])
        .into_iter()
        .filter(|script| script.calls().any(loads) && trains(script));
    let script = scripts.next().filter(|_| scripts.next().is_none())?;
    plan.note(format!("applied what {} sets, since it loads this config", paths::shown(&script.files[0])));
    Some(script)
}

/// The config that is given to a trainer, else the first one made.
fn config_object(script: &Script) -> Option<Arc<Call>> {
    let is_config = |call: &&Arc<Call>| call.short_name() == "get_cfg" || call.name.ends_with("model_zoo.get_config");
    let trained = script
        .calls()
        .filter(|call| call.short_name().ends_with("Trainer"))
        .filter_map(|call| call.arg(0, "cfg")?.call());
    trained.chain(script.calls()).find(is_config).cloned()
}

/// A new line like the given assignment, placed before it.
fn assignment_before(statement: &Origin, path: &str, key: &str) -> Option<Slot> {
    let Origin::File { path: file, span, .. } = statement else { return None };
    let source = ConfigFile::read(file).ok()?;
    let (start, _) = source.text.char_indices().find(|(at, _)| source.offset(*at) == span.start)?;
    let indent = &source.text[source.text[..start].rfind('\n').map_or(0, |at| at + 1)..start];
    let variable = source.text[start..].split_once(&format!(".{path}"))?.0;
    let slot = Slot {
        path: file.to_path_buf(),
        span: Span::at(span.start),
        before: format!("{variable}.{key} = "),
        after: format!("{}{indent}", source.line_ending()),
    };
    (indent.trim().is_empty() && !variable.contains(char::is_whitespace)).then_some(slot)
}

/// What a model zoo config sets, as far as its name tells.
fn zoo_config(name: &str, origin: &Origin) -> Node {
    let has = |part: &str| name.to_lowercase().contains(part);
    let architectures = [
        ("retinanet", "RetinaNet"),
        ("panoptic", "PanopticFPN"),
        ("/rpn_", "ProposalNetwork"),
        ("semantic", "SemanticSegmentor"),
    ];
    let families = [
        ("keypoint", 1, "keypoints_coco_2017_train"),
        ("cityscapes", 8, "cityscapes_fine_instance_seg_train"),
        ("pascalvoc", 20, "voc_2007_trainval"),
        ("lvisv1", 1203, "lvis_v1_train"),
        ("lvisv0.5", 1230, "lvis_v0.5_train"),
    ];
    let family = families.into_iter().find(|(part, ..)| has(part));
    let stock = if has("panoptic") { "coco_2017_train_panoptic_separated" } else { "coco_2017_train" };
    let datasets = |name: &str| Value::List(vec![Node::new(Value::Str(name.to_owned()), origin.clone())]);
    let train = family.map_or(stock, |(.., dataset)| dataset);
    let settings = [
        (
            "MODEL.META_ARCHITECTURE",
            architectures.into_iter().find(|(part, _)| has(part)).map(|(_, name)| Value::Str(name.to_owned())),
        ),
        (super::ROI, family.map(|(_, count, _)| Value::Int(count))),
        ("MODEL.MASK_ON", Some(Value::Bool(has("mask_rcnn") || has("panoptic")))),
        ("MODEL.KEYPOINT_ON", Some(Value::Bool(has("keypoint")))),
        ("DATASETS.TRAIN", Some(datasets(train))),
    ];
    let mut config = Node::empty_map();
    for (key, value) in settings {
        value.into_iter().for_each(|value| config.set(key, Node::new(value, origin.clone())));
    }
    config
}

/// The YAML that a LazyConfig run dumps, under the keys of an ordinary config.
fn from_lazy_dump(dump: &Node) -> Node {
    let mut config = Node::empty_map();
    let moves = [
        ("model.roi_heads.num_classes", super::ROI),
        ("model.num_classes", super::RETINANET),
        ("model.sem_seg_head.num_classes", super::SEMANTIC),
        ("model.sem_seg_head.ignore_value", "MODEL.SEM_SEG_HEAD.IGNORE_VALUE"),
        ("dataloader.train.mapper.use_instance_mask", "MODEL.MASK_ON"),
        ("dataloader.train.mapper.use_keypoint", "MODEL.KEYPOINT_ON"),
        ("dataloader.train.dataset.names", "DATASETS.TRAIN"),
        ("dataloader.test.dataset.names", "DATASETS.TEST"),
    ];
    for (from, to) in moves {
        let Some(mut node) = dump.get(from).cloned() else { continue };
        if to.starts_with("DATASETS") {
            node = Node::new(Value::List(node.one_or_many().to_vec()), node.origin);
        } else if node.text().is_some() {
            node.value = Value::Unknown;
        }
        config.set(to, node);
    }
    let architecture = match (dump.get("model.roi_heads"), dump.get("model.sem_seg_head")) {
        (Some(_), Some(_)) => "PanopticFPN",
        (Some(_), None) => "GeneralizedRCNN",
        (None, Some(_)) => "SemanticSegmentor",
        (None, None) => "RetinaNet",
    };
    config.set("MODEL.META_ARCHITECTURE", Node::new(Value::Str(architecture.to_owned()), Origin::Default));
    config
}
