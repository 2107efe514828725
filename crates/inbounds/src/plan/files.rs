//! Which files hold the labels. These types travel to other machines.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Defect;

pub const IMAGE_SUFFIXES: [&str; 15] = [
    ".avif", ".bmp", ".dng", ".heic", ".heif", ".jp2", ".jpeg", ".jpg", ".mpo", ".pgm", ".png", ".ppm", ".tif",
    ".tiff", ".webp",
];
pub const ARROW_SUFFIXES: [&str; 4] = [".arrow", ".arrows", ".feather", ".ipc"];
pub const PARQUET_SUFFIXES: [&str; 2] = [".parquet", ".pq"];
pub const MASK_SUFFIXES: [&str; 9] = [".png", ".tif", ".tiff", ".nii", ".nii.gz", ".bmp", ".gif", ".jpg", ".jpeg"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Walk {
    pub folder: PathBuf,
    /// How the files' own names start.
    pub prefix: String,
    pub suffixes: Vec<String>,
    pub any_case: bool,
    pub recursive: bool,
}

impl Walk {
    pub fn deep(folder: &Path, suffixes: &[&str]) -> Self {
        let suffixes = suffixes.iter().map(|suffix| (*suffix).to_owned()).collect();
        Self { folder: folder.to_owned(), prefix: String::new(), suffixes, any_case: true, recursive: true }
    }

    pub fn flat(folder: &Path, suffixes: &[&str]) -> Self {
        Self { recursive: false, ..Self::deep(folder, suffixes) }
    }

    pub fn exact_case(self) -> Self {
        Self { any_case: false, ..self }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Files {
    One(PathBuf),
    Each(Walk),
    /// The label file of each image. If there are no images at all, every file in `labels`.
    Paired(Pairing),
    /// One instance map in `folder` for each annotated image of a COCO file.
    Instances {
        coco: PathBuf,
        folder: PathBuf,
    },
    /// The folders themselves are the labels.
    ClassFolders(ClassFolders),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClassFolders {
    pub root: PathBuf,
    pub loader: Loader,
    /// Names by index, shared by every split. Without it each split is numbered on its own.
    pub class_map: Option<Vec<String>>,
}

/// How a loader turns folders into classes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Loader {
    /// Those of the files that it takes for images, in lower case and without a dot.
    pub extensions: Vec<String>,
    pub class_folder: ClassFolder,
    pub order: FolderOrder,
}

/// Which folder names an image's class.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum ClassFolder {
    /// The one directly under the root. Each of those is a class, even without images.
    Topmost,
    /// The one that directly holds the image.
    Nearest,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum FolderOrder {
    CodePoint,
    /// Runs of digits by value, and the rest without case.
    Natural,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pairing {
    pub images: Walk,
    pub labels: Walk,
    /// A text file that names the images, in place of a walk.
    pub list: Option<ImageList>,
    pub orphans: Orphans,
    /// What to report for an image whose label file is absent.
    pub missing: Defect,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ImageList {
    /// Names without a suffix, under the two folders.
    Stems(PathBuf),
    /// Paths of images, whose labels are found by changing `images` to `labels`.
    Paths {
        file: PathBuf,
        /// Starts of paths, each with the folder to read in its place.
        moved: Vec<(PathBuf, PathBuf)>,
    },
}

/// Whether label files without an image are read.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Orphans {
    Unread,
    Read,
    /// Only when the two folders hold equally many files, which the loader then pairs by order.
    ReadIfEqual,
}

impl Files {
    pub fn paired(images: Walk, labels: Walk, missing: Defect) -> Self {
        Self::Paired(Pairing { images, labels, list: None, orphans: Orphans::Unread, missing })
    }

    /// The file or folder that stands for these files in a message.
    pub fn path(&self) -> &Path {
        match self {
            Self::ClassFolders(folders) => &folders.root,
            Self::One(path) | Self::Instances { folder: path, .. } => path,
            Self::Paired(Pairing { list: Some(ImageList::Paths { file, .. }), .. }) => file,
            Self::Each(walk) | Self::Paired(Pairing { labels: walk, .. }) => &walk.folder,
        }
    }

    /// The file whose type and columns stand for the rest.
    pub fn first(&self) -> Option<PathBuf> {
        match self {
            Self::Each(walk) => walk.names().0.first().map(|name| walk.folder.join(name)),
            other => Some(other.path().to_owned()),
        }
    }
}
