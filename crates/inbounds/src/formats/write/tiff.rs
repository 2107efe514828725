//! Changes the pixels of a TIFF within a copy of its bytes, so that every tag stays where others point to it.
//!
//! Plain pixels are changed where they lie, since ImageJ reads a stack as one block. Any other page gets new pixels
//! and a new directory at the end of the file. The library's encoder would keep only the tags that it knows.

use std::collections::BTreeMap;
use std::io::Cursor;
use std::ops::Range;
use std::path::Path;

use tiff::decoder::{Decoder, DecodingResult};
use tiff::encoder::compression::{CompressionAlgorithm, Deflate, Lzw, Packbits};
use tiff::tags::{CompressionMethod, PhotometricInterpretation, SampleFormat, Tag};
use tiff::{ColorType, TiffError};

use super::array::Numbers;
use super::mask::Recolouring;
use super::{Output, not_editable};
use crate::finding::{InFile, Problem};
use crate::formats::mask::tiff as reader;
use crate::formats::npy::{Element, Kind};

const SHORT: u64 = 3;
const LONG: u64 = 4;
const LONG8: u64 = 16;

/// Tags that describe the old pixels' arrangement, which a new directory states afresh or does without.
const LAYOUT_TAGS: [Tag; 10] = [
    Tag::StripOffsets,
    Tag::StripByteCounts,
    Tag::RowsPerStrip,
    Tag::TileOffsets,
    Tag::TileByteCounts,
    Tag::TileWidth,
    Tag::TileLength,
    Tag::Predictor,
    Tag::PlanarConfiguration,
    Tag::FillOrder,
];
/// Tags with a value for each channel.
const CHANNEL_TAGS: [Tag; 4] = [Tag::ExtraSamples, Tag::SampleFormat, Tag::MinSampleValue, Tag::MaxSampleValue];

type Pages<'a> = Decoder<Cursor<&'a [u8]>>;

/// The copy that is being changed.
struct File<'a> {
    path: &'a Path,
    bytes: Vec<u8>,
    big_endian: bool,
    /// The size of an offset: 8 in a BigTIFF, else 4.
    word: usize,
}

/// One page's tags, each as its bytes in the file.
struct Directory {
    entries: BTreeMap<u16, Vec<u8>>,
    /// Where the offset of the next directory is stored.
    link: usize,
}

pub fn write(path: &Path, old: &[u8], recolouring: &Recolouring, out: &mut dyn Output) -> Result<(), Problem> {
    let word = if old[2..4].contains(&43) { 8 } else { 4 };
    let mut file = File { path, bytes: old.to_vec(), big_endian: old[0] == b'M', word };

    let (readable, _) = reader::palettes_as_grey(old);
    let mut pages = reader::decoder(&readable).map_err(|error| file.unusual(error))?;

    // The header ends with the offset of the first directory.
    let mut link = word;
    loop {
        link = file.change_page(link, &mut pages, recolouring)?;
        if !pages.more_images() {
            return out.write_all(&file.bytes).in_file(path);
        }
        pages.next_image().map_err(|error| file.unusual(error))?;
    }
}

