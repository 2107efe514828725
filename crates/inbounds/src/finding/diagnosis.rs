//! The promised names for why a value is out of bounds.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Diagnosis {
    LabelNumbering,
    ClassCountTooSmall,
    StrayLabel,
    MaskValues,
    IgnoreIndexMismatch,
    ExtraClassFolder,
    TokenIdBeyondVocab,
    SequenceTooLong,
    TokenTypeId,
    IdBeyondTable,
    GraphEdgeIndex,
    CoordinateOutOfRange,
    NanOrInf,
    LogitsIntoBce,
    ComputedIndex,
    Undetermined,
}

impl Diagnosis {
    pub fn name(self) -> &'static str {
        match self {
            Self::LabelNumbering => "label-numbering",
            Self::ClassCountTooSmall => "class-count-too-small",
            Self::StrayLabel => "stray-label",
            Self::MaskValues => "mask-values",
            Self::IgnoreIndexMismatch => "ignore-index-mismatch",
            Self::ExtraClassFolder => "extra-class-folder",
            Self::TokenIdBeyondVocab => "token-id-beyond-vocab",
            Self::SequenceTooLong => "sequence-too-long",
            Self::TokenTypeId => "token-type-id",
            Self::IdBeyondTable => "id-beyond-table",
            Self::GraphEdgeIndex => "graph-edge-index",
            Self::CoordinateOutOfRange => "coordinate-out-of-range",
            Self::NanOrInf => "nan-or-inf",
            Self::LogitsIntoBce => "logits-into-bce",
            Self::ComputedIndex => "computed-index",
            Self::Undetermined => "undetermined",
        }
    }
}
