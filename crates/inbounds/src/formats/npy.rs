//! NumPy arrays, alone or in an archive. A pickled array is refused, never loaded.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};
use zip::ZipArchive;

use super::cell::Cell;
use crate::finding::Problem;
use crate::storage::input::{not_a, open_regular};
use crate::util::limits;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Unsigned,
    Signed,
    Float,
}

/// How one number is stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Element {
    pub kind: Kind,
    pub size: usize,
    pub big_endian: bool,
}

impl Element {
    #[inline]
    pub fn cell(self, bytes: &[u8]) -> Cell<'static> {
        let push = |bits: u64, byte: &u8| bits << 8 | u64::from(*byte);
        let bits = if self.big_endian { bytes.iter().fold(0, push) } else { bytes.iter().rev().fold(0, push) };
        let float = |number: f64| if number.is_nan() { Cell::Empty } else { Cell::Float(number) };
        match (self.kind, self.size) {
            (Kind::Unsigned, _) => Cell::Int(bits.try_into().unwrap_or(i64::MAX)),
            (Kind::Signed, size) => Cell::Int((bits << (64 - 8 * size)) as i64 >> (64 - 8 * size)),
            (Kind::Float, 2) => float(half(bits)),
            (Kind::Float, 4) => float(f32::from_bits(bits as u32).into()),
            (Kind::Float, _) => float(f64::from_bits(bits)),
        }
    }

    /// Replaces `values` with these elements. `None` unless they are integers in the usual byte order and sizes.
    pub fn widen(self, bytes: &[u8], values: &mut Vec<i64>) -> Option<()> {
        fn each<const N: usize>(bytes: &[u8], values: &mut Vec<i64>, read: impl Fn([u8; N]) -> i64) {
            values.extend(bytes.as_chunks().0.iter().map(|element| read(*element)));
        }

        values.clear();
        match (self.kind, self.size) {
            _ if self.big_endian => return None,
            (Kind::Unsigned, 1) => each(bytes, values, |element| u8::from_le_bytes(element).into()),
            (Kind::Unsigned, 2) => each(bytes, values, |element| u16::from_le_bytes(element).into()),
            (Kind::Unsigned, 4) => each(bytes, values, |element| u32::from_le_bytes(element).into()),
            (Kind::Unsigned, 8) => {
                each(bytes, values, |element| u64::from_le_bytes(element).min(i64::MAX as u64) as i64)
            }
            (Kind::Signed, 1) => each(bytes, values, |element| i8::from_le_bytes(element).into()),
            (Kind::Signed, 2) => each(bytes, values, |element| i16::from_le_bytes(element).into()),
            (Kind::Signed, 4) => each(bytes, values, |element| i32::from_le_bytes(element).into()),
            (Kind::Signed, 8) => each(bytes, values, i64::from_le_bytes),
            _ => return None,
        }
        Some(())
    }

    /// Visits each run of equal elements with its length and the position of its first.
    pub fn runs(self, bytes: &[u8], mut visit: impl FnMut(Cell, u64, u64)) {
        let (mut rest, mut position) = (bytes, 0);
        while !rest.is_empty() {
            let count = 1 + rest[self.size..].iter().zip(rest).take_while(|(a, b)| a == b).count() / self.size;
            visit(self.cell(&rest[..self.size]), count as u64, position);
            position += count as u64;
            rest = &rest[count * self.size..];
        }
    }
}

fn half(bits: u64) -> f64 {
    let (exponent, fraction) = ((bits >> 10 & 31) as i32, (bits & 1023) as f64 / 1024.0);
    let magnitude = match exponent {
        0 => fraction * 2_f64.powi(-14),
        31 => f64::INFINITY * f64::from(fraction == 0.0),
        _ => (1.0 + fraction) * 2_f64.powi(exponent - 15),
    };
    if bits >> 15 == 1 { -magnitude } else { magnitude }
}

/// An array whose elements have yet to be read.
pub struct Array<'a> {
    pub path: PathBuf,
    pub shape: Vec<u64>,
    pub element: Element,
    pub column_major: bool,
    pub reader: Box<dyn Read + 'a>,
}

impl<'a> Array<'a> {
    pub fn parse(path: &Path, mut reader: impl Read + 'a) -> Result<Self, Problem> {
        let damaged = |complaint: &dyn std::fmt::Display| not_a(path, "a NumPy array", complaint);
        let header = NpyHeader::from_reader(&header_bytes(&mut reader).map_err(|error| damaged(&error))?[..]);
        let header = header.map_err(|error| damaged(&error))?;
        let refusal = Problem::new(path, "it holds records, text or pickled objects, not plain numbers");
        let DType::Plain(stored) = header.dtype() else { return Err(refusal) };
        let size = stored.size_field() as usize;
        let kind = match (stored.type_char(), size) {
            (TypeChar::Bool | TypeChar::Uint, 1..=8) => Kind::Unsigned,
            (TypeChar::Int, 1..=8) => Kind::Signed,
            (TypeChar::Float, 2 | 4 | 8) => Kind::Float,
            _ => return Err(refusal),
        };
        Ok(Self {
            path: path.to_owned(),
            shape: header.shape().to_vec(),
            element: Element { kind, size, big_endian: stored.endianness() == Endianness::Big },
            column_major: header.order() == Order::Fortran,
            reader: Box::new(reader),
        })
    }

