//! Decides why values do not fit, from what was observed and nothing else.

use std::collections::BTreeSet;

use super::cityscapes;
use super::observed::{Account, ForeignTable, Kind, Observed, Surplus};
use crate::finding::Diagnosis;
use crate::util::limits;

/// White in an 8-bit mask, and the usual mark of a void.
pub const WHITE: i64 = 255;
/// labelImg lists this many names of its own before the user's.
pub const LABELIMG_PRESETS: i64 = 15;
/// Faulty labels are few if there are at least this many labels for each of them.
const LABELS_PER_STRAY: u64 = 200;
/// The same, where they continue no numbering.
const LABELS_PER_ODD_ONE: u64 = 20;
/// So many pixels make a region, however large the masks are.
const PIXELS_IN_A_REGION: u64 = 100;

#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    /// The values lie at the very end of an integer type.
    Overflow,
    Framework(Account),
    StrayFolder,
    SurplusCategory(Surplus),
    ForeignTable(ForeignTable),
    ConvertedMasks,
    /// Negative values, which usually mark a sample with no label.
    Markers,
    SubtractedBelowZero,
    /// 255 in a mask, which may be a class or a void.
    WhitePixels,
    SplitsDisagree,
    /// One split counts from 1, and another from 0.
    OffsetSplits,
    RawCityscapes,
    /// The ids start where the model has its background.
    StartsAtBackground,
    LabelImgPresets,
    BackgroundNotCounted,
    CountsFromOne,
    Strays,
    Gaps,
    HeadTooSmall,
    /// The values follow no numbering that can be told from them.
    Scattered,
}

impl Cause {
    pub fn diagnosis(&self, observed: &Observed) -> Diagnosis {
        match self {
            Self::Framework(account) => account.diagnosis,
            Self::Overflow if observed.faulty.iter().all(|value| *value < 0) => Diagnosis::NanOrInf,
            _ if observed.kind == Kind::Id => Diagnosis::IdBeyondTable,

            Self::StrayFolder => Diagnosis::ExtraClassFolder,
            Self::ConvertedMasks | Self::WhitePixels | Self::RawCityscapes => Diagnosis::MaskValues,
            Self::Scattered | Self::Strays if observed.is_mask() => Diagnosis::MaskValues,
            Self::Markers if observed.is_mask() => Diagnosis::IgnoreIndexMismatch,
            Self::Overflow | Self::Markers | Self::Strays => Diagnosis::StrayLabel,
            Self::BackgroundNotCounted | Self::HeadTooSmall => Diagnosis::ClassCountTooSmall,

            // A lone value far from the others may be a class, a void or a slip.
            Self::Scattered if observed.faulty.len() == 1 && observed.used.len() > 1 => Diagnosis::Undetermined,
            Self::SurplusCategory(_)
            | Self::ForeignTable(_)
            | Self::SubtractedBelowZero
            | Self::SplitsDisagree
            | Self::OffsetSplits
            | Self::StartsAtBackground
            | Self::LabelImgPresets
            | Self::CountsFromOne
            | Self::Gaps
            | Self::Scattered => Diagnosis::LabelNumbering,
        }
    }
}

pub fn decide(observed: &Observed) -> Cause {
    if observed.faulty.iter().all(|value| is_extreme(*value)) {
        return Cause::Overflow;
    }
    if let Some(cause) = in_the_class_list(observed) {
        return cause;
    }

    let (Some(&lowest), Some(&highest)) = (observed.used.first(), observed.used.last()) else {
        return Cause::Markers;
    };
    if let Some(cause) = on_the_way(observed) {
        return cause;
    }
    in_the_numbering(observed, lowest, highest)
}

pub fn is_extreme(value: i64) -> bool {
    [i64::MIN, i32::MIN.into(), i32::MAX.into(), i64::MAX].contains(&value)
}

/// Causes that hold whatever the values are.
fn in_the_class_list(observed: &Observed) -> Option<Cause> {
    let loader = &observed.loader;
    if let Some(account) = &loader.account {
        return Some(Cause::Framework(account.clone()));
    }
    if loader.has_stray_folder {
        return Some(Cause::StrayFolder);
    }
    loader.surplus.clone().map(Cause::SurplusCategory)
}

/// Causes that lie between the stored value and the loss, which no size or shift would mend.
fn on_the_way(observed: &Observed) -> Option<Cause> {
    let Observed { loader, faulty, bound, .. } = observed;
    if let Some(table) = &loader.foreign_table {
        return Some(Cause::ForeignTable(table.clone()));
    }
    if loader.converts_masks {
        return Some(Cause::ConvertedMasks);
    }

    if faulty.iter().all(|value| *value < 0) {
        return Some(Cause::Markers);
    }
    if loader.goes_below_zero {
        return Some(Cause::SubtractedBelowZero);
    }
    if observed.is_mask() && faulty.contains(&WHITE) && bound.size < WHITE {
        return Some(Cause::WhitePixels);
    }
    loader.splits_disagree.then_some(Cause::SplitsDisagree)
}

