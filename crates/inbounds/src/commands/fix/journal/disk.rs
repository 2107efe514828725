//! What the journal needs from the file system.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::finding::{InFile, Problem};
use crate::util::parallel;

/// A file's BLAKE3 hash, or nothing if there is no file.
pub fn hash(path: &Path) -> Result<String, Problem> {
    if !path.exists() {
        return Ok(String::new());
    }

    let mut hasher = blake3::Hasher::new();
    hasher.update_reader(crate::storage::input::open_regular(path)?.0).in_file(path)?;
    Ok(hasher.finalize().to_string())
}

/// A file's new content waits beside it, because only a rename within one file system is atomic.
pub fn staged(path: &Path) -> PathBuf {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    path.with_file_name(format!(".{}.inbounds", &blake3::hash(name).to_hex()[..16]))
}

pub fn unless_absent(removed: io::Result<()>) -> io::Result<()> {
    match removed {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other,
    }
}

pub fn is_refused(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem)
}

pub fn read_only(path: &Path) -> Problem {
    Problem::new(path, "it is read-only; --output DIR writes repaired copies")
}

#[cfg(unix)]
pub fn is_hard_linked(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| std::os::unix::fs::MetadataExt::nlink(&metadata) > 1)
}

/// The count of links cannot be read here.
#[cfg(not(unix))]
pub fn is_hard_linked(_: &Path) -> bool {
    false
}

#[cfg(unix)]
pub fn is_writable(folder: &Path) -> bool {
    rustix::fs::access(folder, rustix::fs::Access::WRITE_OK).is_ok()
}

/// There is no telling here, short of trying.
#[cfg(not(unix))]
pub fn is_writable(_: &Path) -> bool {
    true
}

pub fn flush(path: &Path) -> io::Result<()> {
    File::options().read(true).write(cfg!(windows)).open(path)?.sync_all()
}

/// Flushes these files and folders, and no others: on a shared machine, flushing everything stalls every job.
pub fn make_durable(paths: impl IntoIterator<Item = PathBuf>) -> Result<(), Problem> {
    /// A file system commits the flushes that wait together in one go.
    const AT_ONCE: usize = 32;
    let paths = Vec::from_iter(BTreeSet::from_iter(paths));
    let next = AtomicUsize::new(0);

    let outcomes = parallel::on_threads(AT_ONCE.min(paths.len().div_ceil(4)), || {
        while let Some(path) = paths.get(next.fetch_add(1, Ordering::Relaxed)) {
            let flushed = flush(path);
            // Some file systems cannot flush a folder.
            if flushed.is_err() && path.is_file() {
                return flushed.in_file(path);
            }
        }
        Ok(())
    });
    outcomes.into_iter().collect()
}
