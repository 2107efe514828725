//! Opens the user's files, and recognises those of the wrong kind.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use encoding_rs::Encoding;

use super::signature;
use super::text::{self, BOM};
use super::unpacker::Unpacker;
use crate::finding::{InFile, Problem};
use crate::util::limits;

/// A text file, read in blocks. UTF-16 is seen as UTF-8, with its byte-order mark kept.
pub struct Input {
    pub path: PathBuf,
    /// The largest number, for a file that is unpacked as it is read.
    pub len: u64,
    /// The byte order, for a file in UTF-16.
    pub utf16: Option<&'static Encoding>,
    pub has_bom: bool,
    body: Body,
}

enum Body {
    File(File),
    Memory(Vec<u8>),
    Packed(Box<Unpacker>),
}

impl Input {
    pub fn open(path: &Path) -> Result<Self, Problem> {
        const SMALL: u64 = 1 << 16;
        let (file, len) = open_regular(path)?;
        let mut head = vec![0; len.min(SMALL) as usize];
        let read = fill_at(&file, 0, &mut head).in_file(path)?;
        head.truncate(read);

        if let Some(encoding) = text::utf16(&head) {
            return Self::transcribed(path, encoding);
        }
        if let Some(kind) = wrong_kind(&head).or_else(|| binary_kind(&head)) {
            return Err(not_read(path).unwrap_or_else(|| Problem::new(path, kind)));
        }

        if len <= SMALL {
            return Ok(Self::from_bytes(path, head));
        }
        Ok(Self { path: path.to_owned(), len, utf16: None, has_bom: head.starts_with(BOM), body: Body::File(file) })
    }

    /// Also opens a file in gzip, which is seen unpacked. That suits only a reader that goes forwards.
    pub fn open_unpacking(path: &Path) -> Result<Self, Problem> {
        let Some(unpacker) = Unpacker::open(path)? else { return Self::open(path) };

        let mut head = Vec::new();
        unpacker.read_into(0, 512, &mut head)?;
        if text::utf16(&head).is_some() {
            return Err(Problem::new(path, "it is UTF-16 inside gzip; unpack it first"));
        }
        if let Some(kind) = wrong_kind(&head).or_else(|| binary_kind(&head)) {
            return Err(Problem::new(path, format!("once unpacked, {kind}")));
        }

        let body = Body::Packed(Box::new(unpacker));
        Ok(Self { path: path.to_owned(), len: u64::MAX, utf16: None, has_bom: head.starts_with(BOM), body })
    }

    pub fn is_streamed(&self) -> bool {
        matches!(self.body, Body::Packed(_))
    }

    /// Whether nothing lies at or after an offset, up to which the file has been read.
    #[inline]
    pub fn ends_at(&self, offset: u64) -> bool {
        match &self.body {
            Body::Packed(unpacker) => unpacker.ends_at(offset),
            _ => offset >= self.len,
        }
    }

    fn transcribed(path: &Path, encoding: &'static Encoding) -> Result<Self, Problem> {
        let bytes = read_whole(path, limits::UTF16_BYTES)?;
        let Some(text) = encoding.decode_without_bom_handling_and_without_replacement(&bytes) else {
            return Err(Problem::new(path, "it is UTF-16, and cut short or damaged"));
        };
        Ok(Self { utf16: Some(encoding), ..Self::from_bytes(path, text.into_owned().into_bytes()) })
    }

    pub fn from_bytes(path: &Path, bytes: Vec<u8>) -> Self {
        let (len, has_bom) = (bytes.len() as u64, bytes.starts_with(BOM));
        Self { path: path.to_owned(), len, utf16: None, has_bom, body: Body::Memory(bytes) }
    }

    /// The offset of the first byte of content.
    pub fn start(&self) -> u64 {
        if self.has_bom { BOM.len() as u64 } else { 0 }
    }

