//! Remembers the annotations on each image, to tell the first of a class and a repeated box.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::tables::ImageRow;
use crate::formats::coco::{Record, flags};

/// How many of an image's latest annotations a new one is compared with.
const COMPARED: usize = 256;
/// Past this many annotations, none is compared with earlier ones, so that memory stays bounded.
const CHAINED: usize = 16_000_000;

/// An annotation, linked to the one before it on the same image.
struct Link {
    earlier: u32,
    category: u32,
    shape: u32,
}

#[derive(Default)]
pub struct Chain {
    links: Vec<Link>,
    /// Whether some class is too high to have a bit of its own.
    shares_bits: bool,
}

impl Chain {
    /// Says whether the annotation is the first of its class on this image, and whether it is a repeat.
    #[inline]
    pub fn add(&mut self, record: &Record, row: &mut ImageRow) -> (bool, bool) {
        let (category, shape) = (record.category.key().unwrap_or(0) as u32, shape_of(record));
        let (class_bit, shape_bits) = (1 << (category % u128::BITS), 1 << (shape >> 26) | 1 << (shape >> 20 & 63));
        let may_share_class = row.class_bits & class_bit != 0;
        let may_repeat = row.shape_bits & shape_bits == shape_bits;
        self.shares_bits |= category >= u128::BITS;
        row.class_bits |= class_bit;
        row.shape_bits |= shape_bits;

        let (mut first_of_class, mut repeated, mut next) = (self.shares_bits || !may_share_class, false, row.latest);
        for _ in 0..COMPARED {
            let undecided = may_share_class && (first_of_class || may_repeat);
            let Some(link) = self.links.get((next as usize).wrapping_sub(1)).filter(|_| undecided) else { break };
            first_of_class &= link.category != category;
            repeated |= (link.category == category) & (link.shape == shape);
            next = link.earlier;
        }

        if self.links.len() < CHAINED {
            self.links.push(Link { earlier: row.latest, category, shape });
            row.latest = self.links.len() as u32;
        }
        (first_of_class, repeated && record.has(flags::BBOX) && record.bbox[2] + record.bbox[3] > 2.0)
    }
}

/// Boxes that agree to the pixel count as the same.
#[inline]
fn shape_of(record: &Record) -> u32 {
    let mut sides = 0_u64;
    for side in record.bbox {
        sides = sides.rotate_left(16) ^ u64::from((side + 0.5) as i32 as u32);
    }
    FxBuildHasher.hash_one(sides) as u32
}
