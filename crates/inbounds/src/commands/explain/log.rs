//! Streams a log, whatever it was saved as: plain, gzip, UTF-16 or a notebook.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;

use super::notebook;
use crate::finding::{InFile, Problem};
use crate::storage::text::utf16;
use crate::util::limits;

const BLOCK: usize = 1 << 20;
const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];

/// Takes the log a block at a time.
type Sink<'a> = &'a mut dyn FnMut(&[u8]);

/// Reads the file at `path`, or standard input.
pub fn read(path: Option<&Path>, sink: Sink) -> Result<(), Problem> {
    match path {
        Some(path) => File::open(path).and_then(|file| decode(file, sink)).in_file(path),
        None => decode(io::stdin().lock(), sink).in_file("standard input".as_ref()),
    }
}

pub fn decode(mut reader: impl Read, sink: Sink) -> io::Result<()> {
    let mut first = Vec::new();
    next_block(&mut reader, &mut first)?;
    if !first.starts_with(GZIP_MAGIC) {
        return unpacked(first, &mut reader, sink);
    }

    let mut reader = MultiGzDecoder::new(BufReader::new(Cursor::new(first).chain(reader)));
    let mut first = Vec::new();
    next_block(&mut reader, &mut first)?;
    unpacked(first, &mut reader, sink)
}

/// `buffer` holds the first block, which tells what the rest is.
fn unpacked(mut buffer: Vec<u8>, rest: &mut dyn Read, sink: Sink) -> io::Result<()> {
    if notebook::may_start(&buffer) {
        rest.take(limits::RECORD_BYTES as u64).read_to_end(&mut buffer)?;
        if let Some(log) = notebook::log(&buffer) {
            log.as_bytes().chunks(BLOCK).for_each(sink);
            return Ok(());
        }
    }

    let mut decoder = utf16(&buffer).map(|encoding| encoding.new_decoder());
    while !buffer.is_empty() {
        if let Some(decoder) = &mut decoder {
            let mut decoded = String::with_capacity(decoder.max_utf8_buffer_length(buffer.len()).unwrap_or(0));
            let _ = decoder.decode_to_string(&buffer, &mut decoded, false);
            sink(decoded.as_bytes());
        } else {
            buffer.chunks(BLOCK).for_each(&mut *sink);
        }
        next_block(rest, &mut buffer)?;
    }
    Ok(())
}

fn next_block(reader: &mut dyn Read, buffer: &mut Vec<u8>) -> io::Result<()> {
    buffer.clear();
    match reader.take(BLOCK as u64).read_to_end(buffer) {
        // A job that was killed leaves its gzip unfinished, and what came before is still its log.
        Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => Err(error),
        _ => Ok(()),
    }
}
