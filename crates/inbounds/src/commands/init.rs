//! Drafts an `inbounds.toml` from the labels that it finds.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use indicatif::ProgressBar;

use crate::commands::check::{self, Checked};
use crate::finding::{Defect, InFile, Problem};
use crate::formats::cell::Cell;
use crate::formats::table::{self, Event};
use crate::plan::{Format, Source};
use crate::project::request::Request;
use crate::project::settings_file::{NAME, VERSION};
use crate::rules::unfinished_fix;
use crate::util::paths;
use crate::util::words::counted;

/// More distinct texts than this are not classes.
const MOST_NAMES: usize = 10_000;
const PYTORCH_IGNORE_INDEX: i64 = -100;
const MASK_VOID: i64 = 255;

/// What the data holds.
#[derive(Default)]
struct Found<'a> {
    sources: Vec<&'a Source>,
    total: u64,
    values: BTreeSet<i64>,
    /// The labels, if they are all text.
    names: BTreeSet<String>,
}

/// Writes the draft into the working directory, and gives its text.
pub fn init(request: &Request, progress: &ProgressBar) -> Result<String, Problem> {
    let file = Path::new(NAME);
    if file.exists() {
        return Err(Problem::new(file, "it exists already, and was left alone"));
    }

    let probe = probe(request);
    let checked = Checked::new(check::guarded_plan(&probe), &check::scanner(&probe, progress));
    if let Some(unfinished) = checked.plan.faults.iter().find(|fault| *fault.rule == unfinished_fix::RULE) {
        let help = unfinished.help.as_deref().unwrap_or_default();
        return Err(Problem::new(file, format!("it was not written: {}; {help}", unfinished.message)));
    }

    let found = Found::of(&checked);
    if found.total == 0 && found.names.is_empty() {
        let report = checked.report(&probe);
        let reason = report.findings.first().map_or("no labels were found", |finding| &finding.message);
        return Err(Problem::new(file, format!("it was not written: {reason}")));
    }

    let text = draft(&found, request);
    std::fs::File::create_new(file).and_then(|mut created| created.write_all(text.as_bytes())).in_file(file)?;
    Ok(text)
}

/// Any limit will do for reading the labels, and it keeps the search to own code.
fn probe(request: &Request) -> Request {
    let mut data: Vec<_> = request.path.iter().chain(&request.data).cloned().collect();
    if data.is_empty() {
        data.push(PathBuf::from("."));
    }
    Request { path: None, data, num_classes: Some(i64::MAX), framework: None, ..request.clone() }
}

impl<'a> Found<'a> {
    fn of(checked: &'a Checked) -> Self {
        let mut found = Self::default();
        for (source, tally) in checked.plan.sources.iter().zip(&checked.tallies) {
            if tally.total > 0 || tally.defects.contains_key(&Defect::TextLabel) {
                found.sources.push(source);
                found.total += tally.total;
                found.values.extend(tally.labels.keys().map(|key| key.stored));
            }
        }

        // Beside numbers, text is a fault and not a class.
        if found.total == 0 {
            found.names = class_names(&found.sources);
        }
        found
    }

    /// Whether 255 stands apart from the classes. Only the user's loss knows whether it is ignored.
    fn may_have_void(&self, request: &Request) -> bool {
        let are_masks = self.sources.iter().any(|source| matches!(source.format, Format::Mask(_)));
        let is_class = request.num_classes.map_or(self.values.contains(&(MASK_VOID - 1)), |limit| limit > MASK_VOID);
        are_masks && !is_class
    }
}

/// The distinct texts in the tables' label columns, or none if they are too many to be classes.
fn class_names(sources: &[&Source]) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for source in sources {
        let Format::Table(column) = &source.format else { continue };

        // What cannot be read is reported by the first check.
        let _ = table::read(source.files.path(), column.name.as_deref(), &mut |event| {
            if let Event::Row(row) = event {
                for (cell, _) in row.cells.iter() {
                    if let Cell::Text(text) = cell {
                        names.insert(text.trim().to_owned());
                    }
                }
            }
            if names.len() > MOST_NAMES { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
    }

    if names.len() > MOST_NAMES { BTreeSet::new() } else { names }
}

fn draft(found: &Found, request: &Request) -> String {
    let ignored = ignored_values(found, request);
    let mut classes: Vec<_> = found.values.difference(&ignored).copied().collect();
    let has_open_void = found.may_have_void(request) && classes.contains(&MASK_VOID);
    if has_open_void {
        classes.retain(|value| *value != MASK_VOID);
    }
    let lowest = classes.first().copied().unwrap_or(0);
    let highest = classes.last().copied().unwrap_or(found.names.len() as i64 - 1);

    let mut text = format!("version = {VERSION}\n\n[[field]]\n");
    if found.names.is_empty() {
        text += &format!("# Found {} with values from {lowest} to {highest}.\n", counted(found.total, "label"));
    } else {
        text += "# The labels are text. Put these in your model's order, and remove any that is no class.\n";
        text += &format!("names = {}\n", list(&found.names));
    }

    match request.num_classes {
        Some(limit) => text += &format!("limit = {limit}\n"),
        // A limit drawn from the data would make every check pass.
        None => {
            let needed = highest.saturating_add(1);
            text += &format!("# Set this to the size of your model's head. The data needs {needed}.\n# limit = \n");
        }
    }

    if let Some(column) = &request.column {
        text += &format!("column = {}\n", quoted(column));
    }
    if let Some(kind) = request.labels {
        text += &format!("labels = {}\n", quoted(kind.flag()));
    }
    if has_open_void {
        text += &format!(
            "# The masks also hold {MASK_VOID}. Add it here only if your loss has ignore_index={MASK_VOID}.\n\
            # If it is the foreground, store it as its class: inbounds fix --map {MASK_VOID}=1\n"
        );
    }
    text += &format!("ignore = {:?}  # values that the loss ignores\n", Vec::from_iter(&ignored));
    text += "offset = 0  # what your loader adds to each label\n";

    text + &sources_table(&found.sources)
}

fn ignored_values(found: &Found, request: &Request) -> BTreeSet<i64> {
    let mut ignored = BTreeSet::from_iter(request.ignore_index.iter().copied());
    if found.values.contains(&PYTORCH_IGNORE_INDEX) {
        ignored.insert(PYTORCH_IGNORE_INDEX);
    }
    ignored
}

fn sources_table(sources: &[&Source]) -> String {
    let mut splits: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for source in sources {
        splits.entry(&source.split).or_default().push(paths::shown(source.files.path()));
    }

    let mut text = "\n[field.sources]\n".to_owned();
    for (split, paths) in &splits {
        text += &format!("{split} = {}\n", list(paths));
    }
    text
}

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

fn list<'a>(texts: impl IntoIterator<Item = &'a String>) -> String {
    let items: Vec<_> = texts.into_iter().map(|text| quoted(text)).collect();
    format!("[{}]", items.join(", "))
}
