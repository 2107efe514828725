//! No framework: each stored label is the index.

use super::project::split_of;
use super::{Described, Project};
use crate::plan::{CocoRules, Field, Files, Format, Limit, Plan, Source, crash};

pub fn describe(project: &Project, plan: &mut Plan) -> Described {
    let count = project.class_count("the class count", None, None, plan);
    let beyond = crash("the loss stops with a device-side assert at the first batch that holds one");
    let field = plan.add_field(Field::classes(count.map(|(size, setting)| Limit::head(size, setting, beyond))));
    for path in project.target.iter().cloned().chain(project.data()) {
        plan.sources.push(
            Source::new(split_of(&path), field, Files::One(path), Format::Coco(CocoRules::default())).with_loss(),
        );
    }
    Ok(())
}
