//! NumPy arrays and NIfTI volumes. Only the bytes of the elements that change are different afterwards.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use flate2::Compression;
use flate2::bufread::MultiGzDecoder;
use flate2::write::GzEncoder;
use zip::result::ZipError;
use zip::{ZipArchive, ZipWriter};

use super::{Moves, Output, does_not_fit};
use crate::finding::{InFile, Problem};
use crate::formats::cell::Cell;
use crate::formats::nifti;
use crate::formats::npy::{Array, Element, Kind};
use crate::storage::input::{not_a, open_regular};

const BLOCK_ELEMENTS: u64 = 1 << 16;
const UNSCALED: [f64; 2] = [1.0, 0.0];
const NIFTI_HEADER_BYTES: usize = 348;
const NIFTI_VOX_OFFSET: usize = 108;

/// How labels are stored in a run of numbers.
pub(super) struct Numbers {
    element: Element,
    /// The slope and intercept that turn a stored number into a label.
    scaling: [f64; 2],
    is_boolean: bool,
}

impl Numbers {
    pub(super) fn plain(element: Element) -> Self {
        Self { element, scaling: UNSCALED, is_boolean: false }
    }

    /// Changes the labels in `bytes`, and counts them.
    pub(super) fn change(&self, path: &Path, bytes: &mut [u8], moves: &Moves) -> Result<u64, Problem> {
        let mut count = 0;
        // Masks are mostly runs, so the last answer is usually the next one too.
        let (mut last, mut replacement) = (Vec::new(), None);

        for stored in bytes.chunks_exact_mut(self.element.size) {
            if !last.iter().eq(stored.iter()) {
                stored.clone_into(&mut last);
                replacement = match self.label(stored).and_then(|label| moves.new.get(&label)) {
                    Some(&new) => Some(self.encoded(new).ok_or_else(|| does_not_fit(path, new))?),
                    None => None,
                };
            }
            if let Some(new) = &replacement {
                stored.copy_from_slice(&new[..self.element.size]);
                count += 1;
            }
        }
        Ok(count)
    }

    /// The label that a loader's cast makes of an element.
    fn label(&self, stored: &[u8]) -> Option<i64> {
        let [slope, intercept] = self.scaling;
        match self.element.cell(stored) {
            Cell::Int(number) if self.scaling == UNSCALED => Some(number),
            Cell::Int(number) => Some((number as f64 * slope + intercept) as i64),
            Cell::Float(number) => Some((number * slope + intercept) as i64),
            _ => None,
        }
    }

    /// The element for a label, at the start of eight bytes. `None` if it would not read back as that label.
    fn encoded(&self, label: i64) -> Option<[u8; 8]> {
        let [slope, intercept] = self.scaling;
        let number = (label as f64 - intercept) / slope;
        let bits = match (self.element.kind, self.element.size) {
            (Kind::Float, 2) => half_bits(number),
            (Kind::Float, 4) => u64::from((number as f32).to_bits()),
            (Kind::Float, _) => number.to_bits(),
            _ if self.scaling == UNSCALED => label as u64,
            _ if number.fract() == 0.0 => number as i64 as u64,
            _ => return None,
        };

        let mut bytes = bits.to_le_bytes();
        let stored = &mut bytes[..self.element.size];
        if self.element.big_endian {
            stored.reverse();
        }
        let fits = self.label(stored) == Some(label) && (!self.is_boolean || (0..=1).contains(&label));
        fits.then_some(bytes)
    }

    /// Copies `count` elements with their labels changed, and then whatever follows them.
    fn copy(
        &self,
        path: &Path,
        count: u64,
        from: &mut dyn Read,
        to: &mut dyn Write,
        moves: &Moves,
    ) -> Result<u64, Problem> {
        let (mut left, mut changed, mut block) = (count, 0, Vec::new());
        while left > 0 {
            let elements = left.min(BLOCK_ELEMENTS);
            block.resize(elements as usize * self.element.size, 0);
            from.read_exact(&mut block).map_err(|error| not_a(path, "an array", error))?;

            changed += self.change(path, &mut block, moves)?;
            to.write_all(&block).in_file(path)?;
            left -= elements;
        }

        io::copy(from, to).in_file(path)?;
        Ok(changed)
    }
}

/// A whole number as a 16-bit float. One that is too large comes out wrong, which the caller notices.
fn half_bits(number: f64) -> u64 {
    if number == 0.0 {
        return 0;
    }

    let bits = number.to_bits();
    let exponent = (bits >> 52 & 0x7ff).wrapping_sub(1023 - 15) & 31;
    (bits >> 63) << 15 | exponent << 10 | bits >> 42 & 1023
}

