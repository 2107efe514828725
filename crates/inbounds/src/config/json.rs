//! JSON files that are small enough to hold whole.

use std::path::Path;
use std::sync::Arc;

use jiter::{Jiter, JiterError, JsonErrorType, Peek};

use super::{Map, Node, Origin, Value, rewrites};
use crate::finding::{Problem, Span};
use crate::storage::input::Input;
use crate::storage::json::{self, Scalar};
use crate::util::limits;

pub fn read(path: &Path) -> Result<Node, Problem> {
    rewrites::latest(path).map_or_else(|| parse(&Input::open(path)?), |write| write.tree())
}

pub fn parse(input: &Input) -> Result<Node, Problem> {
    let bytes = input.whole(limits::RECORD_BYTES as u64)?;
    let mut reader = Reader { path: crate::util::paths::tidy(&input.path).into(), base: input.start(), values: 0 };
    let mut parser = json::parser(&bytes[input.start() as usize..]);
    let root = parser.peek().and_then(|peek| reader.node(&mut parser, peek, 0));
    if reader.values > limits::JSON_VALUES {
        return Err(Problem::new(&input.path, format!("it holds more than {} values", limits::JSON_VALUES)));
    }
    root.and_then(|root| parser.finish().map(|()| root)).map_err(|error| json::problem(input, input.start(), &error))
}

struct Reader {
    path: Arc<Path>,
    base: u64,
    values: usize,
}

impl Reader {
    fn node(&mut self, parser: &mut Jiter, peek: Peek, depth: usize) -> Result<Node, JiterError> {
        let start = parser.current_index();
        self.values += 1;
        if depth > limits::NESTING || self.values > limits::JSON_VALUES {
            return Err(json::error(JsonErrorType::RecursionLimitExceeded, start));
        }
        let value = match peek {
            Peek::Array => {
                let mut items = Vec::new();
                json::each_item(parser, |parser, peek| {
                    self.node(parser, peek, depth + 1).map(|item| items.push(item))
                })?;
                Value::List(items)
            }
            Peek::Object => {
                let mut map = Map::new();
                json::each_entry(parser, |parser, key, peek| {
                    map.insert(json::unescaped(key).into_owned(), self.node(parser, peek, depth + 1)?);
                    Ok(())
                })?;
                Value::Map(map)
            }
            _ => match json::scalar(parser, peek)? {
                Scalar::Int(number) => Value::Int(number),
                Scalar::Float(number) => Value::Float(number),
                Scalar::Bool(truth) => Value::Bool(truth),
                Scalar::Text(raw) => Value::Str(json::unescaped(raw).into_owned()),
                Scalar::Null | Scalar::Container => Value::Null,
            },
        };
        let span = Span::new(start, parser.current_index()).moved(self.base);
        Ok(Node::new(value, Origin::File { path: self.path.clone(), span, literal: true }))
    }
}
