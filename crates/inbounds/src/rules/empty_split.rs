use super::evidence::Fault;
use super::{Evidence, View};
use crate::finding::{Effect, Finding, Place, Rule, Topic};
use crate::plan::Skip;
use crate::util::paths;

pub static RULE: Rule = Rule {
    name: "empty-split",
    topic: Topic::Data,
    summary: "A split has no labels, or none that the loader keeps",
    explanation: "It is a crash where the framework refuses an empty dataset. A training split in which no label was \
        found at all is otherwise `unknown`, since the path is probably wrong.",
    defects: &[],
};

fn keeps_any(view: &View) -> bool {
    let dropped = |fault: &Fault| {
        fault.outcome().effect == Effect::SilentError
            && matches!(fault, Fault::Unmapped(..) | Fault::Beyond(crate::plan::Limit { gate: true, .. }, _))
    };
    let kept = |label: &super::evidence::Label| match &label.fault {
        Some(fault) => !dropped(fault),
        None => label.index.is_some() && matches!(label.key.skip, None | Some(Skip::EmptyBox | Skip::Replaced)),
    };
    // Images without labels still train as background, where whole images are what the loader drops.
    view.labels.iter().any(kept) || (view.tally.dropped_images > 0 && view.tally.dropped_images < view.tally.images)
}

pub fn check(evidence: &Evidence) -> Vec<Finding> {
    let empty =
        evidence.views.iter().filter(|view| view.is_complete() && !keeps_any(view) && !view.field.may_be_absent);
    let findings = empty.map(|view| {
        let (source, path) = (view.source, view.source.files.path());
        let message = match view.tally.total {
            0 => format!("no labels were found in {}", paths::shown(path)),
            _ => format!("the loader drops every label of the {} split", source.split),
        };
        let alone = !evidence.views.iter().any(|other| {
            other.source.field == source.field && other.source.trains == source.trains && keeps_any(other)
        });
        let only_backgrounds = !source.trains
            && view.tally.total == 0
            && view.tally.images > 0
            && matches!(&source.format, crate::plan::Format::Yolo(rules) if rules.drops_image);
        let any_label = evidence.views.iter().any(|other| other.tally.total > 0);
        let finding = match source.when_empty.clone().filter(|_| alone && !only_backgrounds) {
            Some(outcome) => Finding::of(&RULE, message, outcome),
            None if view.tally.total == 0 && (source.trains || !any_label) => {
                Finding::new(&RULE, Effect::Unknown, message)
            }
            None => Finding::new(&RULE, Effect::Warning, message),
        };
        let help = if view.tally.total == 0 {
            "check the path, and the names and suffixes of the files"
        } else {
            "repair what the other findings report"
        };
        finding.at([Place::file(path)]).help(help)
    });
    findings.collect()
}