fn in_the_numbering(observed: &Observed, lowest: i64, highest: i64) -> Cause {
    let (first, size) = (observed.bound.first_class, observed.bound.size);
    if observed.loader.renumbers {
        return Cause::HeadTooSmall;
    }

    if is_raw_cityscapes(observed, highest) {
        return Cause::RawCityscapes;
    }
    if lowest < first {
        return Cause::StartsAtBackground;
    }
    let is_zero_free = observed.background.is_none();
    if observed.kind == Kind::YoloClass && lowest == LABELIMG_PRESETS && highest - lowest < size && is_zero_free {
        return Cause::LabelImgPresets;
    }
    if first == 1 && lowest == 1 && highest == size {
        return Cause::BackgroundNotCounted;
    }

    let can_renumber = !observed.bound.ignores_inside;
    if can_renumber && first == 0 && highest == size && counts_from_one(observed, lowest) {
        return if is_zero_free { Cause::CountsFromOne } else { Cause::BackgroundNotCounted };
    }
    // Together they pass for one longer numbering, unless the data lists that many classes.
    if observed.offset_splits.is_some() && highest == size && observed.declared.is_empty() && observed.named <= size {
        return Cause::OffsetSplits;
    }
    // In a table most ids are rare, so one that follows on from the rest is no stray.
    let continues_a_table = observed.kind == Kind::Id && is_dense(observed, highest);
    if are_strays(observed) && !continues_a_table {
        return Cause::Strays;
    }
    let keeps_background = is_zero_free || observed.classes().contains(&0);
    if can_renumber && keeps_background && are_classes(observed) && observed.classes().len() as i64 + first == size {
        return Cause::Gaps;
    }

    if is_dense(observed, highest) {
        return Cause::HeadTooSmall;
    }
    if stand_out_from_a_full_head(observed) { Cause::Strays } else { Cause::Scattered }
}

/// In a small dataset nothing is rare enough to be few. But every class is in use, and these follow on from none.
fn stand_out_from_a_full_head(observed: &Observed) -> bool {
    let Observed { bound, used, .. } = observed;
    let is_full = used.range(..bound.size).count() as i64 == bound.size - bound.first_class;
    is_full && !observed.is_mask() && observed.faulty_count.saturating_mul(LABELS_PER_ODD_ONE) <= observed.total
}

fn is_raw_cityscapes(observed: &Observed, highest: i64) -> bool {
    if !observed.is_mask() || highest > cityscapes::HIGHEST_ID {
        return false;
    }

    let has_common_ids = cityscapes::COMMON_IDS.iter().all(|id| observed.used.contains(id));
    observed.has_cityscapes_names || (observed.bound.size == cityscapes::CLASSES && has_common_ids)
}

/// The top id equals the head's size. Is that a numbering from 1, and not one stray?
fn counts_from_one(observed: &Observed, lowest: i64) -> bool {
    let declared = &observed.declared;
    if lowest == 0 {
        return false;
    }
    if declared.is_empty() {
        return lowest == 1;
    }

    // A list that starts at 0 shows nothing if id 1 is unused too.
    let start_is_unclear = declared.contains(&0) && lowest > 1;
    declared.contains(&1) && declared.last() == Some(&observed.bound.size) && !start_is_unclear
}

fn are_strays(observed: &Observed) -> bool {
    let Observed { faulty, declared, bound, .. } = observed;
    let has_a_name = faulty.iter().any(|value| declared.contains(value) || *value < observed.named);
    let fit_another_head = faulty.iter().all(|value| *value < bound.largest);
    if has_a_name || fit_another_head {
        return false;
    }

    // Where the data lists its classes and they fit, an id that it does not list is no class, however often it occurs.
    if declared.last().is_some_and(|last| *last < bound.size) {
        return true;
    }

    let is_region = observed.is_mask() && observed.faulty_count >= PIXELS_IN_A_REGION;
    observed.faulty_count.saturating_mul(LABELS_PER_STRAY) <= observed.total && !is_region
}

/// Whether the values are classes with sparse ids. A lone value far from the rest may as well mark a void.
fn are_classes(observed: &Observed) -> bool {
    let faulty = &observed.faulty;
    if observed.kind == Kind::Id || observed.is_partial {
        return false;
    }

    let are_near = faulty.iter().all(|value| *value < observed.bound.size.saturating_mul(2));
    let are_several = faulty.len() > 1 && !faulty.contains(&WHITE);
    faulty.is_subset(&observed.declared) || are_near || are_several
}

/// Whether the ids look like a proper numbering that is merely longer than the head.
fn is_dense(observed: &Observed, highest: i64) -> bool {
    if highest < observed.named {
        return true;
    }

    let known: BTreeSet<_> = observed.used.union(&observed.declared).copied().collect();
    let size = observed.bound.size.max(0);
    let beyond = known.range(size..).copied().take_while(|value| *value <= highest);
    let compared = if observed.is_partial { limits::DISTINCT_LABELS / 2 } else { usize::MAX };
    if beyond.take(compared).eq((size..=highest).take(compared)) {
        return true;
    }

    // Smoothing fills the gaps between a mask's classes, so there a full range shows nothing.
    !observed.is_mask() && known.len() as i64 > highest / 5 * 4
}
