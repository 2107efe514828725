//! What every framework needs from the request: paths, overrides and the class count.

pub mod checkpoint;
pub mod installed;
pub mod launch;
pub mod request;
pub mod search;
pub mod settings_file;
mod target;

use std::path::{Path, PathBuf};

use self::launch::{Launch, UNKNOWN_WORD};
use self::request::Request;
pub use self::target::Target;
use crate::config::includes::Chain;
use crate::config::{Node, Origin, Value};
use crate::finding::Finding;
use crate::plan::{Plan, Setting, Source, crash};
use crate::util::paths;

/// An error is what stopped the description of a project.
pub type Described<T = ()> = Result<T, Box<Finding>>;

pub struct Project<'a> {
    pub request: &'a Request,
    pub catalogue: &'static Catalogue,
    pub launch: Launch,
    pub target: Option<PathBuf>,
    pub checkpoint: Option<crate::project::checkpoint::Checkpoint<'a>>,
    /// Where training may be started from, the likeliest first.
    roots: Vec<PathBuf>,
}

impl<'a> Project<'a> {
    pub fn new(request: &'a Request, catalogue: &'static Catalogue, launch: Launch) -> Self {
        Self { request, catalogue, launch, target: None, checkpoint: None, roots: vec![PathBuf::from(".")] }
    }

    pub fn aim(&mut self, target: &Path) {
        let whole = paths::absolute(target);
        let own = whole.ancestors().skip(usize::from(!target.is_dir())).take(4).map(paths::relative);
        // A project elsewhere is normally started from one of its own folders, and not from here.
        self.roots = if paths::relative(target).is_relative() {
            [PathBuf::from(".")].into_iter().chain(own.filter(|root| root.is_relative())).collect()
        } else {
            let above_configs =
                whole.ancestors().find(|folder| paths::name(folder).starts_with("config") && folder.is_dir());
            above_configs.map(paths::folder_of).into_iter().chain(own).chain([PathBuf::from(".")]).collect()
        };
        self.target = Some(paths::relative(target));
    }

    pub fn root(&self) -> &Path {
        &self.roots[0]
    }

    pub fn roots(&self) -> &[PathBuf] {
        &self.roots
    }

    /// The config, which this framework cannot do without.
    pub fn config(&self) -> Described<&Path> {
        let help = "name it: inbounds check PATH";
        self.target
            .as_deref()
            .filter(|target| target.is_file())
            .ok_or_else(|| Box::new(Finding::unresolved("no config was found for this framework", help)))
    }

    /// A path from our own command line.
    pub fn argument(&self, path: &Path) -> PathBuf {
        if path.exists() { paths::tidy(path) } else { paths::tidy(&self.request.mapped(&path.to_string_lossy())) }
    }

    /// A path from a config, which is relative to where training starts.
    pub fn path(&self, text: &str) -> PathBuf {
        let path = self.request.mapped(text);
        if path != paths::written(text) {
            return paths::relative(&path);
        }
        let under = |root: &PathBuf| paths::relative(&root.join(&path));
        let top_exists = |root: &&PathBuf| paths::tidy(&path).iter().next().is_some_and(|top| root.join(top).exists());
        let found = self.roots.iter().map(under).find(|candidate| candidate.exists());
        found.unwrap_or_else(|| under(self.roots.iter().find(top_exists).unwrap_or(&self.roots[0])))
    }

    pub fn variable(&self, name: &str) -> Option<String> {
        let given = self.launch.environment.iter().rev().find(|(known, _)| known == name);
        given.map(|(_, value)| value.clone()).or_else(|| std::env::var(name).ok())
    }

    /// The launch line's overrides and then `--set`, each parsed by `parse`.
    pub fn overrides(
        &self,
        launched: Vec<(String, String)>,
        parse: impl Fn(&str, &Origin) -> Node,
    ) -> Vec<(String, Node)> {
        let launched = launched
            .into_iter()
            .map(|(key, value)| (Origin::flag(format!("{key}={value} on the launch line")), key, value));
        let set = self
            .request
            .set
            .iter()
            .cloned()
            .map(|(key, value)| (Origin::flag(format!("--set {key}={value}")), key, value));
        let node = |value: &str, origin| {
            if value == UNKNOWN_WORD { Node::new(Value::Unknown, origin) } else { parse(value, &origin) }
        };
        launched.chain(set).map(|(origin, key, value)| (key, node(&value, origin))).collect()
    }

