//! The commands and variables of a shell script. Nothing is run: what only running would tell is unknown.

mod words;
mod writes;

use std::collections::HashMap;
use std::ops::Range;

use self::words::Reader;
pub use self::writes::copied_config;
use super::{ConfigFile, Map, Node, UNKNOWN_WORD, Value};
use crate::util::{limits, paths};

/// How many function bodies and sourced files are read for one script.
const MOST_DETOURS: usize = 200;
const DECLARING: [&str; 6] = ["export", "readonly", "declare", "local", "typeset", "-x"];
/// What follows one of these and `&&` is taken to run.
const EXPECTED_TO_SUCCEED: [&str; 12] =
    ["cd", "pushd", "source", ".", "mkdir", "conda", "module", "echo", "set", "pip", "python", "python3"];

pub struct Shell {
    /// The variables left set. One assigned under a condition or in a loop is unknown.
    pub variables: Map,
    pub commands: Vec<Command>,
}

pub struct Command {
    /// Each holds [`UNKNOWN_WORD`] in place of any part that is unknown.
    pub words: Vec<String>,
    /// Where it runs, as `cd` was told. Empty for where the script started.
    pub folder: String,
    /// The variables as they stand, for a command that may start training.
    pub environment: Vec<(String, String)>,
}

/// `inherited` may hold the script's arguments too, as `1`, `2` and `@`.
pub fn read(file: &ConfigFile, inherited: Map) -> Shell {
    let mut state = State { variables: inherited, ..State::default() };
    state.variables.insert("0".to_owned(), Node::new(Value::Str(paths::shown(&file.path)), Default::default()));
    state.run(file, 0..file.text.len(), &mut HashMap::new());
    Shell { variables: state.variables, commands: state.commands }
}

#[derive(Default)]
struct State {
    variables: Map,
    commands: Vec<Command>,
    folder: String,
    /// The folders that `pushd` and `(` left.
    folders: Vec<String>,
    /// How many conditions, loops and subshells are open.
    blocks: usize,
    /// Whether the command being read follows `&&` or `||`, and so may not run.
    is_conditional: bool,
    has_exited: bool,
    detours: usize,
    expanded: usize,
}

/// The bodies of a file's functions.
type Functions = HashMap<String, Range<usize>>;

/// A command as far as it has been read.
#[derive(Default)]
struct Line {
    assignments: Vec<(String, Node)>,
    words: Vec<String>,
}

impl State {
    fn run(&mut self, file: &ConfigFile, range: Range<usize>, functions: &mut Functions) {
        let mut reader = Reader::new(&file.text[..range.end], range.start);
        let mut line = Line::default();

        while let Some(c) = reader.peek().filter(|_| !self.has_exited) {
            if c == '#' {
                reader.take_while(|c| c != '\n');
            } else if "\n;&|()".contains(c) {
                let is_reliable = line.words.first().is_none_or(|word| EXPECTED_TO_SUCCEED.contains(&word.as_str()));
                let is_empty = line.words.is_empty() && line.assignments.is_empty();
                self.finish(std::mem::take(&mut line), file, functions);
                self.separate(reader.operator(), is_reliable, is_empty);
            } else if !reader.skip_blank() {
                self.read_word(&mut reader, &mut line, file, functions);
            }
        }
        self.finish(line, file, functions);
    }

    fn separate(&mut self, operator: &str, is_reliable: bool, is_empty: bool) {
        match operator {
            "&&" => self.is_conditional |= !is_reliable,
            "||" => self.is_conditional = true,
            "(" => self.folders.push(self.folder.clone()),
            ")" if self.blocks == 0 => self.folder = self.folders.pop().unwrap_or_else(|| self.folder.clone()),
            "\n" if is_empty => {}
            _ => self.is_conditional = false,
        }
    }

    fn read_word(&mut self, reader: &mut Reader, line: &mut Line, file: &ConfigFile, functions: &mut Functions) {
        let is_first = line.words.is_empty();
        if is_first && let Some((name, body)) = reader.function() {
            functions.insert(name.to_owned(), body);
            return;
        }
        if reader.here_document() {
            return;
        }

        let assigned = if is_first { reader.assignment() } else { None };
        let start = reader.at;
        let word = reader.word(self, &line.assignments);
        if let Some((name, is_plain)) = assigned {
            let value = if is_plain { Value::text(word) } else { Value::Unknown };
            line.assignments.push((name.to_owned(), Node::new(value, file.origin(start..reader.at).computed())));
            return;
        }

        match &file.text[start..reader.at] {
            "if" | "while" | "until" | "{" if is_first => self.blocks += 1,
            "fi" | "esac" | "done" | "}" if is_first => self.blocks = self.blocks.saturating_sub(1),
            "then" | "else" | "elif" | "do" if is_first => {}
            raw if is_first && DECLARING.contains(&raw) => {}
            raw if raw.starts_with('$') || raw.contains("$@") || raw.contains("[@]") || word.is_empty() => {
                line.words.extend(word.split_whitespace().map(str::to_owned));
            }
            raw => {
                self.blocks += usize::from(is_first && ["for", "case"].contains(&raw));
                line.words.push(word);
            }
        }
    }

