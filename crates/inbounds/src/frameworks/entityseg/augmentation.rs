//! The crop and resize under `INPUT`, with detectron2's defaults.

use crate::config::Node;
use crate::frameworks::shared::is_on;
use crate::plan::{Augmentation, Crop};

/// Every side in a range is tried, so a range ends here.
const LARGEST_SHORT_SIDE: u32 = 1 << 14;

/// `None` if a setting is unknown or makes no sense.
pub fn read(config: &Node) -> Option<Augmentation> {
    let short_sides = short_sides(config)?;
    if short_sides.is_empty() {
        return None;
    }

    let longest_side = *numbers(config, "INPUT.MAX_SIZE_TRAIN", &[1333.0])?.first()? as u32;
    Some(Augmentation { crop: crop(config)?, short_sides, longest_side: longest_side.max(1) })
}

fn short_sides(config: &Node) -> Option<Vec<u32>> {
    let sizes = numbers(config, "INPUT.MIN_SIZE_TRAIN", &[800.0])?;
    let sides: Vec<_> = sizes.iter().map(|size| *size as u32).collect();

    if config.text_at("INPUT.MIN_SIZE_TRAIN_SAMPLING") == Some("range")
        && let [least, most] = sides[..]
    {
        return Some((least..=most.min(LARGEST_SHORT_SIDE)).collect());
    }
    Some(sides)
}

fn crop(config: &Node) -> Option<Crop> {
    if !is_on(config, "INPUT.CROP.ENABLED") {
        return Some(Crop::None);
    }

    let size = numbers(config, "INPUT.CROP.SIZE", &[0.9, 0.9])?.try_into().ok()?;
    match config.text_at("INPUT.CROP.TYPE").unwrap_or("relative_range") {
        "relative" => Some(Crop::Relative(size)),
        "relative_range" => Some(Crop::RelativeRange(size)),
        "absolute" => Some(Crop::Absolute(size)),
        "absolute_range" => Some(Crop::AbsoluteRange(size)),
        _ => None,
    }
}

fn numbers(config: &Node, key: &str, default: &[f64]) -> Option<Vec<f64>> {
    match config.get(key) {
        Some(node) => node.one_or_many().iter().map(Node::float).collect(),
        None => Some(default.to_vec()),
    }
}
