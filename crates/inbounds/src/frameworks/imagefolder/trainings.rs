//! Each model that a script trains on class folders, as it stands when its loss is computed.

use std::sync::Arc;

use super::datasets::Dataset;
use crate::config::python::Script;
use crate::config::{Call, Node, Value};
use crate::finding::Finding;
use crate::frameworks::shared::networks::{IMAGENET_CLASSES, Networks, architecture};
use crate::frameworks::shared::weights;
use crate::plan::{ClassCount, Setting, crash};
use crate::rules::class_count_mismatch;

/// How the names of losses that index their input by the label end, in lower case and without underscores.
const CLASS_LOSSES: [&str; 3] = ["crossentropyloss", "crossentropy", "nllloss"];

pub struct Training<'a> {
    /// The width of the model's last layer.
    pub width: Option<Node>,
    /// The place of its first loss among the script's events.
    pub order: usize,
    /// The call that made the loss, or that computes it.
    loss: Option<&'a Call>,
}

/// One for each width, in the order of their first use. There is one even if no model was found.
pub fn all<'a>(script: &'a Script, datasets: &[Dataset]) -> Vec<Training<'a>> {
    let mut trainings: Vec<Training> = Vec::new();
    for call in script.calls() {
        let networks = Networks { script, events: script.before(call) };

        if let Some(loss) = class_loss(call)
            && let Some(width) = call.arg(0, "input").and_then(|result| networks.width_of_result(result))
        {
            let width = counted(width, datasets);
            if !trainings.iter().flat_map(|known| &known.width).any(|known| is_repeated(known, &width)) {
                trainings.push(Training { width: Some(width), order: call.order, loss: Some(loss) });
            }
        }
    }

    if trainings.is_empty() {
        let loss = script.calls().find(|call| is_class_loss(call)).map(|call| &**call);
        let computes_loss =
            |source: &str| ["cross_entropy", "CrossEntropy", "nll_loss"].iter().any(|it| source.contains(it));
        let width = if loss.is_some() || script.classes.iter().any(|class| computes_loss(&class.source)) {
            optimised(script).map(|width| counted(width, datasets))
        } else {
            binary(script, datasets)
        };
        trainings.push(Training { width, order: usize::MAX, loss });
    }
    trainings
}

/// A binary loss takes two classes. With more folders than that, their labels may not be its targets.
fn binary(script: &Script, datasets: &[Dataset]) -> Option<Node> {
    let is_binary = |name: &str| name.starts_with("BCE") || name.starts_with("binary_cross_entropy");
    let loss = script.calls().find(|call| is_binary(call.short_name()))?;

    let has_two = |dataset: &Dataset| dataset.classes().is_none_or(|classes| classes.len() <= 2);
    datasets.iter().all(has_two).then(|| Node::new(Value::Int(2), loss.origin.clone()))
}

fn is_repeated(a: &Node, b: &Node) -> bool {
    a.origin == b.origin && a.int() == b.int()
}

/// If a call computes such a loss, the call that made the loss, or else itself.
pub fn class_loss(call: &Arc<Call>) -> Option<&Call> {
    let loss = call.receiver.as_ref().filter(|_| call.name.is_empty()).unwrap_or(call);
    is_class_loss(loss).then_some(loss)
}

fn is_class_loss(call: &Call) -> bool {
    let name = call.short_name().to_lowercase().replace('_', "");
    CLASS_LOSSES.iter().any(|ending| name.ends_with(ending)) && !name.starts_with("binary")
}

/// Where the loss is computed out of sight, the width of the last model whose parameters were taken.
/// Failing that, of the only model of the script's own or of a library's.
fn optimised(script: &Script) -> Option<Node> {
    let networks = Networks { script, events: &script.events };
    let taken = script.calls().rfind(|call| call.short_name() == "parameters" && call.receiver.is_some());
    if let Some(model) = taken.and_then(|call| call.receiver.as_ref()) {
        return networks.width_of_model(model);
    }

    let fitted = script.calls().rfind(|call| call.short_name() == "fit").and_then(|call| call.arg(0, "model")?.call());
    let stock: Vec<&Arc<Call>> = script.calls().filter(|call| architecture(call).is_some()).collect();
    networks.width_of_model(fitted.or(if let [only] = stock[..] { Some(only) } else { None })?)
}

/// Gives `len(dataset.classes)` its value.
fn counted(width: Node, datasets: &[Dataset]) -> Node {
    let measured = width.call().filter(|call| call.name == "len").and_then(|call| call.args.first()?.part());
    let is_classes = |path: &str| ["classes", "class_to_idx"].iter().any(|name| path.ends_with(name));
    let classes = measured.filter(|(_, path)| is_classes(path)).and_then(|(owner, _)| {
        // A loader or a subset has the dataset as its first argument.
        let mut owner = owner;
        loop {
            if let Some(dataset) = datasets.iter().find(|dataset| Arc::ptr_eq(dataset.call, owner)) {
                return dataset.classes();
            }
            let wrapped = owner.arg(0, "dataset")?;
            owner = wrapped.call().or(wrapped.part().map(|(call, _)| call))?;
        }
    });

    match classes {
        Some(classes) => Node::new(Value::Int(classes.len() as i64), width.origin),
        None => width,
    }
}

/// What the builders of the script's models refuse.
pub fn refused_models(script: &Script) -> Vec<Finding> {
    let built = script.calls().filter(|call| !call.is_uncalled && !call.name.contains(".detection."));
    built.filter_map(|call| weights::refuse_count(call, IMAGENET_CLASSES)).collect()
}

impl Training<'_> {
    /// The label that its loss is told to ignore.
    pub fn ignored(&self) -> Option<i64> {
        self.loss?.kwargs.get("ignore_index")?.int()
    }

    /// The loss needs a weight for each output.
    pub fn refused_weights(&self, head: &ClassCount) -> Option<Finding> {
        let weights = self.loss?.kwargs.get("weight")?.call()?;
        let listed = weights.args.first().filter(|_| weights.short_name().to_lowercase().ends_with("tensor"))?;
        let count = listed.list().map(<[Node]>::len).filter(|count| *count as i64 != head.size)?;

        let message = format!("the loss has {count} class weights, and the model {} outputs", head.size);
        let finding = Finding::of(&class_count_mismatch::RULE, message, crash("the loss raises on the first batch"))
            .at_first(Setting::of("weight", listed).places())
            .related(head.setting.places())
            .help("give one weight for each output");
        Some(finding)
    }
}
