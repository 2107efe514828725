//! mmengine's config rules: `_base_`, `_delete_` and `--cfg-options`.

use std::path::{Path, PathBuf};

use crate::config::includes::Chain;
use crate::config::python::{self, Dialect};
use crate::config::{Node, Origin, Value, json, yaml};
use crate::finding::{Finding, Problem};
use crate::plan::crash;
use crate::project::{Project, installed};
use crate::util::paths;

/// A file merged over its bases. Each is evaluated alone, so a variable in one never changes another.
/// What mmengine would refuse goes to `refusals`, and is merged all the same so that the labels are still checked.
pub fn load(path: &Path, packages: &[PathBuf], chain: &mut Chain, refusals: &mut Vec<Finding>) -> Node {
    let loaded = chain.enter(path, |chain| {
        let mut bases = |names: &Node| {
            let mut merged = Node::empty_map();
            for name in names.one_or_many() {
                match name.text().and_then(|name| base_path(path, name, packages)) {
                    Some(base) => {
                        let base = load(&base, packages, chain, refusals);
                        refusals.extend(shared_key(&merged, &base).map(|finding| finding.at(name.origin.place())));
                        merge(&mut merged, base, &mut Vec::new());
                    }
                    None => chain.problems.push(Problem::new(
                        path,
                        format!("its base {} was not found; is that package installed?", name.text().unwrap_or("file")),
                    )),
                }
            }
            merged
        };
        let (mut own, inherited) = match paths::extension(path).as_str() {
            "py" => {
                let mut own = python::read(path, Dialect::Inheriting(&mut bases))?.globals;
                let inherited = own.remove("_base_");
                (own, inherited)
            }
            other => {
                let mut own = if other == "json" { json::read(path)? } else { yaml::read(path)? };
                let inherited = own.remove("_base_").map(|names| bases(&names));
                (own, inherited)
            }
        };
        if let Some(mut merged) = inherited {
            merge(&mut merged, own, refusals);
            own = merged;
        }
        Ok(own)
    });
    loaded.unwrap_or_else(Node::empty_map)
}

fn base_path(from: &Path, name: &str, packages: &[PathBuf]) -> Option<PathBuf> {
    let Some((package, file)) = name.split_once("::") else {
        return Some(paths::folder_of(from).join(paths::written(name)));
    };
    packages.iter().map(|folder| folder.join(package).join(".mim/configs").join(file)).find(|path| path.is_file())
}

/// An unknown value may be a module or a function, which mmengine leaves out.
fn shared_key(earlier: &Node, later: &Node) -> Option<Finding> {
    let (key, nodes) = later.map()?.iter().filter(|(key, _)| !key.starts_with("__")).find_map(|(key, node)| {
        Some((key, [earlier.map()?.get(key)?, node])).filter(|(_, nodes)| !nodes.iter().any(|node| node.is_unknown()))
    })?;
    let finding =
        Finding::invalid(format!("two bases both set {key}"), crash("loading the config stops with a KeyError"));
    let places = nodes.into_iter().filter_map(|node| Some(node.origin.place()?.noted(format!("{key} is set here"))));
    Some(finding.related(places).help("leave one of them out of _base_, and put what you need from it in this file"))
}

fn merge(base: &mut Node, mut later: Node, refusals: &mut Vec<Finding>) {
    let deletes = later.remove("_delete_").is_some_and(|flag| flag.truth() == Some(true));
    let is_inherited = !base.is_unknown() && base.origin != Origin::Default;
    match (&mut base.value, &mut later.value) {
        (Value::Map(map), Value::Map(entries)) if !deletes => {
            for (key, node) in std::mem::take(entries) {
                merge(map.entry(key).or_insert_with(|| Node::new(Value::Null, Origin::Default)), node, refusals);
            }
        }
        (Value::Unknown, Value::Map(_)) if !deletes => {}
        (_, Value::Map(_)) if !deletes && is_inherited => {
            let finding = Finding::invalid(
                "a dict overrides an inherited value that is not a dict",
                crash("loading the config stops with a TypeError"),
            );
            let inherited = base.origin.place().map(|place| place.noted("the inherited value"));
            let help = if base.list().is_some() {
                "give the whole list, or add _delete_=True to the dict"
            } else {
                "add _delete_=True to the dict"
            };
            refusals.push(finding.at(later.origin.place()).related(inherited).help(help));
            base.replace(later);
        }
        _ => base.replace(later),
    }
}

pub fn resolve(project: &Project, path: &Path, chain: &mut Chain, refusals: &mut Vec<Finding>) -> Node {
    let mut config = load(path, &installed::site_packages(project), chain, refusals);
    for (key, value) in project.overrides(project.launch.assignments_after(&["--cfg-options"]), option) {
        config.set(&key, value);
    }
    config
}

/// A value of `--cfg-options`: commas make a list, and what is not a literal is a string.
fn option(text: &str, origin: &Origin) -> Node {
    let text = text.trim_matches(['\'', '"']).replace(' ', "");
    let bare = text.strip_prefix(['[', '(']).and_then(|rest| rest.strip_suffix([']', ')']));
    let value = match (text.to_lowercase().as_str(), bare) {
        _ if let Some(value) = python::literal(&text) => value,
        ("true", _) => Value::Bool(true),
        ("false", _) => Value::Bool(false),
        (_, None) if !text.contains(',') => Value::Str(text.clone()),
        _ if bare.unwrap_or(&text).contains(['[', '(']) => Value::Unknown,
        _ => Value::List(
            bare.unwrap_or(&text).split(',').filter(|item| !item.is_empty()).map(|item| option(item, origin)).collect(),
        ),
    };
    Node::new(value, Origin::Default).with_origin(origin)
}
