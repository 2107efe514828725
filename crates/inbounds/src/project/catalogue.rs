//! What the layers above know of all rules and frameworks, handed down as data.

use super::launch::LaunchSign;
use crate::finding::Rule;

pub struct Catalogue {
    /// In the order that findings of equal effect are shown.
    pub rules: Vec<&'static Rule>,
    pub launch_signs: Vec<LaunchSign>,
    /// The keys under which a YAML file includes others.
    pub include_keys: Vec<&'static str>,
}

impl Catalogue {
    pub fn rule(&self, name: &str) -> Option<&'static Rule> {
        self.rules.iter().copied().find(|rule| rule.name == name)
    }
}
