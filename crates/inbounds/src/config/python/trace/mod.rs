//! Tracing, which also records what Python's own syntax does to a library's objects.
//!
//! An item, an operator or a loop over a table becomes a call under one of the names here, so that a column can be
//! followed from its file to a loss. Without tracing, the result of each is unknown.

mod containers;

use std::path::Path;
use std::rc::Rc;
use std::sync::{Arc, LazyLock};

use regex::Regex;
use ruff_python_ast::{BoolOp, CmpOp, Expr, ExprCompare, ExprSlice, Operator, UnaryOp};

use super::Interpreter;
use super::calls::Args;
use super::objects::{Obj, Scope, Val};
use crate::config::{Call, Origin};
use crate::util::paths;

/// `container[key]`.
pub const ITEM: &str = "<item>";
/// `container[key] = value`.
pub const STORE: &str = "<store>";
/// `container[lower:upper]`.
pub const SLICE: &str = "<slice>";
/// What iterating over its argument yields.
pub const EACH: &str = "<each>";
/// The part of its first argument that the target at this position gets.
pub const UNPACK: &str = "<unpack>";
/// A list of unknown length, with one argument for each way that it was added to.
pub const GATHERED: &str = "<gathered>";
/// The same for a dict. Each argument is a key with its value.
pub const PAIRS: &str = "<pairs>";
/// One of its arguments.
pub const EITHER: &str = "<either>";
/// A text that is put together from its arguments.
pub const TEXT: &str = "<text>";
/// `container.get(key, default)` or `container.index(key)`, with the method's name last.
pub const LOOKUP: &str = "<lookup>";
/// Its first argument, as the type that the second names.
pub const CAST: &str = "<cast>";
pub const ADD: &str = "<add>";
pub const SUBTRACT: &str = "<subtract>";
/// A comparison, or several joined by `and`, `or` or `not`.
pub const TEST: &str = "<test>";
/// Any other operator.
pub const OPERATION: &str = "<operation>";
/// The attribute that is assigned what an object's `__getitem__` returns.
pub const SAMPLE: &str = "<sample>";

/// The methods that call their argument with each row or value of what they are called on.
const MAPPING: [&str; 7] = ["map", "apply", "progress_apply", "filter", "transform", "with_transform", "set_transform"];

