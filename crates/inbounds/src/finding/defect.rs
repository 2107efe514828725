//! Everything other than a label's value that a scan can notice.

use serde::{Deserialize, Serialize};

use super::Diagnosis;

/// The rule that reports each one gives its wording.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Defect {
    Unreadable,
    Bom,
    NotUtf8,
    OtherSeparator,
    HeaderRow,
    TitleRow,
    BlankLine,
    TrailingSpace,
    MalformedRow,
    FieldCount,
    MergedRows,
    TargetWidth,
    TargetLength,
    LengthUndecided,
    MissingKey,
    IgnoreFlag,
    TextImageId,
    FloatLabel,
    QuotedLabel,
    FractionalLabel,
    TextLabel,
    EmptyLabel,
    MultipleLabels,
    DuplicateImageId,
    DuplicateAnnotationId,
    ConflictingAnnotationId,
    OrphanAnnotation,
    DuplicateFileName,
    EmptyFileName,
    UnportablePath,
    InvalidImageSize,
    UnlabelledImage,
    MissingLabelFile,
    OrphanLabelFile,
    NoGeometry,
    MixedGeometry,
    NoPolygon,
    NoOutline,
    RleMask,
    KeypointCount,
    UnevenKeypoints,
    NonFinite,
    EmptyBox,
    OutsideImage,
    NotNormalised,
    TinyBox,
    FullFrameBox,
    AspectRatio,
    AreaMismatch,
    DuplicateAnnotation,
    DegeneratePolygon,
    ColourMask,
    GreyAsColour,
    LossyMask,
    MissingMask,
    MaskSize,
    NoImages,
    MissingImage,
    CorruptImage,
    SmallImage,
    ImageSizeMismatch,
    StrayFolder,
    EmptyFolder,
    SkippedSuffix,
    UnlistedFolder,
    BoxEdgeAsClass,
    InstanceLost,
    InstanceUndecided,
    EmptyInstance,
    InstanceData,
    UnusedInstances,
}

impl Defect {
    /// For those that put a wrong value before the model.
    pub fn diagnosis(self) -> Option<Diagnosis> {
        match self {
            Self::FractionalLabel | Self::TextLabel | Self::EmptyLabel => Some(Diagnosis::StrayLabel),
            Self::ColourMask | Self::GreyAsColour | Self::LossyMask => Some(Diagnosis::MaskValues),
            Self::OutsideImage | Self::NotNormalised => Some(Diagnosis::CoordinateOutOfRange),
            Self::StrayFolder => Some(Diagnosis::ExtraClassFolder),
            Self::NonFinite => Some(Diagnosis::NanOrInf),
            Self::InstanceLost | Self::EmptyInstance | Self::BoxEdgeAsClass => Some(Diagnosis::ComputedIndex),
            _ => None,
        }
    }

    /// Whether it means that some labels were not read, which rules out `clean`.
    pub fn hides_labels(self) -> bool {
        matches!(
            self,
            Self::Unreadable
                | Self::MalformedRow
                | Self::MergedRows
                | Self::TextLabel
                | Self::ColourMask
                | Self::LengthUndecided
                | Self::InstanceUndecided
        )
    }
}
