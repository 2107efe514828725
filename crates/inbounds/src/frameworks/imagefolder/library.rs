//! Whose loader reads the folders, and what it makes of them.

use std::path::{Path, PathBuf};

use crate::config::ConfigFile;
use crate::frameworks::shared::class_folders;
use crate::plan::*;
use crate::project::Described;

const TIMM_TRAINING: [&str; 2] = ["train", "training"];
const TIMM_VALIDATION: [&str; 5] = ["val", "valid", "validation", "eval", "evaluation"];

#[derive(Clone, PartialEq)]
pub enum Library {
    Torchvision,
    Timm { class_map: Option<Vec<String>> },
}

impl Library {
    pub fn timm(class_map: Option<PathBuf>) -> Described<Self> {
        let file = class_map.map(|path| ConfigFile::read(&path)).transpose()?;
        Ok(Self::Timm { class_map: file.map(|file| file.text.lines().map(|line| line.trim().to_owned()).collect()) })
    }

    pub fn source(&self, field: FieldId, root: &Path) -> Source {
        let Self::Timm { class_map } = self else { return class_folders::torchvision_source(field, root) };

        class_folders::source(field, root, timm_loader(), class_map.clone())
            .on(&[Defect::SkippedSuffix], silent("timm takes only png, jpg and jpeg files, so the class is left out"))
            .on(&[Defect::CorruptImage], harmless("timm draws another sample in its place"))
            .on(&[Defect::StrayFolder], class_folders::shifts_classes())
    }
}

/// The folder that timm reads for a split. Without one it reads the root.
pub fn timm_split(root: &Path, split: &str) -> Option<PathBuf> {
    let synonyms = [&TIMM_TRAINING[..], &TIMM_VALIDATION].into_iter().find(|names| names.contains(&split));
    [split].iter().chain(synonyms.unwrap_or_default()).map(|name| root.join(name)).find(|folder| folder.exists())
}

fn timm_loader() -> Loader {
    let extensions = ["jpg", "jpeg", "png"].map(str::to_owned).to_vec();
    Loader { extensions, class_folder: ClassFolder::Nearest, order: FolderOrder::Natural }
}