    /// The last `--set` of a key, else the launch line's value for one of the flags.
    pub fn option(&self, key: &str, flags: &[&str]) -> Option<&str> {
        let set = self.request.set.iter().rev().find(|(known, _)| known == key);
        set.map(|(_, value)| value.as_str()).or_else(|| self.launch.value(flags))
    }

    /// `--num-classes`, if it was given.
    pub fn given_count(&self) -> Option<(i64, Setting)> {
        self.request.num_classes.map(|count| {
            (count, Setting { key: "--num-classes".to_owned(), ..Setting::flag(&format!("--num-classes {count}")) })
        })
    }

    /// The class count: `--num-classes`, else the node, else the default. Failing all three, the plan says so.
    pub fn class_count(
        &self,
        key: &str,
        node: Option<&Node>,
        default: Option<(i64, Setting)>,
        plan: &mut Plan,
    ) -> Option<(i64, Setting)> {
        let help = "give it with --num-classes N";
        let saved = self
            .checkpoint
            .as_ref()
            .filter(|_| node.map_or(default.is_none(), Node::is_unknown))
            .and_then(|checkpoint| checkpoint.class_count(plan));
        let fault = match (self.given_count().or(saved), node, default) {
            (Some(given), ..) | (None, None, Some(given)) => return Some(given),
            (None, None, None) => Finding::unresolved(format!("{key} was not found"), help),
            (None, Some(node), _) => match node.int() {
                Some(count) => return Some((count, Setting::of(key, node))),
                None if node.is_unknown() => {
                    Finding::unresolved(format!("{key} is not known without running the code"), help)
                        .at(node.origin.place())
                }
                None => Finding::invalid(format!("{key} is not an integer"), crash("the model cannot be built"))
                    .at(node.origin.place())
                    .help("write a whole number without quotes"),
            },
        };
        plan.faults.push(fault);
        None
    }

    pub fn data(&self) -> Vec<PathBuf> {
        self.request.data.iter().map(|path| self.argument(path)).collect()
    }

    /// Adds the `--data` paths that the plan lacks. They stand in for any configured path that does not exist.
    pub fn add_data(&self, plan: &mut Plan, mut source: impl FnMut(&str, &Path) -> Described<Source>) -> Described {
        if !self.request.data.is_empty() {
            plan.sources.retain(|source| source.files.path().exists());
        }
        for path in self.data() {
            if !plan.sources.iter().any(|source| paths::same(source.files.path(), &path)) {
                plan.sources.push(source(split_of(&path), &path)?);
            }
        }
        Ok(())
    }

    /// Notes that a split's labels could not be located, unless `--data` supplies some.
    pub fn unlocated(&self, plan: &mut Plan, message: impl Into<String>, origin: &Origin) {
        let message = message.into();
        if self.request.data.is_empty() {
            plan.faults.push(Finding::unresolved(message, "name its label files with --data PATH").at(origin.place()));
        } else {
            plan.note(format!("{message}; --data was read in its place"));
        }
    }
}

pub fn is_split_name(folder: &Path) -> bool {
    ["train", "training", "val", "valid", "validation", "eval", "evaluation", "test", "testing"]
        .contains(&paths::name(folder).to_lowercase().as_str())
}

/// The split that a word of one name stands for.
pub fn named_split(name: &str) -> Option<&'static str> {
    let name = name.to_lowercase();
    let has = |known: &[&str]| name.split(|c: char| !c.is_ascii_alphabetic()).any(|word| known.contains(&word));
    [
        ("train", has(&["train", "training", "trainval"])),
        ("val", has(&["val", "valid", "validation", "dev", "eval", "evaluation"])),
        ("test", has(&["test", "testing"])),
    ]
    .into_iter()
    .find_map(|(split, found)| found.then_some(split))
}

/// Guesses a split from the last parts of a path.
pub fn split_of(path: &Path) -> &'static str {
    let named = paths::relative(path).iter().rev().take(3).find_map(|part| named_split(&part.to_string_lossy()));
    named.unwrap_or("train")
}

/// Reports the files of a chain that could not be read, and says whether there were none.
pub fn is_whole(chain: &Chain, plan: &mut Plan) -> bool {
    plan.faults.extend(chain.problems.iter().map(Finding::unreadable));
    chain.problems.is_empty()
}

pub struct Catalogue {
    pub rules: Vec<&'static crate::finding::Rule>,
}

impl Catalogue {
    pub fn rule(&self, name: &str) -> Option<&'static crate::finding::Rule> {
        self.rules.iter().copied().find(|rule| rule.name == name)
    }
}
