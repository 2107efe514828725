//! `--output`: repaired copies in a folder of their own.

use std::fs::{self, File};
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Component, Path, PathBuf};

use super::job::{Changes, Job};
use super::mapping;
use super::proposal::Proposal;
use crate::finding::{InFile, Problem};
use crate::storage::input::open_regular;
use crate::util::paths;

#[derive(Default)]
pub struct Copies {
    /// One for each file that was written.
    pub changes: Vec<Changes>,
    pub mapping: Option<PathBuf>,
    /// The folders and files that did not exist before, in the order in which they were made.
    created: Vec<PathBuf>,
}

/// Writes every file of the repaired sources, so that the copy is whole. A failure leaves none behind.
pub fn write(proposal: &Proposal, folder: &Path) -> Result<Copies, Problem> {
    let existing = paths::absolute(folder).ancestors().find_map(|above| above.canonicalize().ok()).unwrap_or_default();
    if let Some(job) = proposal.jobs.iter().find(|job| job.changes_labels() && existing.starts_with(&job.collection)) {
        let labels = paths::shown(&job.collection);
        return Err(Problem::new(
            folder,
            format!("the copies would be read as more labels of {labels}; choose a folder outside it"),
        ));
    }

    let mut copies = Copies::default();
    let Err(problem) = copies.fill(proposal, folder) else { return Ok(copies) };

    for path in copies.created.iter().rev() {
        // The problem in hand says more than a failure to tidy up would.
        let _ = fs::remove_file(path).or_else(|_| fs::remove_dir(path));
    }
    Err(Problem { cause: format!("{}; nothing was written", problem.cause), ..problem })
}

impl Copies {
    fn fill(&mut self, proposal: &Proposal, folder: &Path) -> Result<(), Problem> {
        for job in proposal.jobs.iter().filter(|job| !job.removes) {
            let changes = self.copy(job, folder)?;
            self.changes.push(changes);
        }

        if let Some(text) = proposal.mapping.csv() {
            let path = folder.join(mapping::NAME);
            self.create(&path)?.write_all(text.as_bytes()).in_file(&path)?;
            self.mapping = Some(path);
        }
        Ok(())
    }

    fn copy(&mut self, job: &Job, folder: &Path) -> Result<Changes, Problem> {
        let mut path = folder.to_owned();
        path.extend(paths::relative(&job.shown).components().filter(|part| matches!(part, Component::Normal(_))));

        let mut out = BufWriter::new(self.create(&path)?);
        let changes = job.write(&mut out)?;
        if changes.count == 0 {
            out.rewind().and_then(|()| out.get_ref().set_len(0)).in_file(&path)?;
            io::copy(&mut open_regular(&job.path)?.0, &mut out).in_file(&path)?;
        }

        out.flush().in_file(&path)?;
        Ok(changes)
    }

    fn create(&mut self, path: &Path) -> Result<File, Problem> {
        let folder = paths::folder_of(path);
        let mut absent: Vec<_> = folder.ancestors().take_while(|above| !paths::tidy(above).is_dir()).collect();

        while let Some(folder) = absent.pop() {
            if folder.symlink_metadata().is_ok() {
                return Err(Problem::new(folder, "it is not a folder, and --output needs one there"));
            }
            fs::create_dir(folder).in_file(folder)?;
            self.created.push(folder.to_owned());
        }

        match File::create_new(path) {
            Ok(file) => {
                self.created.push(path.to_owned());
                Ok(file)
            }
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                Err(Problem::new(path, "it exists already, and --output overwrites no file, so name an empty folder"))
            }
            Err(error) => Err(Problem::io(path, &error)),
        }
    }
}
