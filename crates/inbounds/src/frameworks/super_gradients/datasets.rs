//! The datasets of a super-gradients script, and the transforms that shape their targets.

use std::path::Path;
use std::sync::Arc;

use super::components::code_edit;
use super::missing_format_transform;
use crate::config::python::{Event, Script};
use crate::config::{Call, Node, Origin, Value};
use crate::finding::{Effect, Finding};
use crate::frameworks::shared::{coco_classes, coco_source};
use crate::plan::*;
use crate::project::Project;
use crate::project::installed::Version;

const FORMAT_TRANSFORM: &str = "DetectionTargetsFormatTransform";
const SUFFIXES: [&str; 12] =
    [".bmp", ".dng", ".jpeg", ".jpg", ".mpo", ".pfm", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"];
const REPAIR: &str = "end the transforms of both datasets with\n    DetectionTargetsFormatTransform(input_dim=..., output_format=LABEL_CXCYWH)\n\
    using the size that you rescale to, and these imports:\n    from super_gradients.training.transforms.transforms import DetectionTargetsFormatTransform\n    \
    from super_gradients.training.datasets.data_formats.default_formats import LABEL_CXCYWH";

#[derive(Clone, Copy, PartialEq)]
pub enum TransformFault {
    WrongOrder,
    Normalised,
    Twice,
    RescaledAfter,
}

pub struct Reader<'a> {
    pub project: &'a Project<'a>,
    pub script: &'a Script,
    pub version: Version,
    pub checks_ids: bool,
    pub field: Field,
    pub transform_faults: Vec<(TransformFault, Origin)>,
}

/// A dataset's arguments by name, however they were passed.
struct Dataset {
    is_darknet: bool,
    arguments: Node,
    /// The ready-made loaders bring transforms that end with the right one.
    has_default_transforms: bool,
    origin: Origin,
}

fn named_arguments(call: &Call, positional: &[&str]) -> Node {
    let by_position = positional.iter().zip(&call.args).map(|(name, node)| ((*name).to_owned(), node.clone()));
    Node::new(
        if call.open { Value::Unknown } else { Value::Map(by_position.chain(call.kwargs.clone()).collect()) },
        call.origin.clone(),
    )
}

/// A transform as its name and arguments, from a call, a name or a one-key dict.
fn transform(node: &Node) -> Option<(&str, Node)> {
    match &node.value {
        Value::Object(call) if call.name.starts_with("super_gradients") || !call.name.contains('.') => {
            let first = if call.short_name() == "DetectionRescale" { "output_shape" } else { "input_dim" };
            Some((call.short_name(), named_arguments(call, &[first, "input_format", "output_format"])))
        }
        Value::Str(name) => Some((name, Node::empty_map())),
        Value::Map(map) => map.first().map(|(name, arguments)| (name.as_str(), arguments.clone())),
        _ => None,
    }
}