impl File<'_> {
    fn unusual(&self, form: impl std::fmt::Display) -> Problem {
        not_editable(self.path, format!("a TIFF of this kind ({form})"))
    }

    /// Changes the page whose directory `link` points to, and gives the link to the next.
    fn change_page(&mut self, link: usize, pages: &mut Pages, recolouring: &Recolouring) -> Result<usize, Problem> {
        let mut directory = self.directory(link).ok_or_else(|| self.unusual("a directory is cut short"))?;
        let page = Page::of(pages).map_err(|error| self.unusual(error))?;
        if page.chunks.iter().any(|chunk| self.bytes.get(chunk.clone()).is_none()) {
            return Err(self.unusual("its pixels reach past its end"));
        }

        let pixels = match page.element {
            Some(_) if page.is_inverted => return Err(self.unusual("0 is stored as white")),
            Some(element) if page.compression == CompressionMethod::None && !page.has_predictor => {
                let numbers = Numbers::plain(Element { big_endian: self.big_endian, ..element });
                for chunk in &page.chunks {
                    numbers.change(self.path, &mut self.bytes[chunk.clone()], recolouring.moves)?;
                }
                return Ok(directory.link);
            }
            Some(element) => self.changed_numbers(pages, element, recolouring)?,
            None => self.changed_indices(pages, &page, &mut directory, recolouring)?,
        };

        // The old labels must not linger in the file.
        for chunk in &page.chunks {
            self.bytes[chunk.clone()].fill(0);
        }
        self.append_pixels(&pixels, &page, &mut directory).in_file(self.path)?;
        self.append_directory(link, &directory)
    }

    /// A one-channel page's pixels, in the type that they had.
    fn changed_numbers(&self, pages: &mut Pages, element: Element, how: &Recolouring) -> Result<Vec<u8>, Problem> {
        let mut decoded: DecodingResult = pages.read_image().map_err(|error| self.unusual(error))?;
        let mut pixels = decoded.as_buffer(0).as_bytes().to_vec();

        let native = Element { big_endian: cfg!(target_endian = "big"), ..element };
        Numbers::plain(native).change(self.path, &mut pixels, how.moves)?;
        if native.big_endian != self.big_endian {
            pixels.chunks_exact_mut(element.size).for_each(<[u8]>::reverse);
        }
        Ok(pixels)
    }

    /// A page of colours, of palette entries or of packed bits, as one channel of indices.
    fn changed_indices(
        &mut self,
        pages: &mut Pages,
        page: &Page,
        directory: &mut Directory,
        recolouring: &Recolouring,
    ) -> Result<Vec<u8>, Problem> {
        let mask = reader::page(pages, page.has_palette).map_err(|error| self.unusual(error))?;
        let mut indices = recolouring.indices(self.path, &mask.ok_or_else(|| self.unusual("its channels"))?)?;
        if indices.is_wide && !self.big_endian {
            indices.data.chunks_exact_mut(2).for_each(<[u8]>::reverse);
        }

        for tag in CHANNEL_TAGS.into_iter().chain([Tag::ColorMap]) {
            directory.entries.remove(&tag.to_u16());
        }
        self.set(directory, Tag::SamplesPerPixel, SHORT, &[1]);
        self.set(directory, Tag::BitsPerSample, SHORT, &[if indices.is_wide { 16 } else { 8 }]);

        let mut photometric = PhotometricInterpretation::BlackIsZero;
        if let Some(palette) = &indices.palette {
            let channel = |channel: usize| palette.iter().map(move |entry| u64::from(entry[channel]) * 257);
            self.set(directory, Tag::ColorMap, SHORT, &(0..3).flat_map(channel).collect::<Vec<_>>());
            photometric = PhotometricInterpretation::RGBPalette;
        }
        self.set(directory, Tag::PhotometricInterpretation, SHORT, &[photometric.to_u16().into()]);
        Ok(indices.data)
    }

    /// Stores the pixels as strips, compressed as before where the library can do that.
    fn append_pixels(&mut self, pixels: &[u8], page: &Page, directory: &mut Directory) -> std::io::Result<()> {
        const STRIP_BYTES: usize = 1 << 16;
        let row_bytes = (pixels.len() / page.height.max(1)).max(1);
        let rows = (STRIP_BYTES / row_bytes).max(1);

        let (mut offsets, mut counts) = (Vec::new(), Vec::new());
        let mut compression = page.compression;
        for strip in pixels.chunks(rows * row_bytes) {
            let start = self.bytes.len();
            match page.compression {
                CompressionMethod::None => self.bytes.extend_from_slice(strip),
                CompressionMethod::LZW => {
                    Lzw.write_to(&mut self.bytes, strip)?;
                }
                CompressionMethod::PackBits => {
                    for row in strip.chunks(row_bytes) {
                        Packbits.write_to(&mut self.bytes, row)?;
                    }
                }
                _ => {
                    compression = CompressionMethod::Deflate;
                    Deflate::default().write_to(&mut self.bytes, strip)?;
                }
            }
            offsets.push(start as u64);
            counts.push((self.bytes.len() - start) as u64);
        }

        for tag in LAYOUT_TAGS {
            directory.entries.remove(&tag.to_u16());
        }
        let offset_type = if self.word == 8 { LONG8 } else { LONG };
        self.set(directory, Tag::StripOffsets, offset_type, &offsets);
        self.set(directory, Tag::StripByteCounts, offset_type, &counts);
        self.set(directory, Tag::RowsPerStrip, LONG, &[rows.min(page.height) as u64]);
        self.set(directory, Tag::Compression, SHORT, &[compression.to_u16().into()]);
        Ok(())
    }

    fn count_size(&self) -> usize {
        if self.word == 8 { 8 } else { 2 }
    }

    fn directory(&self, link: usize) -> Option<Directory> {
        let start = self.number(link, self.word)?;
        let count = self.number(start, self.count_size())?;
        let (first, entry_size) = (start + self.count_size(), 4 + 2 * self.word);

        let mut entries = BTreeMap::new();
        for at in (first..).step_by(entry_size).take(count) {
            entries.insert(self.number(at, 2)? as u16, self.bytes.get(at..at + entry_size)?.to_vec());
        }

        let link = first + count * entry_size;
        self.number(link, self.word)?;
        Some(Directory { entries, link })
    }

    /// Puts the directory at the end, points `link` at it, and gives its own link.
    fn append_directory(&mut self, link: usize, directory: &Directory) -> Result<usize, Problem> {
        let mut block = self.encoded(directory.entries.len() as u64, self.count_size());
        block.extend(directory.entries.values().flatten());
        block.extend_from_slice(&self.bytes[directory.link..][..self.word]);

        let start = self.append(&block);
        if self.word == 4 && u32::try_from(self.bytes.len()).is_err() {
            return Err(self.unusual("it would pass 4 GiB"));
        }
        let pointer = self.encoded(start, self.word);
        self.bytes[link..][..self.word].copy_from_slice(&pointer);
        Ok(self.bytes.len() - self.word)
    }

    fn set(&mut self, directory: &mut Directory, tag: Tag, kind: u64, values: &[u64]) {
        let size = match kind {
            SHORT => 2,
            LONG => 4,
            _ => 8,
        };
        let mut field: Vec<u8> = values.iter().flat_map(|value| self.encoded(*value, size)).collect();
        if field.len() > self.word {
            let offset = self.append(&field);
            field = self.encoded(offset, self.word);
        }
        field.resize(self.word, 0);

        let count = self.encoded(values.len() as u64, self.word);
        let entry = [self.encoded(tag.to_u16().into(), 2), self.encoded(kind, 2), count, field].concat();
        directory.entries.insert(tag.to_u16(), entry);
    }

    /// Adds bytes at the next even offset, and gives that.
    fn append(&mut self, bytes: &[u8]) -> u64 {
        let start = self.bytes.len().next_multiple_of(2);
        self.bytes.resize(start, 0);
        self.bytes.extend_from_slice(bytes);
        start as u64
    }

    fn number(&self, at: usize, size: usize) -> Option<usize> {
        let field = self.bytes.get(at..at.checked_add(size)?)?;
        let push = |sum: u64, byte: &u8| sum << 8 | u64::from(*byte);
        let number = if self.big_endian { field.iter().fold(0, push) } else { field.iter().rev().fold(0, push) };
        number.try_into().ok()
    }

    fn encoded(&self, number: u64, size: usize) -> Vec<u8> {
        let mut bytes = number.to_le_bytes()[..size].to_vec();
        if self.big_endian {
            bytes.reverse();
        }
        bytes
    }
}

