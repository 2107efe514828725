use std::collections::BTreeMap;

use super::{Evidence, View};
use crate::finding::{Action, Diagnosis, Finding, Place, Remedy, Renumbering, Repair, Rule, Strategy, Topic};
use crate::plan::{Defect, Step, silent};
use crate::scan::Category;
use crate::util::words::{listed, quoted};
use crate::util::{limits, paths};

pub static RULE: Rule = Rule {
    name: "splits-disagree",
    topic: Topic::Labels,
    summary: "A class has different indices in different splits",
    explanation: "Each split is numbered on its own, so a class that is missing, added or renumbered in one moves the \
        others. Nothing raises, and predictions are scored against the wrong classes. Where stored ids are the \
        indices, `fix` gives the other split the training split's numbering. It is a crash where the framework refuses \
        training sets whose class names differ.",
    defects: &[],
};

/// A class that is in use in one split, and has another index in the training split.
struct Moved<'a> {
    here: &'a Category,
    in_training: &'a Category,
}

pub fn check(evidence: &Evidence) -> Vec<Finding> {
    let mut findings = Vec::new();
    for feed in evidence.by_field() {
        let views = &feed.views;
        let refusal = refused_together(views);
        let is_refused = refusal.is_some();
        findings.extend(refusal);

        // A stray folder is the cause of any disagreement, and has a finding of its own.
        if views.iter().any(|view| view.tally.defects.contains_key(&Defect::StrayFolder)) {
            continue;
        }
        let Some(train) = views.iter().find(|view| view.source.trains) else { continue };

        for other in views {
            if !(is_refused && other.source.trains) {
                findings.extend(numbered_apart(train, other, views));
            }
        }
    }
    findings
}

fn refused_together(views: &[&View]) -> Option<Finding> {
    let mut compared = views.iter().filter(|view| view.source.when_names_differ.is_some() && view.is_complete());
    let first = compared.next()?;
    let other = compared.find(|view| view.names_by_id() != first.names_by_id())?;
    let outcome = other.source.when_names_differ.clone()?;

    let described = |view: &View| {
        let names = listed(view.names_by_id().into_iter().map(quoted));
        format!("{} has {names}", paths::shown(view.source.files.path()))
    };
    let finding = Finding::of(&RULE, "the training sets have different class names", outcome)
        .at([Place::file(other.source.files.path())])
        .related([Place::file(first.source.files.path())])
        .found(format!("{}; {}", described(first), described(other)));
    Some(finding.help("list the same categories in the same order in each file, including those that it does not use"))
}

fn numbered_apart(train: &View, other: &View, views: &[&View]) -> Option<Finding> {
    let moved = moved(train, other);
    let first = moved.first()?;

    let message = format!(
        "{} is index {} in {} but {} in {}",
        quoted(&first.here.name),
        index(train, first.in_training),
        train.source.split,
        index(other, first.here),
        other.source.split,
    );
    let mut finding =
        Finding::of(&RULE, message, silent("nothing raises, but these labels are taken for other classes"))
            .at(moved.iter().take(limits::LOCATIONS).map(|class| place(other, class.here)))
            .related([place(train, first.in_training)])
            .diagnosed(Diagnosis::LabelNumbering)
            .cause(cause(train, other));
    finding.count = moved.len() as u64;

    Some(match alignment(views) {
        Some(remedy) => finding.remedy(remedy),
        None => finding.help("give every split the same classes in the same order, or share one mapping"),
    })
}

fn index(view: &View, category: &Category) -> i64 {
    view.index_of(category.id).unwrap_or(category.id)
}

fn place(view: &View, category: &Category) -> Place {
    view.tally.place(&category.path, category.id_span).noted(format!("index {}", index(view, category)))
}

fn cause(train: &View, other: &View) -> String {
    for (lacking, having) in [(other, train), (train, other)] {
        let known = by_name(lacking);
        let absent: Vec<_> = by_name(having).into_keys().filter(|name| !known.contains_key(name)).collect();
        if !absent.is_empty() {
            return format!("{} lacks {}", lacking.source.split, listed(absent.into_iter().map(quoted)));
        }
    }
    "the splits were numbered separately".to_owned()
}

/// The categories whose name is theirs alone.
fn by_name<'a>(view: &View<'a>) -> BTreeMap<&'a str, &'a Category> {
    let mut named = BTreeMap::new();
    let mut unusable = vec![""];
    for category in &view.tally.categories {
        if named.insert(category.name.as_str(), category).is_some() {
            unusable.push(&category.name);
        }
    }

    for name in unusable {
        named.remove(name);
    }
    named
}

fn moved<'a>(train: &View<'a>, other: &View<'a>) -> Vec<Moved<'a>> {
    let (known, used) = (by_name(train), other.used());

    let mut moved = Vec::new();
    for (name, here) in by_name(other) {
        let Some(&in_training) = known.get(name) else { continue };
        let (Some(ours), Some(theirs)) = (other.index_of(here.id), train.index_of(in_training.id)) else { continue };
        if ours != theirs && used.contains(&here.id) {
            moved.push(Moved { here, in_training });
        }
    }
    moved
}

/// Renumbers the other splits as the first training split is numbered, if their names allow it.
pub fn alignment(views: &[&View]) -> Option<Remedy> {
    let train = views.iter().find(|view| view.source.trains)?;

    let mut actions = Vec::new();
    for other in views {
        if !moved(train, other).is_empty() {
            actions.push(Action::Renumber { source: other.position, table: aligning_table(train, other)? });
        }
    }
    if actions.is_empty() {
        return None;
    }

    let summary = format!("number every split as {} is numbered", train.source.split);
    let consequence = "the model is unchanged, and is scored against the right classes";
    Some(Remedy::new(Strategy::Correct, summary, consequence, Repair::Automatic(actions)))
}

fn aligning_table(train: &View, other: &View) -> Option<Renumbering> {
    // Where the order of the list gives the index, new ids change nothing.
    let is_by_order = other.source.steps.iter().any(|step| matches!(step, Step::NamedCategories(_)));
    if is_by_order || !other.source.is_editable() {
        return None;
    }

    let known = by_name(train);
    let mut table = Renumbering::new();
    for category in &other.tally.categories {
        table.insert(category.id, known.get(category.name.as_str()).map(|same| same.id));
    }

    let is_whole = other.labels.iter().all(|label| matches!(table.get(&label.key.stored), Some(Some(_))));
    let gives_same_indices = table.values().flatten().all(|id| other.index_of(*id) == train.index_of(*id));
    if !is_whole || !gives_same_indices {
        return None;
    }

    table.retain(|old, new| *new != Some(*old));
    Some(table)
}
