//! What is wrong with, or missing from, one annotation's geometry.

use crate::formats::coco::{Crowd, Record, flags};
use crate::plan::{CocoKey, Defect};
use crate::scan::geometry;

#[inline]
pub fn defect(record: &Record, size: Option<[f32; 2]>) -> Option<Defect> {
    /// `area` may be a mask's, so it may be much less than the box's but not much more.
    const AREA_SLACK: f32 = 1.1;
    let [.., w, h] = record.bbox;
    let outlined = record.has(flags::POLYGONS | flags::RLE);
    match () {
        () if record.has(flags::BAD_BBOX) => Some(Defect::NoGeometry),
        () if record.has(flags::NON_FINITE_POLYGON) => Some(Defect::NonFinite),
        () if record.has(flags::DEGENERATE_POLYGON) => Some(Defect::DegeneratePolygon),
        () if size.is_some_and(|[width, height]| record.reach[0] > width + 1.0 || record.reach[1] > height + 1.0) => {
            Some(Defect::OutsideImage)
        }
        () if !record.has(flags::BBOX) => (!outlined && record.keypoint_values == 0).then_some(Defect::NoGeometry),
        () => geometry::box_defect(record.bbox, size).or_else(|| {
            let too_small = record.area <= 0.0 || (!outlined && record.area * 20.0 < w * h);
            (record.has(flags::AREA) && (too_small || record.area > (w + 1.0) * (h + 1.0) * AREA_SLACK))
                .then_some(Defect::AreaMismatch)
        }),
    }
}

pub fn lacking(record: &Record, key: CocoKey) -> Option<&'static str> {
    let (present, name) = match key {
        CocoKey::Bbox => (record.has(flags::BBOX) && !record.has(flags::BAD_BBOX), "bbox"),
        CocoKey::Area => (record.has(flags::AREA), "area"),
        CocoKey::Iscrowd => (record.crowd != Crowd::Missing, "iscrowd"),
        CocoKey::Segmentation => (record.has(flags::SEGMENTATION), "segmentation"),
        CocoKey::Outline => (record.has(flags::POLYGONS | flags::RLE), "segmentation"),
        CocoKey::ImageSize => return None,
    };
    (!present).then_some(name)
}
