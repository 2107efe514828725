//! Reads the line that starts training.

use super::Catalogue;
use crate::config::{ConfigFile, Map, shell};
use crate::util::paths;

/// Stands for a word of a shell script that only running it would tell.
pub const UNKNOWN_WORD: &str = "$(...)";

const SCRIPT_SUFFIXES: [&str; 4] = [".py", ".sh", ".slurm", ".sbatch"];
const CONFIG_SUFFIXES: [&str; 3] = [".yaml", ".yml", ".py"];
/// A config that is given without a flag is among the first arguments, after any subcommands.
const LEADING_ARGUMENTS: usize = 3;

/// A word by which a framework's launch line says what is trained.
#[derive(Clone, Copy, PartialEq)]
pub enum LaunchSign {
    /// A command that starts training in place of a script. If no other framework lists it, it names this one.
    Program(&'static str),
    /// A shell script that the framework models, so the commands inside it are not looked at.
    Script(&'static str),
    /// The key of a `KEY=PATH` word, which comes before any flag.
    Key(&'static str),
    Flag(&'static str, Names),
}

/// What a flag's value is. Where a line has several, the earliest kind here is checked.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Names {
    Model,
    Dataset,
    Config,
    /// A config, under a short flag that a script may also use for something else.
    PerhapsConfig,
    DataFolder,
}

/// A `KEY=VALUE` word.
#[derive(Clone, Debug)]
pub struct Assignment {
    pub key: String,
    pub value: String,
}

impl Assignment {
    pub fn new(key: &str, value: &str) -> Self {
        Self { key: key.to_owned(), value: value.to_owned() }
    }

    fn parse(word: &str) -> Option<Self> {
        let (key, value) = word.split_once('=')?;
        Some(Self::new(key, value))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Launch {
    /// The words before the command that set its environment.
    pub environment: Vec<Assignment>,
    pub script: Option<String>,
    /// What the script itself receives.
    pub args: Vec<String>,
}

impl Launch {
    pub fn parse(words: &[String], catalogue: &Catalogue) -> Self {
        let signs = &catalogue.launch_signs;
        let launch = match words {
            [line] if line.contains(' ') => {
                Self::of(&shlex::split(&line.replace('\\', "/")).unwrap_or_default(), signs)
            }
            _ => Self::of(words, signs),
        };
        launch.through_shell_script(signs).unwrap_or(launch)
    }

    fn of(words: &[String], signs: &[LaunchSign]) -> Self {
        // A line that was pasted keeps the marks that continued it.
        let words: Vec<_> =
            words.iter().map(|word| word.trim()).filter(|word| !["", "\\", "/"].contains(word)).collect();
        let environment =
            words.iter().copied().skip_while(|word| *word == "env").map_while(Assignment::parse).collect();

        let Some(at) = words.iter().position(|word| is_script(word) || is_program(word, signs)) else {
            return Self { environment, ..Self::default() };
        };
        let args = words[at + 1..].iter().take_while(|word| !ends_command(word));
        Self { environment, script: Some(words[at].to_owned()), args: args.map(|word| (*word).to_owned()).collect() }
    }

    /// For `bash train.sh` with no arguments of its own, the one training command in that script.
    fn through_shell_script(&self, signs: &[LaunchSign]) -> Option<Self> {
        let script = self.script.as_ref()?;
        let is_modelled = signs.iter().any(|sign| matches!(sign, LaunchSign::Script(name) if script.ends_with(name)));
        if script.ends_with(".py") || !self.args.is_empty() || is_modelled {
            return None;
        }

        let shell = shell::read(&ConfigFile::read(&paths::written(script)).ok()?, Map::new());
        let mut training = Vec::new();
        for command in shell.commands {
            let launch = Self::of(&spelled_out(command), signs);
            if launch.script.as_ref().is_some_and(|script| !script.ends_with(".sh")) {
                training.push(launch);
            }
        }
        let [mut launch] = <[Self; 1]>::try_from(training).ok()?;

        launch.environment.clone_from(&self.environment);
        for (key, node) in shell.variables {
            if let Some(value) = node.spelled() {
                launch.environment.push(Assignment { key, value });
            }
        }
        Some(launch)
    }

    /// The path that says most about what is trained: a config if one is named, else the script.
    pub fn subject(&self, catalogue: &Catalogue) -> Option<&str> {
        let signs = &catalogue.launch_signs;
        if let Some(named) = self.keyed_subject(signs).or_else(|| self.flagged_subject(signs)) {
            return Some(named);
        }

        let leading = self.args.iter().take(LEADING_ARGUMENTS).map(String::as_str);
        let positional = leading.take_while(|word| !word.starts_with('-')).find(|word| is_config(word));
        positional.or(self.script.as_deref().filter(|script| is_script(script)))
    }

    fn keyed_subject(&self, signs: &[LaunchSign]) -> Option<&str> {
        for (key, value) in self.args.iter().filter_map(|word| word.split_once('=')) {
            if signs.iter().any(|sign| matches!(sign, LaunchSign::Key(known) if *known == key)) {
                return Some(value);
            }
        }
        None
    }

    fn flagged_subject(&self, signs: &[LaunchSign]) -> Option<&str> {
        let mut candidates = Vec::new();
        for sign in signs {
            if let LaunchSign::Flag(flag, names) = sign
                && let Some(value) = self.value(&[flag])
                && (is_config(value) || paths::written(value).is_dir())
            {
                candidates.push((*names, value));
            }
        }
        candidates.into_iter().min_by_key(|(names, _)| *names).map(|(_, value)| value)
    }

    /// The last value given to any of these flags.
    pub fn value(&self, flags: &[&str]) -> Option<&str> {
        for (at, word) in self.args.iter().enumerate().rev() {
            if let Some((flag, value)) = word.split_once('=')
                && flags.contains(&flag)
            {
                return Some(value);
            }
            if flags.contains(&word.as_str())
                && let Some(value) = self.args.get(at + 1)
            {
                return Some(value);
            }
        }
        None
    }

    pub fn has(&self, flag: &str) -> bool {
        self.args.iter().any(|word| word == flag)
    }

    /// Every `KEY=VALUE` word among the arguments.
    pub fn assignments(&self) -> Vec<Assignment> {
        self.args.iter().filter_map(|word| Assignment::parse(word)).collect()
    }

    /// The `KEY=VALUE` words that follow any of these flags.
    pub fn assignments_after(&self, flags: &[&str]) -> Vec<Assignment> {
        let mut assignments = Vec::new();
        let mut follows_flag = false;
        for word in &self.args {
            if word.starts_with('-') {
                follows_flag = flags.contains(&word.as_str());
            } else if follows_flag {
                assignments.extend(Assignment::parse(word));
            }
        }
        assignments
    }
}

/// The words of a command in a shell script. It was given no arguments, so `"$@"` stands for none.
fn spelled_out(command: Vec<Option<String>>) -> Vec<String> {
    let words = command.into_iter().map(|word| word.unwrap_or_else(|| UNKNOWN_WORD.to_owned()));
    words.filter(|word| word != "@").collect()
}

fn is_script(word: &str) -> bool {
    is_path_ending_in(word, &SCRIPT_SUFFIXES)
}

fn is_config(word: &str) -> bool {
    is_path_ending_in(word, &CONFIG_SUFFIXES)
}

fn is_path_ending_in(word: &str, suffixes: &[&str]) -> bool {
    suffixes.iter().any(|suffix| word.ends_with(suffix)) && !word.contains('=')
}

fn is_program(word: &str, signs: &[LaunchSign]) -> bool {
    let stem = paths::stem(word.as_ref());
    signs.iter().any(|sign| matches!(sign, LaunchSign::Program(name) if *name == stem))
}

fn ends_command(word: &str) -> bool {
    word.starts_with(['>', '|', '&']) || word.starts_with("2>")
}
