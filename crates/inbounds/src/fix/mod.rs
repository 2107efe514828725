//! Repairs what `check` finds: chooses remedies, splices bytes, and keeps a journal that undoes it all.

mod choose;
pub mod journal;
mod masks;
mod preview;
mod rewrite;
mod splice;

use std::io::{BufWriter, Write};
use std::path::{Component, Path, PathBuf};

use self::choose::Choice;
use self::journal::Store;
use self::rewrite::{Changes, Job};
use crate::check::{self, Checked};
use crate::cli::{fail, print};
use crate::finding::Strategy;
use crate::formats::mask;
use crate::output::terminal;
use crate::paths;
use crate::place::{InFile, Problem};
use crate::request::Request;
use crate::words::{counted, printable};

/// One repair can uncover another, as when a corrected class name needs a larger head.
const ROUNDS: usize = 4;

#[derive(clap::Args)]
pub struct Options {
    /// Change a stored value in every split. For colour masks, OLD may be #RRGGBB
    #[arg(long, value_name = "OLD=NEW", value_parser = mapping, allow_hyphen_values = true)]
    map: Vec<(i64, i64)>,
    /// Which repair to make, where there are several
    #[arg(long, value_enum, conflicts_with = "map")]
    strategy: Option<Strategy>,
    /// Write the repair, then check again. Without this, your files are not changed
    #[arg(long)]
    apply: bool,
    /// Write repaired copies under DIR, and leave the originals alone
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Restore every byte that the latest repair changed
    #[arg(long, conflicts_with_all = ["map", "strategy", "apply", "output"])]
    undo: bool,
}

fn mapping(text: &str) -> Result<(i64, i64), String> {
    let colour = |text: &str| {
        u32::from_str_radix(text.strip_prefix('#').filter(|hex| hex.len() == 6)?, 16)
            .ok()
            .map(u32::to_be_bytes)
            .map(|[_, colour @ ..]| mask::colour_value(colour))
    };
    let parsed =
        text.split_once('=').and_then(|(old, new)| old.parse().ok().or_else(|| colour(old)).zip(new.parse().ok()));
    parsed.ok_or_else(|| "write two integers, such as 255=1".to_owned())
}

pub fn run(request: &Request, options: &Options) -> u8 {
    let mut text = String::new();
    let outcome = carry_out(request, options, &mut text);
    let code = print(&text, *outcome.as_ref().unwrap_or(&2));
    outcome.map_or_else(|problem| fail(&problem.to_string()), |_| code)
}

fn carry_out(request: &Request, options: &Options, text: &mut String) -> Result<u8, Problem> {
    let here = Path::new(".");
    let in_place = options.apply && options.output.is_none();
    let mut store = (journal::is_unfinished(here) || (options.undo && here.join(journal::FOLDER).exists()))
        .then(|| Store::lock(here))
        .transpose()?;
    if let Some(restored) = store.as_mut().map(Store::recover).transpose()?.flatten() {
        *text += &format!("An interrupted fix was rolled back, restoring {}.\n\n", counted(restored, "file"));
        if options.undo {
            return Ok(0);
        }
    }
    if options.undo {
        let restored = store
            .as_mut()
            .map(Store::undo)
            .transpose()?
            .flatten()
            .ok_or_else(|| Problem::new(here, "there is no fix to undo here"))?;
        *text += &format!("Restored {}.\n", counted(restored, "file"));
        return Ok(0);
    }
    // The lock covers the check too, or two fixes could both decide to shift.
    if in_place && store.is_none() {
        store = Some(Store::lock(here)?);
    }
    let scanner = check::scanner(request, true);
    let checked = Checked::new(check::plan(request), &scanner);
    let report = checked.report(request);
    let mut choice = Choice::new(&checked, &report, options, true)?;
    let mut jobs = rewrite::jobs(&checked, &choice, &scanner)?;
    if !options.map.is_empty() && journal::has_applied(here, &options.map, jobs.iter().map(|job| job.path.as_path()))? {
        *text += "This --map has been applied to these files already, so it was left out. `inbounds fix --undo` takes it back.\n\n";
        choice = Choice::default();
        jobs.clear();
    }
    match (&options.output, &mut store) {
        _ if jobs.is_empty() => *text += &preview::text(&choice, &[], request),
        (Some(folder), _) => {
            let mut changes = copy_out(&jobs, folder)?;
            preview::quote_originals(&mut changes);
            *text += &preview::text(&choice, &changes, request);
            *text += &format!(
                "Wrote {} under {}. The originals are unchanged: point your config at the copies.\n",
                counted(jobs.len() as u64, "file"),
                printable(&paths::shown(folder))
            );
        }
        (None, Some(store)) if in_place => return apply(store, request, options, (choice, jobs), text),
        (None, _) => {
            let mut changes = jobs.iter().map(|job| job.write(&mut std::io::sink())).collect::<Result<Vec<_>, _>>()?;
            preview::quote_originals(&mut changes);
            *text += &preview::text(&choice, &changes, request);
            *text += "Nothing was written. Add --apply to write it; `inbounds fix --undo` then takes it back.\n";
        }
    }
    *text += &if jobs.is_empty() && choice.left.is_empty() {
        terminal::without_warnings(&report)
    } else {
        terminal::verdict(&report)
    };
    Ok(report.exit_code())
}

