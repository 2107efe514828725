//! Models that classify images, which lie in a folder for each class.

use std::collections::BTreeSet;
use std::path::Path;

use super::job::{DataPath, Handling};
use super::model::Model;
use crate::finding::{Finding, Place};
use crate::frameworks::shared::{class_folders, fails_in_cross_entropy};
use crate::plan::*;
use crate::project::{Described, misfit};
use crate::storage::list::{self, Reach};
use crate::util::paths;

/// The usual ones among the many that `load_dataset` takes for images.
const EXTENSIONS: [&str; 13] =
    ["bmp", "gif", "jfif", "jp2", "jpe", "jpeg", "jpg", "pgm", "png", "ppm", "tif", "tiff", "webp"];
const METADATA: [&str; 3] = ["metadata.csv", "metadata.jsonl", "metadata.parquet"];

pub fn are_read(model: &Model) -> bool {
    let is_dataset = |data: &DataPath| class_folders::is_dataset(&data.path);
    let has_classes = |data: &DataPath| is_loaded_by_datasets(model) && class_folders::has_folders(&data.path);
    let is_saved = |data: &DataPath| data.path.join("dataset_info.json").exists();

    model.data.iter().all(|data| is_dataset(data) || (has_classes(data) && !is_saved(data)))
}

/// A script that was followed reads them with `load_dataset`. Any other is taken to use torchvision.
fn is_loaded_by_datasets(model: &Model) -> bool {
    matches!(model.job.handling, Handling::Known | Handling::OwnOptions)
}

pub fn describe(model: &Model, plan: &mut Plan) -> Described {
    // Without the folders, a head that is sized by them has no size to judge.
    if model.data.is_empty() {
        return Ok(());
    }
    let class_map = is_loaded_by_datasets(model).then(|| class_names(&model.data)).transpose()?;

    let count = match (&model.job.counted_head, &class_map) {
        (Some(head), Some(names)) if model.project.given_count().is_none() => {
            let setting = Setting { origin: head.origin.clone(), ..Setting::default_of("the number of class folders") };
            Some(ClassCount::new(names.len() as i64 + head.plus, setting))
        }
        _ => model.head_size(plan),
    };
    let field = model.field_of(count, |count| Limit::head(count, fails_in_cross_entropy()), plan);
    let field = plan.add_field(field);
    if model.folder().is_none() && model.job.keeps_saved_head {
        plan.trust("the model, which is not on this machine, was saved without a head of another size");
    }

    for data in &model.data {
        for root in class_folders::splits(&data.path) {
            let mut source = match &class_map {
                None => class_folders::torchvision_source(field, &root),
                Some(names) => class_folders::source(field, &root, datasets_loader(), Some(names.clone())),
            };
            if root == data.path && data.split != "train" {
                (source.split, source.trains) = (data.split.to_owned(), false);
            }
            plan.sources.push(source);
        }
    }
    Ok(())
}

fn datasets_loader() -> Loader {
    let extensions = EXTENSIONS.map(str::to_owned).to_vec();
    Loader { extensions, class_folder: ClassFolder::Nearest, order: FolderOrder::CodePoint }
}

/// `load_dataset` numbers the folders that hold an image, those of all splits together, and passes over hidden ones.
fn class_names(data: &[DataPath]) -> Described<Vec<String>> {
    let is_metadata = |file: &Path| METADATA.contains(&paths::name(file).as_str());
    let is_wanted = |file: &Path| EXTENSIONS.contains(&paths::extension(file).as_str()) || is_metadata(file);

    let (mut names, mut depths) = (BTreeSet::new(), BTreeSet::new());
    for DataPath { path, .. } in data {
        let root = paths::absolute(path);
        let files = list::walk(&root, Reach { subfolders: true, hidden: false }, is_wanted).files;
        if let Some(file) = files.iter().find(|file| is_metadata(file)) {
            return Err(no_labels(&root.join(file), "a metadata file gives the columns"));
        }

        for file in files.iter().filter(|file| !file.iter().any(|part| part.to_string_lossy().starts_with("__"))) {
            let folder = paths::folder_of(&root.join(file));
            depths.insert(folder.iter().count());
            names.insert(paths::name(&folder));
        }
    }

    if depths.len() > 1 {
        return Err(no_labels(&data[0].path, "the images lie at different depths"));
    }
    if names.len() < 2 {
        return Err(no_labels(&data[0].path, "fewer than two folders hold images"));
    }
    Ok(Vec::from_iter(names))
}

fn no_labels(path: &Path, reason: &str) -> Box<Finding> {
    let message = format!("load_dataset makes no labels of the folders' names by itself, since {reason}");
    Finding::unresolved(message, misfit::REHEARSE).at([Place::file(paths::relative(path))]).into()
}
