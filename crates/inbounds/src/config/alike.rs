//! Whether two values come to the same, wherever each is written. A sweep trains many times with such values.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Call, Map, Node, Value};

/// The pairs of calls that have been compared. A call may be an argument of many others.
#[derive(Default)]
struct Comparison(HashSet<(*const Call, *const Call)>);

impl Node {
    /// Two values that are absent are alike, and so are two that are unknown.
    pub fn are_alike(a: Option<&Self>, b: Option<&Self>) -> bool {
        match (a, b) {
            (Some(a), Some(b)) => Comparison::default().nodes(a, b),
            (a, b) => a.is_none() && b.is_none(),
        }
    }

    pub fn is_alike_at(&self, other: &Self, paths: &[&str]) -> bool {
        paths.iter().all(|path| Self::are_alike(self.get(path), other.get(path)))
    }
}

impl Call {
    pub fn is_alike(self: &Arc<Self>, other: &Arc<Self>) -> bool {
        Comparison::default().calls(self, other)
    }
}

impl Comparison {
    fn nodes(&mut self, a: &Node, b: &Node) -> bool {
        match (&a.value, &b.value) {
            (Value::Unknown, Value::Unknown) => true,
            (Value::Partial(a), Value::Partial(b)) => a == b,
            (Value::List(a), Value::List(b)) => self.lists(a, b),
            (Value::Map(a), Value::Map(b)) => self.maps(a, b),
            (Value::Object(a), Value::Object(b)) => self.calls(a, b),
            (Value::Part(a, left), Value::Part(b, right)) => left == right && self.calls(a, b),
            _ => a.is_same(b),
        }
    }

    fn lists(&mut self, a: &[Node], b: &[Node]) -> bool {
        a.len() == b.len() && a.iter().zip(b).all(|(a, b)| self.nodes(a, b))
    }

    fn maps(&mut self, a: &Map, b: &Map) -> bool {
        a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| self.nodes(a, b)))
    }

    fn calls(&mut self, a: &Arc<Call>, b: &Arc<Call>) -> bool {
        // Any difference ends the whole comparison, so a pair that is met again was alike.
        if Arc::ptr_eq(a, b) || !self.0.insert((Arc::as_ptr(a), Arc::as_ptr(b))) {
            return true;
        }

        let are_receivers_alike = match (&a.receiver, &b.receiver) {
            (Some(a), Some(b)) => self.calls(a, b),
            (a, b) => a.is_none() && b.is_none(),
        };
        are_receivers_alike && a.name == b.name && self.lists(&a.args, &b.args) && self.maps(&a.kwargs, &b.kwargs)
    }
}
