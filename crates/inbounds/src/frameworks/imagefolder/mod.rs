//! Class-per-folder datasets, as torchvision's `ImageFolder` and timm read them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Framework;
use crate::config::ConfigFile;
use crate::finding::{Finding, Place};
use crate::plan::*;
use crate::project::search::pictures::has_masks_among_images;
use crate::project::search::sniff::{glance, is_image_name, is_mask_name, is_photo};
use crate::project::{Described, Project, is_split_name, named_split, split_of};
use crate::storage::list;
use crate::util::paths;

pub const FRAMEWORK: Framework =
    Framework { name: "imagefolder", recognise: |target| is_dataset(&target.path), describe, rules: &[] };

const TIMM_VALIDATION: [&str; 5] = ["val", "valid", "validation", "eval", "evaluation"];

/// The split folders, or the root itself if it has none.
pub fn splits(root: &Path) -> Vec<PathBuf> {
    let mut named: Vec<_> = glance(root).1.into_iter().filter(|folder| is_split(folder)).collect();
    // A test folder without classes holds images that are yet to be predicted.
    named.retain(|folder| split_of(folder) != "test" || !glance(folder).1.is_empty());
    named.sort_by_key(|folder| split_of(folder) != "train");
    if named.is_empty() { vec![root.to_owned()] } else { named }
}

/// A name such as `train_set` is a split if it holds classes, and a class if it holds images.
fn is_split(folder: &Path) -> bool {
    let holds_classes = || matches!(glance(folder), (files, folders) if files.is_empty() && !folders.is_empty());
    is_split_name(folder) || (named_split(&paths::name(folder)).is_some() && holds_classes())
}

pub fn is_dataset(root: &Path) -> bool {
    let is_image = |file: &PathBuf| IMAGE_SUFFIXES.contains(&format!(".{}", paths::extension(file)).as_str());
    let (loose, classes) = glance(&splits(root)[0]);
    let holds_images = |class: &&PathBuf| {
        let (files, folders) = glance(class);
        let has_labels = files.iter().any(|file| {
            ["txt", "xml"].contains(&paths::extension(file).as_str())
                && files.iter().any(|image| is_image(image) && image.file_stem() == file.file_stem())
        });
        !has_labels
            && (files.iter().any(is_image) || folders.first().is_some_and(|inner| glance(inner).0.iter().any(is_image)))
    };
    // Photographs under a name such as `with_mask` are a class.
    let named_as_masks = |folder: &Path, sample: &Path| is_mask_name(folder) && !holds_photos(sample);
    let has_table =
        loose.iter().any(|file| ["json", "csv", "jsonl", "parquet"].contains(&paths::extension(file).as_str()));
    let sampled = classes.len().min(8);
    let has_code = loose.iter().any(|file| ["py", "ipynb"].contains(&paths::extension(file).as_str()));
    let is_other_data = has_table
        || (has_code && !classes.iter().take(sampled).all(|class| holds_images(&class)))
        || classes.first().is_some_and(|first| has_masks_among_images(first))
        || classes.first().is_some_and(|first| named_as_masks(root, first))
        || classes.iter().all(|folder| named_as_masks(folder, folder))
        || classes.iter().any(|folder| is_layout(folder))
        || pairs_images_with_labels(&classes)
        || classes.first().is_some_and(|first| pairs_images_with_labels(&glance(first).1));
    classes.len() >= 2 && !is_other_data && 2 * classes.iter().take(sampled).filter(holds_images).count() >= sampled
}

/// A folder that is a part of another kind of dataset.
fn is_layout(folder: &Path) -> bool {
    ["images", "imgs", "annotations", "labels", "masks", "meta"].contains(&paths::name(folder).to_lowercase().as_str())
}

fn holds_photos(folder: &Path) -> bool {
    glance(folder).0.iter().any(|file| is_photo(file))
}

/// Whether one folder is named for labels, and another is named for images or has the same file names.
fn pairs_images_with_labels(folders: &[PathBuf]) -> bool {
    let stems = |folder: &Path| glance(folder).0.iter().map(|file| paths::stem(file)).collect::<BTreeSet<_>>();
    let (labels, others): (Vec<_>, Vec<_>) = folders.iter().partition(|folder| is_mask_name(folder));
    let is_pair = |labels: &Path, other: &Path| {
        is_image_name(other) || (!holds_photos(labels) && !stems(labels).is_disjoint(&stems(other)))
    };
    folders.len() <= 8 && labels.iter().any(|labels| others.iter().any(|other| is_pair(labels, other)))
}

pub fn source(field: FieldId, root: &Path, loader: Loader, class_map: Option<Vec<String>>) -> Source {
    let split = if is_split(root) { split_of(root) } else { "train" };
    let source = Source::new(
        split,
        field,
        Files::ClassFolders(ClassFolders { root: root.to_owned(), loader, class_map }),
        Format::Folders,
    );
    Source { has_loss: true, ..source }.when_empty(crash("the dataset refuses a folder without classes"))
}

fn timm_loader() -> Loader {
    let extensions = ["jpg", "jpeg", "png"].map(str::to_owned).to_vec();
    Loader { extensions, class_folder: ClassFolder::Nearest, order: FolderOrder::Natural }
}

fn describe(project: &Project, plan: &mut Plan) -> Described {
    let class_map =
        project.option("class-map", &["--class-map"]).map(|file| ConfigFile::read(&project.path(file))).transpose()?;
    let class_map = class_map.map(|file| file.text.lines().map(|line| line.trim().to_owned()).collect::<Vec<_>>());
    let timm = project.option("loader", &[]) == Some("timm")
        || project.launch.value(&["--data-dir"]).is_some()
        || class_map.is_some();
    if !timm {
        plan.note("folders were numbered as torchvision numbers them; for timm, add --set loader=timm");
    }
    let launched = project
        .launch
        .value(&["--num-classes"])
        .and_then(|text| text.parse().ok())
        .map(|count| (count, Setting::flag(&format!("--num-classes {count} on the launch line"))));
    let count = project.class_count("the class count", None, launched, plan);
    let limit = count
        .map(|(size, setting)| Limit::head(size, setting, crash("the loss stops at the first image of this class")));
    let field = plan.add_field(Field { noun: "class index".to_owned(), ..Field::classes(limit) });

    let is_validation = |folder: &PathBuf| TIMM_VALIDATION.contains(&paths::name(folder).as_str());
    if let Some(root) = project.target.as_deref().filter(|root| {
        timm && project.launch.value(&["--val-split"]).is_none()
            && !list::children(root).iter().chain(&project.data()).any(is_validation)
    }) {
        let outcome = harmless("timm validates on the whole folder, training images included");
        let finding = Finding::invalid(format!("{} has no validation folder", paths::shown(root)), outcome);
        plan.faults.push(finding.at([Place::file(root)]).help("add one named val, or name yours with --val-split"));
    }
    for root in project.target.iter().cloned().chain(project.data()).flat_map(|root| splits(&root)) {
        let source = source(
            field,
            &root,
            if timm { timm_loader() } else { super::shared::class_folders::torchvision_loader() },
            class_map.clone(),
        )
        .on(&[Defect::StrayFolder], silent("it takes an index, so the real classes after it move up by one"));
        plan.sources.push(match timm {
            true => source.on(&[Defect::CorruptImage], harmless("timm draws another sample in its place")),
            false => source
                .on(&[Defect::EmptyFolder], crash("ImageFolder raises FileNotFoundError at the start"))
                .on(&[Defect::CorruptImage], crash("the loader raises when it reaches this file")),
        });
    }
    Ok(())
}
