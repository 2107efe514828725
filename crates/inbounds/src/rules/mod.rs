//! Rules turn a plan and its tallies into findings. Each file is one rule, and holds its page in the docs.

mod defects;
mod diagnosis;
mod evidence;
mod faulty_labels;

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
pub mod incompatible_component;
pub mod instance_id_lost;
pub mod instance_map;
pub mod invalid_box;
pub mod invalid_label;
pub mod invalid_setting;
pub mod label_ignored;
pub mod label_out_of_range;
pub mod malformed_row;
pub mod mask_format;
pub mod missing_format_transform;
pub mod missing_geometry;
pub mod missing_image;
pub mod multiple_labels;
pub mod orphan_annotation;
pub mod splits_disagree;
pub mod stale_cache;
pub mod text_encoding;
pub mod too_few_outputs;
pub mod unfinished_fix;
pub mod unlabelled_image;
pub mod unmapped_label;
pub mod unpaired_file;
pub mod unreadable_file;
pub mod unresolved_setting;
pub mod unused_class;
pub mod unusual_box;

pub use evidence::{Evidence, View};

use crate::finding::Finding;
use crate::plan::Defect;

/// Every rule, in the order that findings of equal effect are shown.
pub static ALL: &[&Rule] = &[
    &label_out_of_range::RULE,
    &unmapped_label::RULE,
    &label_ignored::RULE,
    &splits_disagree::RULE,
    &unreadable_file::RULE,
    &unresolved_setting::RULE,
    &invalid_setting::RULE,
    &class_count_mismatch::RULE,
    &too_few_outputs::RULE,
    &missing_format_transform::RULE,
    &incompatible_component::RULE,
    &instance_id_lost::RULE,
    &instance_map::RULE,
    &class_folder::RULE,
    &checkpoint_mismatch::RULE,
    &stale_cache::RULE,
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

pub struct Rule {
    pub name: &'static str,
    pub summary: &'static str,
    pub explanation: &'static str,
    /// Defects that the scan tallies and this rule words.
    pub defects: &'static [Reported],
    pub check: Option<fn(&Evidence) -> Vec<Finding>>,
}

impl Rule {
    const BLANK: Self = Self { name: "", summary: "", explanation: "", defects: &[], check: None };

    pub fn page(&self) -> String {
        let reports: String = self.defects.iter().map(|reported| format!("- {}\n", reported.message)).collect();
        let reports = if self.defects.len() > 1 { format!("\nIt reports when:\n\n{reports}") } else { String::new() };
        format!("## {}\n\n{}.\n\n{}\n{reports}", self.name, self.summary, self.explanation)
    }
}

pub struct Reported {
    pub defect: Defect,
    pub message: &'static str,
    /// What is counted.
    pub unit: &'static str,
    pub help: &'static str,
}

pub fn named(name: &str) -> Option<&'static Rule> {
    ALL.iter().copied().find(|rule| rule.name == name)
}

/// The whole rule reference, as Markdown.
pub fn reference() -> String {
    let mut sorted = ALL.to_vec();
    sorted.sort_by_key(|rule| rule.name);
    let index: String =
        sorted.iter().map(|rule| format!("| [`{0}`](#{0}) | {1} |\n", rule.name, rule.summary)).collect();
    let pages: Vec<_> = sorted.iter().map(|rule| rule.page()).collect();
    format!(
        "# Rules\n\n<!-- Generated: inbounds rule --all > docs/rules.md -->\n\n\
         A finding is an error where your framework would crash or mislearn, and a warning otherwise.\n\n\
         | Rule | Meaning |\n|---|---|\n{index}\n{}",
        pages.join("\n")
    )
}

/// Every finding, the most serious first.
pub fn apply(evidence: &Evidence) -> Vec<Finding> {
    let mut findings = evidence.plan.faults.clone();
    findings.extend(defects::suspicions(evidence));
    for rule in ALL {
        findings.extend(rule.check.iter().flat_map(|check| check(evidence)));
        findings.extend(rule.defects.iter().flat_map(|reported| defects::findings(rule, reported, evidence)));
    }
    findings.sort_by_key(|finding| {
        (std::cmp::Reverse(finding.effect), ALL.iter().position(|rule| rule.name == finding.rule))
    });
    findings
}
