//! The diagnosis of a fault that the guard met. Python reports the facts, and everything is decided and worded here.

mod cause;
mod facts;
mod help;
mod role;
#[cfg(test)]
mod tests;
mod wording;

pub use self::facts::{Facts, Line, Setting};
use self::role::Role;
use super::observed::{Bound, Kind, Loader, Observed};
use crate::finding::Finding;

/// One fault, with what its facts come to.
struct Case<'a> {
    facts: &'a Facts,
    /// The first bad value. `None` for NaN and infinity.
    value: Option<f64>,
    bound: i64,
    role: Role,
    observed: Observed,
}

/// Adds the cause and the help to a finding about one op. `source` is the line that called it.
pub fn explain(finding: Finding, facts: &Facts, value: Option<f64>, bound: Option<i64>, source: &str) -> Finding {
    let case = Case::new(facts, value, bound, source);
    let cause = cause::decide(&case);

    let mut finding = finding.diagnosed(cause.diagnosis(&case));
    finding.found = wording::found(&case);
    finding.cause(wording::of(&cause, &case)).help(help::of(&cause, &case))
}

impl<'a> Case<'a> {
    fn new(facts: &'a Facts, value: Option<f64>, bound: Option<i64>, source: &str) -> Self {
        let role = Role::of(facts, bound, source);
        let bound = bound.unwrap_or_default();
        Self { facts, value, bound, role, observed: observe(facts, bound, role) }
    }

    fn lowest(&self) -> i64 {
        let passed = self.facts.span.map_or(i64::MAX, |(lowest, _)| lowest as i64);
        self.observed.used.first().map_or(passed, |lowest| passed.max(0).min(*lowest))
    }

    fn highest(&self) -> i64 {
        self.observed.faulty.last().copied().unwrap_or(self.bound)
    }

    fn is_background_last(&self) -> bool {
        self.observed.bound.size < self.bound
    }

    fn is_all_negative(&self) -> bool {
        self.highest() < 0
    }
}

fn observe(facts: &Facts, bound: i64, role: Role) -> Observed {
    // Most detectors have one output more than they have classes, and the last is the background.
    let is_background_last = role == Role::Class && bound > 1 && facts.fillers == [bound - 1];
    let size = bound - i64::from(is_background_last);

    let faulty = facts.values.iter().map(|(value, _)| *value);
    let faulty_count = facts.values.iter().map(|(_, count)| count).sum();
    let mut used: std::collections::BTreeSet<_> = facts.seen.iter().map(|(value, _)| *value).collect();
    used.extend(faulty.clone());
    used.extend(facts.fillers.iter().filter(|filler| **filler < size));
    used.retain(|value| *value >= 0);

    let named = facts.classes.len() as i64;
    let needed = used.last().map_or(size, |highest| highest.saturating_add(1)).max(named);
    let setting = facts.setting.as_ref();
    let kind = match role {
        Role::Class if facts.is_mask => Kind::Mask,
        Role::Class => Kind::Class,
        _ => Kind::Id,
    };

    Observed {
        kind,
        faulty: faulty.collect(),
        faulty_count,
        total: facts.seen.iter().map(|(_, count)| count).sum::<u64>().max(faulty_count),
        used_anywhere: used.clone(),
        used,
        named,
        declared: facts.declared.iter().copied().collect(),
        bound: Bound {
            size,
            needed,
            ignores_inside: facts.ignored.is_some_and(|ignored| (0..size).contains(&ignored)),
            key: setting.and_then(Setting::name).unwrap_or("the size").to_owned(),
            is_default: setting.is_some_and(|setting| setting.is_default),
            largest: size,
            largest_head: size,
            ..Bound::default()
        },
        loader: Loader { has_stray_folder: facts.stray_class().is_some() && named > size, ..Loader::default() },
        ..Observed::default()
    }
}
