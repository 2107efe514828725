//! The size of the head, which the config can set in two places.

use super::Config;
use crate::config::Node;
use crate::finding::Finding;
use crate::plan::{ClassCount, Limit, Plan, Setting, crash};
use crate::project::Project;
use crate::rules::class_count_mismatch;

const KEY: &str = "num_classes";
const DEFAULT_SIZE: i64 = 80;

/// A class count that is written inside one component.
struct Nested<'a> {
    key: String,
    node: &'a Node,
}

pub fn limit(count: ClassCount) -> Limit {
    let in_embedding = crash("training stops in the denoising class embedding with an index out of range");
    let in_matcher = crash(
        "training stops in the Hungarian matcher with \"index out of bounds\", though the traceback may blame a box \
        check",
    );

    // The embedding has a row for padding, so the first id past the head gets further than the others.
    let size = count.size;
    Limit::head(count, in_embedding).zone(size..=size, in_matcher)
}

/// A top-level value is shared with every component, and beats one written inside a component.
pub fn class_count(project: &Project, config: &Config, plan: &mut Plan) -> Option<ClassCount> {
    let top_level = config.tree.get(KEY);
    let decoder = config.tree.text_at("model").and_then(|model| nested(&config.tree, &format!("{model}.decoder")));
    if top_level.is_none()
        && let Some(decoder) = &decoder
    {
        return decoders_count(project, config, decoder, plan);
    }

    let default = config.whole.then(|| ClassCount::new(DEFAULT_SIZE, Setting::absent_from_yaml(KEY, config.file)));
    let mut count = project.class_count(KEY, top_level, default, plan)?;
    if let Some(decoder) = decoder {
        count.setting.overridden.push(decoder.node.origin.clone());
    }
    Some(count)
}

/// The count inside the component that the key `role` names.
fn nested<'a>(config: &'a Node, role: &str) -> Option<Nested<'a>> {
    let component = config.text_at(role)?;
    let node = config.get(component)?.get(KEY)?;
    Some(Nested { key: format!("{component}.{KEY}"), node })
}

fn decoders_count(project: &Project, config: &Config, decoder: &Nested, plan: &mut Plan) -> Option<ClassCount> {
    let mut count = project.class_count(&decoder.key, Some(decoder.node), None, plan)?;
    let criterion = nested(&config.tree, "criterion").and_then(|nested| nested.node.int()).unwrap_or(DEFAULT_SIZE);

    if config.whole && criterion != count.size {
        let top_level = Setting::absent_from_yaml(KEY, config.file);
        plan.faults.push(criterion_disagrees(&decoder.key, &count, criterion, &top_level));
        // A larger head has to be written there too.
        count.setting.slot = top_level.slot;
    }
    Some(count)
}

fn criterion_disagrees(key: &str, decoder: &ClassCount, criterion: i64, top_level: &Setting) -> Finding {
    let message = format!("{key} is {}, but the criterion has {criterion}", decoder.size);

    Finding::of(&class_count_mismatch::RULE, message, crash("the loss stops with a shape error on the first batch"))
        .at_first(decoder.setting.places())
        .cause("the key belongs at the top level, where every component shares it")
        .remedy(top_level.set_to(decoder.size, "the decoder, criterion and postprocessor agree"))
}
