//! Instance maps in npz files: whether an instance id can outlive its pixels.

mod draws;

use std::path::Path;

use self::draws::{Instance, Plane, Search};
use super::tally::Within;
use super::{Collector, Item, Scanner, Spot, coco, geometry};
use crate::finding::Problem;
use crate::formats::npy::{Archive, Array, Kind};
use crate::plan::{Augmentation, CocoRules, Crowds, Defect};
use crate::util::words::counted;

/// One npz file for each image that has annotations, with how many it has.
pub fn list(file: &Path, folder: &Path, scanner: &Scanner) -> Result<Vec<Item>, Problem> {
    let rules = CocoRules { crowds: Crowds::SkippedUnlessZero, skips_bad_polygons: true, ..CocoRules::default() };
    let images = coco::scan(file, &rules, &Scanner::quiet(scanner.jobs, false), &mut Collector::default())?;
    let items = images.rows.iter().filter(|row| row.annotations > 0).map(|row| {
        let name = images.name(row);
        let stem = name.rsplit('/').next().and_then(|base| base.split('.').next()).unwrap_or(&name);
        Item { number: row.annotations.into(), ..Item::new(folder.join(format!("{stem}.npz"))) }
    });
    Ok(items.collect())
}

pub fn scan(item: &Item, augmentation: &Augmentation, collector: &mut Collector) -> Result<(), Problem> {
    let mut archive = Archive::open(&item.path)?;
    let table = archive.array("bounding_box")?;
    let (columns, count) = (table.shape.get(1).copied(), table.len());
    let rows = table.integers(count)?;
    let rows = rows.as_chunks::<7>().0;
    let mut refuse = |cause: String| {
        collector.defect(Defect::InstanceData, &Spot::default(), || cause);
        Ok(())
    };
    let used = item.number as usize;
    if rows.len() < used || columns != Some(7) {
        return refuse(format!(
            "the JSON has {} for it, and it has {} of 7 values",
            counted(used as u64, "annotation"),
            counted(rows.len() as u64, "row")
        ));
    }
    let map = archive.array("map")?;
    let stored_as = map.element;
    if stored_as.kind != Kind::Float && (stored_as.kind, stored_as.size) != (Kind::Unsigned, 1) {
        return refuse("its map is neither uint8 nor float, which the resize refuses".to_owned());
    }
    let plane = first_plane(map)?;
    if stored_as.size == 1 && plane.top() == 255 {
        return refuse("its map holds 255, and one more than that wraps to 0 channels".to_owned());
    }
    if rows.len() > used {
        collector
            .defect(Defect::UnusedInstances, &Spot::default(), || format!("{used} of {} rows are used", rows.len()));
    }
    let size = [plane.width as f32, plane.height as f32];
    let spot = |row: usize| {
        let [left, top, right, bottom, ..] = rows[row].map(|value| value as f32);
        Spot {
            bbox: Some(geometry::as_fractions([left, top, right - left, bottom - top], size)),
            ..Spot::within(Within::Row(row as u64))
        }
    };
    let mut instances = Vec::new();
    for (row, [left, top, right, bottom, class, _, id]) in rows[..used].iter().copied().enumerate() {
        let instance =
            Instance { row, id, x: [left.min(right), left.max(right)], y: [top.min(bottom), top.max(bottom)] };
        if !instance.survives_whole(&plane) {
            continue;
        }
        collector.label(class, None, &spot(row));
        if id < 0 || (id < plane.top() && plane.pixels_of(id) == 0) {
            collector.defect_at(Defect::EmptyInstance, Some(id), || spot(row), || format!("instance {id}"));
        }
        instances.push(instance);
    }
    match draws::search(&plane, &mut instances, augmentation) {
        Search::Safe => {}
        Search::Undecided => collector.defect(Defect::InstanceUndecided, &Spot::default(), String::new),
        Search::Lost(instance, draw) => {
            collector.defect_at(
                Defect::InstanceLost,
                Some(instance.id),
                || spot(instance.row),
                || format!("instance {} {draw}", instance.id),
            );
        }
    }
    Ok(())
}

fn first_plane(mut map: Array) -> Result<Plane, Problem> {
    let [(1..), height @ (1..), width @ (1..)] = map.shape[..] else {
        return Err(Problem::new(&map.path, "its map does not have the shape (2, height, width)"));
    };
    let ids = if map.element.size == 1 && !map.column_major {
        map.bytes(height * width)?
    } else {
        let path = map.path.clone();
        let ids: Result<_, _> = map.integers(height * width)?.into_iter().map(u8::try_from).collect();
        ids.map_err(|_| Problem::new(&path, "its map has instance ids outside 0 to 255, which are not modelled"))?
    };
    Ok(Plane::new(width as usize, height as usize, ids))
}
