//! A script may train several times. Each training is described by itself, with the files as they are by then.

use super::Described;
use crate::config::rewrites::{self, Write};
use crate::finding::Finding;
use crate::plan::{Files, Pairing, Plan};
use crate::util::paths;

/// Those of the label files that a script edits as text.
const TEXT_SUFFIXES: [&str; 2] = [".txt", ".xml"];

/// `writes` are those that come before it. What stops it becomes a fault, so that the later ones are still judged.
pub fn describe_training(plan: &mut Plan, writes: &[Write], describe: impl FnOnce(&mut Plan) -> Described) {
    // It sees none of the earlier sources, so it takes `--data` and finds its validation split for itself.
    let earlier = std::mem::take(&mut plan.sources);
    let (faults, suspicions, num_classes) = (plan.faults.len(), plan.suspicions.len(), plan.num_classes);

    match rewrites::after(writes, || describe(plan)) {
        (_, Some(write)) => {
            // What was made of the other files may be overridden by this one.
            plan.sources.clear();
            plan.faults.truncate(faults);
            plan.suspicions.truncate(suspicions);
            plan.num_classes = num_classes;
            plan.faults.push(unfollowed_write(&write));
        }
        (Err(finding), None) => plan.faults.push(*finding),
        (Ok(()), None) => assume_labels_stay(writes, plan),
    }
    plan.sources.splice(..0, earlier);
}

pub fn unfollowed_write(write: &Write) -> Finding {
    let message = format!("what the script writes to {} is not known without running it", paths::shown(&write.path));
    let help = "run the lines that write it, and check the config itself";
    Finding::unresolved(message, help).at(write.contents.origin.place())
}

/// Labels are only ever read from the disk.
pub fn assume_labels_stay(writes: &[Write], plan: &mut Plan) {
    let mut clauses = Vec::new();
    for path in plan.sources.iter().map(|source| source.files.path()) {
        if path.is_file() && writes.iter().any(|write| write.is_at(path)) {
            clauses.push(format!("the script writes {} as it is now", paths::shown(path)));
        }
    }
    if plan.sources.iter().any(|source| may_rewrite_texts(writes, &source.files)) {
        clauses.push("the script leaves the label files as they are now".to_owned());
    }
    clauses.into_iter().for_each(|clause| plan.assume(clause));
}

fn may_rewrite_texts(writes: &[Write], files: &Files) -> bool {
    let (Files::Each(walk) | Files::Paired(Pairing { labels: walk, .. })) = files else { return false };

    let mut suffixes = walk.suffixes.iter().filter(|suffix| TEXT_SUFFIXES.contains(&suffix.as_str()));
    suffixes.any(|suffix| writes.iter().any(|write| write.may_be_in(&walk.folder, suffix)))
}
