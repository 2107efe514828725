use std::path::{Path, PathBuf};

use super::release::{CACHE_NOTICES_EDITS, Release};
use super::splits::Split;
use crate::finding::{Finding, Place, Rule, Topic};
use crate::plan::{Plan, harmless};
use crate::scan::listing::labels_for;
use crate::storage::input::read_whole;
use crate::util::{limits, paths};

pub static RULE: Rule = Rule {
    name: "stale-cache",
    topic: Topic::Surroundings,
    summary: "The framework may train from a label cache and not from the files that were checked",
    explanation: "Older Ultralytics releases and YOLOv5 key their cache on paths and total size alone, so a shorter \
        `names` or a corrected digit goes unnoticed. Delete the cache after any change. `fix` removes it when it \
        renumbers labels.",
    defects: &[],
};

/// What a cache does to the framework's own scan of the labels.
#[derive(Clone, Copy, PartialEq)]
pub enum Cache {
    /// There is none, or it will be made again, or it already leaves out the ids that do not fit.
    Harmless,
    /// The scan is skipped, so an id that it would have rejected reaches the loss.
    BypassesScan,
}

/// Lists the splits' caches in the plan, and warns of them if this release may trust one wrongly.
pub fn check(splits: &[Split], root: &Path, release: Release, plan: &mut Plan) -> Cache {
    plan.caches = splits.iter().flat_map(possible_caches).filter(|cache| cache.is_file()).collect();
    if plan.caches.is_empty() || release.is_at_least(CACHE_NOTICES_EDITS) {
        return Cache::Harmless;
    }

    let message = "this release does not notice every change to labels that it has cached";
    let finding = Finding::of(&RULE, message, harmless("it may train on the labels as they were"))
        .at(plan.caches.iter().map(Place::file))
        .help("delete the cache after any change to the labels or the names");
    plan.faults.push(finding);

    let is_trusted = plan.caches.iter().any(|cache| was_made_here_without_rejects(cache, root));
    if is_trusted { Cache::BypassesScan } else { Cache::Harmless }
}

fn possible_caches(split: &Split) -> [PathBuf; 2] {
    [labels_for(&split.images, false).with_extension("cache"), split.images.with_extension("cache")]
}

/// The cache is a pickle and is not loaded. It names its images in full, and keeps the messages of its scan.
fn was_made_here_without_rejects(cache: &Path, root: &Path) -> bool {
    let bytes = read_whole(cache, limits::RECORD_BYTES as u64).unwrap_or_default();
    let holds = |text: &[u8]| memchr::memmem::find(&bytes, text).is_some();

    holds(paths::absolute(root).as_os_str().as_encoded_bytes()) && !holds(b"exceeds dataset class count")
}