    fn is_certain(&self) -> bool {
        self.blocks == 0 && !self.is_conditional
    }

    fn set(&mut self, name: &str, mut node: Node) {
        if !self.is_certain() || !self.folders.is_empty() {
            node.value = Value::Unknown;
        }
        self.variables.entry(name.to_owned()).or_default().replace(node);
    }

    fn finish(&mut self, line: Line, file: &ConfigFile, functions: &mut Functions) {
        let Line { assignments, words } = line;
        let Some(program) = words.first() else {
            return assignments.into_iter().for_each(|(name, node)| self.set(&name, node));
        };

        let argument = words.iter().skip(1).find(|word| !word.starts_with('-'));
        match program.as_str() {
            "cd" => self.change_folder(argument.map_or("~", String::as_str)),
            "pushd" | "popd" => self.change_folder(UNKNOWN_WORD),
            "exit" => self.has_exited = self.is_certain() && self.folders.is_empty(),
            "for" | "read" | "unset" | "let" | "eval" | "getopts" | "shift" => self.forget(&words),
            "source" | "." => self.source(argument),
            name if functions.contains_key(name) => self.call(&words, file, functions),
            _ => self.record(words, &assignments),
        }
    }

    fn change_folder(&mut self, target: &str) {
        let target = if self.is_certain() { target } else { UNKNOWN_WORD };
        self.folder = super::path_in(&self.folder, target);
    }

    /// Makes unknown each variable that a command may set.
    fn forget(&mut self, words: &[String]) {
        let names = words[1..].iter().flat_map(|word| word.split(|c| !words::in_name(c)));
        let shifted = ["1", "2", "3", "4", "5", "6", "7", "8", "9", "@"].into_iter().filter(|_| words[0] == "shift");
        for name in names.chain(shifted).filter(|name| !name.is_empty()) {
            self.set(name, Node::default());
        }
    }

    fn source(&mut self, path: Option<&String>) {
        let Some(path) = path.filter(|path| !path.ends_with("activate") && !path.starts_with(['~', '/'])) else {
            return;
        };
        if let Ok(file) = ConfigFile::read(&paths::written(&super::path_in(&self.folder, path))) {
            self.detour(&file, 0..file.text.len(), &mut HashMap::new());
        }
    }

    fn call(&mut self, words: &[String], file: &ConfigFile, functions: &mut Functions) {
        let is_argument = |name: &String| name == "@" || name.parse().is_ok_and(|number: u32| number > 0);
        let outer: Vec<_> = self.variables.extract_if(.., |name, _| is_argument(name)).collect();

        self.variables.extend(arguments(&words[1..]));
        self.detour(file, functions[&words[0]].clone(), functions);

        self.variables.retain(|name, _| !is_argument(name));
        self.variables.extend(outer);
    }

    fn detour(&mut self, file: &ConfigFile, range: Range<usize>, functions: &mut Functions) {
        self.detours += 1 + range.len() / limits::PYTHON_BYTES * MOST_DETOURS;
        if self.detours > MOST_DETOURS {
            return self.variables.values_mut().for_each(|node| node.value = Value::Unknown);
        }

        let (blocks, is_conditional) = (self.blocks, self.is_conditional);
        self.blocks += usize::from(is_conditional);
        self.run(file, range, functions);
        (self.blocks, self.is_conditional) = (blocks, is_conditional);
    }

    fn record(&mut self, words: Vec<String>, assignments: &[(String, Node)]) {
        let mut environment = Vec::new();
        if words.iter().any(|word| word.ends_with(".py") || word.contains("train")) {
            let own = assignments.iter().map(|(name, node)| (name, node));
            for (name, node) in self.variables.iter().chain(own).take_while(|_| self.commands.len() < MOST_DETOURS) {
                environment.push((name.clone(), node.partial_text().unwrap_or(UNKNOWN_WORD).to_owned()));
            }
        }
        self.commands.push(Command { words, folder: self.folder.clone(), environment });
    }
}

/// The variables that hold a script's or a function's arguments.
pub fn arguments(words: &[String]) -> Map {
    let numbered = words.iter().enumerate().map(|(at, word)| ((at + 1).to_string(), word.clone()));
    let all = numbered.chain([("@".to_owned(), words.join(" "))]);
    all.map(|(name, text)| (name, Node::new(Value::text(text), Default::default()))).collect()
}

#[cfg(test)]
mod tests;
