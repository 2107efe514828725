//! Makes a repair, keeping all that is needed to take it back.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File, Metadata};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::disk::{hash, is_refused, make_durable, read_only, staged, unless_absent};
use super::history::{self, History};
use super::record::{self, Address, Entry, Journal, StoredPath, VERSION};
use super::store::Store;
use crate::commands::fix::job::{Changes, Job, quote_originals};
use crate::finding::{InFile, Problem};
use crate::storage::repair_marker;
use crate::util::paths;

pub struct Transaction<'a> {
    store: &'a mut Store,
    home: PathBuf,
    number: u64,
    journal: Journal,
    /// The sites other than the home.
    sites: Vec<PathBuf>,
    /// Each file's position in the journal.
    positions: HashMap<PathBuf, usize>,
}

fn next_number(site: &Path) -> u64 {
    history::numbers(site).last().map_or(1, |last| last.saturating_add(1))
}

impl Store {
    /// Runs `work`, and keeps its changes only if it succeeds. The sites are locked, and the first is the home.
    pub fn transaction<T>(
        &mut self,
        sites: &[PathBuf],
        subject: Option<&Path>,
        work: impl FnOnce(&mut Transaction) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        // Machines that share data need not share a clock.
        let latest = History::of(&repair_marker::folders_above(sites))?.latest_time();
        let now = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_micros() as u64);

        let home = sites[0].clone();
        let journal = Journal {
            version: VERSION,
            made: now.max(latest.saturating_add(1)),
            subject: subject.map(|subject| StoredPath::new(&home, subject)),
            ..Journal::default()
        };
        let number = next_number(&home);
        let mut transaction =
            Transaction { store: self, home, number, journal, sites: Vec::new(), positions: HashMap::new() };

        let problem = match transaction.run(sites, work) {
            Ok(result) => return Ok(result),
            Err(problem) => problem,
        };
        let cause = match self.recover(&BTreeSet::from_iter(sites.iter().cloned())) {
            Ok(_) => format!("{}; nothing was changed", problem.cause),
            Err(other) => {
                format!("{}; rolling back failed too ({other}), and the next fix will try again", problem.cause)
            }
        };
        Err(Problem { cause, ..problem })
    }
}

