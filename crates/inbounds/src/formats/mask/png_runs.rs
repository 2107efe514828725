//! The fast path for 8-bit PNG masks that are mostly long runs.
//!
//! Undoing PNG's row filters takes a general decoder several steps for each pixel. Inside a run the filters predict
//! perfectly, so sixteen pixels are written at once. Anything unusual or damaged is left to the library.

use flate2::{Crc, Decompress, FlushDecompress, Status};

const BLOCK: usize = 16;
/// An image that compresses less than this has too few runs to gain.
const LEAST_RATIO: usize = 8;

/// The pixels of a file that has one byte for each and is not interlaced.
pub fn pixels(file: &[u8], width: usize, height: usize) -> Option<Vec<u8>> {
    let length = (width + 1) * height;
    if length / LEAST_RATIO < file.len() {
        return None;
    }
    // The spare bytes let a block run past the last row.
    let mut filtered = inflate(&compressed(file)?, length)?;
    filtered.resize(length + BLOCK, 0);
    let mut pixels = Vec::with_capacity(width * height);
    let (mut above, mut row) = (vec![0; width + BLOCK], vec![0; width + BLOCK]);
    for start in (0..length).step_by(width + 1) {
        let residue = &filtered[start + 1..][..width + BLOCK];
        match filtered[start] {
            0 => row.copy_from_slice(residue),
            1 => predict(&mut row, residue, &vec![0; width + BLOCK]),
            2 => row.iter_mut().zip(residue).zip(&above).for_each(|((own, add), up)| *own = add.wrapping_add(*up)),
            4 => predict(&mut row, residue, &above),
            _ => return None,
        }
        pixels.extend_from_slice(&row[..width]);
        std::mem::swap(&mut row, &mut above);
    }
    Some(pixels)
}

/// The image data, if every chunk up to the last is whole.
fn compressed(file: &[u8]) -> Option<Vec<u8>> {
    let (mut rest, mut data) = (file.get(8..)?, Vec::with_capacity(file.len()));
    loop {
        let (length, after) = rest.split_first_chunk()?;
        let (chunk, after) = after.split_at_checked((u32::from_be_bytes(*length) as usize).checked_add(4)?)?;
        let (sum, after) = after.split_first_chunk()?;
        let mut crc = Crc::new();
        crc.update(chunk);
        match chunk.split_first_chunk()? {
            _ if crc.sum() != u32::from_be_bytes(*sum) => return None,
            (b"IDAT", part) => data.extend_from_slice(part),
            (b"IEND", _) => return Some(data),
            (b"fcTL", _) => return None,
            _ if !data.is_empty() => return None,
            _ => {}
        }
        rest = after;
    }
}

fn inflate(data: &[u8], length: usize) -> Option<Vec<u8>> {
    let mut filtered = Vec::with_capacity(length + BLOCK);
    let status = Decompress::new(true).decompress_vec(data, &mut filtered, FlushDecompress::Finish).ok()?;
    (status == Status::StreamEnd && filtered.len() == length).then_some(filtered)
}

/// Undoes the Paeth filter, which over a row of zeros is the Sub filter. Each slice ends with a spare block.
fn predict(row: &mut [u8], residue: &[u8], above: &[u8]) {
    let block = |bytes: &[u8], at: usize| bytes[at..].first_chunk().map_or(0, |block| u128::from_le_bytes(*block));
    let repeated = |byte: u8| u128::from_le_bytes([byte; BLOCK]);
    let (width, mut at, mut left, mut corner) = (row.len() - BLOCK, 0, 0, 0);
    while at < width {
        // The prediction follows the row above while the two agree, and stays put while that row does.
        let (guess, wrong) = if left == corner {
            (block(above, at), block(residue, at))
        } else {
            (repeated(left), block(residue, at) | (block(above, at) ^ repeated(corner)))
        };
        row[at..at + BLOCK].copy_from_slice(&guess.to_le_bytes());
        if wrong == 0 {
            at += BLOCK;
            (left, corner) = ((guess >> 120) as u8, above[at - 1]);
            continue;
        }
        let right = wrong.trailing_zeros() as usize / 8;
        if right > 0 && left == corner {
            corner = above[at + right - 1];
            left = corner;
        }
        at += right;
        (left, corner) = (paeth(left, above[at], corner).wrapping_add(residue[at]), above[at]);
        row[at] = left;
        at += 1;
    }
}

fn paeth(left: u8, above: u8, corner: u8) -> u8 {
    let estimate = i16::from(left) + i16::from(above) - i16::from(corner);
    let distance = |value: u8| (estimate - i16::from(value)).abs();
    let nearer = if distance(above) <= distance(corner) { above } else { corner };
    if distance(left) <= distance(nearer) { left } else { nearer }
}

#[cfg(test)]
mod tests {
    use png::Filter;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn gives_the_pixels_that_the_library_encoded(
            width in 40_usize..120,
            patches in prop::collection::vec((0_usize..120, 0_usize..60, 1_usize..60, 0_usize..3, any::<u8>()), 0..12),
            filter in prop::sample::select(vec![Filter::NoFilter, Filter::Sub, Filter::Up, Filter::Paeth]),
        ) {
            let mut pixels = vec![0; width * 400];
            for (left, top, side, slant, value) in patches {
                for y in top..top + side {
                    pixels[y * width + left + slant * y % 7..][..side].fill(value);
                }
            }
            let mut file = Vec::new();
            let mut encoder = png::Encoder::new(&mut file, width as u32, 400);
            encoder.set_filter(filter);
            encoder.write_header().unwrap().write_image_data(&pixels).unwrap();
            prop_assert_eq!(super::pixels(&file, width, 400), Some(pixels));
            prop_assert_eq!(super::pixels(&file[..file.len() - 1], width, 400), None);
        }
    }
}
