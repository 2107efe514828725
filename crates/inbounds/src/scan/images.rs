//! The checks that must open every image.

use std::path::{Path, PathBuf};

use super::{Collector, Scanner, Spot, Tally};
use crate::finding::Defect;
use crate::formats::picture;
use crate::storage::input::read_whole;
use crate::util::{limits, parallel};

const SMALLEST_SIDE: u32 = 10;

/// Decodes and hashes an image, and gives its size. `declared` is the size that the labels state.
pub fn inspect(image: &Path, declared: Option<[f32; 2]>, collector: &mut Collector) -> Option<[u32; 2]> {
    let spot = Spot::file(image);
    let decoded = read_whole(image, limits::DECODED_BYTES).and_then(|bytes| {
        let mut digest = [0; 16];
        blake3::Hasher::new().update(&bytes).finalize_xof().fill(&mut digest);
        collector.tally.digests.extend((!bytes.is_empty()).then(|| (digest, image.to_owned())));
        parallel::contained(|| picture::decode(image, &bytes)).unwrap_or(Ok(None))
    });
    let [width, height] = match decoded {
        Ok(decoded) => decoded.map(|decoded| [decoded.width(), decoded.height()])?,
        Err(problem) => {
            collector.defect(Defect::CorruptImage, &spot, || problem.cause);
            return None;
        }
    };
    if width.min(height) < SMALLEST_SIDE {
        collector.defect(Defect::SmallImage, &spot, || format!("{width}x{height}"));
    }
    // Swapped sides are an EXIF rotation, which loaders apply.
    let real = [[width as f32, height as f32], [height as f32, width as f32]];
    if let Some([w, h]) = declared.filter(|declared| declared[0] > 0.0 && !real.contains(declared)) {
        collector.defect(Defect::ImageSizeMismatch, &spot, || format!("declared {w}x{h}, really {width}x{height}"));
    }
    Some([width, height])
}

pub fn inspect_all<T: Sync>(
    scanner: &Scanner,
    entries: &[T],
    describe: impl Fn(&T) -> (PathBuf, Option<[f32; 2]>) + Sync,
) -> Tally {
    scanner.progress.set_length(entries.len() as u64);
    scanner.progress.set_position(0);
    scanner.in_parallel(entries.len(), |index, collector| {
        let (image, declared) = describe(&entries[index]);
        collector.begin(index as u64, &image, None, false);
        inspect(&image, declared, collector);
    })
}
