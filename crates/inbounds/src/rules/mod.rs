//! Rules turn a plan and its tallies into findings. Each file is one rule, and holds its page in the docs.

mod defects;
mod diagnosis;
mod evidence;
mod faulty_labels;
mod needs;
mod route;
mod summary;

pub mod box_outside_image;
pub mod category_list;
pub mod checkpoint_mismatch;
pub mod class_balance;
pub mod class_count_mismatch;
pub mod class_folder;
pub mod corrupt_image;
pub mod duplicate_annotation;
pub mod duplicate_id;
pub mod duplicate_image;
pub mod empty_split;
pub mod file_name;
pub mod head_size;
pub mod image_size;
pub mod invalid_box;
pub mod invalid_label;
pub mod label_ignored;
pub mod label_out_of_range;
pub mod malformed_row;
pub mod mask_format;
pub mod missing_geometry;
pub mod missing_image;
pub mod multiple_labels;
pub mod orphan_annotation;
pub mod out_of_bounds;
pub mod splits_disagree;
pub mod text_encoding;
pub mod unfinished_fix;
pub mod unlabelled_image;
pub mod unmapped_label;
pub mod unpaired_file;
pub mod unused_class;
pub mod unusual_box;

use std::cmp::Reverse;

pub use diagnosis::run;
pub use evidence::{Evidence, Feed, View};

use crate::finding::{Finding, Report, Rule, basic_rules};

/// Every rule that is no one framework's, in the order that findings of equal effect are shown.
pub static ALL: &[&Rule] = &[
    &label_out_of_range::RULE,
    &unmapped_label::RULE,
    &label_ignored::RULE,
    &splits_disagree::RULE,
    &out_of_bounds::RULE,
    &basic_rules::UNREADABLE_FILE,
    &basic_rules::UNRESOLVED_SETTING,
    &basic_rules::INVALID_SETTING,
    &class_count_mismatch::RULE,
    &class_folder::RULE,
    &checkpoint_mismatch::RULE,
    &unfinished_fix::RULE,
    &invalid_label::RULE,
    &malformed_row::RULE,
    &text_encoding::RULE,
    &duplicate_id::RULE,
    &multiple_labels::RULE,
    &orphan_annotation::RULE,
    &file_name::RULE,
    &image_size::RULE,
    &unlabelled_image::RULE,
    &unpaired_file::RULE,
    &missing_image::RULE,
    &corrupt_image::RULE,
    &missing_geometry::RULE,
    &invalid_box::RULE,
    &box_outside_image::RULE,
    &unusual_box::RULE,
    &duplicate_annotation::RULE,
    &mask_format::RULE,
    &empty_split::RULE,
    &category_list::RULE,
    &head_size::RULE,
    &unused_class::RULE,
    &class_balance::RULE,
    &duplicate_image::RULE,
];

/// The rules that do more than word a tallied defect.
static CHECKS: &[fn(&Evidence) -> Vec<Finding>] = &[
    label_out_of_range::check,
    unmapped_label::check,
    label_ignored::check,
    splits_disagree::check,
    class_count_mismatch::check,
    empty_split::check,
    category_list::check,
    head_size::check,
    unused_class::check,
    class_balance::check,
    duplicate_image::check,
];

/// Every finding, the most serious first, and what was covered. `rules` holds the frameworks' own rules too.
pub fn report(evidence: &Evidence, rules: &[&'static Rule]) -> Report {
    let plan = evidence.plan;

    let mut findings = plan.faults.clone();
    findings.extend(defects::suspicions(evidence));
    for rule in rules {
        for reported in rule.defects {
            findings.extend(defects::findings(rule, reported, evidence));
        }
    }
    for check in CHECKS {
        findings.extend(check(evidence));
    }

    let mut findings = without_repeats(findings);
    findings.sort_by_key(|finding| (Reverse(finding.effect), rules.iter().position(|rule| *rule == finding.rule)));

    let mut assumes = plan.assumes.clone();
    assumes.extend(premise_of_verdict(&findings));
    if !findings.iter().any(|finding| finding.effect.is_error()) {
        assumes.extend_from_slice(&plan.trusts);
    }

    Report {
        framework: plan.framework,
        num_classes: plan.num_classes,
        findings,
        fields: evidence.by_field().iter().map(summary::of_field).collect(),
        notes: plan.notes.clone(),
        assumes,
        ..Report::default()
    }
}

/// Trainings that share a setting and their labels would each report the same.
fn without_repeats(findings: Vec<Finding>) -> Vec<Finding> {
    let mut kept: Vec<Finding> = Vec::new();
    for finding in findings {
        if !kept.iter().any(|known| known.is_same(&finding)) {
            kept.push(finding);
        }
    }
    kept
}

/// One finding that needs no premise is enough to carry the verdict. The most serious come first.
fn premise_of_verdict(findings: &[Finding]) -> Option<String> {
    let first = findings.first()?;
    let mut worst = findings.iter().take_while(|finding| finding.effect == first.effect);

    if worst.all(|finding| finding.premise.is_some()) { first.premise.clone() } else { None }
}
