//! Searches a project's own Python files, which are read once for all the configs that are tried in it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use memchr::memmem;

use super::Project;
use crate::storage::input::Input;
use crate::storage::list;
use crate::util::{limits, paths};

const SEARCH_DEPTH: usize = 4;
const FILES_READ: usize = 3_000;

/// By the folder that was searched.
#[derive(Default)]
pub struct Modules(RefCell<HashMap<PathBuf, Vec<Module>>>);

/// Few are ever parsed, so none is decoded.
struct Module {
    path: PathBuf,
    bytes: Vec<u8>,
}

impl Project<'_> {
    /// The Python files under the root that hold any of the signs, nearest first.
    pub fn modules_with(&self, signs: &[&str]) -> Vec<PathBuf> {
        let mut searched = self.modules.0.borrow_mut();
        let modules = searched.entry(self.root().to_owned()).or_insert_with(|| read_all(self.root()));

        let has_sign =
            |module: &&Module| signs.iter().any(|sign| memmem::find(&module.bytes, sign.as_bytes()).is_some());
        modules.iter().filter(has_sign).map(|module| module.path.clone()).collect()
    }
}

fn read_all(root: &Path) -> Vec<Module> {
    let read = |path: PathBuf| {
        let bytes = Input::open(&path).ok()?.whole(limits::PYTHON_BYTES as u64).ok()?.into_owned();
        Some(Module { path, bytes })
    };

    let mut files = list::nearby_files(root, SEARCH_DEPTH);
    files.retain(|file| paths::extension(file) == "py");
    files.into_iter().take(FILES_READ).filter_map(read).collect()
}
