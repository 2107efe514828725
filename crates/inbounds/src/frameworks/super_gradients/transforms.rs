//! What a dataset's transforms make of its targets.

use super::dataset::{Dataset, Kind, named_arguments};
use crate::config::{Call, Node, Value};
use crate::project::installed::Version;

pub const FORMAT_TRANSFORM: &str = "DetectionTargetsFormatTransform";
const RESCALE: &str = "DetectionRescale";

/// From this version, rescaling leaves the class column alone.
const RESCALE_SPARES_CLASS: Version = [3, 7, 0];
const DEFAULT_CANVAS: [f32; 2] = [640.0; 2];

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    WrongOrder,
    Normalised,
    Twice,
    RescaledAfter,
}

/// The targets as they leave the transforms.
#[derive(Default)]
pub struct Targets {
    pub fault: Option<Fault>,
    /// The width and height that images end up with.
    pub canvas: Option<[f32; 2]>,
    /// Whether a format transform runs, which also drops the boxes that end up too small.
    pub are_filtered: bool,
}

struct Transform<'a> {
    name: &'a str,
    arguments: Node,
}

/// `None` if the project's own code has a hand in them.
pub fn targets(dataset: &Dataset, loader: &Call, version: Version) -> Option<Targets> {
    let given = dataset.arguments.given("transforms");
    if given.is_none() && dataset.kind == Kind::ReadyMade {
        let canvas = size_in(&dataset.arguments).unwrap_or(DEFAULT_CANVAS);
        return Some(Targets { fault: None, canvas: Some(canvas), are_filtered: true });
    }
    if has_own_collate(loader) {
        return None;
    }

    let mut transforms = Vec::new();
    if let Some(given) = given {
        for node in given.list()? {
            transforms.push(Transform::of(node)?);
        }
    }

    let last_size = transforms.iter().rev().find_map(|transform| size_in(&transform.arguments));
    Some(Targets {
        fault: fault(&transforms, version),
        canvas: last_size.or_else(|| size_in(&dataset.arguments)),
        are_filtered: transforms.iter().any(Transform::is_format),
    })
}

impl<'a> Transform<'a> {
    /// From a call, a name or a one-key dict.
    fn of(node: &'a Node) -> Option<Self> {
        match &node.value {
            Value::Object(call) if call.name.starts_with("super_gradients") || !call.name.contains('.') => {
                let name = call.short_name();
                let size = if name == RESCALE { "output_shape" } else { "input_dim" };
                Some(Self { name, arguments: named_arguments(call, &[size, "input_format", "output_format"]) })
            }
            Value::Str(name) => Some(Self { name, arguments: Node::empty_map() }),
            Value::Map(map) => map.first().map(|(name, arguments)| Self { name, arguments: arguments.clone() }),
            _ => None,
        }
    }

    fn is_format(&self) -> bool {
        self.name == FORMAT_TRANSFORM
    }
}

fn fault(transforms: &[Transform], version: Version) -> Option<Fault> {
    let Some(position) = transforms.iter().position(Transform::is_format) else { return Some(Fault::WrongOrder) };
    let later = &transforms[position + 1..];
    if later.iter().any(Transform::is_format) {
        return Some(Fault::Twice);
    }

    match transforms[position].arguments.given("output_format").and_then(Node::kind_name) {
        Some(format) if format.ends_with("_LABEL") => return Some(Fault::WrongOrder),
        Some("LABEL_NORMALIZED_CXCYWH" | "LABEL_NORMALIZED_XYXY" | "LABEL_XYXY" | "LABEL_XYWH") => {
            return Some(Fault::Normalised);
        }
        _ => {}
    }

    let is_rescaled = later.iter().any(|transform| transform.name == RESCALE);
    (is_rescaled && version < RESCALE_SPARES_CLASS).then_some(Fault::RescaledAfter)
}

fn has_own_collate(loader: &Call) -> bool {
    let in_params = || loader.kwargs.get("dataloader_params")?.get("collate_fn");
    let Some(collate) = loader.kwargs.get("collate_fn").or_else(in_params) else { return false };

    !collate.kind_name().is_some_and(|name| name.ends_with("CollateFN"))
}

/// The width and height that these arguments ask for.
fn size_in(arguments: &Node) -> Option<[f32; 2]> {
    match arguments.given("output_shape").or(arguments.given("input_dim"))?.one_or_many() {
        [side] => Some([side.float()? as f32; 2]),
        [height, width] => Some([width.float()? as f32, height.float()? as f32]),
        _ => None,
    }
}