/// How a page stores its pixels.
struct Page {
    height: usize,
    /// The type of a pixel, if it is one whole number or float with no palette.
    element: Option<Element>,
    has_palette: bool,
    has_predictor: bool,
    is_inverted: bool,
    compression: CompressionMethod,
    /// Its strips or tiles.
    chunks: Vec<Range<usize>>,
}

impl Page {
    fn of(pages: &mut Pages) -> Result<Self, TiffError> {
        let mut number = |tag: Tag, default: u16| pages.find_tag_unsigned(tag).map(|found| found.unwrap_or(default));
        let compression = CompressionMethod::from_u16_exhaustive(number(Tag::Compression, 1)?);
        let has_predictor = number(Tag::Predictor, 1)? != 1;
        let is_inverted = number(Tag::PhotometricInterpretation, 1)? == PhotometricInterpretation::WhiteIsZero.to_u16();
        let has_palette = pages.find_tag(Tag::ColorMap)?.is_some();

        let formats: Vec<u16> = pages.find_tag_unsigned_vec(Tag::SampleFormat)?.unwrap_or_default();
        let kind = match formats.first().copied().map(SampleFormat::from_u16_exhaustive) {
            Some(SampleFormat::Int) => Kind::Signed,
            Some(SampleFormat::IEEEFP) => Kind::Float,
            _ => Kind::Unsigned,
        };
        let element = match pages.colortype()? {
            ColorType::Gray(bits @ (8 | 16 | 32 | 64)) if !has_palette => {
                Some(Element { kind, size: usize::from(bits / 8), big_endian: false })
            }
            _ => None,
        };

        let (offsets, counts) = match pages.find_tag(Tag::TileOffsets)? {
            Some(_) => (Tag::TileOffsets, Tag::TileByteCounts),
            None => (Tag::StripOffsets, Tag::StripByteCounts),
        };
        let mut chunks = Vec::new();
        for (offset, count) in pages.get_tag_u64_vec(offsets)?.into_iter().zip(pages.get_tag_u64_vec(counts)?) {
            chunks.push(offset as usize..offset.saturating_add(count) as usize);
        }
        // Equal tiles may share their bytes, which must change only once.
        chunks.sort_by_key(|chunk| chunk.start);
        chunks.dedup();

        let height = pages.dimensions()?.1 as usize;
        Ok(Self { height, element, has_palette, has_predictor, is_inverted, compression, chunks })
    }
}
