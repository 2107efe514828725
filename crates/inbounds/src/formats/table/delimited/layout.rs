//! Tells the separator, the header and the label's field from the first lines of a file.

use std::collections::HashSet;

use super::splitter::Splitter;
use crate::finding::Problem;
use crate::formats::cell::{Cell, words};
use crate::formats::table::{find, no_column, normalised};
use crate::storage::input::Input;

/// A space stands for any run of white space, and a colon for MovieLens's `::`.
const SEPARATORS: [u8; 6] = *b",:\t;| ";
const SNIFFED_LINES: usize = 50;

pub struct Layout {
    pub separator: u8,
    /// The offset of the header, or without one, of the first row.
    pub start: u64,
    pub names: Vec<String>,
    /// `None` is the last field, whatever comes before it.
    pub column: Option<usize>,
    pub width: usize,
}

/// One of the first lines, as one separator splits it.
struct Line {
    start: u64,
    fields: Vec<String>,
}

/// The first lines that are not blank.
struct Reading {
    separator: u8,
    lines: Vec<Line>,
}

/// `names` is filled in even if the column is not found.
pub fn sniff(input: &Input, head: &[u8], wanted: Option<&str>, names: &mut Vec<String>) -> Result<Layout, Problem> {
    let readings = SEPARATORS.map(|separator| Reading::new(head, input.start(), separator));

    let with_header = readings.iter().filter_map(|reading| reading.under_header(wanted));
    if let Some(layout) = with_header.min_by_key(|layout| (layout.separator == b' ', std::cmp::Reverse(layout.width))) {
        names.clone_from(&layout.names);
        return Ok(layout);
    }

    // Commas in the text of a tab-separated file do not split its header.
    let mut steady = readings.iter().filter(|reading| reading.is_steady());
    let from_the_top = steady.clone().find(|reading| reading.separator != b' ' && reading.lines[0].fields.len() > 1);
    from_the_top.or(steady.next()).unwrap_or(&readings[0]).by_position(input, wanted, names)
}

impl Reading {
    fn new(head: &[u8], offset: u64, separator: u8) -> Self {
        let (mut splitter, mut lines) = (Splitter::new(separator), Vec::new());
        for (line, span) in words(head, offset, |byte| matches!(byte, b'\n' | b'\r')).take(SNIFFED_LINES) {
            splitter.split(line);
            if !splitter.is_blank() {
                lines.push(Line { start: span.start, fields: splitter.names() });
            }
        }
        Self { separator, lines }
    }

    fn is_steady(&self) -> bool {
        // A name such as `std::map` has two colons too, and MovieLens starts each row with an id.
        let is_split =
            |Line { fields, .. }: &&Line| fields.len() > 1 && (self.separator != b':' || is_number(&fields[0]));
        2 * self.lines.iter().filter(is_split).count() > self.lines.len()
    }

    /// The layout, if one line is a header that names the column.
    fn under_header(&self, wanted: Option<&str>) -> Option<Layout> {
        let Self { separator, lines } = self;
        let has_row_names = self.has_row_names();
        // A title may hold the same word, but the rows below it do not have its width.
        let fits = |at: usize| {
            let is_as_wide = lines.get(at + 1).is_none_or(|next| next.fields.len() == lines[at].fields.len());
            is_as_wide || (at == 0 && (*separator != b' ' || has_row_names))
        };
        let is_header = |line: &Line| find(&line.fields, wanted).is_some() && !line.fields.iter().any(is_number);
        let at = (0..lines.len()).find(|at| is_header(&lines[*at]) && fits(*at))?;

        let mut names = lines[at].fields.clone();
        let is_row = |Line { fields, .. }: &Line| {
            fields.len() == names.len() && fields.len() > 1 && fields.last().is_some_and(is_number)
        };
        if lines[..at].iter().any(is_row) {
            return None;
        }

        let mut column = find(&names, wanted);
        if at == 0 && has_row_names {
            names.insert(0, String::new());
            // Quoted text may hold spaces, which leaves only the last field safe.
            column = find(&names, wanted).filter(|column| *separator != b' ' || column + 1 < names.len());
        }
        Some(Layout { separator: *separator, start: lines[at].start, column, width: names.len(), names })
    }