impl Transaction<'_> {
    fn run<T>(&mut self, sites: &[PathBuf], work: impl FnOnce(&mut Self) -> Result<T, Problem>) -> Result<T, Problem> {
        self.store.mark(&self.home, self.number)?;
        let folder = self.folder();
        self.store.change(&folder, || fs::create_dir_all(folder.join("originals")))?;
        make_durable(folder.ancestors().take(4).map(Path::to_owned))?;
        self.reach(sites)?;

        let result = work(self)?;

        for site in &self.sites {
            self.store.unmark(site)?;
        }
        self.store.unmark(&self.home)?;
        Ok(result)
    }

    fn folder(&self) -> PathBuf {
        record::folder(&self.home, self.number)
    }

    fn save(&mut self) -> Result<(), Problem> {
        self.store.write_journal(&self.home, self.number, &self.journal)
    }

    /// Marks the repair as unfinished at each of these sites too, and points their histories to it.
    pub fn reach(&mut self, sites: &[PathBuf]) -> Result<(), Problem> {
        for site in sites {
            if *site == self.home || self.sites.contains(site) {
                continue;
            }
            self.store.lock(site)?;
            if repair_marker::is_unfinished(site) {
                return Err(Problem::new(site, "an interrupted fix must first be rolled back here, with --undo"));
            }

            let number = next_number(site);
            self.journal.sites.push(Address { root: StoredPath::new(&self.home, site), number });
            self.sites.push(site.clone());
            self.save()?;

            let home = Address { root: StoredPath::new(site, &self.home), number: self.number };
            let pointer = Journal { version: VERSION, made: self.journal.made, home: Some(home), ..Journal::default() };
            let folder = record::folder(site, number);
            self.store.change(&folder, || fs::create_dir_all(&folder))?;
            self.store.write_journal(site, number, &pointer)?;
            self.store.mark(site, number)?;
        }
        Ok(())
    }

    /// Stores a file beside the journal.
    pub fn keep(&mut self, name: &str, text: &str) -> Result<PathBuf, Problem> {
        let path = self.folder().join(name);
        self.store.write_whole(&path, text.as_bytes())?;
        Ok(path)
    }

    /// Stages every file and saves its original, and only then puts the first one in place.
    pub fn replace(&mut self, jobs: &[Job]) -> Result<Vec<Changes>, Problem> {
        let folders = repair_marker::folders_above(jobs.iter().map(|job| paths::folder_of(&job.path)));
        self.store.require_alone(&folders)?;

        // The journal names the files first, so that a rollback finds whatever was staged.
        let positions: Vec<_> = jobs.iter().map(|job| self.enter(job)).collect();
        self.save()?;

        let (mut all, mut ready, mut written) = (Vec::new(), Vec::new(), vec![self.folder().join("originals")]);
        for (job, position) in jobs.iter().zip(positions) {
            let seen = job.path.metadata().in_file(&job.shown)?;
            let changes = self.stage(job, &seen)?;
            if changes.count > 0 {
                written.extend([self.save_original(job, position, &changes)?, staged(&job.path)]);
                self.journal.files[position].after.push(hash(&staged(&job.path))?);
                ready.push((job, seen));
            }
            all.push(changes);
        }
        quote_originals(&mut all);
        make_durable(written)?;

        if let Some((job, _)) = ready.iter().find(|(job, seen)| !is_unchanged(&job.path, seen)) {
            return Err(Problem::new(&job.shown, "it changed while it was being repaired"));
        }
        self.save()?;

        for (job, _) in &ready {
            self.store.change(&job.shown, || {
                if job.removes { fs::remove_file(&job.path) } else { fs::rename(staged(&job.path), &job.path) }
            })?;
        }
        make_durable(ready.iter().map(|(job, _)| paths::folder_of(&job.path)))?;
        Ok(all)
    }

    /// Notes a file and its renumbering in the journal, and gives its position there.
    fn enter(&mut self, job: &Job) -> usize {
        let Journal { files, maps, .. } = &mut self.journal;
        let position = *self.positions.entry(job.path.clone()).or_insert_with(|| {
            let path = StoredPath::new(&self.home, &job.path);
            files.push(Entry { path, before: None, after: Vec::new(), maps: Vec::new() });
            files.len() - 1
        });

        for map in job.renumberings().map(|renumber| renumber.pairs()).filter(|map| !map.is_empty()) {
            let known = maps.iter().position(|known| *known == map).unwrap_or_else(|| {
                maps.push(map);
                maps.len() - 1
            });
            files[position].maps.push(known);
        }
        position
    }

    fn save_original(&mut self, job: &Job, position: usize, changes: &Changes) -> Result<PathBuf, Problem> {
        let original = self.folder().join("originals").join(position.to_string());
        if self.journal.files[position].before.is_some() {
            return Ok(original);
        }

        // A link is instant, but safe only if no other name could later change the content.
        let may_link = cfg!(unix) && !changes.is_hard_linked;
        self.store.change(&original, || {
            if may_link && fs::hard_link(&job.path, &original).is_ok() {
                return Ok(());
            }
            fs::copy(&job.path, &original).map(drop)
        })?;

        self.journal.files[position].before = Some(hash(&original)?);
        Ok(original)
    }

    fn stage(&mut self, job: &Job, seen: &Metadata) -> Result<Changes, Problem> {
        let path = staged(&job.path);
        (self.store.step)().in_file(&job.shown)?;
        let file = match unless_absent(fs::remove_file(&path)).and_then(|()| File::create_new(&path)) {
            Ok(file) => file,
            Err(error) if is_refused(&error) => return Err(read_only(&job.shown)),
            Err(error) => return Err(Problem::io(&job.shown, &error)),
        };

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
        if changes.count > 0 && seen.permissions().readonly() {
            return Err(read_only(&job.shown));
        }
        Ok(changes)
    }
}

fn is_unchanged(path: &Path, seen: &Metadata) -> bool {
    path.metadata().is_ok_and(|now| now.len() == seen.len() && now.modified().ok() == seen.modified().ok())
}