fn apply(
    store: &mut Store,
    request: &Request,
    options: &Options,
    first: (Choice, Vec<Job>),
    text: &mut String,
) -> Result<u8, Problem> {
    let scanner = check::scanner(request, true);
    let (mut round, mut shown, mut table) = (first, String::new(), Vec::new());
    let applied = store.transaction(&options.map, |transaction| {
        for remaining in (0..ROUNDS).rev() {
            let (choice, jobs) = &mut round;
            let changes = transaction.replace(jobs)?;
            let checked = Checked::new(check::plan(request), &scanner);
            table.extend(choice.table.iter().cloned());
            let report = checked.report(request);
            choice.left.clear();
            shown += &preview::text(choice, &changes, request);
            *choice = Choice::new(&checked, &report, options, false)?;
            *jobs = rewrite::jobs(&checked, choice, &scanner)?;
            if jobs.is_empty() || remaining == 0 {
                let saved = (!table.is_empty())
                    .then(|| transaction.keep("mapping.csv", &preview::mapping_table(&table)))
                    .transpose()?;
                return Ok(Some((report, saved)));
            }
        }
        Ok(None)
    })?;
    let Some((report, saved)) = applied else { return Ok(2) };
    *text += &shown;
    text.extend(
        saved.map(|path| format!("Predictions must be mapped back. The old-to-new table is {}\n", paths::shown(&path))),
    );
    *text += &format!("Applied; `inbounds fix --undo` restores every byte.\n\n{}", terminal::without_warnings(&report));
    Ok(report.exit_code())
}

/// Writes every file of the repaired sources, so that the copy is whole. A failure leaves none behind.
fn copy_out(jobs: &[Job], folder: &Path) -> Result<Vec<Changes>, Problem> {
    let mut written = Vec::new();
    let copied = jobs.iter().filter(|job| !job.removes).map(|job| {
        let inner: PathBuf =
            paths::relative(&job.shown).components().filter(|part| matches!(part, Component::Normal(_))).collect();
        let path = folder.join(inner);
        std::fs::create_dir_all(paths::folder_of(&path)).in_file(&path)?;
        let mut file = BufWriter::new(std::fs::File::create_new(&path).in_file(&path)?);
        written.push(path.clone());
        let changes = job.write(&mut file)?;
        if changes.count == 0 {
            std::io::copy(&mut crate::input::open_regular(&job.path)?.0, &mut file).in_file(&path)?;
        }
        file.flush().in_file(&path).map(|()| changes)
    });
    let outcome = copied.collect::<Result<Vec<_>, _>>();
    if outcome.is_err() {
        written.iter().for_each(|path| drop(std::fs::remove_file(path)));
    }
    outcome
}