    pub fn len(&self) -> u64 {
        self.shape.iter().fold(1, |product, side| product.saturating_mul(*side))
    }

    /// Refuses an array that would expand past the limit, before any of it is expanded.
    pub fn bounded(self) -> Result<Self, Problem> {
        if self.len().saturating_mul(self.element.size as u64) > limits::DECODED_BYTES {
            return Err(super::mask::too_large(&self.path));
        }
        Ok(self)
    }

    /// The bytes of the next `count` elements.
    pub fn bytes(&mut self, count: u64) -> Result<Vec<u8>, Problem> {
        crate::util::cancel::check().map_err(|error| Problem::io(&self.path, &error))?;

        let wanted = count * self.element.size as u64;
        let mut bytes = Vec::with_capacity(wanted.min(1 << 24) as usize);
        match self.reader.by_ref().take(wanted).read_to_end(&mut bytes) {
            Ok(read) if read as u64 == wanted => Ok(bytes),
            Ok(_) => Err(self.cut_short()),
            Err(error) => Err(not_a(&self.path, "an array", error)),
        }
    }

    /// Visits the elements some thousands at a time, with the position of the first.
    pub fn blocks(mut self, mut visit: impl FnMut(&[u8], u64)) -> Result<(), Problem> {
        const ELEMENTS: u64 = 1 << 14;
        let (total, mut position, mut bytes) = (self.len(), 0, Vec::new());
        while position < total {
            let count = (total - position).min(ELEMENTS);
            bytes.resize(count as usize * self.element.size, 0);
            self.reader.read_exact(&mut bytes).map_err(|error| match error.kind() {
                std::io::ErrorKind::UnexpectedEof => self.cut_short(),
                _ => not_a(&self.path, "an array", error),
            })?;
            visit(&bytes, position);
            position += count;
        }

        // A compressed stream checks its sum only at its end.
        self.reader.read(&mut [0]).map(drop).map_err(|error| not_a(&self.path, "an array", error))
    }

    fn cut_short(&self) -> Problem {
        Problem::new(&self.path, "it is cut short: it holds fewer values than its header says")
    }

    /// The first `count` elements in row-major order, cut to integers.
    pub fn integers(mut self, count: u64) -> Result<Vec<i64>, Problem> {
        let bytes = self.bytes(if self.column_major { self.len() } else { count })?;
        let size = self.element.size;
        let stored_at = |mut index: u64| {
            let fold = |position: u64, side: &u64| {
                let coordinate = index % side;
                index /= side;
                position * side + coordinate
            };
            self.shape.iter().rev().fold(0, fold)
        };
        let integer = |index: u64| {
            let at = if self.column_major { stored_at(index) } else { index } as usize * size;
            match self.element.cell(&bytes[at..at + size]) {
                Cell::Int(number) => number,
                Cell::Float(number) => number as i64,
                _ => i64::MIN,
            }
        };
        Ok((0..count).map(integer).collect())
    }
}

/// Reads the header first, because the library trusts its stated length and recurses on its brackets.
fn header_bytes(reader: &mut impl Read) -> std::io::Result<Vec<u8>> {
    let invalid = |cause: &str| std::io::Error::other(cause.to_owned());
    let mut bytes = vec![0; 12];
    reader.read_exact(&mut bytes)?;
    let length = match bytes[..] {
        [0x93, b'N', b'U', b'M', b'P', b'Y', 1, _, low, high, ..] => 10 + usize::from(u16::from_le_bytes([low, high])),
        [0x93, b'N', b'U', b'M', b'P', b'Y', _, _, low, high, 0, 0] => {
            12 + usize::from(u16::from_le_bytes([low, high]))
        }
        _ => return Err(invalid("it lacks the signature; read the ids of a bare np.memmap with --labels tokens")),
    };
    bytes.resize(length.max(12), 0);
    reader.read_exact(&mut bytes[12..])?;
    if bytes[10..].iter().filter(|byte| b"([{".contains(byte)).count() > 4 {
        return Err(invalid("its type is not a plain number"));
    }
    Ok(bytes)
}

pub struct Archive {
    path: PathBuf,
    zip: ZipArchive<BufReader<File>>,
}

impl Archive {
    pub fn open(path: &Path) -> Result<Self, Problem> {
        let zip = ZipArchive::new(BufReader::new(open_regular(path)?.0))
            .map_err(|error| not_a(path, "an npz archive", error))?;
        Ok(Self { path: path.to_owned(), zip })
    }

    pub fn names(&self) -> Vec<String> {
        entry_names(&self.zip).iter().filter_map(|name| name.strip_suffix(".npy")).map(str::to_owned).collect()
    }

    pub fn array(&mut self, name: &str) -> Result<Array<'_>, Problem> {
        let entry = self.zip.by_name(&format!("{name}.npy")).map_err(|error| match error {
            zip::result::ZipError::FileNotFound => {
                Problem::new(&self.path, format!("it has no array named \"{name}\""))
            }
            other => not_a(&self.path, "an npz archive", other),
        })?;
        Array::parse(&self.path, entry)?.bounded()
    }
}

pub fn entry_names(archive: &ZipArchive<BufReader<File>>) -> Vec<String> {
    archive.file_names().flatten().map(|name| name.to_string()).collect()
}
