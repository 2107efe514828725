//! Decides why a run's value does not fit. Where a scan could have seen the same, the scan's decision is used.

use super::Case;
use super::facts::Source;
use super::role::Role;
use crate::finding::Diagnosis;
use crate::rules::diagnosis::cause::{self as stored, WHITE};

/// What `torch.nn.CrossEntropyLoss` ignores by default.
pub const USUAL_IGNORED: i64 = -100;
/// With this many labels for each class and still no 0, it is safe to say that there is none.
const LABELS_PER_CLASS: u64 = 8;
/// A value that turns up this often in a few batches is no slip.
const REPEATS_OF_A_CLASS: u64 = 3;

#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    /// The stored labels or ids do not suit the size.
    Stored(stored::Cause),
    /// Too few values were seen to tell these apart.
    OneOf(Vec<stored::Cause>),
    /// The table has a row for each distinct id, and the ids are not consecutive.
    RawIds,
    /// A padding or void label that the loss does not ignore.
    NotIgnored,
    /// The mask file holds 255, and the loader has made it a class.
    WhiteAsClass,
    /// The loader numbers the values that it finds in all masks, and a few masks hold further ones.
    RareMaskValues,
    PaddingBeyondTable,
    /// The loss's ignored label was passed as an input.
    IgnoredAsInput,
    UnknownCategory,

    AddedTokens,
    LargerTokenizer,
    SpecialId,
    ForeignTokens,
    TooLong,
    TokenTypes,
    EdgeBeyondNodes,

    Coordinate,
    Computed,
    /// The value lies at the very end of its integer type.
    Unset,

    NotFinite,
    NothingToDraw,
    Logits,
    TargetBeyondOne,
    /// An op's own condition failed, and nothing more is known.
    Unexplained,
}

pub fn decide(case: &Case) -> Cause {
    let Some(value) = case.value else { return Cause::NotFinite };

    match case.role {
        Role::Probability if value == 0.0 => return Cause::NothingToDraw,
        Role::Probability => return Cause::Logits,
        Role::BinaryTarget => return Cause::TargetBeyondOne,
        _ if case.role == Role::Other || case.observed.faulty.is_empty() => return Cause::Unexplained,
        _ => {}
    }

    if case.facts.coordinate.is_some() {
        return Cause::Coordinate;
    }
    if case.facts.source != Source::Field && case.observed.faulty.iter().any(|value| is_unset(*value)) {
        return Cause::Unset;
    }

    match case.role {
        Role::Class => of_classes(case),
        Role::Token => of_tokens(case),
        Role::Row(_) => of_rows(case),
        Role::Position if case.is_all_negative() => Cause::Computed,
        Role::Position => Cause::TooLong,
        Role::TokenType => Cause::TokenTypes,
        Role::Node => Cause::EdgeBeyondNodes,
        _ => Cause::Computed,
    }
}

/// No count of anything comes near this.
fn is_unset(value: i64) -> bool {
    value.unsigned_abs() >= 1 << 48 || stored::is_extreme(value)
}

fn of_classes(case: &Case) -> Cause {
    let Case { facts, observed, .. } = case;
    if is_void(case) {
        return Cause::NotIgnored;
    }

    let surplus = facts.surplus_mask_values(case.bound);
    let is_ranked = case.highest() < facts.folder_values.len() as i64;
    if is_ranked && !surplus.is_empty() && surplus.iter().all(|(_, masks, _)| 2 * masks < facts.masks_in_folder) {
        return Cause::RareMaskValues;
    }

    let is_as_stored = observed.faulty.iter().any(|value| facts.file_values.contains(value));
    if facts.file_values.contains(&WHITE) && !is_as_stored {
        return Cause::WhiteAsClass;
    }

    let cause = stored::decide(observed);
    let has_names = !facts.classes.is_empty();
    if facts.whole || has_names && observed.named > observed.bound.size {
        return Cause::Stored(cause);
    }
    from_part(case, cause)
}

/// Whether one value fills the places that have no label, in sample after sample.
fn is_void(case: &Case) -> bool {
    let Case { facts, observed, .. } = case;
    if facts.source == Source::Padding {
        return true;
    }
    if observed.faulty.len() > 1 {
        return false;
    }
    if observed.faulty.contains(&USUAL_IGNORED) {
        return true;
    }

    let is_in_most = facts.faulty_samples > 0 && 2 * facts.faulty_samples >= facts.samples;
    let is_beside_classes = facts.companions >= 2 && observed.faulty.contains(&WHITE) && facts.faulty_samples > 1;
    is_in_most && (case.is_all_negative() || is_beside_classes)
}

