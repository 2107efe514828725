//! TimeSformer and PySlowFast.

mod head;
mod lists;
mod separator;
mod too_few_outputs;

use std::path::{Path, PathBuf};

use self::lists::Lists;
use super::crash_log::{BAD_LABEL, LikelyCause, LogSigns, NextStep, Tier};
use super::shared::yacs;
use super::{Framework, Subject};
use crate::config::Node;
use crate::finding::Finding;
use crate::plan::{Field, Plan, Setting};
use crate::project::checkpoint::Head;
use crate::project::launch::{LaunchSign, Names};
use crate::project::{Described, Override, Project, Target};
use crate::util::paths;

pub const FRAMEWORK: Framework = Framework {
    name: "timesformer",
    subject: Subject::Project,
    recognise,
    describe,
    launch: &[LaunchSign::Flag("--cfg", Names::PerhapsConfig)],
    include_key: Some(yacs::INCLUDE_KEY),
    head: Head::Skipped,
    log_signs: &[LogSigns {
        tier: Tier::Distinct,
        texts: &["TimeSformer", "slowfast/models", "json_stats: {\"_type\": \"train_iter\""],
    }],
    causes: &[LikelyCause::new(
        BAD_LABEL,
        NextStep::CheckConfig,
        "the labels in train.csv count from 1, or MODEL.NUM_CLASSES is too small",
    )],
    rules: &[&too_few_outputs::RULE],
};

const DATA_FOLDER: &str = "DATA.PATH_TO_DATA_DIR";

fn recognise(target: &Target) -> bool {
    // `DATASETS` is detectron2's, whose configs look much the same.
    !target.has("DATASETS") && ["TRAIN.DATASET", DATA_FOLDER, "TIMESFORMER"].iter().any(|key| target.has(key))
}

fn describe(project: &Project, plan: &mut Plan) -> Described {
    let config = Config::read(project, plan)?;

    let limit = head::limit(project, &config, plan);
    let field = plan.add_field(Field { noun: "label".to_owned(), ..Field::classes(limit) });
    let lists = Lists::new(project, &config, field, plan);

    if let Some(folder) = project.data().into_iter().find(|path| path.is_dir()) {
        lists.add_splits(&folder, plan);
    } else {
        lists.add_splits(&configured_folder(project, &config.tree)?, plan);
        project.add_data(plan, |split, path| Ok(lists.kinetics(split, path)))?;
    }

    separator::offer_remedy(&config, plan);
    Ok(())
}

fn configured_folder(project: &Project, config: &Node) -> Described<PathBuf> {
    let folder = project.path(config.text_at(DATA_FOLDER).unwrap_or_default());
    if folder.is_dir() || project.has_data() {
        return Ok(folder);
    }

    let message = format!("the data folder {} does not exist", paths::shown(&folder));
    let finding = Finding::unresolved(message, format!("give it with --set {DATA_FOLDER}=FOLDER"));
    Err(finding.at(config.get(DATA_FOLDER).and_then(|node| node.origin.place())).into())
}

/// The user's file, merged over its bases and under the launch line's overrides.
struct Config<'a> {
    file: &'a Path,
    tree: Node,
    /// Whether every base was read, so that an absent key is at its default.
    whole: bool,
}

impl<'a> Config<'a> {
    fn read(project: &'a Project, plan: &mut Plan) -> Described<Self> {
        let file = project.config()?;
        let yacs::Loaded { config: mut tree, whole } = yacs::load(file, plan);
        Override::apply_all(yacs::overrides(project, plan), &mut tree);
        Ok(Self { file, tree, whole })
    }

    /// A key where it is set, else where a repair would add it.
    fn setting(&self, key: &str) -> Setting {
        match self.tree.get(key) {
            Some(node) => Setting::of(key, node),
            None => Setting::absent_from_yaml(key, self.file),
        }
    }
}
