//! The edits to a text file of rows or records.

use std::cmp::Reverse;

use super::Work;
use super::splice::{Splicer, respelled};
use crate::finding::{Defect, Problem, Renumbering, Span};
use crate::formats::write::not_editable;
use crate::scan::{Collector, Item, Scanner, Sighting, Spot};
use crate::storage::input::Input;

/// No record is indented further.
const DEEPEST_INDENT: u64 = 64;

pub enum Edit {
    Text(Vec<u8>),
    /// In the spelling of what it replaces.
    Number(i64),
    /// Whatever number is there, or takes its place, as a plain integer.
    Plain(i64),
    Remove,
}

/// Reads the file as a scan does, and notes what is to change at each label and defect.
pub fn find_edits(input: &Input, work: &Work, edits: &mut Vec<(Span, Edit)>) -> Result<(), Problem> {
    let none = Renumbering::new();
    let table = work.renumber.as_ref().map_or(&none, |renumber| &renumber.table);

    let (mut latest, mut is_stuck) = (0, false);
    let mut watch = |sighting: Sighting, spot: &Spot| {
        let (span, edit) = match sighting {
            _ if spot.path.as_ref().is_some_and(|path| *path != input.path) => return,
            Sighting::Label(old) => {
                latest = old;
                match table.get(&old) {
                    Some(Some(new)) if *new != old => (spot.span, Edit::Number(*new)),
                    Some(None) => (spot.record, Edit::Remove),
                    _ => return,
                }
            }
            Sighting::Defect(defect) if work.tidies != Some(defect) => return,
            Sighting::Defect(Defect::FloatLabel | Defect::QuotedLabel) => (spot.span, Edit::Plain(latest)),
            Sighting::Defect(_) => (spot.record, Edit::Remove),
        };
        match span {
            Some(span) => edits.push((span, edit)),
            None => is_stuck = true,
        }
    };

    let mut collector = Collector::new(false);
    collector.watcher = Some(&mut watch);
    collector.begin(0, &input.path, None, true);
    Scanner::quiet(1, false).read(&work.format, &Item::new(input.path.clone()), &mut collector);
    let tally = collector.finish();

    if let Some(example) = tally.defects.get(&Defect::Unreadable).and_then(|stat| stat.examples.first()) {
        return Err(Problem::new(&example.path, &example.detail));
    }
    if is_stuck {
        return Err(not_editable(&input.path, "a file of this form by removing records; use --map"));
    }

    for category in &tally.categories {
        if let (Some(span), Some(Some(new))) = (category.id_span, table.get(&category.id)) {
            edits.push((span, Edit::Number(*new)));
        }
    }
    Ok(())
}

pub fn apply(mut edits: Vec<(Span, Edit)>, input: &Input, splicer: &mut Splicer) -> Result<(), Problem> {
    // Of the edits that start together, an insertion goes first, and then whichever swallows the others.
    edits.sort_by_key(|(span, edit)| {
        (span.start, span.end > span.start, !matches!(edit, Edit::Remove), Reverse(span.end))
    });

    for together in edits.chunk_by(|(first, _), (second, _)| first == second && first.end > first.start) {
        let span = together[0].0;
        let is_plain = together.iter().any(|(_, edit)| matches!(edit, Edit::Plain(_)));
        let leading = together.iter().map(|(_, edit)| edit).find(|edit| !matches!(edit, Edit::Plain(_)));

        match leading.unwrap_or(&together[0].1) {
            Edit::Text(text) => splicer.replace(span, text)?,
            Edit::Remove => splicer.replace(whole_lines(input, span)?, b"")?,
            Edit::Number(value) if !is_plain => {
                splicer.replace(span, &respelled(&input.read(span.start, span.range().len())?, *value))?;
            }
            Edit::Number(value) | Edit::Plain(value) => splicer.replace(span, value.to_string().as_bytes())?,
        }
    }
    Ok(())
}

/// Widens a record that stands alone on its lines to take in its indent and its line ending.
fn whole_lines(input: &Input, span: Span) -> Result<Span, Problem> {
    let from = span.start.saturating_sub(DEEPEST_INDENT).max(input.start().min(span.start));
    let before = input.read(from, (span.start - from) as usize)?;
    let indent = before.iter().rev().take_while(|byte| b" \t".contains(byte)).count();
    let starts_line = before.len() == indent || before[before.len() - indent - 1] == b'\n';

    let ending = match input.read(span.end.saturating_sub(1), 3)?[..] {
        [b'}' | b'>', b'\r', b'\n'] => 2,
        [b'}' | b'>', b'\n', ..] => 1,
        _ => 0,
    };
    if !starts_line || ending == 0 {
        return Ok(span);
    }
    Ok(Span { start: span.start - indent as u64, end: span.end + ending })
}
