//! Finds signatures in a stream, in constant memory.
//!
//! Both the log and the signatures are squeezed down to their letters and comparison signs. Wrapping, colour codes,
//! lost backticks, HTML escapes and changing numbers then make no difference.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use regex::Regex;

use super::mentions::{ADVICE, FRAMEWORKS};
use super::signatures::{SIGNATURES, Signature, Strength};

/// How much of the log is kept from its start, and from each side of the first failure.
const CONTEXT: usize = 1 << 18;
/// More than any signature takes, however it is wrapped and coloured.
const OVERLAP: usize = 1 << 11;
/// Among this many occurrences, one in a real kernel line is quoted in preference to one in a title.
const QUOTES_TRIED: u64 = 8;

pub struct Hit {
    pub signature: &'static Signature,
    pub offset: u64,
    pub line: String,
    pub count: u64,
}

pub struct Matches {
    pub hits: Vec<Hit>,
    pub framework: Option<&'static str>,
    pub advice: Vec<&'static str>,
    pub head: String,
    pub before: String,
    pub after: String,
}

#[derive(Clone, Copy)]
enum Meaning {
    Signature(usize),
    Framework(usize),
    Advice(usize),
}

pub struct Matcher {
    automaton: AhoCorasick,
    meanings: Vec<Meaning>,
    hits: Vec<Option<Hit>>,
    frameworks: Vec<bool>,
    advice: Vec<bool>,
    head: Vec<u8>,
    /// The last `CONTEXT` bytes, then the block being searched.
    window: Vec<u8>,
    window_offset: u64,
    squeezed: Vec<u8>,
    /// The log before and from the first failure, and whether that failure is only a weak sign.
    around: Option<(Vec<u8>, Vec<u8>, bool)>,
}

/// Squeezes `bytes` until `out` is longer than `most`, and says how many bytes that took.
fn squeeze(bytes: &[u8], out: &mut Vec<u8>, most: usize) -> usize {
    const ESCAPES: [(&[u8], u8); 11] = [
        (b"lt;", b'<'),
        (b"gt;", b'>'),
        (b"quot;", 0),
        (b"nbsp;", 0),
        (b"apos;", 0),
        (b"#x27;", 0),
        (b"#x60;", 0),
        (b"u003c", b'<'),
        (b"u003e", b'>'),
        (b"u0026", 0),
        (b"\"", 0),
    ];
    static KEPT: LazyLock<[u8; 256]> = LazyLock::new(|| {
        std::array::from_fn(|byte| {
            Some(byte as u8)
                .filter(|byte| byte.is_ascii_alphabetic() || b"<>=".contains(byte))
                .map_or(0, |byte| byte.to_ascii_lowercase())
        })
    });
    let (kept, mut at, mut length) = (&*KEPT, 0, 0);
    out.resize(bytes.len() + 1, 0);
    while at < bytes.len() && length <= most {
        let mut byte = kept[usize::from(bytes[at])];
        at += 1;
        match bytes[at - 1] {
            0x1b if bytes.get(at) == Some(&b'[') => {
                at += bytes[at..].iter().take(32).position(u8::is_ascii_alphabetic).map_or(0, |end| end + 1)
            }
            b'&' | b'\\' => {
                while bytes[at..].starts_with(b"amp;") {
                    at += 4;
                }
                if let Some((name, meaning)) = ESCAPES.iter().find(|(name, _)| bytes[at..].starts_with(name)) {
                    (at, byte) = (at + name.len(), *meaning);
                }
            }
            _ => {}
        }
        out[length] = byte;
        length += usize::from(byte != 0);
    }
    out.truncate(length);
    at
}

/// Text as a person would read it: no colour codes, no HTML escapes, and a line for each redraw of a progress bar.
pub fn readable(bytes: &[u8]) -> String {
    static CODES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?:\x1b|\\x1b|\\u001b|␛)\[[0-9;?]*[A-Za-z]|\[[0-9][0-9;]*m").expect("a valid pattern")
    });
    // Line by line, since a log mixes the output of several programs, and may be cut anywhere.
    let text: String = bytes.split_inclusive(|byte| *byte == b'\n').map(crate::storage::text::decode).collect();
    let text = text.replace('\0', "").replace("\r\n", "\n").replace('\r', "\n");
    // Text that passed through two web pages is escaped twice.
    html_escape::decode_html_entities(&html_escape::decode_html_entities(&CODES.replace_all(&text, ""))).into_owned()
}

