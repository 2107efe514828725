//! Calls: the script's own functions are followed, and the rest are recorded.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexMap;
use ruff_python_ast::{Expr, ExprCall, Parameters};
use ruff_text_size::Ranged;

use super::objects::{Body, Function, Obj, Scope, Val, keys_cost};
use super::statements::{Flow, POSSIBLE_RESULT};
use super::{Event, Interpreter};
use crate::config::{Call, Node, Origin};

#[derive(Default)]
pub struct Args {
    pub positional: Vec<Val>,
    pub keywords: IndexMap<String, Val>,
    /// Whether an unknown `*args` or `**kwargs` may have passed more.
    pub open: bool,
}

impl Args {
    pub fn of(val: Val) -> Self {
        Self::positional(vec![val])
    }

    pub fn positional(positional: Vec<Val>) -> Self {
        Self { positional, ..Self::default() }
    }

    fn unknown() -> Self {
        Self { open: true, ..Self::default() }
    }

    pub fn obj(&self, position: usize) -> Option<&Obj> {
        self.positional.get(position).map(|val| &val.obj)
    }
}

impl Body {
    fn parameters(&self) -> Option<&Parameters> {
        match self {
            Self::Def(def) => Some(&def.parameters),
            Self::Lambda(lambda) => lambda.parameters.as_deref(),
        }
    }
}

