//! Cityscapes stores 34 ids, of which models train on 19 under other numbers.

pub const CLASSES: i64 = 19;
pub const HIGHEST_ID: i64 = 33;
/// How the names of the masks with raw ids end.
pub const RAW_SUFFIX: &str = "_labelids.png";
/// Road, vegetation and car, which nearly every scene has.
pub const COMMON_IDS: [i64; 3] = [7, 21, 26];

const VOID: i64 = 255;
/// The raw id of each training class, in order.
const RAW_IDS: [i64; CLASSES as usize] = [7, 8, 11, 12, 13, 17, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 31, 32, 33];

/// Every raw id with its train id.
pub fn table() -> Vec<(i64, i64)> {
    let train_id = |raw: i64| RAW_IDS.iter().position(|id| *id == raw).map_or(VOID, |position| position as i64);
    (0..=HIGHEST_ID).map(|raw| (raw, train_id(raw))).collect()
}