/// The log line around a match, joined up again if it was wrapped, and cut to the part that matters.
fn quote(bytes: &[u8], start: usize, end: usize) -> String {
    static KERNEL_LINE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?:[A-Za-z0-9_]+\.(?:cuh?|hip|h):[0-9]+:|[A-Za-z.]*Error:).*").expect("a valid pattern")
    });
    let is_break = |byte: &u8| matches!(byte, b'\n' | b'\r');
    let from = start.saturating_sub(400);
    let from = bytes[from..start].iter().rposition(is_break).map_or(from, |at| from + at + 1);
    let to = bytes.len().min(end + 160);
    let wrapped_end = memchr::memmem::find(&bytes[end..to.min(end + 60)], b" failed.").map(|at| at + 8);
    let to = wrapped_end.or_else(|| bytes[end..to].iter().position(is_break)).map_or(to, |at| end + at);
    let (lead, rest) = (readable(&bytes[from..start]), readable(&bytes[start..to]).replace('\n', ""));
    let lead = KERNEL_LINE.find(&lead).map_or(lead.as_str(), |found| found.as_str());
    let lead = lead
        .char_indices()
        .rev()
        .nth(170)
        .map_or(lead.trim_start().to_owned(), |(cut, _)| format!("...{}", &lead[cut..]));
    lead + rest.find(" failed.").map_or(rest.trim_end(), |at| &rest[..at + 8])
}

impl Matcher {
    pub fn new() -> Self {
        let signatures = SIGNATURES.iter().enumerate().map(|(at, signature)| (signature.texts, Meaning::Signature(at)));
        let frameworks = FRAMEWORKS.iter().enumerate().map(|(at, (_, signs))| (*signs, Meaning::Framework(at)));
        let advice = ADVICE.iter().enumerate().map(|(at, (signs, _))| (*signs, Meaning::Advice(at)));
        let squeezed = |text: &&str| {
            let mut pattern = Vec::new();
            squeeze(text.as_bytes(), &mut pattern, usize::MAX);
            pattern
        };
        let all = signatures
            .chain(frameworks)
            .chain(advice)
            .flat_map(|(texts, meaning)| texts.iter().map(move |text| (squeezed(text), meaning)));
        let (patterns, meanings): (Vec<_>, Vec<_>) = all.unzip();
        Self {
            automaton: AhoCorasick::builder().kind(Some(AhoCorasickKind::DFA)).build(patterns).expect("a small table"),
            meanings,
            hits: SIGNATURES.iter().map(|_| None).collect(),
            frameworks: vec![false; FRAMEWORKS.len()],
            advice: vec![false; ADVICE.len()],
            head: Vec::new(),
            window: Vec::new(),
            window_offset: 0,
            squeezed: Vec::new(),
            around: None,
        }
    }

    pub fn feed(&mut self, block: &[u8]) {
        let fill = |kept: &mut Vec<u8>| kept.extend(&block[..block.len().min(CONTEXT.saturating_sub(kept.len()))]);
        fill(&mut self.head);
        self.around.iter_mut().for_each(|(_, after, _)| fill(after));
        let dropped = self.window.len().saturating_sub(CONTEXT);
        self.window.drain(..dropped);
        self.window_offset += dropped as u64;
        let from = self.window.len().saturating_sub(OVERLAP);
        squeeze(&self.window[from..], &mut self.squeezed, usize::MAX);
        let searched = self.squeezed.len();
        self.window.extend(block);
        squeeze(&self.window[from..], &mut self.squeezed, usize::MAX);
        let mut scratch = Vec::new();
        for found in self.automaton.find_overlapping_iter(&self.squeezed).filter(|found| found.end() > searched) {
            let at = match self.meanings[found.pattern()] {
                Meaning::Signature(at) => at,
                Meaning::Framework(at) => {
                    self.frameworks[at] = true;
                    continue;
                }
                Meaning::Advice(at) => {
                    self.advice[at] = true;
                    continue;
                }
            };
            if let Some(hit) = &mut self.hits[at] {
                hit.count += 1;
                if hit.count > QUOTES_TRIED || hit.line.contains("thread:") || hit.line.contains("Error") {
                    continue;
                }
            }
            let mut raw = |position: usize| from + squeeze(&self.window[from..], &mut scratch, position);
            let (start, end) = (raw(found.start()) - 1, raw(found.end() - 1));
            let (signature, line) = (&SIGNATURES[at], quote(&self.window, start, end));
            let is_logged = line.contains("thread:") || line.contains("Error");
            let hit = self.hits[at].get_or_insert_with(|| Hit {
                signature,
                offset: self.window_offset + start as u64,
                line: line.clone(),
                count: 1,
            });
            if is_logged {
                hit.line = line;
            }
            let weak =
                !is_logged || matches!(signature.strength, Strength::Other | Strength::Disguise | Strength::KernelFile);
            if self.around.as_ref().is_none_or(|(.., was_weak)| *was_weak && !weak) {
                let (before, after) = self.window.split_at(start);
                self.around = Some((
                    before[start.saturating_sub(CONTEXT)..].to_vec(),
                    after[..after.len().min(CONTEXT)].to_vec(),
                    weak,
                ));
            }
        }
    }

    pub fn finish(self) -> Matches {
        let (before, after, _) = self.around.unwrap_or_default();
        Matches {
            hits: self.hits.into_iter().flatten().collect(),
            framework: FRAMEWORKS.iter().zip(self.frameworks).find(|(_, seen)| *seen).map(|((name, _), _)| *name),
            advice: ADVICE.iter().zip(self.advice).filter(|(_, seen)| *seen).map(|((_, answer), _)| *answer).collect(),
            head: readable(&self.head),
            before: readable(&before),
            after: readable(&after),
        }
    }
}
