//! The rules' pages, as a list and as the reference in the manual.

use crate::finding::Rule;

const PREAMBLE: &str = "# Rules

<!-- Generated: inbounds rule --all > docs/rules.md -->

A finding is an error where your framework would crash or mislearn, and a warning otherwise.

| Rule | Meaning |
|---|---|
";

pub fn index(rules: &[&Rule]) -> String {
    rules.iter().map(|rule| format!("{:<26}{}\n", rule.name, rule.summary)).collect()
}

pub fn reference(rules: &[&Rule]) -> String {
    let mut sorted = rules.to_vec();
    sorted.sort_by_key(|rule| rule.name);

    let mut text = PREAMBLE.to_owned();
    for rule in &sorted {
        text += &format!("| [`{0}`](#{0}) | {1} |\n", rule.name, rule.summary);
    }
    for rule in &sorted {
        text += &format!("\n{}", rule.page());
    }
    text
}
