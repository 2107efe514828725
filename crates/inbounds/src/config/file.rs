//! The text of a config file.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::rewrites::{self, Write};
use super::{Origin, UNKNOWN_WORD};
use crate::finding::{Problem, Span};
use crate::storage::input::Input;
use crate::storage::notebook;
use crate::storage::text::{code_page, decode};
use crate::util::{limits, paths};

pub struct ConfigFile {
    pub path: Arc<Path>,
    pub text: String,
    /// The length of the byte-order mark, which `text` lacks.
    skipped: u64,
    /// For a notebook or a legacy code page: the offsets at which `text` and the file get out of step, in each.
    landmarks: Vec<(usize, usize)>,
    /// For a notebook, whose `text` is its code: where each cell lies in that.
    pub cells: Option<Vec<Range<usize>>>,
    /// For a text that a script writes. It is not on the disk, so its places are that line of the script.
    written: Option<Write>,
}

impl ConfigFile {
    /// As it is when training starts.
    pub fn read(path: &Path) -> Result<Self, Problem> {
        rewrites::latest(path).map_or_else(|| Self::stored(path), Self::as_written)
    }

    pub fn as_written(write: Write) -> Result<Self, Problem> {
        let file = Self::from_text(&write.path, write.text()?);
        Ok(Self { written: Some(write), ..file })
    }

    /// As it is on the disk now.
    pub fn stored(path: &Path) -> Result<Self, Problem> {
        let input = Input::open(path)?;
        let path = paths::tidy(path).into();
        if notebook::is_notebook(&input.path) {
            let notebook::Notebook { text, cells, landmarks } = notebook::read(&input)?;
            let cells = Some(cells.into_iter().map(|cell| cell.range).collect());
            return Ok(Self { path, text, skipped: input.start(), landmarks, cells, written: None });
        }

        let bytes = input.whole(limits::CONFIG_BYTES)?;
        let content = &bytes[input.start() as usize..];

        let text = decode(content).into_owned();
        let landmarks = if text.as_bytes() == content { Vec::new() } else { landmarks(content) };
        Ok(Self { path, text, skipped: input.start(), landmarks, cells: None, written: None })
    }

    pub fn from_text(path: &Path, text: &str) -> Self {
        Self { path: path.into(), text: text.to_owned(), skipped: 0, landmarks: Vec::new(), cells: None, written: None }
    }

    /// The same code with more after it, to learn what calling into it would do.
    pub fn followed_by(mut self, code: &str) -> Self {
        let start = self.text.len() + 1;
        self.text += &format!("\n{code}\n");

        if let Some(cells) = &mut self.cells {
            cells.push(start..self.text.len());
        }
        self
    }

    /// The offset in the file of an offset in `text`.
    pub fn offset(&self, at: usize) -> u64 {
        let passed = self.landmarks.partition_point(|(in_text, _)| *in_text <= at);
        let (in_text, in_file) = self.landmarks[..passed].last().copied().unwrap_or_default();
        self.skipped + (in_file + at - in_text) as u64
    }

    pub fn span(&self, range: Range<usize>) -> Span {
        Span { start: self.offset(range.start), end: self.offset(range.end) }
    }

    pub fn origin(&self, range: Range<usize>) -> Origin {
        if let Some(write) = &self.written {
            return write.contents.origin.clone().computed();
        }

        // Anything but a number would have to be escaped to be written into a notebook.
        let is_number = || self.text.get(range.clone()).is_some_and(|text| text.parse::<i64>().is_ok());
        let literal = self.cells.is_none() || is_number();
        Origin::File { path: self.path.clone(), span: self.span(range), literal }
    }

    pub fn problem(&self, at: usize, cause: impl std::fmt::Display) -> Problem {
        match &self.written {
            Some(write) if self.text.contains(UNKNOWN_WORD) => return write.unfollowed(),
            Some(_) => return Problem::new(&self.path, format!("as the script writes it, {cause}")),
            None => {}
        }

        // Text that is copied from a web page brings these, and no editor shows them.
        let line_start = self.text.get(..at).and_then(|before| before.rfind('\n')).unwrap_or(0);
        let line_end = self.text.get(at..).and_then(|after| after.find('\n')).map_or(self.text.len(), |end| at + end);
        let start = self.text[..line_start].rfind('\n').unwrap_or(0);
        if self.text[start..line_end].contains('\u{a0}') {
            let cause = format!("{cause}; there is a no-break space (U+00A0) on this line or the one before");
            return Problem::at(&self.path, self.offset(at), cause);
        }
        Problem::at(&self.path, self.offset(at), cause)
    }

    /// Whether a repair can add to it. One that a script writes would lose the edit.
    pub fn is_stored(&self) -> bool {
        self.written.is_none()
    }

    pub fn line_ending(&self) -> &'static str {
        if self.text.contains("\r\n") { "\r\n" } else { "\n" }
    }
}

/// Decodes a byte at a time, to learn where the text and the bytes get out of step.
fn landmarks(content: &[u8]) -> Vec<(usize, usize)> {
    let mut decoder = code_page(content).new_decoder_without_bom_handling();
    let mut landmarks = Vec::new();
    let mut in_text = 0;

    for (position, byte) in content.iter().enumerate() {
        let mut character = [0; 16];
        let (_, _, written, _) = decoder.decode_to_utf8(&[*byte], &mut character, false);
        in_text += written;
        if written > 1 {
            landmarks.push((in_text, position + 1));
        }
    }
    landmarks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_found_in_the_file_whatever_its_code_page() {
        let saved = [
            ("# café crème\nnc: 3\n", encoding_rs::UTF_8),
            ("# café crème\nnc: 3\n", encoding_rs::WINDOWS_1252),
            ("# 训练数据的类别名称和标签\nnc: 3\n", encoding_rs::GBK),
            ("# クラスの数を指定します\nnc: 3\n", encoding_rs::SHIFT_JIS),
        ];
        for (text, encoding) in saved {
            let bytes = encoding.encode(text).0;
            let saved = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&saved, &bytes).unwrap();

            let file = ConfigFile::read(saved.path()).unwrap();
            let value = file.text.find('3').unwrap();
            assert_eq!(&bytes[file.span(value..value + 1).range()], b"3", "{}", encoding.name());
        }
    }
}
