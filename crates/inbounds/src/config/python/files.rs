//! The small files that a script reads, the ones that it writes, and the folders that it lists.

use std::path::PathBuf;
use std::sync::Arc;

use super::Interpreter;
use super::calls::Args;
use super::objects::{Obj, Val};
use crate::config::rewrites::Write;
use crate::config::{Call, ConfigFile, Node, Origin, UNKNOWN_WORD, Value, path_in};
use crate::storage::list;
use crate::util::paths;

/// A larger file or folder holds data, not settings or the names of classes.
const LARGEST_FILE: u64 = 128 << 10;
const MOST_ENTRIES: usize = 2_000;
const STEPS_PER_ACCESS: usize = 500;

const LOADERS: [&str; 7] = [
    "yaml.safe_load",
    "yaml.load",
    "yaml.full_load",
    "yaml.unsafe_load",
    "json.load",
    "json.loads",
    "omegaconf.OmegaConf.load",
];
const DUMPERS: [&str; 4] = ["yaml.dump", "yaml.safe_dump", "json.dump", "json.dumps"];

impl Interpreter<'_> {
    /// Where a path that the script uses now lies on this machine.
    pub fn located(&mut self, path: &str) -> Option<PathBuf> {
        (self.spend(STEPS_PER_ACCESS) && path != UNKNOWN_WORD).then_some(())?;
        let path = path_in(&self.folder, path);
        Some(self.locate.map_or_else(|| paths::relative(&paths::written(&path)), |locate| locate(&path)))
    }

    /// Follows a library function that reads or writes files, or that changes the working directory.
    pub fn file_function(&mut self, name: &str, args: &Args, origin: &Origin) -> Option<Val> {
        let first = args.positional.first()?;
        let obj = match name {
            "os.chdir" => {
                self.change_folder(first.obj.partial_text().unwrap_or(UNKNOWN_WORD));
                Obj::None
            }
            "os.listdir" => self.listed(first.obj.partial_text()?, Obj::text)?,
            "os.path.exists" | "os.path.isfile" | "os.path.isdir" => self.exists(first.obj.partial_text()?, name)?,
            _ if LOADERS.contains(&name) => return self.load(first, name.starts_with("omegaconf")),
            _ if DUMPERS.contains(&name) => {
                let file = args.positional.get(1).or(args.keywords.get("stream"))?.obj.made_by()?.clone();
                let contents = self.freeze(first);
                self.write_to(&file, contents, origin)?
            }
            _ => return None,
        };
        Some(obj.at(origin))
    }

    pub fn path_method(&mut self, owner: &Val, name: &str, args: &Args, origin: &Origin) -> Option<Val> {
        let path = owner.obj.partial_text()?;
        let obj = match name {
            "open" => return Some(self.open(&args.after(owner), origin)),
            "exists" | "is_file" | "is_dir" => self.exists(path, name)?,
            "iterdir" => self.listed(path, |name| Obj::Path(format!("{path}/{name}").into()))?,
            "read_text" => Obj::text(self.contents(path)?.text()?),
            "write_text" => {
                let contents = self.text_or_dumped(args.positional.first()?, origin);
                self.write(path, contents, false);
                Obj::None
            }
            "mkdir" | "rename" => return Some(self.record(None, format!("pathlib.Path.{name}"), args, origin)),
            _ => return None,
        };
        Some(obj.at(origin))
    }

    /// An open file is the recorded call to `open`.
    pub fn open(&mut self, args: &Args, origin: &Origin) -> Val {
        let file = self.record(None, "open".to_owned(), args, origin);
        if let Some(call) = file.obj.made_by()
            && mode(call).contains(['w', 'x'])
            && let Some(path) = opened(call)
        {
            self.write(path, Node::new(Value::Str(String::new()), origin.clone()), false);
        }
        file
    }

    pub fn file_method(&mut self, file: &Arc<Call>, name: &str, args: &Args, origin: &Origin) -> Option<Val> {
        let obj = match name {
            "read" if args.positional.is_empty() => Obj::text(self.contents(opened(file)?)?.text()?),
            "readlines" => {
                let lines = self.lines(file)?;
                self.list(lines)
            }
            "write" | "writelines" => {
                let contents = self.text_or_dumped(args.positional.first()?, origin);
                self.write_to(file, contents, origin)?
            }
            _ => return None,
        };
        Some(obj.at(origin))
    }

    pub fn lines(&mut self, file: &Call) -> Option<Vec<Val>> {
        let contents = self.contents(opened(file)?)?;
        Some(contents.text()?.split_inclusive('\n').map(|line| Obj::text(line).at(&file.origin)).collect())
    }

    pub fn change_folder(&mut self, target: &str) {
        // Scripts guard a change of folder only against repeating it, so one under a condition is taken as made.
        self.folder = path_in(&self.folder, target);
        self.spend(self.folder.len());
    }

    pub fn write(&mut self, path: &str, mut contents: Node, appends: bool) {
        if appends {
            let earlier = self.contents(path).unwrap_or_default();
            contents.value = match (earlier.partial_text(), contents.partial_text()) {
                (Some(""), _) => contents.value,
                (Some(earlier), Some(more)) => Value::text(format!("{earlier}{more}")),
                _ => Value::Unknown,
            };
        }

        self.spend(contents.partial_text().map_or(0, str::len) / 8);
        if let Some(path) = self.located(path).or_else(|| (path == UNKNOWN_WORD).then(|| path.into())) {
            self.writes.push(Write { order: self.events.len(), path, contents });
        }
    }

    /// After a branch that may not have run, a file that it wrote over may hold either.
    pub fn doubt_writes(&mut self, first: usize) {
        let mut doubted: Vec<Write> = Vec::new();
        for write in self.writes[first..].iter().rev() {
            let existed = write.path.exists() || self.writes[..first].iter().any(|earlier| earlier.path == write.path);
            if existed && doubted.iter().all(|other| other.path != write.path) {
                let contents = Node::new(Value::Unknown, write.contents.origin.clone());
                doubted.push(Write { order: self.events.len(), path: write.path.clone(), contents });
            }
        }
        self.spend((self.writes.len() - first) * (1 + self.writes.len() / 16));
        self.writes.extend(doubted);
    }

    fn write_to(&mut self, file: &Arc<Call>, mut contents: Node, origin: &Origin) -> Option<Obj> {
        // In a file that is open for reading too, where a write lands is not followed.
        if !self.is_certain_for(self.object(file)?.branch) || mode(file).starts_with('r') {
            contents = Node::new(Value::Unknown, origin.clone());
        }
        self.write(opened(file)?, contents, true);
        Some(Obj::None)
    }

    fn text_or_dumped(&mut self, val: &Val, origin: &Origin) -> Node {
        match val.obj.made_by() {
            Some(call) if DUMPERS.contains(&call.name.as_str()) => call.args.first().cloned().unwrap_or_default(),
            _ => Node::new(
                val.obj.partial_text().map_or(Value::Unknown, |text| Value::text(text.into())),
                origin.clone(),
            ),
        }
    }

    /// What a file holds at this point of the script.
    pub fn contents(&mut self, path: &str) -> Option<Node> {
        let path = self.located(path).filter(|path| !self.is_traced_data(path))?;
        if let Some(write) = self.writes.iter().rfind(|write| write.is_at(&path)) {
            return Some(write.contents.clone());
        }
        Some(Node::new(Value::Str(self.small_file(&path)?.text.replace("\r\n", "\n")), Origin::Default))
    }

    fn small_file(&mut self, path: &std::path::Path) -> Option<ConfigFile> {
        let size = path.metadata().ok()?.len();
        (size <= LARGEST_FILE && self.spend(size as usize / 8)).then_some(())?;
        ConfigFile::read(path).ok()
    }

    /// Parses an open file, a text, or with `is_path` the file that the text names.
    fn load(&mut self, source: &Val, is_path: bool) -> Option<Val> {
        let path = match source.obj.made_by() {
            Some(file) => self.located(opened(file)?)?,
            None if is_path => self.located(source.obj.partial_text()?)?,
            None => {
                let written = Write { order: 0, path: PathBuf::new(), contents: self.freeze(source) };
                return Some(self.thaw(&written.parsed().ok()?.with_origin(&source.origin.clone().computed())));
            }
        };

        let mut node = match self.writes.iter().rfind(|write| write.is_at(&path)) {
            Some(write) => write.parsed().ok()?,
            None => crate::config::yaml::parse(&self.small_file(&path)?).ok()?,
        };
        if self.is_traced && node.list().is_some_and(|rows| rows.iter().any(|row| row.map().is_some())) {
            return None;
        }

        // OmegaConf's references to other keys are not followed.
        node.walk_mut(&mut |node| {
            if is_path && node.text().is_some_and(|text| text.contains("${")) {
                node.value = Value::Unknown;
            }
        });
        Some(self.thaw(&node))
    }

    /// What is absent here may be present where the script runs, so that is left undecided.
    fn exists(&mut self, path: &str, question: &str) -> Option<Obj> {
        let is_literal = !path.starts_with('/') || paths::written(path).exists();
        let path = self.located(path)?;
        let is_written = self.writes.iter().any(|write| write.is_at(&path));
        // A script asks for a bare `/content` or `/kaggle` to learn where it runs.
        (is_written || (path.exists() && (is_literal || path.components().count() > 1))).then_some(())?;

        Some(Obj::Bool(match question {
            "os.path.isdir" | "is_dir" => path.is_dir(),
            "os.path.isfile" | "is_file" => !path.is_dir(),
            _ => true,
        }))
    }

    fn listed(&mut self, folder: &str, item: impl Fn(String) -> Obj) -> Option<Obj> {
        let folder = self.located(folder).filter(|folder| folder.is_dir())?;
        let entries = list::readable_entries(&folder).take(MOST_ENTRIES + 1);
        let mut names: Vec<_> = entries.map(|entry| paths::name(&entry.path())).collect();
        (names.len() <= MOST_ENTRIES).then_some(())?;

        names.sort();
        Some(self.list(names.into_iter().map(|name| item(name).at(&Origin::Default)).collect()))
    }
}

pub fn mode(opening: &Call) -> &str {
    opening.arg(1, "mode").and_then(Node::text).unwrap_or("r")
}

pub fn opened(call: &Call) -> Option<&str> {
    (call.name == "open" && call.receiver.is_none()).then_some(())?;
    call.arg(0, "file")?.partial_text()
}
