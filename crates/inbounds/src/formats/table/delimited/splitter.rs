//! The fields of one record.

use std::ops::Range;

use csv_core::{ReadFieldResult, ReaderBuilder};

use crate::formats::cell::{without_ending, words};
use crate::storage::text::decode;

/// Splits records into fields, with the range that each one's text has in the record.
pub struct Splitter {
    separator: u8,
    reader: csv_core::Reader,
    text: Vec<u8>,
    pub fields: Vec<(Range<usize>, Range<usize>)>,
}

impl Splitter {
    pub fn new(separator: u8) -> Self {
        Self {
            separator,
            reader: ReaderBuilder::new().delimiter(separator).build(),
            text: Vec::new(),
            fields: Vec::new(),
        }
    }

    /// Says whether the record is whole, and not open inside quotes.
    pub fn split(&mut self, record: &[u8]) -> bool {
        let record = without_ending(record);
        self.fields.clear();
        self.text.clear();
        if self.separator == b' ' {
            self.text.extend(record);
            self.fields.extend(
                words(record, 0, |byte| byte.is_ascii_whitespace()).map(|(_, span)| (span.range(), span.range())),
            );
            return true;
        }
        if self.separator == b':' {
            self.split_at_double_colons(record);
            return true;
        }
        self.text.resize(record.len() + 2, 0);
        self.reader.reset();
        let (mut read, mut written) = (0, 0);
        while read < record.len() {
            let (result, used, made) = self.reader.read_field(&record[read..], &mut self.text[written..]);
            let ended = matches!(result, ReadFieldResult::Field { .. });
            self.fields.push((written..written + made, read..read + used - usize::from(ended)));
            (read, written) = (read + used, written + made);
            if ended && read == record.len() {
                self.fields.push((written..written, read..read));
            }
        }
        record.is_empty()
            || matches!(self.reader.read_field(b"\n", &mut self.text[written..]).0, ReadFieldResult::Field { .. })
    }

    fn split_at_double_colons(&mut self, record: &[u8]) {
        self.text.extend(record);

        let mut start = 0;
        for end in memchr::memmem::find_iter(record, b"::").chain([record.len()]) {
            self.fields.push((start..end, start..end));
            start = end + 2;
        }
    }

    pub fn field(&self, position: usize) -> &[u8] {
        &self.text[self.fields[position].0.clone()]
    }

    pub fn names(&self) -> Vec<String> {
        let name = |position| {
            // R quotes the words that it separates with spaces.
            let name = decode(self.field(position));
            if self.separator == b' ' { name.trim_matches('"').to_owned() } else { name.into_owned() }
        };
        (0..self.fields.len()).map(name).collect()
    }

    pub fn is_blank(&self) -> bool {
        (0..self.fields.len()).all(|position| self.field(position).trim_ascii().is_empty())
    }
}
