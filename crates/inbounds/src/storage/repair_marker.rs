//! The mark that a repair leaves beside the data until it is whole.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::finding::Problem;
use crate::util::{paths, words};

pub const FOLDER: &str = ".inbounds";

pub fn path(root: &Path) -> PathBuf {
    root.join(FOLDER).join("unfinished")
}

pub fn is_unfinished(root: &Path) -> bool {
    path(root).exists()
}

/// For a reader that comes upon a folder with an unfinished repair.
pub fn problem(root: &Path) -> Option<Problem> {
    let cause = format!("a fix there is running or was interrupted; roll it back: {}", undo_command(root));
    is_unfinished(root).then(|| Problem::new(root, cause))
}

pub fn undo_command(root: &Path) -> String {
    words::command(["inbounds", "fix", "--undo", &paths::shown(root)])
}

/// Every folder that could hold the mark for one of these paths: those above it as written, and above what it leads to.
pub fn folders_above<P: AsRef<Path>>(paths: impl IntoIterator<Item = P>) -> BTreeSet<PathBuf> {
    let (mut seen, mut folders) = (BTreeSet::new(), BTreeSet::new());

    for path in paths {
        for written in paths::absolute(path.as_ref()).ancestors() {
            if !seen.insert(written.to_owned()) {
                break;
            }
            if let Ok(real) = written.canonicalize() {
                folders.extend(real.ancestors().map(Path::to_owned));
            }
        }
    }
    folders
}

/// The innermost folder with an unfinished repair that may concern these paths or the working directory.
pub fn unfinished_above<'a>(paths: impl IntoIterator<Item = &'a Path>) -> Option<PathBuf> {
    let folders = folders_above(paths.into_iter().chain([Path::new(".")]));
    folders.into_iter().rfind(|folder| is_unfinished(folder))
}
