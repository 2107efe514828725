//! What the user asks to have checked. `check` and `fix` take the same arguments.

use std::path::{Path, PathBuf};

use crate::plan::Dtype;
use crate::util::{paths, words};

/// The flags of `check`, each under its own name.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub path: Option<PathBuf>,
    pub framework: Option<String>,
    pub num_classes: Option<i64>,
    pub ignore_index: Vec<i64>,
    pub data: Vec<PathBuf>,
    pub columns: Vec<ChosenColumn>,
    pub labels: Option<LabelKind>,
    pub dtype: Option<Dtype>,
    pub checkpoint: Option<PathBuf>,
    pub set: Vec<(String, String)>,
    pub map_path: Vec<(String, String)>,
    pub deep: bool,
    pub select: Vec<String>,
    pub ignore: Vec<String>,
    pub strict: bool,
    pub jobs: Option<u16>,
    /// The line that starts training.
    pub launch: Vec<String>,
}

/// One `--column`.
#[derive(Clone, Debug)]
pub struct ChosenColumn {
    pub name: String,
    /// The size of its own head or table, in place of `--num-classes`.
    pub size: Option<i64>,
}

impl ChosenColumn {
    /// As it is written after the flag.
    pub fn spelled(&self) -> String {
        match self.size {
            Some(size) => format!("{}={size}", self.name),
            None => self.name.clone(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LabelKind {
    Coco,
    Yolo,
    Voc,
    Table,
    Array,
    Masks,
    Tokens,
}

impl LabelKind {
    /// Its name after `--labels`.
    pub fn flag(self) -> &'static str {
        match self {
            Self::Coco => "coco",
            Self::Yolo => "yolo",
            Self::Voc => "voc",
            Self::Table => "table",
            Self::Array => "array",
            Self::Masks => "masks",
            Self::Tokens => "tokens",
        }
    }
}

impl Request {
    /// The first `--column`, which is the only one that a framework takes.
    pub fn column(&self) -> Option<&str> {
        self.columns.first().map(|column| column.name.as_str())
    }

    /// A path as a config or a log writes it, after the longest `--map-path` that fits it.
    pub fn mapped(&self, text: &str) -> PathBuf {
        let path = paths::written(text);
        paths::moved(&path, &self.moves()).unwrap_or(path)
    }

    /// Each `--map-path`, as two paths.
    pub fn moves(&self) -> Vec<(PathBuf, PathBuf)> {
        self.map_path.iter().map(|(from, to)| (paths::written(from), paths::written(to))).collect()
    }

    /// The `fix` command for the same project, with `extra` placed before any launch line.
    pub fn fix_command(&self, extra: &[String]) -> String {
        self.command("fix", extra)
    }

    /// The `check` command with the same flags, for another path.
    pub fn check_command(&self, path: &Path) -> String {
        Self { path: Some(paths::relative(path)), ..self.clone() }.command("check", &[])
    }

    /// The `check` command for these labels with no framework. Without a class count, it shows the one that they need.
    pub fn labels_command(&self, labels: &[PathBuf]) -> String {
        let mut labels = labels.iter().map(|path| paths::relative(path));
        let (num_classes, ignore_index) = (self.num_classes, self.ignore_index.clone());

        Self { path: labels.next(), data: labels.collect(), num_classes, ignore_index, ..Self::default() }
            .command("check", &[])
    }

    fn command(&self, verb: &str, extra: &[String]) -> String {
        let mut command = vec!["inbounds".to_owned(), verb.to_owned()];
        command.extend(self.path.iter().map(|path| paths::as_argument(&spelled(path))));

        let mut add = |flag: &str, values: Vec<String>| {
            for value in values {
                // Apart from its flag, such a value would be taken for another.
                if value.starts_with('-') && value.parse::<i64>().is_err() {
                    command.push(format!("{flag}={value}"));
                } else {
                    command.extend([flag.to_owned(), value]);
                }
            }
        };
        add("--column", self.columns.iter().map(ChosenColumn::spelled).collect());
        add("--labels", self.labels.iter().map(|kind| kind.flag().to_owned()).collect());
        add("--dtype", self.dtype.iter().map(|dtype| dtype.name().to_owned()).collect());
        add("--checkpoint", self.checkpoint.iter().map(spelled).collect());
        add("--framework", self.framework.iter().cloned().collect());
        add("--num-classes", self.num_classes.iter().map(i64::to_string).collect());
        add("--ignore-index", self.ignore_index.iter().map(i64::to_string).collect());
        add("--data", self.data.iter().map(spelled).collect());
        add("--set", self.set.iter().map(joined).collect());
        add("--map-path", self.map_path.iter().map(joined).collect());
        add("--select", self.select.clone());
        add("--ignore", self.ignore.clone());
        add("--jobs", self.jobs.iter().map(u16::to_string).collect());
        for (flag, is_set) in [("--deep", self.deep), ("--strict", self.strict)] {
            command.extend(is_set.then(|| flag.to_owned()));
        }
        command.extend_from_slice(extra);

        if !self.launch.is_empty() {
            command.push("--".to_owned());
            command.extend_from_slice(&self.launch);
        }
        words::command(command)
    }
}

fn spelled(path: impl AsRef<Path>) -> String {
    path.as_ref().to_string_lossy().into_owned()
}

fn joined((left, right): &(String, String)) -> String {
    format!("{left}={right}")
}
