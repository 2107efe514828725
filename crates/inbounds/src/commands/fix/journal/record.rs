//! The journal's format. Every version that a release has written must stay readable.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::finding::{InFile, Problem};
use crate::storage::repair_marker::FOLDER;

pub const VERSION: u32 = 2;
const NAME: &str = "journal.json";

/// Pairs of an old value and a new one, in order.
pub type Map = Vec<(i64, i64)>;

/// Paths in it start from the folder that holds its `.inbounds`.
#[derive(Serialize, Deserialize, Default)]
#[serde(default)]
pub struct Journal {
    pub version: u32,
    /// Microseconds since 1970. It orders repairs with different homes, and tells a repair from a later one that was
    /// given the same number. Version 1 has none.
    pub made: u64,
    /// The config or folder that `fix` was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<StoredPath>,
    /// Where the repair is kept, if this journal only points to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub home: Option<Address>,
    /// The journals that point to this one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sites: Vec<Address>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub maps: Vec<Map>,
    /// The original of each is `originals/<its position here>`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<Entry>,
}

#[derive(Serialize, Deserialize, Clone)]
pub struct Address {
    pub root: StoredPath,
    pub number: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub path: StoredPath,
    /// BLAKE3 hashes. `before` is absent until the original is safe, and an empty hash means no file.
    pub before: Option<String>,
    pub after: Vec<String>,
    /// The positions in `maps` of the renumberings that it went through.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub maps: Vec<usize>,
}

/// JSON has no string for a name that is not UTF-8.
#[derive(Serialize, Deserialize, Clone)]
#[serde(untagged)]
pub enum StoredPath {
    Text(String),
    Raw(OsString),
}

impl StoredPath {
    /// A path within one project is relative, so that a moved or copied project takes its history along.
    /// Both arguments are absolute and have no links.
    pub fn new(root: &Path, path: &Path) -> Self {
        /// Two folders that share no more than `/home` or `/mnt` do not move together.
        const SHARED_AT_LEAST: usize = 3;
        let shared = root.components().zip(path.components()).take_while(|(ours, theirs)| ours == theirs).count();

        let mut stored = path.to_owned();
        if shared >= SHARED_AT_LEAST || path.starts_with(root) {
            let up = root.components().skip(shared).map(|_| Component::ParentDir);
            stored = up.chain(path.components().skip(shared)).collect();
        }
        stored.into_os_string().into_string().map_or_else(Self::Raw, Self::Text)
    }

    pub fn under(&self, root: &Path) -> PathBuf {
        let stored = match self {
            Self::Text(text) => Path::new(text),
            Self::Raw(name) => Path::new(name),
        };

        let mut path = root.to_owned();
        for part in stored.components() {
            if part == Component::ParentDir {
                path.pop();
            } else {
                path.push(part);
            }
        }
        path
    }
}

pub fn repairs_folder(root: &Path) -> PathBuf {
    root.join(FOLDER).join("fixes")
}

pub fn spelled(number: u64) -> String {
    format!("{number:06}")
}

pub fn folder(root: &Path, number: u64) -> PathBuf {
    repairs_folder(root).join(spelled(number))
}

pub fn path(root: &Path, number: u64) -> PathBuf {
    folder(root, number).join(NAME)
}

/// `None` if there is no such journal.
pub fn read(root: &Path, number: u64) -> Result<Option<Journal>, Problem> {
    let path = path(root, number);
    if !path.exists() {
        return Ok(None);
    }

    let bytes = std::fs::read(&path).in_file(&path)?;
    let damaged = |error: serde_json::Error| Problem::new(&path, format!("it is not a journal of fix ({error})"));
    let Versioned { version } = serde_json::from_slice(&bytes).map_err(damaged)?;
    if !(1..=VERSION).contains(&version) {
        let cause = format!("it has version {version}, and this inbounds reads up to {VERSION}; upgrade inbounds");
        return Err(Problem::new(&path, cause));
    }

    let mut journal: Journal = serde_json::from_slice(&bytes).map_err(damaged)?;
    if version == 1 {
        let FirstVersion { mut map } = serde_json::from_slice(&bytes).map_err(damaged)?;
        map.retain(|(old, new)| old != new);
        map.sort_unstable();
        map.dedup();
        journal.maps = vec![map];
        journal.files.iter_mut().for_each(|entry| entry.maps = vec![0]);
    }
    Ok(Some(journal))
}

#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

/// Version 1 had one map, from `--map`, for all of its files.
#[derive(Deserialize)]
struct FirstVersion {
    map: Map,
}
