//! Reads the line that starts training.

use crate::config::{ConfigFile, Map, shell};
use crate::util::paths;

/// Stands for a word of a shell script that only running it would tell.
pub const UNKNOWN_WORD: &str = "$(...)";
const CONFIG_FLAGS: [&str; 9] = [
    "--data-dir",
    "-c",
    "--config",
    "--cfg",
    "--config-file",
    "--config_file",
    "--data",
    "--model_name_or_path",
    "--config_name",
];

#[derive(Clone, Debug, Default)]
pub struct Launch {
    /// `NAME=value` words before the command.
    pub environment: Vec<(String, String)>,
    pub script: Option<String>,
    /// What the script itself receives.
    pub args: Vec<String>,
}

fn is_script(word: &str) -> bool {
    [".py", ".sh", ".slurm", ".sbatch"].iter().any(|suffix| word.ends_with(suffix)) && !word.contains('=')
}

impl Launch {
    pub fn parse(words: &[String]) -> Self {
        let launch = match words {
            [line] if line.contains(' ') => Self::of(&shlex::split(&line.replace('\\', "/")).unwrap_or_default()),
            _ => Self::of(words),
        };
        launch.through_shell_script().unwrap_or(launch)
    }

    fn of(words: &[String]) -> Self {
        let words: Vec<_> =
            words.iter().map(|word| word.trim()).filter(|word| !["", "\\", "/"].contains(word)).collect();
        let assignments = words.iter().skip_while(|word| **word == "env").map_while(|word| word.split_once('='));
        let environment = assignments.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        let is_program =
            |word: &&str| is_script(word) || ["yolo", "mim"].contains(&paths::stem(word.as_ref()).as_str());
        let Some(at) = words.iter().position(is_program) else { return Self { environment, ..Self::default() } };
        let args =
            words[at + 1..].iter().take_while(|word| !word.starts_with(['>', '|', '&']) && !word.starts_with("2>"));
        Self { environment, script: Some(words[at].to_owned()), args: args.map(|word| (*word).to_owned()).collect() }
    }

    /// For `bash train.sh` with no arguments of its own, the one training command in that script.
    fn through_shell_script(&self) -> Option<Self> {
        let script = self.script.as_ref().filter(|script| {
            !script.ends_with(".py") && self.args.is_empty() && !script.ends_with("run_and_time.sh")
        })?;
        let read = shell::read(&ConfigFile::read(&paths::written(script)).ok()?, Map::new());
        let commands = read.commands.into_iter().map(|words| {
            let forwards = |word: &Option<String>| word.as_deref() == Some("@");
            Self::of(
                &words
                    .into_iter()
                    .filter(|word| !forwards(word))
                    .map(|word| word.unwrap_or_else(|| UNKNOWN_WORD.to_owned()))
                    .collect::<Vec<_>>(),
            )
        });
        let mut training =
            commands.filter(|launch| launch.script.as_ref().is_some_and(|script| !script.ends_with(".sh")));
        let mut launch = training.next().filter(|_| training.next().is_none())?;
        let exported = read.variables.into_iter().filter_map(|(name, node)| Some((name, node.spelled()?)));
        launch.environment = self.environment.iter().cloned().chain(exported).collect();
        Some(launch)
    }

    /// The files that may say what is trained: a config if one is named, then the script.
    pub fn subjects(&self) -> impl Iterator<Item = &str> {
        let is_config =
            |word: &&str| [".yaml", ".yml", ".py"].iter().any(|suffix| word.ends_with(suffix)) && !word.contains('=');
        let keyed = self.args.iter().find_map(|word| word.strip_prefix("data="));
        let flagged = CONFIG_FLAGS
            .iter()
            .rev()
            .filter_map(|flag| self.value(&[flag]))
            .filter(move |value| is_config(value) || paths::written(value).is_dir());
        let positional =
            self.args.iter().map(String::as_str).take(3).take_while(|word| !word.starts_with('-')).find(is_config);
        keyed
            .into_iter()
            .chain(flagged)
            .chain(positional)
            .chain(self.script.as_deref().filter(|script| is_script(script)))
    }

    /// The last value given to any of these flags.
    pub fn value(&self, flags: &[&str]) -> Option<&str> {
        self.args.iter().enumerate().rev().find_map(|(at, word)| match word.split_once('=') {
            Some((flag, value)) if flags.contains(&flag) => Some(value),
            _ => self.args.get(at + 1).filter(|_| flags.contains(&word.as_str())).map(String::as_str),
        })
    }

    pub fn has(&self, flag: &str) -> bool {
        self.args.iter().any(|word| word == flag)
    }

    /// The `KEY=VALUE` words that follow any of these flags.
    pub fn assignments_after(&self, flags: &[&str]) -> Vec<(String, String)> {
        let mut after = false;
        let words = self.args.iter().filter(|word| {
            after = if word.starts_with('-') { flags.contains(&word.as_str()) } else { after };
            after
        });
        words.filter_map(|word| word.split_once('=')).map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
    }
}
