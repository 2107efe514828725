//! What a model zoo config sets, as far as its name tells.

use super::ARCHITECTURE;
use super::heads::ROI;
use crate::config::{Node, Origin, Value};

/// A part of a config's name, and the architecture that it stands for.
const ARCHITECTURES: [(&str, &str); 4] = [
    ("retinanet", "RetinaNet"),
    ("panoptic", "PanopticFPN"),
    ("/rpn_", "ProposalNetwork"),
    ("semantic", "SemanticSegmentor"),
];

/// Configs that train on something other than COCO's instances.
struct Benchmark {
    sign: &'static str,
    classes: i64,
    dataset: &'static str,
}

const BENCHMARKS: [Benchmark; 5] = [
    Benchmark { sign: "keypoint", classes: 1, dataset: "keypoints_coco_2017_train" },
    Benchmark { sign: "cityscapes", classes: 8, dataset: "cityscapes_fine_instance_seg_train" },
    Benchmark { sign: "pascalvoc", classes: 20, dataset: "voc_2007_trainval" },
    Benchmark { sign: "lvisv1", classes: 1203, dataset: "lvis_v1_train" },
    Benchmark { sign: "lvisv0.5", classes: 1230, dataset: "lvis_v0.5_train" },
];

/// `origin` is the call that loads it.
pub fn config(name: &str, origin: &Origin) -> Node {
    let name = name.to_lowercase();
    let node = |value: Value| Node::new(value, origin.clone());
    let mut config = Node::empty_map();

    if let Some((_, architecture)) = ARCHITECTURES.into_iter().find(|(sign, _)| name.contains(sign)) {
        config.set(ARCHITECTURE, node(Value::Str(architecture.to_owned())));
    }

    let is_panoptic = name.contains("panoptic");
    let mut dataset = if is_panoptic { "coco_2017_train_panoptic_separated" } else { "coco_2017_train" };
    if let Some(benchmark) = BENCHMARKS.iter().find(|benchmark| name.contains(benchmark.sign)) {
        config.set(ROI, node(Value::Int(benchmark.classes)));
        dataset = benchmark.dataset;
    }

    config.set("MODEL.MASK_ON", node(Value::Bool(is_panoptic || name.contains("mask_rcnn"))));
    config.set("MODEL.KEYPOINT_ON", node(Value::Bool(name.contains("keypoint"))));
    config.set("DATASETS.TRAIN", node(Value::List(vec![node(Value::Str(dataset.to_owned()))])));
    config
}
