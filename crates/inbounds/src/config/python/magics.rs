//! IPython's cells and its `!` and `%` lines, and the shell commands that a script runs.

use std::ops::Range;
use std::rc::Rc;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use ruff_python_ast::IpyEscapeKind;

use super::calls::Args;
use super::objects::{Obj, Scope, Val};
use super::{Interpreter, SHELL, syntax};
use crate::config::shell::{self, Command};
use crate::config::{ConfigFile, Node, Origin, UNKNOWN_WORD, Value, path_in};

/// Cell magics whose body is run as Python.
const WRAPPING: [&str; 4] = ["time", "capture", "timeit", "prun"];
/// IPython takes these without their `%`, alone in a cell.
const AUTOMATIC: [&str; 8] = ["cd ", "pip ", "ls", "mkdir ", "cp ", "mv ", "cat ", "conda "];
const RUNNERS: [&str; 6] =
    ["os.system", "subprocess.run", "subprocess.call", "subprocess.check_call", "subprocess.Popen", "system"];

impl Interpreter<'_> {
    pub fn cell(&mut self, range: Range<usize>, scope: &Rc<Scope>) {
        let file = scope.file.clone();
        let text = file.text[range.clone()].trim_start();
        let start = range.end - text.len();
        let (first, body) = text.split_once('\n').unwrap_or((text, ""));
        let origin = file.origin(start..start + first.len()).computed();

        let Some(magic) = first.strip_prefix("%%") else {
            let code = text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#'));
            if let Some(late) = code.filter(|line| line.starts_with("%%")).and_then(|line| line.split(' ').next()) {
                let cause = format!("IPython takes {late} only on a cell's first line, and a comment comes before it");
                return self.skipped.push(file.problem(start, cause));
            }
            if body.trim().is_empty() && AUTOMATIC.iter().any(|name| first.starts_with(name)) && !first.contains(" = ")
            {
                return self.magic(IpyEscapeKind::Magic, first, scope, &origin);
            }
            return self.code(start..range.end, scope);
        };

        let line = self.interpolated(magic, scope);
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [name, ..] if WRAPPING.contains(&name) => self.code(range.end - body.len()..range.end, scope),
            ["bash" | "sh" | "shell", ..] | ["script", "bash" | "sh", ..] => self.shell(body, &origin),
            ["writefile" | "file", ref flags @ .., path] => {
                let contents = Node::new(Value::Str(format!("{body}\n")), origin);
                self.write(path.trim_matches(['"', '\'']), contents, !flags.is_empty());
            }
            _ => {}
        }
    }

    fn code(&mut self, range: Range<usize>, scope: &Rc<Scope>) {
        match syntax::parse_cell(&scope.file, range) {
            Ok(cell) => drop(self.block(&cell.body, scope)),
            Err(problem) => self.skipped.push(problem),
        }
    }

    pub fn magic(&mut self, kind: IpyEscapeKind, line: &str, scope: &Rc<Scope>, origin: &Origin) {
        let line = self.interpolated(line, scope);
        let (name, rest) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
        let rest = rest.trim();

        match (kind, name) {
            (IpyEscapeKind::Shell | IpyEscapeKind::ShCap, _) => self.shell(&line, origin),
            (IpyEscapeKind::Magic, "cd") => {
                let folder = rest.split(" #").next().unwrap_or(rest).trim_start_matches("-q ").trim();
                self.change_folder(&folder.trim_matches(['"', '\'']).replace("\\ ", " "));
            }
            (IpyEscapeKind::Magic, "env" | "set_env") => {
                if let Some((name, value)) = rest.split_once(['=', ' ']) {
                    self.environment
                        .insert(name.to_owned(), Node::new(Value::text(value.trim().into()), origin.clone()));
                }
            }
            (IpyEscapeKind::Magic, "run") => self.shell(&format!("python {rest}"), origin),
            (IpyEscapeKind::Magic, "pip" | "cp" | "mv" | "mkdir") => self.shell(&line, origin),
            _ => {}
        }
    }

    /// Follows `os.system` and its like.
    pub fn run_command(&mut self, name: &str, args: &Args, origin: &Origin) -> Option<Val> {
        let command = args.positional.first().filter(|_| RUNNERS.contains(&name))?;
        let text = match command.obj.partial_text() {
            Some(text) => text.to_owned(),
            None => {
                let words = self.items(command)?.into_iter().map(|word| word.obj.shown());
                words.map(|word| format!("'{}' ", word.replace('\'', ""))).collect()
            }
        };

        let folder = args.keywords.get("cwd").map_or(".".to_owned(), |folder| folder.obj.shown());
        self.shell(&format!("cd '{folder}'\n{text}"), origin);
        Some(Obj::Unknown.at(origin))
    }

    fn shell(&mut self, text: &str, origin: &Origin) {
        if !self.spend(text.len() + self.environment.len()) {
            return;
        }

        let file = ConfigFile::from_text("".as_ref(), text);
        for command in shell::read(&file, self.environment.clone()).commands {
            let folder = path_in(&self.folder, &command.folder);
            let outer = std::mem::replace(&mut self.folder, folder);

            let words = command.words.iter().map(|word| Obj::text(word).at(origin)).collect();
            self.record(None, SHELL.to_owned(), &Args::positional(words), origin);
            self.command_writes(&command, origin);
            self.folder = outer;
        }
    }

    fn command_writes(&mut self, command: &Command, origin: &Origin) {
        let words: Vec<_> = command.words.iter().map(String::as_str).collect();
        if let Some((sources, destination)) = command.copied() {
            return sources.iter().for_each(|source| self.copy_file(source, destination, origin));
        }

        let (value, appends) = match words[..] {
            ["echo", "-e", text, operator, _] => (Value::text(text.replace("\\n", "\n") + "\n"), operator == ">>"),
            ["echo", text, operator, _] => (Value::text(format!("{text}\n")), operator == ">>"),
            ["sed", "-i", edit, path] | ["sed", "-i", "-e", edit, path] => {
                let edited = self.contents(path).and_then(|contents| edited(contents.text()?, edit));
                (edited.map_or(Value::Unknown, Value::text), false)
            }
            _ => (Value::Unknown, false),
        };

        for path in command.written() {
            self.write(path, Node::new(value.clone(), origin.clone()), appends);
        }
    }

    /// Fills in `{expression}` and `$variable`, as IPython does before it runs a line.
    fn interpolated(&mut self, line: &str, scope: &Rc<Scope>) -> String {
        static FIELD: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\$?\{([^{}]+)\}|\$([A-Za-z_][\w.]*)").expect("a valid pattern"));

        let filled = FIELD.replace_all(line, |found: &Captures| {
            let code = found.get(1).or(found.get(2)).map_or("", |code| code.as_str());
            let name = code.split('.').next().unwrap_or(code);
            if found[0].starts_with('$') && scope.lookup(name).is_none() {
                return found[0].to_owned();
            }

            let expression = ruff_python_parser::parse_expression(code.trim());
            expression.map_or(UNKNOWN_WORD.to_owned(), |parsed| self.eval(parsed.expr(), scope).obj.shown())
        });
        filled.into_owned()
    }
}

/// What `sed` makes of a text, for `$d` and for a substitution that every dialect of patterns reads alike.
fn edited(text: &str, edit: &str) -> Option<String> {
    let mut lines: Vec<String> = text.split_terminator('\n').map(str::to_owned).collect();
    if edit == "$d" {
        lines.pop();
    } else {
        let rest = edit.strip_prefix('s')?;
        let ["", pattern, new, flags @ ("" | "g")] = rest.split(rest.chars().next()?).collect::<Vec<_>>()[..] else {
            return None;
        };
        (!pattern.contains(['\\', '+', '?', '(', '{', '[', '|']) && !new.contains(['\\', '&'])).then_some(())?;

        let pattern = Regex::new(pattern).ok().filter(|pattern| !pattern.is_match(""))?;
        let most = usize::from(flags.is_empty());
        lines.iter_mut().for_each(|line| *line = pattern.replacen(line, most, regex::NoExpand(new)).into_owned());
    }
    Some(lines.iter().flat_map(|line| [line, "\n"]).collect())
}
