//! YAML as PyYAML reads it: 1.1 scalars, merge keys, and the last of a repeated key.

use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;

use granit_parser::{Event, Parser, ScalarStyle, Tag};
use regex::Regex;

use super::{ConfigFile, Map, Node, Origin, Value, rewrites};
use crate::finding::{Problem, Span};
use crate::storage::input::Input;
use crate::util::limits;

pub fn read(path: &Path) -> Result<Node, Problem> {
    rewrites::latest(path).map_or_else(|| parse(&ConfigFile::stored(path)?), |write| write.tree())
}

/// Reads a value from a command line. What is not YAML stays a string.
pub fn argument(text: &str, origin: &Origin) -> Node {
    let parsed = parse(&ConfigFile::from_text(Path::new(""), text));
    parsed.unwrap_or_else(|_| Node::new(Value::Str(text.to_owned()), Origin::Default)).with_origin(origin)
}

/// A list or map whose end has not been reached.
struct Open {
    items: Vec<Node>,
    start: usize,
    anchor: usize,
    opaque: bool,
    values_before: usize,
    depth: usize,
}

/// A finished value with its size and depth, which an alias adds again each time it is used.
#[derive(Clone)]
struct Measured {
    node: Node,
    values: usize,
    depth: usize,
}

pub fn parse(file: &ConfigFile) -> Result<Node, Problem> {
    let mut anchors: HashMap<usize, Measured> = HashMap::new();
    let mut stack: Vec<Open> = Vec::new();
    let (mut root, mut values, mut anchored) = (None, 0, 0);
    for event in Parser::new_from_str(&file.text) {
        let (event, span) = event.map_err(|error| {
            let at = error.marker().byte_offset().unwrap_or(0);
            file.problem(at, format!("it is not valid YAML: {}", error.info()))
        })?;
        let range = span.byte_range().unwrap_or(0..0);
        let (done, anchor) = match &event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let node = Node::new(scalar(value, *style, tag.as_deref()), file.origin(range.clone()));
                let size = 1 + value.len() / 64;
                values += size;
                (Measured { node, values: size, depth: 0 }, *anchor_id)
            }
            Event::Alias { anchor_id, .. } => {
                let target = anchors.get(anchor_id);
                let target = target.ok_or_else(|| file.problem(range.start, "an alias refers to its own container"))?;
                values += target.values;
                (target.clone(), 0)
            }
            Event::SequenceStart { anchor_id, tag, .. } | Event::MappingStart { anchor_id, tag, .. } => {
                let opaque = tag.as_deref().is_some_and(|tag| !["map", "seq", "python/tuple"].contains(&tag.suffix()));
                let (start, anchor) = (range.start, *anchor_id);
                stack.push(Open { items: Vec::new(), start, anchor, opaque, values_before: values, depth: 0 });
                values += 1;
                if stack.len() > limits::NESTING {
                    return Err(too_deep(file, start));
                }
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(open) = stack.pop() else { continue };
                let value = match event {
                    _ if open.opaque => Value::Unknown,
                    Event::SequenceEnd { .. } => Value::List(open.items),
                    _ => Value::Map(mapping(open.items)),
                };
                let node = Node::new(value, file.origin(open.start..range.end.max(open.start)));
                (Measured { node, values: values - open.values_before, depth: open.depth + 1 }, open.anchor)
            }
            Event::DocumentStart { .. } if root.is_some() => {
                return Err(file.problem(range.start, "it holds more than one YAML document"));
            }
            _ => continue,
        };
        if anchor != 0 {
            anchored += done.values;
            anchors.insert(anchor, done.clone());
        }
        if values.max(anchored) > limits::CONFIG_VALUES {
            let cause = format!("its aliases expand to more than {} values", limits::CONFIG_VALUES);
            return Err(file.problem(range.start, cause));
        }
        if done.depth + stack.len() > limits::NESTING {
            return Err(too_deep(file, range.start));
        }
        match stack.last_mut() {
            Some(open) => {
                open.depth = open.depth.max(done.depth);
                open.items.push(done.node);
            }
            None => root = Some(done.node),
        }
    }
    Ok(root.unwrap_or_else(|| Node::new(Value::Null, file.origin(0..0))))
}

fn too_deep(file: &ConfigFile, at: usize) -> Problem {
    file.problem(at, format!("it is nested more than {} levels deep", limits::NESTING))
}

