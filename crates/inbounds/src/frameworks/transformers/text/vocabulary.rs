//! Token ids, in the data and in the tokenizer, against the word embedding.

use super::data::{Data, DataColumn};
use super::tokenizer::{Token, Tokenizer};
use super::{embeddings, runs_example};
use crate::config::Node;
use crate::finding::{Diagnosis, Finding};
use crate::frameworks::shared::DEFAULT_IGNORE_INDEX;
use crate::frameworks::transformers::model::Model;
use crate::plan::*;
use crate::rules::label_out_of_range;
use crate::util::limits;
use crate::util::words::{counted, quoted};

/// The official examples that resize the embedding to the tokenizer.
const RESIZING: [&str; 4] = ["run_clm", "run_mlm", "run_summarization", "run_translation"];
const CAUSE: &str = "the tokenizer is larger than the embedding: tokens were added, or it is another model's";
const RESIZE: &str = "call model.resize_token_embeddings(len(tokenizer)); if the script already does, this is no fault";

/// `targets` are the label columns that hold token ids.
pub fn describe(model: &Model, config: &Node, data: &[Data], targets: &[DataColumn], plan: &mut Plan) {
    let Some(count) = embeddings::rows(config, "vocab_size") else {
        if !data.is_empty() && plan.sources.is_empty() {
            plan.faults.push(Finding::unresolved("the config has no vocab_size", "give it with --set vocab_size=N"));
        }
        return;
    };
    let holder = format!("an embedding with {} rows", count.size);
    let limit = embeddings::limit(count, holder);

    let tokenizer = Tokenizer::read(&model.folder).unwrap_or_else(|problem| {
        plan.faults.push(Finding::unreadable(&problem));
        None
    });
    plan.faults.extend(pad_id_past_table(model, config, &limit));

    let mut past = Vec::new();
    if let Some(tokenizer) = &tokenizer
        && !runs_example(model, &RESIZING)
    {
        past = tokenizer.past(limit.size);
        plan.faults.extend(tokenizer_outgrows_table(tokenizer, &past, &limit, data));
    }

    let mut field = embeddings::field("token id", limit.clone(), Diagnosis::TokenIdBeyondVocab, CAUSE, RESIZE);
    if let Some(place) = past.first().and_then(|token| token.origin.place()) {
        field.advice.related.push(place.noted("the first token past the table"));
    }

    let weights = embeddings::weights(&["word_embeddings", "wte", "embed_tokens", "shared"], 0);
    let inputs = plan.add_field(Field { weights, ..field.clone() });
    for data in data {
        match data.column("input_ids") {
            Some(column) => plan.sources.push(column.source(inputs, Measure::Values)),
            None => search_raw_text(data, inputs, tokenizer.as_ref(), &past, plan),
        }
    }

    if !targets.is_empty() {
        let limits = vec![limit.ignoring(DEFAULT_IGNORE_INDEX)];
        let field = plan.add_field(Field { noun: "target token id".to_owned(), limits, ..field });
        plan.sources.extend(targets.iter().map(|column| column.source(field, Measure::Values)));
    }
}

/// Text is not tokenised, but it can be searched for the tokens that lie past the table.
fn search_raw_text(data: &Data, field: FieldId, tokenizer: Option<&Tokenizer>, past: &[Token], plan: &mut Plan) {
    let Some(tokenizer) = tokenizer else {
        plan.note("no tokenizer was found in a form that is read, so raw text was not checked");
        return;
    };
    plan.note("raw text is not tokenised, so its length was not measured");

    let visible = past.iter().filter(|token| !token.text.is_empty());
    let tokens = visible.map(|token| (token.text.clone(), token.id)).collect();
    let measure = Measure::Contains { tokens, any_case: tokenizer.lowercases };

    for name in &data.columns {
        let column = DataColumn { data, name };
        if column.sample().text {
            plan.sources.push(column.source(field, measure.clone()));
        }
    }
}

fn pad_id_past_table(model: &Model, config: &Node, table: &Limit) -> Option<Finding> {
    let pad = config.given("pad_token_id")?;
    // GPT-2 does not pass it to its embedding.
    if pad.int()? < table.size || model.kind() == "gpt2" {
        return None;
    }

    let outcome = crash("building the embedding stops with an AssertionError");
    let finding = Finding::invalid("pad_token_id is past vocab_size", outcome)
        .at(pad.origin.place())
        .related(table.setting.places())
        .help("set it to the tokenizer's pad id");
    Some(finding)
}

/// Only a warning, unless the pad token is among those past the table: padding is in no file, yet in most batches.
fn tokenizer_outgrows_table(tokenizer: &Tokenizer, past: &[Token], table: &Limit, data: &[Data]) -> Option<Finding> {
    if past.is_empty() {
        return None;
    }

    if let Some(pad) = tokenizer.pad()
        && pad.id >= table.size
        && !data.is_empty()
    {
        let message =
            format!("the pad token {} has id {}, which does not fit {}", quoted(&pad.text), pad.id, table.holder);
        let outcome = crash("training stops in the embedding at the first batch with unequal lengths");
        return Some(about_tokens(message, outcome, std::slice::from_ref(pad), table));
    }

    let message = format!("the tokenizer has {} past the end of {}", counted(past.len() as u64, "token"), table.holder);
    Some(about_tokens(message, harmless("any text that holds one stops training"), past, table))
}

fn about_tokens(message: String, outcome: Outcome, tokens: &[Token], table: &Limit) -> Finding {
    let finding = Finding::of(&label_out_of_range::RULE, message, outcome)
        .at(tokens.iter().take(limits::LOCATIONS).filter_map(|token| token.origin.place()))
        .related(table.setting.places())
        .help(RESIZE);

    Finding { count: tokens.len() as u64, values: tokens.iter().map(|token| token.id).collect(), ..finding }
}
