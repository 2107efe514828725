//! One pass over a COCO file's records.

use std::cell::OnceCell;
use std::hash::BuildHasher;
use std::path::{Path, PathBuf};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::chain::Chain;
use super::refusals::{self, Refusals, Standing};
use super::shapes;
use super::tables::{IdSet, Images};
use crate::formats::cell::Cell;
use crate::formats::coco::{self, Batch, Crowd, Id, Outline, Record, Section, flags};
use crate::formats::picture;
use crate::plan::{CocoRules, Crowds, Defect, EmptyBoxes, ImageFilter, Skip};
use crate::scan::{Category, Collector, Key, Spot, geometry};
use crate::storage::json;

/// What the first pass learnt too late.
pub struct Hindsight {
    repeats: FxHashMap<i64, Repeat>,
    filtered: Vec<bool>,
    /// Whether the file was read far enough to know its images.
    knows_images: bool,
}

/// The last record with a repeated id.
#[derive(Clone, Copy)]
struct Repeat {
    offset: u64,
    content: u64,
}

pub struct Pass<'a> {
    pub images: Images,
    pub collector: Collector<'static>,
    file: &'a Path,
    rules: &'a CocoRules,
    hindsight: Option<Hindsight>,
    ids: IdSet,
    repeats: FxHashMap<i64, Repeat>,
    chain: Chain,
    keypoint_values: FxHashMap<i64, u16>,
    refusals: Refusals,
    folder: OnceCell<Option<PathBuf>>,
}

fn content_of(record: &Record) -> u64 {
    FxBuildHasher.hash_one((record.image_id.key(), record.category.key(), record.bbox.map(f32::to_bits)))
}

impl<'a> Pass<'a> {
    pub fn new(
        file: &'a Path,
        rules: &'a CocoRules,
        mut images: Images,
        hindsight: Option<Hindsight>,
        collector: Collector<'static>,
    ) -> Self {
        for row in &mut images.rows {
            (row.annotations, row.weight, row.latest, row.class_bits, row.shape_bits) = Default::default();
        }
        let (ids, repeats, chain, keypoint_values, refusals, folder) = Default::default();
        Self { images, collector, file, rules, hindsight, ids, repeats, chain, keypoint_values, refusals, folder }
    }

    pub fn image_folder(&self) -> Option<PathBuf> {
        self.folder
            .get_or_init(|| self.rules.images.clone().or_else(|| super::find_images(self.file, &self.images)))
            .clone()
    }

    /// What a second pass needs, if there must be one.
    pub fn hindsight(&mut self, outline: &Outline) -> Option<Hindsight> {
        let order = |section| outline.sections.iter().position(|seen| *seen == section);
        let images_first = order(Section::Images)
            .zip(order(Section::Annotations))
            .is_some_and(|(images, annotations)| images < annotations);
        let least = match self.rules.image_filter {
            _ if !images_first => 0,
            ImageFilter::None => 0,
            ImageFilter::RealBox => 1,
            ImageFilter::VisibleKeypoints(least) => least,
        };
        let filtered: Vec<_> = self
            .images
            .rows
            .iter()
            .take_while(|_| least > 0)
            .map(|row| row.annotations > 0 && row.weight < least)
            .collect();
        let replaced = self.rules.last_id_wins && !self.repeats.is_empty();
        let knows_images = images_first || (outline.problem.is_none() && order(Section::Images).is_some());
        ((!images_first && self.collector.tally.total > 0) || replaced || filtered.contains(&true)).then(|| Hindsight {
            repeats: std::mem::take(&mut self.repeats),
            filtered,
            knows_images,
        })
    }

    pub fn visit(&mut self, batch: &Batch) {
        if batch.section == Section::Annotations {
            self.images.prefetch(batch.records);
        }
        for record in batch.records {
            if record.has(flags::NOT_UTF8 | flags::NOT_AN_OBJECT | flags::SEGMENTS) && !self.unusual(record, batch) {
                continue;
            }
            match batch.section {
                Section::Annotations => self.annotation(record, batch),
                Section::Images => self.image(record, batch),
                Section::Categories => self.category(record, batch),
            }
        }
    }

    /// Says whether the record still needs the usual treatment.
    #[cold]
    fn unusual(&mut self, record: &Record, batch: &Batch) -> bool {
        let spot = Spot::record(record.span.in_file(batch.base));
        if record.has(flags::NOT_UTF8) {
            self.collector.code_page(&spot);
        }
        if record.has(flags::NOT_AN_OBJECT) {
            self.collector.defect(Defect::MalformedRow, &spot, || "it is not a JSON object".to_owned());
            return false;
        }
        let panoptic = record.has(flags::SEGMENTS) && batch.section == Section::Annotations;
        if panoptic {
            // Segment ids are unique only within an image.
            let segments = coco::segments(record, batch.bytes).into_iter();
            let records: Vec<_> = segments
                .map(|one| Record {
                    id: Id::Missing,
                    image_id: record.image_id,
                    flags: one.flags & !flags::SEGMENTS,
                    ..one
                })
                .collect();
            self.visit(&Batch { records: &records, ..*batch });
        }
        !panoptic
    }

