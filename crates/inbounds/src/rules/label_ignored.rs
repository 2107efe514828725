use std::collections::BTreeSet;

use super::evidence::{Fault, Label};
use super::faulty_labels::{self, subject};
use super::{Evidence, View, diagnosis};
use crate::finding::{Finding, Rule, Topic};
use crate::plan::{Field, Format, Step, harmless, silent};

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
    let findings = evidence.by_field().flat_map(|(field, views)| {
        [
            background(evidence, field, &views),
            foreground_as_void(field, &views),
            cut_to_void(field, &views),
            zero_reduced(field, &views),
            all_ignored(field, &views),
        ]
    });
    findings.flatten().collect()
}

fn background(evidence: &Evidence, field: &Field, views: &[&View]) -> Option<Finding> {
    let culprits = faulty_labels::select(
        views,
        |_, label| matches!(label.fault, Some(Fault::Beyond(limit, _)) if label.index.is_some_and(|index| (0..limit.size).contains(&index))),
    );
    let outcome = faulty_labels::outcome(&culprits)?;
    let finding = faulty_labels::finding(
        &RULE,
        format!("{} is reserved by the model", subject(&culprits)),
        outcome,
        &culprits,
        |_| "reserved".to_owned(),
    );
    Some(diagnosis::explain(finding, evidence, field, views, &culprits))
}

fn is_mask(view: &View) -> bool {
    matches!(view.source.format, Format::Mask(_))
}

fn foreground_as_void(field: &Field, views: &[&View]) -> Option<Finding> {
    let two_valued = |view: &View| {
        is_mask(view)
            && view.is_complete()
            && view.labels.iter().map(|label| label.key.seen).collect::<BTreeSet<_>>() == [0, VOID].into()
    };
    let views: Vec<_> = views.iter().copied().filter(|view| two_valued(view)).collect();
    let culprits = faulty_labels::select(&views, |_, label| {
        label.key.seen == VOID && label.fault.is_none() && label.index.is_some_and(|index| field.ignores(index))
    });
    if culprits.is_empty() || field.limits.iter().any(|limit| limit.size < 2) {
        return None;
    }
    let outcome = silent("training runs, but the loss ignores these pixels, so the model learns class 0 alone");
    let finding = faulty_labels::finding(
        &RULE,
        "the masks hold only 0 and the ignored value 255".to_owned(),
        outcome,
        &culprits,
        |_| "ignored by the loss".to_owned(),
    );
    let finding = finding
        .cause("a two-class mask was probably saved as black and white")
        .related(field.limits[0].setting.places());
    Some(diagnosis::reindex(&culprits).map_or_else(
        || diagnosis::ask(finding.clone().help("if 255 is the foreground, store it as 1"), &culprits),
        |remedy| finding.clone().remedy(remedy),
    ))
}

/// Without a framework that says otherwise this is a warning, since one blank file may have been given alone.
fn all_ignored(field: &Field, views: &[&View]) -> Option<Finding> {
    let training: Vec<_> = views.iter().copied().filter(|view| view.source.trains).collect();
    let culprits = faulty_labels::select(&training, |_, label| label.key.skip.is_none());
    let is_ignored = |label: &Label| label.fault.is_none() && label.index.is_some_and(|index| field.ignores(index));
    let source = culprits.first()?.0.source;
    (training.iter().all(|view| view.is_complete()) && culprits.iter().all(|(_, label)| is_ignored(label))).then(|| {
        let outcome =
            source.when_all_ignored.clone().unwrap_or_else(|| harmless("the model has nothing to learn from"));
        let message = "the loss ignores every training label".to_owned();
        faulty_labels::finding(&RULE, message, outcome, &culprits, |_| "ignored by the loss".to_owned())
            .help("check the export of the labels, and the ignored value")
    })
}

fn cut_to_void(field: &Field, views: &[&View]) -> Option<Finding> {
    let culprits = faulty_labels::select(views, |view, label| {
        is_mask(view)
            && (VOID + 1..u16::MAX.into()).contains(&label.key.stored)
            && label.fault.is_none()
            && label.index.is_some_and(|index| {
                index <= VOID && !field.limits.iter().any(|limit| limit.ignored.contains(&label.key.stored))
            })
            && (label.key.seen == VOID || view.source.steps.iter().any(|step| matches!(step, Step::LowestByte)))
    });
    (!culprits.is_empty()).then(|| {
        let outcome = silent("the loader keeps 8 bits, so these pixels are ignored or given to another class");
        let note = |label: &Label| format!("becomes {}", label.index.unwrap_or(VOID));
        let finding = faulty_labels::finding(
            &RULE,
            format!("{} cannot be held in 8 bits", subject(&culprits)),
            outcome,
            &culprits,
            note,
        );
        diagnosis::ask(finding.help("store class indices below 255"), &culprits)
    })
}

fn zero_reduced(field: &Field, views: &[&View]) -> Option<Finding> {
    let setting = views
        .iter()
        .flat_map(|view| &view.source.steps)
        .find_map(|step| if let Step::ReduceZero(setting) = step { setting.as_ref() } else { None })?;
    let size = field.limits.iter().map(|limit| limit.size).min().filter(|size| (2..VOID).contains(size))?;
    let stored: BTreeSet<_> = views
        .iter()
        .flat_map(|view| &view.labels)
        .map(|label| label.key.stored)
        .filter(|value| *value != VOID)
        .collect();
    if !stored.iter().copied().eq(0..size) || !views.iter().all(|view| view.is_complete()) {
        return None;
    }
    let culprits = faulty_labels::select(views, |_, label| label.key.stored == 0);
    let outcome = silent("class 0 is ignored, the others move down by one, and the last output is never trained");
    let finding = faulty_labels::finding(
        &RULE,
        format!("{} discards mask value 0, which is a class here", setting.key),
        outcome,
        &culprits,
        |_| "becomes 255".to_owned(),
    );
    let off = if setting.origin.path().is_some_and(|path| crate::util::paths::extension(path) == "json") {
        "false"
    } else {
        "False"
    };
    let finding = finding
        .related(setting.places())
        .cause(format!("the masks hold exactly 0 to {}, which already fits the head", size - 1));
    Some(finding.remedy(setting.set_to(off, "every class is trained under its own index")))
}
