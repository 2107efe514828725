//! Variable assignments in a shell script. Nothing is run: a command substitution is unknown.

use super::{ConfigFile, Map, Node, Value};
use crate::util::limits;

/// All that a script's variables may expand to. Past it, an expansion is unknown.
const EXPANDED_BYTES: usize = 4 << 20;

pub struct Shell {
    /// The variables left set. One assigned inside `if`, `case` or a loop is unknown.
    pub variables: Map,
    /// The words of each command, with `None` for a word that is unknown.
    pub commands: Vec<Vec<Option<String>>>,
}

pub fn read(file: &ConfigFile, inherited: Map) -> Shell {
    let mut reader = Reader { text: &file.text, at: 0, variables: inherited, depth: 0, expanded: 0 };
    let (mut blocks, mut commands, mut words) = (0_usize, Vec::new(), Vec::new());
    while let Some(c) = reader.peek() {
        let start = reader.at;
        if c == '#' {
            reader.take_while(|c| c != '\n');
        } else if c.is_whitespace() || ";&|()".contains(c) {
            if (c == '\n' || !c.is_whitespace()) && !words.is_empty() {
                commands.push(std::mem::take(&mut words));
            }
            reader.next();
        } else if let Some(name) = reader.assigned_name().filter(|_| words.is_empty()) {
            reader.at += name.len() + 1;
            let from = reader.at;
            let value = reader.word(None).filter(|_| blocks == 0).map_or(Value::Unknown, Value::Str);
            let node = Node::new(value, file.origin(from..reader.at).computed());
            reader.variables.entry(name.to_owned()).or_default().replace(node);
        } else {
            let word = reader.word(None);
            match (&file.text[start..reader.at], word) {
                ("if" | "case" | "for" | "while" | "until", _) if words.is_empty() => blocks += 1,
                ("fi" | "esac" | "done", _) if words.is_empty() => blocks = blocks.saturating_sub(1),
                ("export" | "readonly" | "declare" | "local" | "-x" | "then" | "else" | "do", _)
                    if words.is_empty() => {}
                (raw, Some(word)) if raw.starts_with('$') || word.is_empty() => {
                    words.extend(word.split_whitespace().map(|part| Some(part.to_owned())));
                }
                (_, word) => words.push(word),
            }
        }
    }
    commands.push(words);
    Shell { variables: reader.variables, commands }
}

struct Reader<'a> {
    text: &'a str,
    at: usize,
    variables: Map,
    depth: usize,
    expanded: usize,
}

fn in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

impl<'a> Reader<'a> {
    fn peek(&self) -> Option<char> {
        self.text[self.at..].chars().next()
    }

    fn next(&mut self) -> Option<char> {
        let c = self.peek()?;
        self.at += c.len_utf8();
        Some(c)
    }

    fn take_while(&mut self, keep: impl Fn(char) -> bool) -> &'a str {
        let rest = &self.text[self.at..];
        let taken = &rest[..rest.find(|c| !keep(c)).unwrap_or(rest.len())];
        self.at += taken.len();
        taken
    }

    fn assigned_name(&self) -> Option<&'a str> {
        let rest = &self.text[self.at..];
        let end = rest.find(|c| !in_name(c))?;
        (end > 0 && rest[end..].starts_with('=')).then(|| &rest[..end])
    }

    /// Reads up to `closer`, or else to the end of the word. `None` means that its text is unknown.
    fn word(&mut self, closer: Option<char>) -> Option<String> {
        self.depth += 1;
        let mut word = Some(String::new());
        while let Some(c) = self.peek() {
            if closer.is_none() && (c.is_whitespace() || ";&|()".contains(c)) {
                break;
            }
            self.next();
            let piece = match c {
                _ if Some(c) == closer => break,
                _ if self.depth > limits::NESTING => None,
                '\'' if closer != Some('"') => {
                    let quoted = self.take_while(|c| c != '\'');
                    self.next();
                    Some(quoted.to_owned())
                }
                '"' => self.word(Some('"')),
                '`' => self.word(Some('`')).and(None),
                '$' => self.expansion(),
                '\\' => match self.next() {
                    Some('\n') | None => Some(String::new()),
                    Some(c) if closer == Some('"') && !"$`\"\\".contains(c) => Some(format!("\\{c}")),
                    Some(c) => Some(c.to_string()),
                },
                c => Some(c.to_string()),
            };
            word = word.zip(piece).map(|(word, piece)| word + &piece).filter(|word| word.len() < 1 << 16);
        }
        self.depth -= 1;
        word
    }

    fn expansion(&mut self) -> Option<String> {
        let opener = self.peek().filter(|c| "{(".contains(*c));
        self.at += usize::from(opener.is_some());
        if opener == Some('(') {
            return self.word(Some(')')).and(None);
        }
        let name = self.take_while(in_name);
        let current = match self.variables.get(name) {
            _ if self.expanded > EXPANDED_BYTES => Some(None),
            Some(node) => Some(node.text().map(str::to_owned)),
            None if name.is_empty() => Some(None),
            None if name == "PWD" => Some(Some(".".to_owned())),
            None => std::env::var(name).ok().map(Some),
        };
        self.expanded += current.iter().flatten().map(String::len).sum::<usize>();
        if opener.is_none() {
            return current.flatten();
        }
        let operator = [":-", ":=", "-", "="].into_iter().find(|operator| self.text[self.at..].starts_with(operator));
        self.at += operator.map_or(0, str::len);
        let rest = self.word(Some('}'));
        match (operator, current) {
            (Some(_), None) => rest,
            (Some(":-" | ":="), Some(Some(text))) if text.is_empty() => rest,
            (None, _) if rest.as_deref() != Some("") => None,
            (_, current) => current.flatten(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value_of_x(script: &str) -> Option<String> {
        read(&ConfigFile::from_text("a.sh".as_ref(), script), Map::new()).variables["X"].spelled()
    }

    #[test]
    fn quotes_defaults_and_references_expand() {
        assert_eq!(value_of_x("R=/d\nexport X=\"$R/a b\"'$c' # X=no").unwrap(), "/d/a b$c");
        assert_eq!(value_of_x("export X=${INBOUNDS_UNSET:-\"/a b\"}\r\n").unwrap(), "/a b");
        assert_eq!(value_of_x("X=1; echo X=2").unwrap(), "1");
    }

    #[test]
    fn expansion_is_bounded_over_the_whole_script() {
        let script = format!("A='a '\n{}echo {}\nX=$A", "A=$A$A\n".repeat(14), "$A ".repeat(200));
        assert_eq!(value_of_x(&script), None);
    }

    #[test]
    fn a_variable_may_be_set_very_often() {
        assert_eq!(value_of_x(&"X=1\n".repeat(300_000)).unwrap(), "1");
    }

    #[test]
    fn what_needs_running_is_unknown() {
        assert_eq!(value_of_x("X=$(pwd)/data"), None);
        assert_eq!(value_of_x("X=1\nif [ -d a ]; then X=2; fi"), None);
    }
}
