//! Streams a log as UTF-8, whatever it was saved as: plain, gzip, UTF-16 or a notebook.

use std::io::{self, BufReader, Read};
use std::path::Path;

use serde_json::Value;

use crate::finding::{InFile, Problem};
use crate::storage::text::{BOM, utf16};
use crate::util::limits;

const BLOCK: usize = 1 << 20;

pub fn read(path: Option<&Path>, sink: &mut dyn FnMut(&[u8])) -> Result<(), Problem> {
    match path {
        Some(path) => std::fs::File::open(path).and_then(|file| decode(file, sink)).in_file(path),
        None => decode(io::stdin().lock(), sink).in_file("standard input".as_ref()),
    }
}

fn block(reader: &mut dyn Read, buffer: &mut Vec<u8>) -> io::Result<()> {
    buffer.clear();
    match reader.take(BLOCK as u64).read_to_end(buffer) {
        // A job that was killed leaves its gzip unfinished, and what came before is still its log.
        Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => Err(error),
        _ => Ok(()),
    }
}

pub fn decode(mut reader: impl Read, sink: &mut dyn FnMut(&[u8])) -> io::Result<()> {
    let mut buffer = Vec::new();
    block(&mut reader, &mut buffer)?;
    if !buffer.starts_with(&[0x1f, 0x8b]) {
        return text(&mut reader, buffer, sink);
    }
    let mut unpacked = flate2::bufread::MultiGzDecoder::new(BufReader::new(io::Cursor::new(buffer).chain(reader)));
    let mut buffer = Vec::new();
    block(&mut unpacked, &mut buffer)?;
    text(&mut unpacked, buffer, sink)
}

fn text(reader: &mut dyn Read, mut buffer: Vec<u8>, sink: &mut dyn FnMut(&[u8])) -> io::Result<()> {
    let start = buffer.strip_prefix(BOM).unwrap_or(&buffer).trim_ascii_start();
    let has = |key: &[u8]| memchr::memmem::find(start, key).is_some();
    if start.starts_with(b"{") && has(b"\"cells\"") && has(b"\"cell_type\"") {
        reader.take(limits::RECORD_BYTES as u64).read_to_end(&mut buffer)?;
        if let Ok(notebook) = serde_json::from_slice::<Value>(buffer.strip_prefix(BOM).unwrap_or(&buffer)) {
            outputs(&notebook, sink);
            return Ok(());
        }
    }
    let mut decoder = utf16(&buffer).map(|encoding| encoding.new_decoder());
    while !buffer.is_empty() {
        match &mut decoder {
            Some(decoder) => {
                let mut decoded = String::with_capacity(decoder.max_utf8_buffer_length(buffer.len()).unwrap_or(0));
                let _ = decoder.decode_to_string(&buffer, &mut decoded, false);
                sink(decoded.as_bytes());
            }
            None => buffer.chunks(BLOCK).for_each(&mut *sink),
        }
        block(reader, &mut buffer)?;
    }
    Ok(())
}

/// A notebook's shell commands and saved outputs, in order.
fn outputs(notebook: &Value, sink: &mut dyn FnMut(&[u8])) {
    let joined = |value: &Value, separator: &str| match value {
        Value::Array(lines) => lines.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(separator),
        other => other.as_str().unwrap_or_default().to_owned(),
    };
    let mut all = String::new();
    for cell in notebook["cells"].as_array().into_iter().flatten() {
        let command = Some(joined(&cell["source"], "")).filter(|source| source.trim_start().starts_with('!'));
        let outputs = cell["outputs"].as_array().into_iter().flatten().flat_map(|output| {
            let error = output["ename"].as_str().map(|name| format!("{name}: {}", joined(&output["evalue"], "")));
            [
                joined(&output["text"], ""),
                joined(&output["data"]["text/plain"], ""),
                joined(&output["traceback"], "\n"),
                error.unwrap_or_default(),
            ]
        });
        command
            .into_iter()
            .chain(outputs)
            .filter(|text| !text.is_empty())
            .for_each(|text| all.extend([text.as_str(), "\n"]));
    }
    all.as_bytes().chunks(BLOCK).for_each(sink);
}
