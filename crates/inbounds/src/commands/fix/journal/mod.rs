//! Makes a repair all or nothing, and reversible.
//!
//! `.inbounds/fixes/N/` holds a repair's journal and originals. `.inbounds/unfinished` names the repair that is being
//! made or undone. While it exists, the only way forward is to roll that repair back, and removing it is the commit.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::rewrite::{Changes, Job};
use crate::finding::{InFile, Problem};
use crate::storage::list;
use crate::storage::repair_marker::{self, FOLDER};
use crate::util::paths;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize, Default)]
struct Journal {
    version: u32,
    map: Vec<(i64, i64)>,
    /// The original of each is `originals/<its position here>`.
    files: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    /// Relative to the folder that holds `.inbounds`, where it lies under it.
    path: PathBuf,
    /// BLAKE3 hashes. `before` is absent until the original is safe, and an empty hash means no file.
    before: Option<String>,
    after: Vec<String>,
}

pub struct Store {
    root: PathBuf,
    _lock: File,
    /// Called before each change to the disk, so that a test can fail there.
    step: Box<dyn FnMut() -> io::Result<()>>,
}

/// Whether a repair that is still in place applied this same map to any of these files.
pub fn has_applied<'a>(
    root: &Path,
    map: &[(i64, i64)],
    files: impl Iterator<Item = &'a Path>,
) -> Result<bool, Problem> {
    let (files, real_root): (std::collections::HashSet<_>, _) = (files.collect(), root.canonicalize().in_file(root)?);
    for folder in repairs(root) {
        let journal = read_journal(&folder)?;
        let same_map = journal.map.len() == map.len() && map.iter().all(|pair| journal.map.contains(pair));
        for entry in
            journal.files.iter().filter(|entry| same_map && files.contains(real_root.join(&entry.path).as_path()))
        {
            if entry.before.is_some() && entry.before != Some(hash(&real_root.join(&entry.path))?) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// The folders of past repairs, oldest first.
fn repairs(root: &Path) -> Vec<PathBuf> {
    list::children(&root.join(FOLDER).join("fixes"))
        .into_iter()
        .filter(|folder| folder.join("journal.json").exists())
        .collect()
}

fn read_journal(folder: &Path) -> Result<Journal, Problem> {
    let path = folder.join("journal.json");
    let value: serde_json::Value =
        serde_json::from_slice(&fs::read(&path).in_file(&path)?).map_err(|error| Problem::new(&path, error))?;
    if value["version"] != VERSION {
        return Err(Problem::new(
            &path,
            format!("it has version {}, and this inbounds reads version {VERSION}; upgrade inbounds", value["version"]),
        ));
    }
    serde_json::from_value(value).map_err(|error| Problem::new(&path, error))
}

fn hash(path: &Path) -> Result<String, Problem> {
    match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        file => Ok(blake3::Hasher::new().update_reader(file.in_file(path)?).in_file(path)?.finalize().to_string()),
    }
}

/// A file's new content waits beside it, because only a rename within one file system is atomic.
fn staged(path: &Path) -> PathBuf {
    path.with_file_name(format!(
        ".{}.inbounds",
        &blake3::hash(
            path.as_os_str().as_encoded_bytes().rsplit(|byte| b"/\\".contains(byte)).next().unwrap_or_default()
        )
        .to_hex()[..16]
    ))
}

fn unless_absent(removed: io::Result<()>) -> io::Result<()> {
    removed.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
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

/// Makes files and folders durable. For many, one flush of everything is far quicker than one each.
fn make_durable(paths: &[PathBuf]) -> Result<(), Problem> {
    #[cfg(unix)]
    if paths.len() > 200 {
        rustix::fs::sync();
        return Ok(());
    }
    for path in paths.iter().filter(|path| path.exists() && (cfg!(unix) || path.is_file())) {
        let synced = File::options().read(true).write(cfg!(windows)).open(path).and_then(|file| file.sync_all());
        // Some network file systems cannot sync a folder.
        if path.is_file() {
            synced.in_file(path)?;
        }
    }
    Ok(())
}

impl Store {
    pub fn lock(root: &Path) -> Result<Self, Problem> {
        let folder = root.join(FOLDER);
        fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join(".gitignore"), "*\n")).in_file(&folder)?;
        let lock = File::create(folder.join("lock")).in_file(&folder)?;
        lock.try_lock().map_err(|error| match error {
            fs::TryLockError::WouldBlock => Problem::new(&folder, "another fix is running here"),
            fs::TryLockError::Error(error) => Problem::io(&folder, &error),
        })?;
        Ok(Self { root: root.canonicalize().in_file(root)?, _lock: lock, step: Box::new(|| Ok(())) })
    }

    fn change(&mut self, path: &Path, make: impl FnOnce() -> io::Result<()>) -> Result<(), Problem> {
        (self.step)().and_then(|()| make()).in_file(path)
    }

    fn write_whole(&mut self, path: &Path, bytes: &[u8]) -> Result<(), Problem> {
        let part = path.with_extension("part");
        self.change(path, || {
            File::create(&part).and_then(|mut file| file.write_all(bytes).and_then(|()| file.sync_all()))
        })?;
        self.change(path, || fs::rename(&part, path))?;
        make_durable(&[paths::folder_of(path)])
    }

    fn marker(&self) -> PathBuf {
        repair_marker::path(&self.root)
    }

    /// Runs `work`, and keeps its changes only if it succeeds.
    pub fn transaction<T>(
        &mut self,
        map: &[(i64, i64)],
        work: impl FnOnce(&mut Transaction) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        let fixes = self.root.join(FOLDER).join("fixes");
        let name = format!(
            "{:06}",
            list::children(&fixes)
                .iter()
                .filter_map(|folder| paths::name(folder).parse::<u64>().ok())
                .max()
                .unwrap_or(0)
                + 1
        );
        let (marker, folder) = (self.marker(), fixes.join(&name));
        let outcome = self.write_whole(&marker, name.as_bytes()).and_then(|()| {
            self.change(&folder, || fs::create_dir_all(folder.join("originals")))?;
            let result = work(&mut Transaction {
                store: self,
                folder,
                journal: Journal { version: VERSION, map: map.to_vec(), files: Vec::new() },
            })?;
            self.change(&marker, || fs::remove_file(&marker)).map(|()| result)
        });
        outcome.map_err(|problem| match self.recover() {
            Ok(_) => Problem { cause: format!("{}; nothing was changed", problem.cause), ..problem },
            Err(other) => Problem {
                cause: format!("{}; rolling back failed too ({other}), and the next fix will try again", problem.cause),
                ..problem
            },
        })
    }

    /// Rolls back an unfinished repair, and says how many files that restored.
    pub fn recover(&mut self) -> Result<Option<u64>, Problem> {
        let marker = self.marker();
        if !marker.exists() {
            return Ok(None);
        }
        let number: u64 = fs::read_to_string(&marker)
            .in_file(&marker)?
            .parse()
            .map_err(|_| Problem::new(&marker, "it does not name a repair"))?;
        let folder = self.root.join(FOLDER).join(format!("fixes/{number:06}"));
        let journal = if folder.join("journal.json").exists() { read_journal(&folder)? } else { Journal::default() };
        let changed = self.changed(&journal, &folder)?;
        for path in journal
            .files
            .iter()
            .map(|entry| staged(&self.root.join(&entry.path)))
            .filter(|path| path.exists())
            .collect::<Vec<_>>()
        {
            self.change(&path, || fs::remove_file(&path))?;
        }
        for (original, path) in &changed {
            // A rename needs no free space. Across file systems there must be a copy first.
            let copied = |_| {
                fs::copy(original, staged(path))
                    .and_then(|_| File::options().read(true).write(cfg!(windows)).open(staged(path))?.sync_all())
                    .and_then(|()| fs::rename(staged(path), path))
            };
            self.change(path, || fs::rename(original, path).or_else(copied))?;
        }
        make_durable(&changed.iter().map(|(_, path)| paths::folder_of(path)).collect::<Vec<_>>())?;
        self.change(&folder, || unless_absent(fs::remove_file(folder.join("journal.json"))))?;
        self.change(&folder, || unless_absent(fs::remove_dir_all(&folder)))?;
        self.change(&marker, || fs::remove_file(&marker))?;
        Ok(Some(changed.len() as u64))
    }

    /// The originals that must go back, with their places. Refuses if that would overwrite anyone's work.
    fn changed(&self, journal: &Journal, folder: &Path) -> Result<Vec<(PathBuf, PathBuf)>, Problem> {
        let mut changed = Vec::new();
        for (position, entry) in journal.files.iter().enumerate() {
            let Some(before) = &entry.before else { continue };
            let (path, original) = (self.root.join(&entry.path), folder.join("originals").join(position.to_string()));
            let now = hash(&path)?;
            // A cache that was removed may have been made again since.
            if now != *before && !entry.after.contains(&now) && entry.after != [""] {
                return Err(Problem::new(
                    &path,
                    format!(
                        "it was edited after the fix, so nothing was restored; its original is {}",
                        paths::shown(&original)
                    ),
                ));
            }
            if now != *before {
                if hash(&original)? != *before {
                    return Err(Problem::new(
                        &original,
                        "this saved original is missing or damaged, so nothing was restored",
                    ));
                }
                changed.push((original, path));
            }
        }
        Ok(changed)
    }

    pub fn undo(&mut self) -> Result<Option<u64>, Problem> {
        let Some(latest) = repairs(&self.root).pop() else { return Ok(None) };
        self.changed(&read_journal(&latest)?, &latest)?;
        self.write_whole(&self.marker(), paths::name(&latest).as_bytes())?;
        self.recover()
    }
}

pub struct Transaction<'a> {
    store: &'a mut Store,
    folder: PathBuf,
    journal: Journal,
}