    /// Replaces the buffer's content with up to `most` bytes from `offset`.
    pub fn read_into(&self, offset: u64, most: usize, buffer: &mut Vec<u8>) -> Result<(), Problem> {
        let wanted = self.len.saturating_sub(offset).min(most as u64) as usize;
        match &self.body {
            Body::Packed(unpacker) => unpacker.read_into(offset, wanted, buffer)?,
            Body::Memory(bytes) => bytes[bytes.len().min(offset as usize)..][..wanted].clone_into(buffer),
            Body::File(file) => {
                buffer.resize(wanted, 0);
                if fill_at(file, offset, buffer).in_file(&self.path)? < wanted {
                    return Err(Problem::new(&self.path, "it became shorter while it was being read"));
                }
            }
        }
        Ok(())
    }

    pub fn read(&self, offset: u64, most: usize) -> Result<Vec<u8>, Problem> {
        let mut buffer = Vec::new();
        self.read_into(offset, most, &mut buffer)?;
        Ok(buffer)
    }

    pub fn whole(&self, most: u64) -> Result<Cow<'_, [u8]>, Problem> {
        match &self.body {
            _ if self.len > most => Err(too_large(&self.path, most)),
            Body::Memory(bytes) => Ok(Cow::Borrowed(bytes)),
            _ => self.read(0, self.len as usize).map(Cow::Owned),
        }
    }

    /// Calls `visit` with each line and its offset. The line includes its ending: LF, CRLF or CR.
    pub fn lines(&self, mut visit: impl FnMut(&[u8], u64) -> Result<(), Problem>) -> Result<(), Problem> {
        self.lines_from(self.start(), |line, offset| visit(line, offset).map(ControlFlow::Continue)).map(drop)
    }

    /// The same from the start of any line, until `visit` breaks off.
    pub fn lines_from(
        &self,
        mut offset: u64,
        mut visit: impl FnMut(&[u8], u64) -> Result<ControlFlow<()>, Problem>,
    ) -> Result<ControlFlow<()>, Problem> {
        let (mut size, mut buffer) = (1 << 18, Vec::new());
        while !self.ends_at(offset) {
            self.read_into(offset, size, &mut buffer)?;
            let last = self.ends_at(offset + buffer.len() as u64);
            let mut used = 0;
            while used < buffer.len() {
                let rest = &buffer[used..];
                let length = match memchr::memchr2(b'\n', b'\r', rest).map(|at| (at, rest[at], rest.get(at + 1))) {
                    Some((at, b'\r', Some(b'\n'))) => at + 2,
                    Some((_, b'\r', None)) | None if !last => break,
                    Some((at, ..)) => at + 1,
                    None => rest.len(),
                };
                if visit(&rest[..length], offset + used as u64)?.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
                used += length;
            }
            if used == 0 {
                size = self.grown(size, offset, "line")?;
            }
            offset += used as u64;
        }
        Ok(ControlFlow::Continue(()))
    }

    /// The next size to try for a window that did not hold a whole record.
    pub fn grown(&self, size: usize, offset: u64, unit: &str) -> Result<usize, Problem> {
        if size >= limits::RECORD_BYTES {
            let cause = format!("one {unit} is longer than the limit of {} MiB", limits::RECORD_BYTES >> 20);
            return Err(Problem::at(&self.path, offset, cause));
        }
        Ok((size * 4).min(limits::RECORD_BYTES))
    }
}

/// Opens a file and gives its length. Pipes and devices are refused, since reading one may never end.
pub fn open_regular(path: &Path) -> Result<(File, u64), Problem> {
    crate::util::cancel::check().in_file(path)?;

    // Asking the open file saves a second lookup of the path. The flag keeps a pipe from blocking the open.
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, rustix::fs::OFlags::NONBLOCK.bits() as i32);
    let file = options.read(true).open(path);
    let metadata = file.as_ref().map_or_else(|_| path.metadata(), File::metadata).in_file(path)?;
    if metadata.is_dir() {
        return Err(Problem::new(path, "it is a folder, not a file"));
    }
    if !metadata.is_file() {
        return Err(Problem::new(path, "it is a pipe or a device, not a regular file"));
    }
    Ok((file.in_file(path)?, metadata.len()))
}

