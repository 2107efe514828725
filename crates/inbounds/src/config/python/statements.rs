//! Statements, and what assignment does under a condition that cannot be decided.

use std::rc::Rc;
use std::sync::Arc;

use ruff_python_ast::{ExceptHandler, Expr, Operator, Stmt, StmtFor, StmtIf};

use super::objects::{Body, Obj, Scope, Val, mark_inherited};
use super::{Dialect, Event, Interpreter};
use crate::config::Origin;

pub enum Flow {
    Next,
    Break,
    Continue,
    Return(Val),
}

/// Where a function notes a `return` that may or may not be reached. No variable can have this name.
pub const POSSIBLE_RESULT: &str = "<result>";

impl Interpreter<'_> {
    pub fn block(&mut self, body: &[Stmt], scope: &Rc<Scope>) -> Flow {
        for statement in body {
            if !self.spend(1) {
                break;
            }
            match self.statement(statement, scope) {
                Flow::Next => {}
                other => return other,
            }
        }
        Flow::Next
    }

    /// Reads code that may or may not run.
    pub fn perhaps<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        self.branches += 1;
        let outer = std::mem::replace(&mut self.branch, self.branches);
        let result = read(self);
        self.branch = outer;
        result
    }

    fn perhaps_block(&mut self, body: &[Stmt], scope: &Rc<Scope>) {
        self.perhaps(|this| match this.block(body, scope) {
            Flow::Return(result) => this.bind(POSSIBLE_RESULT, result, scope),
            Flow::Break | Flow::Continue => this.bind("<left>", Val::default(), scope),
            Flow::Next => {}
        });
    }

    fn statement(&mut self, statement: &Stmt, scope: &Rc<Scope>) -> Flow {
        let origin = scope.origin(statement);
        match statement {
            Stmt::Assign(assign) => {
                let val = self.eval(&assign.value, scope);
                assign.targets.iter().for_each(|target| self.assign(target, val.clone(), scope, &origin));
            }
            Stmt::AnnAssign(assign) => {
                if let Some(value) = &assign.value {
                    let val = self.eval(value, scope);
                    self.assign(&assign.target, val, scope, &origin);
                }
            }
            Stmt::AugAssign(assign) => {
                let (left, right) = (self.eval(&assign.target, scope), self.eval(&assign.value, scope));
                if let (Obj::List(_), Operator::Add) = (&left.obj, assign.op) {
                    self.method(&left, "extend", &super::calls::Args::of(right));
                } else {
                    let result = self.binary(&left, assign.op, &right).unwrap_or_default();
                    self.assign(&assign.target, result.at(&origin.clone().computed()), scope, &origin);
                }
            }
            Stmt::Expr(expression) => drop(self.eval(&expression.value, scope)),
            Stmt::Delete(delete) => delete.targets.iter().for_each(|target| self.delete(target, scope)),
            Stmt::FunctionDef(def) => {
                let function = self.function(Body::Def(def.clone()), scope);
                self.bind(&def.name, function.at(&origin), scope);
            }
            Stmt::ClassDef(class) => {
                let namespace = scope.child(&class.name, self.branch);
                self.block(&class.body, &namespace);
                self.bind(&class.name, Obj::Namespace(namespace).at(&origin), scope);
            }
            Stmt::Import(import) => self.import(import, scope),
            Stmt::ImportFrom(import) => self.import_from(import, scope),
            Stmt::Global(global) => scope.globals.borrow_mut().extend(global.names.iter().map(ToString::to_string)),
            Stmt::If(branches) => return self.conditional(branches, scope),
            Stmt::For(each) => return self.for_loop(each, scope),
            Stmt::While(repeat) => self.perhaps_block(&repeat.body, scope),
            Stmt::Match(choice) => choice.cases.iter().for_each(|case| self.perhaps_block(&case.body, scope)),
            Stmt::With(with) => {
                for item in &with.items {
                    let val = self.eval(&item.context_expr, scope);
                    item.optional_vars.iter().for_each(|target| self.assign(target, val.clone(), scope, &origin));
                }
                return self.block(&with.body, scope);
            }
            Stmt::Try(attempt) => {
                let flow = self.block(&attempt.body, scope);
                // A fallback import would make every name that it covers unknown.
                if !attempt.body.iter().all(|line| line.is_import_stmt() || line.is_import_from_stmt()) {
                    for ExceptHandler::ExceptHandler(handler) in &attempt.handlers {
                        self.perhaps_block(&handler.body, scope);
                    }
                }
                self.block(&attempt.orelse, scope);
                self.block(&attempt.finalbody, scope);
                return flow;
            }
            Stmt::Return(result) => {
                return Flow::Return(
                    result.value.as_ref().map_or(Obj::None.at(&origin), |value| self.eval(value, scope)),
                );
            }
            Stmt::Break(_) => return Flow::Break,
            Stmt::Continue(_) => return Flow::Continue,
            _ => {}
        }
        Flow::Next
    }

    fn conditional(&mut self, statement: &StmtIf, scope: &Rc<Scope>) -> Flow {
        let others = statement.elif_else_clauses.iter().map(|clause| (clause.test.as_ref(), &clause.body[..]));
        let mut undecided = false;
        for (test, body) in [(Some(&*statement.test), &statement.body[..])].into_iter().chain(others) {
            match test.map_or(Some(true), |test| self.eval(test, scope).obj.truth()) {
                Some(false) => {}
                Some(true) if !undecided => return self.block(body, scope),
                truth => {
                    undecided = true;
                    self.perhaps_block(body, scope);
                    if truth.is_some() {
                        break;
                    }
                }
            }
        }
        Flow::Next
    }

    fn for_loop(&mut self, each: &StmtFor, scope: &Rc<Scope>) -> Flow {
        let origin = scope.origin(&*each.iter);
        let iterable = self.eval(&each.iter, scope);
        let items = self.items(&iterable);
        let mut followed = items.is_some();
        for item in items.into_iter().flatten() {
            self.assign(&each.target, item, scope, &origin);
            let flow = self.block(&each.body, scope);
            // After a `break` or `continue` that may have been taken, what the loop changes is not known.
            followed = scope.variables.borrow_mut().shift_remove("<left>").is_none();
            match flow {
                _ if !followed => break,
                Flow::Break => return Flow::Next,
                Flow::Return(result) => return Flow::Return(result),
                _ => {}
            }
        }
        if !followed {
            self.assign(&each.target, Obj::Unknown.at(&origin), scope, &origin);
            self.perhaps_block(&each.body, scope);
            scope.variables.borrow_mut().shift_remove("<left>");
        }
        self.block(&each.orelse, scope)
    }

    /// The value that a slot holds after an assignment which, seen from where the slot was made, may not happen.
    fn settle(&self, made_in: u32, old: Option<&Val>, new: Val) -> Val {
        match old {
            Some(old) if self.branch != made_in && old.obj.equals(&new.obj) != Some(true) => {
                Obj::Unknown.at(&new.origin)
            }
            _ => new,
        }
    }

    pub fn bind(&mut self, name: &str, val: Val, scope: &Rc<Scope>) {
        let global = scope.globals.borrow().iter().any(|declared| declared == name);
        let scope = if global { scope.root() } else { scope };
        let val = self.settle(scope.branch, scope.variables.borrow().get(name), val);
        scope.variables.borrow_mut().insert(name.to_owned(), val);
    }

    pub fn assign(&mut self, target: &Expr, val: Val, scope: &Rc<Scope>, statement: &Origin) {
        match target {
            Expr::Name(name) => {
                let val = if name.id == "_base_" { self.inherit(val) } else { val };
                self.bind(&name.id, val, scope);
            }
            Expr::Tuple(ruff_python_ast::ExprTuple { elts, .. })
            | Expr::List(ruff_python_ast::ExprList { elts, .. }) => {
                let items = self.items(&val).filter(|items| items.len() == elts.len());
                for (position, target) in elts.iter().enumerate() {
                    let item = items.as_ref().map_or(Obj::Unknown.at(&val.origin), |items| items[position].clone());
                    self.assign(target, item, scope, statement);
                }
            }
            Expr::Starred(starred) => self.assign(&starred.value, Obj::Unknown.at(&val.origin), scope, statement),
            Expr::Attribute(attribute) => match self.eval(&attribute.value, scope).obj {
                Obj::Symbol(Some(object), path) => {
                    let path = super::expressions::dotted(&path, &attribute.attr);
                    let certain = self.births.get(&Arc::as_ptr(&object)) == Some(&self.branch);
                    let val = if certain { val } else { Obj::Unknown.at(&val.origin) };
                    let value = self.freeze(&val);
                    self.attributes.insert((Arc::as_ptr(&object), path.clone()), val);
                    self.events.push(Event::Assign { object, path, value, statement: statement.clone() });
                }
                Obj::Namespace(namespace) => self.bind(&attribute.attr, val, &namespace),
                container => self.set_item(&container, &Obj::text(&attribute.attr), val),
            },
            Expr::Subscript(subscript) => {
                let (container, key) = (self.eval(&subscript.value, scope), self.eval(&subscript.slice, scope));
                self.set_item(&container.obj, &key.obj, val);
            }
            _ => {}
        }
    }

    fn inherit(&mut self, bases: Val) -> Val {
        let frozen = self.freeze(&bases);
        let Dialect::Inheriting(load) = &mut self.dialect else { return bases };
        let inherited = load(&frozen);
        let val = self.thaw(&inherited);
        mark_inherited(&val.obj, 0);
        val
    }

    pub fn set_item(&mut self, container: &Obj, key: &Obj, val: Val) {
        match (container, key.spelled()) {
            (Obj::Dict(dict), Some(spelled)) => {
                let old = dict.items.borrow().get(&spelled).map(|(_, old)| old.clone()).unwrap_or_default();
                let val = self.settle(dict.branch, Some(&old), val);
                dict.items.borrow_mut().insert(spelled, (key.clone(), val));
            }
            (Obj::List(list), _) => {
                let mut items = list.items.borrow_mut();
                match key.as_int().and_then(|index| super::operators::position(index, items.len())) {
                    Some(index) => items[index] = self.settle(list.branch, Some(&items[index]), val),
                    None => container.lose(),
                }
            }
            _ => container.lose(),
        }
    }

    fn delete(&mut self, target: &Expr, scope: &Rc<Scope>) {
        let (container, key) = match target {
            Expr::Name(name) => return drop(scope.variables.borrow_mut().shift_remove(name.id.as_str())),
            Expr::Attribute(attribute) => (&attribute.value, Obj::text(&attribute.attr).at(&Origin::Default)),
            Expr::Subscript(subscript) => (&subscript.value, self.eval(&subscript.slice, scope)),
            _ => return,
        };
        let container = self.eval(container, scope);
        self.method(&container, "pop", &super::calls::Args::of(key));
    }
}
