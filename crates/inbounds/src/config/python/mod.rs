//! Evaluates Python without running it.
//!
//! Literals, variables, containers, loops, and the script's own functions and classes are followed. A call into a
//! library is recorded and never made. Whatever depends on one, or on a condition that cannot be decided, is unknown.

mod branches;
mod builtins;
mod calls;
mod classes;
mod configs;
mod copies;
pub mod edit;
mod expressions;
mod files;
mod imports;
mod magics;
mod methods;
mod objects;
mod operators;
mod options;
mod script;
mod statements;
mod syntax;
pub mod trace;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use ruff_python_ast::Expr;

use self::branches::Change;
pub use self::configs::{CONFIG_COPY, CONFIG_DUMP, launch_with_configs};
pub use self::imports::imported_modules;
use self::objects::{Function, Scope};
pub use self::script::{Class, Event, OUTPUT, SHELL, Script, assignments, calls};
use super::rewrites::Write;
use super::{Call, ConfigFile, Map, Node, Origin, Value};
use crate::finding::Problem;
use crate::util::{limits, paths};

pub enum Dialect<'a> {
    /// A program, started with these arguments. If it is not seen to train, the functions that it never calls
    /// are read too.
    Program(&'a [String]),
    /// A config with templates, in which `_base_` becomes whatever this function makes of its value.
    Inheriting(&'a mut dyn FnMut(&Node) -> Node),
}

/// Says where a path that a script uses lies on this machine.
pub type Locate<'a> = &'a dyn Fn(&str) -> PathBuf;

#[derive(Default)]
struct Interpreter<'a> {
    dialect: Dialect<'a>,
    locate: Option<Locate<'a>>,
    load_config: Option<configs::LoadConfig<'a>>,
    /// The variables that the launch line or the script put in the environment.
    environment: Map,
    /// The working directory, as seen from where the script started.
    folder: String,
    events: Vec<Event>,
    writes: Vec<Write>,
    files: Vec<PathBuf>,
    skipped: Vec<Problem>,
    modules: HashMap<PathBuf, Rc<Scope>>,
    objects: HashMap<*const Call, classes::Object>,
    functions: Vec<Rc<Function>>,
    classes: Vec<Rc<classes::Class>>,
    /// The undecided branch being read, or 0. Changing what was made outside it makes that unknown.
    branch: u32,
    branches: u32,
    /// What the open branches have assigned to variables from outside them.
    trail: Vec<Change>,
    is_uncalled: bool,
    is_traced: bool,
    /// The containers that tracing is turning into calls, the outermost first.
    gathering: Vec<objects::Obj>,
    steps: usize,
    depth: usize,
}

impl Default for Dialect<'_> {
    fn default() -> Self {
        Self::Program(&[])
    }
}

/// Whether a file is a script or a notebook.
pub fn is_code(path: &Path) -> bool {
    ["py", "ipynb"].contains(&paths::extension(path).as_str())
}

pub fn read(path: &Path, dialect: Dialect) -> Result<Script, Problem> {
    evaluate(ConfigFile::read(path)?, dialect)
}

pub fn evaluate(file: ConfigFile, dialect: Dialect) -> Result<Script, Problem> {
    Interpreter { dialect, ..Interpreter::default() }.run(file)
}

/// Reads a program as it runs with these arguments and variables.
pub fn launch(path: &Path, args: &[String], environment: Map, locate: Locate) -> Result<Script, Problem> {
    let dialect = Dialect::Program(args);
    Interpreter { dialect, environment, locate: Some(locate), ..Interpreter::default() }.run(ConfigFile::read(path)?)
}

/// The same with [tracing](trace).
pub fn traced(file: ConfigFile, args: &[String], environment: Map, locate: Locate) -> Result<Script, Problem> {
    let dialect = Dialect::Program(args);
    Interpreter { dialect, environment, locate: Some(locate), is_traced: true, ..Interpreter::default() }.run(file)
}

impl Interpreter<'_> {
    fn run(mut self, file: ConfigFile) -> Result<Script, Problem> {
        let path = file.path.clone();
        self.files.push(path.to_path_buf());

        let scope = Scope::module(file, "__main__");
        match &scope.file.cells {
            Some(cells) => {
                syntax::within_limits(&scope.file)?;
                cells.iter().for_each(|cell| self.cell(cell.clone(), &scope));
            }
            None => drop(self.block(&syntax::parse(&scope.file)?.body, &scope)),
        }
        if matches!(self.dialect, Dialect::Program(_)) && !self.has_trained() {
            self.read_uncalled(&scope);
        }

        // Taken, because a function and its module hold each other and would never be freed.
        let variables = scope.variables.take();
        let globals = variables.into_iter().map(|(name, val)| (name, self.freeze(&val))).collect();
        let classes = std::mem::take(&mut self.classes).iter().map(|class| self.describe_class(class)).collect();
        if self.steps > limits::PYTHON_STEPS {
            return Err(Problem::new(&path, format!("reading it takes more than {} steps", limits::PYTHON_STEPS)));
        }

        let Self { events, files, writes, skipped, .. } = self;
        Ok(Script { globals: Node::new(Value::Map(globals), Origin::Default), events, files, classes, writes, skipped })
    }
}

/// Python's `ast.literal_eval`.
pub fn literal(text: &str) -> Option<Value> {
    fn value(expr: &Expr, depth: usize) -> Option<Value> {
        let items = |items: &[Expr]| {
            let nodes = items.iter().map(|item| Some(Node::new(value(item, depth + 1)?, Origin::Default)));
            nodes.collect::<Option<_>>().map(Value::List)
        };
        match expr {
            _ if depth > limits::NESTING => None,
            Expr::Tuple(tuple) => items(&tuple.elts),
            Expr::List(list) => items(&list.elts),
            Expr::UnaryOp(unary) if unary.op.is_u_sub() => match value(&unary.operand, depth + 1)? {
                Value::Int(number) => Some(Value::Int(-number)),
                Value::Float(number) => Some(Value::Float(-number)),
                _ => None,
            },
            _ => expressions::constant(expr),
        }
    }
    if text.len() > limits::PYTHON_BYTES || syntax::too_deep(text).is_some() {
        return None;
    }
    value(ruff_python_parser::parse_expression(text.trim()).ok()?.expr(), 0)
}

#[cfg(test)]
mod tests;
