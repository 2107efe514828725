//! Chains of files that include one another.

use std::path::{Path, PathBuf};

use super::{Node, Value, yaml};
use crate::finding::Problem;
use crate::util::{limits, paths};

/// A merged config, with what went into it and what could not.
#[derive(Default)]
pub struct Chain {
    pub files: Vec<PathBuf>,
    pub problems: Vec<Problem>,
    open: Vec<PathBuf>,
}

impl Chain {
    /// Runs `load` on a file unless that would close a cycle or pass a limit. A failure is noted, not returned.
    pub fn enter<T>(&mut self, path: &Path, load: impl FnOnce(&mut Self) -> Result<T, Problem>) -> Option<T> {
        let path = paths::tidy(path);
        let refusal = if let Some(first) = self.open.iter().position(|open| paths::same(open, &path)) {
            let cycle: Vec<_> = self.open[first..].iter().chain([&path]).map(|path| paths::shown(path)).collect();
            Some(Problem::new(&path, format!("its includes form a cycle: {}", cycle.join(" -> "))))
        } else if self.open.len() >= limits::INCLUDE_DEPTH || self.files.len() >= limits::INCLUDED_FILES {
            let (depth, files) = (limits::INCLUDE_DEPTH, limits::INCLUDED_FILES);
            Some(Problem::new(&self.open[0], format!("its includes go past {depth} levels or {files} files")))
        } else {
            None
        };
        let result = refusal.map(Err).unwrap_or_else(|| {
            self.files.push(path.clone());
            self.open.push(path);
            let result = load(self);
            self.open.pop();
            result
        });
        match result {
            Ok(loaded) => return Some(loaded),
            Err(problem) if !self.problems.contains(&problem) => self.problems.push(problem),
            Err(_) => {}
        }
        None
    }

    /// Merges a YAML file over the files that it names under any of `keys`, depth first and in order.
    pub fn yaml(&mut self, path: &Path, keys: &[&str]) -> Node {
        let merged = self.enter(path, |chain| {
            let mut own = yaml::read(path)?;
            match own.value {
                Value::Map(_) => {}
                Value::Null => return Err(Problem::new(path, "it is empty")),
                _ => return Err(Problem::new(path, "it is not a YAML mapping of keys to values")),
            }
            let mut merged = Node::empty_map();
            for named in keys.iter().filter_map(|key| own.remove(key)).collect::<Vec<_>>() {
                for include in named.one_or_many() {
                    match include.text() {
                        Some(name) if !name.contains("://") => {
                            merged.merge(chain.yaml(&paths::folder_of(path).join(paths::written(name)), keys));
                        }
                        _ => chain.problems.push(Problem::new(path, "it includes something that is not a local file")),
                    }
                }
            }
            merged.merge(own);
            Ok(merged)
        });
        merged.unwrap_or_else(Node::empty_map)
    }
}
