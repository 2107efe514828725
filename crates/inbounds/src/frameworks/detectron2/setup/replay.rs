//! Does to a config what a script does to its `cfg`.

use std::path::Path;
use std::sync::Arc;

use super::{Setup, Statement};
use crate::config::python::{CONFIG_COPY, Event, Script};
use crate::config::{Call, Node, Origin, Value, rewrites};
use crate::finding::Finding;
use crate::frameworks::detectron2::{heads, zoo};
use crate::frameworks::shared::yacs;
use crate::plan::Plan;
use crate::project::{Override, Project, unfollowed_write};

/// Each config that is merged in is replayed from its start, and may have merged others.
const MOST_MERGES: usize = 20;
const COUNTS: [&str; 3] = [heads::ROI, heads::RETINANET, heads::SEMANTIC];

pub struct Replay<'a> {
    pub setup: &'a mut Setup,
    pub project: &'a Project<'a>,
    pub script: &'a Script,
    /// The YAML file that the user named.
    pub given: Option<&'a Path>,
    /// The launch line's. They are taken from here if the script merges them itself.
    pub overrides: &'a mut Vec<Override>,
    /// How many other configs have been merged in.
    pub merges: usize,
}

impl Replay<'_> {
    /// `object` is the call that made the config, and `until` how many of the script's events count.
    pub fn run(&mut self, object: &Arc<Call>, until: usize, plan: &mut Plan) {
        if let Some(original) = object.receiver.as_ref().filter(|_| object.name == CONFIG_COPY) {
            self.run(original, object.order, plan);
        } else if let Some(name) = first_text(object) {
            self.setup.config.merge(zoo::config(name, &object.origin));
        }

        for event in self.script.events.iter().take(until) {
            match event {
                Event::Assign { object: target, path, value, statement } if Arc::ptr_eq(target, object) => {
                    self.assign(path, value, statement);
                }
                Event::Assign { .. } => {}
                Event::Call(call) => {
                    self.setup.may_add_keys |= declares_keys(call);
                    if call.is_method_of(object) {
                        self.apply(call, plan);
                    }
                }
            }
        }
    }

    /// A method of the config, or of one of its sections.
    fn apply(&mut self, call: &Call, plan: &mut Plan) {
        let (section, method) = call.name.rsplit_once('.').unwrap_or(("", &call.name));

        match (section, method) {
            ("", "merge_from_file") => {
                let (writes, faults) = (self.script.writes_before(call), plan.faults.len());
                if let (_, Some(write)) = rewrites::after(writes, || self.merge_from_file(call, plan)) {
                    plan.faults.truncate(faults);
                    self.lose_track(unfollowed_write(&write), plan);
                }
            }
            (_, "merge_from_list") => self.merge_from_list(section, call),
            (_, "update" | "merge_from_other_cfg" | "merge_from_file") => self.merge_from_object(section, call, plan),
            _ => {}
        }
    }

    fn merge_from_object(&mut self, section: &str, call: &Call, plan: &mut Plan) {
        // Another whole config has every key, so nothing of this one is left.
        let other = call.args.first().and_then(Node::call).filter(|other| other.makes_yacs_config());
        if let Some(other) = other.filter(|_| section.is_empty() && self.merges < MOST_MERGES) {
            self.merges += 1;
            self.setup.config = Node::empty_map();
            return self.run(other, call.order, plan);
        }

        let entries = call.args.first().map_or(Some(&call.kwargs), Node::map);
        match entries.filter(|_| call.short_name() == "update" && !call.open) {
            Some(entries) => {
                entries.iter().for_each(|(key, value)| self.setup.config.set(&under(section, key), value.clone()))
            }
            None if section.starts_with("SOLVER") => {}
            None => self.lose_track(unknown_merge(call), plan),
        }
    }

    fn lose_track(&mut self, finding: Finding, plan: &mut Plan) {
        self.setup.whole = false;
        plan.faults.push(finding);
    }

    fn assign(&mut self, key: &str, value: &Node, statement: &Origin) {
        // What a call returns has no keys, so those of a section that it replaces would seem to be at their defaults.
        let holds_count = COUNTS.iter().any(|count| count.strip_prefix(key).is_some_and(|rest| rest.starts_with('.')));
        let is_opaque = holds_count && value.call().is_some();

        self.setup
            .config
            .set(key, if is_opaque { Node::new(Value::Unknown, statement.clone()) } else { value.clone() });
        self.setup.may_add_keys |= key == "MODEL.NUM_CLASSES";

        if !value.is_unknown() {
            self.setup.last_assignment = Some(Statement { origin: statement.clone(), key: key.to_owned() });
        }
    }

    fn merge_from_file(&mut self, call: &Call, plan: &mut Plan) {
        // A path in the script may be only its default, which a launch line with a config replaces.
        let is_replaced = self.given.is_some() && self.project.launch.script.is_some();
        let zoo_name = call.args.first().and_then(Node::call).and_then(|lookup| first_text(lookup));

        let file = call.args.first().and_then(|file| self.project.script_path(call, file));

        if !is_replaced && let Some(file) = file {
            match zoo::name_of_absent(&file) {
                Some(name) => {
                    plan.assume(format!("{name} is as the model zoo has it"));
                    self.setup.config.merge(zoo::config(&name, &call.origin));
                }
                None => self.setup.merge_file(&file, plan),
            }
        } else if let Some(name) = zoo_name {
            self.setup.config.merge(zoo::config(name, &call.origin));
        } else if let Some(given) = self.given {
            self.setup.merge_file(given, plan);
        } else {
            self.lose_track(unknown_file(call), plan);
        }
    }

    fn merge_from_list(&mut self, section: &str, call: &Call) {
        let items = call.args.first().and_then(Node::list).unwrap_or_default();

        // A list that is not written in the script is taken for the launch line's.
        if items.iter().all(|item| item.origin.path().is_none()) {
            Override::apply_all(std::mem::take(self.overrides), &mut self.setup.config);
            return;
        }

        for pair in items.chunks_exact(2) {
            if let Some(key) = pair[0].text() {
                let mut value = pair[1].clone();
                yacs::decode(&mut value);
                self.setup.config.set(&under(section, key), value);
            }
        }
    }
}

fn under(section: &str, key: &str) -> String {
    if section.is_empty() { key.to_owned() } else { format!("{section}.{key}") }
}

fn first_text(call: &Call) -> Option<&str> {
    call.args.first()?.text()
}

/// Projects add their keys with a function such as `add_pointrend_config`.
fn declares_keys(call: &Call) -> bool {
    let name = call.short_name();
    (name.starts_with("add_") && name.ends_with("config")) || call.name == "set_new_allowed"
}

fn unknown_file(call: &Call) -> Finding {
    let help = "check that file, or give the whole launch line after --";
    Finding::unresolved("the config file that the script loads is not known", help).at(call.origin.place())
}

fn unknown_merge(call: &Call) -> Finding {
    let help = "check the config.yaml that a run writes to its output folder, or rehearse the training command";
    Finding::unresolved("what the script merges into the config is not known", help).at(call.origin.place())
}
