//! Walks a pickle's opcodes for the tensors that it stores under string keys. A global is only ever a name.
//!
//! Containers are not built, so there is nothing to recurse into and nothing to expand.

use std::collections::HashMap;

use super::Shapes;

const MOST_ITEMS: usize = 10_000_000;
const MOST_DIMENSIONS: usize = 8;

#[derive(Clone, Copy, Default)]
struct Shape {
    sides: [i64; MOST_DIMENSIONS],
    len: usize,
}

#[derive(Clone, Copy)]
enum Item<'a> {
    Other,
    Int(i64),
    Text(&'a [u8]),
    /// One of torch's functions that rebuild a tensor or a parameter.
    Rebuilder,
    Ints(Shape),
    /// A tuple that would be such a function's arguments.
    Arguments(Shape),
    Tensor(Shape),
}

#[derive(Default)]
struct Walker<'a> {
    rest: &'a [u8],
    stack: Vec<Item<'a>>,
    marks: Vec<usize>,
    memo: HashMap<u64, Item<'a>>,
    shapes: Shapes,
}

/// Follows this many pickles, laid end to end. `None` means that the bytes are not such pickles.
pub fn shapes(bytes: &[u8], pickles: usize) -> Option<Shapes> {
    let mut walker = Walker { rest: bytes, ..Walker::default() };
    for _ in 0..pickles {
        walker.memo.clear();
        while let Some(opcode) = Some(walker.take(1)?[0]).filter(|opcode| *opcode != b'.') {
            walker.step(opcode)?;
            (walker.stack.len() + walker.memo.len() + walker.marks.len() + walker.shapes.len() < MOST_ITEMS)
                .then_some(())?;
        }
    }
    Some(walker.shapes)
}

fn global(name: &[u8]) -> Item<'static> {
    if name.starts_with(b"_rebuild_tensor") || name.starts_with(b"_rebuild_parameter") {
        Item::Rebuilder
    } else {
        Item::Other
    }
}

fn tuple(items: &[Item]) -> Item<'static> {
    let mut shape = Shape { len: items.len(), ..Shape::default() };
    let all_ints = items.iter().enumerate().all(|(at, item)| match (item, shape.sides.get_mut(at)) {
        (Item::Int(side), Some(slot)) => std::mem::replace(slot, *side) == 0,
        _ => false,
    });
    match items {
        _ if all_ints => Item::Ints(shape),
        [Item::Tensor(shape), ..] | [_, _, Item::Ints(shape), ..] => Item::Arguments(*shape),
        _ => Item::Other,
    }
}

impl<'a> Walker<'a> {
    fn take(&mut self, count: u64) -> Option<&'a [u8]> {
        self.rest.split_off(..usize::try_from(count).ok()?)
    }

    fn number(&mut self, size: u64) -> Option<u64> {
        Some(self.take(size)?.iter().rev().fold(0, |number, byte| number << 8 | u64::from(*byte)))
    }

    fn counted(&mut self, size: u64) -> Option<&'a [u8]> {
        let length = self.number(size)?;
        self.take(length)
    }

    fn line(&mut self) -> Option<&'a [u8]> {
        self.take(memchr::memchr(b'\n', self.rest)? as u64 + 1)
    }

    fn pop(&mut self, count: usize) -> Option<Vec<Item<'a>>> {
        Some(self.stack.split_off(self.stack.len().checked_sub(count)?))
    }

    fn pop_to_mark(&mut self) -> Option<Vec<Item<'a>>> {
        let mark = self.marks.pop()?;
        self.pop(self.stack.len().checked_sub(mark)?)
    }

    fn set_items(&mut self, pairs: &[Item]) {
        for pair in pairs.chunks_exact(2) {
            if let [Item::Text(key), Item::Tensor(shape)] = pair {
                self.shapes.push((
                    String::from_utf8_lossy(&key[..key.len().min(512)]).into_owned(),
                    shape.sides[..shape.len].to_vec(),
                ));
            }
        }
    }

    fn step(&mut self, opcode: u8) -> Option<()> {
        let pushed = match opcode {
            b'K' => Item::Int(self.number(1)? as i64),
            b'M' => Item::Int(self.number(2)? as i64),
            b'J' => Item::Int((self.number(4)? as i32).into()),
            b'U' | 0x8c => Item::Text(self.counted(1)?),
            b'T' | b'X' => Item::Text(self.counted(4)?),
            b'C' | 0x8a => self.counted(1).map(|_| Item::Other)?,
            b'B' | 0x8b => self.counted(4).map(|_| Item::Other)?,
            0x8d | 0x8e | 0x96 => self.counted(8).map(|_| Item::Other)?,
            b'G' => self.take(8).map(|_| Item::Other)?,
            b'I' | b'L' | b'F' => self.line().map(|_| Item::Other)?,
            b'N' | b'}' | b']' | 0x88 | 0x89 | 0x8f => Item::Other,
            b'c' => global(self.line().and_then(|_| self.line())?),
            0x93 => match self.pop(2)?[..] {
                [_, Item::Text(name)] => global(name),
                _ => Item::Other,
            },
            b')' => tuple(&[]),
            0x85..=0x87 => tuple(&self.pop(usize::from(opcode - 0x84))?),
            b't' => tuple(&self.pop_to_mark()?),
            b'l' | b'd' | 0x91 => self.pop_to_mark().map(|_| Item::Other)?,
            b'R' | 0x81 => match self.pop(2)?[..] {
                [Item::Rebuilder, Item::Arguments(shape)] => Item::Tensor(shape),
                _ => Item::Other,
            },
            0x92 => self.pop(3).map(|_| Item::Other)?,
            b'Q' => self.pop(1).map(|_| Item::Other)?,
            b'2' => *self.stack.last()?,
            b'h' | b'j' => {
                let key = self.number(if opcode == b'h' { 1 } else { 4 })?;
                *self.memo.get(&key)?
            }
            _ => return self.step_without_result(opcode),
        };
        self.stack.push(pushed);
        Some(())
    }

    fn step_without_result(&mut self, opcode: u8) -> Option<()> {
        match opcode {
            0x80 | 0x95 => self.take(if opcode == 0x80 { 1 } else { 8 }).map(|_| ())?,
            b'(' => self.marks.push(self.stack.len()),
            b'0' | b'a' | b'b' => drop(self.pop(1)?),
            b'1' | b'e' | 0x90 => drop(self.pop_to_mark()?),
            b's' | b'u' => {
                let pairs = if opcode == b's' { self.pop(2)? } else { self.pop_to_mark()? };
                self.set_items(&pairs);
            }
            b'q' | b'r' | 0x94 => {
                let key = if opcode == 0x94 {
                    self.memo.len() as u64
                } else {
                    self.number(if opcode == b'q' { 1 } else { 4 })?
                };
                self.memo.insert(key, *self.stack.last()?);
            }
            _ => return None,
        }
        Some(())
    }
}
