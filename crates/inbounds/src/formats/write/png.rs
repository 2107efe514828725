//! A PNG of class indices, with the text and other chunks of the one that it replaces.

use std::path::Path;

use png::chunk::ChunkType;
use png::{BitDepth, ColorType, Encoder, EncodingError};

use super::Output;
use super::mask::Recolouring;
use crate::finding::Problem;
use crate::formats::mask::Mask;

const SIGNATURE_BYTES: usize = 8;
const CHECKSUM_BYTES: usize = 4;
const OPAQUE: u8 = 255;

pub fn write(
    path: &Path,
    old: &[u8],
    mask: &Mask,
    recolouring: &Recolouring,
    out: &mut dyn Output,
) -> Result<(), Problem> {
    let failed = |error: EncodingError| match error {
        EncodingError::IoError(error) => Problem::io(path, &error),
        other => Problem::new(path, other),
    };
    let indices = recolouring.indices(path, mask)?;
    let chunks = chunks(old);

    let mut encoder = Encoder::new(out, mask.width, mask.height);
    encoder.set_depth(if indices.is_wide { BitDepth::Sixteen } else { BitDepth::Eight });
    encoder.set_color(ColorType::Grayscale);
    if let Some(palette) = &indices.palette {
        encoder.set_color(ColorType::Indexed);
        encoder.set_palette(palette.concat());
        if let Some((_, alphas)) = chunks.iter().find(|(kind, _)| *kind == png::chunk::tRNS) {
            let mut alphas = alphas.to_vec();
            alphas.resize(palette.len(), OPAQUE);
            encoder.set_trns(recolouring.moves.rearranged(&alphas, |_| OPAQUE));
        }
    }

    let mut writer = encoder.write_header().map_err(failed)?;
    for (kind, body) in chunks {
        // The format itself marks the chunks that stay true when the pixels change.
        if png::chunk::safe_to_copy(kind) {
            writer.write_chunk(kind, body).map_err(failed)?;
        }
    }
    writer.write_image_data(&indices.data).map_err(failed)?;
    writer.finish().map_err(failed)
}

fn chunks(file: &[u8]) -> Vec<(ChunkType, &[u8])> {
    let mut chunks = Vec::new();
    let mut rest = file.get(SIGNATURE_BYTES..).unwrap_or_default();

    while let Some((length, after)) = rest.split_first_chunk()
        && let Some((kind, after)) = after.split_first_chunk()
        && let Some((body, after)) = after.split_at_checked(u32::from_be_bytes(*length) as usize)
        && ChunkType(*kind) != png::chunk::IEND
    {
        chunks.push((ChunkType(*kind), body));
        rest = after.get(CHECKSUM_BYTES..).unwrap_or_default();
    }
    chunks
}
