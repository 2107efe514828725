//! The fast path: records that repeat the keys and spacing of the one before.
//!
//! A layout is the fixed text between the values of a record that the library parsed. The next record is compared
//! with that text and only its values are read. A value in any unusual form goes to the library by itself, and a
//! record with other fixed text goes to the library whole and becomes the new layout.

use super::record::{self, Crowd, Extent, Id, Marks, Record, Slot, flags};
use super::{Options, vectors};
use crate::storage::json;

/// Up to 32 bytes of fixed text, then perhaps a value.
struct Piece {
    text: [u8; 32],
    length: usize,
    /// One bit for each byte of `text` that is in use.
    used: u32,
    slot: Option<Slot>,
}

#[derive(Default)]
pub struct Layout {
    pieces: Vec<Piece>,
    marks: Marks,
}

impl Layout {
    pub fn parse(&mut self, bytes: &[u8], start: usize, options: Options) -> Option<Record> {
        if let Some(record) = self.follow(bytes, start, options.measure_polygons) {
            return Some(record);
        }
        let mut parser = json::parser(&bytes[start..]);
        let peek = parser.peek().ok()?;
        self.marks.clear();
        let record = record::parse(&mut parser, peek, start, options.measure_polygons, Some(&mut self.marks)).ok()?;
        // These two flags can come from the fixed text, which `follow` does not interpret.
        if options.fast_path && !record.has(flags::BAD_BBOX | flags::NOT_UTF8) {
            self.learn(bytes, record.span);
        }
        Some(record)
    }

    fn learn(&mut self, bytes: &[u8], span: Extent) {
        self.pieces.clear();
        let mut from = span.range().start;
        let ending = (None, Extent { start: span.end, end: span.end });
        for (slot, value) in self.marks.iter().map(|(slot, value)| (Some(*slot), *value)).chain([ending]) {
            let mut chunks = bytes[from..value.range().start].chunks(32).peekable();
            while let Some(chunk) = chunks.next() {
                let mut text = [0; 32];
                text[..chunk.len()].copy_from_slice(chunk);
                let (used, slot) = (u32::MAX >> (32 - chunk.len()), slot.filter(|_| chunks.peek().is_none()));
                self.pieces.push(Piece { text, length: chunk.len(), used, slot });
            }
            from = value.range().end;
        }
    }

    #[inline(always)]
    fn follow(&self, bytes: &[u8], start: usize, measure: bool) -> Option<Record> {
        let mut record = Record::default();
        let mut at = start;
        for piece in &self.pieces {
            if vectors::equal_bytes(vectors::window(bytes, at)?, &piece.text) & piece.used != piece.used {
                return None;
            }
            at += piece.length;
            if let Some(slot) = piece.slot {
                at = match usual_value(&mut record, slot, bytes, at, measure) {
                    Some(end) => end,
                    None => unusual_value(&mut record, slot, bytes, at, measure)?,
                };
            }
        }
        record.span = Extent::new(start, at);
        (at > start).then_some(record)
    }
}

/// Reads a value in its plainest form, and gives its end. It leaves the record alone if it fails.
#[inline(always)]
fn usual_value(record: &mut Record, slot: Slot, bytes: &[u8], at: usize, measure: bool) -> Option<usize> {
    let window = vectors::window(bytes, at)?;
    match slot {
        Slot::Id | Slot::ImageId | Slot::Category | Slot::Crowd => {
            let (number, length) = vectors::integer(window)?;
            let extent = Extent::new(at, at + length);
            match slot {
                Slot::Id => (record.id, record.id_span) = (Id::Int(number), extent),
                Slot::ImageId => record.image_id = Id::Int(number),
                Slot::Category => (record.category, record.category_span) = (Id::Int(number), extent),
                _ => record.crowd = if number == 0 { Crowd::Zero } else { Crowd::Set },
            }
            Some(at + length)
        }
        Slot::Area | Slot::Size(_) | Slot::Corner(_) => {
            let (number, length) = vectors::decimal(window)?;
            record.set_number(slot, number);
            Some(at + length)
        }
        Slot::Name => {
            let end = vectors::string_end(bytes, at)?;
            record.set_name(Extent::new(at, end));
            Some(end)
        }
        Slot::Segmentation if !measure => {
            let (found, end) = polygons(bytes, at)?;
            record.flags |= found;
            Some(end)
        }
        Slot::Unused => match vectors::keyword_length(window) {
            0 if window[0] == b'"' => vectors::string_end(bytes, at),
            0 => vectors::decimal(window).map(|(_, length)| at + length),
            length => Some(at + length),
        },
        _ => None,
    }
}

#[inline(never)]
fn unusual_value(record: &mut Record, slot: Slot, bytes: &[u8], at: usize, measure: bool) -> Option<usize> {
    let mut parser = json::parser(&bytes[at..]);
    let peek = parser.peek().ok().filter(|peek| (slot, *peek) != (Slot::Bbox, jiter::Peek::Array))?;
    let extent = record.read(slot, &mut parser, peek, at, measure).ok()?;
    std::str::from_utf8(&bytes[extent.range()]).ok()?;
    Some(extent.range().end)
}

/// Reads `[[1.5, 2, ...], ...]` on one line, if the first four points of each polygon show that it has an area.
fn polygons(bytes: &[u8], start: usize) -> Option<(u16, usize)> {
    let after_comma =
        |at: usize| (*bytes.get(at)? == b',').then(|| at + 1 + usize::from(bytes.get(at + 1) == Some(&b' ')));
    let mut found = flags::SEGMENTATION;
    let mut at = start + 1;
    match bytes.get(start..start + 2)? {
        b"[]" => return Some((found, start + 2)),
        b"[[" => {}
        _ => return None,
    }
    while *bytes.get(at)? == b'[' {
        let (count, end) = vectors::number_list(bytes, at + 1)?;
        let (mut first, mut from) = ([0.0; 8], at + 1);
        for read in 1..=first.len() {
            let (number, length) = vectors::decimal(vectors::window(bytes, from)?)?;
            first[read - 1] = number;
            if read >= 6 && record::has_area(&first[..read]) {
                break;
            }
            from = after_comma(from + length).filter(|_| read < first.len())?;
        }
        found |= record::polygon_flags(count, true);
        if *bytes.get(end + 1)? == b']' {
            return Some((found, end + 2));
        }
        at = after_comma(end + 1)?;
    }
    None
}