impl Transaction<'_> {
    fn save(&mut self) -> Result<(), Problem> {
        let path = self.folder.join("journal.json");
        self.store.write_whole(&path, &serde_json::to_vec(&self.journal).map_err(|error| Problem::new(&path, error))?)
    }

    /// Stores a file beside the journal.
    pub fn keep(&mut self, name: &str, text: &str) -> Result<PathBuf, Problem> {
        let path = self.folder.join(name);
        self.store.write_whole(&path, text.as_bytes()).map(|()| path)
    }

    /// Stages every file and saves its original, and only then puts the first one in place.
    pub fn replace(&mut self, jobs: &[Job]) -> Result<Vec<Changes>, Problem> {
        let mut known: indexmap::IndexSet<_> = self.journal.files.iter().map(|entry| entry.path.clone()).collect();
        let positions: Vec<_> = jobs
            .iter()
            .map(|job| known.insert_full(job.path.strip_prefix(&self.store.root).unwrap_or(&job.path).to_owned()).0)
            .collect();
        self.journal.files.extend(known.into_iter().skip(self.journal.files.len()).map(|path| Entry {
            path,
            before: None,
            after: Vec::new(),
        }));
        self.save()?;
        let (mut all, mut ready, mut written) = (Vec::new(), Vec::new(), vec![self.folder.join("originals")]);
        for (job, position) in jobs.iter().zip(positions) {
            let seen = job.path.metadata().in_file(&job.shown)?;
            let changes = self.stage(job, &seen)?;
            if changes.count > 0 {
                let original = self.folder.join("originals").join(position.to_string());
                if self.journal.files[position].before.is_none() {
                    // A link is instant, but safe only if no other name could later change the content.
                    let link = || {
                        if changes.is_hard_linked || cfg!(not(unix)) {
                            Err(io::ErrorKind::Unsupported.into())
                        } else {
                            fs::hard_link(&job.path, &original)
                        }
                    };
                    self.store.change(&original, || link().or_else(|_| fs::copy(&job.path, &original).map(drop)))?;
                    self.journal.files[position].before = Some(hash(&original)?);
                }
                self.journal.files[position].after.push(hash(&staged(&job.path))?);
                written.extend([original, staged(&job.path)]);
                ready.push((job, seen));
            }
            all.push(changes);
        }
        super::rewrite::quote_originals(&mut all);
        make_durable(&written)?;
        for (job, seen) in &ready {
            if !job
                .path
                .metadata()
                .is_ok_and(|now| (now.len(), now.modified().ok()) == (seen.len(), seen.modified().ok()))
            {
                return Err(Problem::new(&job.shown, "it changed while it was being repaired"));
            }
        }
        self.save()?;
        for (job, _) in &ready {
            self.store.change(&job.shown, || {
                if job.removes { fs::remove_file(&job.path) } else { fs::rename(staged(&job.path), &job.path) }
            })?;
        }
        make_durable(&ready.iter().map(|(job, _)| paths::folder_of(&job.path)).collect::<Vec<_>>()).map(|()| all)
    }

    fn stage(&mut self, job: &Job, seen: &fs::Metadata) -> Result<Changes, Problem> {
        let read_only = || Problem::new(&job.shown, "it is read-only; --output DIR writes repaired copies");
        let path = staged(&job.path);
        (self.store.step)().in_file(&job.shown)?;
        let created = unless_absent(fs::remove_file(&path)).and_then(|()| File::create_new(&path));
        let file = created.map_err(|error| {
            if matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem) {
                read_only()
            } else {
                Problem::io(&job.shown, &error)
            }
        })?;
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            // Only root may keep another user's ownership, so the group alone is the second try.
            let _ =
                fchown(&file, Some(seen.uid()), Some(seen.gid())).or_else(|_| fchown(&file, None, Some(seen.gid())));
        }
        file.set_permissions(seen.permissions()).in_file(&job.shown)?;
        let mut out = BufWriter::with_capacity(1 << 16, file);
        let changes = job.write(&mut out)?;
        out.flush().in_file(&job.shown)?;
        drop(out);
        if changes.count == 0 || job.removes {
            fs::remove_file(&path).in_file(&job.shown)?;
        }
        if changes.count > 0 && seen.permissions().readonly() { Err(read_only()) } else { Ok(changes) }
    }
}

#[cfg(test)]
mod tests;
