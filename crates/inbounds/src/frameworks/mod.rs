//! Recognises a project and builds its plan. A framework is a description: it reads no labels and prints nothing.

mod detectron2;
mod entityseg;
mod imagefolder;
mod mlperf_retinanet;
mod mmdet;
mod mmseg;
pub mod own_code;
mod rtdetr;
mod shared;
mod super_gradients;
mod timesformer;
mod torchvision;
mod transformers;
mod ultralytics;

use crate::finding::Rule;
use crate::plan::Plan;
use crate::project::{Described, Project, Target};

pub struct Framework {
    pub name: &'static str,
    pub recognise: fn(&Target) -> bool,
    /// Fills in the plan. An error is what stopped it.
    pub describe: Describe,
    /// The rules that only it raises.
    pub rules: &'static [&'static Rule],
}

pub type Describe = fn(&Project, &mut Plan) -> Described;

/// The first that recognises a target takes it, so the more specific come first.
pub static ALL: &[Framework] = &[
    entityseg::FRAMEWORK,
    timesformer::FRAMEWORK,
    detectron2::FRAMEWORK,
    rtdetr::FRAMEWORK,
    ultralytics::FRAMEWORK,
    mmseg::FRAMEWORK,
    mmdet::FRAMEWORK,
    transformers::FRAMEWORK,
    super_gradients::FRAMEWORK,
    mlperf_retinanet::FRAMEWORK,
    torchvision::FRAMEWORK,
    imagefolder::FRAMEWORK,
];
