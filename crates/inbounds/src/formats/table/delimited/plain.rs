//! The common row, with no quotes and a label in bare digits, read without copying it.

use std::ops::Range;

use super::Column;
use crate::finding::Span;
use crate::formats::cell::without_ending;
use crate::formats::table::{Integers, sample_hash};

/// `None`, with nothing added, for any row that needs a closer look.
#[inline]
pub fn add_row(column: &Column, line: &[u8], offset: u64, batch: &mut Integers) -> Option<()> {
    let text = without_ending(line);
    let (label, sample) = match (column.layout.separator, column.layout.column) {
        (b' ', None) if column.sample.is_none() => last_word(text),
        (b' ' | b':', _) | (_, None) => return None,
        (_, Some(label)) => fields(column, text, label)?,
    };

    let digits = &text[label.clone()];
    if !(1..=18).contains(&digits.len()) || !digits.iter().all(u8::is_ascii_digit) {
        return None;
    }
    if !text.is_ascii() && std::str::from_utf8(text).is_err() {
        return None;
    }

    batch.values.push(digits.iter().fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0')));
    batch.end_row();
    batch.spans.push(Span::new(label.start, label.end).moved(offset));
    batch.row_spans.push(Span::new(0, line.len()).moved(offset));
    if let Some(sample) = sample
        && offset < column.sampled_bytes
    {
        batch.samples.push(sample_hash(&text[sample]));
    }
    Some(())
}

/// Where the label is, and the sample's name.
type Fields = (Range<usize>, Option<Range<usize>>);

fn last_word(text: &[u8]) -> Fields {
    let start = text.iter().rposition(u8::is_ascii_whitespace).map_or(0, |space| space + 1);
    (start..text.len(), (start > 0).then_some(0..start))
}

#[inline]
fn fields(column: &Column, text: &[u8], label_position: usize) -> Option<Fields> {
    let (mut label, mut sample) = (0..0, None);
    let (mut start, mut count) = (0, 0);
    loop {
        let end = memchr::memchr2(column.layout.separator, b'"', &text[start..]).map_or(text.len(), |at| start + at);
        if count == label_position {
            label = start..end;
        }
        if Some(count) == column.sample {
            sample = Some(start..end);
        }
        (start, count) = (end + 1, count + 1);

        match text.get(end) {
            Some(b'"') => return None,
            Some(_) => {}
            None => return (count == column.layout.width).then_some((label, sample)),
        }
    }
}
