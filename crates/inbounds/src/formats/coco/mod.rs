//! Streams a COCO file on every core.
//!
//! The file is cut into fixed blocks. A thread guesses where the first record of its block starts and parses from
//! there. The blocks then take turns, in order, with one walker that follows the file's true structure: it takes
//! over the guessed records wherever one starts exactly where it stands, and parses the rest itself. So a wrong
//! guess costs time and never changes the result.

#[cfg(any(test, feature = "internals"))]
pub mod agreement;
mod layout;
mod record;
#[cfg(test)]
mod tests;
mod vectors;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Condvar, Mutex, PoisonError};

use jiter::JsonErrorType;
pub use record::{Crowd, Id, Record, flags, has_area, segments};

use self::layout::Layout;
use crate::finding::{Milestone, Problem};
use crate::storage::input::Input;
use crate::storage::json::Cursor;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Section {
    Images,
    Annotations,
    Categories,
}

/// Records that follow one another in a section. Their spans index `bytes`, which starts at `base` in the file.
pub struct Batch<'a> {
    pub section: Section,
    pub records: &'a [Record],
    pub bytes: &'a [u8],
    pub base: u64,
}

#[derive(Clone, Copy)]
pub struct Options {
    pub threads: usize,
    pub block_bytes: usize,
    /// Whether records that repeat a layout may bypass the library parser.
    pub fast_path: bool,
    /// Whether to find how far each polygon reaches, which means converting every coordinate.
    pub measure_polygons: bool,
}

impl Options {
    pub fn new(threads: usize) -> Self {
        Self { threads, block_bytes: 1 << 19, fast_path: true, measure_polygons: false }
    }
}

#[derive(Default)]
pub struct Outline {
    /// Whether a later key replaces a section that was read.
    pub is_superseded: bool,
    pub sections: Vec<Section>,
    pub milestones: Vec<Milestone>,
    /// Why the file was not read to its end. What came before was visited.
    pub problem: Option<Problem>,
}

type Visit<'a> = dyn FnMut(Batch) -> Result<(), Problem> + Send + 'a;

/// Visits every record in the order of the file.
pub fn read(input: &Input, options: Options, visit: &mut Visit, progress: &(dyn Fn(u64) + Sync)) -> Outline {
    let blocks = input.len.div_ceil(options.block_bytes as u64).max(1);
    let walker =
        Walker { cursor: Cursor::new(input), state: State::Start, outline: Outline::default(), visit, options };
    let turn = Turn { held: Mutex::new((0, walker)), changed: Condvar::new() };
    let next = AtomicU64::new(0);
    crate::util::parallel::on_threads(options.threads.min(blocks as usize), || {
        let _release = Release(&turn);
        let mut block = Block::default();
        loop {
            let number = next.fetch_add(1, Ordering::Relaxed);
            if number >= blocks {
                return;
            }
            let loaded = block.load(input, number, options);
            let waiting = turn.held.lock().unwrap_or_else(PoisonError::into_inner);
            let mut held =
                turn.changed.wait_while(waiting, |held| held.0 < number).unwrap_or_else(PoisonError::into_inner);
            if held.0 > number {
                return;
            }
            held.0 += 1;
            if let Err(problem) = loaded.and_then(|()| held.1.cross(&block)) {
                held.1.outline.problem = Some(problem);
                held.0 = u64::MAX;
            }
            drop(held);
            turn.changed.notify_all();
            progress(block.length as u64);
        }
    });
    turn.held.into_inner().unwrap_or_else(PoisonError::into_inner).1.outline
}

/// The number of the block whose turn it is, and the walker.
struct Turn<'a, 'b> {
    held: Mutex<(u64, Walker<'a, 'b>)>,
    changed: Condvar,
}

/// Lets the other threads go if this one panics, so that they do not wait for its block for ever.
struct Release<'t, 'a, 'b>(&'t Turn<'a, 'b>);

impl Drop for Release<'_, '_, '_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.held.lock().unwrap_or_else(PoisonError::into_inner).0 = u64::MAX;
            self.0.changed.notify_all();
        }
    }
}

#[derive(Default)]
struct Block {
    base: u64,
    length: usize,
    /// The block, and enough beyond it to finish a typical record.
    bytes: Vec<u8>,
    records: Vec<Record>,
    /// Where each run of records that are separated by single commas ends in `records`.
    run_ends: Vec<usize>,
    lines: Milestone,
    layout: Layout,
}

impl Block {
    fn load(&mut self, input: &Input, number: u64, options: Options) -> Result<(), Problem> {
        const FAILED_GUESSES: usize = 32;
        self.base = number * options.block_bytes as u64;
        input.read_into(self.base, options.block_bytes + options.block_bytes / 128, &mut self.bytes)?;
        self.length = self.bytes.len().min(options.block_bytes);
        self.lines = Milestone { offset: self.base, ..Milestone::default() };
        crate::storage::locate::advance(&mut self.lines, &self.bytes[..self.length]);
        self.records.clear();
        self.run_ends.clear();
        let (mut from, mut failures) = (0, 0);
        while let Some(start) = self.guess(from).filter(|_| failures < FAILED_GUESSES) {
            let before = self.records.len();
            from = self.run(start, options);
            failures += usize::from(self.records.len() == before);
            self.run_ends.push(self.records.len());
        }
        Ok(())
    }

