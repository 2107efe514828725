use super::evidence::{Fault, Label};
use super::faulty_labels::{self, Culprits};
use super::{Evidence, View, diagnosis};
use crate::finding::{Finding, Rule, Topic};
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

fn failed_step<'a>(label: &Label<'a>) -> Option<&'a Step> {
    if let Some(Fault::Unmapped(step, _)) = label.fault { Some(step) } else { None }
}

pub fn check(evidence: &Evidence) -> Vec<Finding> {
    let findings = evidence.by_field().filter_map(|(field, views)| {
        let culprits = faulty_labels::select(&views, |_, label| failed_step(label).is_some());
        let (view, label) = culprits.first()?;
        let verb = if faulty_labels::values(&culprits).len() > 1 { "are" } else { "is" };
        let outcome = faulty_labels::outcome(&culprits)?;
        let lacking_from = |place: &str| {
            let message = format!("{} {verb} not in {place}", faulty_labels::subject(&culprits));
            faulty_labels::finding(&RULE, message, outcome.clone(), &culprits, |_| format!("not in {place}"))
        };
        let declared = view.tally.categories.iter().any(|category| category.id == label.key.stored);
        Some(match failed_step(label)? {
            Step::Table { title, .. } => diagnosis::explain(lacking_from(title), evidence, field, &views, &culprits),
            Step::NamedCategories(wanted) if declared => {
                by_name(lacking_from("the configured classes"), wanted, view, &culprits)
            }
            _ => {
                let ids = listed(view.tally.categories.iter().map(|category| category.id));
                let finding = lacking_from("the file's categories")
                    .cause(format!("the file declares {}", if ids.is_empty() { "none" } else { &ids }));
                diagnosis::ask(finding.help("declare it, give these boxes a declared id, or remove them"), &culprits)
            }
        })
    });
    findings.collect()
}

fn by_name(finding: Finding, wanted: &Wanted, view: &View, culprits: &Culprits) -> Finding {
    let dropped: Vec<_> =
        faulty_labels::values(culprits).into_iter().filter_map(|stored| view.name_of(stored, None)).collect();
    let names = listed(dropped.iter().map(|name| quoted(name)));
    if wanted.by_default {
        let cause = format!("the dataset is given no class names, so the framework's own apply, and they lack {names}");
        return finding.related(wanted.setting.places()).cause(cause).help(&wanted.help);
    }
    let unmatched: Vec<_> =
        wanted.unmatched(&view.tally.categories).into_iter().map(|position| &wanted.names[position]).collect();
    let cause = format!(
        "no category is named {}, and the file has {names}",
        listed(unmatched.iter().map(|wanted| quoted(&wanted.name)))
    );
    let finding = finding.related(unmatched.iter().flat_map(|wanted| wanted.setting.places())).cause(cause);
    let corrections = unmatched.iter().map(|WantedName { name, setting }| {
        let mut close = dropped
            .iter()
            .filter(|real| strsim::normalized_damerau_levenshtein(&real.to_lowercase(), &name.to_lowercase()) >= 0.7);
        let real = close.next().filter(|_| close.next().is_none())?;
        let mut remedy = setting
            .set_to(serde_json::to_string(real).ok()?, "its boxes are trained on, and later classes move up by one");
        remedy.summary = format!("write {} for {}", quoted(real), quoted(name));
        Some(remedy)
    });
    match corrections
        .collect::<Option<Vec<_>>>()
        .and_then(|remedies| remedies.into_iter().reduce(|all, next| all.and(&next)))
    {
        Some(remedy) => finding.remedy(remedy),
        None => finding.help("copy the class names from the file's categories"),
    }
}
