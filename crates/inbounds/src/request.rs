//! What the user asks to have checked. `check` and `fix` take the same arguments.

use std::path::PathBuf;

use clap::builder::PossibleValuesParser;

use crate::{frameworks, paths};

#[derive(clap::Args, Clone, Debug, Default)]
pub struct Request {
    /// A config, a training script, a dataset or a folder [default: the working directory]
    pub path: Option<PathBuf>,

    /// The framework, if it is not recognised
    #[arg(long, value_name = "NAME", value_parser = PossibleValuesParser::new(frameworks::ALL.iter().map(|framework| framework.name)))]
    pub framework: Option<String>,

    /// The size of the model's head. Without a framework, each stored label is taken as an index into it
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i64).range(1..))]
    pub num_classes: Option<i64>,

    /// A label that the loss ignores
    #[arg(long, value_name = "V", allow_negative_numbers = true)]
    pub ignore_index: Vec<i64>,

    /// A label file or folder that the config does not reveal
    #[arg(long, value_name = "PATH")]
    pub data: Vec<PathBuf>,

    /// The column of a table, or the array of an npz file, that holds the labels
    #[arg(long, value_name = "NAME")]
    pub column: Option<String>,

    /// What kind of labels PATH and --data hold, if that is not recognised
    #[arg(long, value_name = "KIND", value_enum)]
    pub labels: Option<LabelKind>,

    /// Read the sizes of heads and embeddings from a safetensors or .pth file
    #[arg(long, value_name = "FILE")]
    pub checkpoint: Option<PathBuf>,

    /// An override, as the framework would take it on its command line
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    pub set: Vec<(String, String)>,

    /// Read paths that start with FROM, such as a container's, under TO
    #[arg(long, value_name = "FROM=TO", value_parser = pair)]
    pub map_path: Vec<(String, String)>,

    /// Also open every image: corrupt files, real sizes and duplicates
    #[arg(long)]
    pub deep: bool,

    /// Report only these rules
    #[arg(long, value_name = "RULE", value_delimiter = ',', value_parser = crate::cli::rule_name)]
    pub select: Vec<String>,

    /// Leave these rules out. What could not be read is always reported
    #[arg(long, value_name = "RULE", value_delimiter = ',', value_parser = crate::cli::rule_name)]
    pub ignore: Vec<String>,

    /// Exit with 1 on warnings too
    #[arg(long)]
    pub strict: bool,

    /// How many files or blocks to read at once. Raise it on network storage [default: the number of cores]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub jobs: Option<u16>,

    /// The line that starts training, as you would type it
    #[arg(last = true, value_name = "LAUNCH")]
    pub launch: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, clap::ValueEnum, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LabelKind {
    Coco,
    Yolo,
    Voc,
    Table,
    Array,
    Masks,
}

impl LabelKind {
    /// Its name after `--labels`.
    pub fn flag(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

fn pair(text: &str) -> Result<(String, String), String> {
    let parts = text.split_once('=').filter(|(left, _)| !left.is_empty());
    parts
        .map(|(left, right)| (left.to_owned(), right.to_owned()))
        .ok_or_else(|| "it needs two parts joined by =".to_owned())
}

impl Request {
    /// A path as a config or a log writes it, after `--map-path`.
    pub fn mapped(&self, text: &str) -> PathBuf {
        let path = paths::written(text);
        let maps = self.map_path.iter().filter_map(|(from, to)| {
            Some((from.len(), paths::written(to).join(path.strip_prefix(paths::written(from)).ok()?)))
        });
        maps.max_by_key(|(length, _)| *length).map_or(path.clone(), |(_, mapped)| mapped)
    }

    /// The `fix` command for the same project, with `extra` placed before any launch line.
    pub fn fix_command(&self, extra: &[String]) -> String {
        let shown = |path: &PathBuf| path.to_string_lossy().into_owned();
        let joined = |(left, right): &(String, String)| format!("{left}={right}");
        let flags: [(&str, Vec<String>); 9] = [
            ("--column", self.column.iter().cloned().collect()),
            ("--labels", self.labels.iter().map(|kind| kind.flag()).collect()),
            ("--checkpoint", self.checkpoint.iter().map(shown).collect()),
            ("--framework", self.framework.iter().cloned().collect()),
            ("--num-classes", self.num_classes.iter().map(i64::to_string).collect()),
            ("--ignore-index", self.ignore_index.iter().map(i64::to_string).collect()),
            ("--data", self.data.iter().map(shown).collect()),
            ("--set", self.set.iter().map(joined).collect()),
            ("--map-path", self.map_path.iter().map(joined).collect()),
        ];
        let flags = flags
            .into_iter()
            .flat_map(|(flag, values)| values.into_iter().flat_map(move |value| [flag.to_owned(), value]));
        let launch = self.launch.first().map(|_| "--".to_owned()).into_iter().chain(self.launch.iter().cloned());
        let start = ["inbounds", "fix"].map(str::to_owned).into_iter().chain(self.path.iter().map(shown));
        crate::words::command(start.chain(flags).chain(extra.iter().cloned()).chain(launch))
    }
}
