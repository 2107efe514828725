//! What several frameworks have in common.

pub mod class_folders;
pub mod coco_classes;
pub mod openmmlab;
pub mod yacs;

use std::path::Path;

use crate::plan::{CocoRules, Defect, FieldId, Files, Format, Source, crash};

/// A COCO file, with what Python's `json` and the image loader refuse.
pub fn coco_source(split: &str, field: FieldId, file: &Path, rules: CocoRules) -> Source {
    Source::new(split, field, Files::One(file.to_owned()), Format::Coco(rules))
        .on(&[Defect::Bom, Defect::NotUtf8], crash("Python's json module refuses the file"))
        .on(
            &[Defect::MissingKey, Defect::EmptyLabel, Defect::MalformedRow],
            crash("the loader raises when it reaches this record"),
        )
        .on(
            &[Defect::MissingImage, Defect::CorruptImage, Defect::EmptyFileName],
            crash("the loader raises when it reaches this image"),
        )
        .on(&[Defect::TextLabel, Defect::QuotedLabel], crash("the loader raises, because the id is a string"))
}