    /// R starts each row with its name, for which the header has no field.
    fn has_row_names(&self) -> bool {
        let [header, rows @ ..] = &self.lines[..] else { return false };
        let Some(first) = rows.first() else { return false };
        // The last of the lines may have been cut short.
        let whole = if rows.len() > 2 { &rows[..rows.len() - 1] } else { rows };

        let is_counted = first.fields[0] == "1";
        let is_wider = |row: &Line| match self.separator {
            b' ' => is_counted && row.fields.len() > header.fields.len(),
            _ => row.fields.len() == header.fields.len() + 1,
        };
        let row_names: HashSet<_> = rows.iter().map(|row| &row.fields[0]).collect();
        let fills_last = rows.iter().any(|row| row.fields.last().is_some_and(|last| !last.trim().is_empty()));
        whole.iter().all(is_wider) && row_names.len() == rows.len() && fills_last && (is_counted || rows.len() > 1)
    }

    /// The layout where no header names the column.
    fn by_position(&self, input: &Input, wanted: Option<&str>, names: &mut Vec<String>) -> Result<Layout, Problem> {
        let Self { separator, lines } = self;
        let first = lines.iter().position(|line| line.fields.iter().any(is_number));
        let above = lines[..first.unwrap_or(lines.len().min(1))].last();
        let header = above.filter(|header| first.is_none_or(|first| lines[first].fields.len() == header.fields.len()));
        *names = header.map(|header| header.fields.clone()).unwrap_or_default();

        let rows = &lines[first.unwrap_or(0)..];
        let Line { start, fields } = rows.first().ok_or_else(|| Problem::new(&input.path, "it is empty"))?;
        let numeric: Vec<_> = (0..fields.len()).filter(|at| is_number(&fields[*at])).collect();
        // A leading column that counts the rows is an index.
        let has_index = fields[0] == "0" && rows[rows.len() - 1].fields[0] == (rows.len() - 1).to_string();
        // Under a header, a number is a label only if it is all that the table says of a sample.
        let is_plain_pair = names.len() <= 2 + usize::from(has_index)
            && numeric.last() == Some(&(fields.len() - 1))
            && names.last().is_none_or(|name| !is_bookkeeping(name));

        let column = match (wanted.map(str::parse::<usize>), &numeric[..]) {
            (Some(Ok(number @ (1..))), _) if number <= fields.len() => Some(number - 1),
            _ if !names.is_empty() && !is_plain_pair => return Err(no_column(&input.path, names, wanted)),
            // Paths with spaces make the last field the only safe one.
            (None, [only]) if *separator == b' ' && *only == fields.len() - 1 => None,
            (None, [only]) => Some(*only),
            (None, [0, only]) if has_index => Some(*only),
            _ if names.is_empty() => {
                let cause = format!(
                    "it has no header, so give the label's field by its number with --column, from 1 to {}",
                    fields.len()
                );
                return Err(Problem::new(&input.path, cause));
            }
            _ => return Err(no_column(&input.path, names, wanted)),
        };
        let start = header.map_or(*start, |header| header.start);
        Ok(Layout { separator: *separator, start, names: names.clone(), column, width: fields.len() })
    }
}

fn is_number(text: &impl AsRef<str>) -> bool {
    Cell::parse(text.as_ref().as_bytes()).is_number()
}

fn is_bookkeeping(name: &str) -> bool {
    let name = normalised(name);
    ["id", "idx", "index"].contains(&name.as_str())
        || ["fold", "split", "count", "image_id"].iter().any(|word| name.contains(word))
}
