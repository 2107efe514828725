//! From a dataset's name to its files: registrations in the project, then the built-in names.

use std::path::{Path, PathBuf};

use super::Setup;
use crate::config::{Call, Node};
use crate::frameworks::shared::coco_classes;
use crate::plan::*;
use crate::project::Project;

pub enum Labels {
    Coco { file: PathBuf, images: Option<PathBuf>, steps: Vec<Step>, required_categories: Option<Vec<String>> },
    Masks(Files),
    Voc(Files),
}

pub fn datasets_root(project: &Project) -> PathBuf {
    project.path(&project.variable("DETECTRON2_DATASETS").unwrap_or_else(|| "datasets".to_owned()))
}

fn with_steps(file: &Path, images: Option<PathBuf>, steps: Vec<Step>) -> Labels {
    Labels::Coco { file: file.to_owned(), images, steps, required_categories: None }
}

pub fn coco(file: &Path, images: Option<PathBuf>) -> Labels {
    with_steps(
        file,
        images,
        vec![Step::SortedCategories {
            left_out: Vec::new(),
            missing: crash("load_coco_json stops with a KeyError before the first step"),
        }],
    )
}

/// `load_sem_seg`, with the extensions of the masks and of the images.
pub fn masks(folder: &Path, images: Option<PathBuf>, [mask, image]: [&str; 2]) -> Labels {
    let dotted = |extension: &str| format!(".{}", extension.trim_start_matches('.'));
    Labels::Masks(match images {
        None => Files::Each(Walk::flat(folder, &MASK_SUFFIXES)),
        Some(images) => Files::Paired(Pairing {
            images: Walk::flat(&images, &[&dotted(image)]).exact_case(),
            labels: Walk::flat(folder, &[&dotted(mask)]).exact_case(),
            list: None,
            orphans: Orphans::ReadIfEqual,
            missing: Defect::MissingMask,
        }),
    })
}

fn voc(folder: &Path, split: &str) -> Labels {
    Labels::Voc(Files::Paired(Pairing {
        images: Walk::flat(&folder.join("JPEGImages"), &[".jpg"]),
        labels: Walk::flat(&folder.join("Annotations"), &[".xml"]),
        list: Some(ImageList::Stems(folder.join(format!("ImageSets/Main/{split}.txt")))),
        orphans: Orphans::Unread,
        missing: Defect::MissingLabelFile,
    }))
}

pub fn find(project: &Project, setup: &Setup, name: &str) -> Option<Vec<Labels>> {
    let built_in = built_in(&datasets_root(project), name);
    built_in.or_else(|| setup.calls(project).find_map(|call| registered(project, call, name)))
}

impl Setup {
    pub fn registered_coco(&self, project: &Project, name: &str) -> Option<(PathBuf, Option<PathBuf>)> {
        find(project, self, name)?
            .into_iter()
            .find_map(|labels| if let Labels::Coco { file, images, .. } = labels { Some((file, images)) } else { None })
    }
}

fn registered(project: &Project, call: &Call, name: &str) -> Option<Vec<Labels>> {
    let path = |call: &Call, position: usize, keyword: &str| Some(project.path(call.arg(position, keyword)?.text()?));
    let suffix = name.strip_prefix(call.arg(0, "name")?.text()?)?;
    let stuff = || Some(masks(&path(call, 5, "sem_seg_root")?, path(call, 2, "image_root"), ["png", "jpg"]));
    Some(match (call.short_name(), suffix) {
        ("register_coco_instances", "") => vec![coco(&path(call, 2, "json_file")?, path(call, 3, "image_root"))],
        ("register_lvis_instances", "") => vec![with_steps(&path(call, 2, "json_file")?, None, vec![Step::Offset(-1)])],
        ("register_coco_panoptic_separated", "_separated") => {
            vec![coco(&path(call, 6, "instances_json")?, path(call, 2, "image_root")), stuff()?]
        }
        ("register_coco_panoptic_separated", "_stuffonly") => vec![stuff()?],
        ("register_coco_panoptic", "") => vec![with_steps(
            &path(call, 4, "panoptic_json")?,
            path(call, 2, "image_root"),
            vec![panoptic_table(call.arg(1, "metadata")?)?],
        )],
        ("register_pascal_voc", "") if call.arg(4, "class_names").is_none() => {
            vec![voc(&path(call, 1, "dirname")?, call.arg(2, "split")?.text()?)]
        }
        ("register", "") if call.name.contains("DatasetCatalog") => {
            let loader = call.arg(1, "func")?.call()?;
            let extension =
                |position, keyword, default| loader.arg(position, keyword).map_or(Some(default), Node::text);
            match loader.short_name() {
                "load_sem_seg" => vec![masks(
                    &path(loader, 0, "gt_root")?,
                    path(loader, 1, "image_root"),
                    [extension(2, "gt_ext", "png")?, extension(3, "image_ext", "jpg")?],
                )],
                // Without a dataset name the ids are not mapped.
                "load_coco_json" if loader.arg(2, "dataset_name").is_none_or(|name| name.truth() == Some(false)) => {
                    vec![with_steps(&path(loader, 0, "json_file")?, path(loader, 1, "image_root"), Vec::new())]
                }
                "load_coco_json" => vec![coco(&path(loader, 0, "json_file")?, path(loader, 1, "image_root"))],
                _ => return None,
            }
        }
        _ => return None,
    })
}

