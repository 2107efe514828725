//! Evaluates Python without running it.
//!
//! Literals, variables, containers, loops and the script's own functions are followed. A call into a library is
//! recorded and never made. Whatever depends on one, or on a condition that cannot be decided, is unknown.

mod builtins;
mod calls;
pub mod edit;
mod expressions;
mod imports;
mod methods;
mod objects;
mod operators;
mod statements;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use ruff_python_ast::{Expr, ModModule};

use self::objects::{Function, Scope, Val};
use super::{Call, ConfigFile, Node, Origin, Value};
use crate::finding::Problem;
use crate::util::limits;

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
}

impl Script {
    pub fn calls(&self) -> impl DoubleEndedIterator<Item = &Arc<Call>> {
        self.events.iter().filter_map(|event| if let Event::Call(call) = event { Some(call) } else { None })
    }
}

pub enum Dialect<'a> {
    /// A program, started with these arguments. Its functions are read even if nothing is seen to call them.
    Program(&'a [String]),
    /// A config with templates, in which `_base_` becomes whatever this function makes of its value.
    Inheriting(&'a mut dyn FnMut(&Node) -> Node),
}

struct Interpreter<'a> {
    dialect: Dialect<'a>,
    events: Vec<Event>,
    files: Vec<PathBuf>,
    modules: HashMap<PathBuf, Rc<Scope>>,
    /// Attributes assigned on library objects, by object and path.
    attributes: HashMap<(*const Call, String), Val>,
    /// The branch in which each library object was made.
    births: HashMap<*const Call, u32>,
    functions: Vec<Rc<Function>>,
    /// The undecided branch being read, or 0. Changing what was made outside it makes that unknown.
    branch: u32,
    branches: u32,
    steps: usize,
    depth: usize,
}

pub fn read(path: &Path, dialect: Dialect) -> Result<Script, Problem> {
    evaluate(ConfigFile::read(path)?, dialect)
}

pub fn evaluate(file: ConfigFile, dialect: Dialect) -> Result<Script, Problem> {
    let module = parse(&file)?;
    let path = file.path.clone();
    let scope = Scope::module(file, "__main__");
    let mut interpreter = Interpreter {
        dialect,
        events: Vec::new(),
        files: vec![path.to_path_buf()],
        modules: HashMap::new(),
        attributes: HashMap::new(),
        births: HashMap::new(),
        functions: Vec::new(),
        branch: 0,
        branches: 0,
        steps: 0,
        depth: 0,
    };
    interpreter.block(&module.body, &scope);
    if matches!(interpreter.dialect, Dialect::Program(_)) {
        interpreter.read_uncalled_functions(&scope);
    }
    // Taken, because a function and its module hold each other and would never be freed.
    let variables = scope.variables.take();
    let globals = variables.into_iter().map(|(name, val)| (name, interpreter.freeze(&val))).collect();
    if interpreter.steps > limits::PYTHON_STEPS {
        return Err(Problem::new(&path, format!("reading it takes more than {} steps", limits::PYTHON_STEPS)));
    }
    let globals = Node::new(Value::Map(globals), Origin::Default);
    Ok(Script { globals, events: interpreter.events, files: interpreter.files })
}

fn parse(file: &ConfigFile) -> Result<ModModule, Problem> {
    if file.text.len() > limits::PYTHON_BYTES {
        return Err(crate::storage::input::too_large(&file.path, limits::PYTHON_BYTES as u64));
    }
    if let Some(at) = too_deep(&file.text) {
        return Err(file.problem(at, format!("it is nested more than {} levels deep", limits::NESTING)));
    }
    ruff_python_parser::parse_module(&file.text).map(ruff_python_parser::Parsed::into_syntax).map_err(|error| {
        file.problem(error.location.start().into(), format!("it is not valid Python: {}", error.error))
    })
}

/// Finds brackets or signs nested beyond any real code, before the parser spends memory on them.
fn too_deep(text: &str) -> Option<usize> {
    let (mut brackets, mut signs) = (0_usize, 0);
    text.bytes().position(|byte| {
        match byte {
            b'(' | b'[' | b'{' => brackets += 1,
            b')' | b']' | b'}' => brackets = brackets.saturating_sub(1),
            _ => {}
        }
        signs = if b"-+~* ".contains(&byte) { signs + usize::from(byte != b' ') } else { 0 };
        // The margin is for unpaired brackets and ruled lines in strings and comments.
        brackets.max(signs) > 10 * limits::NESTING
    })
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
    if text.len() > limits::PYTHON_BYTES || too_deep(text).is_some() {
        return None;
    }
    value(ruff_python_parser::parse_expression(text.trim()).ok()?.expr(), 0)
}

#[cfg(test)]
mod tests;