    fn image(&mut self, record: &Record, batch: &Batch) {
        if self.hindsight.is_none() {
            self.images.add(record, batch);
        }

        if let Some((defect, detail)) = refusals::of_image(record, self.rules) {
            self.collector.defect(defect, &Spot::record(record.span.in_file(batch.base)), || detail.to_owned());
        }
    }

    fn category(&mut self, record: &Record, batch: &Batch) {
        let name = json::unescaped(&batch.bytes[record.name.range()]).into_owned();
        let quoted =
            || Cell::parse(batch.bytes[record.id_span.range()].strip_prefix(b"\"")?.strip_suffix(b"\"")?).into();
        let id = match (record.id, quoted()) {
            (Id::Int(id) | Id::Whole(id), _) | (_, Some(Cell::Int(id))) => id,
            _ => {
                return self.collector.defect(
                    Defect::MissingKey,
                    &Spot::record(record.span.in_file(batch.base)),
                    || "a category has no numeric \"id\"".to_owned(),
                );
            }
        };
        let id_span = Some(record.id_span.in_file(batch.base));
        self.collector.tally.categories.push(Category { id, name, path: self.file.to_owned(), id_span });
    }

    #[inline]
    fn annotation(&mut self, record: &Record, batch: &Batch) {
        let image = record.image_id.key().and_then(|id| self.images.find(id));
        let replaced = record.id.key().is_some_and(|id| self.is_replaced(id, record, batch));
        let skip = if replaced { Some(Skip::Replaced) } else { self.skip(record, image) };
        if !self.rules.refused.is_empty()
            && let Some(image) = image
        {
            let is_first = self.images.rows[image].annotations == 0;
            self.note_refusal(record, batch, &Standing { skip, image, is_first });
        }
        let (first_of_class, repeated) = image.map_or((true, false), |image| self.link(record, image, skip));
        let size = image.and_then(|image| self.images.rows[image].size());
        let Self { collector, images, folder, rules, file, .. } = self;
        let spot = |span: crate::finding::Span| {
            let folder = folder.get_or_init(|| rules.images.clone().or_else(|| super::find_images(file, images)));
            Spot {
                image: image.map(|image| folder.clone().unwrap_or_default().join(&*images.name(&images.rows[image]))),
                bbox: size.filter(|_| record.has(flags::BBOX)).map(|size| geometry::as_fractions(record.bbox, size)),
                ..Spot::text(span, record.span.in_file(batch.base))
            }
        };
        let (whole, label) = (record.span.in_file(batch.base), record.category_span.in_file(batch.base));
        match record.category {
            Id::Int(id) => collector.count(Key::new(id, skip), 1, Some(first_of_class), || spot(label)),
            Id::Missing => collector.cell(&Cell::Empty, 1, skip, &spot(whole)),
            _ => {
                let mut parser = json::parser(&batch.bytes[record.category_span.range()]);
                let scalar = parser.peek().and_then(|peek| json::scalar(&mut parser, peek));
                collector.cell(&scalar.map_or(Cell::Empty, Cell::from_json), 1, skip, &spot(label));
            }
        }
        if image.is_none() && self.hindsight.as_ref().is_none_or(|known| known.knows_images) {
            collector.defect_at(Defect::OrphanAnnotation, None, || spot(whole), String::new);
        }
        if let Some(defect) = shapes::defect(record, size).or(repeated.then_some(Defect::DuplicateAnnotation)) {
            let detail = || if record.has(flags::BBOX) { geometry::described(record.bbox) } else { String::new() };
            collector.defect_at(defect, None, || spot(whole), detail);
        }
        if record.keypoint_values > 0 {
            let usual =
                *self.keypoint_values.entry(record.category.key().unwrap_or(0)).or_insert(record.keypoint_values);
            if record.keypoint_values != usual || !usual.is_multiple_of(3) {
                collector.defect_at(
                    Defect::KeypointCount,
                    None,
                    || spot(whole),
                    || format!("{} values", record.keypoint_values),
                );
            }
        }
        if matches!(skip, None | Some(Skip::EmptyBox)) {
            for name in rules.required.iter().filter_map(|key| shapes::lacking(record, *key)) {
                collector.defect_at(Defect::MissingKey, None, || spot(whole), || format!("no usable \"{name}\""));
            }
        }
        if let Some(probe) = rules.edge.filter(|_| skip.is_none()) {
            let edge = (record.bbox[0] * probe.width.zip(size).map_or(1.0, |(width, size)| width / size[0])) as i64;
            if edge >= probe.bound {
                collector.defect_at(
                    Defect::BoxEdgeAsClass,
                    None,
                    || spot(whole),
                    || format!("its left edge is at x={edge}"),
                );
            }
        }
    }

