//! A rehearsal on a terminal.

use super::wording::{self, coverage, fence, meaning};
use crate::commands::rehearse::{BadSample, Group, Progress, Rehearsal};
use crate::finding::{Diagnosis, Effect};
use crate::output::terminal::{self, BOLD, GREEN, RED, YELLOW};
use crate::util::paths;
use crate::util::words::{clipped, counted, number, printable};

const SAMPLES_SHOWN: usize = 20;
const LONGEST_EXCERPT: usize = 70;

pub fn text(rehearsal: &Rehearsal) -> String {
    let mut text = String::new();
    for (position, group) in rehearsal.faults.iter().enumerate() {
        if !rehearsal.faults[..position].iter().any(|earlier| group.repeats(earlier)) {
            let repeats = rehearsal.faults[position + 1..].iter().filter(|later| later.repeats(group));
            text += &(one_cause([group].into_iter().chain(repeats).collect(), rehearsal) + "\n");
        }
    }
    for finding in rehearsal.report().findings.iter().filter(|finding| finding.effect != Effect::Crash) {
        text += &(terminal::finding(finding) + "\n");
    }
    text + &summary(rehearsal)
}

/// Of the lines at which the same samples fail, the one that shows the most is told in full.
fn one_cause(mut groups: Vec<&Group>, rehearsal: &Rehearsal) -> String {
    groups.sort_by_cached_key(|group| {
        let is_undetermined = group.finding().diagnosis == Some(Diagnosis::Undetermined);
        let has_setting = group.first.evidence.setting.as_ref().is_some_and(|setting| setting.expression.is_some());
        (is_undetermined, !has_setting)
    });

    let mut text = fault(groups[0], rehearsal);
    for group in &groups[1..] {
        let (line, op) = (&group.first.line, &group.first.op);
        if let (Some(path), Some(number)) = (&line.path, line.line) {
            text +=
                &printable(&format!("the same data also fails at {}:{number}, in {op}", paths::shown(path.as_ref())));
            text += "\n";
        }
    }
    text
}

/// Several samples get a line each.
fn fault(group: &Group, rehearsal: &Rehearsal) -> String {
    let (mut finding, samples) = (group.finding(), &group.samples);
    if samples.len() <= 1 {
        return terminal::finding(&finding);
    }

    if let Some(runtime) = &mut finding.runtime {
        runtime.sample = None;
    }
    finding.related.retain(|place| !samples.iter().any(|sample| sample.is_at(place)));
    let mut text = terminal::finding(&finding);

    let shown = &samples[..samples.len().min(SAMPLES_SHOWN)];
    for of_a_loader in shown.chunk_by(BadSample::shares_loader_with) {
        let BadSample { loader, training, .. } = &of_a_loader[0];
        let loader = loader.as_ref().map(|name| printable(&format!(" of the {}", title(name, *training, rehearsal))));
        text += &format!("{BOLD}samples{BOLD:#}{}:\n", loader.unwrap_or_default());
        text.extend(of_a_loader.iter().map(|sample| format!("  {}\n", printable(&sample_line(sample)))));
    }

    if group.count > shown.len() as u64 {
        text += &format!("  and {} more; --format json lists them\n", number(group.count - shown.len() as u64));
    }
    text
}

/// A trainer builds all of its loaders from one line of the user's, and some anew in each epoch.
fn title(name: &str, is_training: bool, rehearsal: &Rehearsal) -> String {
    let has_namesake = rehearsal.coverage.iter().any(|other| other.name() == name && !other.training);
    let kind = if is_training && has_namesake { "training loader" } else { "loader" };
    format!("{kind} at {name}")
}

fn sample_line(sample: &BadSample) -> String {
    let mut line = format!("index {}", wording::index(sample));

    if let Some(value) = &sample.value {
        line += &format!(" has {value}");
    }
    if let Some(position) = sample.position() {
        line += &format!(", in {position}");
    }
    if let Some(excerpt) = &sample.excerpt {
        line += &format!(": {}", clipped(excerpt, LONGEST_EXCERPT));
    }
    line
}

/// The coverage, the fence, what was assumed, and last the verdict.
pub fn summary(rehearsal: &Rehearsal) -> String {
    let mut lines = vec![format!("rehearsed {}", counted(rehearsal.steps, "step"))];
    for loader in &rehearsal.coverage {
        lines.push(format!("  {}: {}", title(&loader.name(), loader.training, rehearsal), coverage(loader)));
    }
    lines.dedup();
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
