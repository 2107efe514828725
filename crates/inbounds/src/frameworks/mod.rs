//! Recognises a project and builds its plan. A framework is a description: it reads no labels and prints nothing.

mod checkpoint;
mod coco_classes;
mod detectron2;
mod discover;
mod entityseg;
mod imagefolder;
mod installed;
pub mod launch;
mod mlperf_retinanet;
mod openmmlab;
mod own_code;
mod project;
mod rtdetr;
mod super_gradients;
mod timesformer;
mod torchvision;
mod transformers;
mod ultralytics;
mod yacs;

use self::discover::Target;
use self::project::Project;
use crate::finding::Finding;
use crate::plan::Plan;
use crate::request::Request;

pub struct Framework {
    pub name: &'static str,
    recognise: fn(&Target) -> bool,
    /// Fills in the plan. An error is what stopped it.
    describe: Describe,
}

type Describe = fn(&Project, &mut Plan) -> Described;
type Described<T = ()> = Result<T, Box<Finding>>;

/// The first that recognises a target takes it, so the more specific come first.
pub static ALL: &[Framework] = &[
    entityseg::FRAMEWORK,
    timesformer::FRAMEWORK,
    detectron2::FRAMEWORK,
    rtdetr::FRAMEWORK,
    ultralytics::FRAMEWORK,
    openmmlab::mmseg::FRAMEWORK,
    openmmlab::mmdet::FRAMEWORK,
    transformers::FRAMEWORK,
    super_gradients::FRAMEWORK,
    mlperf_retinanet::FRAMEWORK,
    torchvision::FRAMEWORK,
    imagefolder::FRAMEWORK,
];

pub fn plan(request: &Request, catalogue: &'static crate::settings_file::Catalogue) -> Plan {
    let mut plan = Plan::default();
    let described = discover::choose(request, catalogue, &mut plan).and_then(|(mut project, framework)| {
        plan.framework = framework.map(|framework| framework.name);
        if let Some(path) = &request.checkpoint {
            let shapes = crate::formats::checkpoint::read(path)
                .map_err(|problem| plan.faults.push(Finding::unreadable(&problem)));
            project.checkpoint = shapes.ok().map(|shapes| checkpoint::Checkpoint { path, shapes });
        }
        let describe = framework.map_or(own_code::describe as Describe, |framework| framework.describe);
        describe(&project, &mut plan)?;
        project.checkpoint.iter().for_each(|checkpoint| checkpoint.compare(&mut plan));
        Ok(())
    });
    plan.faults.extend(described.err().map(|finding| *finding));
    for limit in plan.fields.iter_mut().filter(|field| field.is_class).flat_map(|field| &mut field.limits) {
        limit.ignored.extend(&request.ignore_index);
        limit.zones.retain(|(indices, _)| {
            !(indices.start() == indices.end() && request.ignore_index.contains(indices.start()))
        });
    }
    if plan.sources.is_empty() && plan.faults.iter().all(|fault| fault.effect == crate::finding::Effect::Warning) {
        plan.faults.push(Finding::unresolved("no label files were found", "name them with --data PATH"));
    }
    plan
}