    fn note_refusal(&mut self, record: &Record, batch: &Batch, standing: &Standing) {
        let Some(defect) = self.refusals.of_annotation(record, standing, self.rules) else { return };

        let category = record.category.key().filter(|_| defect == Defect::NoOutline);
        self.collector.defect_at(defect, category, || Spot::record(record.span.in_file(batch.base)), String::new);
    }

    /// Notes a repeated id, and says whether a later record takes this one's place.
    #[inline]
    fn is_replaced(&mut self, id: i64, record: &Record, batch: &Batch) -> bool {
        let is_new = self.ids.insert(id);
        let last = self
            .hindsight
            .as_ref()
            .filter(|_| self.rules.last_id_wins)
            .and_then(|known| known.repeats.get(&id).copied());
        if is_new && last.is_none() {
            return false;
        }
        let this = Repeat { offset: record.span.in_file(batch.base).start, content: content_of(record) };
        let spot = || Spot::text(record.id_span.in_file(batch.base), record.span.in_file(batch.base));
        let detail = || format!("id {}", String::from_utf8_lossy(&batch.bytes[record.id_span.range()]));
        let number = matches!(record.id, Id::Int(_)).then_some(id);
        if !is_new {
            self.collector.defect_at(Defect::DuplicateAnnotationId, number, spot, detail);
            if self.rules.last_id_wins && self.hindsight.is_none() {
                self.repeats.insert(id, this);
            }
        }
        if last.is_some_and(|last| last.content != this.content) {
            self.collector.defect_at(Defect::ConflictingAnnotationId, None, spot, detail);
        }
        last.is_some_and(|last| last.offset != this.offset)
    }

    #[inline]
    fn skip(&mut self, record: &Record, image: Option<usize>) -> Option<Skip> {
        let rules = self.rules;
        let known = self.hindsight.as_ref();
        let crowd = match rules.crowds {
            Crowds::Kept => false,
            Crowds::SkippedUnlessZero => matches!(record.crowd, Crowd::Set | Crowd::Null),
            Crowds::SkippedIfTrue => record.crowd == Crowd::Set,
        };
        match () {
            () if image.is_none() && rules.skips_orphans && known.is_none_or(|known| known.knows_images) => {
                Some(Skip::Orphan)
            }
            () if known.zip(image).is_some_and(|(known, image)| known.filtered.get(image) == Some(&true)) => {
                Some(Skip::DroppedImage)
            }
            () if rules.skips_bad_polygons
                && record.flags & (flags::POLYGONS | flags::USABLE_POLYGON) == flags::POLYGONS =>
            {
                Some(Skip::BadPolygon)
            }
            () if crowd => Some(Skip::Crowd),
            () if rules.empty_boxes == EmptyBoxes::UnderOnePixel && record.has(flags::IGNORE) => Some(Skip::Ignored),
            () if rules.empty_boxes == EmptyBoxes::Kept || !record.has(flags::BBOX) => None,
            () => self.is_empty(record, image).then_some(Skip::EmptyBox),
        }
    }

    fn is_empty(&mut self, record: &Record, image: Option<usize>) -> bool {
        let [x, y, w, h] = record.bbox;
        let size = image.and_then(|image| self.images.rows[image].size());
        match self.rules.empty_boxes {
            EmptyBoxes::Reordered => !geometry::survives_clipping([x.min(x + w), y.min(y + h), w.abs(), h.abs()], size),
            EmptyBoxes::WithoutArea | EmptyBoxes::UnderOnePixel => {
                w < 1.0
                    || h < 1.0
                    || (record.has(flags::AREA) && record.area <= 0.0)
                    || !geometry::survives_clipping(record.bbox, size)
            }
            _ if geometry::survives_clipping(record.bbox, size) => false,
            // The loader clips to the real image, so a box outside the declared size deserves a look at the file.
            _ => !geometry::survives_clipping(record.bbox, image.and_then(|image| self.real_size(image)).or(size)),
        }
    }

    #[cold]
    fn real_size(&mut self, image: usize) -> Option<[f32; 2]> {
        if !std::mem::replace(&mut self.images.rows[image].measured, true) {
            let file = self.image_folder()?.join(&*self.images.name(&self.images.rows[image]));
            self.images.rows[image].size = picture::size(&file)?.map(|side| side as f32);
        }
        self.images.rows[image].size()
    }

    /// Adds an annotation to its image. Says whether it is the first of its class there, and whether it is a repeat.
    #[inline]
    fn link(&mut self, record: &Record, image: usize, skip: Option<Skip>) -> (bool, bool) {
        let row = &mut self.images.rows[image];
        row.annotations += u32::from(matches!(skip, None | Some(Skip::EmptyBox | Skip::Replaced)));
        row.weight = row.weight.saturating_add(match self.rules.image_filter {
            ImageFilter::VisibleKeypoints(_) => record.visible_keypoints.into(),
            _ => u32::from(record.bbox[2] > 1.0 && record.bbox[3] > 1.0),
        });
        self.chain.add(record, row)
    }
}
