//! PNG masks of every depth, with a palette's indices kept.

use std::io::Cursor;
use std::path::Path;

use png::{ColorType, Decoder};

use super::{Mask, Values, png_runs, too_large};
use crate::finding::Problem;
use crate::storage::input::not_a;
use crate::util::limits;

pub fn decode(path: &Path, bytes: &[u8]) -> Result<Mask, Problem> {
    let damaged = |error: png::DecodingError| not_a(path, "a PNG", error);
    let mut decoder = Decoder::new(Cursor::new(bytes));
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    let mut reader = decoder.read_info().map_err(damaged)?;
    let info = reader.info();
    let (width, height, colour, bits) = (info.width, info.height, info.color_type, info.bit_depth as usize);
    let held_bytes = if bits == 16 { 4 * colour.samples() } else { colour.samples() };
    if (u64::from(width) * u64::from(height)).saturating_mul(held_bytes as u64) > limits::DECODED_BYTES {
        return Err(too_large(path));
    }
    let palette =
        info.palette.as_ref().filter(|_| colour == ColorType::Indexed).map(|entries| entries.as_chunks().0.to_vec());
    if (colour.samples(), bits, info.interlaced) == (1, 8, false)
        && let Some(pixels) = png_runs::pixels(bytes, width as usize, height as usize)
    {
        return Ok(Mask::from_packed(width, height, pixels, bits, palette));
    }
    let mut data = vec![0; reader.output_buffer_size().ok_or_else(|| too_large(path))?];
    reader.next_frame(&mut data).and_then(|_| reader.finish()).map_err(damaged)?;
    // Of 16-bit samples in several channels, Pillow keeps the high byte.
    let (step, pixels) = (bits.div_ceil(8), data.chunks_exact(colour.samples() * bits.div_ceil(8)));
    let values = match (colour.samples(), bits) {
        (1, 16) => Values::Wide(pixels.map(|pixel| u16::from_be_bytes([pixel[0], pixel[1]]).into()).collect()),
        (1, _) => return Ok(Mask::from_packed(width, height, data, bits, palette)),
        (2, _) => Values::Colours(pixels.map(|pixel| [pixel[0]; 3]).collect()),
        _ => Values::Colours(pixels.map(|pixel| [pixel[0], pixel[step], pixel[2 * step]]).collect()),
    };
    Ok(Mask::new(width, height, values))
}
