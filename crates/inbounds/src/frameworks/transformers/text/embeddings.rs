//! The embedding tables that an input indexes, and those for token types and positions in particular.

use super::data::Data;
use crate::config::Node;
use crate::finding::Diagnosis;
use crate::frameworks::transformers::model::Model;
use crate::plan::{Advice, ClassCount, Field, Limit, Measure, Plan, Weights, crash};

/// Models whose positions start after the padding id.
const OFFSET_POSITIONS: [&str; 8] =
    ["roberta", "xlm-roberta", "xlm-roberta-xl", "camembert", "longformer", "mpnet", "data2vec-text", "layoutlmv3"];
const PLAIN_POSITIONS: [&str; 13] = [
    "bert",
    "distilbert",
    "albert",
    "electra",
    "layoutlm",
    "mobilebert",
    "ernie",
    "gpt2",
    "openai-gpt",
    "gpt_bigcode",
    "gpt_neo",
    "bart",
    "mbart",
];

/// The rows of a table. The weights have that many too, so editing the number would only stop them loading.
pub fn rows(config: &Node, key: &str) -> Option<ClassCount> {
    let count = ClassCount::of(key, config.given(key)?)?;
    Some(ClassCount::new(count.size, count.setting.read_only()))
}

pub fn limit(count: ClassCount, holder: String) -> Limit {
    Limit::new(count, holder, crash("training stops in the embedding with an index out of range"))
}

/// `modules` are the names that the table may have in a checkpoint.
pub fn weights(modules: &[&str], spare_rows: i64) -> Option<Weights> {
    Some(Weights { endings: modules.iter().map(|name| format!("{name}.weight")).collect(), spare_rows })
}

pub fn field(noun: &str, limit: Limit, diagnosis: Diagnosis, cause: &str, help: &str) -> Field {
    let (cause, help) = (Some(cause.to_owned()), Some(help.to_owned()));
    let advice = Advice { diagnosis: Some(diagnosis), cause, help, ..Advice::default() };
    Field { may_be_absent: true, advice, ..Field::of(noun, [limit]) }
}

pub fn add_token_types(config: &Node, data: &[Data], plan: &mut Plan) {
    // A size of 0 means that the model has no such table.
    let Some(count) = rows(config, "type_vocab_size").filter(|count| count.size > 0) else { return };

    let holder = format!("a token type table of size {}", count.size);
    let cause = "the data was encoded as pairs for a model with fewer segments";
    let help = "do not pass token_type_ids; if the script drops them, this is no fault";
    let mut field = field("token type", limit(count, holder), Diagnosis::TokenTypeId, cause, help);
    field.weights = weights(&["token_type_embeddings"], 0);

    add(field, data, "token_type_ids", &Measure::Values, plan);
}

pub fn add_positions(model: &Model, config: &Node, data: &[Data], plan: &mut Plan) {
    let padding = OFFSET_POSITIONS.contains(&model.kind()).then(|| config.int_at("pad_token_id").unwrap_or(1));
    let is_known = padding.is_some() || PLAIN_POSITIONS.contains(&model.kind());
    if !is_known || config.text_at("position_embedding_type").is_some_and(|kind| kind != "absolute") {
        return;
    }

    let Some(mut count) = rows(config, "max_position_embeddings").or_else(|| rows(config, "n_positions")) else {
        return;
    };
    let spare_rows = padding.map_or(0, |padding| padding.saturating_add(1));
    count.size = count.size.saturating_sub(spare_rows);

    let holder = format!("a position table for {} tokens", count.size);
    let cause = if padding.is_some() {
        "the row is too long: this model's positions start after its padding id, so the table holds fewer tokens than \
        it has rows"
    } else {
        "the row is too long"
    };
    let help = format!("truncate to {} tokens; if the script already does, this is no fault", count.size);
    let mut field = field("token position", limit(count, holder), Diagnosis::SequenceTooLong, cause, &help);
    field.weights = weights(&["position_embeddings", "wpe"], spare_rows);

    add(field, data, "input_ids", &Measure::LastPosition { padding }, plan);
}

/// Adds a field, with a source for each table that has the column.
fn add(field: Field, data: &[Data], column: &str, measure: &Measure, plan: &mut Plan) {
    let field = plan.add_field(field);
    for column in data.iter().filter_map(|data| data.column(column)) {
        plan.sources.push(column.source(field, measure.clone()));
    }
}
