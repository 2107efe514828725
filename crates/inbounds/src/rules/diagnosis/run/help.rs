//! The repair of a run's fault: code or a setting to change, in the user's own names.

use std::collections::BTreeSet;

use super::Case;
use super::cause::Cause;
use super::facts::{Origin, Setting};
use super::role::{POSITION_KEYS, Role};
use super::wording::{ids, longest_input};
use crate::rules::diagnosis::cause as stored;
use crate::rules::diagnosis::wording as stored_wording;
use crate::util::paths;
use crate::util::words::{listed, printable, quoted};

const RARITY: u64 = 3;

pub fn of(cause: &Cause, case: &Case) -> String {
    let Case { facts, bound, .. } = case;
    let (value, values) = (case.value.unwrap_or_default(), variable(case));
    let needed = case.observed.bound.needed;

    match cause {
        Cause::Stored(cause) => for_stored(cause, case),
        Cause::OneOf(causes) => to_decide(causes, case),
        Cause::RawIds => format!("{}; or {}", numbering(case), resizing(case, needed)),
        Cause::NotIgnored => match facts.ignored {
            Some(ignored) => format!("pass `ignore_index={value}` to the loss, or fill these places with {ignored}"),
            None => format!("leave those places out first: `keep = {values} != {value}`"),
        },
        Cause::WhiteAsClass => "if 255 is a slip or a void border, save it as a class's own value or have the loss \
            ignore it; raise the class count only if it is a class"
            .to_owned(),
        Cause::RareMaskValues => rare_mask_values(case),
        Cause::PaddingBeyondTable => format!("pad with an id under {bound}, or {}", resizing(case, needed)),
        Cause::IgnoredAsInput => {
            format!("keep {value} in the labels only: `{values} = {values}.masked_fill({values} < 0, pad_token_id)`")
        }
        Cause::UnknownCategory => {
            "correct these records, or give unknown values a row: add 1 to every code, and 1 to the table's size"
                .to_owned()
        }

        Cause::AddedTokens => format!("after adding tokens, call `{}`", resize_call(case)),
        Cause::LargerTokenizer => {
            format!("load the tokenizer that came with the model; if you added tokens, call `{}`", resize_call(case))
        }
        Cause::SpecialId => special_id(case),
        Cause::ForeignTokens if facts.config.is_empty() => {
            format!("encode with this model's own vocabulary, or {}", resizing(case, needed))
        }
        Cause::ForeignTokens => {
            format!(
                "make the ids with this model's own tokenizer, and keep them under `{}.config.vocab_size`",
                model(case)
            )
        }
        Cause::TooLong => shortening(case),
        Cause::TokenTypes => "do not pass `token_type_ids`: tokenise with `return_token_type_ids=False`".to_owned(),
        Cause::EdgeBeyondNodes => format!(
            "number each graph's nodes from 0, and keep their features in that order: \
            `nodes, {values} = {values}.unique(return_inverse=True)`"
        ),

        Cause::Coordinate => format!(
            "correct the sample's coordinates; for a point exactly on the edge, use `{values}.clamp(0, {})`",
            bound - 1
        ),
        Cause::Computed => {
            format!("correct the code that computes `{values}`, or the size of what it indexes, which is {bound}")
        }
        Cause::Unset => format!("fill `{values}` after it is made or moved, and check for NaN before any `.long()`"),

        Cause::NotFinite => for_not_finite(case),
        Cause::NothingToDraw => {
            "leave one choice open in every row; in place of `exp`, use `softmax`, or raise the temperature".to_owned()
        }
        Cause::Logits if case.bound == 1 => {
            "use `BCEWithLogitsLoss` or `binary_cross_entropy_with_logits`, or apply `sigmoid` first".to_owned()
        }
        Cause::Logits => "apply `softmax` or `sigmoid` first, or pass them to a distribution as `logits=`".to_owned(),
        Cause::TargetBeyondOne => format!(
            "store the targets as 0 and 1; if {value} is the positive class, use `({values} == {value}).float()`"
        ),
        Cause::Unexplained => {
            "print this op's arguments just before the line, and compare them with the message".to_owned()
        }
    }
}

