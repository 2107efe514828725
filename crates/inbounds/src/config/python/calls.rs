//! Calls: the script's own functions are followed, and the rest are recorded.

use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexMap;
use ruff_python_ast::{Expr, ExprCall, Parameters};
use ruff_text_size::Ranged;

use super::classes::Object;
use super::configs::is_in_yacs_config;
use super::objects::{Body, Function, Obj, Scope, Val, keys_cost};
use super::statements::Flow;
use super::{Event, Interpreter};
use crate::config::{Call, Node, Origin, UNKNOWN_WORD};

/// Methods that give back the object that they are called on.
const IN_PLACE: [&str; 9] = ["to", "cuda", "cpu", "eval", "float", "half", "double", "requires_grad_", "clone"];
/// What these return is read as the model that they wrap.
const WRAPPERS: [&str; 4] = ["DataParallel", "DistributedDataParallel", "torch.compile", "convert_sync_batchnorm"];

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

    /// The same with one more in front.
    pub fn after(&self, first: &Val) -> Self {
        let positional = std::iter::once(first).chain(&self.positional).cloned().collect();
        Self { positional, keywords: self.keywords.clone(), open: self.open }
    }

    pub fn unknown() -> Self {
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
        let scope = scope.parent.as_ref().filter(|_| scope.is_class).unwrap_or(scope).clone();
        let (called, running, owner) = Default::default();
        let function = Rc::new(Function { body, defaults, scope, called, running, owner });
        self.functions.push(function.clone());
        Obj::Function(function, None)
    }

    /// A launcher or a decorator may call what the script itself never does. Callers usually come last.
    pub fn read_uncalled(&mut self, module: &Rc<Scope>) {
        self.is_uncalled = true;
        for function in std::mem::take(&mut self.functions).iter().rev() {
            if !function.called.get() && function.owner.get().is_none() && Rc::ptr_eq(&function.scope, module) {
                self.perhaps(|this| this.invoke(function, &Args::unknown()));
            }
        }
        for class in self.classes.clone() {
            if !class.is_used.get() && Rc::ptr_eq(class.scope.root(), module) {
                self.perhaps(|this| this.instantiate(&class, &Args::default(), &Origin::Default));
            }
        }
    }

    pub fn call(&mut self, call: &ExprCall, scope: &Rc<Scope>, origin: &Origin) -> Option<Val> {
        let Expr::Attribute(attribute) = &*call.func else {
            let (callee, args) = (self.eval(&call.func, scope), self.arguments(call, scope));
            return self.apply(&callee.obj, &args, origin);
        };

        let name = attribute.attr.as_str();
        let called = attribute.value.as_call_expr().and_then(|inner| inner.func.as_name_expr());
        if called.is_some_and(|called| called.id == "super") {
            let (callee, args) = (self.super_attribute(name, scope, origin)?, self.arguments(call, scope));
            return self.apply(&callee.obj, &args, origin);
        }

        let (owner, args) = (self.eval(&attribute.value, scope), self.arguments(call, scope));
        if let Some(traced) = self.traced_method(&owner, name, &args, origin) {
            return Some(traced);
        }

        let result = match &owner.obj {
            Obj::Symbol(..) | Obj::Namespace(_) | Obj::Class(_) => {
                let callee = self.attribute(&owner, name, origin)?;
                let result = self.apply(&callee.obj, &args, origin);
                let is_copy = is_in_yacs_config(&owner.obj);
                let is_in_place =
                    (IN_PLACE.contains(&name) && !is_copy) || (name == "train" && args.keywords.is_empty());
                if is_in_place && matches!(callee.obj, Obj::Symbol(Some(_), _)) { Some(owner) } else { result }
            }
            Obj::Path(_) => self.path_method(&owner, name, &args, origin).or_else(|| self.method(&owner, name, &args)),
            // What it is called on is lost, but a model is still seen to train.
            Obj::Unknown => {
                self.record(None, format!("{UNKNOWN_WORD}.{name}"), &args, origin);
                None
            }
            _ => self.method(&owner, name, &args),
        };
        result.map(|val| placed(val, origin))
    }

    pub fn apply(&mut self, callee: &Obj, args: &Args, origin: &Origin) -> Option<Val> {
        let (receiver, name) = match callee {
            Obj::Function(function, Some(first)) => return self.invoke(function, &args.after(first)),
            Obj::Function(function, None) => {
                let clicked = self.click_arguments(function);
                return self.invoke(function, clicked.as_ref().unwrap_or(args));
            }
            Obj::Class(class) => return Some(self.instantiate(class, args, origin)),
            Obj::Symbol(receiver, name) => (receiver, &**name),
            _ => return None,
        };

        if let Some(config) = self.config_call(receiver.as_ref(), name, args, origin) {
            return Some(placed(config, origin));
        }

        let followed = match receiver {
            None if args.open => None,
            None if name == "str" && args.positional.iter().any(|val| self.is_followed(val)) => None,
            None if name == "open" => Some(self.open(args, origin)),
            None if WRAPPERS.iter().any(|wrapper| name.ends_with(wrapper)) => args.positional.first().cloned(),
            None => self
                .builtin(name, args, origin)
                .or_else(|| self.file_function(name, args, origin))
                .or_else(|| self.run_command(name, args, origin)),
            Some(parser) if name == "parse_args" => self.parsed_arguments(parser, args),
            Some(parser) if name == "parse_args_into_dataclasses" => self.parsed_dataclasses(parser, origin),
            Some(parser) if name == "parse_known_args" => {
                let parsed = self.parsed_arguments(parser, args);
                parsed.map(|parsed| self.list(vec![parsed, Val::default()]).at(origin))
            }
            Some(shell) if shell.name == "get_ipython" => self.run_command(name, args, origin),
            Some(file) => self.file_method(file, name, args, origin),
        };
        Some(match followed {
            Some(val) => placed(val, origin),
            None => self.record(receiver.clone(), name.to_owned(), args, origin),
        })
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

    pub fn record(&mut self, receiver: Option<Arc<Call>>, name: String, args: &Args, origin: &Origin) -> Val {
        // A function that is handed to a library is taken to be called by it.
        let forwarded = match name.as_str() {
            "fire.Fire" | "typer.run" => self.launched_keywords(),
            // `launch(main, ..., args=(args,))` passes the tuple on, and `spawn` puts a rank before it.
            _ => {
                let given = args.keywords.get("args").and_then(|val| self.items(val)).unwrap_or_default();
                let rank = name.ends_with("spawn").then(Val::default);
                Args::positional(rank.into_iter().chain(given).collect())
            }
        };
        let forwarded = self.traced_arguments(receiver.as_ref(), &name, args, origin).unwrap_or(forwarded);
        let mut pass = |val: &Val| -> Node {
            let Obj::Function(..) = &val.obj else { return self.freeze(val) };
            let result = self.apply(&val.obj, &forwarded, origin);
            self.freeze(&result.unwrap_or_else(|| Obj::Unknown.at(&val.origin)))
        };
        let positional = args.positional.iter().map(&mut pass).collect();
        let kwargs = args.keywords.iter().map(|(key, val)| (key.clone(), pass(val))).collect();

        if let Some(receiver) = &receiver {
            self.object_mut(receiver).is_fresh = false;
        }
        let result = self.note_call(Call {
            name,
            receiver,
            args: positional,
            kwargs,
            open: args.open,
            origin: origin.clone(),
            order: self.events.len(),
            folder: self.folder.clone(),
            is_uncalled: self.is_uncalled,
        });
        if let Some(call) = result.obj.made_by() {
            self.library_writes(call);
        }
        result
    }

    pub fn note_call(&mut self, call: Call) -> Val {
        self.spend(20 + call.folder.len() / 8);
        let call = Arc::new(call);
        *self.object_mut(&call) = Object { branch: self.branch, is_fresh: true, ..Object::default() };
        self.events.push(Event::Call(call.clone()));
        Obj::Symbol(Some(call.clone()), "".into()).at(&call.origin)
    }

    pub fn invoke(&mut self, function: &Function, args: &Args) -> Option<Val> {
        function.called.set(true);
        if function.running.replace(true) {
            return None;
        }

        let scope = function.scope.child(self.branch);
        if let Some(parameters) = function.body.parameters() {
            self.pass(parameters, function, args, &scope);
        }
        if let (Some(class), Some(first)) = (function.owner.get(), args.positional.first()) {
            scope.method.get_or_init(|| (class.clone(), first.clone()));
        }

        let result = match &function.body {
            Body::Lambda(lambda) => Some(self.eval(&lambda.body, &scope)),
            Body::Def(def) => match self.block(&def.body, &scope) {
                Flow::Return(result) => Some(self.any_of([vec![result], scope.possible_results.take()].concat())),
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
