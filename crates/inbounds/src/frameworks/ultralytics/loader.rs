//! What each release's scan of the labels does with a bad id or a bad row.

use std::path::Path;

use super::classes::Classes;
use super::release::{self, Release};
use super::stale_cache::Cache;
use crate::plan::*;
use crate::scan::listing::labels_for;

const SUFFIXES: [&str; 13] =
    [".avif", ".bmp", ".dng", ".heic", ".heif", ".jp2", ".jpeg", ".jpg", ".mpo", ".png", ".tif", ".tiff", ".webp"];

/// The defects for which every release leaves an image out.
const ALWAYS_DROPPING: [Defect; 8] = [
    Defect::FieldCount,
    Defect::OtherSeparator,
    Defect::TextLabel,
    Defect::EmptyLabel,
    Defect::NonFinite,
    Defect::NotNormalised,
    Defect::KeypointCount,
    Defect::NotUtf8,
];

/// Everything that decides how the framework scans the labels before training.
pub struct Scan {
    pub release: Release,
    pub rows: Rows,
    pub cache: Cache,
    pub single_class: bool,
}

/// Makes the source of each split.
pub struct Loader<'a> {
    scan: Scan,
    field: FieldId,
    /// The lowest id for which the scan leaves an image out.
    bound: i64,
    /// What the paths in a list of images are relative to.
    root: &'a Path,
}

/// What becomes of ids past the head.
struct Screening {
    limit: Limit,
    bound: i64,
}

impl Scan {
    pub fn add_field<'a>(self, classes: Classes, root: &'a Path, plan: &mut Plan) -> Loader<'a> {
        let names_setting = Some(classes.count.setting.clone());
        let names = if self.merges_ids() { Vec::new() } else { classes.names };
        let Screening { limit, bound } = self.screening(classes.count);

        let field = plan.add_field(Field { names, names_setting, ..Field::classes([limit]) });
        if self.single_class {
            plan.num_classes = Some(1);
        }
        Loader { scan: self, field, bound, root }
    }

    /// Whether every id becomes 0 before it is held against anything.
    fn merges_ids(&self) -> bool {
        let screens_ids = self.release.is_at_least(release::REJECTS_LARGE_IDS);
        self.single_class && (!screens_ids || self.release.is_at_least(release::SINGLE_CLASS_ALLOWS_ANY_ID))
    }

    fn screening(&self, count: ClassCount) -> Screening {
        let gate = |count| Limit { gate: true, ..Limit::head(count, dropped()) };
        let unscreened = |limit| Screening { limit, bound: i64::MAX };
        if self.merges_ids() {
            return unscreened(gate(ClassCount::new(1, Setting::flag("single_cls=True"))));
        }

        let size = count.size;
        let limit = gate(count);
        if self.release == Release::V5 {
            let refused = crash("train.py stops at the start with \"Label class exceeds nc\"");
            return unscreened(limit.zone(size..=i64::MAX, refused));
        }
        if !self.release.is_at_least(release::REJECTS_LARGE_IDS) {
            return unscreened(limit.zone(size..=i64::MAX, in_assigner("this release's scan lets it through")));
        }
        if self.cache == Cache::BypassesScan {
            return unscreened(
                limit.zone(size..=i64::MAX, in_assigner("the cache from before the change lets it through")),
            );
        }
        if self.release.is_at_least(release::REJECTS_ID_AT_SIZE) {
            return Screening { limit, bound: size };
        }

        // Earlier scans are off by one. With a single class, the id that slips through becomes 0 like the rest.
        let limit = if self.single_class {
            limit.ignoring(size)
        } else {
            limit.zone(size..=size, in_assigner("this release's scan lets it through"))
        };
        Screening { limit, bound: size.saturating_add(1) }
    }

    fn dropping(&self) -> Vec<Defect> {
        let mut dropping = ALWAYS_DROPPING.to_vec();
        if self.release.is_at_least(release::REJECTS_MIXED_ROWS) {
            dropping.push(Defect::MixedGeometry);
        }
        if self.release.is_at_least(release::READS_BOM_AND_REJECTS_FRACTIONS) {
            dropping.push(Defect::FractionalLabel);
        } else {
            dropping.push(Defect::Bom);
        }
        dropping
    }
}

impl Loader<'_> {
    pub fn source(&self, split: &str, images: &Path) -> Source {
        let dropping = self.scan.dropping();
        let rules = YoloRules {
            rows: self.scan.rows,
            tolerance: if self.scan.release.is_at_least(release::TOLERATES_ONE_PERCENT) { 0.01 } else { 0.0 },
            dropping: dropping.clone(),
            drops_image: true,
            bound: Some(self.bound),
            ..YoloRules::default()
        };

        let mut source = Source::new(split, self.field, self.files(images), Format::Yolo(rules))
            .on(&dropping, dropped())
            .on(&[Defect::CorruptImage, Defect::SmallImage, Defect::MissingImage], dropped())
            .on(&[Defect::NoPolygon], crash("the dataset raises a ValueError at the start"))
            .on(&[Defect::MixedGeometry], silent("this release reads the box rows as polygons of two points"))
            .on(&[Defect::FractionalLabel], silent("it is cut to a whole number"))
            .when_empty(crash("the dataset raises at the start, since no labelled image is left"));

        if self.scan.release != Release::V5 {
            source.when_blank = Some(silent("every image is trained as background"));
        }
        source.dormant = split == "test";
        if self.scan.merges_ids() {
            source.steps.push(Step::Merged);
        }
        source
    }

    fn files(&self, images: &Path) -> Files {
        let list = images.is_file().then(|| ImageList::Paths { file: images.to_owned(), moved: Vec::new() });
        let folder = if list.is_some() { self.root } else { images };

        Files::Paired(Pairing {
            images: Walk::deep(folder, &SUFFIXES),
            labels: Walk::deep(&labels_for(images, false), &[".txt"]),
            list,
            orphans: Orphans::Unread,
            missing: Defect::MissingLabelFile,
        })
    }
}

fn dropped() -> Outcome {
    silent("the whole image is left out as corrupt, good boxes included, with one log line")
}

fn in_assigner(why: &str) -> Outcome {
    crash(format!("{why}, and training stops in the assigner with \"index out of bounds\""))
}
