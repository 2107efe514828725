//! A kind of finding: its promised name, and its page in the manual.

use super::Defect;

pub struct Rule {
    pub name: &'static str,
    pub topic: Topic,
    pub summary: &'static str,
    pub explanation: &'static str,
    /// Defects that the scan tallies and this rule words.
    pub defects: &'static [Reported],
}

/// What a rule is about. Findings of equal effect are shown in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    /// The values of labels, against the model.
    Labels,
    Settings,
    /// What a random crop or resize can do to a sound record.
    Augmentation,
    /// Folders, weights and caches that lie beside the labels.
    Surroundings,
    /// The state of the data itself.
    Data,
}

pub struct Reported {
    pub defect: Defect,
    pub message: &'static str,
    /// What is counted.
    pub unit: &'static str,
    pub help: &'static str,
}

impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Rule {
    /// Its page, as Markdown.
    pub fn page(&self) -> String {
        let mut page = format!("## {}\n\n{}.\n\n{}\n", self.name, self.summary, self.explanation);

        if self.defects.len() > 1 {
            page += "\nIt reports when:\n\n";
            for reported in self.defects {
                page += &format!("- {}\n", reported.message);
            }
        }
        page
    }
}
