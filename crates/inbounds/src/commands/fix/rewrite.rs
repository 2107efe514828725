//! Turns remedies into work on files, and finds each file's spans by reading it again.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::choose::Choice;
use super::masks;
use super::splice::{Splicer, respelled};
use crate::commands::check::Checked;
use crate::finding::{Action, InFile, Place, Problem, Renumbering, Span};
use crate::formats::cell::Cell;
use crate::formats::coco::{self, Batch, Id, Record, Section, flags};
use crate::plan::{Defect, Format};
use crate::scan::{self, Collector, Item, Scanner, Sighting, Spot};
use crate::storage::input::Input;
use crate::storage::locate;
use crate::util::paths;

/// What is to be done to the files of one source.
pub struct Work {
    pub format: Format,
    pub table: Renumbering,
    pub tidy: BTreeSet<Defect>,
    pub reindex: bool,
    /// The ids of the categories that the file declares.
    declared: BTreeSet<i64>,
}

/// Everything that is to be done to one file.
#[derive(Default)]
pub struct Job {
    /// With links resolved.
    pub path: PathBuf,
    pub shown: PathBuf,
    pub removes: bool,
    writes: BTreeMap<(Span, String), (String, String)>,
    work: Vec<Arc<Work>>,
}

#[derive(Default)]
pub struct Changes {
    pub path: PathBuf,
    pub count: u64,
    pub unit: &'static str,
    pub is_hard_linked: bool,
    pub samples: Vec<(Place, String)>,
}

impl Changes {
    pub fn is_behind_link(&self) -> bool {
        let Ok(real) = self.path.canonicalize() else { return false };
        !paths::absolute(&self.path).ends_with(paths::relative(&real)) && self.path.ancestors().any(Path::is_symlink)
    }
}

/// A diff shows lines of this many files.
pub const FILES_QUOTED: usize = 5;

/// Reads the lines that the diff will show, which must happen before the files are replaced.
pub fn quote_originals(changes: &mut [Changes]) {
    let shown = changes.iter_mut().filter(|changes| changes.count > 0).take(FILES_QUOTED);
    locate::locate(shown.flat_map(|changes| &mut changes.samples).map(|(place, _)| place));
}

pub fn jobs(checked: &Checked, choice: &Choice, scanner: &Scanner) -> Result<Vec<Job>, Problem> {
    let (mut jobs, mut works) = (indexmap::IndexMap::<PathBuf, Job>::new(), BTreeMap::new());
    let mut job_for = |shown: &PathBuf, change: &mut dyn FnMut(&mut Job)| {
        let path = shown.canonicalize().in_file(shown)?;
        change(jobs.entry(path.clone()).or_insert_with(|| Job { path, shown: shown.clone(), ..Job::default() }));
        Ok::<_, Problem>(())
    };
    for action in choice.taken.iter().flat_map(|(remedy, _)| remedy.actions()) {
        let source = match action {
            Action::Write(slot, value) => {
                job_for(&slot.path, &mut |job| {
                    // Two faults may each need a count raised, and the larger satisfies both.
                    let (known, _) = job
                        .writes
                        .entry((slot.span, slot.before.clone()))
                        .or_insert_with(|| (value.clone(), slot.after.clone()));
                    if value.parse::<i64>().ok() > known.parse().ok() {
                        known.clone_from(value);
                    }
                })?;
                continue;
            }
            Action::Renumber { source, .. } | Action::Tidy { source, .. } | Action::Reindex { source } => source.0,
        };
        let work = works.entry(source).or_insert_with(|| Work {
            format: checked.plan.sources[source].format.clone(),
            table: Renumbering::new(),
            tidy: BTreeSet::new(),
            reindex: false,
            declared: checked.tallies[source].categories.iter().map(|category| category.id).collect(),
        });
        match action {
            Action::Renumber { table, .. } => work.table.clone_from(table),
            Action::Tidy { defect, .. } => work.tidy.extend([*defect]),
            _ => work.reindex = true,
        }
    }
    let relabels = !works.is_empty();
    for (source, work) in works {
        let (work, source) = (Arc::new(work), &checked.plan.sources[source]);
        for item in
            scan::listing::list(&source.files, scanner).0.iter().filter(|item| !source.dormant || item.path.exists())
        {
            let mut conflict = false;
            job_for(&item.path, &mut |job| {
                conflict = job.work.iter().any(|other| {
                    !other.table.is_empty()
                        && !work.table.is_empty()
                        && other.table != work.table
                        && !matches!(work.format, Format::Table(_))
                });
                job.work.push(work.clone());
            })?;
            if conflict {
                return Err(Problem::new(&item.path, "two splits share it, and they need different repairs"));
            }
        }
    }
    for cache in checked.plan.caches.iter().filter(|_| relabels) {
        job_for(cache, &mut |job| job.removes = true)?;
    }
    Ok(jobs.into_values().collect())
}

