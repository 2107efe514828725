//! Tallies one column of a table.

use std::ops::ControlFlow;
use std::path::Path;

use aho_corasick::AhoCorasick;

use super::clips::Samples;
use super::tally::Within;
use super::{Collector, Key, Spot};
use crate::finding::{Problem, Span};
use crate::formats::cell::Cell;
use crate::formats::table::{self, Event, Row};
use crate::plan::{Column, Defect, Measure};

pub fn scan(path: &Path, column: &Column, collector: &mut Collector) -> Result<(), Problem> {
    let (tokens, any_case) = match &column.measure {
        Measure::Contains { tokens, any_case } => (&tokens[..], *any_case),
        _ => (&[][..], false),
    };
    let finder = AhoCorasick::builder()
        .ascii_case_insensitive(any_case)
        .build(tokens.iter().map(|(text, _)| text))
        .map_err(|error| Problem::new(path, error))?;
    let mut samples = Samples::default();
    table::read(path, column.name.as_deref(), &mut |event| {
        match event {
            Event::Opened(input) => collector.encoding(input),
            Event::Odd(Defect::NotUtf8, span, _) => collector.code_page(&Spot::record(span)),
            // These forms are ordinary in a table. They matter only to a loader that refuses them.
            Event::Odd(Defect::OtherSeparator | Defect::BlankLine, ..) if !column.strict => {}
            Event::Odd(defect, span, detail) => collector.defect(defect, &Spot::record(span), || detail),
            Event::Row(row) => {
                match &column.measure {
                    Measure::Values => values(&row, &column.names, &mut samples, collector),
                    Measure::Reals { width } => reals(&row, *width, collector),
                    Measure::LastPosition { padding } => {
                        let mut counted = row
                            .cells
                            .iter()
                            .filter(|(cell, _)| padding.is_none_or(|padding| *cell != Cell::Int(padding)))
                            .enumerate();
                        counted.by_ref().last().into_iter().for_each(|(position, (_, span))| {
                            collector.label(position as i64, None, &spot(&row, *span))
                        });
                    }
                    Measure::Contains { .. } => {
                        for (text, span) in row.cells.iter().filter_map(|(cell, span)| {
                            if let Cell::Text(text) = cell { Some((text, *span)) } else { None }
                        }) {
                            finder.find_overlapping_iter(&**text).for_each(|found| {
                                collector.label(tokens[found.pattern().as_usize()].1, None, &spot(&row, span))
                            });
                        }
                    }
                }
            }
        }
        ControlFlow::Continue(())
    })
}

fn spot(row: &Row, span: Option<Span>) -> Spot {
    Spot { span, record: row.span, ..Spot::within(if span.is_some() { Within::Text } else { Within::Row(row.number) }) }
}

fn reals(row: &Row, width: Option<i64>, collector: &mut Collector) {
    for (cell, span) in row.cells {
        collector.cell(if cell.is_number() { &Cell::Int(0) } else { cell }, 1, None, &spot(row, *span));
    }
    if let Some(width) = width.filter(|width| row.is_list && *width != row.cells.len() as i64) {
        let first = row.cells.first().and_then(|(_, span)| *span);
        collector.defect(Defect::TargetWidth, &spot(row, first), || format!("{} for {width} outputs", row.cells.len()));
    }
}

fn values(row: &Row, names: &[String], samples: &mut Samples, collector: &mut Collector) {
    for (cell, span) in row.cells {
        let named = if let Cell::Text(text) = cell { names.iter().position(|name| name == text.trim()) } else { None };
        match (cell, named) {
            (Cell::Int(value), _) => collector.count(Key::new(*value, None), 1, None, || spot(row, *span)),
            (_, Some(index)) => collector.label(index as i64, None, &spot(row, *span)),
            _ => collector.cell(cell, 1, None, &spot(row, *span)),
        }
    }
    if let (Some(sample), [(cell, span)]) = (row.sample, row.cells) {
        samples.note(sample, cell, &spot(row, *span), collector);
    }
}
