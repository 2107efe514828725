//! Tallies one Pascal VOC file.

use super::{Collector, Item, Spot, geometry, images};
use crate::finding::{Defect, Problem};
use crate::formats::cell::Cell;
use crate::formats::voc;
use crate::util::paths;

pub fn scan(item: &Item, names: &[String], collector: &mut Collector) -> Result<(), Problem> {
    let annotation = voc::read(&item.path)?;
    let size = annotation.size.filter(|[width, height]| *width > 0.0 && *height > 0.0);
    let beside = || Some(paths::folder_of(&item.path).join(annotation.image.as_ref()?)).filter(|image| image.is_file());
    let image = item.image.clone().or_else(beside);
    if size.is_none() {
        collector.defect(Defect::InvalidImageSize, &Spot::default(), String::new);
    }
    if annotation.objects.is_empty() {
        collector.defect(Defect::UnlabelledImage, &Spot::default(), String::new);
    }
    for (position, object) in annotation.objects.iter().enumerate() {
        let bbox = object.bbox.zip(size).map(|(bbox, size)| geometry::as_fractions(bbox, size));
        let spot = Spot { bbox, image: image.clone(), ..Spot::text(object.name_span, object.span) };
        let cell = match names.iter().position(|name| *name == object.name) {
            Some(index) => Cell::Int(index as i64),
            None if names.is_empty() || object.name.is_empty() => Cell::parse(object.name.as_bytes()),
            None => Cell::Text(object.name.as_str().into()),
        };
        collector.cell(&cell, 1, None, &spot);
        let repeats = |earlier: &voc::Object| (&earlier.name, earlier.bbox) == (&object.name, object.bbox);
        let repeated =
            annotation.objects[..position].iter().rev().take(256).any(repeats).then_some(Defect::DuplicateAnnotation);
        if let Some(defect) =
            object.bbox.map_or(Some(Defect::NoGeometry), |bbox| geometry::box_defect(bbox, size).or(repeated))
        {
            collector.defect(defect, &spot, || object.bbox.map(geometry::described).unwrap_or_default());
        }
    }
    if let Some(image) = image.filter(|_| collector.deep) {
        images::inspect(&image, size, collector);
    }
    Ok(())
}

/// The names that occur in these files. One that cannot be read is reported when the labels are scanned.
pub fn names(files: &crate::plan::Files) -> std::collections::BTreeSet<String> {
    let (items, _) = super::listing::list(files, &super::Scanner::quiet(1, false));
    items
        .iter()
        .filter_map(|item| voc::read(&item.path).ok())
        .flat_map(|annotation| annotation.objects)
        .map(|object| object.name)
        .filter(|name| !name.is_empty())
        .collect()
}
