//! The datasets that detectron2 registers itself.

use std::path::{Path, PathBuf};

use super::labels::{CocoLabels, Extensions, Labels};
use crate::frameworks::shared::coco_classes;
use crate::plan::{Files, Walk};
use crate::project::Project;

pub fn datasets_root(project: &Project) -> PathBuf {
    project.path(project.variable("DETECTRON2_DATASETS").as_deref().unwrap_or("datasets"))
}

pub fn find(project: &Project, name: &str) -> Option<Vec<Labels>> {
    let root = datasets_root(project);
    let words: Vec<_> = name.split('_').collect();

    Some(match words[..] {
        ["coco", year @ ("2014" | "2017"), split @ ("train" | "val" | "minival" | "valminusminival")] => {
            vec![coco(&root, "instances", year, split, coco_classes::names())]
        }
        ["keypoints", "coco", year @ ("2014" | "2017"), split] => {
            vec![coco(&root, "person_keypoints", year, split, vec!["person".to_owned()])]
        }
        ["coco", "2017", split, "panoptic", "separated"] => {
            vec![coco(&root, "instances", "2017", split, coco_classes::names()), coco_stuff(&root, split)]
        }
        ["coco", "2017", split, "panoptic", "stuffonly"] => vec![coco_stuff(&root, split)],
        ["lvis", "v1" | "v0.5", "train" | "val"] => vec![Labels::lvis(root.join(format!("lvis/{name}.json")))],
        ["voc", year @ ("2007" | "2012"), split] => vec![Labels::voc(&root.join(format!("VOC{year}")), split, None)],
        ["cityscapes", "fine", "sem", "seg", split] => vec![cityscapes(&root, split)],
        ["ade20k", "sem", "seg", "train"] => vec![ade20k(&root, "training")],
        ["ade20k", "sem", "seg", "val"] => vec![ade20k(&root, "validation")],
        _ => return None,
    })
}

fn coco(root: &Path, kind: &str, year: &str, split: &str, names: Vec<String>) -> Labels {
    let file = root.join(format!("coco/annotations/{kind}_{split}{year}.json"));
    let images = root.join(format!("coco/{}{year}", if split == "train" { "train" } else { "val" }));

    Labels::Coco(CocoLabels { required_categories: Some(names), ..CocoLabels::sorted(file, Some(images)) })
}

fn coco_stuff(root: &Path, split: &str) -> Labels {
    let masks = root.join(format!("coco/panoptic_stuff_{split}2017"));
    Labels::masks(&masks, Some(root.join(format!("coco/{split}2017"))), Extensions::DEFAULT)
}

fn cityscapes(root: &Path, split: &str) -> Labels {
    Labels::Masks(Files::Each(Walk::deep(&root.join(format!("cityscapes/gtFine/{split}")), &["labelTrainIds.png"])))
}

fn ade20k(root: &Path, folder: &str) -> Labels {
    let under = |kind: &str| root.join(format!("ADEChallengeData2016/{kind}/{folder}"));
    Labels::masks(&under("annotations_detectron2"), Some(under("images")), Extensions::DEFAULT)
}
