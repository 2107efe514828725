//! The files that a script writes before it trains. While that training is described, configs are read as it left them.
//!
//! The writes belong to the thread, so that no reader can miss them, however deep in a chain of includes it is.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use super::{ConfigFile, Node, UNKNOWN_WORD, Value, yaml};
use crate::finding::Problem;
use crate::util::paths;

/// Where Colab and Kaggle start a notebook.
const HOSTED_FOLDERS: [&str; 2] = ["/content", "/kaggle/working"];

/// The whole contents of a file once a script has written to it.
#[derive(Clone, Debug)]
pub struct Write {
    /// How many of the script's events came before it.
    pub order: usize,
    pub path: PathBuf,
    /// Text, or what was dumped as YAML, JSON or a config.
    pub contents: Node,
}

thread_local! {
    static IN_FORCE: RefCell<Vec<Write>> = const { RefCell::new(Vec::new()) };
    /// The first of them that a reader needed, and whose contents are not known.
    static UNFOLLOWED: RefCell<Option<Write>> = const { RefCell::new(None) };
}

/// Runs `read` as if these writes had been made. Also gives one that it needed in vain, since a reader may pass over
/// a file that it cannot read.
pub fn after<T>(writes: &[Write], read: impl FnOnce() -> T) -> (T, Option<Write>) {
    let (outer, outer_unfollowed) = (IN_FORCE.with_borrow(Vec::len), UNFOLLOWED.take());
    IN_FORCE.with_borrow_mut(|in_force| in_force.extend_from_slice(writes));

    let result = read();
    IN_FORCE.with_borrow_mut(|in_force| in_force.truncate(outer));
    (result, UNFOLLOWED.replace(outer_unfollowed))
}

pub fn latest(path: &Path) -> Option<Write> {
    IN_FORCE.with_borrow(|in_force| in_force.iter().rfind(|write| write.is_at(path)).cloned())
}

/// Whether a file is there, or will be when training starts.
pub fn is_file(path: &Path) -> bool {
    path.is_file() || latest(path).is_some()
}

impl Write {
    /// A hosted notebook names a file both from its working directory and in full. A command may name many with `*`.
    pub fn is_at(&self, path: &Path) -> bool {
        fn plain(path: &Path) -> PathBuf {
            paths::relative(HOSTED_FOLDERS.iter().find_map(|folder| path.strip_prefix(folder).ok()).unwrap_or(path))
        }

        if let Some((start, end)) = self.path.to_str().and_then(|pattern| pattern.split_once('*')) {
            let (path, end) = (paths::shown(path), end.rsplit('*').next().unwrap_or(end));
            return path.starts_with(start) && path.ends_with(end);
        }
        self.path.file_name() == path.file_name() && (plain(&self.path) == plain(path) || paths::same(&self.path, path))
    }

    /// Whether it may be one of a folder's files with this suffix. Its path may be a pattern, or partly unknown.
    pub fn may_be_in(&self, folder: &Path, suffix: &str) -> bool {
        let (name, whole) = (paths::name(&self.path), self.path.to_string_lossy());
        if ![suffix, UNKNOWN_WORD, "*"].iter().any(|end| name.ends_with(end)) {
            return false;
        }

        let is_many = name.contains(UNKNOWN_WORD) || name.contains('*');
        let may_lead_there =
            whole.starts_with(UNKNOWN_WORD) || self.path.iter().any(|part| Some(part) == folder.file_name());
        (is_many && may_lead_there) || paths::absolute(&self.path).starts_with(paths::absolute(folder))
    }

    /// The file as YAML or JSON. It is unknown if the contents are.
    pub fn parsed(&self) -> Result<Node, Problem> {
        let origin = &self.contents.origin;
        let Some(text) = self.contents.partial_text() else { return Ok(self.contents.clone()) };

        let parsed = yaml::parse(&ConfigFile::from_text(&self.path, text));
        let mut node = match parsed {
            Ok(node) => node.with_origin(&origin.clone().computed()),
            Err(_) if text.contains(UNKNOWN_WORD) => Node::new(Value::Unknown, origin.clone()),
            Err(problem) => return Err(Problem { offset: None, ..problem }),
        };
        node.walk_mut(&mut |node| {
            if let Value::Str(text) = &mut node.value {
                node.value = Value::text(std::mem::take(text));
            }
        });
        Ok(node)
    }

    /// The same for a reader that needs it.
    pub fn tree(&self) -> Result<Node, Problem> {
        let tree = self.parsed()?;
        if tree.is_unknown() { Err(self.unfollowed()) } else { Ok(tree) }
    }

    pub fn text(&self) -> Result<&str, Problem> {
        match self.contents.partial_text() {
            Some(text) => Ok(text),
            None if self.contents.is_unknown() => Err(self.unfollowed()),
            None => Err(Problem::new(&self.path, "the script dumps it, so its text is not known")),
        }
    }

    pub fn unfollowed(&self) -> Problem {
        UNFOLLOWED.set(UNFOLLOWED.take().or_else(|| Some(self.clone())));
        Problem::new(&self.path, "what the script writes to it is not known without running it")
    }
}