impl Job {
    /// Writes the repaired file, or nothing if it needs no change.
    pub fn write(&self, out: &mut (dyn Write + Send)) -> Result<Changes, Problem> {
        let changes = Changes {
            path: self.shown.clone(),
            unit: "edit",
            is_hard_linked: super::journal::is_hard_linked(&self.path),
            ..Changes::default()
        };
        let first = self.work.first().map(|work| (work, &work.format));
        if self.removes {
            return Ok(Changes { count: 1, unit: "removal", ..changes });
        }
        if let Some((work, Format::Mask(pixels))) = first {
            return Ok(Changes { count: masks::rewrite(&self.shown, work, *pixels, out)?, unit: "pixel", ..changes });
        }
        let input = Input::open(&self.shown)?;
        let mut splicer = Splicer::new(&input, out);
        if let Some((_, Format::Coco(_))) = first {
            let mut edits = CocoEdits::new(&self.work, &input, &mut splicer)?;
            let problem = coco::read(
                &input,
                coco::Options::new(crate::util::parallel::cores()),
                &mut |batch| edits.visit(&batch),
                &|_| {},
            )
            .problem;
            problem.map_or_else(|| edits.end_section(), Err)?;
        } else {
            let mut edits: Vec<_> = self
                .writes
                .iter()
                .map(|((span, before), (value, after))| (*span, Edit::Text(format!("{before}{value}{after}"))))
                .collect();
            self.work.iter().try_for_each(|work| find_edits(&input, work, &mut edits))?;
            edits.sort_by_key(|(span, edit)| {
                (
                    span.start,
                    span.end > span.start,
                    !matches!(edit, Edit::Remove),
                    std::cmp::Reverse(span.end),
                    !matches!(edit, Edit::Plain(_)),
                )
            });
            for (span, edit) in edits {
                match edit {
                    Edit::Text(text) => splicer.replace(span, text.as_bytes())?,
                    Edit::Plain(value) => splicer.replace(span, value.to_string().as_bytes())?,
                    Edit::Number(value) => {
                        splicer.replace(span, &respelled(&input.read(span.start, span.range().len())?, value))?
                    }
                    Edit::Remove => splicer.replace(whole_lines(&input, span)?, b"")?,
                }
            }
        }
        splicer.finish()?;
        Ok(Changes { count: splicer.count, samples: std::mem::take(&mut splicer.samples), ..changes })
    }
}

enum Edit {
    Text(String),
    /// In the spelling of what it replaces.
    Number(i64),
    Plain(i64),
    Remove,
}

/// Widens a record that stands alone on its lines to take in its indent and its line ending.
fn whole_lines(input: &Input, span: Span) -> Result<Span, Problem> {
    let from = span.start.saturating_sub(64).max(input.start().min(span.start));
    let (before, after) = (input.read(from, (span.start - from) as usize)?, input.read(span.end.saturating_sub(1), 3)?);
    let indent = before.iter().rev().take_while(|byte| b" \t".contains(byte)).count();
    let starts_line = before.len() == indent || before[before.len() - indent - 1] == b'\n';
    let ending = match after[..] {
        [b'}' | b'>', b'\r', b'\n'] => 2,
        [b'}' | b'>', b'\n', ..] => 1,
        _ => 0,
    };
    Ok(if starts_line && ending > 0 {
        Span { start: span.start - indent as u64, end: span.end + ending }
    } else {
        span
    })
}

fn find_edits(input: &Input, work: &Work, edits: &mut Vec<(Span, Edit)>) -> Result<(), Problem> {
    let (mut latest, mut stuck) = (0, false);
    let mut watch = |sighting: Sighting, spot: &Spot| {
        let edit = match sighting {
            _ if spot.path.as_ref().is_some_and(|path| *path != input.path) => return,
            Sighting::Label(old) => {
                latest = work.table.get(&old).copied().flatten().unwrap_or(old);
                match work.table.get(&old) {
                    Some(Some(new)) if *new != old => (spot.span, Edit::Number(*new)),
                    Some(None) => (spot.record, Edit::Remove),
                    _ => return,
                }
            }
            Sighting::Defect(defect) if !work.tidy.contains(&defect) => return,
            Sighting::Defect(Defect::FloatLabel | Defect::QuotedLabel) => (spot.span, Edit::Plain(latest)),
            Sighting::Defect(_) => (spot.record, Edit::Remove),
        };
        stuck |= edit.0.is_none();
        edits.extend(edit.0.map(|span| (span, edit.1)));
    };
    let mut collector = Collector::new(false);
    collector.watcher = Some(&mut watch);
    collector.begin(0, &input.path, None, true);
    Scanner::quiet(1, false).read(&work.format, &Item::new(input.path.clone()), &mut collector);
    let tally = collector.finish();
    if let Some(example) = tally.defects.get(&Defect::Unreadable).and_then(|stat| stat.examples.first()) {
        return Err(Problem::new(&example.path, &example.detail));
    }
    if stuck {
        return Err(Problem::new(&input.path, "fix cannot remove a record from a file of this form; use --map"));
    }
    edits.extend(
        tally
            .categories
            .iter()
            .filter_map(|category| Some((category.id_span?, Edit::Number((*work.table.get(&category.id)?)?)))),
    );
    Ok(())
}

