//! The config system that detectron2, EntitySeg and TimeSformer share.

use std::path::Path;

use crate::config::includes::Chain;
use crate::config::{Node, Origin, Value, python, yaml};
use crate::finding::{Action, Finding, Remedy, Repair, Slot, Strategy};
use crate::plan::{Plan, Setting, crash, harmless};
use crate::project::{Project, is_whole};

/// A file merged over its bases, and whether all of them could be read.
pub fn load(path: &Path, plan: &mut Plan) -> (Node, bool) {
    let mut chain = Chain::default();
    let mut config = chain.yaml(path, &["_BASE_"]);
    config.walk_mut(&mut decode);
    warn_of_misspelling(&config, plan);
    (config, is_whole(&chain, plan))
}

/// Only a warning, because a project may declare keys of its own.
fn warn_of_misspelling(config: &Node, plan: &mut Plan) {
    let Value::Map(entries) = &config.value else { return };
    for (key, node) in entries {
        if (1..=2).contains(&strsim::levenshtein(&key.to_uppercase(), "NUM_CLASSES")) {
            let finding = Finding::invalid(
                format!("{key} does not set the class count"),
                harmless("the config refuses it at the start, unless your code declares this key"),
            );
            plan.faults.push(finding.at(node.origin.place()).help("spell it NUM_CLASSES"));
        }
        warn_of_misspelling(node, plan);
    }
}

/// Each string is tried as a Python literal.
fn decode(node: &mut Node) {
    let may_be_literal = |text: &&str| text.starts_with(|c: char| c.is_ascii_digit() || "([-'\"TFN.".contains(c));
    if let Some(value) = node.text().filter(may_be_literal).and_then(python::literal) {
        let inner = Node::new(value, Origin::Default).with_origin(&node.origin.clone().computed());
        node.value = inner.value;
    }
}

/// The `KEY VALUE` pairs that end the launch line, and then `--set`.
pub fn overrides(project: &Project, plan: &mut Plan) -> Vec<(String, Node)> {
    let is_key = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_uppercase())
            && word.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || "._".contains(c))
    };
    let (mut pairs, mut words) = (Vec::new(), project.launch.args.iter());
    while let Some(word) = words.next() {
        if let Some((key, value)) = word.split_once('=').filter(|(key, _)| is_key(key)) {
            let finding = Finding::invalid(
                format!("the override {word} is joined by ="),
                crash("the config refuses it at the start"),
            );
            plan.faults.push(finding.help(format!("write it as two words: {key} {value}")));
            pairs.push((key.to_owned(), value.to_owned()));
        } else if is_key(word) {
            pairs.extend(words.next().map(|value| (word.clone(), value.clone())));
        }
    }
    project.overrides(pairs, |text, origin| {
        let mut node = Node::new(Value::Str(text.to_owned()), origin.clone());
        decode(&mut node);
        node
    })
}

/// A key at its default, which a repair would add to `file`.
pub fn absent(key: &str, file: &Path) -> Setting {
    let slot = yaml::insertion(file, key).map(|(offset, before, after)| Slot {
        path: file.to_owned(),
        span: crate::finding::Span::at(offset),
        before,
        after,
    });
    Setting { slot, ..Setting::default_of(key) }
}

/// Moves the number `node`, written under the name `from`, to `key` in the same file. A value already there stays.
pub fn moving(from: &str, node: &Node, key: &str) -> Remedy {
    let actions = || {
        let Origin::File { path, span, .. } = &node.origin else { return None };
        let (span, value) = (yaml::entry(path, from, *span)?, node.int()?.to_string());
        let removal = Slot { path: path.to_path_buf(), span, before: String::new(), after: String::new() };
        let insertion = absent(key, path).slot.map(|slot| Action::Write(slot, value));
        Some(insertion.into_iter().chain([Action::Write(removal, String::new())]).collect())
    };
    Remedy::new(
        Strategy::Correct,
        format!("move it to {key}"),
        "that key sizes the head",
        actions().map_or(Repair::ByHand, Repair::Automatic),
    )
}
