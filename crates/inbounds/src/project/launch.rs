//! Reads the line that starts training.

use super::Catalogue;
pub use crate::config::UNKNOWN_WORD;
use crate::config::python::{self, Script};
use crate::config::rewrites::Write;
use crate::config::{Call, ConfigFile, Map, Node, Origin, Value, path_in, shell};
use crate::util::paths;

const SCRIPT_SUFFIXES: [&str; 5] = [".py", ".ipynb", ".sh", ".slurm", ".sbatch"];
/// Among several commands, those that train have one of these in their script's name or first arguments.
const TRAINING_WORDS: [&str; 6] = ["train", "finetun", "fine_tun", "run_", "main", "sft"];
const CONFIG_SUFFIXES: [&str; 3] = [".yaml", ".yml", ".py"];
/// A config that is given without a flag is among the first arguments, after any subcommands.
const LEADING_ARGUMENTS: usize = 3;

/// A word by which a framework's launch line says what is trained.
#[derive(Clone, Copy, PartialEq)]
pub enum LaunchSign {
    /// A command that starts training in place of a script. If no other framework lists it, it names this one.
    Program(&'static str),
    /// How many of a program's first arguments are required, and so are never options.
    Operands(&'static str, usize),
    /// A shell script that the framework models, so the commands inside it are not looked at.
    Script(&'static str),
    /// The key of a `KEY=PATH` word, which comes before any flag.
    Key(&'static str),
    Flag(&'static str, Names),
    /// A library whose scripts take the dataset's folder as their first argument.
    FolderFor(&'static str),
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
    /// Where it runs, after the `cd` lines of the script that holds it. Empty for where that script started.
    pub folder: String,
    /// What the script that holds it writes or edits first.
    pub writes: Vec<Write>,
}

impl Launch {
    pub fn parse(words: &[String], catalogue: &Catalogue) -> Self {
        let signs = &catalogue.launch_signs;
        match words {
            [line] if line.contains(' ') => {
                Self::of(&shlex::split(&line.replace('\\', "/")).unwrap_or_default(), signs)
            }
            _ => Self::of(words, signs),
        }
    }

    /// A shell command of a script or a notebook.
    pub fn of_command(command: &Call, catalogue: &Catalogue) -> Self {
        Self { folder: command.folder.clone(), ..Self::of(&command.words(), &catalogue.launch_signs) }
    }

    /// The commands by which a script or a notebook starts training.
    pub fn within_python(script: &Script, catalogue: &Catalogue) -> Vec<Self> {
        let mut launches = Vec::new();
        for command in script.commands() {
            let launch = Self::of_command(command, catalogue);
            if launch.trains() {
                launches.push(Self { writes: script.writes_before(command).to_vec(), ..launch });
            }
        }
        launches
    }

    fn of(words: &[String], signs: &[LaunchSign]) -> Self {
        // A line that was pasted keeps the marks that continued it.
        let words: Vec<_> =
            words.iter().map(|word| word.trim()).filter(|word| !["", "\\", "/"].contains(word)).collect();
        let environment =
            words.iter().copied().skip_while(|word| *word == "env").map_while(Assignment::parse).collect();

        let Some(at) = words
            .iter()
            .position(|word| is_script(word) || is_program(word, signs))
            .filter(|_| !only_handles_files(&words))
        else {
            return Self { environment, ..Self::default() };
        };
        let args = words[at + 1..].iter().take_while(|word| !ends_command(word));
        Self {
            environment,
            script: Some(words[at].to_owned()),
            args: args.map(|word| (*word).to_owned()).collect(),
            ..Self::default()
        }
    }

    /// For `bash train.sh`, the commands in that script that train. None if its own arguments name a config.
    pub fn within_shell_script(&self, catalogue: &Catalogue) -> Vec<Self> {
        let signs = &catalogue.launch_signs;
        let Some(script) = self.script.as_ref().filter(|script| is_shell_script(script)) else { return Vec::new() };
        let is_modelled = signs.iter().any(|sign| matches!(sign, LaunchSign::Script(name) if script.ends_with(name)));
        let file = ConfigFile::read(&paths::written(script)).ok();
        let Some(file) = file.filter(|_| !is_modelled && self.subject(catalogue) == Some(script)) else {
            return Vec::new();
        };

        let mut inherited = shell::arguments(&self.args);
        inherited.extend(self.variables());
        let (mut launches, mut writes) = (Vec::new(), Vec::new());
        for command in shell::read(&file, inherited).commands {
            let mut launch = Self::of(&command.words, signs);
            if launch.script.as_ref().is_some_and(|script| !is_shell_script(script)) {
                let environment = command.environment.iter().map(|(key, value)| Assignment::new(key, value));
                launch.environment.splice(..0, environment);
                launches.push(Self { folder: command.folder.clone(), writes: writes.clone(), ..launch });
            }
            writes.extend(command.writes());
        }

        if launches.iter().any(Self::trains) {
            launches.retain(Self::trains);
        }
        launches
    }

    /// Whether it looks like training, and not like preparing data, evaluating or predicting.
    pub fn trains(&self) -> bool {
        let Some(script) = &self.script else { return false };
        let has_word = |text: &str| TRAINING_WORDS.iter().any(|word| text.contains(word));

        let is_mode = |word: &String| ["train", "mode=train"].contains(&word.as_str());
        let is_named = has_word(&paths::name(script.as_ref())) || (!is_script(script) && self.args.iter().any(is_mode));
        is_named && !self.has("--eval-only") && !self.has("--test-only") && !script.ends_with("split.py")
    }

    /// Whether an unknown word stands where an option could, and not as the value of one.
    pub fn has_unknown_option(&self, catalogue: &Catalogue) -> bool {
        let operands = catalogue.launch_signs.iter().find_map(|sign| match sign {
            LaunchSign::Operands(program, count) if self.is_program(program) => Some(*count),
            _ => None,
        });

        let mut pairs = self.args.windows(2).skip(operands.unwrap_or(0).saturating_sub(1));
        pairs.any(|pair| pair[1] == UNKNOWN_WORD && (!pair[0].starts_with('-') || pair[0].contains('=')))
    }

    /// The variables that it sets.
    pub fn variables(&self) -> Map {
        let node = |name: &str, text: &str| Node::new(Value::text(text.to_owned()), Origin::flag(format!("${name}")));
        self.environment.iter().map(|Assignment { key, value }| (key.clone(), node(key, value))).collect()
    }

    /// The path that says most about what is trained: a config if one is named, else the script.
    pub fn subject(&self, catalogue: &Catalogue) -> Option<&str> {
        let signs = &catalogue.launch_signs;
        if let Some(named) = self.keyed_subject(signs).or_else(|| self.flagged_subject(signs)) {
            return Some(named);
        }

        let leading = self.args.iter().take(LEADING_ARGUMENTS).map(String::as_str);
        let positional = leading.take_while(|word| !word.starts_with('-')).find(|word| is_config(word));
        positional.or_else(|| self.leading_folder(signs)).or(self.script.as_deref().filter(|script| is_script(script)))
    }

    fn leading_folder(&self, signs: &[LaunchSign]) -> Option<&str> {
        let here = |path: &str| paths::written(&path_in(&self.folder, path));
        let folder = self.args.first().filter(|word| here(word).is_dir())?;

        let script = ConfigFile::read(&here(self.script.as_ref()?)).ok()?;
        let is_used =
            |sign: &LaunchSign| matches!(sign, LaunchSign::FolderFor(library) if script.text.contains(library));
        signs.iter().any(is_used).then_some(folder)
    }

    pub fn is_program(&self, name: &str) -> bool {
        self.script.as_ref().is_some_and(|script| !is_script(script) && paths::stem(script.as_ref()) == name)
    }

    fn keyed_subject(&self, signs: &[LaunchSign]) -> Option<&str> {
        // To a script, such a word may be Hydra's choice of a config.
        let names_path = |value: &str| is_config(value) || !self.script.as_deref().is_some_and(is_script);

        for (key, value) in self.args.iter().filter_map(|word| word.split_once('=')).filter(|(_, it)| names_path(it)) {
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
                && (is_config(value) || paths::written(&path_in(&self.folder, value)).is_dir())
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
                let attached = attached_value(word, flags);
                follows_flag = attached.is_none() && flags.iter().any(|flag| stands_for(word, flag));
                assignments.extend(attached.and_then(Assignment::parse));
            } else if follows_flag {
                assignments.extend(Assignment::parse(word));
            }
        }
        assignments
    }
}

/// Whether a command names a script or a program without running it.
fn only_handles_files(words: &[&str]) -> bool {
    const PROGRAMS: [&str; 13] =
        ["cp", "mv", "rm", "cat", "ls", "sed", "echo", "wget", "curl", "chmod", "git", "pip", "cd"];
    words.first().is_some_and(|program| PROGRAMS.contains(program))
}

fn is_shell_script(word: &str) -> bool {
    is_script(word) && !python::is_code(word.as_ref())
}

/// argparse takes the start of a long flag for the whole.
fn stands_for(word: &str, flag: &str) -> bool {
    word == flag || (word.len() > "--".len() && word.starts_with("--") && flag.starts_with(word))
}

/// The value in `--flag=VALUE`, `-f=VALUE` or `-fVALUE`.
fn attached_value<'a>(word: &'a str, flags: &[&str]) -> Option<&'a str> {
    if let Some((start, value)) = word.split_once('=')
        && flags.iter().any(|flag| stands_for(start, flag))
    {
        return Some(value);
    }

    let mut short = flags.iter().filter(|flag| !flag.starts_with("--"));
    short.find_map(|flag| word.strip_prefix(flag)).filter(|value| !value.is_empty())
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
