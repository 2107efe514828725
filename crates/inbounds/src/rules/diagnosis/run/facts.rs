//! What the guard gathered after a failure. `Evidence` in the runtime's `record.py` is the other side.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::finding::{Excerpt, Place};
use crate::util::words::{clipped, printable};

const LONGEST_LINE: usize = 160;

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Facts {
    /// What the op calls one value: "class", "id", "index", "probability", "target".
    pub noun: String,
    pub ignored: Option<i64>,

    /// The bad values, in order, with their counts.
    pub values: Vec<(i64, u64)>,
    /// All the values, the same way. Of very many, only the lowest and the highest are here.
    pub seen: Vec<(i64, u64)>,
    pub distinct: u64,
    /// The least and the greatest value that this place is known to have been given.
    pub span: Option<(f64, f64)>,
    /// Whether `seen` covers the dataset, and not only some batches.
    pub whole: bool,
    /// Whether the counts may differ from the stored data's, as after random crops. They are then never quoted.
    pub is_rough: bool,
    /// Values that fit and that the code itself puts among the labels, as a detector does its background.
    pub fillers: Vec<i64>,
    /// The dataset's own names for its classes.
    pub classes: Vec<String>,
    /// The ids that the annotation file lists, where the bad one is not among them.
    pub declared: Vec<i64>,

    pub is_mask: bool,
    /// What the sample's mask file stores, which the loader may have renumbered.
    pub file_values: Vec<i64>,
    /// If it has: each value in that file's folder, with how many masks hold it and the first of their names.
    pub folder_values: Vec<(i64, u64, Vec<String>)>,
    pub masks_in_folder: u64,
    /// Of the recent samples that hold many values each: how many there were, and how many held the bad one.
    pub samples: u64,
    pub faulty_samples: u64,
    /// How many other values the latter held.
    pub companions: u64,
    /// How long the sequence is, if the values count along one.
    pub length: Option<i64>,

    pub source: Source,
    /// The batch field or the variable that holds the values.
    pub field: String,
    /// The column in memory that they come from.
    pub column: String,
    /// The stored fraction that the index was scaled from.
    pub coordinate: Option<f64>,
    pub index_names: Vec<String>,
    pub table_names: Vec<String>,
    pub setting: Option<Setting>,

    /// The variable that holds a Transformers model, and the sizes in its config.
    pub model: Option<String>,
    pub config: BTreeMap<String, i64>,
    /// The settings, such as `pad_token_id`, whose value is the bad one.
    pub special_keys: Vec<String>,
    pub is_generating: bool,
    pub tokenizer: Option<Tokenizer>,

    pub onset: Option<Onset>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    /// A sample holds the value.
    Field,
    /// The batch holds it, where a sample was filled up.
    Padding,
    /// Nothing in the batch holds it.
    Computed,
    #[default]
    Unknown,
}

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Line {
    pub path: Option<String>,
    pub line: Option<u64>,
    pub source: Option<String>,
}

/// Where the size was given.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Setting {
    pub place: Line,
    /// The size as that line spells it, and the keyword under which it is passed to a library.
    pub expression: Option<String>,
    pub keyword: Option<String>,
    /// Where a name in the expression gets its value.
    pub defined: Option<Line>,
    pub flag: Option<String>,
    pub is_default: bool,
}

#[derive(Clone, Default, Deserialize)]
pub struct Tokenizer {
    pub variable: String,
    pub length: i64,
    /// The bad ids that are added tokens.
    pub added: Vec<AddedToken>,
}

#[derive(Clone, Deserialize)]
pub struct AddedToken {
    pub id: i64,
    pub text: String,
    /// Such as `pad_token`.
    pub role: Option<String>,
}

/// Where a NaN or an infinity began.
#[derive(Clone, Deserialize)]
pub struct Onset {
    pub origin: Origin,
    pub name: String,
    pub dtype: String,
    /// A module's class.
    pub kind: String,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    Input,
    Weight,
    Module,
    /// The model's weights, inputs and outputs were all finite when looked at again.
    Nowhere,
}

impl Facts {
    /// Whether the counts in `seen` add up to the number of stored values.
    pub fn has_true_total(&self) -> bool {
        !self.is_rough && self.distinct <= self.seen.len() as u64
    }

    /// A class that is really a folder left by some tool.
    pub fn stray_class(&self) -> Option<&str> {
        self.classes.iter().map(String::as_str).find(|name| is_stray(name))
    }

    /// The values of the folder's masks that are too many for `classes`, taking the rarest for those.
    pub fn surplus_mask_values(&self, classes: i64) -> Vec<&(i64, u64, Vec<String>)> {
        let mut values: Vec<_> = self.folder_values.iter().collect();
        values.sort_by_key(|(_, masks, _)| *masks);
        values.truncate(values.len().saturating_sub(classes.max(0) as usize));
        values.sort();
        values
    }

    /// If the loader renumbers its masks: the stored values that are known to be at fault, in order.
    pub fn renumbered_mask_values(&self, classes: i64) -> Option<Vec<i64>> {
        if self.folder_values.is_empty() {
            return None;
        }

        let surplus = self.surplus_mask_values(classes);
        let is_ranked = self.values.last().is_some_and(|(highest, _)| *highest == self.folder_values.len() as i64 - 1);
        let are_rare = surplus.iter().all(|(_, masks, _)| 2 * masks < self.masks_in_folder);

        let at_fault = match (is_ranked, are_rare) {
            (true, true) => surplus,
            (true, false) => self.folder_values.iter().skip(classes.max(0) as usize).collect(),
            (false, _) => Vec::new(),
        };
        Some(at_fault.into_iter().map(|(value, ..)| *value).collect())
    }

    /// The key in the model's config that gives this size.
    pub fn config_key(&self, keys: &[&'static str], size: i64) -> Option<&'static str> {
        keys.iter().copied().find(|key| self.config.get(*key) == Some(&size))
    }
}

impl Line {
    pub fn place(&self, note: &str) -> Option<Place> {
        let marked = printable(&clipped(self.source.as_deref().unwrap_or_default(), LONGEST_LINE));
        let excerpt = self.line.map(|line| Excerpt { line, column: 1, marked, ..Excerpt::default() });
        Some(Place { excerpt, ..Place::file(self.path.as_ref()?).noted(note) })
    }
}

impl Setting {
    /// What the user calls it, unless it is a bare number.
    pub fn name(&self) -> Option<&str> {
        let expression = self.expression.as_deref().filter(|text| text.parse::<i64>().is_err());
        self.flag.as_deref().or(expression).or(self.keyword.as_deref())
    }

    pub fn places(&self, size: i64) -> Vec<Place> {
        let note = match self.expression {
            Some(_) => format!("the size, {size}, is given here"),
            None => format!("built here, with size {size}"),
        };

        let mut places = Vec::from_iter(self.place.place(&note));
        places.extend(self.defined.as_ref().and_then(|line| line.place("from this line")));
        places
    }
}

/// `__background__` is a class, and `__MACOSX` and `__pycache__` are not.
fn is_stray(name: &str) -> bool {
    name.starts_with('.') && name.len() > 1 || ["__MACOSX", "__pycache__", "@eaDir"].contains(&name)
}
