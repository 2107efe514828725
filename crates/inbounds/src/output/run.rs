//! What the guard found, as text and as JSON.

use serde_json::{Value, json};

use super::terminal;
use crate::commands::run::{Compile, Ended, Fault, Records, Unchecked};
use crate::finding::{Effect, Report};
use crate::util::words::{counted, listed, number};

const NOT_LOADED: &str = "inbounds: no process loaded the guard, so nothing was checked. It loads when Python imports \
    torch, unless PYTHONPATH is replaced, Python runs with -I, -E or -S, or the job runs in another container or on \
    another host\n";
const LET_THROUGH: &str =
    "PyTorch let it through here, so the result is wrong without an error; another backend may assert";
const CAUGHT: &str = "the run went on after this error; with these tensors on a GPU, an assert would have ended it";

pub fn json(records: &Records, checked: Option<&Report>) -> Value {
    json!({
        "schema": super::json::SCHEMA,
        "guarded": records.mechanism.is_some(),
        "faults": records.faults,
        "warnings": records.warnings,
        "unchecked": records.unchecked,
        "check": checked.map(super::json::report),
    })
}

/// The first fault comes last, where the eye lands after a wall of other ranks' errors.
pub fn text(ended: &Ended) -> String {
    let records = &ended.records;
    let Some(mechanism) = &records.mechanism else { return NOT_LOADED.to_owned() };

    let mut text = String::new();
    for warning in &records.warnings {
        text += &format!("\n{}", fault(warning, Effect::Warning));
    }
    text += match records.compile {
        Compile::Unused => "",
        Compile::LeftOn => "inbounds: ops inside compiled code were not checked\n",
        Compile::TurnedOff => {
            "inbounds: torch.compile was turned off so that every op could be checked; --keep-compile leaves it on\n"
        }
    };

    let Some((first, later)) = records.faults.split_first() else { return text + &no_fault(ended, mechanism) };
    for gap in gaps(records) {
        text += &format!("inbounds: {gap}\n");
    }
    if !later.is_empty() {
        let more = counted(later.len() as u64, "more fault");
        text += &format!("inbounds: {more} came after this one; --report lists them\n");
    }
    text + "\n" + &fault(first, Effect::Crash)
}

/// The last line. It denies a fault only if every check ran and none found anything.
fn no_fault(ended: &Ended, mechanism: &str) -> String {
    let records = &ended.records;
    let mut clauses = gaps(records);

    if !records.warnings.is_empty() {
        let lines = counted(records.warnings.len() as u64, "place");
        clauses.insert(0, format!("the run went on after values out of bounds in {lines}, shown above"));
    } else if clauses.is_empty() {
        clauses.push("no out-of-bounds value reached a checked op".to_owned());
    } else if records.lost == 0 {
        clauses.push("the checks that ran found nothing".to_owned());
    }

    let mut text = format!("inbounds: {} ({mechanism} hooks)", clauses.join("; "));
    if !ended.status.success() && records.lost == 0 {
        let is_whole = gaps(records).is_empty();
        let place = if is_whole { "a custom kernel, which is not checked" } else { "an op that was not checked" };
        text += &format!("; the command failed for another reason, or in {place}");
    }
    text + "\n"
}

/// What the guard missed, or may have.
fn gaps(records: &Records) -> Vec<String> {
    let mut gaps = Vec::new();
    if records.lost > 0 {
        let faults = counted(records.lost, "fault");
        gaps.push(format!("the record of {faults} was lost, as happens when TMPDIR is full"));
    }
    if records.partly_unguarded {
        gaps.push("a process ran without the guard".to_owned());
    }

    gaps.extend(unchecked(&records.unchecked));
    gaps
}

fn unchecked(counts: &Unchecked) -> Option<String> {
    let mut reasons = vec![
        (counts.out_of_memory, "for lack of memory"),
        (counts.graph_replay, "in replays of CUDA graphs"),
        (counts.error, "for an error in the check"),
    ];
    reasons.retain(|(count, _)| *count > 0);

    let total = counted(reasons.iter().fold(0, |total, (count, _)| count.saturating_add(total)), "check");
    match reasons.as_slice() {
        [] => None,
        [(_, reason)] => Some(format!("{total} could not run, {reason}")),
        _ => {
            let parts = reasons.iter().map(|(count, reason)| format!("{} {reason}", number(*count)));
            Some(format!("{total} could not run: {}", listed(parts)))
        }
    }
}

fn fault(fault: &Fault, effect: Effect) -> String {
    let mut when = Vec::new();
    when.extend(fault.step.map(|step| format!("step {step}, counting batches from 0")));
    when.extend(fault.rank.map(|rank| format!("rank {rank}")));

    let sample = match &fault.sample {
        Some(sample) => Some(sample.description.clone()),
        None if fault.batch.is_empty() => None,
        None => Some(format!("not known; the latest batch held {}", listed(&fault.batch))),
    };

    let consequence = if fault.caught { CAUGHT } else { LET_THROUGH };
    let facts = [
        ("module", fault.module.clone()),
        ("when", (!when.is_empty()).then(|| when.join("; "))),
        ("sample", sample),
        ("effect", (effect == Effect::Warning).then(|| consequence.to_owned())),
    ];
    terminal::diagnostic(&fault.finding(effect), &facts)
}
