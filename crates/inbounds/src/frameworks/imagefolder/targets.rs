//! Whether a script changes the labels of a batch on their way from the loader to the loss.

use std::sync::Arc;

use super::trainings::class_loss;
use crate::config::python::Script;
use crate::config::python::trace::{ADD, CAST, EACH, EITHER, ITEM, OPERATION, STORE, SUBTRACT, TEST, UNPACK};
use crate::config::{Call, Node};
use crate::finding::Finding;
use crate::project::misfit;

/// More steps than lie between any loader and its loss.
const LONGEST_WAY: usize = 10;
const KEEPING: [&str; 9] =
    ["long", "type", "view", "reshape", "squeeze", "flatten", "detach", "Variable", "LongTensor"];
const CHANGING: [&str; 9] = [ADD, SUBTRACT, OPERATION, TEST, "clamp", "clip", "where", "masked_fill", "remainder"];

/// What a value that comes from a batch has been through.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Way {
    Kept,
    Changed,
}

/// `script` is a traced one.
pub fn changed(script: &Script) -> Option<Finding> {
    let stores = script.calls().filter(|call| call.name == STORE);
    let edited: Vec<_> = stores.filter_map(|store| store.args.first()?.call()).collect();

    let mut losses = script.calls().filter(|call| class_loss(call).is_some());
    let loss =
        losses.find(|call| way_of(call.arg(1, "target").and_then(Node::call), &edited, 0) == Some(Way::Changed))?;

    let finding = Finding::unresolved("the script changes the labels before the loss gets them", misfit::REHEARSE);
    Some(finding.at(loss.origin.place()))
}

/// `None` if it is not seen to come from a batch.
fn way_of(value: Option<&Arc<Call>>, edited: &[&Arc<Call>], steps: usize) -> Option<Way> {
    let call = value.filter(|_| steps < LONGEST_WAY)?;
    let argument = |position: usize| way_of(call.args.get(position)?.call(), edited, steps + 1);
    let input =
        || if call.receiver.is_some() { way_of(call.receiver.as_ref(), edited, steps + 1) } else { argument(0) };

    let way = match call.short_name() {
        EACH => Way::Kept,
        UNPACK | CAST => argument(0)?,
        EITHER => argument(0).max(argument(1))?,
        // A label that is used as an index picks its new value from a table.
        ITEM => argument(0).or_else(|| argument(1).and(Some(Way::Changed)))?,
        name if KEEPING.contains(&name) => input()?,
        name if CHANGING.contains(&name) => input().or_else(|| argument(1)).and(Some(Way::Changed))?,
        _ => return None,
    };
    Some(if edited.iter().any(|tensor| Arc::ptr_eq(tensor, call)) { Way::Changed } else { way })
}
