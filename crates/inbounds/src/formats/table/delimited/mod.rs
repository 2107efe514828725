//! CSV, TSV and `path label` lists, as spreadsheets and people save them.

mod layout;
mod plain;
mod splitter;

use std::ops::ControlFlow;

use serde_json::Value;

use self::layout::Layout;
use self::splitter::Splitter;
use super::events::Cells;
use super::{Delivery, Event, Integers, Reader, Record, Row, SAMPLE_NAMES, Visit, VisitRecord, find, text};
use crate::finding::{Defect, Problem, Span};
use crate::formats::cell::{Cell, without_ending, words};
use crate::formats::piece::Piece;
use crate::storage::input::Input;
use crate::storage::text::decode;
use crate::util::limits;
use crate::util::words::{counted, quoted};

const HEAD_BYTES: usize = 1 << 20;

pub struct Column {
    input: Input,
    layout: Layout,
    /// The field that says which sample a row is.
    sample: Option<usize>,
    sampled_bytes: u64,
    /// Whether quotes were seen to hold a line break.
    has_broken_rows: bool,
}

/// What a record is to its table.
enum Role {
    Header,
    Row,
    Odd(Defect, String),
}

impl Column {
    pub fn open(input: Input, wanted: Option<&str>, names: &mut Vec<String>) -> Result<Self, Problem> {
        let head = input.read(input.start(), HEAD_BYTES)?;
        let layout = layout::sniff(&input, &head, wanted, names)?;

        let named = SAMPLE_NAMES.into_iter().find_map(|name| find(&layout.names, Some(name)));
        let sample = if layout.width <= 3 { named } else { None };
        let line_bytes = head.len() / memchr::memchr_iter(b'\n', &head).count().max(1);
        let has_samples = sample.is_some() || (layout.column.is_none() && layout.width > 1);
        let sampled_bytes = if has_samples { line_bytes as u64 * limits::SAMPLE_NAMES } else { 0 };

        let whole_lines = &head[..memchr::memrchr(b'\n', &head).unwrap_or(0)];
        let has_broken_rows = layout.separator != b' ' && breaks_inside_quotes(whole_lines);
        Ok(Self { input, layout, sample, sampled_bytes, has_broken_rows })
    }

    fn row(&self, splitter: &Splitter, record: &[u8], row: Row, visit: &mut Visit) -> ControlFlow<()> {
        let offset = row.span.unwrap_or_default().start;
        let width = splitter.fields.len();
        let column = self.layout.column.unwrap_or(width - 1);
        let (text, range) = (splitter.field(column).trim_ascii(), splitter.fields[column].1.clone());
        let (raw, base) = (&record[range.clone()], offset + range.start as u64);

        let sample = match (self.sample, self.layout.column) {
            _ if offset >= self.sampled_bytes => None,
            (Some(sample), _) if sample < width => Some(splitter.field(sample)),
            (_, None) if range.start > 0 => Some(&record[..range.start]),
            _ => None,
        };

        let is_padding = |byte: u8| byte.is_ascii_whitespace() || byte == b'"';
        let items = || words(raw, base, |byte| is_padding(byte) || b"[],".contains(&byte));
        if text.starts_with(b"[") && text.ends_with(b"]") && items().all(|(word, _)| Cell::parse(word).is_number()) {
            let mut cells = Cells::of(Row { is_list: true, sample, ..row });
            for (word, span) in items() {
                cells.push(Cell::parse(word), Some(span), visit)?;
            }
            return cells.finish(visit);
        }

        let lead = raw.iter().take_while(|byte| is_padding(**byte)).count();
        let tail = raw.iter().rev().take_while(|byte| is_padding(**byte)).count();
        let cell = decimal_comma(text, self.layout.separator).unwrap_or_else(|| Cell::parse(text));
        let span = Span::new(lead, (raw.len() - tail).max(lead)).moved(base);
        visit(Event::Row(Row { cells: &[(cell, Some(span))], sample, ..row }))
    }

    fn role(&self, splitter: &Splitter, record: &[u8], offset: u64) -> Role {
        let layout = &self.layout;
        if offset < layout.start {
            return Role::Odd(Defect::TitleRow, quoted(&decode(without_ending(record))));
        }
        if offset == layout.start && !layout.names.is_empty() {
            let separator = format!("{:?}", char::from(layout.separator));
            return if layout.separator == b',' { Role::Header } else { Role::Odd(Defect::OtherSeparator, separator) };
        }
        if splitter.is_blank() {
            return Role::Odd(Defect::BlankLine, "it has only separators".to_owned());
        }

        // Tab-separated text is often written without quoting, and then each of these lines is a row.
        let lines = || without_ending(record).split(|byte| *byte == b'\n');
        let is_whole = |line: &[u8]| memchr::memchr_iter(b'\t', line).count() + 1 == layout.width;
        if layout.separator == b'\t' && lines().nth(1).is_some() && lines().all(is_whole) {
            return Role::Odd(Defect::MergedRows, counted(lines().count() as u64, "line"));
        }

        let width = splitter.fields.len();
        let overflows = || (layout.width..width).any(|extra| !splitter.field(extra).trim_ascii().is_empty());
        if layout.column.is_some_and(|column| column >= width || overflows()) {
            let detail = format!("{} where the others have {}", counted(width as u64, "field"), layout.width);
            return Role::Odd(Defect::MalformedRow, detail);
        }
        Role::Row
    }
}

impl Reader for Column {
    fn pieces(&self) -> Vec<Piece> {
        if self.has_broken_rows { vec![Piece::WHOLE] } else { text::pieces(&self.input) }
    }

