//! What the guard found, as text and as JSON.

use serde_json::{Value, json};

use super::terminal;
use crate::commands::run::{Ended, Fault, Options, Records};
use crate::finding::{Effect, Report};
use crate::util::words::{counted, listed};

const NOT_LOADED: &str = "inbounds: no process loaded the guard, so nothing was checked. It loads when Python imports \
    torch, unless PYTHONPATH is replaced, Python runs with -I, -E or -S, or the job runs in another container or on \
    another host\n";
const LET_THROUGH: &str =
    "PyTorch let it through here, so the result is wrong without an error; another backend may assert";

pub fn json(records: &Records, checked: Option<&Report>) -> Value {
    json!({
        "schema": super::json::SCHEMA,
        "guarded": records.mechanism.is_some(),
        "faults": records.faults,
        "warnings": records.warnings,
        "check": checked.map(super::json::report),
    })
}

/// The first fault comes last, where the eye lands after a wall of other ranks' errors.
pub fn text(ended: &Ended, options: &Options) -> String {
    let records = &ended.records;
    let Some(mechanism) = &records.mechanism else { return NOT_LOADED.to_owned() };

    let mut text = String::new();
    for warning in &records.warnings {
        text += &format!("\n{}", fault(warning, Effect::Warning));
    }
    if records.compiled && options.keep_compile {
        text += "inbounds: ops inside compiled code were not checked\n";
    } else if records.compiled {
        text +=
            "inbounds: torch.compile was turned off so that every op could be checked; --keep-compile leaves it on\n";
    }

    let Some((first, later)) = records.faults.split_first() else { return text + &no_fault(ended, mechanism) };
    if !later.is_empty() {
        let more = counted(later.len() as u64, "more fault");
        text += &format!("inbounds: {more} came after this one; --report lists them\n");
    }
    text + "\n" + &fault(first, Effect::Crash)
}

fn no_fault(ended: &Ended, mechanism: &str) -> String {
    let other = if ended.records.warnings.is_empty() { "" } else { "other " };
    let mut text = format!("inbounds: no {other}out-of-bounds value reached a checked op ({mechanism} hooks)");
    if !ended.status.success() {
        text += "; the command failed for another reason, or in a custom kernel, which is not checked";
    }
    text + "\n"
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

    let facts = [
        ("module", fault.module.clone()),
        ("when", (!when.is_empty()).then(|| when.join("; "))),
        ("sample", sample),
        ("effect", (effect == Effect::Warning).then(|| LET_THROUGH.to_owned())),
    ];
    terminal::diagnostic(&fault.finding(effect), &facts)
}
