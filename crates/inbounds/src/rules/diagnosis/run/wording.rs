//! Puts a run's cause into words.

use super::Case;
use super::cause::{Cause, USUAL_IGNORED};
use super::facts::{AddedToken, Onset, Origin, Source};
use super::role::Role;
use crate::rules::diagnosis::cause as stored;
use crate::rules::diagnosis::wording as stored_wording;
use crate::util::words::{counted, listed, number, quoted};

const RARE_VALUES_NAMED: usize = 3;

/// All the bad values, and how much they were found among. `None` if that adds nothing to the message.
pub fn found(case: &Case) -> Option<String> {
    let Case { facts, observed, .. } = case;
    if observed.faulty.is_empty() || observed.total < 2 || case.role == Role::Position {
        return None;
    }

    let scope = if facts.whole { "in the dataset" } else { "seen here" };
    let verb = if observed.faulty_count == 1 { "does" } else { "do" };
    let (count, total) = (number(observed.faulty_count), counted(observed.total, "value"));
    let mut found = format!("{count} of the {total} {scope} {verb} not fit: {}", listed(&observed.faulty));

    if observed.faulty.len() > 1 {
        found += &format!("; the largest is {}", case.highest());
    }
    if let Some((least, _)) = facts.span {
        found += &format!("; the least of all is {least}");
    }
    Some(found)
}

pub fn of(cause: &Cause, case: &Case) -> String {
    let Case { facts, bound, .. } = case;
    let (value, highest) = (case.value.unwrap_or_default(), case.highest());

    match cause {
        Cause::Stored(cause) => stored_cause(cause, case),
        Cause::OneOf(causes) => one_of(causes, case),
        Cause::RawIds => format!(
            "the table has room for the {} distinct {}, but they are used as they are stored, with gaps, and reach {highest}",
            number(facts.distinct),
            ids(case),
        ),
        Cause::NotIgnored => not_ignored(case, value),
        Cause::WhiteAsClass => format!(
            "the mask file holds {}, and the loader renumbers them, so 255 takes an index of its own",
            listed(&facts.file_values),
        ),
        Cause::RareMaskValues => rare_mask_values(case),
        Cause::PaddingBeyondTable => {
            format!("{value} is what batches are padded with, and the table has no row for it")
        }
        Cause::IgnoredAsInput => ignored_as_input(value),
        Cause::UnknownCategory => {
            let shifted = if value == -1.0 { ", and what subtracting 1 makes of an id of 0" } else { "" };
            format!("{value} is what encoders such as pandas' `cat.codes` give a missing or unknown category{shifted}")
        }

        Cause::AddedTokens => added_tokens(case),
        Cause::LargerTokenizer => {
            let length = facts.tokenizer.as_ref().map_or(0, |tokenizer| tokenizer.length);
            format!("the tokenizer has {length} tokens and the model {bound}, so it is another model's or has grown")
        }
        Cause::SpecialId => format!("{value} is {}, which lies past the vocabulary", facts.special_keys[0]),
        Cause::ForeignTokens => {
            format!("the ids reach {highest}, so they were made for a larger vocabulary than {bound}")
        }
        Cause::TooLong => too_long(case),
        Cause::TokenTypes => {
            format!("the input marks {} segments, and this model knows {bound}", highest.saturating_add(1))
        }
        Cause::EdgeBeyondNodes => format!(
            "an edge names node {value}, and the graph has {}: the edges keep the ids of a larger graph, or count from 1",
            counted(bound.unsigned_abs(), "node"),
        ),

        Cause::Coordinate => {
            let fraction = facts.coordinate.unwrap_or_default();
            format!(
                "the sample's coordinate {fraction} is scaled to a grid of {bound}, so it must be from 0 to under 1"
            )
        }
        Cause::Computed => computed(case),
        Cause::Unset => {
            "no real index is so large: the tensor was never filled, as after `empty` or `to_empty`, or it \
            is NaN or infinity cast to an integer"
                .to_owned()
        }

        Cause::NotFinite => not_finite(facts.onset.as_ref()),
        Cause::NothingToDraw => {
            "every choice in this row is 0: all were masked or filtered out, or `exp` underflowed".to_owned()
        }
        Cause::Logits => format!("{} are scores and not probabilities", spanned("the values", case)),
        Cause::TargetBeyondOne => {
            format!("{} are not 0 and 1, which a binary loss needs", spanned("the targets", case))
        }
        Cause::Unexplained => "the op's own condition failed, and the values do not show why".to_owned(),
    }
}

fn rare_mask_values(case: &Case) -> String {
    let facts = case.facts;
    let stored = listed(facts.folder_values.iter().map(|(value, ..)| value));
    let mut words = format!("the masks hold {stored}, and the loader gives each value an index, in order");

    for (value, masks, _) in facts.surplus_mask_values(case.bound).into_iter().take(RARE_VALUES_NAMED) {
        words += &format!("; {value} is in only {} of {}", number(*masks), counted(facts.masks_in_folder, "mask"));
    }
    words
}

/// "user ids", or just "ids".
pub fn ids(case: &Case) -> String {
    match case.role {
        Role::Row(Some(noun)) => format!("{noun} ids"),
        Role::Class => "labels".to_owned(),
        _ => "ids".to_owned(),
    }
}

