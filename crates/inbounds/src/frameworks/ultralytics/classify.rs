//! The classify task, whose dataset is a folder with one inside it for each class.

use std::path::Path;

use super::release::{MATCHES_FOLDERS_BY_NAME, Release};
use crate::finding::Finding;
use crate::frameworks::shared::class_folders::{self, torchvision_loader};
use crate::plan::*;
use crate::project::Described;
use crate::storage::list;
use crate::util::paths;

const VALIDATION_NAMES: [&str; 3] = ["val", "validation", "valid"];

pub fn describe(root: &Path, release: Release, plan: &mut Plan) -> Described {
    let train = root.join("train");
    let names: Vec<_> =
        list::children(&train).iter().filter(|child| child.is_dir()).map(|child| paths::name(child)).collect();
    if names.is_empty() {
        let message = format!("{} has no dataset YAML and no train folder of classes", paths::shown(root));
        return Err(Finding::unresolved(message, "name the dataset's YAML").into());
    }

    let count = ClassCount::new(names.len() as i64, Setting::flag(&format!("the folders in {}", paths::shown(&train))));
    let field = plan.add_field(Field::classes([Limit::head(count, crash("validation stops with an IndexError"))]));

    let val = VALIDATION_NAMES.iter().map(|name| root.join(name)).find(|folder| class_folders::has_folders(folder));
    for folder in std::iter::once(train).chain(val) {
        let source = if release.is_at_least(MATCHES_FOLDERS_BY_NAME) {
            class_folders::source(field, &folder, torchvision_loader(), Some(names.clone()))
        } else {
            class_folders::source(field, &folder, torchvision_loader(), None)
                .on(&[Defect::StrayFolder], silent("it takes an index in this split alone, so the splits disagree"))
        };
        plan.sources.push(source);
    }
    Ok(())
}
