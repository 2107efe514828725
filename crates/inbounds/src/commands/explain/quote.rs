//! Pieces of a log as a person would read them.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::storage::text::decode;

/// How far from a match the two ends of its line are looked for, in bytes.
const REACH_BEFORE: usize = 400;
const REACH_AFTER: usize = 160;
/// How an assertion's line ends, and how soon after the match that must come.
const FAILED: &str = " failed.";
const FAILED_WITHIN: usize = 60;
/// The characters of a line that are shown before its match.
const LEAD_SHOWN: usize = 171;

/// No colour codes, no HTML escapes, and a line for each redraw of a progress bar.
pub fn readable(bytes: &[u8]) -> String {
    static CODES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?:\x1b|\\x1b|\\u001b|␛)\[[0-9;?]*[A-Za-z]|\[[0-9][0-9;]*m").expect("a valid pattern")
    });

    // Line by line, since a log mixes the output of several programs, and may be cut anywhere.
    let text: String = bytes.split_inclusive(|byte| *byte == b'\n').map(decode).collect();
    let text = text.replace('\0', "").replace("\r\n", "\n").replace('\r', "\n");
    let plain = CODES.replace_all(&text, "");

    // Text that passed through two web pages is escaped twice.
    html_escape::decode_html_entities(&html_escape::decode_html_entities(&plain)).into_owned()
}

/// The log line around a match, joined up again if it was wrapped, and cut to the part that matters.
pub fn line_around(bytes: &[u8], found: Range<usize>) -> String {
    let lead = readable(&bytes[line_start(bytes, found.start)..found.start]);
    let rest = readable(&bytes[found.start..line_end(bytes, found.end)]).replace('\n', "");

    let rest = match rest.find(FAILED) {
        Some(at) => &rest[..at + FAILED.len()],
        None => rest.trim_end(),
    };
    shortened(&lead) + rest
}

fn is_break(byte: &u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

fn line_start(bytes: &[u8], start: usize) -> usize {
    let earliest = start.saturating_sub(REACH_BEFORE);
    bytes[earliest..start].iter().rposition(is_break).map_or(earliest, |at| earliest + at + 1)
}

fn line_end(bytes: &[u8], end: usize) -> usize {
    let after = &bytes[end..bytes.len().min(end + REACH_AFTER)];

    // An assertion that was wrapped goes on past the break.
    if let Some(at) = memchr::memmem::find(&after[..after.len().min(FAILED_WITHIN)], FAILED.as_bytes()) {
        return end + at + FAILED.len();
    }
    end + after.iter().position(is_break).unwrap_or(after.len())
}

/// Starts at the kernel's file or the error's name, and so leaves out timestamps and folders.
fn shortened(lead: &str) -> String {
    static KERNEL_LINE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?:[A-Za-z0-9_]+\.(?:cuh?|hip|h):[0-9]+:|[A-Za-z.]*Error:).*").expect("a valid pattern")
    });

    let lead = KERNEL_LINE.find(lead).map_or(lead, |found| found.as_str());
    match lead.char_indices().nth_back(LEAD_SHOWN - 1) {
        Some((cut, _)) => format!("...{}", &lead[cut..]),
        None => lead.trim_start().to_owned(),
    }
}
