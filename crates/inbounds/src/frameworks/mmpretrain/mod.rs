//! MMPretrain, and MMClassification before it: one label for each image, from its folder or from a list.

mod datasets;
mod head;

use self::datasets::Reader;
use super::Framework;
use super::crash_log::{BAD_LABEL, LikelyCause, LogSigns, NextStep, Tier};
use super::shared::openmmlab::{self, Config, Scope, Toolbox};
use super::shared::{class_folders, given};
use crate::plan::{Field, Plan};
use crate::project::{Described, split_of};

pub const FRAMEWORK: Framework =
    openmmlab::framework(&TOOLBOX, |target| TOOLBOX.recognise(target), |project, plan| TOOLBOX.describe(project, plan));

const TOOLBOX: Toolbox = Toolbox {
    scope: Scope::Classification,
    packages: &["mmpretrain", "mmcls"],
    bases: &["CustomDataset"],
    stock_names: |kind| datasets::MODELLED.contains(&kind).then(Vec::new),
    describe_config,
    log_signs: &[LogSigns {
        tier: Tier::Distinct,
        texts: &["mmpretrain/models/heads", "mmpretrain/models/losses", "mmcls/models/heads", "mmcls/models/losses"],
    }],
    causes: &[LikelyCause::new(
        BAD_LABEL,
        NextStep::CheckConfig,
        "model.head.num_classes is smaller than the number of class folders, or the list's labels count from 1",
    )],
};
const CHECKING_HOOK: &str = "ClassNumCheckHook";

fn describe_config(config: &Config, plan: &mut Plan) -> Described {
    let project = config.project;
    let mut field = Field::classes(head::limit(config, plan)?);
    head::check_followers(config, &mut field, plan);

    let reader = Reader { config, field: plan.next_field() };
    let datasets = config.datasets(plan);
    for &dataset in &datasets {
        let source = reader.configured(dataset, &mut plan.faults);
        config.add_source(dataset, source, plan);
    }

    let first = datasets.first().map(|dataset| dataset.node);
    if config.has_hook(CHECKING_HOOK)
        && let Some(names) = first.and_then(|dataset| reader.named_count(dataset))
    {
        plan.faults.extend(openmmlab::refused_by_hook(CHECKING_HOOK, &field.limits, names.size as usize));
    }
    plan.add_field(field);

    let mut labels = Vec::new();
    for path in project.data().into_iter().filter(|path| !given::holds_a_source(path, plan)) {
        labels.extend(if path.is_dir() { class_folders::splits(&path) } else { vec![path] });
    }
    labels.retain(|path| path.is_file() || split_of(path) != "test");

    if !labels.is_empty()
        && let Some(class) = first.and_then(datasets::unmodelled_class)
    {
        plan.assume(format!("{class} numbers its classes as CustomDataset does"));
    }
    project.add_labels(plan, labels, |split, path| Ok(reader.given(split, path)))
}
