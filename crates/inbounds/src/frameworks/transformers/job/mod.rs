//! One training run: which model it builds, from which data, and what is done to both on the way.
//!
//! A model's folder, an example's launch line, a script and a trainer's config are each read into a [`Job`].

mod inputs;
mod labels;

use std::path::PathBuf;

pub use self::inputs::*;
pub use self::labels::*;
use crate::config::rewrites::Write;
use crate::config::{Node, Origin};
use crate::plan::ClassCount;
use crate::project::Override;
use crate::project::hub::Copy;

#[derive(Clone, Default)]
pub struct Job {
    /// A folder or a name on the Hub. Without one, the model is the target of the check.
    pub model: Option<Written>,
    pub config: Option<Written>,
    pub tokenizer: Option<Written>,
    pub copy: Copy,
    /// What the script writes before it loads the model.
    pub writes: Vec<Write>,
    /// The class that is built, where it is not the one that was saved.
    pub architecture: Option<String>,
    /// Keys of the config, each replaced whole.
    pub overrides: Vec<(String, Node)>,
    /// Whether loading stops if the saved head has another size.
    pub keeps_saved_head: bool,

    pub data: Vec<DataPath>,
    /// The splits of a dataset that are evaluated, by the names that the script gives them.
    pub evaluated: Vec<String>,
    pub handling: Handling,
    /// Whether its tables have no header, so that a column is named by its number.
    pub is_headerless: bool,
    pub labels: Labels,
    pub counted_head: Option<CountedHead>,
    pub inputs: Vec<Input>,
    /// Which texts reach the model.
    pub selection: Selection,

    pub added: Vec<Written>,
    pub pad: Pad,
    /// Tokens that are in every row, though in no file.
    pub always_used: Vec<String>,
    pub resize: Resize,
    /// How to get a resize, where no script can call for one.
    pub resize_advice: Option<&'static str>,
    pub model_max_length: Option<ClassCount>,
    pub generates: bool,
}

/// A name or a token, and where it is written.
#[derive(Clone)]
pub struct Written {
    pub text: String,
    pub origin: Origin,
}

impl Written {
    pub fn of(node: &Node) -> Option<Self> {
        Some(Self { text: node.text()?.to_owned(), origin: node.origin.clone() })
    }

    pub fn default_of(text: &str) -> Self {
        Self { text: text.to_owned(), origin: Origin::Default }
    }
}

#[derive(Clone)]
pub struct DataPath {
    pub split: &'static str,
    pub path: PathBuf,
    /// Its own, in place of the job's.
    pub inputs: Option<Vec<Input>>,
}

impl DataPath {
    pub fn new(split: &'static str, path: PathBuf) -> Self {
        Self { split, path, inputs: None }
    }
}

/// How much is known of the way from the files to the model.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Handling {
    /// No code was read, so the rows are taken to go through `load_dataset` and a stock collator as they are.
    #[default]
    Assumed,
    /// Each step is known, and the files are loaded with the default options.
    Known,
    /// Each step is known, but the files are loaded by pandas or with options.
    OwnOptions,
    /// A script handles the rows in a way that was not followed.
    Unfollowed,
}

/// How surely a stored row reaches the model.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Selection {
    #[default]
    All,
    /// Some are left out, whatever they hold.
    Some,
    /// Some are left out by a test of this very value.
    ByValue,
}

#[derive(Clone, Default)]
pub enum Pad {
    /// The one that the tokenizer's files name.
    #[default]
    Saved,
    Token(String),
    /// This one, which is added only if the tokenizer has no pad token.
    Fallback(Written),
    /// No batch is padded, or only with a token that is in the text anyway.
    Harmless,
}

#[derive(Clone, Default)]
pub enum Resize {
    #[default]
    Never,
    /// To the tokenizer's length when it had this many of the added tokens.
    ToTokenizer(usize),
    /// To the whole tokenizer, if that is larger.
    Grows,
    To(ClassCount),
    Unknown,
}

impl Job {
    /// Applies the keys of `--set` that stand for something outside the model's config.
    pub fn set(&mut self, overrides: &[Override]) {
        for Override { key, value } in overrides {
            match key.as_str() {
                "model" => (self.model, self.config) = (Written::of(value), None),
                "tokenizer" => self.tokenizer = Written::of(value),
                "max_length" => {
                    let own = self.data.iter_mut().filter_map(|data| data.inputs.as_mut()).flatten();
                    for input in self.inputs.iter_mut().chain(own) {
                        input.length = length(key, Some(value), 0, cut);
                    }
                }
                _ => {}
            }
        }
    }
}
