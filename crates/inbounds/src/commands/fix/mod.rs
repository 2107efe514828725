//! Repairs what `check` finds: chooses remedies, splices bytes, and keeps a journal that undoes it all.

mod choose;
mod journal;
mod masks;
mod rewrite;
mod splice;

use std::io::{BufWriter, Write};
use std::path::{Component, Path, PathBuf};

use indicatif::ProgressBar;

use self::choose::Round;
pub use self::choose::{Choice, Renumbered};
use self::journal::Store;
pub use self::rewrite::{Changes, FILES_QUOTED};
use self::rewrite::{Job, quote_originals};
use crate::commands::check::{self, Checked};
use crate::finding::{InFile, Problem, Report, Strategy};
use crate::formats::mask;
use crate::project::request::Request;
use crate::scan::Scanner;
use crate::storage::repair_marker;
use crate::util::paths;

/// One repair can uncover another, as when a corrected class name needs a larger head.
const ROUNDS: usize = 4;

pub struct Options {
    pub map: Vec<(i64, i64)>,
    pub strategy: Option<Strategy>,
    pub mode: Mode,
}

#[derive(PartialEq)]
pub enum Mode {
    Preview,
    Apply,
    CopyTo(PathBuf),
    Undo,
}

pub struct Fixed {
    /// How many files were restored first, because an earlier repair had been interrupted.
    pub rolled_back: Option<u64>,
    pub end: Result<End, Problem>,
}

pub enum End {
    /// Rolling back was all that `--undo` had to do.
    RolledBack,
    Restored(u64),
    Repaired(Box<Repaired>),
}

pub struct Repaired {
    pub rounds: Vec<(Choice, Vec<Changes>)>,
    pub written: Written,
    /// What `check` says of the user's own files now.
    pub report: Report,
}

pub enum Written {
    NothingToDo,
    MapWasApplied,
    Previewed,
    Copies { folder: PathBuf, files: u64 },
    InPlace { mapping: Option<PathBuf> },
}

impl End {
    pub fn report(&self) -> Option<&Report> {
        match self {
            Self::Repaired(repaired) => Some(&repaired.report),
            Self::RolledBack | Self::Restored(_) => None,
        }
    }
}

pub fn fix(request: &Request, options: &Options, progress: &ProgressBar) -> Fixed {
    let mut rolled_back = None;
    let end = carry_out(request, options, &check::scanner(request, progress), &mut rolled_back);
    Fixed { rolled_back, end }
}

fn carry_out(
    request: &Request,
    options: &Options,
    scanner: &Scanner,
    rolled_back: &mut Option<u64>,
) -> Result<End, Problem> {
    let here = Path::new(".");
    let may_undo = options.mode == Mode::Undo && here.join(repair_marker::FOLDER).exists();

    // The lock covers the check too, or two fixes could both decide to shift.
    let mut store = None;
    if options.mode == Mode::Apply || may_undo || repair_marker::is_unfinished(here) {
        *rolled_back = store.insert(Store::lock(here)?).recover()?;
    }

    if options.mode != Mode::Undo {
        let repaired = repair(request, options, scanner, store.as_mut())?;
        return Ok(End::Repaired(Box::new(repaired)));
    }
    if rolled_back.is_some() {
        return Ok(End::RolledBack);
    }
    if let Some(store) = &mut store
        && let Some(restored) = store.undo()?
    {
        return Ok(End::Restored(restored));
    }
    Err(Problem::new(here, "there is no fix to undo here"))
}

fn repair(
    request: &Request,
    options: &Options,
    scanner: &Scanner,
    store: Option<&mut Store>,
) -> Result<Repaired, Problem> {
    let checked = Checked::new(check::plan(request), scanner);
    let report = checked.report(request);
    let choice = Choice::new(&checked, &report, options, Round::First)?;
    let jobs = rewrite::jobs(&checked, &choice, scanner)?;

    let files = jobs.iter().map(|job| job.path.as_path());
    if !options.map.is_empty() && journal::has_applied(Path::new("."), &options.map, files)? {
        return Ok(Repaired { rounds: Vec::new(), written: Written::MapWasApplied, report });
    }

    let (mut changes, written) = match (&options.mode, store) {
        _ if jobs.is_empty() => (Vec::new(), Written::NothingToDo),
        (Mode::Apply, Some(store)) => return apply(store, request, options, scanner, (choice, jobs)),
        (Mode::CopyTo(folder), _) => {
            (copy_out(&jobs, folder)?, Written::Copies { folder: folder.clone(), files: jobs.len() as u64 })
        }
        _ => {
            let changes = jobs.iter().map(|job| job.write(&mut std::io::sink()));
            (changes.collect::<Result<_, _>>()?, Written::Previewed)
        }
    };
    quote_originals(&mut changes);
    Ok(Repaired { rounds: vec![(choice, changes)], written, report })
}

fn apply(
    store: &mut Store,
    request: &Request,
    options: &Options,
    scanner: &Scanner,
    (mut choice, mut jobs): (Choice, Vec<Job>),
) -> Result<Repaired, Problem> {
    store.transaction(&options.map, |transaction| {
        let (mut rounds, mut table) = (Vec::new(), Vec::new());
        let report = loop {
            let changes = transaction.replace(&jobs)?;
            table.extend(choice.table.iter().cloned());
            // The last check reports whatever is still left.
            choice.left.clear();
            rounds.push((choice, changes));

            let checked = Checked::new(check::plan(request), scanner);
            let report = checked.report(request);
            choice = Choice::new(&checked, &report, options, Round::Later)?;
            jobs = rewrite::jobs(&checked, &choice, scanner)?;
            if jobs.is_empty() || rounds.len() == ROUNDS {
                break report;
            }
        };

        let mut mapping = None;
        if !table.is_empty() {
            mapping = Some(transaction.keep("mapping.csv", &mapping_table(&table))?);
        }
        Ok(Repaired { rounds, written: Written::InPlace { mapping }, report })
    })
}

fn mapping_table(rows: &[Renumbered]) -> String {
    let quoted = |text: &str| format!("\"{}\"", text.replace('"', "\"\""));

    let mut text = "split,old,new,name\n".to_owned();
    for row in rows {
        text += &format!("{},{},{},{}\n", quoted(&row.split), mask::spelled(row.old), row.new, quoted(&row.name));
    }
    text
}

/// Writes every file of the repaired sources, so that the copy is whole. A failure leaves none behind.
fn copy_out(jobs: &[Job], folder: &Path) -> Result<Vec<Changes>, Problem> {
    let (mut all, mut created) = (Vec::new(), Vec::new());
    for job in jobs.iter().filter(|job| !job.removes) {
        match copy_one(job, folder, &mut created) {
            Ok(changes) => all.push(changes),
            Err(problem) => {
                for path in created {
                    let _ = std::fs::remove_file(path);
                }
                return Err(problem);
            }
        }
    }
    Ok(all)
}

fn copy_one(job: &Job, folder: &Path, created: &mut Vec<PathBuf>) -> Result<Changes, Problem> {
    let mut path = folder.to_owned();
    path.extend(paths::relative(&job.shown).components().filter(|part| matches!(part, Component::Normal(_))));

    std::fs::create_dir_all(paths::folder_of(&path)).in_file(&path)?;
    let mut file = BufWriter::new(std::fs::File::create_new(&path).in_file(&path)?);
    created.push(path.clone());

    let changes = job.write(&mut file)?;
    if changes.count == 0 {
        std::io::copy(&mut crate::storage::input::open_regular(&job.path)?.0, &mut file).in_file(&path)?;
    }
    file.flush().in_file(&path)?;
    Ok(changes)
}
