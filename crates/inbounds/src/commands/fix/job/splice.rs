//! Copies a text file with some spans replaced, as a stream. Every other byte stays as it is.

use std::io::Write;

use crate::finding::{InFile, Place, Problem, Span};
use crate::storage::input::Input;
use crate::storage::text::decode;

const BLOCK: usize = 1 << 20;

pub struct Splicer<'a> {
    input: &'a Input,
    out: &'a mut (dyn Write + Send),
    /// How far the input has been dealt with.
    done: u64,
    window: Vec<u8>,
    window_start: u64,
    /// For UTF-16, the result so far, which is converted back at the end.
    transcribed: Vec<u8>,
    pub count: u64,
    /// The first few changes: where, and the new text.
    pub samples: Vec<(Place, String)>,
    most_samples: usize,
}

impl<'a> Splicer<'a> {
    pub fn new(input: &'a Input, out: &'a mut (dyn Write + Send), most_samples: usize) -> Self {
        Self {
            input,
            out,
            done: 0,
            window: Vec::new(),
            window_start: 0,
            transcribed: Vec::new(),
            count: 0,
            samples: Vec::new(),
            most_samples,
        }
    }

    pub fn path(&self) -> &std::path::Path {
        &self.input.path
    }

    fn emit(out: &mut dyn Write, transcribed: &mut Vec<u8>, input: &Input, bytes: &[u8]) -> Result<(), Problem> {
        if input.utf16.is_none() {
            out.write_all(bytes).in_file(&input.path)
        } else {
            transcribed.write_all(bytes).in_file(&input.path)
        }
    }

    fn copy_to(&mut self, end: u64) -> Result<(), Problem> {
        while self.done < end.min(self.input.len) {
            if self.done >= self.window_start + self.window.len() as u64 {
                self.window_start = self.done;
                self.input.read_into(self.done, BLOCK, &mut self.window)?;
            }

            let rest = &self.window[(self.done - self.window_start) as usize..];
            let bytes = &rest[..rest.len().min((end - self.done) as usize)];
            Self::emit(self.out, &mut self.transcribed, self.input, bytes)?;
            self.done += bytes.len() as u64;
        }
        Ok(())
    }

    /// Edits must come in order. One inside a span that is gone already is passed over.
    pub fn replace(&mut self, span: Span, text: &[u8]) -> Result<(), Problem> {
        if span.start < self.done {
            return Ok(());
        }

        self.copy_to(span.start)?;
        Self::emit(self.out, &mut self.transcribed, self.input, text)?;
        self.done = span.end;
        self.count += 1;

        if self.samples.len() < self.most_samples {
            let shown = if text.is_empty() { self.without_leading_comma(span)? } else { span };
            self.samples.push((Place::span(&self.input.path, shown), decode(text).into_owned()));
        }
        Ok(())
    }

    /// A removed record may take with it the comma that ends the line of the one before, which is kept.
    fn without_leading_comma(&self, span: Span) -> Result<Span, Problem> {
        let head = self.input.read(span.start, span.range().len().min(256))?;
        let Some(rest) = head.trim_ascii_start().strip_prefix(b",") else { return Ok(span) };

        let lead = head.len() - rest.trim_ascii_start().len();
        Ok(Span { start: span.start + lead as u64, ..span })
    }

    /// Copies the rest, unless there was no edit, in which case nothing is written at all.
    pub fn finish(&mut self) -> Result<(), Problem> {
        if self.count == 0 {
            return Ok(());
        }
        self.copy_to(self.input.len)?;

        let to_bytes =
            if self.input.utf16 == Some(encoding_rs::UTF_16BE) { u16::to_be_bytes } else { u16::to_le_bytes };
        let encoded: Vec<u8> = String::from_utf8_lossy(&self.transcribed).encode_utf16().flat_map(to_bytes).collect();
        self.out.write_all(&encoded).in_file(&self.input.path)
    }
}

/// A new number in the spelling of the old one: its quotes, its padding with zeros, and its `.0`.
pub fn respelled(old: &[u8], new: i64) -> Vec<u8> {
    let start = old.iter().position(|byte| !b"\" \t\r\n+".contains(byte)).unwrap_or(0);
    let end = old.iter().rposition(|byte| !b"\" \t\r\n".contains(byte)).map_or(start, |last| last + 1).max(start);
    let number = &old[start..end];
    let (mut lead, trail) = (&old[..start], &old[end..]);
    if new < 0 {
        lead = lead.strip_suffix(b"+").unwrap_or(lead);
    }

    let digits = number.iter().take_while(|byte| byte.is_ascii_digit() || **byte == b'-').count();
    let width = if number.starts_with(b"0") { digits } else { 0 };
    let fraction = match &number[digits..] {
        fraction @ [b'.' | b',', zeros @ ..] if zeros.iter().all(|byte| *byte == b'0') => fraction,
        _ => &[],
    };

    [lead, format!("{new:0width$}").as_bytes(), fraction, trail].concat()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_number_keeps_its_spelling() {
        for (old, new) in [
            ("3", "12"),
            ("3.00", "12.00"),
            ("\"3\"", "\"12\""),
            ("003", "012"),
            (" +3 ", " +12 "),
            ("-1", "12"),
            ("3e0", "12"),
        ] {
            assert_eq!(super::respelled(old.as_bytes(), 12), new.as_bytes());
        }
    }
}
