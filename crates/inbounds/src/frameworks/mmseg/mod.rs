//! MMSegmentation, where every head's loss sees the same masks.

mod built_in;
mod datasets;
mod heads;
mod names;

use self::built_in::BuiltIn;
use self::datasets::Reader;
use super::Framework;
use super::crash_log::{BAD_LABEL, Fault, LikelyCause, LogSigns, NextStep, Tier};
use super::shared::given;
use super::shared::openmmlab::{self, Config, Dataset, Scope, Toolbox, type_of};
use crate::config::Node;
use crate::finding::Finding;
use crate::plan::Plan;
use crate::project::{CHECK_ALONE, Described};

pub const FRAMEWORK: Framework =
    openmmlab::framework(&TOOLBOX, |target| TOOLBOX.recognise(target), |project, plan| TOOLBOX.describe(project, plan));

const TOOLBOX: Toolbox = Toolbox {
    scope: Scope::Segmentation,
    packages: &["mmseg"],
    bases: &["BaseSegDataset", "CustomDataset"],
    stock_names: |kind| Some(BuiltIn::named(kind)?.names.into_iter().map(str::to_owned).collect()),
    describe_config,
    log_signs: &[LogSigns { tier: Tier::Distinct, texts: &["mmseg/models", "mmseg/apis", "mmseg - INFO"] }],
    causes: &[LikelyCause::new(
        BAD_LABEL,
        NextStep::CheckConfig,
        "a mask value is not below num_classes in the decode or the auxiliary head, or class_weight meets the \
        ignored 255",
    )
    .about(Fault::Mask)],
};

fn describe_config(config: &Config, plan: &mut Plan) -> Described {
    let project = config.project;
    let field = heads::field(config, plan);
    plan.faults.extend(heads::padding_is_refused(config, &field));

    // The field is added last, since it takes its names from the training set.
    let mut reader = Reader { config, id: plan.next_field(), field };
    let datasets = config.datasets(plan);
    for &dataset in &datasets {
        let source = reader.configured(dataset, &mut plan.faults);
        config.add_source(dataset, source, plan);
    }

    let blank = Node::empty_map();
    let first = datasets.first().map_or(&blank, |dataset| dataset.node);
    let folders = given::label_folders(project, plan);
    if !folders.is_empty()
        && let Some(class) = type_of(first).filter(|class| BuiltIn::named(class).is_none())
    {
        plan.assume(format!("{class} changes mask values only as the config says"));
    }
    project.add_labels(plan, folders, |split, folder| {
        reader.given(Dataset { split, node: first }, folder).ok_or_else(|| unknown_settings().into())
    })?;

    names::check(config, &datasets, &mut reader.field, plan);
    plan.add_field(reader.field);
    Ok(())
}

fn unknown_settings() -> Finding {
    let message = "the dataset's settings are not known without running code";
    Finding::unresolved(message, CHECK_ALONE)
}