/// A run stops at its first bad value, so a few batches show less than a dataset does.
fn from_part(case: &Case, cause: stored::Cause) -> Cause {
    use stored::Cause::{CountsFromOne, Gaps, HeadTooSmall, Scattered, Strays};
    let Case { observed, bound, .. } = case;
    if !matches!(cause, CountsFromOne | Gaps | HeadTooSmall | Scattered | Strays) {
        return Cause::Stored(cause);
    }
    // Every pixel is a label, so one mask shows odd values. Whether it has a further class or a slip, it does not show.
    if observed.is_mask() && cause == HeadTooSmall && case.facts.faulty_samples < REPEATS_OF_A_CLASS {
        return Cause::OneOf(vec![Strays, HeadTooSmall]);
    }
    if observed.is_mask() && cause != CountsFromOne {
        return Cause::Stored(cause);
    }

    let is_one_over = case.highest() == *bound;
    let may_count_from_one = is_one_over && case.lowest() > 0;
    let is_common = observed.faulty_count >= REPEATS_OF_A_CLASS;
    let has_seen_enough = observed.total >= LABELS_PER_CLASS.saturating_mul(bound.unsigned_abs());

    match cause {
        CountsFromOne if may_count_from_one && has_seen_enough => Cause::Stored(CountsFromOne),
        _ if may_count_from_one => Cause::OneOf(vec![CountsFromOne, HeadTooSmall, Strays]),
        CountsFromOne | HeadTooSmall if is_common => Cause::Stored(HeadTooSmall),
        Gaps | Scattered if observed.faulty.len() > 1 && has_seen_enough => Cause::Stored(Scattered),
        Strays if !is_one_over => Cause::OneOf(vec![Strays, Gaps]),
        _ if is_one_over => Cause::OneOf(vec![HeadTooSmall, Strays]),
        _ => Cause::OneOf(vec![HeadTooSmall, Gaps, Strays]),
    }
}

fn of_tokens(case: &Case) -> Cause {
    let facts = case.facts;
    let is_target = facts.noun == "class";
    if case.is_all_negative() {
        return if is_target { Cause::NotIgnored } else { Cause::IgnoredAsInput };
    }

    if let Some(tokenizer) = &facts.tokenizer {
        if tokenizer.added.len() >= case.observed.faulty.len() {
            return Cause::AddedTokens;
        }
        if case.highest() < tokenizer.length {
            return Cause::LargerTokenizer;
        }
    }

    if !facts.special_keys.is_empty() && case.observed.faulty.len() == 1 {
        return Cause::SpecialId;
    }
    if facts.source == Source::Padding { Cause::PaddingBeyondTable } else { Cause::ForeignTokens }
}

fn of_rows(case: &Case) -> Cause {
    use stored::Cause::{CountsFromOne, HeadTooSmall, Strays};
    let facts = case.facts;
    if facts.source == Source::Padding {
        return Cause::PaddingBeyondTable;
    }
    if case.is_all_negative() {
        return if facts.source == Source::Computed { Cause::Computed } else { Cause::UnknownCategory };
    }

    let may_count_from_one = case.highest() == case.bound && case.lowest() > 0;
    if !facts.whole {
        let first = if may_count_from_one { CountsFromOne } else { stored::Cause::Gaps };
        return Cause::OneOf(vec![first, HeadTooSmall]);
    }

    if may_count_from_one && case.lowest() == 1 {
        return Cause::Stored(CountsFromOne);
    }
    if facts.distinct <= case.bound.unsigned_abs() && !is_lone_outlier(case) {
        return Cause::RawIds;
    }
    Cause::Stored(if is_lone_outlier(case) { Strays } else { HeadTooSmall })
}

/// One id that is far past all the others, which fit.
fn is_lone_outlier(case: &Case) -> bool {
    let Case { observed, bound, .. } = case;
    observed.faulty.len() == 1 && observed.used.len() > 2 && case.highest() > bound.saturating_mul(2)
}

impl Cause {
    pub fn diagnosis(&self, case: &Case) -> Diagnosis {
        match self {
            Self::Stored(cause) => cause.diagnosis(&case.observed),
            // Which table overflowed is known, even if the reason is not.
            Self::OneOf(_) if case.role != Role::Class => Diagnosis::IdBeyondTable,
            Self::OneOf(_) | Self::Unexplained => Diagnosis::Undetermined,

            Self::WhiteAsClass | Self::RareMaskValues => Diagnosis::MaskValues,
            Self::NotIgnored => Diagnosis::IgnoreIndexMismatch,
            Self::PaddingBeyondTable if case.role == Role::Token => Diagnosis::TokenIdBeyondVocab,
            Self::RawIds | Self::UnknownCategory | Self::PaddingBeyondTable => Diagnosis::IdBeyondTable,
            Self::AddedTokens
            | Self::LargerTokenizer
            | Self::SpecialId
            | Self::ForeignTokens
            | Self::IgnoredAsInput => Diagnosis::TokenIdBeyondVocab,
            Self::TooLong => Diagnosis::SequenceTooLong,
            Self::TokenTypes => Diagnosis::TokenTypeId,
            Self::EdgeBeyondNodes => Diagnosis::GraphEdgeIndex,

            Self::Coordinate => Diagnosis::CoordinateOutOfRange,
            Self::Computed | Self::Unset => Diagnosis::ComputedIndex,
            Self::NotFinite | Self::NothingToDraw => Diagnosis::NanOrInf,
            Self::Logits => Diagnosis::LogitsIntoBce,
            Self::TargetBeyondOne if case.facts.is_mask => Diagnosis::MaskValues,
            Self::TargetBeyondOne => Diagnosis::LabelNumbering,
        }
    }
}
