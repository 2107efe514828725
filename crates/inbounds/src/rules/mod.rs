//! Rules turn a plan and its tallies into findings. Each file is one rule, and holds its page in the docs.

mod defects;
mod diagnosis;
mod evidence;
mod faulty_labels;

pub use evidence::{Evidence, View};

use crate::finding::Finding;
use crate::plan::Defect;

macro_rules! rules {
    ($($name:ident,)*) => {
        $(pub mod $name;)*

        /// Every rule, in the order that findings of equal effect are shown.
        pub static ALL: &[&Rule] = &[$(&$name::RULE,)*];
    };
}

rules! {
    label_out_of_range,
    unmapped_label,
    label_ignored,
    splits_disagree,
    unreadable_file,
    unresolved_setting,
    invalid_setting,
    class_count_mismatch,
    too_few_outputs,
    missing_format_transform,
    incompatible_component,
    instance_id_lost,
    instance_map,
    class_folder,
    checkpoint_mismatch,
    stale_cache,
    unfinished_fix,
    invalid_label,
    malformed_row,
    text_encoding,
    duplicate_id,
    multiple_labels,
    orphan_annotation,
    file_name,
    image_size,
    unlabelled_image,
    unpaired_file,
    missing_image,
    corrupt_image,
    missing_geometry,
    invalid_box,
    box_outside_image,
    unusual_box,
    duplicate_annotation,
    mask_format,
    empty_split,
    category_list,
    head_size,
    unused_class,
    class_balance,
    duplicate_image,
}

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
