//! `CustomDataset` and `ImageNet`, which read a list of labels if they have one, and class folders otherwise.

use std::path::{Path, PathBuf};

use crate::config::Node;
use crate::finding::{Finding, Place};
use crate::frameworks::shared::openmmlab::{Config, Dataset, type_of};
use crate::frameworks::shared::{class_folders, fails_at_image};
use crate::plan::*;
use crate::rules::class_count_mismatch;
use crate::storage::list;
use crate::util::paths;
use crate::util::words::counted;

pub const MODELLED: [&str; 3] = ["CustomDataset", "ImageNet", "ImageNet21k"];
const EXTENSIONS: [&str; 7] = ["jpg", "jpeg", "png", "ppm", "bmp", "pgm", "tif"];
const IMAGENET_CLASSES: i64 = 1000;

pub struct Reader<'a> {
    pub config: &'a Config<'a>,
    pub field: FieldId,
}

impl Reader<'_> {
    /// `None` if its type is not modelled, or a setting is not known.
    pub fn configured(&self, dataset: Dataset, faults: &mut Vec<Finding>) -> Option<Source> {
        let Dataset { split, node } = dataset;
        if !MODELLED.contains(&type_of(node)?) || node.truth_at("with_label") == Some(false) {
            return None;
        }

        let images = self.images(node)?;
        if node.given("ann_file").is_some_and(|file| file.truth() != Some(false)) {
            return Some(self.listed(split, &self.config.path(node, "ann_file")?, images));
        }
        if let Some(list) = self.usual_list(node) {
            return Some(self.listed(split, &list, images));
        }

        if split != "test" {
            faults.extend(self.named_count(node).and_then(|names| other_number_of_folders(&images, &names)));
        }
        Some(self.folders(split, &images, extensions(node)?))
    }

    pub fn given(&self, split: &str, path: &Path) -> Source {
        if path.is_dir() {
            return self.folders(split, path, EXTENSIONS.map(str::to_owned).to_vec());
        }
        self.listed(split, path, paths::folder_of(path))
    }

    /// How many names the config gives a dataset, or else its class does.
    pub fn named_count(&self, dataset: &Node) -> Option<ClassCount> {
        for key in ["metainfo.classes", "classes"] {
            if let Some(names) = self.config.names_at(dataset, key) {
                return Some(ClassCount::new(names.list()?.len() as i64, Setting::of(key, &names)));
            }
        }

        let kind = dataset.get("type").filter(|kind| kind.kind_name() == Some("ImageNet"))?;
        Some(ClassCount::new(IMAGENET_CLASSES, Setting::of("the dataset's type", kind)))
    }

    fn images(&self, dataset: &Node) -> Option<PathBuf> {
        let is_set = |key: &&str| dataset.given(key).is_some_and(|node| node.truth() != Some(false));
        let key = ["data_prefix.img_path", "data_prefix", "split"].into_iter().find(is_set);

        self.config.path(dataset, key.unwrap_or("data_prefix"))
    }

    /// `ImageNet` looks for a list under the name of its split.
    fn usual_list(&self, dataset: &Node) -> Option<PathBuf> {
        let name = format!("meta/{}.txt", dataset.text_at("split")?);
        let list = self.config.project.path_under(dataset.text_at("data_root").unwrap_or_default(), &name);
        list.is_file().then_some(list)
    }

    fn listed(&self, split: &str, list: &Path, prefix: PathBuf) -> Source {
        let rules =
            ClipRules { separator: " ".to_owned(), prefix, lenient: false, swaps_missing: false, lists_images: true };
        let refused = [
            Defect::HeaderRow,
            Defect::BlankLine,
            Defect::OtherSeparator,
            Defect::MalformedRow,
            Defect::TextLabel,
            Defect::FloatLabel,
            Defect::FractionalLabel,
            Defect::NotUtf8,
        ];

        Source::new(split, self.field, Files::One(list.to_owned()), Format::ClipList(rules))
            .on(&refused, crash("loading the list stops with a ValueError"))
            .on(&[Defect::MissingImage, Defect::Bom], fails_at_image())
    }

    fn folders(&self, split: &str, root: &Path, extensions: Vec<String>) -> Source {
        let loader = Loader { extensions, ..class_folders::torchvision_loader() };
        let files = Files::ClassFolders(ClassFolders { root: root.to_owned(), loader, class_map: None });

        Source::new(split, self.field, files, Format::Folders)
            .on(&[Defect::StrayFolder], class_folders::shifts_classes())
            .on(&[Defect::SkippedSuffix], silent("the class keeps its index, and has no sample"))
            .when_empty(crash("the dataset stops with \"Found 0 files in subfolders\""))
    }
}

/// The name of a dataset's class, unless it is one of those that are modelled.
pub fn unmodelled_class(dataset: &Node) -> Option<&str> {
    type_of(dataset).filter(|kind| !MODELLED.contains(kind))
}

fn extensions(dataset: &Node) -> Option<Vec<String>> {
    let Some(given) = dataset.given("extensions") else { return Some(EXTENSIONS.map(str::to_owned).to_vec()) };
    Some(given.texts()?.iter().map(|suffix| suffix.trim_start_matches('.').to_lowercase()).collect())
}

fn other_number_of_folders(root: &Path, names: &ClassCount) -> Option<Finding> {
    let folders = list::readable_entries(root).filter(|entry| entry.is_folder()).count();
    if folders == 0 || folders as i64 == names.size {
        return None;
    }

    let (folders, classes) = (counted(folders as u64, "folder"), counted(names.size as u64, "class"));
    let message = format!("{} has {folders}, but {} gives {classes}", paths::shown(root), names.setting.key);
    let finding = Finding::of(&class_count_mismatch::RULE, message, crash("the dataset stops with an AssertionError"))
        .at([Place::file(root)])
        .related(names.setting.places());
    Some(finding.help("give the dataset one name for each folder, or use CustomDataset without names"))
}