/// Keeps what is read through it.
struct Recorded<'a> {
    reader: &'a mut dyn Read,
    bytes: Vec<u8>,
}

impl Read for Recorded<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        self.bytes.extend_from_slice(&buffer[..count]);
        Ok(count)
    }
}

pub fn npy(path: &Path, moves: &Moves, out: &mut dyn Output) -> Result<u64, Problem> {
    npy_stream(path, &mut BufReader::new(open_regular(path)?.0), moves, out)
}

fn npy_stream(path: &Path, from: &mut dyn Read, moves: &Moves, to: &mut dyn Write) -> Result<u64, Problem> {
    let mut recorded = Recorded { reader: from, bytes: Vec::new() };
    let (element, count) = {
        let array = Array::parse(path, &mut recorded)?;
        (array.element, array.len())
    };
    let header = recorded.bytes;
    to.write_all(&header).in_file(path)?;

    let is_boolean = memchr::memmem::find(&header, b"|b1").is_some();
    Numbers { is_boolean, ..Numbers::plain(element) }.copy(path, count, from, to, moves)
}

/// `arrays` names those to change. The others are copied without being unpacked.
pub fn npz(path: &Path, arrays: &[(String, &Moves)], out: &mut dyn Output) -> Result<u64, Problem> {
    let failed = |error: ZipError| match error {
        ZipError::Io(error) => Problem::io(path, &error),
        other => not_a(path, "an npz archive", other),
    };
    let mut archive = ZipArchive::new(BufReader::new(open_regular(path)?.0)).map_err(failed)?;
    let mut writer = ZipWriter::new(out).set_auto_large_file();
    writer.set_raw_comment(archive.comment().into()).map_err(failed)?;

    let mut changed = 0;
    for position in 0..archive.len() {
        let packed = archive.by_index_raw(position).map_err(failed)?;
        let name = packed.name().map_err(failed)?.into_owned();
        let Some((_, moves)) = arrays.iter().find(|(array, _)| name.strip_suffix(".npy") == Some(array)) else {
            writer.raw_copy_file(packed).map_err(failed)?;
            continue;
        };
        drop(packed);

        let mut entry = archive.by_index(position).map_err(failed)?;
        writer.start_file(name, entry.options()).map_err(failed)?;
        changed += npy_stream(path, &mut entry, moves, &mut writer)?;
    }

    writer.finish().map_err(failed)?;
    Ok(changed)
}

pub fn nifti(path: &Path, moves: &Moves, out: &mut dyn Output) -> Result<u64, Problem> {
    let mut file = BufReader::new(open_regular(path)?.0);
    if !file.fill_buf().in_file(path)?.starts_with(&[0x1f, 0x8b]) {
        return nifti_stream(path, &mut file, moves, out);
    }

    let mut zipped = GzEncoder::new(out, Compression::default());
    let changed = nifti_stream(path, &mut MultiGzDecoder::new(file), moves, &mut zipped)?;
    zipped.finish().in_file(path)?;
    Ok(changed)
}

fn nifti_stream(path: &Path, from: &mut dyn Read, moves: &Moves, to: &mut dyn Write) -> Result<u64, Problem> {
    let (volume, scaling) = nifti::open(path)?;

    let mut header = [0; NIFTI_HEADER_BYTES];
    from.read_exact(&mut header).and_then(|()| to.write_all(&header)).in_file(path)?;

    let offset_type = Element { kind: Kind::Float, size: 4, ..volume.element };
    let voxels_start = Numbers::plain(offset_type).label(&header[NIFTI_VOX_OFFSET..][..4]).unwrap_or(0).max(0);
    let extensions = (voxels_start as u64).saturating_sub(NIFTI_HEADER_BYTES as u64);
    io::copy(&mut (&mut *from).take(extensions), to).in_file(path)?;

    Numbers { scaling, ..Numbers::plain(volume.element) }.copy(path, volume.len(), from, to, moves)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_is_written_only_in_a_type_that_holds_it() {
        let cases = [
            (Kind::Unsigned, 1, 255, 256),
            (Kind::Unsigned, 8, i64::MAX, -1),
            (Kind::Signed, 1, -128, 128),
            (Kind::Signed, 2, -100, 40_000),
            (Kind::Float, 2, -2048, 2049),
            (Kind::Float, 2, 1, 1 << 20),
            (Kind::Float, 4, 1 << 24, (1 << 24) + 1),
        ];
        for (kind, size, held, too_much) in cases {
            for big_endian in [false, true] {
                let numbers = Numbers::plain(Element { kind, size, big_endian });
                assert!(numbers.encoded(held).is_some(), "{kind:?} {size} {held}");
                assert!(numbers.encoded(too_much).is_none(), "{kind:?} {size} {too_much}");
            }
        }
    }
}
