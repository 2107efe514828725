//! Token ids that are checked with no model, against a vocabulary of the size that the user gives.

use super::head;
use crate::formats::table;
use crate::plan::*;
use crate::project::Project;
use crate::util::words::{counted, quoted};

pub fn are_all_tokens(sources: &[Source]) -> bool {
    let holds_tokens = |source: &Source| match &source.format {
        Format::Table(Column { name: Some(name), .. }) => table::TOKEN_NAMES.contains(&name.as_str()),
        format => matches!(format, Format::Tokens { .. }),
    };
    !sources.is_empty() && sources.iter().all(holds_tokens)
}

pub fn field(project: &Project, plan: &mut Plan) -> Field {
    let limit = project.class_count("the class count", None, None, plan).map(|count| {
        let holder = format!("a vocabulary of {}", counted(count.size.max(0) as u64, "token"));
        Limit { holder, ..head(count) }
    });
    Field { noun: "token id".to_owned(), is_vocabulary: true, ..Field::classes(limit) }
}

/// The limit is that of the labels, which may be tags and not tokens, so ids beside them are not held to it.
pub fn note_unread_ids(source: &Source, plan: &mut Plan) {
    let Format::Table(Column { name: None, .. }) = &source.format else { return };
    let columns = source.files.first().and_then(|file| table::columns(&file).ok()).unwrap_or_default();
    let Some(ids) = table::token_column(&columns) else { return };

    plan.note(format!("the column {} was not read; check it with --column {ids}=VOCABULARY_SIZE", quoted(ids)));
    plan.trust(format!("the ids in {} fit your vocabulary", quoted(ids)));
}
