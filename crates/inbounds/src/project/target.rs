//! A config, script or folder, as the frameworks look at it to tell whether it is theirs.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use crate::config::includes::Chain;
use crate::config::{ConfigFile, Node};
use crate::util::paths;

/// A file or folder that a framework may recognise. It is read at most once.
pub struct Target {
    pub path: PathBuf,
    pub extension: String,
    text: OnceCell<String>,
    yaml: OnceCell<(Node, Chain)>,
    inherited: OnceCell<(Node, Chain)>,
}

impl Target {
    pub fn new(path: &Path) -> Self {
        let extension = if path.is_dir() { String::new() } else { paths::extension(path) };
        Self {
            path: paths::tidy(path),
            extension,
            text: OnceCell::new(),
            yaml: OnceCell::new(),
            inherited: OnceCell::new(),
        }
    }

    /// Whether it is a file with this extension whose text holds any of the signs.
    pub fn mentions(&self, extension: &str, signs: &[&str]) -> bool {
        let text = || self.text.get_or_init(|| ConfigFile::read(&self.path).map(|file| file.text).unwrap_or_default());
        self.extension.replace("yml", "yaml") == extension && signs.iter().any(|sign| text().contains(sign))
    }

    fn chain(&self) -> &(Node, Chain) {
        self.yaml.get_or_init(|| {
            let mut chain = Chain::default();
            let is_yaml = matches!(self.extension.as_str(), "yaml" | "yml");
            (if is_yaml { chain.yaml(&self.path, &["_BASE_", "__include__"]) } else { Node::empty_map() }, chain)
        })
    }

    /// Its YAML merged with what it includes, or an empty map.
    pub fn yaml(&self) -> &Node {
        &self.chain().0
    }

    /// The config as `load` resolves it, for a framework with rules of its own for inheritance.
    pub fn inherited(&self, load: impl FnOnce(&mut Chain) -> Node) -> &Node {
        let loaded = self.inherited.get_or_init(|| {
            let mut chain = Chain::default();
            (load(&mut chain), chain)
        });
        &loaded.0
    }

    pub fn chains(&self) -> impl Iterator<Item = &Chain> {
        [&self.chain().1].into_iter().chain(self.inherited.get().map(|(_, chain)| chain))
    }

    pub fn has(&self, key: &str) -> bool {
        self.yaml().get(key).is_some_and(|node| !node.is_unknown())
    }

    /// Whether another candidate includes it or names it, which makes it a part and not a whole.
    pub fn is_part_of(&self, other: &Self) -> bool {
        let named = other.mentions("py", &[&paths::name(&self.path)]);
        self.path != other.path && (named || other.chains().any(|chain| chain.files.contains(&self.path)))
    }
}