impl Reader<'_> {
    fn dataset(&self, call: &Arc<Call>) -> Option<Dataset> {
        let name = match call.short_name() {
            "get" => call.arg(0, "name").and_then(Node::text).unwrap_or("DataLoader"),
            other => other,
        };
        let (is_darknet, mut arguments, has_default_transforms) = match name {
            "DataLoader" => return self.dataset(call.arg(0, "dataset")?.call()?),
            "YoloDarknetFormatDetectionDataset" => {
                (true, named_arguments(call, &["data_dir", "images_dir", "labels_dir", "classes"]), false)
            }
            "COCOFormatDetectionDataset" | "COCOFormattedDetectionDataset" => {
                (false, named_arguments(call, &["data_dir", "json_annotation_file", "images_dir"]), false)
            }
            "coco_detection_yolo_format_train" | "coco_detection_yolo_format_val" => {
                (true, call.arg(usize::from(call.short_name() == "get"), "dataset_params")?.clone(), true)
            }
            _ => return None,
        };
        for event in &self.script.events {
            match event {
                Event::Assign { object, path, value, .. }
                    if Arc::ptr_eq(object, call) && path.ends_with("transforms") =>
                {
                    arguments.set("transforms", value.clone())
                }
                Event::Call(method) if method.is_method_of(call) && method.name.contains("transforms.") => {
                    arguments.set("transforms", Node::default())
                }
                _ => {}
            }
        }
        Some(Dataset { is_darknet, arguments, has_default_transforms, origin: call.origin.clone() })
    }

    pub fn source(&mut self, split: &str, loader: &Node, plan: &mut Plan) -> Option<Source> {
        let dataset = self.dataset(loader.call()?)?;
        let arguments = &dataset.arguments;
        let root = arguments.text_at("data_dir")?;
        let path = |key: &str| {
            Some(
                self.project.path(
                    &crate::util::paths::written(root)
                        .join(crate::util::paths::written(arguments.text_at(key)?))
                        .to_string_lossy(),
                ),
            )
        };
        let (images, labels) =
            (path("images_dir")?, path(if dataset.is_darknet { "labels_dir" } else { "json_annotation_file" })?);
        let collate = loader
            .call()?
            .kwargs
            .get("collate_fn")
            .or_else(|| loader.call()?.kwargs.get("dataloader_params")?.get("collate_fn"));
        let stock_collate =
            collate.is_none_or(|collate| collate.kind_name().is_some_and(|name| name.ends_with("CollateFN")));
        let (edge, canvas) = self.transforms(&dataset, stock_collate, plan);
        let included =
            arguments.given("class_inclusion_list").map(Node::texts).map_or(Some(None), |names| names.map(Some))?;
        if !dataset.is_darknet {
            let left_out = arguments
                .given("class_ids_to_ignore")
                .map_or(Some(Vec::new()), |ids| ids.list()?.iter().map(Node::int).collect())?;
            return Some(self.coco(split, &labels, Some(&images), edge, included, left_out));
        }
        let strict = arguments.truth_at("ignore_invalid_labels") == Some(false);
        let rejected = if strict {
            crash("the dataset refuses it, since ignore_invalid_labels is off")
        } else {
            silent("the row is dropped, with a warning that gives only a count")
        };
        let source =
            self.darknet(split, &labels, &images, YoloRules { edge, canvas, ..YoloRules::default() }, rejected.clone());
        let classes = arguments.given("all_classes_list").or(arguments.given("classes"));
        let names = match classes.map_or(Some(coco_classes::names()), Node::texts) {
            Some(names) => names,
            None if included.is_some() => return None,
            None => {
                plan.note("the dataset's class names are not known without running the script, so ids were held against the head alone");
                return Some(source);
            }
        };
        if let Some(included) = included {
            let entries = (0..)
                .zip(&names)
                .map(|(id, name)| (id, included.iter().position(|wanted| wanted == name).map(|at| at as i64)))
                .collect();
            let missing = if self.checks_ids { rejected } else { crash("loading stops with an IndexError") };
            self.field.names = included;
            return Some(source.step(Step::Table {
                title: "the dataset's classes".to_owned(),
                entries,
                missing,
                switch: None,
            }));
        }
        let size = names.len() as i64;
        if self.checks_ids && !self.field.limits.iter().any(|limit| limit.gate && limit.size <= size) {
            let setting = Setting {
                slot: None,
                ..classes.map_or_else(|| Setting::default_of("classes"), |node| Setting::of("classes", node))
            };
            self.field.limits.insert(
                0,
                Limit {
                    gate: true,
                    ..Limit::new(
                        size,
                        format!("a dataset with {}", crate::util::words::counted(size as u64, "class")),
                        setting,
                        rejected,
                    )
                },
            );
        }
        self.field.names = names;
        Some(source)
    }

    /// A `--data` path, read as the stock datasets would read it.
    pub fn given(&self, split: &str, path: &Path) -> Source {
        if path.is_dir() {
            self.darknet(split, path, path, YoloRules::default(), silent("the row is dropped"))
        } else {
            self.coco(split, path, None, None, None, Vec::new())
        }
    }

    fn darknet(&self, split: &str, labels: &Path, images: &Path, rules: YoloRules, rejected: Outcome) -> Source {
        let dropping = vec![
            Defect::FieldCount,
            Defect::OtherSeparator,
            Defect::FloatLabel,
            Defect::FractionalLabel,
            Defect::TextLabel,
            Defect::EmptyLabel,
        ];
        let files =
            Files::paired(Walk::flat(images, &SUFFIXES), Walk::flat(labels, &[".txt"]), Defect::MissingLabelFile);
        Source::new(
            split,
            FieldId(0),
            files,
            Format::Yolo(YoloRules { rows: Rows::Boxes, tolerance: 0.5, dropping: dropping.clone(), ..rules }),
        )
        .with_loss()
        .on(&[&dropping[..], &[Defect::Bom]].concat(), rejected)
        .on(&[Defect::NotNormalised], crash("the boxes land far outside the image, and the matcher fails"))
        .on(&[Defect::CorruptImage, Defect::NotUtf8], crash("the loader raises when it reaches this file"))
        .when_empty(crash("loading stops with EmptyDatasetException"))
    }

    fn coco(
        &self,
        split: &str,
        file: &Path,
        images: Option<&Path>,
        edge: Option<EdgeProbe>,
        included: Option<Vec<String>>,
        left_out: Vec<i64>,
    ) -> Source {
        let rules = CocoRules {
            images: images.map(Path::to_owned),
            skips_orphans: true,
            crowds: Crowds::SkippedIfTrue,
            empty_boxes: EmptyBoxes::Clipped,
            drops_empty_images: true,
            required: vec![CocoKey::Bbox],
            edge,
            ..CocoRules::default()
        };
        let missing = if self.version >= [3, 7, 0] {
            silent("these boxes are dropped without a message")
        } else {
            crash("loading stops with a ValueError")
        };
        let step = match included {
            Some(names) => Step::ListedCategories { names, missing },
            None => Step::SortedCategories { left_out, missing },
        };
        coco_source(split, FieldId(0), file, rules)
            .with_loss()
            .step(step)
            .when_empty(crash("loading stops with EmptyDatasetException"))
    }

    /// Notes what is wrong with a dataset's transforms. Gives the probe that this calls for, and the final size.
    fn transforms(
        &mut self,
        dataset: &Dataset,
        stock_collate: bool,
        plan: &mut Plan,
    ) -> (Option<EdgeProbe>, Option<[f32; 2]>) {
        let size =
            |arguments: &Node| match arguments.given("output_shape").or(arguments.given("input_dim"))?.one_or_many() {
                [side] => Some([side.float()? as f32; 2]),
                [height, width] => Some([width.float()? as f32, height.float()? as f32]),
                _ => None,
            };
        let given = dataset.arguments.given("transforms");
        if given.is_none() && dataset.has_default_transforms {
            return (None, size(&dataset.arguments).or(Some([640.0; 2])));
        }
        let list = given.map_or(Some(Vec::new()), |list| list.list()?.iter().map(transform).collect());
        let Some(list) = list.filter(|_| stock_collate) else {
            plan.note("the order of the target columns was not checked, because a transform or the collate function is the project's own");
            return (None, None);
        };
        let canvas = list.iter().rev().find_map(|(_, arguments)| size(arguments)).or(size(&dataset.arguments));
        let formats: Vec<_> = list.iter().enumerate().filter(|(_, (name, _))| *name == FORMAT_TRANSFORM).collect();
        let fault = match formats[..] {
            [] => Some(TransformFault::WrongOrder),
            [(position, (_, arguments))] => match arguments.given("output_format").and_then(Node::kind_name) {
                Some(format) if format.ends_with("_LABEL") => Some(TransformFault::WrongOrder),
                Some("LABEL_NORMALIZED_CXCYWH" | "LABEL_NORMALIZED_XYXY" | "LABEL_XYXY" | "LABEL_XYWH") => {
                    Some(TransformFault::Normalised)
                }
                _ => (self.version < [3, 7, 0] && list[position..].iter().any(|(name, _)| *name == "DetectionRescale"))
                    .then_some(TransformFault::RescaledAfter),
            },
            _ => Some(TransformFault::Twice),
        };
        self.transform_faults
            .extend(fault.map(|fault| (fault, given.map_or(&dataset.origin, |list| &list.origin).clone())));
        let bound = self
            .field
            .limits
            .iter()
            .find(|limit| limit.is_head)
            .map(|limit| limit.size)
            .filter(|_| fault == Some(TransformFault::WrongOrder));
        (
            bound.map(|bound| EdgeProbe { width: canvas.map(|[width, _]| width), bound }),
            canvas.filter(|_| !formats.is_empty()),
        )
    }

    /// Adds the field, and one finding for each kind of fault in the transforms.
    pub fn finish(self, plan: &mut Plan) {
        plan.add_field(self.field);
        for (kind, message, consequence) in [
            (
                TransformFault::WrongOrder,
                "the loss will take each box's left edge for its class",
                "the model is trained on box edges in place of classes",
            ),
            (
                TransformFault::Normalised,
                "the loss will misread the boxes' coordinates",
                "the loss takes them for centres and sizes in pixels",
            ),
            (TransformFault::Twice, "the format transform is applied twice", "every box is filtered out"),
            (
                TransformFault::RescaledAfter,
                "DetectionRescale comes after the format transform",
                "this version scales the class id along with the box",
            ),
        ] {
            let places: Vec<_> = self
                .transform_faults
                .iter()
                .filter(|(fault, _)| *fault == kind)
                .filter_map(|(_, origin)| origin.place())
                .map(|place| place.noted(format!("must end with one {FORMAT_TRANSFORM}")))
                .collect();
            if places.is_empty() {
                continue;
            }
            let finding = Finding::of(
                &missing_format_transform::RULE,
                message,
                Outcome { effect: Effect::SilentError, text: consequence.to_owned() },
            );
            let finding = finding
                .at(places)
                .cause("datasets give x1, y1, x2, y2, class, and the loss reads class, cx, cy, w, h in pixels")
                .remedy(code_edit(REPAIR.to_owned()));
            if kind == TransformFault::WrongOrder {
                let outcome = crash("the loss stops in one_hot, after a false message about running out of memory");
                plan.suspicions.push(Suspicion { finding, defect: Defect::BoxEdgeAsClass, outcome });
            } else {
                plan.faults.push(finding);
            }
        }
    }
}