/// A segment's category goes through the metadata's table of things, else its table of stuff.
fn panoptic_table(metadata: &Node) -> Option<Step> {
    let tables = [
        metadata.get("stuff_dataset_id_to_contiguous_id")?.map()?,
        metadata.get("thing_dataset_id_to_contiguous_id")?.map()?,
    ];
    let entries = tables
        .into_iter()
        .flatten()
        .map(|(id, index)| Some((id.parse().ok()?, Some(index.int()?))))
        .collect::<Option<_>>()?;
    Some(Step::Table {
        title: "the metadata's thing and stuff tables".to_owned(),
        entries,
        missing: crash("loading stops with a KeyError"),
        switch: None,
    })
}

fn built_in(root: &Path, name: &str) -> Option<Vec<Labels>> {
    let instances = |kind: &str, year: &str, split: &str, names: Vec<String>| {
        let mut labels = coco(
            &root.join(format!("coco/annotations/{kind}_{split}{year}.json")),
            Some(root.join(format!("coco/{}{year}", if split == "train" { "train" } else { "val" }))),
        );
        if let Labels::Coco { required_categories, .. } = &mut labels {
            *required_categories = Some(names);
        }
        labels
    };
    let stuff = |split: &str| {
        masks(
            &root.join(format!("coco/panoptic_stuff_{split}2017")),
            Some(root.join(format!("coco/{split}2017"))),
            ["png", "jpg"],
        )
    };
    Some(match name.split('_').collect::<Vec<_>>()[..] {
        ["coco", year @ ("2014" | "2017"), split @ ("train" | "val" | "minival" | "valminusminival")] => {
            vec![instances("instances", year, split, coco_classes::names())]
        }
        ["keypoints", "coco", year @ ("2014" | "2017"), split] => {
            vec![instances("person_keypoints", year, split, vec!["person".to_owned()])]
        }
        ["coco", "2017", split, "panoptic", "separated"] => {
            vec![instances("instances", "2017", split, coco_classes::names()), stuff(split)]
        }
        ["coco", "2017", split, "panoptic", "stuffonly"] => vec![stuff(split)],
        ["lvis", "v1" | "v0.5", "train" | "val"] => {
            vec![with_steps(&root.join(format!("lvis/{name}.json")), None, vec![Step::Offset(-1)])]
        }
        ["voc", year @ ("2007" | "2012"), split] => vec![voc(&root.join(format!("VOC{year}")), split)],
        ["cityscapes", "fine", "sem", "seg", split] => vec![Labels::Masks(Files::Each(Walk::deep(
            &root.join(format!("cityscapes/gtFine/{split}")),
            &["labelTrainIds.png"],
        )))],
        ["ade20k", "sem", "seg", split @ ("train" | "val")] => {
            let under = |kind: &str| {
                root.join(format!(
                    "ADEChallengeData2016/{kind}/{}",
                    if split == "train" { "training" } else { "validation" }
                ))
            };
            vec![masks(&under("annotations_detectron2"), Some(under("images")), ["png", "jpg"])]
        }
        _ => return None,
    })
}