/// Reads a binary file of at most `most` bytes.
pub fn read_whole(path: &Path, most: u64) -> Result<Vec<u8>, Problem> {
    let (file, len) = open_regular(path)?;
    if len > most {
        return Err(too_large(path, most));
    }
    let mut bytes = Vec::with_capacity(len as usize);
    file.take(len).read_to_end(&mut bytes).in_file(path)?;
    Ok(bytes)
}

pub fn too_large(path: &Path, most: u64) -> Problem {
    Problem::new(path, format!("it is larger than the limit of {} MiB for a file of its kind", most >> 20))
}

/// Explains why a binary file does not parse, preferring what the file really is to the parser's complaint.
pub fn not_a(path: &Path, expected: &str, complaint: impl std::fmt::Display) -> Problem {
    if let Some(problem) = not_read(path) {
        return problem;
    }

    let mut head = Vec::new();
    let read = File::open(path).and_then(|file| file.take(512).read_to_end(&mut head));
    match wrong_kind(&head) {
        Some(kind) => Problem::new(path, kind),
        None if matches!(read, Ok(0)) => Problem::new(path, "it is empty"),
        None => Problem::new(path, format!("it is cut short, damaged or not {expected} ({complaint})")),
    }
}

/// For a file in a format that no reader takes.
pub fn not_read(path: &Path) -> Option<Problem> {
    let format = signature::unread_format(path)?;
    Some(Problem::new(path, format!("it is {format}, a format that is not read")))
}

/// Recognises what a failed download or a careless paste leaves in a file's place.
pub fn wrong_kind(head: &[u8]) -> Option<&'static str> {
    let head = head.strip_prefix(BOM).unwrap_or(head).trim_ascii_start();
    let starts = |text: &[u8]| head.get(..text.len()).is_some_and(|start| start.eq_ignore_ascii_case(text));
    if starts(b"version https://git-lfs") {
        Some("it is a Git LFS pointer, not the data; run `git lfs pull`")
    } else if starts(b"<!doctype html") || starts(b"<html") {
        Some("it is a web page, probably an error page saved by a failed download")
    } else if starts(b"```") {
        Some("it starts with a Markdown fence; remove the lines with ```")
    } else if starts(b"<?xml") && memchr::memmem::find(&head[..head.len().min(200)], b"<Error>").is_some() {
        Some("it is a storage service's error message, saved by a failed download")
    } else {
        None
    }
}

fn binary_kind(head: &[u8]) -> Option<&'static str> {
    match head {
        [0x1f, 0x8b, ..] => Some("it is compressed with gzip; unpack it first"),
        [b'P', b'K', 3, 4, ..] => Some("it is a zip archive or a spreadsheet, not text"),
        [0x89, b'P', b'N', b'G', ..] | [0xff, 0xd8, 0xff, ..] => Some("it is an image, not text"),
        [0, 5, 0x16, 7, ..] => Some("it is a macOS resource file, not the data"),
        [b'\t'..=b'~', 0, b'\t'..=b'~', 0, ..] | [0, b'\t'..=b'~', 0, b'\t'..=b'~', ..] => {
            Some("it is UTF-16 with no byte-order mark; save it as UTF-8")
        }
        _ if head[..head.len().min(512)].contains(&0) => {
            Some("it holds a NUL byte, as binary data and UTF-16 with no byte-order mark do; save it as UTF-8 text")
        }
        _ => None,
    }
}

/// Reads until the buffer is full or the file ends. Threads may share the file.
pub fn fill_at(file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
    crate::util::cancel::check()?;

    let mut filled = 0;
    while filled < buffer.len() {
        #[cfg(unix)]
        let read = std::os::unix::fs::FileExt::read_at(file, &mut buffer[filled..], offset + filled as u64);
        #[cfg(windows)]
        let read = std::os::windows::fs::FileExt::seek_read(file, &mut buffer[filled..], offset + filled as u64);
        match read {
            Ok(0) => break,
            Ok(count) => filled += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(filled)
}
