//! Drafts an `inbounds.toml` from the labels that it finds.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use crate::check::{self, Checked};
use crate::formats::cell::Cell;
use crate::formats::table::{self, Event};
use crate::paths;
use crate::place::{InFile, Problem};
use crate::plan::{Defect, Format, Source};
use crate::request::Request;
use crate::scan::Tally;
use crate::settings_file::{NAME, VERSION};
use crate::words::counted;

/// Writes the draft into the working directory, and gives its text.
pub fn init(request: &Request) -> Result<String, Problem> {
    let file = Path::new(NAME);
    if file.exists() {
        return Err(Problem::new(file, "it exists already, and was left alone"));
    }
    let named: Vec<_> = request.path.iter().chain(&request.data).cloned().collect();
    let data = if named.is_empty() { vec![PathBuf::from(".")] } else { named };
    // Any limit will do for reading the labels, and it keeps the search to own code.
    let probe = Request { path: None, data, num_classes: Some(i64::MAX), framework: None, ..request.clone() };
    let checked = Checked::new(check::plan(&probe), &check::scanner(&probe, true));
    let has_text = |tally: &Tally| tally.defects.contains_key(&Defect::TextLabel);
    let read: Vec<_> = checked
        .plan
        .sources
        .iter()
        .zip(&checked.tallies)
        .filter(|(_, tally)| tally.total > 0 || has_text(tally))
        .collect();
    // Beside numbers, text is a fault and not a class.
    let names = if read.iter().all(|(_, tally)| tally.total == 0) {
        class_names(read.iter().map(|(source, _)| *source))
    } else {
        BTreeSet::new()
    };
    if names.is_empty() && read.iter().all(|(_, tally)| tally.total == 0) {
        let report = checked.report(&probe);
        return Err(Problem::new(
            file,
            format!(
                "it was not written: {}",
                report.findings.first().map_or("no labels were found", |finding| &finding.message)
            ),
        ));
    }
    let mut splits: BTreeMap<_, Vec<_>> = BTreeMap::new();
    read.iter()
        .for_each(|(source, _)| splits.entry(&source.split).or_default().push(paths::shown(source.files.path())));
    let values = || read.iter().flat_map(|(_, tally)| tally.labels.keys()).map(|key| key.stored);
    let usual_void = values().filter(|value| *value == -100 || (*value == 255 && read[0].0.format.unit() == "pixel"));
    let ignored: BTreeSet<_> = request.ignore_index.iter().copied().chain(usual_void).collect();
    let classes = || values().filter(|value| !ignored.contains(value));
    let (lowest, highest) = (classes().min().unwrap_or(0), classes().max().unwrap_or(names.len() as i64 - 1));
    let quoted = |text: &str| toml::Value::from(text).to_string();
    let mut lines = vec![format!("version = {VERSION}\n\n[[field]]")];
    lines.push(if names.is_empty() {
        format!(
            "# Found {} with values from {lowest} to {highest}.",
            counted(read.iter().map(|(_, tally)| tally.total).sum(), "label")
        )
    } else {
        let names: Vec<_> = names.iter().map(|name| quoted(name)).collect();
        format!(
            "# The labels are text. Put these in your model's order, and remove any that is no class.\nnames = [{}]",
            names.join(", ")
        )
    });
    lines.push(match request.num_classes {
        Some(limit) => format!("limit = {limit}"),
        // A limit drawn from the data would make every check pass.
        None => format!(
            "# Set this to the size of your model's head. The data needs {}.\n# limit = ",
            highest.saturating_add(1)
        ),
    });
    lines.extend(request.column.as_deref().map(|column| format!("column = {}", quoted(column))));
    lines.extend(request.labels.map(|kind| format!("labels = {}", quoted(&kind.flag()))));
    lines.push(format!("ignore = {:?}  # values that the loss ignores", Vec::from_iter(ignored.iter())));
    lines.push("offset = 0  # what your loader adds to each label\n\n[field.sources]".to_owned());
    lines.extend(splits.iter().map(|(split, paths)| {
        format!("{split} = [{}]", paths.iter().map(|path| quoted(path)).collect::<Vec<_>>().join(", "))
    }));
    let text = lines.join("\n") + "\n";
    std::fs::File::create_new(file).and_then(|mut created| created.write_all(text.as_bytes())).in_file(file)?;
    Ok(text)
}

/// The distinct texts in the tables' label columns, or none if they are too many to be classes.
fn class_names<'a>(sources: impl Iterator<Item = &'a Source>) -> BTreeSet<String> {
    const MOST: usize = 10_000;
    let mut names = BTreeSet::new();
    for source in sources {
        let Format::Table(column) = &source.format else { continue };
        // What cannot be read is reported by the first check.
        let _ = table::read(source.files.path(), column.name.as_deref(), &mut |event| {
            let Event::Row(row) = event else { return ControlFlow::Continue(()) };
            let texts =
                row.cells.iter().filter_map(|(cell, _)| if let Cell::Text(text) = cell { Some(text) } else { None });
            names.extend(texts.map(|text| text.trim().to_owned()));
            if names.len() > MOST { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
    }
    if names.len() > MOST { BTreeSet::new() } else { names }
}