/// What the user's code calls the bad values.
fn variable(case: &Case) -> String {
    let facts = case.facts;
    let is_name = |name: &&String| name.starts_with(|c: char| c.is_alphabetic());
    // The outermost frame is the user's own.
    let name = facts.index_names.last().or(Some(&facts.field)).filter(is_name);

    match (name, case.role) {
        (Some(name), _) => name.clone(),
        (None, Role::Class | Role::BinaryTarget) => "labels".to_owned(),
        (None, Role::Node) => "edge_index".to_owned(),
        (None, Role::Index | Role::Position) => "index".to_owned(),
        (None, _) => "ids".to_owned(),
    }
}

/// The stored column if there is one, which is where a numbering is best changed.
fn column(case: &Case) -> String {
    if case.facts.column.is_empty() { variable(case) } else { case.facts.column.clone() }
}

fn rare_mask_values(case: &Case) -> String {
    let surplus = case.facts.surplus_mask_values(case.bound);
    let values = listed(surplus.iter().map(|(value, ..)| value));
    let names: BTreeSet<_> = surplus.iter().flat_map(|(.., names)| names).map(|name| printable(name)).collect();
    let is_all = surplus.iter().all(|(_, masks, names)| *masks == names.len() as u64);

    format!(
        "replace {values} with a class's own value in {}{}; other masks fail only through these. For a further class, {}",
        listed(names),
        if is_all { "" } else { ", among others" },
        resizing(case, case.facts.folder_values.len() as i64),
    )
}

fn for_stored(cause: &stored::Cause, case: &Case) -> String {
    let Case { facts, observed, bound, .. } = case;
    let (needed, column) = (observed.bound.needed, column(case));

    match cause {
        stored::Cause::CountsFromOne => {
            format!("subtract 1 as the data is loaded, `{column} - 1`, in every split; or {}", resizing(case, needed))
        }
        stored::Cause::HeadTooSmall if are_rare(case) => {
            format!("{}; or, if these few are slips, correct them", resizing(case, needed))
        }
        stored::Cause::HeadTooSmall | stored::Cause::BackgroundNotCounted => resizing(case, needed),
        stored::Cause::Gaps => numbering(case),
        stored::Cause::Scattered if observed.is_mask() => format!(
            "map each value to a class under {bound} or to the ignored one, resize masks with `NEAREST`, and save them as PNG"
        ),
        stored::Cause::Scattered => {
            format!("if the values are classes, {}; if not, remove their records", numbering(case))
        }
        stored::Cause::WhitePixels => format!(
            "if 255 is a class, store it under its index, as in `{column}[{column} == 255] = 1`; \
            if it is a void, pass `ignore_index=255` to the loss"
        ),
        stored::Cause::StrayFolder => {
            format!(
                "delete the folder {}; do not raise the class count",
                quoted(facts.stray_class().unwrap_or_default())
            )
        }
        _ => stored_wording::of(cause, observed).help.unwrap_or_else(|| "correct these records".to_owned()),
    }
}

/// Whether values that no name accounts for are far less common than the average class.
fn are_rare(case: &Case) -> bool {
    let Case { observed, bound, .. } = case;
    let usual = observed.total / observed.used.len().max(1) as u64;
    case.role == Role::Class && observed.named <= *bound && observed.faulty_count.saturating_mul(RARITY) <= usual
}

fn to_decide(causes: &[stored::Cause], case: &Case) -> String {
    let mut help =
        format!("print the least, the greatest and the number of distinct {} in the whole dataset", ids(case));

    for cause in causes {
        help += &match cause {
            stored::Cause::CountsFromOne => {
                format!("\n    if they run from 1 to {}, use `{} - 1`", case.bound, column(case))
            }
            stored::Cause::Gaps => format!("\n    if they have gaps, {}", numbering(case)),
            stored::Cause::HeadTooSmall => {
                format!("\n    if they fill their range, {}", resizing(case, case.observed.bound.needed))
            }
            _ => "\n    if only a few do not fit, correct or remove those records".to_owned(),
        };
    }

    if case.role != Role::Class {
        help += "\n    if the table was sized on other data, such as the training split or a checkpoint's, encode with that data's ids";
    }
    help
}

fn numbering(case: &Case) -> String {
    let column = &case.facts.column;
    // Pasted where a batch's tensor is used, the code would give each batch a numbering of its own.
    if column.is_empty() {
        return "number them from 0 in the stored data, with one table for all splits, such as `numpy.unique` gives"
            .to_owned();
    }
    format!("number them from 0 before the data is split: `_, {column} = numpy.unique({column}, return_inverse=True)`")
}

