//! Roboflow's COCO layout: a folder for each split, with its file among its images.

use std::path::Path;

use super::release::{self, Release};
use super::{Training, in_matcher};
use crate::config::Node;
use crate::finding::{Finding, Place};
use crate::frameworks::shared::coco_index::CocoIndex;
use crate::frameworks::shared::detr_loader::DetrLoader;
use crate::plan::*;
use crate::project::installed::LATEST;
use crate::util::paths;
use crate::util::words::listed;

const FILE_NAME: &str = "_annotations.coco.json";
pub const TRAIN_FILE: &str = "train/_annotations.coco.json";

pub fn describe(training: &Training, root: &Path, plan: &mut Plan) {
    let (release, file) = (training.release, root.join(TRAIN_FILE));
    // The scan says why a file cannot be read.
    let index = CocoIndex::read(&file);

    let mut field = Field::classes(index.as_ref().and_then(|index| head(training, index, &file, plan)));
    if !release.renumbers() {
        field.advice.caveat = Some("From 1.5, rfdetr numbers the categories itself".to_owned());
    }
    if let Some(index) = &index {
        plan.faults.extend(without_supercategory(release, index, &file));
        let doubt = past_older_head(release, index, &file, plan);
        plan.faults.extend(doubt);
    }

    let loader = DetrLoader { field: plan.add_field(field), with_masks: false, with_keypoints: false };
    let opens_test = release.opens_test_split(training.call.kwargs.get("run_test").and_then(Node::truth));
    for (split, name) in [("train", "train"), ("val", "valid"), ("test", "test")] {
        let (folder, dormant) = (root.join(name), split == "test" && !opens_test);
        let labels = paths::tidy(&folder.join(FILE_NAME));

        if labels.exists() || split == "train" {
            let source = loader.source(split, &labels, Some(folder)).with_loss();
            plan.sources.push(Source { dormant, steps: Vec::from_iter(step(release, index.as_ref())), ..source });
        } else if !dormant && file.exists() {
            plan.faults.push(absent_split(&labels));
        }
    }
}

fn head(training: &Training, index: &CocoIndex, file: &Path, plan: &mut Plan) -> Option<Limit> {
    let setting = Setting::flag(&format!("the categories of {}", paths::shown(file)));
    let count = ClassCount::new(training.release.class_count(index) as i64, setting);

    if training.release.takes_num_classes() {
        return training.head(count, plan);
    }
    Some(Limit::head(training.project.given_count().unwrap_or(count), in_matcher()))
}

fn step(release: Release, index: Option<&CocoIndex>) -> Option<Step> {
    let missing = crash("the loader raises a KeyError when it reaches this image");

    match index {
        Some(index) if release.shares_numbering() => {
            let entries = release::classes(index).iter().map(|class| class.id).zip((0..).map(Some)).collect();
            Some(Step::Table { title: "the training file's classes".to_owned(), entries, missing, switch: None })
        }
        _ => release.renumbers().then_some(Step::SortedCategories { left_out: Vec::new(), missing }),
    }
}

fn without_supercategory(release: Release, index: &CocoIndex, file: &Path) -> Option<Finding> {
    if !release.needs_supercategories() || index.categories.iter().all(|category| category.supercategory.is_some()) {
        return None;
    }

    let finding =
        Finding::invalid("a category has no \"supercategory\"", crash("train stops with a KeyError at the start"));
    Some(finding.at([Place::file(file)]).help("give each one a supercategory other than \"none\", or upgrade rfdetr"))
}

/// Where the release is not known, ids that only the newer ones renumber.
fn past_older_head(release: Release, index: &CocoIndex, file: &Path, plan: &mut Plan) -> Option<Finding> {
    if release.0 != LATEST {
        return None;
    }

    let (beyond, mended) = Release::BEFORE_RENUMBERING.into_iter().find_map(|(older, mended)| {
        let size = older.class_count(index).max(index.categories.len()) as i64;
        let beyond: Vec<_> = index.annotated.range(size..).collect();
        (!beyond.is_empty()).then_some((beyond, mended))
    })?;

    plan.assume(format!("your rfdetr is {mended} or later"));
    let message = format!("rfdetr before {mended} has no output for the category id {}", listed(beyond));
    let outcome = harmless("those releases use each id as it is, and stop in the matcher with \"index out of bounds\"");
    let help = "pin your release in requirements.txt, or check in the environment that trains";
    Some(Finding::invalid(message, outcome).at([Place::file(file)]).help(help))
}

fn absent_split(file: &Path) -> Finding {
    let outcome = crash("building the datasets stops with a FileNotFoundError");

    Finding::invalid(format!("{} does not exist", paths::shown(file)), outcome)
        .at([Place::file(file)])
        .only_if("that split is absent where training runs too")
        .help("the splits must be folders named train, valid and test")
}
