//! Holds the source to the layout in `docs/architecture.md`.

use std::path::{Path, PathBuf};

use regex::Regex;

/// From the top down. Each may use only those after it.
const LAYERS: [&str; 15] = [
    "internals",
    "fuzzing",
    "cli",
    "output",
    "commands",
    "frameworks",
    "project",
    "rules",
    "scan",
    "formats",
    "plan",
    "config",
    "storage",
    "finding",
    "util",
];

struct Source {
    /// Relative to `src`, with forward slashes.
    name: String,
    /// Without comments and unit tests.
    code: String,
}

impl Source {
    fn layer(&self) -> &str {
        self.name.split(['/', '.']).next().unwrap_or_default()
    }

    /// The top-level modules that it names, by `crate::`, or by enough `super::` to reach the root.
    fn uses(&self) -> Vec<String> {
        let depth = self.name.matches('/').count() + usize::from(!self.name.ends_with("/mod.rs"));
        let root = Regex::new(&format!(r"(?:crate::|(?:super::){{{depth}}})([a-z_]+|\{{[^;]*)")).unwrap();

        let mut used = Vec::new();
        for found in root.captures_iter(&self.code) {
            // In `crate::{a, b::c}`, any word that names a layer counts.
            let words = found[1].split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            used.extend(words.filter(|word| LAYERS.contains(word)).map(str::to_owned));
        }
        used
    }
}

fn files_under(folder: &Path, found: &mut Vec<PathBuf>) {
    for entry in folder.read_dir().unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files_under(&path, found);
        } else if path.extension().is_some_and(|extension| extension == "rs") && !path.ends_with("tests.rs") {
            found.push(path);
        }
    }
}

fn sources() -> Vec<Source> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut files = Vec::new();
    files_under(&root, &mut files);
    let unit_tests = Regex::new(r"(?s)#\[cfg\([^\n]*test[^\n]*\nmod tests \{.*").unwrap();

    let mut sources = Vec::new();
    for path in files {
        let name = path.strip_prefix(&root).unwrap().to_string_lossy().replace('\\', "/");
        if name == "lib.rs" || name == "main.rs" {
            continue;
        }
        let text = std::fs::read_to_string(&path).unwrap();
        let text = unit_tests.replace(&text, "");
        let lines: Vec<_> = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        sources.push(Source { name, code: lines.join("\n") });
    }
    sources
}

/// Asserts that `pattern` occurs under `home`, and nowhere else.
fn only_in(home: &str, pattern: &str) {
    let pattern = Regex::new(pattern).unwrap();
    let users = sources().into_iter().filter(|source| pattern.is_match(&source.code)).map(|source| source.name);
    let (inside, outside): (Vec<_>, Vec<_>) = users.partition(|name| name.starts_with(home));

    assert!(!inside.is_empty(), "nothing in {home} matches {pattern}");
    assert!(outside.is_empty(), "{pattern} belongs in {home}, and is in {outside:?}");
}

#[test]
fn a_folder_uses_only_those_below_it() {
    let rank = |layer: &str| LAYERS.iter().position(|known| *known == layer);

    let mut breaches = Vec::new();
    for source in sources() {
        let own = rank(source.layer()).unwrap_or_else(|| panic!("{} lies in no layer", source.name));
        for used in source.uses() {
            if rank(&used) < Some(own) {
                breaches.push(format!("{} uses crate::{used}", source.name));
            }
        }
    }
    assert!(breaches.is_empty(), "{breaches:#?}");
}

#[test]
fn only_the_command_line_parses_arguments_and_prints() {
    only_in("cli/", r"\bclap(_complete)?::");
    only_in("cli/", r"\b(e?print(ln)?!|anstream::std|std(out|err)\(\)\.)");
}

#[test]
fn folders_are_listed_in_one_place() {
    only_in("storage/list.rs", r"\bread_dir\(");
}

#[test]
fn encodings_are_chosen_in_one_place() {
    only_in("storage/text.rs", r"\bchardetng\b|\bfor_bom\b|\bWINDOWS_1252\b");
}