    fn read(&self, piece: &Piece, delivery: Delivery, visit: &mut Visit) -> Result<(), Problem> {
        if piece.start == 0 {
            let _ = visit(Event::Opened(&self.input));
        }
        let is_cut = |[_, _, last, next]: &[u8; 4]| *last == b'\n' || (*last == b'\r' && *next != b'\n');
        let Some(start) = text::first_row(&self.input, piece, is_cut)? else { return Ok(()) };

        let (mut joiner, mut batch, mut number) = (Joiner::new(&self.layout), Integers::default(), 0);
        let outcome = self.input.lines_from(start, |line, offset| {
            if offset >= piece.end {
                if joiner.is_open() {
                    let _ = visit(Event::Unaligned);
                }
                return Ok(ControlFlow::Break(()));
            }

            let may_be_plain = delivery == Delivery::Batches && !joiner.is_open() && offset > self.layout.start;
            if may_be_plain && plain::add_row(self, line, offset, &mut batch).is_some() {
                return Ok(batch.flush_if_full(visit));
            }

            joiner.add(&self.input, line, offset, |splitter, record, span| {
                if std::str::from_utf8(record).is_err() {
                    visit(Event::Odd(Defect::NotUtf8, span, String::new()))?;
                }
                match self.role(splitter, record, span.start) {
                    Role::Odd(defect, detail) => visit(Event::Odd(defect, span, detail)),
                    Role::Header => ControlFlow::Continue(()),
                    Role::Row => {
                        number += 1;
                        self.row(
                            splitter,
                            record,
                            Row { number: number - 1, span: Some(span), ..Row::default() },
                            visit,
                        )
                    }
                }
            })
        });

        let _ = batch.flush(visit);
        if outcome?.is_break() { Ok(()) } else { joiner.finish(&self.input) }
    }

    fn sampled_bytes(&self) -> u64 {
        self.sampled_bytes
    }
}

pub fn records(input: &Input, wanted: &[&str], visit: &mut VisitRecord) -> Result<(), Problem> {
    let head = input.read(input.start(), HEAD_BYTES)?;
    let layout = layout::sniff(input, &head, wanted.first().copied(), &mut Vec::new())?;
    let columns = super::find_all(&input.path, &layout.names, wanted)?;

    let (mut joiner, mut number) = (Joiner::new(&layout), 0);
    let flow = input.lines_from(input.start(), |line, offset| {
        joiner.add(input, line, offset, |splitter, _, span| {
            if span.start <= layout.start {
                return ControlFlow::Continue(());
            }

            let value = |column: &usize| match splitter.fields.get(*column) {
                Some((text, _)) if !text.is_empty() => decode(splitter.field(*column)).into(),
                _ => Value::Null,
            };
            let values: Vec<_> = columns.iter().map(value).collect();
            number += 1;
            visit(Record { number: number - 1, span: Some(span), values: &values })
        })
    })?;
    if flow.is_break() { Ok(()) } else { joiner.finish(input) }
}

/// Joins the lines that quotes hold together into one record.
struct Joiner {
    splitter: Splitter,
    /// Quotes mean nothing in the titles before this offset.
    table_start: u64,
    record: Vec<u8>,
    start: u64,
}

impl Joiner {
    fn new(layout: &Layout) -> Self {
        Self { splitter: Splitter::new(layout.separator), table_start: layout.start, record: Vec::new(), start: 0 }
    }

    fn is_open(&self) -> bool {
        !self.record.is_empty()
    }

    /// Visits the record that this line ends, unless it is empty.
    fn add(
        &mut self,
        input: &Input,
        line: &[u8],
        offset: u64,
        visit: impl FnOnce(&Splitter, &[u8], Span) -> ControlFlow<()>,
    ) -> Result<ControlFlow<()>, Problem> {
        // Only a line with a quote in it can close an open one.
        let may_end = !self.is_open() || line.contains(&b'"');
        if !self.is_open() {
            self.start = offset;
        }
        self.record.extend(line);

        let mut flow = ControlFlow::Continue(());
        if may_end && (self.splitter.split(&self.record) || self.start < self.table_start) {
            if !self.record.trim_ascii().is_empty() {
                flow = visit(&self.splitter, &self.record, Span::new(0, self.record.len()).moved(self.start));
            }
            self.record.clear();
        }

        if self.record.len() > limits::RECORD_BYTES {
            return Err(Problem::at(&input.path, self.start, "a quote is never closed"));
        }
        Ok(flow)
    }

    fn finish(self, input: &Input) -> Result<(), Problem> {
        if self.is_open() {
            return Err(Problem::at(&input.path, self.start, "it is cut short, or a quote is never closed"));
        }
        Ok(())
    }
}

fn breaks_inside_quotes(lines: &[u8]) -> bool {
    let mut is_quoted = false;
    for position in memchr::memchr2_iter(b'"', b'\n', lines) {
        if lines[position] == b'\n' && is_quoted {
            return true;
        }
        is_quoted ^= lines[position] == b'"';
    }
    false
}

/// Spreadsheets that separate with semicolons write 3.0 as `3,0`. Three digits after the comma could be thousands.
fn decimal_comma(text: &[u8], separator: u8) -> Option<Cell<'static>> {
    let comma = text.iter().position(|byte| *byte == b',').filter(|at| separator != b',' && text.len() - at != 4)?;
    let (whole, fraction) = (&text[..comma], &text[comma + 1..]);

    // With another separator, `4,27` is more often two labels.
    if separator != b';' && fraction.iter().any(|digit| *digit != b'0') {
        return None;
    }
    fast_float2::parse([whole, b".", fraction].concat()).ok().map(Cell::Float)
}
