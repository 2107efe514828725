use super::evidence::Fault;
use super::faulty_labels::{self, Culprit, Culprits};
use super::{Evidence, Feed, diagnosis};
use crate::finding::{Diagnosis, Finding, Remedy, Rule, Topic};
use crate::plan::{Step, Wanted, WantedName};
use crate::util::words::{listed, quoted};

pub static RULE: Rule = Rule {
    name: "unmapped-label",
    topic: Topic::Labels,
    summary: "The framework has no index for a stored id",
    explanation: "The id is missing from the file's `categories`, from a fixed table such as RT-DETR's MS-COCO remap, \
        or its name is not among the configured classes. The loader raises `KeyError`, or drops the boxes without a \
        message. Classes that valid names leave out on purpose are not reported here. `fix` turns off a remap that \
        does not suit the data, and corrects a misspelt name.",
    defects: &[],
};

/// How alike two names must be, from 0 to 1, for one to pass as a misspelling of the other.
const ALIKE: f64 = 0.7;

pub fn check(evidence: &Evidence) -> Vec<Finding> {
    evidence.by_field().iter().filter_map(|feed| unmapped(evidence, feed)).collect()
}

fn unmapped(evidence: &Evidence, feed: &Feed) -> Option<Finding> {
    let culprits = faulty_labels::select(&feed.views, |_, label| matches!(label.fault, Some(Fault::Unmapped(..))));
    let Culprit { view, label } = culprits.first()?;
    let Some(Fault::Unmapped(step, _)) = label.fault else { return None };
    let is_declared = view.tally.categories.iter().any(|category| category.id == label.key.stored);

    match step {
        Step::Table { title, .. } => {
            Some(diagnosis::explain(lacking_from(title, &culprits)?, evidence, feed, &culprits))
        }
        Step::NamedCategories(wanted) if is_declared => unwanted(wanted, &culprits),
        _ => undeclared(&culprits),
    }
}

fn lacking_from(list: &str, culprits: &Culprits) -> Option<Finding> {
    let verb = if faulty_labels::values(culprits).len() > 1 { "are" } else { "is" };
    let message = format!("{} {verb} not in {list}", faulty_labels::subject(culprits));
    let outcome = faulty_labels::outcome(culprits)?;
    Some(faulty_labels::finding(&RULE, message, outcome, culprits, |_| format!("not in {list}")))
}

fn undeclared(culprits: &Culprits) -> Option<Finding> {
    let ids = listed(culprits[0].view.tally.categories.iter().map(|category| category.id));
    let finding = lacking_from("the file's categories", culprits)?
        .diagnosed(Diagnosis::StrayLabel)
        .cause(format!("the file declares {}", if ids.is_empty() { "none" } else { &ids }))
        .help("declare it, give these boxes a declared id, or remove them");
    Some(diagnosis::ask(finding, culprits))
}

/// Categories that the file declares, and whose names the config does not ask for.
fn unwanted(wanted: &Wanted, culprits: &Culprits) -> Option<Finding> {
    let finding = lacking_from("the configured classes", culprits)?.diagnosed(Diagnosis::LabelNumbering);
    let view = culprits[0].view;
    let dropped: Vec<_> = faulty_labels::values(culprits).into_iter().filter_map(|id| view.name_of(id)).collect();
    let names = listed(dropped.iter().map(|name| quoted(name)));

    if wanted.by_default {
        let cause = format!("the dataset is given no class names, so the framework's own apply, and they lack {names}");
        return Some(finding.related(wanted.setting.places()).cause(cause).help(&wanted.help));
    }

    let unmatched = wanted.unmatched(&view.tally.categories);
    let absent = listed(unmatched.iter().map(|wanted| quoted(&wanted.name)));
    let finding = finding
        .related(unmatched.iter().flat_map(|wanted| wanted.setting.places()))
        .cause(format!("no category is named {absent}, and the file has {names}"));

    Some(match respelling_all(&unmatched, &dropped) {
        Some(remedy) => finding.remedy(remedy),
        None => finding.help("copy the class names from the file's categories"),
    })
}

fn respelling_all(unmatched: &[&WantedName], real_names: &[&str]) -> Option<Remedy> {
    let (first, others) = unmatched.split_first()?;

    let mut remedy = respelling(first, real_names)?;
    for wanted in others {
        remedy = remedy.and(&respelling(wanted, real_names)?);
    }
    Some(remedy)
}

/// Writes the real name for a wanted one, if exactly one is close to it.
fn respelling(wanted: &WantedName, real_names: &[&str]) -> Option<Remedy> {
    let likeness =
        |real: &str| strsim::normalized_damerau_levenshtein(&real.to_lowercase(), &wanted.name.to_lowercase());
    let close: Vec<_> = real_names.iter().filter(|real| likeness(real) >= ALIKE).collect();
    let [real] = close[..] else { return None };

    let literal = serde_json::to_string(real).ok()?;
    let mut remedy = wanted.setting.set_to(literal, "its boxes are trained on, and later classes move up by one");
    remedy.summary = format!("write {} for {}", quoted(real), quoted(&wanted.name));
    Some(remedy)
}
