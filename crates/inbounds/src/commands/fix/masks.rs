//! Writes a PNG mask again with other values, or as an index image.

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;

use png::{BitDepth, ColorType, Encoder};

use super::rewrite::Work;
use crate::finding::Problem;
use crate::formats::mask::{self, COLOUR};
use crate::plan::Pixels;
use crate::storage::input::read_whole;
use crate::util::limits;
use crate::util::words::listed;

/// Gives the number of pixels that change for the loader. With none, nothing is written.
pub fn rewrite(path: &Path, work: &Work, pixels: Pixels, out: &mut dyn Write) -> Result<u64, Problem> {
    let bytes = read_whole(path, limits::DECODED_BYTES)?;
    let mask = mask::decode(path, &bytes)?;
    let bins = mask.histogram();
    let new: HashMap<_, _> = bins
        .iter()
        .map(|bin| (bin.value, work.table.get(&bin.value).copied().flatten().unwrap_or(bin.value)))
        .collect();
    // A palette of greys is how some tools store indices, and is right as it is.
    let is_colour = |value: i64| {
        mask.palette
            .as_ref()
            .and_then(|palette| palette.get(value as usize))
            .is_some_and(|entry| mask::colour_value(*entry) >= 255)
    };
    let misread = mask.channels
        || (pixels == Pixels::Grey
            && (mask.bilevel || bins.iter().any(|bin| bin.value != mask.grey(bin.value) && is_colour(bin.value))));
    let changed = bins.iter().filter(|bin| {
        new[&bin.value] != bin.value || (misread && (work.reindex || bins.iter().any(|bin| bin.value >= COLOUR)))
    });
    let count: u64 = changed.map(|bin| bin.count).sum();
    if count == 0 {
        return Ok(0);
    }
    let unfit: Vec<_> =
        bins.iter().filter(|bin| u16::try_from(new[&bin.value]).is_err()).map(|bin| mask::spelled(bin.value)).collect();
    if !unfit.is_empty() {
        return Err(Problem::new(
            path,
            format!("it holds {}, for which --map must give an index from 0 to 65535", listed(unfit)),
        ));
    }
    if !bytes.starts_with(b"\x89PNG") {
        return Err(Problem::new(path, "fix rewrites only PNG masks"));
    }
    let (highest, total) = (new.values().copied().max().unwrap_or(0), mask.width as usize * mask.height as usize);
    let wide = highest > 255 || matches!(mask.values, mask::Values::Wide(_));
    let (mut data, mut last) = (Vec::with_capacity(total << usize::from(wide)), (i64::MIN, 0));
    for old in (0..total).map(|position| mask.value(position)) {
        last = if last.0 == old { last } else { (old, new[&old] as u16) };
        data.extend(&last.1.to_be_bytes()[usize::from(!wide)..]);
    }
    let mut encoder = Encoder::new(out, mask.width, mask.height);
    encoder.set_depth(if wide { BitDepth::Sixteen } else { BitDepth::Eight });
    encoder.set_color(ColorType::Grayscale);
    if let Some(mut palette) = mask.palette.clone().filter(|_| pixels == Pixels::Stored && !wide) {
        palette.resize(palette.len().max(highest as usize + 1), [255; 3]);
        encoder.set_color(ColorType::Indexed);
        encoder.set_palette(palette.concat());
    }
    let written =
        encoder.write_header().and_then(|mut writer| writer.write_image_data(&data).and_then(|()| writer.finish()));
    written.map(|()| count).map_err(|error| Problem::new(path, error))
}