/// Edits a COCO file as its records stream past.
struct CocoEdits<'s, 'a> {
    splicer: &'s mut Splicer<'a>,
    table: Renumbering,
    tidies_labels: bool,
    /// Category ids that are taken once the repair is made. A category that moves onto one is merged into it.
    taken: BTreeSet<i64>,
    section: Option<Section>,
    /// The end of the section's last record, if any record has been kept.
    kept_to: Option<u64>,
    /// Dropped records at the start of a section, whose comma comes after them.
    leading: Option<Span>,
}

impl<'s, 'a> CocoEdits<'s, 'a> {
    fn new(works: &[Arc<Work>], input: &Input, splicer: &'s mut Splicer<'a>) -> Result<Self, Problem> {
        let table: Renumbering =
            works.iter().flat_map(|work| work.table.clone()).filter(|(old, new)| *new != Some(*old)).collect();
        let tidies = |defect| works.iter().any(|work| work.tidy.contains(&defect));
        if input.has_bom && tidies(Defect::Bom) {
            splicer.replace(Span { start: 0, end: input.start() }, b"")?;
        }
        let taken = works[0].declared.iter().copied().filter(|id| !table.contains_key(id)).collect();
        Ok(Self {
            splicer,
            tidies_labels: tidies(Defect::QuotedLabel) || tidies(Defect::FloatLabel),
            table,
            taken,
            section: None,
            kept_to: None,
            leading: None,
        })
    }

    fn end_section(&mut self) -> Result<(), Problem> {
        self.kept_to = None;
        self.leading.take().map_or(Ok(()), |span| self.splicer.replace(span, b""))
    }

    fn visit(&mut self, batch: &Batch) -> Result<(), Problem> {
        if self.section.replace(batch.section) != Some(batch.section) {
            self.end_section()?;
        }
        batch
            .records
            .iter()
            .filter(|_| batch.section != Section::Images)
            .try_for_each(|record| self.record(record, batch, true))
    }

    fn record(&mut self, record: &Record, batch: &Batch, is_listed: bool) -> Result<(), Problem> {
        let is_category = batch.section == Section::Categories;
        let (id, extent) =
            if is_category { (record.id, record.id_span) } else { (record.category, record.category_span) };
        let raw = &batch.bytes[extent.range()];
        let old = match (id, raw) {
            (Id::Int(old) | Id::Whole(old), _) => Some(old),
            (_, [b'"', inner @ .., b'"']) if let Cell::Int(old) = Cell::parse(inner) => Some(old),
            _ => None,
        };
        let new = old.and_then(|old| self.table.get(&old).copied());
        let whole = record.span.in_file(batch.base);
        if new.is_some_and(|new| new.is_none_or(|new| is_category && !self.taken.insert(new))) {
            return match self.kept_to.as_mut() {
                _ if !is_listed => {
                    Err(Problem::new(self.splicer.path(), "a segment cannot be removed without its pixels; use --map"))
                }
                Some(end) => {
                    self.splicer.replace(Span { start: std::mem::replace(end, whole.end), end: whole.end }, b"")
                }
                None => {
                    self.leading.get_or_insert(whole).end = whole.end;
                    Ok(())
                }
            };
        }
        if is_listed {
            self.leading
                .take()
                .map_or(Ok(()), |dropped| self.splicer.replace(Span { end: whole.start, ..dropped }, b""))?;
            self.kept_to = Some(whole.end);
        }
        match (new.flatten(), old) {
            (new, Some(old)) if self.tidies_labels && !matches!(id, Id::Int(_)) => {
                self.splicer.replace(extent.in_file(batch.base), new.unwrap_or(old).to_string().as_bytes())
            }
            (Some(new), _) => self.splicer.replace(extent.in_file(batch.base), &respelled(raw, new)),
            _ if is_listed && record.has(flags::SEGMENTS) => {
                coco::segments(record, batch.bytes).iter().try_for_each(|segment| self.record(segment, batch, false))
            }
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
impl Job {
    pub fn removing(path: PathBuf) -> Self {
        Self { shown: path.clone(), path, removes: true, ..Self::default() }
    }

    pub fn prepending(path: PathBuf, text: &str) -> Self {
        Self {
            removes: false,
            writes: [((Span::at(0), String::new()), (text.to_owned(), String::new()))].into(),
            ..Self::removing(path)
        }
    }
}