fn mapping(items: Vec<Node>) -> Map {
    let (mut inherited, mut own) = (Map::new(), Map::new());
    let mut items = items.into_iter();
    while let (Some(key), Some(value)) = (items.next(), items.next()) {
        let is_unquoted = || key.origin.place().and_then(|place| place.span).is_none_or(|span| span.range().len() == 2);
        if key.text() == Some("<<") && is_unquoted() {
            // In a list of merged maps, the earlier one wins.
            inherited.extend(
                value.one_or_many().iter().rev().filter_map(Node::map).flatten().map(|(k, v)| (k.clone(), v.clone())),
            );
        } else if let Some(key) = key.spelled() {
            own.entry(key).or_default().replace(value);
        }
    }
    inherited.extend(own);
    inherited
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Value {
    match tag.map(Tag::suffix) {
        Some("str") => Value::Str(text.to_owned()),
        Some("float") => text.parse().map_or_else(|_| plain(text), Value::Float),
        Some("int" | "bool" | "null") => plain(text),
        Some(_) => Value::Unknown,
        None if matches!(style, ScalarStyle::Plain { .. }) => plain(text),
        None => Value::Str(text.to_owned()),
    }
}

fn plain(text: &str) -> Value {
    static INT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^[-+]?(0b[01_]+|0[0-7_]*|0x[0-9a-fA-F_]+|[1-9][0-9_]*(:[0-5]?[0-9])*)$").expect("a valid pattern")
    });
    static FLOAT: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"^(([-+]?[0-9][0-9_]*\.[0-9_]*|\.[0-9][0-9_]*)([eE][-+][0-9]+)?|[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+\.[0-9_]*)$";
        Regex::new(pattern).expect("a valid pattern")
    });
    let digits = || text.trim_start_matches(['-', '+']).replace('_', "");
    let sign = if text.starts_with('-') { -1 } else { 1 };
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Value::Bool(true),
        "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Value::Bool(false),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Value::Float(f64::INFINITY),
        "-.inf" | "-.Inf" | "-.INF" => Value::Float(f64::NEG_INFINITY),
        ".nan" | ".NaN" | ".NAN" => Value::Float(f64::NAN),
        _ if !text.starts_with(|c: char| c.is_ascii_digit() || "-+.".contains(c)) => Value::Str(text.to_owned()),
        _ if INT.is_match(text) => magnitude(&digits()).map_or(Value::Unknown, |number| Value::Int(sign * number)),
        _ if FLOAT.is_match(text) => {
            let sum = digits().split(':').try_fold(0.0, |sum, part| Some(sum * 60.0 + part.parse::<f64>().ok()?));
            sum.map_or(Value::Unknown, |number| Value::Float(sign as f64 * number))
        }
        _ => Value::Str(text.to_owned()),
    }
}

fn magnitude(digits: &str) -> Option<i64> {
    match digits.as_bytes() {
        [b'0', b'b', ..] => i64::from_str_radix(&digits[2..], 2).ok(),
        [b'0', b'x', ..] => i64::from_str_radix(&digits[2..], 16).ok(),
        [b'0', ..] => i64::from_str_radix(digits, 8).ok(),
        _ => digits.split(':').try_fold(0_i64, |sum, part| sum.checked_mul(60)?.checked_add(part.parse().ok()?)),
    }
}

/// Where and how to add a key that a file lacks: an offset, and the text on each side of the new value.
pub fn insertion(path: &Path, key: &str) -> Option<(u64, String, String)> {
    let file = ConfigFile::read(path).ok().filter(ConfigFile::is_stored)?;
    let root = parse(&ConfigFile::from_text(path, &file.text)).ok()?;
    let mut missing: Vec<_> = key.split('.').collect();
    let mut node = &root;
    while let Some(child) = node.map()?.get(*missing.first()?) {
        missing.remove(0);
        node = child;
    }
    let Origin::File { span, .. } = node.origin else { return None };
    let (start, newline) = (span.start as usize, file.line_ending());
    if file.text.get(start..)?.starts_with('{') {
        let closing = "}".repeat(missing.len() - 1) + if node.map()?.is_empty() { "" } else { ", " };
        return Some((file.offset(start + 1), missing.join(": {") + ": ", closing));
    }
    let nested = |indent: &str| {
        let keys = missing.iter().enumerate().map(|(level, key)| format!("{indent}{}{key}:", "  ".repeat(level)));
        keys.collect::<Vec<_>>().join(newline) + " "
    };
    let line_start = file.text[..start].rfind('\n').map_or(0, |at| at + 1);
    let indent = &file.text[line_start..start];
    if indent.is_empty() && !file.text.contains("\n...") {
        let lead = if file.text.ends_with('\n') { "" } else { newline };
        return Some((file.offset(file.text.len()), format!("{lead}{}", nested("")), newline.to_owned()));
    }
    indent.bytes().all(|byte| byte == b' ').then(|| (file.offset(line_start), nested(indent), newline.to_owned()))
}

/// The bytes to delete in order to remove `key`, whose `value` is on the same line. A comment on that line stays.
pub fn entry(path: &Path, key: &str, value: Span) -> Option<Span> {
    let input = Input::open(path).ok()?;
    let bytes = input.whole(limits::CONFIG_BYTES).ok()?;
    let (before, after) = (bytes.get(..value.start as usize)?, bytes.get(value.end as usize..)?);
    let line = before.rsplit(|byte| *byte == b'\n').next()?;
    let rest = after.split_inclusive(|byte| *byte == b'\n').next().unwrap_or_default();
    let (head, tail) = match rest.trim_ascii() {
        [] => (line, rest.len()),
        [b'#', ..] => (line.trim_ascii_start(), rest.len() - rest.trim_ascii_start().len()),
        _ => return None,
    };
    let span = Span { start: value.start - head.len() as u64, end: value.end + tail as u64 };
    (line.trim_ascii().strip_suffix(b":")? == key.as_bytes()).then_some(span)
}
