//! The text of a config file.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::Origin;
use crate::finding::{Problem, Span};
use crate::storage::input::{Input, text_of};
use crate::util::limits;

pub struct ConfigFile {
    pub path: Arc<Path>,
    pub text: String,
    /// The length of the byte-order mark, which `text` lacks.
    skipped: u64,
    /// For a file in a one-byte code page: where each character that grew starts in `text`, and the growth so far.
    growth: Vec<(usize, usize)>,
}

impl ConfigFile {
    pub fn read(path: &Path) -> Result<Self, Problem> {
        let input = Input::open(path)?;
        let bytes = input.whole(limits::CONFIG_BYTES)?;
        let content = &bytes[input.start() as usize..];
        let text = text_of(content).into_owned();
        let mut growth: Vec<(usize, usize)> = Vec::new();
        if text.len() != content.len() {
            for (at, c) in text.char_indices().filter(|(_, c)| !c.is_ascii()) {
                growth.push((at, growth.last().map_or(0, |last| last.1) + c.len_utf8() - 1));
            }
        }
        Ok(Self { path: crate::util::paths::tidy(path).into(), text, skipped: input.start(), growth })
    }

    pub fn from_text(path: &Path, text: &str) -> Self {
        Self { path: path.into(), text: text.to_owned(), skipped: 0, growth: Vec::new() }
    }

    /// The offset in the file of an offset in `text`.
    pub fn offset(&self, at: usize) -> u64 {
        let earlier = self.growth.partition_point(|(start, _)| *start < at);
        let grown = earlier.checked_sub(1).map_or(0, |last| self.growth[last].1);
        self.skipped + at.saturating_sub(grown) as u64
    }

    pub fn span(&self, range: Range<usize>) -> Span {
        Span { start: self.offset(range.start), end: self.offset(range.end) }
    }

    pub fn origin(&self, range: Range<usize>) -> Origin {
        Origin::File { path: self.path.clone(), span: self.span(range), literal: true }
    }

    pub fn problem(&self, at: usize, cause: impl std::fmt::Display) -> Problem {
        Problem::at(&self.path, self.offset(at), cause)
    }

    pub fn line_ending(&self) -> &'static str {
        if self.text.contains("\r\n") { "\r\n" } else { "\n" }
    }
}
