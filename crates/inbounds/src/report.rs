//! The result of a check: the findings, and what was covered.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::finding::{Effect, Finding};
use crate::rules::{Evidence, View};

pub struct Report {
    pub framework: Option<&'static str>,
    pub num_classes: Option<i64>,
    pub findings: Vec<Finding>,
    pub fields: Vec<FieldSummary>,
    pub notes: Vec<String>,
    /// Whether warnings fail the check.
    pub strict: bool,
    /// Whether errors were left out on request.
    hides_errors: bool,
}

pub struct FieldSummary {
    pub noun: String,
    pub is_class: bool,
    /// The smallest limit, and where it comes from.
    pub limit: Option<(i64, String)>,
    pub splits: Vec<SplitSummary>,
}

pub struct SplitSummary {
    pub name: String,
    pub path: PathBuf,
    pub unit: &'static str,
    pub files: u64,
    pub labels: u64,
    pub skipped: u64,
    /// By stored value and index. Declared classes without labels are here too.
    pub classes: BTreeMap<(i64, Option<i64>), Class>,
}

#[derive(Default)]
pub struct Class {
    pub name: String,
    pub count: u64,
    pub faulty: bool,
    pub ignored: bool,
}

impl Report {
    pub fn new(evidence: &Evidence, findings: Vec<Finding>) -> Self {
        let fields = evidence.by_field().map(|(field, views)| FieldSummary {
            noun: field.noun.clone(),
            is_class: field.is_class,
            limit: field
                .limits
                .iter()
                .min_by_key(|limit| (limit.size, !limit.is_head))
                .map(|limit| (limit.size, limit.setting.described())),
            splits: views.into_iter().map(SplitSummary::of).collect(),
        });
        let plan = evidence.plan;
        Self {
            framework: plan.framework,
            num_classes: plan.num_classes,
            findings,
            fields: fields.collect(),
            notes: plan.notes.clone(),
            strict: false,
            hides_errors: false,
        }
    }

    /// Keeps the findings of the chosen rules. What could not be read is never hidden, and hidden errors are counted.
    pub fn filter(&mut self, select: &[String], ignore: &[String]) {
        let names = |list: &[String], finding: &Finding| list.iter().any(|name| name == finding.rule);
        let is_hidden = |finding: &mut Finding| {
            finding.effect != Effect::Unknown
                && (names(ignore, finding) || !(select.is_empty() || names(select, finding)))
        };
        let errors: Vec<_> = self
            .findings
            .extract_if(.., is_hidden)
            .filter(|finding| finding.effect.is_error())
            .map(|finding| finding.rule)
            .collect();
        if !errors.is_empty() {
            self.hides_errors = true;
            self.notes.push(format!("the verdict leaves out errors of {}, as you asked", crate::words::listed(errors)));
        }
    }

    /// The most serious effect. `Warning` stands for a clean verdict.
    pub fn worst(&self) -> Effect {
        self.findings.iter().map(|finding| finding.effect).max().unwrap_or_default()
    }

    pub fn verdict(&self) -> &'static str {
        match self.worst() {
            Effect::Crash => "crash",
            Effect::SilentError => "silent-error",
            Effect::Unknown => "unknown",
            Effect::Warning => "clean",
        }
    }

    pub fn meaning(&self) -> &'static str {
        match self.worst() {
            Effect::Crash => "the run will raise",
            Effect::SilentError => "it runs, but on wrong or dropped labels",
            Effect::Unknown => "no error was found, but not everything could be checked",
            Effect::Warning if self.hides_errors => "no errors but those left out",
            Effect::Warning => "every stored label was read and fits",
        }
    }

    pub fn exit_code(&self) -> u8 {
        match self.worst() {
            Effect::Crash | Effect::SilentError => 1,
            Effect::Unknown => 2,
            Effect::Warning => u8::from(self.strict && !self.findings.is_empty()),
        }
    }
}

impl SplitSummary {
    fn of(view: &View) -> Self {
        let names: BTreeMap<_, _> =
            view.tally.categories.iter().map(|category| (category.id, &category.name)).collect();
        let mut classes: BTreeMap<_, Class> =
            names.keys().map(|id| ((*id, view.index_of(*id)), Class::default())).collect();
        for label in view.labels.iter().filter(|label| label.key.skip.is_none() || label.fault.is_some()) {
            let class = classes.entry((label.key.stored, label.index)).or_default();
            class.count += label.stat.count;
            class.faulty |= label.fault.is_some();
            class.ignored = label.index.is_some_and(|index| view.field.ignores(index));
        }
        for ((stored, index), class) in &mut classes {
            let configured = || view.field.names.get(usize::try_from((*index)?).ok()?);
            class.name = names.get(stored).copied().or_else(configured).cloned().unwrap_or_default();
        }
        Self {
            name: view.source.split.clone(),
            path: view.source.files.path().to_owned(),
            unit: view.source.format.unit(),
            files: view.tally.files,
            labels: view.tally.total,
            skipped: view.labels.iter().filter(|label| label.key.skip.is_some()).map(|label| label.stat.count).sum(),
            classes,
        }
    }
}
