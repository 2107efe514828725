//! What a rehearsal found and how much it covered, as text and as JSON.

use serde_json::{Value, json};

use super::terminal::{self, GREEN, RED, YELLOW};
use crate::commands::rehearse::{BadSample, Group, Loader, Progress, Rehearsal, Tier};
use crate::finding::Effect;
use crate::util::words::{counted, number, printable};

const SAMPLES_SHOWN: usize = 10;

pub fn json(rehearsal: &Rehearsal) -> Value {
    let loader = |loader: &Loader| {
        json!({
            "loader": loader.name(),
            "samples": loader.samples,
            "seen": loader.seen,
            "whole": loader.whole,
        })
    };

    json!({
        "schema": super::json::SCHEMA,
        "verdict": rehearsal.report().verdict(),
        "fence": rehearsal.fence,
        "faults": rehearsal.faults.iter().map(fault).collect::<Vec<_>>(),
        "warnings": rehearsal.warnings,
        "coverage": rehearsal.coverage.iter().map(loader).collect::<Vec<_>>(),
        "gaps": rehearsal.gaps.iter().map(super::json::finding).collect::<Vec<_>>(),
        "error": rehearsal.error,
        "assumes": rehearsal.assumes,
    })
}

fn fault(group: &Group) -> Value {
    let mut fault = super::run::fault_json(&group.first, Effect::Crash);
    fault["values"] = json!(group.all.values);
    fault["count"] = json!(group.all.count);
    fault["samples"] = json!(group.all.samples);
    fault
}

pub fn text(rehearsal: &Rehearsal) -> String {
    let mut text = String::new();
    for group in &rehearsal.faults {
        text += &(terminal::finding(&group.finding()) + &samples(group) + "\n");
    }
    for finding in rehearsal.report().findings.iter().filter(|finding| finding.effect != Effect::Crash) {
        text += &(terminal::finding(finding) + "\n");
    }
    text + &summary(rehearsal)
}

fn samples(group: &Group) -> String {
    let samples = &group.all.samples;
    let mut text = String::new();
    for sample in samples.iter().take(SAMPLES_SHOWN) {
        text += &format!("  {}\n", printable(&sample_line(sample)));
    }

    if samples.len() > SAMPLES_SHOWN {
        let more = group.all.count.saturating_sub(SAMPLES_SHOWN as u64);
        text += &format!("  and {} more; --format json lists them\n", number(more));
    }
    text
}

fn sample_line(sample: &BadSample) -> String {
    let mut line = format!("sample {}", sample.index);
    if let Some(value) = &sample.value {
        line += &format!(" has {value}");
    }

    match (&sample.file, sample.line) {
        (Some(file), Some(number)) => line + &format!(": {file}:{number}"),
        (Some(file), None) => line + &format!(": {file}"),
        (None, _) => line,
    }
}

/// The coverage, the fence, what was assumed, and last the verdict.
pub fn summary(rehearsal: &Rehearsal) -> String {
    let mut lines = vec![format!("rehearsed {}", counted(rehearsal.steps, "step"))];
    lines
        .extend(rehearsal.coverage.iter().map(|loader| format!("  loader at {}: {}", loader.name(), coverage(loader))));
    lines.push(format!("fence: {}", fence(rehearsal.fence)));
    lines.extend(rehearsal.assumes.iter().map(|sentence| format!("note: {sentence}")));

    let report = rehearsal.report();
    let style = match report.worst() {
        Effect::Crash | Effect::SilentError => RED,
        Effect::Unknown => YELLOW,
        Effect::Warning => GREEN,
    };

    let text: String = lines.iter().map(|line| printable(line) + "\n").collect();
    text + &format!("{style}{}{style:#}: {}\n", report.verdict(), meaning(rehearsal))
}

pub fn coverage(loader: &Loader) -> String {
    let mut text = match loader.samples {
        _ if !loader.read => return "never read".to_owned(),
        Some(samples) => format!("{} of {}", number(loader.seen), counted(samples, "sample")),
        None => format!("{} of an unknown number", counted(loader.seen, "sample")),
    };

    if loader.random && loader.passes > 1 {
        text += &format!(", each drawn {} times", loader.passes);
    }
    text
}

pub fn fence(tier: Tier) -> &'static str {
    match tier {
        Tier::Namespaces => "namespaces; every write went to a scratch folder",
        Tier::Landlock => "landlock; writes went to a scratch folder or were refused",
        Tier::None if cfg!(unix) => "none; Python's writes went to a scratch folder, but other programs' may not have",
        Tier::None => "none; the script's writes were real",
    }
}

pub fn meaning(rehearsal: &Rehearsal) -> &'static str {
    match (rehearsal.faults.is_empty(), rehearsal.gaps.is_empty()) {
        (false, true) => "the run will raise",
        (false, false) => "the run will raise, and there may be more: not everything could be checked",
        (true, false) => "no fault was found, but not everything could be checked",
        (true, true) if rehearsal.coverage.is_empty() => "no index was out of bounds in the steps that were rehearsed",
        (true, true) => "every loader was read whole, and no sample would crash the run",
    }
}

/// The end of a failed command's own output.
pub fn log(rehearsal: &Rehearsal) -> String {
    match rehearsal.log.as_deref() {
        None | Some("") => String::new(),
        Some(log) => format!("The script's output ended with this (-v shows all):\n{}\n\n", terminal::lines(log)),
    }
}

pub fn progress(progress: &Progress) -> String {
    let mut text = counted(progress.steps, "step");
    match progress.samples {
        _ if progress.seen == 0 => {}
        Some(samples) => text += &format!(", {} of {}", number(progress.seen), counted(samples, "sample")),
        None => text += &format!(", {}", counted(progress.seen, "sample")),
    }

    if progress.has_faults {
        text += "; found a fault, and looking for more";
    }
    text
}
