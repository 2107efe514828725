//! What can be wrong with a box, in any format.

use crate::finding::Defect;

/// A side under this many pixels is tiny.
const TINY_SIDE: f32 = 2.0;
/// The same for a normalised box, in an image of the common 640 pixels.
const TINY_FRACTION: f32 = TINY_SIDE / 640.0;
const FULL_FRAME: f32 = 0.99;
const EXTREME_RATIO: f32 = 50.0;

/// The worst defect of a box (left, top, width, height) in an image of `size`. A size of 1 by 1 means normalised.
#[inline]
pub fn box_defect([x, y, w, h]: [f32; 4], size: Option<[f32; 2]>) -> Option<Defect> {
    let normalised = size == Some([1.0, 1.0]);
    let (slack, tiny) = if normalised { (0.01, TINY_FRACTION) } else { (1.0, TINY_SIDE) };
    let [width, height] = size.unwrap_or([f32::INFINITY; 2]);
    Some(match () {
        () if !(x + y + w + h).is_finite() => Defect::NonFinite,
        () if w <= 0.0 || h <= 0.0 => Defect::EmptyBox,
        () if x < -slack || y < -slack || x + w > width + slack || y + h > height + slack => Defect::OutsideImage,
        () if w < tiny || h < tiny => Defect::TinyBox,
        () if w > EXTREME_RATIO * h || h > EXTREME_RATIO * w => Defect::AspectRatio,
        () if w >= FULL_FRAME * width && h >= FULL_FRAME * height => Defect::FullFrameBox,
        () => return None,
    })
}

/// Whether anything is left of a box inside an image.
#[inline]
pub fn survives_clipping([x, y, w, h]: [f32; 4], size: Option<[f32; 2]>) -> bool {
    let [width, height] = size.unwrap_or([f32::INFINITY; 2]);
    w > 0.0 && h > 0.0 && x + w > 0.0 && y + h > 0.0 && x < width && y < height
}

pub fn as_fractions([x, y, w, h]: [f32; 4], [width, height]: [f32; 2]) -> [f32; 4] {
    [x / width, y / height, w / width, h / height]
}

pub fn described([x, y, w, h]: [f32; 4]) -> String {
    format!("x={x}, y={y}, width={w}, height={h}")
}
