//! Thumbnails of offending samples, with their bad boxes or pixels marked.

use std::path::Path;

use base64::Engine;
use image::RgbImage;
use image::codecs::jpeg::JpegEncoder;
use serde_json::{Value, json};

use super::overlay;
use crate::finding::{Exhibit, Finding};
use crate::formats::picture;
use crate::storage::input::read_whole;
use crate::util::words::printable;
use crate::util::{limits, parallel, paths};

pub const SIDE: u32 = 320;

pub fn of(finding: &Finding, most: usize) -> Vec<Value> {
    let mut samples: Vec<Vec<&Exhibit>> = Vec::new();
    for exhibit in &finding.exhibits {
        match samples.iter_mut().find(|sample| share_a_picture(sample[0], exhibit)) {
            Some(sample) => sample.push(exhibit),
            None => samples.push(vec![exhibit]),
        }
    }

    let draw = |sample: &Vec<&Exhibit>| parallel::contained(|| figure(sample, &finding.values))?;
    samples.iter().take(most).filter_map(draw).collect()
}

fn share_a_picture(one: &Exhibit, other: &Exhibit) -> bool {
    let has_picture = one.image.is_some() || one.mask.is_some();
    has_picture && one.image == other.image && one.mask == other.mask
}

fn thumbnail(path: &Path) -> Option<RgbImage> {
    let image = picture::decode(path, &read_whole(path, limits::DECODED_BYTES).ok()?).ok()??;
    Some(if image.width().max(image.height()) > SIDE { image.thumbnail(SIDE, SIDE) } else { image }.to_rgb8())
}

fn figure(sample: &[&Exhibit], values: &[i64]) -> Option<Value> {
    let first = sample[0];
    let mut image = first.image.as_deref().and_then(thumbnail);
    let mut boxes = Vec::new();
    if let Some(mask) = &first.mask {
        let (marked, around) = overlay::highlighted(mask, image, first.marked.as_deref().unwrap_or(values))?;
        image = Some(marked);
        boxes.extend(around.map(|bbox| outline(bbox, &first.caption)));
    }
    for exhibit in sample {
        boxes.extend(exhibit.bbox.map(|bbox| outline(bbox, &exhibit.caption)));
    }

    let jpeg = image.as_ref().and_then(as_base64_jpeg);
    if jpeg.is_none() && boxes.is_empty() {
        return None;
    }

    let name = first.mask.as_deref().or(first.image.as_deref()).map(paths::shown).unwrap_or_default();
    Some(json!({"jpeg": jpeg, "boxes": boxes, "name": printable(&name)}))
}

/// The sides are percentages of the picture, to one decimal.
fn outline(bbox: [f32; 4], caption: &str) -> Value {
    let sides = bbox.map(|side| f64::from((side.clamp(-1.0, 2.0) * 1000.0).round()) / 10.0);
    json!({"sides": sides, "caption": printable(caption)})
}

fn as_base64_jpeg(image: &RgbImage) -> Option<String> {
    let mut jpeg = Vec::new();
    JpegEncoder::new_with_quality(&mut jpeg, 85).encode_image(image).ok()?;
    Some(base64::engine::general_purpose::STANDARD.encode(&jpeg))
}
