//! A value in the user's configuration, and where to write a new one.

use std::path::Path;

use crate::config::{Node, Origin, yaml};
use crate::finding::{Action, Place, Remedy, Repair, Slot, Span, Strategy};
use crate::util::paths;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Setting {
    pub key: String,
    pub origin: Origin,
    pub overridden: Vec<Origin>,
    /// `None` when no file can be edited to change it.
    pub slot: Option<Slot>,
}

impl Setting {
    pub fn of(key: &str, node: &Node) -> Self {
        let slot = match &node.origin {
            Origin::File { path, span, literal: true } if span.end > span.start => {
                Some(Slot { path: path.to_path_buf(), span: *span, before: String::new(), after: String::new() })
            }
            _ => None,
        };
        Self { key: key.to_owned(), origin: node.origin.clone(), overridden: node.overridden.clone(), slot }
    }

    pub fn default_of(key: &str) -> Self {
        Self { key: key.to_owned(), ..Self::default() }
    }

    /// A key at its default, which a repair would add to a YAML file.
    pub fn absent_from_yaml(key: &str, file: &Path) -> Self {
        let mut setting = Self::default_of(key);
        if let Some((offset, before, after)) = yaml::insertion(file, key) {
            setting.slot = Some(Slot { path: file.to_owned(), span: Span::at(offset), before, after });
        }
        setting
    }

    pub fn flag(words: &str) -> Self {
        Self { origin: Origin::flag(words), ..Self::default_of(words) }
    }

    /// The same setting, for when overwriting its value would repair nothing.
    pub fn read_only(self) -> Self {
        Self { slot: None, ..self }
    }

    /// The line that won, then the lines that it overrode.
    pub fn places(&self) -> Vec<Place> {
        let winner = self.origin.place().map(|place| place.noted(format!("{} is set here", self.key)));
        let losers = self.overridden.iter().rev().filter_map(Origin::place).take(2);
        winner.into_iter().chain(losers.map(|place| place.noted("this value is overridden"))).collect()
    }

    /// The remedy that gives it a new value.
    pub fn set_to(&self, value: impl ToString, consequence: impl Into<String>) -> Remedy {
        let value = value.to_string();
        let summary = format!("set {} to {value}", self.key);
        let repair = match &self.slot {
            Some(slot) => Repair::Automatic(vec![Action::Write(slot.clone(), value)]),
            None => Repair::ByHand,
        };
        Remedy::new(Strategy::Correct, summary, consequence, repair)
    }

    pub fn described(&self) -> String {
        match &self.origin {
            Origin::Default => format!("{} (the default)", self.key),
            Origin::Flag(words) => words.to_string(),
            Origin::File { path, .. } => format!("{} in {}", self.key, paths::shown(path)),
        }
    }
}
