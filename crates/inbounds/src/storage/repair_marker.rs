//! The mark that a repair leaves beside the data until it is whole.

use std::path::{Path, PathBuf};

pub const FOLDER: &str = ".inbounds";

pub fn path(root: &Path) -> PathBuf {
    root.join(FOLDER).join("unfinished")
}

pub fn is_unfinished(root: &Path) -> bool {
    path(root).exists()
}
