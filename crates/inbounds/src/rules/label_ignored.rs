use std::collections::BTreeSet;

use super::evidence::{Fault, Label};
use super::faulty_labels::{self, subject};
use super::{Evidence, Feed, View, diagnosis};
use crate::finding::{Diagnosis, Finding, Rule, Topic};
use crate::plan::{Field, Setting, Step, harmless, silent};
use crate::util::paths;

pub static RULE: Rule = Rule {
    name: "label-ignored",
    topic: Topic::Labels,
    summary: "A real class is stored as a value that the loss ignores or takes for the background",
    explanation: "Training runs and never learns the class. This covers id 0 where 0 is the background, a split \
        whose masks hold only 0 and the ignored 255, 16-bit values that are cut to the ignored value, training \
        data that is ignored throughout, and `reduce_zero_label` on masks in which 0 is a class. Since 255 may be \
        foreground or void, `fix` asks for `--map`.",
    defects: &[],
};

const VOID: i64 = 255;

pub fn check(evidence: &Evidence) -> Vec<Finding> {
    let mut findings = Vec::new();
    for feed in evidence.by_field() {
        findings.extend(reserved(evidence, &feed));
        findings.extend(foreground_as_void(&feed));
        findings.extend(cut_to_void(&feed));
        findings.extend(zero_reduced(&feed));
        findings.extend(all_ignored(&feed));
    }
    findings
}

/// An index inside the head that the model keeps for itself, such as the background.
fn reserved(evidence: &Evidence, feed: &Feed) -> Option<Finding> {
    let is_reserved = |label: &Label| matches!(label.fault, Some(Fault::Beyond(..))) && label.passed_limit().is_none();
    let culprits = faulty_labels::select(&feed.views, |_, label| is_reserved(label));
    let outcome = faulty_labels::outcome(&culprits)?;

    let message = format!("{} is reserved by the model", subject(&culprits));
    let finding = faulty_labels::finding(&RULE, message, outcome, &culprits, |_| "reserved".to_owned());
    Some(diagnosis::explain(finding, evidence, feed, &culprits))
}

fn is_passed_over(label: &Label, field: &Field) -> bool {
    label.fault.is_none() && label.is_ignored_by(field)
}

fn is_black_and_white(view: &View) -> bool {
    if !view.is_mask() || !view.is_complete() {
        return false;
    }

    let values: BTreeSet<_> = view.labels.iter().map(|label| label.key.seen).collect();
    values == [0, VOID].into()
}

fn foreground_as_void(Feed { field, views }: &Feed) -> Option<Finding> {
    let two_valued: Vec<_> = views.iter().copied().filter(|view| is_black_and_white(view)).collect();
    let culprits =
        faulty_labels::select(&two_valued, |_, label| label.key.seen == VOID && is_passed_over(label, field));
    if culprits.is_empty() || field.limits.iter().any(|limit| limit.size < 2) {
        return None;
    }

    let message = "the masks hold only 0 and the ignored value 255";
    let outcome = silent("training runs, but the loss ignores these pixels, so the model learns class 0 alone");
    let finding = faulty_labels::finding(&RULE, message, outcome, &culprits, |_| "ignored by the loss".to_owned())
        .diagnosed(Diagnosis::MaskValues)
        .cause("a two-class mask was probably saved as black and white")
        .related(field.limits[0].setting.places());

    if let Some(remedy) = diagnosis::reindex(&culprits) {
        return Some(finding.remedy(remedy));
    }
    Some(diagnosis::ask(finding.help("if 255 is the foreground, store it as 1"), &culprits))
}

fn all_ignored(Feed { field, views }: &Feed) -> Option<Finding> {
    let training: Vec<_> = views.iter().copied().filter(|view| view.source.trains).collect();
    let culprits = faulty_labels::select(&training, |_, label| label.key.skip.is_none());
    let source = culprits.first()?.view.source;

    let are_all_read = training.iter().all(|view| view.is_complete());
    if !are_all_read || !culprits.iter().all(|culprit| is_passed_over(culprit.label, field)) {
        return None;
    }

    // Without a framework that says otherwise this is a warning, since one blank file may have been given alone.
    let outcome = source.when_all_ignored.clone().unwrap_or_else(|| harmless("the model has nothing to learn from"));
    let message = "the loss ignores every training label";
    let finding = faulty_labels::finding(&RULE, message, outcome, &culprits, |_| "ignored by the loss".to_owned());
    Some(
        finding.diagnosed(Diagnosis::IgnoreIndexMismatch).help("check the export of the labels, and the ignored value"),
    )
}

/// Whether a 16-bit value loses its high byte and so passes for a valid or ignored one.
fn is_cut(view: &View, label: &Label) -> bool {
    let stored = label.key.stored;
    let is_wide = (VOID + 1..u16::MAX.into()).contains(&stored);
    if !view.is_mask() || !is_wide || label.fault.is_some() {
        return false;
    }

    let is_meant_as_void = view.field.limits.iter().any(|limit| limit.ignored.contains(&stored));
    let keeps_low_byte = view.source.steps.iter().any(|step| matches!(step, Step::LowestByte));
    let becomes_narrow = label.index.is_some_and(|index| index <= VOID);
    becomes_narrow && !is_meant_as_void && (label.key.seen == VOID || keeps_low_byte)
}

fn cut_to_void(feed: &Feed) -> Option<Finding> {
    let culprits = faulty_labels::select(&feed.views, is_cut);
    if culprits.is_empty() {
        return None;
    }

    let message = format!("{} cannot be held in 8 bits", subject(&culprits));
    let outcome = silent("the loader keeps 8 bits, so these pixels are ignored or given to another class");
    let note = |label: &Label| format!("becomes {}", label.index.unwrap_or(VOID));
    let finding = faulty_labels::finding(&RULE, message, outcome, &culprits, note);
    Some(diagnosis::ask(finding.diagnosed(Diagnosis::MaskValues).help("store class indices below 255"), &culprits))
}

/// The user's own setting that makes the loader discard 0.
fn reducing_setting<'a>(views: &[&View<'a>]) -> Option<&'a Setting> {
    for step in views.iter().flat_map(|view| &view.source.steps) {
        if let Step::ReduceZero(Some(setting)) = step {
            return Some(setting);
        }
    }
    None
}

fn zero_reduced(Feed { field, views }: &Feed) -> Option<Finding> {
    let setting = reducing_setting(views)?;
    let size = field.limits.iter().map(|limit| limit.size).min()?;
    if !(2..VOID).contains(&size) || !views.iter().all(|view| view.is_complete()) {
        return None;
    }

    let mut stored: BTreeSet<_> = views.iter().flat_map(|view| &view.labels).map(|label| label.key.stored).collect();
    stored.remove(&VOID);
    if !stored.into_iter().eq(0..size) {
        return None;
    }

    let culprits = faulty_labels::select(views, |_, label| label.key.stored == 0);
    let message = format!("{} discards mask value 0, which is a class here", setting.key);
    let outcome = silent("class 0 is ignored, the others move down by one, and the last output is never trained");
    let finding = faulty_labels::finding(&RULE, message, outcome, &culprits, |_| "becomes 255".to_owned())
        .related(setting.places())
        .diagnosed(Diagnosis::IgnoreIndexMismatch)
        .cause(format!("the masks hold exactly 0 to {}, which already fits the head", size - 1));

    let is_json = setting.origin.path().is_some_and(|path| paths::extension(path) == "json");
    let off = if is_json { "false" } else { "False" };
    Some(finding.remedy(setting.set_to(off, "every class is trained under its own index")))
}
