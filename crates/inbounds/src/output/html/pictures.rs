//! Thumbnails of offending samples, with their bad boxes or pixels marked.

use std::path::Path;

use base64::Engine;
use image::codecs::jpeg::JpegEncoder;
use image::{Rgb, RgbImage, imageops};
use serde_json::{Value, json};

use crate::finding::{Exhibit, Finding};
use crate::formats::{mask, picture};
use crate::storage::input::read_whole;
use crate::util::words::printable;
use crate::util::{limits, parallel, paths};

const SIDE: u32 = 320;
const BAD: [u8; 3] = [230, 30, 50];

pub fn of(finding: &Finding, most: usize) -> Vec<Value> {
    let mut samples: Vec<Vec<&Exhibit>> = Vec::new();
    for exhibit in &finding.exhibits {
        match samples.iter_mut().find(|sample| {
            (&sample[0].image, &sample[0].mask) == (&exhibit.image, &exhibit.mask)
                && exhibit.image.is_some() | exhibit.mask.is_some()
        }) {
            Some(sample) => sample.push(exhibit),
            None => samples.push(vec![exhibit]),
        }
    }
    samples.iter().take(most).filter_map(|sample| parallel::contained(|| figure(sample, &finding.values))?).collect()
}

fn thumbnail(path: &Path) -> Option<RgbImage> {
    let image = picture::decode(path, &read_whole(path, limits::DECODED_BYTES).ok()?).ok()??;
    Some(if image.width().max(image.height()) > SIDE { image.thumbnail(SIDE, SIDE) } else { image }.to_rgb8())
}

fn figure(sample: &[&Exhibit], values: &[i64]) -> Option<Value> {
    let photo = sample[0].image.as_deref().and_then(thumbnail);
    let (image, mut boxes) = match &sample[0].mask {
        Some(path) => highlighted(path, photo, values).map(|(image, around)| {
            (Some(image), Vec::from_iter(around.map(|bbox| (bbox, sample[0].caption.as_str()))))
        })?,
        None => (photo, Vec::new()),
    };
    boxes.extend(sample.iter().filter_map(|exhibit| Some((exhibit.bbox?, exhibit.caption.as_str()))));
    let mut jpeg = Vec::new();
    let source = image.as_ref().and_then(|image| JpegEncoder::new_with_quality(&mut jpeg, 85).encode_image(image).ok());
    let boxes: Vec<_> = boxes.into_iter().map(|(bbox, caption)| json!({"sides": bbox.map(|side| (side.clamp(-1.0, 2.0) * 1000.0).round() as f64 / 10.0), "caption": printable(caption)})).collect();
    (source.is_some() || !boxes.is_empty()).then(|| {
        json!({
            "jpeg": source.map(|()| base64::engine::general_purpose::STANDARD.encode(&jpeg)),
            "boxes": boxes,
            "name": printable(&sample[0].mask.as_ref().or(sample[0].image.as_ref()).map(|path| paths::shown(path)).unwrap_or_default()),
        })
    })
}

/// The mask over its image, with these values in red, and a box around them if they are easy to miss.
fn highlighted(path: &Path, photo: Option<RgbImage>, values: &[i64]) -> Option<(RgbImage, Option<[f32; 4]>)> {
    let mask = mask::read(path).ok().filter(|mask| mask.width > 0 && mask.height > 0)?;
    let (width, height) = (u64::from(mask.width), u64::from(mask.height));
    let [small_width, small_height] = [width, height].map(|side| (side * u64::from(SIDE) / width.max(height)).max(1));
    let backdrop =
        photo.map(|photo| imageops::resize(&photo, small_width as u32, small_height as u32, imageops::Triangle));
    let mut image = RgbImage::from_fn(small_width as u32, small_height as u32, |x, y| {
        let value =
            mask.value((u64::from(y) * height / small_height * width + u64::from(x) * width / small_width) as usize);
        let tint = [67, 139, 211].map(|step| 110 + (value.rem_euclid(251) * step % 110) as u8);
        let tint = [tint[0].min(tint[2]), tint[1], tint[2]];
        Rgb(backdrop.as_ref().map_or(tint, |photo| {
            std::array::from_fn(|channel| photo.get_pixel(x, y)[channel] / 2 + tint[channel] / 2)
        }))
    });
    let (mut count, mut low, mut high) = (0, [width, height], [0, 0]);
    // Every bad pixel is painted, so that a lone one survives the scaling.
    for position in (0..width * height).filter(|position| values.binary_search(&mask.value(*position as usize)).is_ok())
    {
        let (x, y) = (position % width, position / width);
        let covered =
            |at: u64, small: u64, full: u64| at * small / full..((at + 1) * small / full).max(at * small / full + 1);
        covered(y, small_height, height).for_each(|row| {
            covered(x, small_width, width).for_each(|column| image.put_pixel(column as u32, row as u32, Rgb(BAD)))
        });
        (count, low, high) = (count + 1, [low[0].min(x), low[1].min(y)], [high[0].max(x + 1), high[1].max(y + 1)]);
    }
    let around = |axis: usize, full: u64| {
        [low[axis] as f32 / full as f32 - 0.03, (high[axis] - low[axis]) as f32 / full as f32 + 0.06]
    };
    let bbox = (count > 0 && count * 100 < width * height).then(|| {
        let ([x, w], [y, h]) = (around(0, width), around(1, height));
        [x, y, w, h]
    });
    Some((image, bbox))
}
