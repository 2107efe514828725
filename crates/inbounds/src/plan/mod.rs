//! What to read and what must hold of it, as plain data. A framework builds a plan, and one engine runs it.

mod field;
mod files;
mod format;
mod limit;
mod setting;
mod source;
mod step;
mod text;

use std::ops::Range;
use std::path::PathBuf;

pub use field::{Advice, Exception, Field, FieldId, Weights};
pub use files::*;
pub use format::*;
pub use limit::{ClassCount, Limit, Zone};
pub use setting::Setting;
pub use source::Source;
pub use step::{Step, Wanted, WantedName};
pub use text::*;

use crate::finding::Finding;
// A plan is written in these words too, so `plan::*` brings them along.
pub use crate::finding::{Defect, Outcome, crash, harmless, silent, undecided};

#[derive(Default)]
pub struct Plan {
    pub framework: Option<&'static str>,
    pub num_classes: Option<i64>,
    pub fields: Vec<Field>,
    pub sources: Vec<Source>,
    /// The files that were read to find the sources, such as a dataset's YAML.
    pub datasets: Vec<PathBuf>,
    /// Faults in the settings themselves.
    pub faults: Vec<Finding>,
    pub suspicions: Vec<Suspicion>,
    /// What was chosen or left out.
    pub notes: Vec<String>,
    /// What the verdict takes for granted of code that was not read.
    pub assumes: Vec<String>,
    /// The same for what was left unchecked, on which only a clean verdict rests.
    pub trusts: Vec<String>,
    /// Label caches that would hide a repair from the framework.
    pub caches: Vec<PathBuf>,
    /// Configs or datasets that are all meant. `check` takes each in turn, and other commands ask for one.
    pub several: Vec<PathBuf>,
}

/// A fault in the settings that takes a worse outcome if the data shows a defect.
pub struct Suspicion {
    pub finding: Finding,
    pub defect: Defect,
    pub outcome: Outcome,
}

impl Plan {
    pub fn add_field(&mut self, field: Field) -> FieldId {
        if field.is_class {
            let sizes = field.limits.iter().filter(|limit| limit.is_head).map(|limit| limit.size);
            self.num_classes = sizes.chain(self.num_classes).min();
        }

        let id = self.next_field();
        self.fields.push(field);
        id
    }

    /// The id that the next field will get, for a field that is still being filled in as its sources are found.
    pub fn next_field(&self) -> FieldId {
        FieldId(self.fields.len())
    }

    pub fn field(&self, id: FieldId) -> &Field {
        &self.fields[id.0]
    }

    /// Stored values of a source that surely fit, and so need not be located. It may leave out any that do.
    pub fn sound_values(&self, source: &Source) -> Range<i64> {
        if !source.steps.is_empty() {
            return 0..0;
        }

        let mut end = i64::MAX;
        for limit in &self.field(source.field).limits {
            let zones = limit.zones.iter().filter(|zone| *zone.indices.end() >= 0);
            end = zones.map(|zone| *zone.indices.start()).fold(end.min(limit.size), i64::min);
        }
        0..end.max(0)
    }

    pub fn field_mut(&mut self, id: FieldId) -> &mut Field {
        &mut self.fields[id.0]
    }

    pub fn field_ids(&self) -> impl Iterator<Item = FieldId> + use<> {
        (0..self.fields.len()).map(FieldId)
    }

    /// The clause follows "if" in the verdict: "your loader passes the ids on as stored".
    pub fn assume(&mut self, clause: impl Into<String>) {
        let clause = clause.into();
        if !self.assumes.contains(&clause) {
            self.assumes.push(clause);
        }
    }

    /// As `assume`, for a clause that no error depends on.
    pub fn trust(&mut self, clause: impl Into<String>) {
        let clause = clause.into();
        if !self.trusts.contains(&clause) {
            self.trusts.push(clause);
        }
    }

    pub fn note(&mut self, note: impl Into<String>) {
        let note = note.into();
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}
