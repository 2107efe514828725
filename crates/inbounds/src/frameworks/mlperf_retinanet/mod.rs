//! The RetinaNet benchmark of MLPerf Training, in which `--dataset` alone picks the class count.

mod run;

use std::path::{Path, PathBuf};

use self::run::Run;
use super::crash_log::{Family, LikelyCause, LogSigns, NextStep, Tier};
use super::shared::coco_detection_source;
use super::torchvision::{self, ReferenceDataset};
use super::{Framework, Subject};
use crate::finding::Finding;
use crate::plan::*;
use crate::project::checkpoint::Head;
use crate::project::launch::LaunchSign;
use crate::project::{Described, Project, Target};

pub const FRAMEWORK: Framework = Framework {
    name: "mlperf-retinanet",
    subject: Subject::Project,
    recognise,
    describe,
    launch: &[LaunchSign::Script(run::LAUNCHER)],
    include_key: None,
    head: Head::Strict,
    log_signs: &[LogSigns {
        tier: Tier::Derived,
        texts: &["openimages-mlperf", "ssd/model/retinanet.py", "single_stage_detector"],
    }],
    causes: &[LikelyCause::new(
        &[Family::Index, Family::Unknown],
        NextStep::CheckConfig,
        "the category ids run from 1 to 264 against 264 outputs, as FiftyOne exports them since 1.0.1",
    )],
    rules: &[],
};

/// The benchmark's subset of OpenImages, which is the default.
const SUBSET: &str = "openimages-mlperf";
const OPEN_IMAGES: &str = "openimages";
const COCO: &str = "coco";

/// The value of `--dataset`, and where it comes from.
struct Dataset<'a> {
    name: &'a str,
    setting: Setting,
}

fn recognise(target: &Target) -> bool {
    let is_system_config =
        target.mentions("sh", &["DATASET_DIR"]) && target.mentions("sh", &["DGX", "EXTRA_PARAMS", "NUMEPOCHS"]);
    let is_script = target.mentions("py", &[SUBSET]) && target.mentions("py", &["--data-path"]);

    is_system_config
        || is_script
        || [SUBSET, OPEN_IMAGES].iter().any(|name| labels(&target.path, "train", name).is_file())
}

fn describe(project: &Project, plan: &mut Plan) -> Described {
    let run = Run::read(project)?;
    let dataset = Dataset::of(project, &run);
    let count = dataset.class_count()?;
    let is_coco = dataset.name == COCO;

    let mut field = Field::classes([torchvision::retinanet_head(project.given_count().unwrap_or(count))]);
    if !is_coco {
        field.advice.one_based_hint = Some("FiftyOne exports them so since 1.0.1".to_owned());
    }
    let field = plan.add_field(field);

    let loader = if is_coco { ReferenceDataset::Coco } else { ReferenceDataset::OpenImages };
    let source =
        |split: &str, file: &Path, images| coco_detection_source(split, field, file, loader.rules(split, images));
    for (split, folder) in [("train", "train"), ("val", "validation")] {
        let (file, images) = if is_coco {
            (run.root.join(format!("annotations/instances_{split}2017.json")), run.root.join(format!("{split}2017")))
        } else {
            (labels(&run.root, folder, dataset.name), run.root.join(folder).join("data"))
        };
        plan.sources.push(source(split, &file, Some(images)));
    }
    project.add_data(plan, |split, path| Ok(source(split, path, None)))
}

/// Where FiftyOne exports a split of OpenImages.
fn labels(root: &Path, folder: &str, dataset: &str) -> PathBuf {
    root.join(format!("{folder}/labels/{dataset}.json"))
}

impl<'a> Dataset<'a> {
    fn of(project: &'a Project, run: &'a Run) -> Self {
        if let Some(name) = project.option("dataset", &["--dataset"]) {
            return Self { name, setting: Setting::flag(&format!("--dataset {name}")) };
        }
        if let Some(extra) = &run.extra
            && let Some(name) = extra.words.value(&["--dataset"])
        {
            return Self { name, setting: Setting::of(&format!("--dataset {name}"), &extra.node) };
        }

        let has = |name: &str| labels(&run.root, "train", name).exists();
        if project.target.as_ref() == Some(&run.root) && has(OPEN_IMAGES) && !has(SUBSET) {
            let setting = Setting::flag("--dataset openimages (assumed from the file's name)");
            return Self { name: OPEN_IMAGES, setting };
        }
        Self { name: SUBSET, setting: Setting::default_of("--dataset openimages-mlperf") }
    }

    fn class_count(&self) -> Described<ClassCount> {
        let size = match self.name {
            SUBSET => 264,
            OPEN_IMAGES => 601,
            COCO => 91,
            _ => return Err(self.unknown().into()),
        };

        // The size is fixed in the source, so there is no value for a repair to overwrite.
        let setting = Setting { key: "the head's size".to_owned(), ..Setting::flag(&self.setting.described()) };
        Ok(ClassCount { size, setting })
    }

    fn unknown(&self) -> Finding {
        Finding::invalid(format!("--dataset {} is not one of the benchmark's", self.name), crash("train.py refuses it"))
            .at_first(self.setting.places())
    }
}