    /// The next brace that follows `},` or `[`.
    fn guess(&self, from: usize) -> Option<usize> {
        let mut braces = memchr::memchr_iter(b'{', self.bytes.get(from..self.length)?).map(|at| from + at);
        braces.find(|at| match self.bytes[..*at].trim_ascii_end() {
            [earlier @ .., b','] => earlier.trim_ascii_end().ends_with(b"}"),
            earlier => earlier.ends_with(b"["),
        })
    }

    /// Parses records from `at` for as long as they follow one another, and gives the offset to search on from.
    fn run(&mut self, mut at: usize, options: Options) -> usize {
        let bytes = &self.bytes[..];
        let after_space = |from: usize| {
            from + bytes[from..].iter().take_while(|byte| matches!(byte, b' ' | b'\n' | b'\r' | b'\t')).count()
        };
        while at < self.length && bytes[at] == b'{' {
            let Some(record) = self.layout.parse(bytes, at, options) else { return at + 1 };
            let comma = after_space(record.span.range().end);
            self.records.push(record);
            if bytes.get(comma) != Some(&b',') {
                return comma;
            }
            at = after_space(comma + 1);
        }
        at
    }

    /// The guessed records from the one that starts at `offset` to the end of its run.
    fn run_from(&self, offset: u64) -> Option<&[Record]> {
        let start = offset.checked_sub(self.base)?;
        let first = self.records.binary_search_by_key(&start, |record| record.span.start.into()).ok()?;
        Some(&self.records[first..self.run_ends[self.run_ends.partition_point(|end| *end <= first)]])
    }
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Start,
    Key,
    Item(Option<Section>),
    AfterItem(Option<Section>),
    AfterValue,
    Done,
}

struct Walker<'a, 'b> {
    cursor: Cursor<'a>,
    state: State,
    outline: Outline,
    visit: &'a mut Visit<'b>,
    options: Options,
}

impl Walker<'_, '_> {
    fn cross(&mut self, block: &Block) -> Result<(), Problem> {
        let known = self.outline.milestones.last().copied().unwrap_or_default();
        self.outline.milestones.push(Milestone {
            offset: block.lines.offset,
            lines_before: known.lines_before + block.lines.lines_before,
            line_start: known.line_start.max(block.lines.line_start),
        });
        let end = block.lines.offset;
        while self.state != State::Done && (end >= self.cursor.input.len || self.cursor.offset < end) {
            self.state = self.step(block)?;
        }
        Ok(())
    }

    fn step(&mut self, block: &Block) -> Result<State, Problem> {
        let cursor = &mut self.cursor;
        Ok(match self.state {
            State::Start if cursor.peek()? == Some(b'[') => {
                return Err(Problem::new(
                    &cursor.input.path,
                    "it is a JSON list, not a COCO object with \"annotations\"",
                ));
            }
            State::Start => {
                cursor.expect(b'{', JsonErrorType::ExpectedSomeValue)?;
                if cursor.peek()? == Some(b'}') { State::AfterValue } else { State::Key }
            }
            State::Key => self.entry()?,
            State::Item(section) => {
                self.items(section, block)?;
                State::AfterItem(section)
            }
            State::AfterItem(section) if cursor.accept(b',')? => {
                cursor.peek()?;
                State::Item(section)
            }
            State::AfterItem(_) => {
                cursor.expect(b']', JsonErrorType::ExpectedListCommaOrEnd).map(|()| State::AfterValue)?
            }
            State::AfterValue if cursor.accept(b',')? => State::Key,
            State::AfterValue | State::Done => {
                cursor.expect(b'}', JsonErrorType::ExpectedObjectCommaOrEnd)?;
                cursor.finish().map(|()| State::Done)?
            }
        })
    }

    fn entry(&mut self) -> Result<State, Problem> {
        let cursor = &mut self.cursor;
        let key = cursor.key()?;
        let section = match key.as_str() {
            "images" => Some(Section::Images),
            "annotations" => Some(Section::Annotations),
            "categories" => Some(Section::Categories),
            _ => None,
        };
        let (input, offset) = (cursor.input, cursor.offset);
        let refuse = |fault: &str| Err(Problem::at(&input.path, offset, format!("its \"{key}\" {fault}")));
        if section.is_some_and(|section| self.outline.sections.contains(&section)) {
            self.outline.is_superseded = true;
            return refuse("key appears twice, and Python would keep only the last");
        }
        self.outline.sections.extend(section);
        if cursor.accept(b'[')? {
            return Ok(if cursor.accept(b']')? { State::AfterValue } else { State::Item(section) });
        }
        cursor.value(|parser, peek| parser.known_skip(peek))?;
        if section.is_some() { refuse("is not a list") } else { Ok(State::AfterValue) }
    }

    fn items(&mut self, section: Option<Section>, block: &Block) -> Result<(), Problem> {
        let single;
        let (records, bytes, base) = match block.run_from(self.cursor.offset) {
            Some(run) => {
                self.cursor.offset = block.base + run.last().map_or(0, |last| u64::from(last.span.end));
                (run, &block.bytes[..], block.base)
            }
            None => {
                let measure = self.options.measure_polygons;
                let (record, bytes, base) =
                    self.cursor.value(|parser, peek| record::parse(parser, peek, 0, measure, None))?;
                single = [record];
                (&single[..], bytes, base)
            }
        };
        section.map_or(Ok(()), |section| (self.visit)(Batch { section, records, bytes, base }))
    }
}