/// How to give the head or the table another size.
fn resizing(case: &Case, needed: i64) -> String {
    let facts = case.facts;
    let is_known = facts.whole || case.observed.named >= needed;
    let size = if is_known { needed.to_string() } else { format!("at least {needed}") };

    if case.is_background_last() {
        let classes = case.observed.bound.size;
        return format!("raise the class count from {classes} to {size}; the background takes one more output");
    }

    let Some(setting) = &facts.setting else {
        return match case.role {
            Role::Class if facts.config.contains_key("num_labels") => {
                format!("load the model with `num_labels` {size}")
            }
            Role::Class => format!("give the head {size} outputs"),
            _ => format!("give the table {size} rows"),
        };
    };

    let at = position(setting);
    match (&setting.flag, &setting.expression) {
        (Some(flag), _) if is_known && flag.ends_with('=') => format!("pass `{flag}{needed}`"),
        (Some(flag), _) if is_known => format!("pass `{flag} {needed}`"),
        (Some(flag), _) => format!("pass {size} for `{flag}`"),
        (None, Some(expression)) if expression.parse::<i64>().is_ok() => format!("change {expression} to {size}{at}"),
        (None, Some(expression)) => format!("make `{expression}` {size}{at}"),
        (None, None) if facts.config_key(&["num_labels"], case.bound).is_some() => {
            format!("pass {size} as `num_labels`{at}")
        }
        (None, None) => format!("make the size {size}{at}"),
    }
}

fn position(setting: &Setting) -> String {
    let line = setting.defined.as_ref().unwrap_or(&setting.place);
    match (&line.path, line.line) {
        (Some(path), Some(line)) => format!(" at {}:{line}", paths::shown(path.as_ref())),
        _ => String::new(),
    }
}

fn model<'a>(case: &Case<'a>) -> &'a str {
    case.facts.model.as_deref().unwrap_or("model")
}

fn resize_call(case: &Case) -> String {
    let tokenizer = case.facts.tokenizer.as_ref().map_or("tokenizer", |tokenizer| &tokenizer.variable);
    if case.facts.config.is_empty() {
        return format!("nn.Embedding(len({tokenizer}), ...)");
    }
    format!("{}.resize_token_embeddings(len({tokenizer}))", model(case))
}

fn special_id(case: &Case) -> String {
    let (key, model) = (&case.facts.special_keys[0], model(case));
    let setting = if key.contains('.') { format!("{model}.{key}") } else { key.clone() };

    let needed = case.highest().saturating_add(1);
    format!("set `{setting}` to an id under {}, or call `{model}.resize_token_embeddings({needed})`", case.bound)
}

fn shortening(case: &Case) -> String {
    let (facts, fits) = (case.facts, longest_input(case));
    if facts.is_generating && facts.length.is_none() {
        return format!("pass `max_length={fits}` to `generate` in place of `max_new_tokens`, or shorten the prompt");
    }

    // A pretrained table cannot be made longer by a setting.
    let is_pretrained = POSITION_KEYS.iter().any(|key| facts.config.contains_key(*key));
    if is_pretrained || facts.tokenizer.is_some() {
        return format!("tokenise with `truncation=True, max_length={fits}`, or split long inputs");
    }
    format!("cut or split inputs at {fits}, or {}", resizing(case, case.highest().saturating_add(1)))
}

fn for_not_finite(case: &Case) -> String {
    let Some(onset) = &case.facts.onset else {
        return "check the inputs and each layer's output with `torch.isfinite`; if they are float16, try bfloat16"
            .to_owned();
    };

    let name = &onset.name;
    match onset.origin {
        Origin::Input => {
            "fill or drop the missing values as the data is loaded, and look for a division by 0 there".to_owned()
        }
        Origin::Weight => {
            "lower the learning rate, or clip gradients with `clip_grad_norm_`, and resume from a sound checkpoint"
                .to_owned()
        }
        Origin::Module if onset.dtype == "float16" => {
            format!("float16 ends at 65504: use bfloat16, or run `{name}` in float32")
        }
        Origin::Module => {
            format!("in `{name}`, look for a division by 0, a `log` or `sqrt` of 0 or less, or huge inputs")
        }
        Origin::Nowhere => {
            "keep the temperature and every divisor above 0, and leave one choice open in each row".to_owned()
        }
    }
}