impl Interpreter<'_> {
    /// Whether what is done to this value is recorded.
    pub fn is_followed(&self, val: &Val) -> bool {
        let is_lost = matches!(val.obj, Obj::List(_) | Obj::Dict(_)) && val.obj.len().is_none();
        self.is_traced && (is_lost || matches!(val.obj, Obj::Symbol(Some(_), _)))
    }

    /// Records an operation if any of its operands is followed.
    pub fn trace(&mut self, name: &str, operands: &[Val], origin: &Origin) -> Option<Val> {
        if !operands.iter().any(|operand| self.is_followed(operand)) {
            return None;
        }
        Some(self.record_operation(name, operands, origin))
    }

    pub fn record_operation(&mut self, name: &str, operands: &[Val], origin: &Origin) -> Val {
        self.record(None, name.to_owned(), &Args::positional(operands.to_vec()), &origin.clone().computed())
    }

    /// The expressions that tracing reads in its own way. Gives `None` for the rest.
    pub fn traced_expression(&mut self, expr: &Expr, scope: &Rc<Scope>, origin: &Origin) -> Option<Option<Val>> {
        Some(match expr {
            Expr::ListComp(list) => self.generated(&[&list.elt], &list.generators, scope, origin),
            Expr::Generator(list) => self.generated(&[&list.elt], &list.generators, scope, origin),
            Expr::SetComp(set) => {
                let items = self.generated(&[&set.elt], &set.generators, scope, origin);
                items.and_then(|items| self.trace("set", &[items], origin))
            }
            Expr::DictComp(dict) => self.generated(&[dict.key.as_ref()?, &dict.value], &dict.generators, scope, origin),
            Expr::Dict(dict) if dict.items.iter().any(|item| item.key.is_none()) => self.spread(dict, scope, origin),
            Expr::Compare(compare) => self.compared(compare, scope, origin),
            Expr::BoolOp(chain) => self.joined(&chain.values, chain.op == BoolOp::Or, scope, origin),
            Expr::UnaryOp(unary) if matches!(unary.op, UnaryOp::Not | UnaryOp::Invert) => {
                let operand = self.eval(&unary.operand, scope);
                match operand.obj.truth().filter(|_| unary.op == UnaryOp::Not) {
                    Some(truth) => Some(Obj::Bool(!truth).at(origin)),
                    None => self.trace(TEST, &[operand], origin),
                }
            }
            _ => return None,
        })
    }

    fn compared(&mut self, compare: &ExprCompare, scope: &Rc<Scope>, origin: &Origin) -> Option<Val> {
        let exprs = std::iter::once(&*compare.left).chain(&compare.comparators);
        let operands: Vec<_> = exprs.map(|expr| self.eval(expr, scope)).collect();

        // What a call returned is not `None`, though an attribute of it may be.
        if let ([op @ (CmpOp::Is | CmpOp::IsNot)], [left, Val { obj: Obj::None, .. }]) =
            (&compare.ops[..], &operands[..])
            && left
                .obj
                .made_by()
                .is_some_and(|call| call.short_name().starts_with("from_") || call.name.starts_with("local."))
        {
            return Some(Obj::Bool(*op == CmpOp::IsNot).at(origin));
        }

        let mut holds = Some(true);
        for (op, pair) in compare.ops.iter().zip(operands.windows(2)) {
            holds = holds.zip(self.compare(&pair[0], *op, &pair[1])).map(|(a, b)| a && b);
        }
        holds.map(|truth| Obj::Bool(truth).at(origin)).or_else(|| self.trace(TEST, &operands, origin))
    }

    fn joined(&mut self, operands: &[Expr], is_or: bool, scope: &Rc<Scope>, origin: &Origin) -> Option<Val> {
        let (mut undecided, mut last) = (Vec::new(), None);
        for operand in operands {
            let val = self.eval(operand, scope);
            match val.obj.truth() {
                Some(truth) if truth == is_or && undecided.is_empty() => return Some(val),
                Some(_) => last = Some(val),
                None => undecided.push(val),
            }
        }
        if undecided.is_empty() { last } else { self.trace(TEST, &undecided, origin) }
    }

    pub fn traced_item(&mut self, container: &Val, key: &Val, origin: &Origin) -> Option<Val> {
        let is_mapping = matches!(container.obj, Obj::Dict(_) | Obj::List(_));
        (is_mapping || self.is_followed(container)).then_some(())?;
        self.trace(ITEM, &[container.clone(), key.clone()], origin)
    }

    pub fn traced_slice(&mut self, container: Val, slice: &ExprSlice, scope: &Rc<Scope>, origin: &Origin) -> Val {
        let [lower, upper] = [&slice.lower, &slice.upper].map(|bound| match bound {
            Some(bound) => self.eval(bound, scope),
            None => Obj::None.at(origin),
        });
        self.record_operation(SLICE, &[container, lower, upper], origin)
    }

    /// For two values that differ. Integers are kept, since they may be the labels that a function chooses between.
    pub fn traced_either(&mut self, a: Val, b: Val) -> Val {
        let (origin, both) = (b.origin.clone(), [a, b]);
        let is_kept = |val: &Val| self.is_followed(val) || (self.is_traced && matches!(val.obj, Obj::Int(_)));
        if both.iter().any(is_kept) { self.record_operation(EITHER, &both, &origin) } else { Obj::Unknown.at(&origin) }
    }

    /// A file of rows is followed as a table, however small it is.
    pub fn is_traced_data(&self, path: &Path) -> bool {
        self.is_traced && ["jsonl", "csv", "tsv", "json"].contains(&paths::extension(path).as_str())
    }

    pub fn traced_binary(&mut self, left: &Val, op: Operator, right: &Val) -> Option<Obj> {
        let operands = [left.clone(), right.clone()];
        let has_text = operands.iter().any(|operand| operand.obj.partial_text().is_some());

        let name = match op {
            Operator::Add if has_text => return self.traced_text(&operands).map(|text| text.obj),
            _ if has_text => return None,
            Operator::Add => ADD,
            Operator::Sub => SUBTRACT,
            Operator::BitAnd | Operator::BitOr => TEST,
            _ => OPERATION,
        };
        self.trace(name, &operands, &left.origin).map(|val| val.obj)
    }

    /// A path stays a text with unknown parts, since its end may still be found.
    pub fn traced_text(&mut self, parts: &[Val]) -> Option<Val> {
        static PATH: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^\S*(/\S*|\.\w{2,7})$").expect("a valid pattern"));

        let is_path = parts.last()?.obj.partial_text().is_some_and(|end| PATH.is_match(end) && !end.contains('>'));
        if is_path { None } else { self.trace(TEXT, parts, &parts[0].origin) }
    }

    /// A method of one of the script's own texts or containers, where that or an argument is followed.
    pub fn traced_method(&mut self, owner: &Val, name: &str, args: &Args, origin: &Origin) -> Option<Val> {
        if !self.is_traced {
            return None;
        }
        let operands: Vec<_> =
            [owner].into_iter().chain(&args.positional).chain(args.keywords.values()).cloned().collect();

        match (&owner.obj, name) {
            // These casts would otherwise be read as leaving their owner as it is.
            (Obj::Symbol(Some(call), _), "float" | "to") if !call.name.starts_with("local.") => {
                let float = Obj::text("float").at(origin);
                let dtype = if name == "float" { float } else { args.keywords.get("dtype")?.clone() };
                self.trace(CAST, &[owner.clone(), dtype], origin)
            }
            (Obj::Str(_), "format" | "join") => self.trace(TEXT, &operands, origin),
            (Obj::List(_) | Obj::Dict(_), "get" | "index") if operands.iter().any(|it| self.is_followed(it)) => {
                self.trace(LOOKUP, &[operands, vec![Obj::text(name).at(origin)]].concat(), origin)
            }
            (Obj::List(list), "append" | "extend") if self.is_followed(owner) || name == "extend" => {
                let added =
                    args.positional.first().filter(|added| self.is_followed(owner) || self.is_followed(added))?;
                list.items.borrow_mut().push(added.clone());
                owner.obj.lose();
                Some(Obj::None.at(origin))
            }
            (Obj::List(_) | Obj::Dict(_), _) if self.is_followed(owner) => {
                let whole = self.gathered(owner)?;
                Some(self.record(whole.obj.made_by().cloned(), name.to_owned(), args, origin))
            }
            _ => None,
        }
    }

    /// Says whether it took the assignment.
    pub fn traced_store(&mut self, container: &Val, key: &Val, val: &Val, origin: &Origin) -> bool {
        match &container.obj {
            Obj::Symbol(Some(object), _) if self.is_traced => {
                let mut val = val.clone();
                // A loop over an object's own keys reaches each of them.
                let is_certain = self.object(object).is_some_and(|object| self.is_certain_for(object.branch));
                if !is_certain && !self.is_followed(key) {
                    let old = self.record_operation(ITEM, &[container.clone(), key.clone()], origin);
                    val = self.record_operation(EITHER, &[old, val], origin);
                }
                self.record_operation(STORE, &[container.clone(), key.clone(), val], origin);
            }
            Obj::Dict(dict) if self.is_followed(key) => {
                let position = format!("<{}>", dict.items.borrow().len());
                dict.items.borrow_mut().insert(position, (key.obj.clone(), val.clone()));
                container.obj.lose();
            }
            _ => return false,
        }
        true
    }

    /// The arguments that a library gives to a function that it is handed, where those are rows of data.
    pub fn traced_arguments(
        &mut self,
        receiver: Option<&Arc<Call>>,
        name: &str,
        args: &Args,
        origin: &Origin,
    ) -> Option<Args> {
        let hands_function =
            args.positional.iter().chain(args.keywords.values()).any(|val| matches!(val.obj, Obj::Function(..)));
        (self.is_traced && hands_function).then_some(())?;

        let (path, method) = name.rsplit_once('.').unwrap_or(("", name));
        let rows = match method {
            _ if MAPPING.contains(&method) => Obj::Symbol(Some(receiver?.clone()), path.into()).at(origin),
            "DataLoader" => args.positional.first().or(args.keywords.get("dataset"))?.clone(),
            _ => args.keywords.get("train_dataset")?.clone(),
        };

        let mut forwarded = Args::of(self.trace(EACH, &[rows], origin)?);
        if let Some(Obj::Dict(extra)) = args.keywords.get("fn_kwargs").map(|val| &val.obj) {
            forwarded.keywords.extend(extra.known()?.into_iter().map(|(name, (_, val))| (name, val)));
        }
        Some(forwarded)
    }
}
