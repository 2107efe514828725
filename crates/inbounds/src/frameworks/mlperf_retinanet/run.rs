//! A run's settings, which are shell variables that a system's config exports and the launcher passes on.

use std::path::PathBuf;

use crate::config::{ConfigFile, Map, Node, Origin, Value, shell};
use crate::finding::Finding;
use crate::project::launch::{Launch, UNKNOWN_WORD};
use crate::project::{Described, Project};

pub const LAUNCHER: &str = "run_and_time.sh";

/// Where the data is by default, for the launcher and for `train.py` alone.
const LAUNCHERS_ROOT: &str = "/datasets/open-images-v6-mlperf";
const SCRIPTS_ROOT: &str = "/datasets/open-images-v6";

pub struct Run {
    /// The dataset's folder.
    pub root: PathBuf,
    pub extra: Option<ExtraParams>,
}

/// `EXTRA_PARAMS`, which ends the arguments of `train.py`.
pub struct ExtraParams {
    pub node: Node,
    pub words: Launch,
}

impl Run {
    pub fn read(project: &Project) -> Described<Self> {
        let exported = match project.target_file("sh") {
            Some(config) if !config.ends_with(LAUNCHER) => {
                shell::read(&ConfigFile::read(config)?, Map::new()).variables
            }
            _ => Map::new(),
        };

        let extra = variable(project, &exported, "EXTRA_PARAMS").map(ExtraParams::of).transpose()?;
        Ok(Self { root: root(project, &exported, extra.as_ref()), extra })
    }
}

impl ExtraParams {
    fn of(node: Node) -> Described<Self> {
        if node.is_unknown() {
            let message = "EXTRA_PARAMS is not known without running the script";
            let finding = Finding::unresolved(message, "give it with --set EXTRA_PARAMS='...'");
            return Err(finding.at(node.origin.place()).into());
        }

        let args = node.text().unwrap_or(UNKNOWN_WORD).split_whitespace().map(str::to_owned).collect();
        Ok(Self { node, words: Launch { args, ..Launch::default() } })
    }
}

fn root(project: &Project, exported: &Map, extra: Option<&ExtraParams>) -> PathBuf {
    if let Some(folder) = project.target_folder() {
        return folder.to_owned();
    }

    let in_extra = extra.and_then(|extra| extra.words.value(&["--data-path"]));
    if let Some(given) = in_extra.or(project.option("data-path", &["--data-path", "--data_dir"])) {
        return project.path(given);
    }

    match variable(project, exported, "DATASET_DIR") {
        Some(folder) => project.path(folder.text().unwrap_or(UNKNOWN_WORD)),
        None if project.target_file("sh").is_some() => project.path(LAUNCHERS_ROOT),
        None => project.path(SCRIPTS_ROOT),
    }
}

/// `--set`, else what the config exports, else the environment.
fn variable(project: &Project, exported: &Map, name: &str) -> Option<Node> {
    if let Some(text) = project.option(name, &[]) {
        return Some(Node::new(Value::Str(text.to_owned()), Origin::flag(format!("--set {name}"))));
    }
    if let Some(node) = exported.get(name) {
        return Some(node.clone());
    }
    Some(Node::new(Value::Str(project.variable(name)?), Origin::flag(format!("${name}"))))
}
