//! Imports: the project's own modules are read, and anything else becomes a name.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::LazyLock;

use regex::Regex;
use ruff_python_ast::{StmtImport, StmtImportFrom};

use super::objects::{Obj, Scope, mark_inherited};
use super::{Dialect, Interpreter};
use crate::config::{ConfigFile, rewrites};
use crate::storage::list;
use crate::util::{limits, paths};

/// A package this large is a library that happens to be checked out here, and is described, not read.
const LIBRARY_FOLDERS: usize = 6;

/// How many modules are searched for a framework's signs.
const MODULES_SEARCHED: usize = 30;

/// The project's modules that a script imports, each with its text, found without evaluating it.
pub fn imported_modules(script: &Path, text: &str) -> Vec<(PathBuf, String)> {
    static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^\s*(?:from (\.*)([\w.]*) import \(?([\w, *]+)|import ([\w., ]+))").expect("a valid pattern")
    });

    let mut finder = Interpreter { files: vec![script.to_owned()], ..Interpreter::default() };
    let mut modules = vec![(script.to_owned(), text.to_owned())];
    for next in 0..MODULES_SEARCHED {
        let Some((importer, text)) = modules.get(next).cloned() else { break };
        for found in IMPORT.captures_iter(&text) {
            let part = |group| found.get(group).map_or("", |part| part.as_str());
            let mut names: Vec<_> =
                part(4).split(',').filter_map(|it| it.split_whitespace().next()).map(Into::into).collect();
            if names.is_empty() {
                names.extend(part(3).split(',').map(|member| super::expressions::dotted(part(2), member.trim())));
                names.push(part(2).to_owned());
            }

            for name in names {
                if modules.len() < MODULES_SEARCHED
                    && let Some(path) = finder.find(&name, part(1).len() as u32, &importer)
                    && modules.iter().all(|(known, _)| *known != path)
                    && let Ok(file) = ConfigFile::read(&path)
                {
                    modules.push((path, file.text));
                }
            }
        }
    }
    modules.split_off(1)
}

impl Interpreter<'_> {
    pub fn import(&mut self, import: &StmtImport, scope: &Rc<Scope>) {
        for alias in &import.names {
            let module = self.module(&alias.name, 0, scope);
            let (name, target) = match &alias.asname {
                Some(name) => (name.as_str(), alias.name.as_str()),
                None => alias.name.split('.').next().map_or(("", ""), |top| (top, top)),
            };
            let obj = module
                .filter(|_| target == alias.name.as_str())
                .map_or(Obj::Symbol(None, target.into()), Obj::Namespace);
            scope.variables.borrow_mut().insert(name.to_owned(), obj.at(&scope.origin(alias).computed()));
        }
    }

    pub fn import_from(&mut self, import: &StmtImportFrom, scope: &Rc<Scope>) {
        let from = import.module.as_ref().map_or("", |module| module.as_str());
        let module = self.module(from, import.level, scope);
        let inheriting = matches!(self.dialect, Dialect::Inheriting(_));
        let exported = module.as_ref().map(|module| module.variables.borrow().clone()).unwrap_or_default();
        self.spend(exported.len());
        if inheriting {
            exported.values().for_each(|val| mark_inherited(&val.obj, 0));
        }
        for alias in &import.names {
            if &alias.name == "*" {
                scope.variables.borrow_mut().extend(exported.clone());
                continue;
            }
            let dotted = super::expressions::dotted(from, &alias.name);
            let val = exported.get(alias.name.as_str()).cloned().unwrap_or_else(|| {
                let obj =
                    self.module(&dotted, import.level, scope).map_or(Obj::Symbol(None, dotted.into()), Obj::Namespace);
                obj.at(&scope.origin(alias).computed())
            });
            scope.variables.borrow_mut().insert(alias.asname.as_ref().unwrap_or(&alias.name).to_string(), val);
        }
    }

    fn module(&mut self, name: &str, level: u32, scope: &Scope) -> Option<Rc<Scope>> {
        let path = self.find(name, level, &scope.file.path)?;
        if let Some(known) = self.modules.get(&path) {
            return Some(known.clone());
        }
        if self.files.len() >= limits::INCLUDED_FILES || self.depth >= limits::INCLUDE_DEPTH {
            return None;
        }
        let file = match self.writes.iter().rfind(|write| write.is_at(&path)) {
            Some(write) => ConfigFile::as_written(write.clone()).ok()?,
            None => ConfigFile::read(&path).ok()?,
        };
        let syntax = super::syntax::parse(&file).ok()?;
        let module = Scope::module(file, name);
        self.files.push(path.clone());
        self.modules.insert(path, module.clone());
        let outer = std::mem::take(&mut self.branch);
        self.depth += 1;
        self.block(&syntax.body, &module);
        self.depth -= 1;
        self.branch = outer;
        Some(module)
    }

    fn find(&mut self, name: &str, level: u32, importer: &Path) -> Option<PathBuf> {
        self.spend(100).then_some(())?;
        let roots = match level {
            0 => {
                // A script in a folder of its own often reaches the rest of its project through `sys.path`.
                let own = paths::folder_of(&self.files[0]);
                let above = paths::relative(&own.join(".."));
                let current = paths::written(&self.folder).join(".");
                [own, current].into_iter().chain(above.is_relative().then_some(above)).collect()
            }
            _ => vec![paths::absolute(importer).ancestors().nth(level as usize)?.to_owned()],
        };
        let is_library = |root: &PathBuf| {
            let package = list::children(&root.join(name.split('.').next().unwrap_or(name)));
            level == 0 && package.iter().filter(|child| child.join("__init__.py").exists()).count() >= LIBRARY_FOLDERS
        };
        let stems = roots.iter().map(|root| (root, root.join(name.replace('.', "/"))));
        let mut files =
            stems.flat_map(|(root, stem)| [(root, stem.join("__init__.py")), (root, stem.with_extension("py"))]);
        files.find(|(root, file)| rewrites::is_file(file) && !is_library(root)).map(|(_, file)| paths::relative(&file))
    }
}
