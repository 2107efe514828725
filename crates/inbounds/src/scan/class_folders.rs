//! Numbers the folders of a class-per-folder dataset as its loader would.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Category, Collector, Key, Scanner, Spot, images};
use crate::finding::Problem;
use crate::plan::{ClassFolder, ClassFolders, Defect, FolderOrder, IMAGE_SUFFIXES};
use crate::storage::list::{self, Reach};
use crate::util::paths;

/// The folder and the images of each class, by its name.
type Classes<'a> = BTreeMap<String, (PathBuf, Vec<&'a PathBuf>)>;

/// The images under a folder, hidden ones too.
fn images_under(root: &Path, extensions: &[String]) -> Result<Vec<PathBuf>, Problem> {
    let is_image = |name: &Path| extensions.contains(&paths::extension(name));
    let walked = list::walk(root, Reach { subfolders: true, hidden: true }, is_image);
    if let Some(problem) = walked.problems.into_iter().next() {
        return Err(problem);
    }

    let mut images: Vec<_> = walked.files.iter().map(|name| paths::tidy(&root.join(name))).collect();
    images.sort();
    Ok(images)
}

fn has_pictures(folder: &Path) -> bool {
    let suffixes = IMAGE_SUFFIXES.map(|suffix| suffix[1..].to_owned());
    images_under(folder, &suffixes).is_ok_and(|found| !found.is_empty())
}

/// Whether a folder has pictures, and none of them is loaded because of its suffix or of the class map.
fn is_lost(folder: &Path, classes: &Classes, rules: &ClassFolders) -> bool {
    let is_listed = |name: &String| rules.class_map.as_ref().is_none_or(|names| names.contains(name));
    let has_some = |(name, (_, images)): (&String, &(PathBuf, Vec<&PathBuf>))| {
        is_listed(name) && images.iter().any(|image| image.starts_with(folder))
    };

    let is_loaded = classes.get_key_value(&paths::name(folder)).into_iter().chain(classes).any(has_some);
    !is_loaded && is_listed(&paths::name(folder)) && folder.is_dir() && has_pictures(folder)
}

fn by_class<'a>(root: &Path, images: &'a [PathBuf], class_folder: ClassFolder) -> Classes<'a> {
    let mut classes = Classes::new();
    if class_folder == ClassFolder::Topmost {
        for folder in list::children(root).into_iter().filter(|child| child.is_dir()) {
            classes.insert(paths::name(&folder), (folder, Vec::new()));
        }
    }

    let is_topmost =
        |folder: &&Path| paths::folder_of(folder) == root && *folder != root && !folder.as_os_str().is_empty();
    for image in images {
        let folder = match class_folder {
            ClassFolder::Nearest => Some(paths::folder_of(image)),
            ClassFolder::Topmost => image.ancestors().skip(1).find(is_topmost).map(Path::to_owned),
        };
        let Some(folder) = folder else { continue };

        let name = if folder == root { String::new() } else { paths::name(&folder) };
        classes.entry(name).or_insert((folder, Vec::new())).1.push(image);
    }
    classes
}

/// Runs of digits by value, and the rest without case.
fn natural_key(name: &str) -> Vec<(u8, usize, String)> {
    let lower = name.to_lowercase();
    let runs = lower.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).map(String::from_utf8_lossy);
    let key = |run: std::borrow::Cow<str>| match run.trim_start_matches('0') {
        digits if run.as_bytes()[0].is_ascii_digit() => (0, digits.len(), digits.to_owned()),
        _ => (1, 0, run.to_string()),
    };
    runs.map(key).collect()
}

pub fn tally(rules: &ClassFolders, scanner: &Scanner, collector: &mut Collector) -> Result<(), Problem> {
    let root = paths::tidy(&rules.root);
    let all = images_under(&root, &rules.loader.extensions)?;
    let classes = by_class(&root, &all, rules.loader.class_folder);

    if rules.loader.class_folder == ClassFolder::Nearest {
        for folder in list::children(&root).iter().filter(|folder| is_lost(folder, &classes, rules)) {
            collector.defect(Defect::SkippedSuffix, &Spot::file(folder), String::new);
        }
    }

    let mut ordered: Vec<_> = classes.into_iter().collect();
    if rules.loader.order == FolderOrder::Natural {
        ordered.sort_by_cached_key(|(name, _)| natural_key(name));
    }

    for (position, (name, (folder, images))) in ordered.iter().enumerate() {
        let Some(id) =
            rules.class_map.as_ref().map_or(Some(position), |names| names.iter().rposition(|known| known == name))
        else {
            collector.defect(Defect::UnlistedFolder, &Spot::file(folder), String::new);
            continue;
        };

        collector.tally.categories.push(Category {
            id: id as i64,
            name: name.clone(),
            path: folder.clone(),
            id_span: None,
        });
        if name.is_empty() || name.starts_with('.') || name.starts_with("__") || name == "@eaDir" {
            collector.defect(Defect::StrayFolder, &Spot::file(folder), || format!("it takes index {id}"));
        }

        match images.first() {
            None if has_pictures(folder) => collector.defect(Defect::SkippedSuffix, &Spot::file(folder), String::new),
            None => collector.defect(Defect::EmptyFolder, &Spot::file(folder), String::new),
            Some(first) => collector.count(Key::new(id as i64, None), images.len() as u64, None, || Spot {
                image: Some((*first).clone()),
                ..Spot::file(folder)
            }),
        }
        for resource in images.iter().filter(|image| !scanner.deep && paths::name(image).starts_with("._")) {
            collector.defect(Defect::CorruptImage, &Spot::file(resource), || "it is a macOS resource file".to_owned());
        }
    }

    collector.tally.images = all.len() as u64;
    if scanner.deep {
        collector.tally.merge(images::inspect_all(scanner, &all, |image| (image.clone(), None)));
    }
    Ok(())
}
