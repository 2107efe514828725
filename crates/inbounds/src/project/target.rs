//! A config, script or folder, as the frameworks look at it to tell whether it is theirs.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use super::Catalogue;
use crate::config::includes::Chain;
use crate::config::{ConfigFile, Node, python};
use crate::util::paths;

/// A file or folder that a framework may recognise. It is read at most once.
pub struct Target {
    pub path: PathBuf,
    /// Empty for a folder, and `yaml` for both of its spellings.
    pub extension: String,
    include_keys: &'static [&'static str],
    text: OnceCell<String>,
    modules: OnceCell<Vec<(PathBuf, String)>>,
    yaml: OnceCell<Loaded>,
    inherited: OnceCell<Loaded>,
}

/// A config, and the files that went into it.
struct Loaded {
    config: Node,
    chain: Chain,
}

impl Loaded {
    fn by(load: impl FnOnce(&mut Chain) -> Node) -> Self {
        let mut chain = Chain::default();
        let config = load(&mut chain);
        Self { config, chain }
    }
}

impl Target {
    pub fn new(path: &Path, catalogue: &'static Catalogue) -> Self {
        let extension = if path.is_dir() { String::new() } else { paths::extension(path) };

        Self {
            path: paths::tidy(path),
            extension: if extension == "yml" { "yaml".to_owned() } else { extension },
            include_keys: &catalogue.include_keys,
            text: OnceCell::new(),
            modules: OnceCell::new(),
            yaml: OnceCell::new(),
            inherited: OnceCell::new(),
        }
    }

    /// Whether it is a file with this extension whose text holds any of the signs. A notebook counts as `py`.
    pub fn mentions(&self, extension: &str, signs: &[&str]) -> bool {
        if self.extension != extension && (extension, self.extension.as_str()) != ("py", "ipynb") {
            return false;
        }

        signs.iter().any(|sign| self.text().contains(sign))
    }

    /// Whether it is a script, and it or a module of the project's that it imports holds any of the signs.
    pub fn uses(&self, signs: &[&str]) -> bool {
        if self.mentions("py", signs) {
            return true;
        }

        self.modules().iter().any(|(_, text)| signs.iter().any(|sign| text.contains(sign)))
    }

    fn text(&self) -> &str {
        self.text.get_or_init(|| ConfigFile::read(&self.path).map(|file| file.text).unwrap_or_default())
    }

    fn modules(&self) -> &[(PathBuf, String)] {
        if !python::is_code(&self.path) || self.extension.is_empty() {
            return &[];
        }
        self.modules.get_or_init(|| python::imported_modules(&self.path, self.text()))
    }

    /// Its YAML merged with what it includes, or an empty map.
    pub fn yaml(&self) -> &Node {
        &self.loaded_yaml().config
    }

    pub fn has(&self, key: &str) -> bool {
        self.yaml().get(key).is_some_and(|node| !node.is_unknown())
    }

    /// The config as `load` resolves it, for a framework with rules of its own for inheritance.
    pub fn inherited(&self, load: impl FnOnce(&mut Chain) -> Node) -> &Node {
        &self.inherited.get_or_init(|| Loaded::by(load)).config
    }

    /// The files that were read for it, by each way of loading that was tried.
    pub fn chains(&self) -> impl Iterator<Item = &Chain> {
        std::iter::once(self.loaded_yaml()).chain(self.inherited.get()).map(|loaded| &loaded.chain)
    }

    /// Whether it is a script that has the other's name in it.
    pub fn names(&self, other: &Self) -> bool {
        let name = paths::name(&other.path);
        ["py", "sh"].iter().any(|extension| self.mentions(extension, &[&name])) || self.imports(other)
    }

    fn imports(&self, module: &Self) -> bool {
        let module = paths::relative(&module.path);
        self.modules().iter().any(|(path, _)| *path == module)
    }

    fn loaded_yaml(&self) -> &Loaded {
        let load = |chain: &mut Chain| {
            if self.extension == "yaml" { chain.yaml(&self.path, self.include_keys) } else { Node::empty_map() }
        };
        self.yaml.get_or_init(|| Loaded::by(load))
    }
}
