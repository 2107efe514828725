//! The one place where folders are listed, with one rule for links and one for hidden files.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs::FileType;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use super::repair_marker;
use crate::finding::{InFile, Problem};
use crate::util::paths;

pub struct Entry<'a> {
    folder: &'a Path,
    pub name: OsString,
    kind: FileType,
}

impl Entry<'_> {
    pub fn path(&self) -> PathBuf {
        paths::tidy(&self.folder.join(&self.name))
    }

    /// What the system or an archiver left behind, and no user put there.
    pub fn is_hidden(&self) -> bool {
        self.name.as_encoded_bytes().starts_with(b".") || self.name == "__MACOSX"
    }

    /// A link counts as what it leads to.
    pub fn is_folder(&self) -> bool {
        self.kind.is_dir() || (self.kind.is_symlink() && self.path().is_dir())
    }

    pub fn is_broken_link(&self) -> bool {
        self.kind.is_symlink() && !self.path().exists()
    }
}

/// A folder's entries, in the file system's order. They come one by one, so a huge folder need not be read whole.
pub fn entries(folder: &Path) -> Result<impl Iterator<Item = Result<Entry<'_>, Problem>>, Problem> {
    let listing = paths::tidy(folder).read_dir().in_file(folder)?;

    Ok(listing.map(move |entry| {
        let entry = entry.in_file(folder)?;
        Ok(Entry { folder, name: entry.file_name(), kind: entry.file_type().in_file(folder)? })
    }))
}

/// The same for a search, to which a folder that cannot be listed is empty.
pub fn readable_entries(folder: &Path) -> impl Iterator<Item = Entry<'_>> {
    entries(folder).into_iter().flatten().flatten()
}

/// The paths of all of a folder's entries, sorted.
pub fn children(folder: &Path) -> Vec<PathBuf> {
    let mut found: Vec<_> = readable_entries(folder).map(|entry| entry.path()).collect();
    found.sort();
    found
}

/// Whether following a link would come round to the folder that holds it.
pub fn leads_back(link: &Path, from: &Path) -> bool {
    if !link.is_symlink() {
        return false;
    }
    match (link.canonicalize(), from.canonicalize()) {
        (Ok(target), Ok(from)) => from.starts_with(target),
        _ => false,
    }
}

/// How much of a folder a walk covers.
#[derive(Clone, Copy)]
pub struct Reach {
    pub subfolders: bool,
    pub hidden: bool,
}

#[derive(Default)]
pub struct Walked {
    /// Relative to the root, in no order.
    pub files: Vec<PathBuf>,
    /// The folders that could not be listed, or are half repaired.
    pub problems: Vec<Problem>,
}

/// The files under `root` whose names are wanted. Each link is followed once, unless it leads back.
pub fn walk(root: &Path, reach: Reach, is_wanted: impl Fn(&Path) -> bool) -> Walked {
    let mut walked = Walked::default();
    let mut followed = FxHashSet::default();
    let mut pending = VecDeque::from([PathBuf::new()]);

    while let Some(inner) = pending.pop_front() {
        let folder = paths::tidy(&root.join(&inner));
        let mut subfolders = Vec::new();

        let listed = each_entry(&folder, |entry| {
            // A repair of the whole folder is marked above it, where the check has looked already.
            if entry.name == repair_marker::FOLDER && !inner.as_os_str().is_empty() {
                walked.problems.extend(repair_marker::problem(&folder));
            }
            if entry.is_hidden() && !reach.hidden {
                return;
            }
            if !entry.kind.is_dir() && is_wanted(entry.name.as_ref()) {
                let is_top = inner.as_os_str().is_empty();
                walked.files.push(if is_top { entry.name.into() } else { inner.join(entry.name) });
                return;
            }
            if !reach.subfolders || !entry.is_folder() {
                return;
            }
            if !entry.kind.is_symlink() || is_new_way(&entry, root, &inner, &mut followed) {
                subfolders.push(inner.join(entry.name));
            }
        });

        walked.problems.extend(listed.err());
        subfolders.sort();
        pending.extend(subfolders);
    }
    walked
}

fn each_entry(folder: &Path, mut visit: impl FnMut(Entry)) -> Result<(), Problem> {
    for entry in entries(folder)? {
        visit(entry?);
    }
    Ok(())
}

/// Whether a link at `inner` leads to none of the folders on the way to it, and has not been followed before.
fn is_new_way(link: &Entry, root: &Path, inner: &Path, followed: &mut FxHashSet<PathBuf>) -> bool {
    let path = link.path();
    if inner.ancestors().any(|above| leads_back(&path, &root.join(above))) {
        return false;
    }

    let Ok(real_folder) = link.folder.canonicalize() else { return false };
    followed.insert(real_folder.join(&link.name))
}

/// Files under a project's folder, nearest first, without wading through environments or datasets.
pub fn nearby_files(root: &Path, depth: usize) -> Vec<PathBuf> {
    const ENTRIES_PER_FOLDER: usize = 400;
    const FOLDERS: usize = 2_000;
    const SKIPPED: [&str; 6] = ["node_modules", "site-packages", "__pycache__", "target", "build", "wandb"];

    let mut files = Vec::new();
    let mut pending = VecDeque::from([(root.to_owned(), 0)]);
    for _ in 0..FOLDERS {
        let Some((folder, level)) = pending.pop_front() else { break };

        let most = if level == 0 { 100 * ENTRIES_PER_FOLDER } else { ENTRIES_PER_FOLDER };
        let mut entries: Vec<_> = readable_entries(&folder).take(most + 1).collect();
        if entries.len() > most {
            continue;
        }
        entries.sort_by(|a, b| a.name.cmp(&b.name));

        for entry in entries {
            if entry.is_hidden() || SKIPPED.iter().any(|skipped| entry.name == *skipped) {
                continue;
            }
            let path = entry.path();
            if path.is_file() {
                files.push(path);
            } else if level < depth && !is_environment(&path) {
                pending.push_back((path, level + 1));
            }
        }
    }
    files
}

pub fn is_environment(folder: &Path) -> bool {
    folder.join("pyvenv.cfg").exists() || folder.join("conda-meta").exists()
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    fn tree(files: &[&str], links: &[(&str, &str)]) -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        for file in files {
            let path = root.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, "").unwrap();
        }
        for (link, target) in links {
            symlink(target, root.path().join(link)).unwrap();
        }
        root
    }

    fn found(root: &Path, hidden: bool) -> Vec<String> {
        let walked = walk(root, Reach { subfolders: true, hidden }, |name| paths::extension(name) == "txt");
        let mut names: Vec<_> = walked.files.iter().map(|file| file.display().to_string()).collect();
        names.sort();
        names
    }

    #[test]
    fn hidden_files_are_left_out_unless_asked_for() {
        let root = tree(&["a.txt", "._a.txt", ".cache/b.txt", "__MACOSX/c.txt", "d.png"], &[]);
        assert_eq!(found(root.path(), false), ["a.txt"]);
        assert_eq!(found(root.path(), true), ["._a.txt", ".cache/b.txt", "__MACOSX/c.txt", "a.txt"]);
    }

    #[test]
    fn links_are_followed_and_circles_end() {
        let links = [("a/to_b", "../b"), ("b/to_a", "../a"), ("a/up", ".."), ("a/nowhere", "gone")];
        let root = tree(&["a/1.txt", "b/2.txt"], &links);
        assert_eq!(found(&root.path().join("a"), false), ["1.txt", "to_b/2.txt"]);
    }
}
