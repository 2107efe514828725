//! What detectron2's loaders and its mapper do with each kind of labels.

use super::heads::Heads;
use super::labels::{CocoLabels, Labels};
use crate::config::Node;
use crate::frameworks::shared::{coco_source, fails_at_image, is_on};
use crate::plan::*;

pub struct Loader<'a> {
    pub config: &'a Node,
    pub heads: Heads,
    /// Whether `COCOEvaluator` scores the test sets while training runs.
    pub evaluates: bool,
}

impl Loader<'_> {
    /// `None` if the model has no head for such labels.
    pub fn source(&self, split: &str, labels: Labels) -> Option<Source> {
        Some(match labels {
            Labels::Coco(labels) => self.coco(split, self.heads.boxes?, labels),
            Labels::Masks(files) => self.masks(split, self.heads.masks?, files),
            Labels::Voc(files, names) => voc(split, self.heads.boxes?, files, names.texts()?),
        })
    }

    fn coco(&self, split: &str, field: FieldId, labels: CocoLabels) -> Source {
        let CocoLabels { file, images, steps, required_categories } = labels;
        let trains = split == "train";
        let is_renumbered = matches!(steps[..], [Step::SortedCategories { .. }]);
        let is_scored = !trains && self.evaluates && is_renumbered;

        let mut rules = CocoRules {
            images,
            skips_orphans: true,
            crowds: Crowds::SkippedUnlessZero,
            empty_boxes: EmptyBoxes::Reordered,
            skips_bad_polygons: true,
            required: vec![CocoKey::ImageSize],
            ..CocoRules::default()
        };
        if trains {
            self.add_training_rules(&mut rules);
        } else if is_scored {
            // The evaluator reads the file anew, with none of the loader's defaults.
            rules.required.extend([CocoKey::Bbox, CocoKey::Area, CocoKey::Iscrowd]);
        }

        // Ids are mapped as the file loads, and these records are only dropped afterwards.
        let late_skips = vec![Skip::Crowd, Skip::EmptyBox, Skip::DroppedImage];
        let mut source = Source { steps, required_categories, late_skips, ..coco_source(split, field, &file, rules) }
            .on(&[Defect::ImageSizeMismatch], crash("the mapper raises SizeMismatchError when it reaches this image"))
            .on(&[Defect::FractionalLabel], crash("loading stops with a KeyError"))
            .refusing(Defect::IgnoreFlag, crash("load_coco_json stops with an AssertionError"));

        if trains {
            source.when_empty = Some(crash("loading stops with \"No valid data found\""));
            source.when_names_differ =
                is_renumbered.then(|| crash("loading stops with \"Datasets have different metadata\""));
        } else if is_scored {
            source.when_unlisted =
                Some(crash("COCOEvaluator stops with an AssertionError about the prediction's class"));
        }

        if is_scored && is_on(self.config, "MODEL.MASK_ON") {
            source = source.refusing(Defect::NoOutline, crash("COCOEvaluator raises as it draws the masks"));
        }

        let takes_polygons = self.config.get("INPUT.MASK_FORMAT").is_none_or(|format| format.text() == Some("polygon"));
        if trains && takes_polygons && self.loads_masks() {
            source =
                source.refusing(Defect::RleMask, crash("the mapper raises a ValueError when it reaches this image"));
        }

        // COCO's own minival repeats ids, so the loader spares any file with that word in its path.
        if file.to_string_lossy().contains("minival") {
            return source;
        }
        source.on(&[Defect::DuplicateAnnotationId], crash("loading stops with \"Annotation ids are not unique\""))
    }

    fn add_training_rules(&self, rules: &mut CocoRules) {
        let config = self.config;
        rules.drops_empty_images = config.truth_at("DATALOADER.FILTER_EMPTY_ANNOTATIONS").unwrap_or(true);

        if is_on(config, "MODEL.KEYPOINT_ON") {
            let least = config.int_at("MODEL.ROI_KEYPOINT_HEAD.MIN_KEYPOINTS_PER_IMAGE").unwrap_or(1);
            rules.image_filter = ImageFilter::VisibleKeypoints(least as u32);
        }
        if self.heads.stock_mapper {
            rules.required.push(CocoKey::Bbox);
        }
        if self.loads_masks() {
            rules.required.push(CocoKey::Outline);
        }
    }

    fn loads_masks(&self) -> bool {
        is_on(self.config, "MODEL.MASK_ON") && self.heads.stock_mapper
    }

    fn masks(&self, split: &str, field: FieldId, files: Files) -> Source {
        let pixels = if self.heads.stock_mapper { Pixels::Grey } else { Pixels::Stored };
        let greyed = silent("the mapper turns each colour into a grey, so classes merge or go out of range");

        let mut source = Source::new(split, field, files, Format::Mask(pixels))
            .on(&[Defect::ColourMask], greyed)
            .on(&[Defect::CorruptImage], crash("the mapper raises when it reaches this image"));
        if self.heads.stock_mapper {
            source.when_all_ignored = Some(crash("the loss is NaN, and training stops with a FloatingPointError"));
        }
        source
    }
}

fn voc(split: &str, field: FieldId, files: Files, names: Vec<String>) -> Source {
    let unlisted = crash("loading stops with a ValueError, since the name is not in class_names");

    Source::new(split, field, files, Format::Voc { names })
        .on(&[Defect::TextLabel, Defect::EmptyLabel], unlisted)
        .on(&[Defect::MissingLabelFile, Defect::MissingImage, Defect::NoGeometry], fails_at_image())
        .on(&[Defect::InvalidImageSize, Defect::ImageSizeMismatch], fails_at_image())
}
