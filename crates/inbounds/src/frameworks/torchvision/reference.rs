//! The loader of `references/detection`.

use std::path::PathBuf;

use crate::plan::{CocoKey, CocoRules, Crowds, EmptyBoxes, ImageFilter};

#[derive(Clone, Copy, PartialEq)]
pub enum ReferenceDataset {
    Coco,
    /// MLPerf's copy of it, which keeps crowds and images of tiny boxes.
    OpenImages,
}

impl ReferenceDataset {
    pub fn rules(self, split: &str, images: Option<PathBuf>) -> CocoRules {
        let mut rules = CocoRules {
            images,
            skips_orphans: true,
            empty_boxes: EmptyBoxes::Clipped,
            required: vec![CocoKey::Bbox, CocoKey::Area, CocoKey::Iscrowd],
            ..CocoRules::default()
        };

        if self == Self::Coco {
            rules.crowds = Crowds::SkippedUnlessZero;
            if split == "train" {
                rules.drops_empty_images = true;
                rules.image_filter = ImageFilter::RealBox;
            }
        }
        rules
    }
}
