//! The dataset behind a loader, with its arguments by name however they were passed.

use std::sync::Arc;

use crate::config::python::{Event, Script};
use crate::config::{Call, Node, Origin, Value};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Darknet,
    /// Darknet files through a ready-made loader, whose default transforms end with the right one.
    ReadyMade,
    Coco,
}

pub struct Dataset {
    pub kind: Kind,
    pub arguments: Node,
    pub origin: Origin,
}

impl Dataset {
    /// `None` unless the call leads to one of the stock detection datasets.
    pub fn behind(call: &Arc<Call>, script: &Script) -> Option<Self> {
        // `dataloaders.get` takes a ready-made loader's name first, and without one wraps a dataset.
        let is_lookup = call.short_name() == "get";
        let name = if is_lookup {
            call.arg(0, "name").and_then(Node::text).unwrap_or("DataLoader")
        } else {
            call.short_name()
        };

        let (kind, arguments) = match name {
            "DataLoader" => return Self::behind(call.arg(0, "dataset")?.call()?, script),
            "YoloDarknetFormatDetectionDataset" => {
                (Kind::Darknet, named_arguments(call, &["data_dir", "images_dir", "labels_dir", "classes"]))
            }
            "COCOFormatDetectionDataset" | "COCOFormattedDetectionDataset" => {
                (Kind::Coco, named_arguments(call, &["data_dir", "json_annotation_file", "images_dir"]))
            }
            "coco_detection_yolo_format_train" | "coco_detection_yolo_format_val" => {
                (Kind::ReadyMade, call.arg(usize::from(is_lookup), "dataset_params")?.clone())
            }
            _ => return None,
        };

        let mut dataset = Self { kind, arguments, origin: call.origin.clone() };
        dataset.apply_later_changes(call, script);
        Some(dataset)
    }

    /// Scripts often replace or edit the transforms of a dataset that they have built.
    fn apply_later_changes(&mut self, call: &Arc<Call>, script: &Script) {
        for event in &script.events {
            match event {
                Event::Assign { object, path, value, .. }
                    if Arc::ptr_eq(object, call) && path.ends_with("transforms") =>
                {
                    self.arguments.set("transforms", value.clone());
                }
                Event::Call(method) if method.is_method_of(call) && method.name.contains("transforms.") => {
                    self.arguments.set("transforms", Node::new(Value::Unknown, Origin::Default));
                }
                _ => {}
            }
        }
    }
}

/// A call's arguments as one map, given the names of its positional ones.
pub fn named_arguments(call: &Call, positional: &[&str]) -> Node {
    if call.open {
        return Node::new(Value::Unknown, call.origin.clone());
    }

    let by_position = positional.iter().zip(&call.args).map(|(name, node)| ((*name).to_owned(), node.clone()));
    Node::new(Value::Map(by_position.chain(call.kwargs.clone()).collect()), call.origin.clone())
}
