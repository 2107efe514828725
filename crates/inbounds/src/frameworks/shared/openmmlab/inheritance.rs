//! mmengine's rules for `_base_` and `_delete_`.

use std::path::{Path, PathBuf};

use crate::config::includes::Chain;
use crate::config::python::{self, Dialect};
use crate::config::{Node, Origin, Value, json, rewrites, yaml};
use crate::finding::{Finding, Problem};
use crate::plan::crash;
use crate::util::paths;

const BASE: &str = "_base_";

/// A file merged over its bases. Each is evaluated alone, so a variable in one never changes another.
///
/// What mmengine would refuse goes to `refusals`, and is merged all the same so that the labels are still checked.
pub fn load(path: &Path, packages: &[PathBuf], chain: &mut Chain, refusals: &mut Vec<Finding>) -> Node {
    let loaded = chain.enter(path, |chain| Reader { path, packages, chain, refusals }.read());
    loaded.unwrap_or_else(Node::empty_map)
}

/// Reads one file of a chain.
struct Reader<'a> {
    path: &'a Path,
    /// Where a base such as `mmdet::...` is looked for.
    packages: &'a [PathBuf],
    chain: &'a mut Chain,
    refusals: &'a mut Vec<Finding>,
}

impl Reader<'_> {
    fn read(mut self) -> Result<Node, Problem> {
        let path = self.path;
        let extension = paths::extension(path);

        // What `cfg.dump` saves has its bases merged in already.
        if let Some(dumped) = rewrites::latest(path).filter(|write| write.contents.map().is_some() && extension == "py")
        {
            return dumped.tree();
        }

        let mut own = match extension.as_str() {
            "py" => python::read(path, Dialect::Inheriting(&mut |names| self.bases(names)))?.globals,
            "json" => json::read(path)?,
            _ => yaml::read(path)?,
        };
        let Some(base) = own.remove(BASE) else { return Ok(own) };

        // Python can use and change what it inherits, so there the bases have taken the place of their names.
        let mut merged = if extension == "py" { base } else { self.bases(&base) };
        merge(&mut merged, own, self.refusals);
        Ok(merged)
    }

    fn bases(&mut self, names: &Node) -> Node {
        let mut merged = Node::empty_map();
        for name in names.one_or_many() {
            let Some(file) = name.text().and_then(|name| self.base_path(name)) else {
                let cause =
                    format!("its base {} was not found; is that package installed?", name.text().unwrap_or("file"));
                self.chain.problems.push(Problem::new(self.path, cause));
                continue;
            };

            let base = load(&file, self.packages, self.chain, self.refusals);
            if let Some(finding) = shared_key(&merged, &base) {
                self.refusals.push(finding.at(name.origin.place()));
            }
            // Any clash between them is a shared key, which has just been reported.
            merge(&mut merged, base, &mut Vec::new());
        }
        merged
    }

    fn base_path(&self, name: &str) -> Option<PathBuf> {
        let Some((package, file)) = name.split_once("::") else {
            return Some(paths::folder_of(self.path).join(paths::written(name)));
        };

        let mut candidates = self.packages.iter().map(|folder| folder.join(package).join(".mim/configs").join(file));
        candidates.find(|path| path.is_file())
    }
}

fn shared_key(earlier: &Node, later: &Node) -> Option<Finding> {
    let earlier = earlier.map()?;

    for (key, second) in later.map()? {
        let Some(first) = earlier.get(key) else { continue };
        // An unknown value may be a module or a function, which mmengine leaves out.
        if key.starts_with("__") || first.is_unknown() || second.is_unknown() {
            continue;
        }

        let places = [first, second].into_iter().filter_map(|node| node.origin.place());
        let outcome = crash("loading the config stops with a KeyError");
        let finding = Finding::invalid(format!("two bases both set {key}"), outcome)
            .related(places.map(|place| place.noted(format!("{key} is set here"))))
            .help("leave one of them out of _base_, and put what you need from it in this file");
        return Some(finding);
    }
    None
}

fn merge(base: &mut Node, mut later: Node, refusals: &mut Vec<Finding>) {
    let deletes = later.remove("_delete_").is_some_and(|flag| flag.truth() == Some(true));
    if deletes {
        base.replace(later);
        return;
    }

    let is_inherited = !base.is_unknown() && base.origin != Origin::Default;
    match (&mut base.value, &mut later.value) {
        (Value::Map(map), Value::Map(entries)) => {
            for (key, node) in std::mem::take(entries) {
                merge(map.entry(key).or_insert_with(|| Node::new(Value::Null, Origin::Default)), node, refusals);
            }
        }
        // The dict may be only a part of the result, so that stays unknown.
        (Value::Unknown, Value::Map(_)) => {}
        (_, Value::Map(_)) if is_inherited => {
            refusals.push(dict_over_other(base, &later));
            base.replace(later);
        }
        _ => base.replace(later),
    }
}

fn dict_over_other(inherited: &Node, dict: &Node) -> Finding {
    let help = if inherited.list().is_some() {
        "give the whole list, or add _delete_=True to the dict"
    } else {
        "add _delete_=True to the dict"
    };

    let outcome = crash("loading the config stops with a TypeError");
    Finding::invalid("a dict overrides an inherited value that is not a dict", outcome)
        .at(dict.origin.place())
        .related(inherited.origin.place().map(|place| place.noted("the inherited value")))
        .help(help)
}