fn stored_cause(cause: &stored::Cause, case: &Case) -> String {
    let Case { facts, observed, bound, .. } = case;
    let words = stored_wording::of(cause, observed).cause;

    match cause {
        stored::Cause::StrayFolder => format!("{words}: it is {}", quoted(facts.stray_class().unwrap_or_default())),
        stored::Cause::CountsFromOne => format!("the {} run from 1 to {bound}, so they count from 1", ids(case)),
        stored::Cause::Strays if !facts.has_true_total() => {
            "strays that belong to no class: the other labels fit".to_owned()
        }
        stored::Cause::HeadTooSmall if case.is_background_last() => format!(
            "the data needs {}, and the head has {} and the background",
            counted(observed.bound.needed.unsigned_abs(), "class"),
            observed.bound.size,
        ),
        stored::Cause::HeadTooSmall if observed.named > *bound && !observed.bound.is_default => {
            format!("the dataset has {} classes, and the head {bound}", observed.named)
        }
        stored::Cause::HeadTooSmall if !facts.whole && observed.named == 0 => {
            format!("the {} start at 0 and reach {} at least, so the size is too small", ids(case), case.highest())
        }
        stored::Cause::Scattered if !observed.is_mask() && observed.faulty.len() == 1 && observed.used.len() > 1 => {
            format!(
                "{} lies far from the other ids: it marks a missing label, or is a slip or a class with a sparse id",
                case.highest()
            )
        }
        _ => words,
    }
}

fn one_of(causes: &[stored::Cause], case: &Case) -> String {
    let ids = ids(case);
    let mut options = Vec::new();
    for cause in causes {
        options.push(match cause {
            stored::Cause::CountsFromOne => format!("the {ids} count from 1"),
            stored::Cause::Gaps => format!("the {ids} have gaps"),
            stored::Cause::HeadTooSmall => format!("there are more than {} distinct {ids}", case.bound),
            _ => "a few records are wrong".to_owned(),
        });
    }
    format!("the values seen so far fit several causes: {}", options.join(", or "))
}

fn not_ignored(case: &Case, value: f64) -> String {
    let meaning = if case.facts.source == Source::Padding {
        "is what batches are padded with"
    } else {
        "marks the places that have no label"
    };

    match case.facts.ignored {
        Some(ignored) => format!("{value} {meaning}, but the loss ignores {ignored}"),
        None => format!("{value} {meaning}, but this op ignores nothing"),
    }
}

fn ignored_as_input(value: f64) -> String {
    if value == USUAL_IGNORED as f64 {
        return format!("{value} marks a label for the loss to ignore, so labels are being fed to the model as input");
    }
    format!("{value} is no token: it marks padding or an unknown word, and has no row")
}

fn added_tokens(case: &Case) -> String {
    let tokens = case.facts.tokenizer.iter().flat_map(|tokenizer| &tokenizer.added);
    let described = tokens.map(|AddedToken { id, text, role }| {
        let kind = role.as_deref().unwrap_or("token").replace('_', " ");
        format!("{id} is the {kind} {}", quoted(text))
    });
    format!("{}, added to the tokenizer but not to the model", listed(described))
}

fn too_long(case: &Case) -> String {
    let (facts, bound) = (case.facts, case.bound);
    let Some(length) = facts.length else {
        let grown = if facts.is_generating { "the prompt and the generated tokens have" } else { "the sequence has" };
        return format!("{grown} outgrown the {bound} positions that the model has");
    };

    let fits = longest_input(case);
    let mut cause = format!("the input is {length} long, and the model has positions for {fits}");
    if fits < bound {
        cause += &format!(": it starts counting at {}, so its {bound} rows hold fewer", bound - fits);
    }
    cause
}

/// Some models start their positions after the padding id.
pub fn longest_input(case: &Case) -> i64 {
    let Some(length) = case.facts.length else { return case.bound };
    let offset = case.highest().saturating_add(1).saturating_sub(length);
    if (1..=2).contains(&offset) { case.bound - offset } else { case.bound }
}

fn computed(case: &Case) -> String {
    let origin = match case.facts.source {
        Source::Computed => "no field of the batch holds this value, so the code computed it",
        _ => "no stored data was found to hold this value, so the code seems to have computed it",
    };
    if case.is_all_negative() {
        return format!("{origin}, and went below 0");
    }
    format!("{origin}, for a size of at least {}", case.highest().saturating_add(1))
}

fn not_finite(onset: Option<&Onset>) -> String {
    let Some(Onset { origin, name, dtype, kind }) = onset else {
        return "a NaN or an infinity arose before this op; where could not be seen".to_owned();
    };

    match origin {
        Origin::Input => {
            format!("it began in the data: the model's input {name} ({dtype}) already holds NaN or infinity")
        }
        Origin::Weight => format!(
            "it began in the weights: {name} ({dtype}) holds NaN or infinity, so training diverged or the checkpoint is spoilt"
        ),
        Origin::Module => {
            format!(
                "it began in {name} ({kind}), the first module whose {dtype} output is not finite; inputs and weights are"
            )
        }
        Origin::Nowhere => {
            "it began after the model, whose weights, inputs and outputs are finite: in a division by 0, \
            a temperature near 0, or a softmax over a row that is masked whole"
                .to_owned()
        }
    }
}

fn spanned(subject: &str, case: &Case) -> String {
    let rounded = |number: f64| (number * 1e3).round() / 1e3;
    match case.facts.span {
        Some((least, most)) => format!("{subject}, from {} to {},", rounded(least), rounded(most)),
        None => subject.to_owned(),
    }
}