impl Interpreter<'_> {
    pub fn function(&mut self, body: Body, scope: &Rc<Scope>) -> Obj {
        let mut defaults = IndexMap::new();
        for parameter in body.parameters().into_iter().flat_map(Parameters::iter_non_variadic_params) {
            if let Some(default) = &parameter.default {
                defaults.insert(parameter.name().to_string(), self.eval(default, scope));
            }
        }
        // Each definition holds its own copy of the syntax tree.
        let source = match &body {
            Body::Def(def) => def.range(),
            Body::Lambda(lambda) => lambda.range(),
        };
        self.spend(50 + usize::from(source.len()) / 4);
        let (called, running) = (Cell::new(false), Cell::new(false));
        let function = Rc::new(Function { body, defaults, scope: scope.clone(), called, running });
        self.functions.push(function.clone());
        Obj::Function(function)
    }

    /// A launcher or a decorator may call what the script itself never does. Callers usually come last.
    pub fn read_uncalled_functions(&mut self, module: &Rc<Scope>) {
        for function in std::mem::take(&mut self.functions).iter().rev() {
            if !function.called.get() && Rc::ptr_eq(&function.scope, module) {
                self.perhaps(|this| this.invoke(function, &Args::unknown()));
            }
        }
    }

    pub fn call(&mut self, call: &ExprCall, scope: &Rc<Scope>, origin: &Origin) -> Option<Val> {
        let (owner, method) = match &*call.func {
            Expr::Attribute(attribute) => (self.eval(&attribute.value, scope), Some(attribute.attr.as_str())),
            other => (self.eval(other, scope), None),
        };
        let args = self.arguments(call, scope);
        let callee = match (&owner.obj, method) {
            (Obj::Symbol(..) | Obj::Namespace(_), Some(name)) => self.attribute(&owner, name, origin)?,
            (_, Some(name)) => return self.method(&owner, name, &args).map(|val| placed(val, origin)),
            (_, None) => owner,
        };
        let (receiver, name) = match callee.obj {
            Obj::Function(function) => return self.invoke(&function, &args),
            Obj::Namespace(class) => (None, format!("local.{}", class.name)),
            Obj::Symbol(receiver, name) => (receiver, name.to_string()),
            _ => return None,
        };
        let followed = match &receiver {
            None if !args.open => self.builtin(&name, &args),
            Some(parser) if name == "parse_args" => self.parsed_arguments(parser),
            Some(object) if name == "clone" => Some(Obj::Symbol(Some(object.clone()), "".into()).at(origin)),
            _ => None,
        };
        Some(followed.map_or_else(|| self.record(receiver, name, &args, origin), |val| placed(val, origin)))
    }

    fn arguments(&mut self, call: &ExprCall, scope: &Rc<Scope>) -> Args {
        let mut args = Args::default();
        for argument in &call.arguments.args {
            let (expr, spread) = argument.as_starred_expr().map_or((argument, false), |starred| (&starred.value, true));
            let val = self.eval(expr, scope);
            match if spread { self.items(&val) } else { Some(vec![val]) } {
                Some(items) if !args.open => args.positional.extend(items),
                _ => args.open = true,
            }
        }
        for keyword in &call.arguments.keywords {
            let val = self.eval(&keyword.value, scope);
            match (&keyword.arg, &val.obj) {
                (Some(name), _) => drop(args.keywords.insert(name.to_string(), val)),
                (None, Obj::Dict(dict)) if !dict.lost.get() => {
                    args.keywords.extend(dict.items.borrow().iter().map(|(key, (_, val))| (key.clone(), val.clone())));
                }
                (None, _) => args.open = true,
            }
        }
        self.spend(keys_cost(&args.keywords));
        args
    }

    fn record(&mut self, receiver: Option<Arc<Call>>, name: String, args: &Args, origin: &Origin) -> Val {
        // `launch(main, ..., args=(args,))` passes the tuple on to the function.
        let forwarded = args.keywords.get("args").and_then(|val| self.items(val)).map(Args::positional);
        let mut pass = |val: &Val| -> Node {
            let Obj::Function(function) = &val.obj else { return self.freeze(val) };
            let result = self.invoke(function, forwarded.as_ref().unwrap_or(&Args::default()));
            self.freeze(&result.unwrap_or_else(|| Obj::Unknown.at(&val.origin)))
        };
        let positional = args.positional.iter().map(&mut pass).collect();
        let kwargs = args.keywords.iter().map(|(key, val)| (key.clone(), pass(val))).collect();
        self.spend(20);
        let call = Call { name, receiver, args: positional, kwargs, open: args.open, origin: origin.clone() };
        let call = Arc::new(call);
        self.births.insert(Arc::as_ptr(&call), self.branch);
        self.events.push(Event::Call(call.clone()));
        Obj::Symbol(Some(call), "".into()).at(origin)
    }

    fn invoke(&mut self, function: &Function, args: &Args) -> Option<Val> {
        function.called.set(true);
        if function.running.replace(true) {
            return None;
        }
        let scope = function.scope.child("", self.branch);
        if let Some(parameters) = function.body.parameters() {
            self.pass(parameters, function, args, &scope);
        }
        let result = match &function.body {
            Body::Lambda(lambda) => Some(self.eval(&lambda.body, &scope)),
            Body::Def(def) => match (self.block(&def.body, &scope), scope.variables.borrow().get(POSSIBLE_RESULT)) {
                (Flow::Return(result), None) => Some(result),
                (Flow::Return(result), Some(other)) => (result.obj.equals(&other.obj) == Some(true)).then_some(result),
                _ => None,
            },
        };
        function.running.set(false);
        result
    }

    fn pass(&mut self, parameters: &Parameters, function: &Function, args: &Args, scope: &Rc<Scope>) {
        let by_position = parameters.posonlyargs.len() + parameters.args.len();
        let mut keywords = args.keywords.clone();
        for (position, parameter) in parameters.iter_non_variadic_params().enumerate() {
            let name = parameter.name().as_str();
            let given = args.positional.get(position).filter(|_| position < by_position).cloned();
            let default = || function.defaults.get(name).filter(|_| !args.open).cloned();
            let val = given.or_else(|| keywords.shift_remove(name)).or_else(default);
            self.bind(name, val.unwrap_or_else(|| Obj::Unknown.at(&scope.origin(parameter).computed())), scope);
        }
        let extra = self.list(args.positional.iter().skip(by_position).cloned().collect());
        let named = self.dict(keywords.into_iter().map(|(key, val)| (key.clone(), (Obj::text(key), val))).collect());
        for (parameter, obj) in [(&parameters.vararg, extra), (&parameters.kwarg, named)] {
            if let Some(parameter) = parameter {
                let obj = if args.open { Obj::Unknown } else { obj };
                self.bind(&parameter.name, obj.at(&scope.origin(&**parameter).computed()), scope);
            }
        }
    }
}

/// Gives a freshly computed value the position of its call.
fn placed(val: Val, origin: &Origin) -> Val {
    if val.origin == Origin::Default { val.obj.at(origin) } else { val }
}
