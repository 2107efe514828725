use std::collections::{BTreeSet, HashSet};

use super::{Evidence, View, faulty_labels};
use crate::finding::{Effect, Finding, Place, Rule, Topic};
use crate::plan::{Format, Step, crash, harmless};
use crate::scan::Category;
use crate::util::words::{counted, listed, quoted};

pub static RULE: Rule = Rule {
    name: "category-list",
    topic: Topic::Data,
    summary: "The list of classes is absent, inconsistent or not the one the framework expects",
    explanation: "It reports a repeated id, a name that is empty, repeated or differs only in case, an id in use that \
        is not listed, a file with no list, classes that the config leaves out, and names in another order than the \
        indices. These are warnings, since the rules above report any harm that follows. It is an error when a \
        built-in dataset name is used for other categories.",
    defects: &[],
};

pub fn check(evidence: &Evidence) -> Vec<Finding> {
    let complete = evidence.views.iter().filter(|view| view.is_complete());
    let mut findings: Vec<Finding> = complete.clone().filter_map(required).collect();
    let views = complete.filter(|view| view.field.is_class);
    for finding in views
        .flat_map(|view| [undeclared(view), left_out(view), misordered(view)].into_iter().chain(repeats(view)))
        .flatten()
    {
        // Splits usually share one list.
        match findings.iter_mut().find(|known| known.message == finding.message) {
            Some(known) => known
                .locations
                .extend(finding.locations.into_iter().take(crate::util::limits::LOCATIONS - known.locations.len())),
            None => findings.push(finding),
        }
    }
    findings
}

fn required(view: &View) -> Option<Finding> {
    let names = view.source.required_categories.as_ref()?;
    (view.names_by_id() != *names).then(|| {
        let count = names.len();
        let message =
            format!("the built-in dataset name needs its own {count} categories, and the file has other ones");
        let finding = Finding::of(&RULE, message, crash("loading stops with an AssertionError about the metadata"));
        finding.at([Place::file(view.source.files.path())]).help("register the data under a name of your own")
    })
}

fn repeats(view: &View) -> [Option<Finding>; 3] {
    let (mut ids, mut names) = (HashSet::new(), HashSet::new());
    let configured = view.field.names.iter().enumerate().map(|(id, name)| Category {
        id: id as i64,
        name: name.clone(),
        ..Category::default()
    });
    let categories =
        if view.tally.categories.is_empty() { configured.collect() } else { view.tally.categories.clone() };
    let report = |message: &str, help: &str, found: Vec<&Category>| {
        let mut finding = Finding::new(&RULE, Effect::Warning, message).help(help);
        finding.count = found.len() as u64;
        finding.found =
            Some(listed(found.iter().map(|category| format!("{} (id {})", quoted(&category.name), category.id))));
        let places =
            found.iter().take(crate::util::limits::LOCATIONS).filter(|category| !category.path.as_os_str().is_empty());
        let finding = finding.at(places.map(|category| view.tally.place(&category.path, category.id_span)));
        let configured = view.field.names_setting.as_ref().filter(|_| finding.locations.is_empty());
        (!found.is_empty()).then(|| finding.at(configured.and_then(|setting| setting.origin.place())))
    };
    let named = categories.iter().filter(|category| !category.name.trim().is_empty());
    [
        report(
            "a category id is repeated",
            "give each category an id of its own",
            categories.iter().filter(|category| !ids.insert(category.id)).collect(),
        ),
        report(
            "a class name is repeated, or differs only in case",
            "merge them, or name them apart",
            named.filter(|category| !names.insert(category.name.to_lowercase())).collect(),
        ),
        report(
            "a class has no name",
            "name it",
            categories.iter().filter(|category| category.name.trim().is_empty()).collect(),
        ),
    ]
}

fn undeclared(view: &View) -> Option<Finding> {
    if !matches!(view.source.format, Format::Coco(_)) || view.tally.total == 0 {
        return None;
    }
    let declared: BTreeSet<_> = view.tally.categories.iter().map(|category| category.id).collect();
    if declared.is_empty() {
        return Some(
            Finding::new(&RULE, Effect::Warning, "the file has no list of categories")
                .at([Place::file(view.source.files.path())])
                .help("add one"),
        );
    }
    let culprits =
        faulty_labels::select(&[view], |_, label| label.fault.is_none() && !declared.contains(&label.key.stored));
    (!culprits.is_empty()).then(|| {
        let message = format!("the file's categories lack {}", faulty_labels::subject(&culprits));
        faulty_labels::finding(
            &RULE,
            message,
            harmless("training does not consult the list, but evaluation does"),
            &culprits,
            |_| "not declared".to_owned(),
        )
        .help("declare it")
    })
}

fn left_out(view: &View) -> Option<Finding> {
    let culprits = faulty_labels::select(&[view], |_, label| {
        label.key.skip.is_none() && label.index.is_none() && label.fault.is_none()
    });
    (!culprits.is_empty()).then(|| {
        let message = format!(
            "the config leaves out {} of the data",
            counted(faulty_labels::values(&culprits).len() as u64, "class")
        );
        faulty_labels::finding(&RULE, message, harmless("these labels are not trained on"), &culprits, |_| {
            "left out".to_owned()
        })
        .help("list them too, unless that is meant")
    })
}

fn misordered(view: &View) -> Option<Finding> {
    let wanted = view
        .source
        .steps
        .iter()
        .find_map(|step| if let Step::NamedCategories(wanted) = step { Some(wanted) } else { None })?;
    let real: Vec<_> = view.declared().into_values().collect();
    let agrees =
        wanted.by_default || wanted.names.is_empty() || wanted.names.iter().map(|wanted| &wanted.name).eq(real.iter());
    (!agrees).then(|| {
        let finding = Finding::of(
            &RULE,
            "the configured class names are not the file's, in the file's order",
            harmless("indices follow the file, so predictions are shown under the wrong names"),
        );
        finding
            .at_first(wanted.setting.places())
            .help(format!("list them as the file does: {}", listed(real.iter().map(|name| quoted(name)))))
    })
}
