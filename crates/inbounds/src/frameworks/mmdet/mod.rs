//! MMDetection, where categories are matched by name and numbered in the file's order.

mod datasets;
mod evaluation;
mod heads;

use self::datasets::Reader;
use super::Framework;
use super::crash_log::{BAD_EMBEDDED_LABEL, LikelyCause, LogSigns, NextStep, Tier};
use super::shared::given;
use super::shared::openmmlab::{self, Config, Dataset, Scope, Toolbox};
use crate::config::Node;
use crate::finding::Finding;
use crate::plan::{Field, Plan};
use crate::project::Described;

pub const FRAMEWORK: Framework =
    openmmlab::framework(&TOOLBOX, |target| TOOLBOX.recognise(target), |project, plan| TOOLBOX.describe(project, plan));

const TOOLBOX: Toolbox = Toolbox {
    scope: Scope::Detection,
    packages: &["mmdet"],
    bases: &["CocoDataset", "VOCDataset", "XMLDataset"],
    stock_names: datasets::stock_names,
    describe_config,
    log_signs: &[LogSigns {
        tier: Tier::Distinct,
        texts: &["mmdet/models", "mmdet/apis", "mmdet/core", "mmdet - INFO"],
    }],
    causes: &[LikelyCause::new(
        BAD_EMBEDDED_LABEL,
        NextStep::CheckConfig,
        "a head's num_classes is smaller than the list in metainfo",
    )],
};
const CHECKING_HOOK: &str = "NumClassCheckHook";

fn describe_config(config: &Config, plan: &mut Plan) -> Described {
    let project = config.project;
    let limits = heads::limits(config, plan);
    let reader = Reader { config, field: plan.add_field(Field::classes(limits.clone())) };

    let datasets = config.datasets(plan);
    for &dataset in &datasets {
        config.add_source(dataset, reader.configured(dataset), plan);
    }

    let blank = Node::empty_map();
    let first = datasets.first().map_or(&blank, |dataset| dataset.node);
    if config.has_hook(CHECKING_HOOK)
        && let Some(names) = datasets::class_names(config, first)
    {
        plan.faults.extend(openmmlab::refused_by_hook(CHECKING_HOOK, &limits, names.len()));
    }

    let validates = datasets.iter().any(|dataset| dataset.split == "val");
    let files = given::coco_files(project, plan, if validates { &["train", "val"] } else { &["train"] });
    if !files.is_empty()
        && let Some(class) = datasets::unmodelled_class(first)
    {
        plan.assume(format!("{class} numbers its categories as CocoDataset does"));
    }
    project.add_labels(plan, files, |split, file| {
        let node = datasets.iter().find(|dataset| dataset.split == split).map_or(first, |dataset| dataset.node);
        reader.given(Dataset { split, node }, file).ok_or_else(|| unknown_names().into())
    })?;

    evaluation::check(config, &datasets, &limits, plan);
    Ok(())
}

fn unknown_names() -> Finding {
    let help = "give them with --set train_dataloader.dataset.metainfo.classes=a,b";
    Finding::unresolved("the dataset's class names are not known", help)
}
