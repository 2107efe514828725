//! What a script was seen to do.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::config::rewrites::Write;
use crate::config::{Call, Node, Origin};
use crate::finding::Problem;

/// The name of the call that stands for a shell command. Its arguments are the command's words.
pub const SHELL: &str = "!";
/// The attribute that is assigned what an object's `forward` returns.
pub const OUTPUT: &str = "<output>";

/// Calls that make, fetch or move files.
const PREPARING: [&str; 24] = [
    "makedirs",
    "mkdir",
    "copy",
    "copy2",
    "copyfile",
    "copytree",
    "move",
    "rename",
    "symlink",
    "extractall",
    "unpack_archive",
    "download",
    "dataset_download",
    "ratio",
    "cp",
    "mv",
    "ln",
    "unzip",
    "tar",
    "wget",
    "curl",
    "gdown",
    "git",
    "kaggle",
];

/// What a script does to library objects, in order.
pub enum Event {
    Call(Arc<Call>),
    /// `object.path = value`, written by `statement`.
    Assign {
        object: Arc<Call>,
        path: String,
        value: Node,
        statement: Origin,
    },
}

pub struct Script {
    pub globals: Node,
    pub events: Vec<Event>,
    /// The project's files that were read, the script first.
    pub files: Vec<PathBuf>,
    pub classes: Vec<Class>,
    pub writes: Vec<Write>,
    /// The cells of a notebook that are not Python, and were passed over.
    pub skipped: Vec<Problem>,
}

/// A class that the project defines. An instance of it is a call to `local.NAME`.
pub struct Class {
    pub name: String,
    /// The library classes that it derives from, directly or through the project's own.
    pub bases: Vec<String>,
    /// A map of what its body assigns.
    pub attributes: Node,
    /// Its own methods, and those that it inherits from the project's other classes.
    pub methods: Vec<String>,
    pub origin: Origin,
    /// Its text, with that of the project's classes that it derives from, less their comments.
    pub source: String,
}

impl Script {
    pub fn calls(&self) -> impl DoubleEndedIterator<Item = &Arc<Call>> {
        calls(&self.events)
    }

    /// The script as it stands when it makes this call.
    pub fn before(&self, call: &Call) -> &[Event] {
        &self.events[..call.order.min(self.events.len())]
    }

    /// The project's class that a call makes an instance of.
    pub fn class_of(&self, call: &Call) -> Option<&Class> {
        let name = call.name.strip_prefix("local.")?;
        self.classes.iter().rfind(|class| class.name == name)
    }

    /// Its `!` lines, and the commands that it gives to `os.system` or `subprocess`.
    pub fn commands(&self) -> impl Iterator<Item = &Arc<Call>> {
        self.calls().filter(|call| call.name == SHELL)
    }

    /// The writes that it has made by the time of a call.
    pub fn writes_before(&self, call: &Call) -> &[Write] {
        &self.writes[..self.writes.partition_point(|write| write.order <= call.order)]
    }

    /// What the script has put in a file by the time of a call.
    pub fn written(&self, path: &Path, before: &Call) -> Option<&Write> {
        self.writes_before(before).iter().rfind(|write| write.is_at(path))
    }

    /// Whether it makes or fetches files before a call, so that what is missing now may be there by then.
    pub fn prepares_files(&self, before: &Call) -> bool {
        calls(self.before(before)).any(|call| {
            let name =
                if call.name == SHELL { call.args.first().and_then(Node::text) } else { Some(call.short_name()) };
            let runs_script = call.name == SHELL && call.words().iter().any(|word| word.ends_with(".py"));
            runs_script || name.is_some_and(|name| PREPARING.contains(&name))
        })
    }
}

pub fn calls(events: &[Event]) -> impl DoubleEndedIterator<Item = &Arc<Call>> {
    events.iter().filter_map(|event| if let Event::Call(call) = event { Some(call) } else { None })
}

/// The paths and values that are assigned on one object.
pub fn assignments<'a>(events: &'a [Event], of: &Arc<Call>) -> impl DoubleEndedIterator<Item = (&'a str, &'a Node)> {
    events.iter().filter_map(move |event| match event {
        Event::Assign { object, path, value, .. } if Arc::ptr_eq(object, of) => Some((path.as_str(), value)),
        _ => None,
    })
}
