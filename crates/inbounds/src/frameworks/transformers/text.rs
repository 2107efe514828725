//! Text models: labels, token ids, token types and sequence lengths.

use std::ops::ControlFlow;
use std::path::Path;

use super::Model;
use super::tokenizer::{Token, Tokenizer};
use crate::config::Node;
use crate::finding::{Finding, Place, Problem};
use crate::formats::cell::Cell;
use crate::formats::table::{self, Event};
use crate::plan::*;
use crate::rules::{invalid_label, label_out_of_range};
use crate::util::paths;
use crate::util::words::{counted, listed, quoted};

const IGNORED: i64 = -100;
const SUFFIXES: [&str; 5] = [".parquet", ".jsonl", ".json", ".csv", ".tsv"];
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
/// The official examples that renumber the labels, and those that resize the embedding.
const RENUMBERING: [&str; 3] = ["run_glue", "run_classification", "run_ner"];
const RESIZING: [&str; 4] = ["run_clm", "run_mlm", "run_summarization", "run_translation"];

/// What the first rows of a column hold. The first batch decides the loss in the same way.
#[derive(Default)]
struct Sample {
    ints: bool,
    floats: bool,
    text: bool,
    lists: bool,
}

struct Data<'a> {
    split: &'a str,
    files: Files,
    /// A file that stands for the rest.
    first: std::path::PathBuf,
    columns: Vec<String>,
}

impl<'a> Data<'a> {
    fn open(split: &'a str, path: &Path) -> Result<Self, Problem> {
        let walks = SUFFIXES.iter().filter(|_| path.is_dir()).map(|suffix| Walk::deep(path, &[suffix]));
        let shards = walks.filter_map(|walk| Some((path.join(walk.names().0.first()?), Files::Each(walk)))).next();
        let (first, files) = shards.unwrap_or_else(|| (path.to_owned(), Files::One(path.to_owned())));
        Ok(Self { split, files, columns: table::columns(&first)?, first })
    }

    fn column(&self, names: &[&str]) -> Option<&str> {
        names
            .iter()
            .find_map(|name| table::find(&self.columns, Some(name)))
            .map(|position| self.columns[position].as_str())
    }

    fn sample(&self, column: &str) -> Sample {
        let mut sample = Sample::default();
        // A file that cannot be read is reported by the scan.
        let _ = table::read(&self.first, Some(column), &mut |event| {
            let Event::Row(row) = event else { return ControlFlow::Continue(()) };
            sample.lists |= row.is_list;
            for (cell, _) in row.cells {
                sample.ints |= matches!(cell, Cell::Int(_));
                sample.floats |= matches!(cell, Cell::Float(_));
                sample.text |= matches!(cell, Cell::Text(_));
            }
            if row.number < 5_000 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        sample
    }

    fn source(&self, field: FieldId, column: &str, measure: Measure) -> Source {
        let is_csv = paths::extension(&self.first) == "csv";
        let format =
            Format::Table(Column { name: Some(column.to_owned()), measure, strict: is_csv, ..Column::default() });
        let unless =
            |what: &str| crash(format!("load_dataset fails or finds no such column, unless the script {what}"));
        Source::new(self.split, field, self.files.clone(), format)
            .with_loss()
            .on(&[Defect::OtherSeparator], unless("passes the separator"))
            .on(&[Defect::TitleRow], unless("skips those lines"))
            .on(&[Defect::NotUtf8], unless("passes the encoding"))
            .on(&[Defect::MalformedRow], crash("load_dataset stops with a parser error"))
            .on(
                &[Defect::EmptyLabel, Defect::TextLabel, Defect::QuotedLabel, Defect::BlankLine],
                crash("the collator raises a ValueError, unless the script maps or filters these rows"),
            )
            .on(
                &[Defect::FloatLabel, Defect::FractionalLabel],
                crash("floats are taken for multi-label targets, and the loss raises a ValueError about their shape"),
            )
    }
}

pub fn describe(model: &Model, plan: &mut Plan) {
    let opened = model.data.iter().map(|(split, path)| Data::open(split, path));
    let data: Vec<_> = opened
        .filter_map(|data| data.map_err(|problem| plan.faults.push(Finding::unreadable(&problem))).ok())
        .collect();
    let script = model.project.launch.script.as_deref().unwrap_or_default();
    let classifies = model.task().ends_with("Classification");
    let generates = ["ForCausalLM", "LMHeadModel", "ForConditionalGeneration", "ForMaskedLM"]
        .iter()
        .any(|task| model.task().ends_with(task));
    let given: Vec<_> = model.project.request.column.as_deref().into_iter().collect();
    let label_names = if given.is_empty() { &["label", "labels", "label_ids", "ner_tags"][..] } else { &given };
    let (token_labels, class_labels): (Vec<_>, Vec<_>) = data
        .iter()
        .filter_map(|data| Some((data, data.column(label_names)?)))
        .partition(|(data, column)| generates && data.sample(column).lists && model.project.given_count().is_none());
    if RENUMBERING.iter().any(|name| script.contains(name)) {
        plan.note(
            "this example script renumbers the labels and sizes the head itself, so only the tokens were checked",
        );
    } else if classifies
        || !class_labels.is_empty()
            && (!generates || model.task().ends_with("ForMaskedLM") || model.project.given_count().is_some())
    {
        labels(model, classifies, &class_labels, plan);
        for unlabelled in data.iter().filter(|data| data.column(label_names).is_none()) {
            let message = format!(
                "{} has no label column among {}",
                paths::shown(&unlabelled.first),
                listed(unlabelled.columns.iter().map(|name| quoted(name)))
            );
            plan.faults
                .push(Finding::unresolved(message, "name it with --column").at([Place::file(&unlabelled.first)]));
        }
    }
    let config =
        model.config.given("text_config").filter(|text| text.get("vocab_size").is_some()).unwrap_or(&model.config);
    tokens(model, config, &data, &token_labels, RESIZING.iter().any(|name| script.contains(name)), plan);
    other_tables(model, config, &data, plan);
}

fn labels(model: &Model, has_head: bool, labelled: &[(&Data, &str)], plan: &mut Plan) {
    let limit = |size, setting| {
        Limit::head(size, setting, crash("training stops in cross_entropy with \"Target is out of bounds\""))
            .ignoring(IGNORED)
    };
    let field = model.label_field(has_head, limit, plan);
    let (problem_type, per_token) =
        (model.config.text_at("problem_type"), model.task().ends_with("TokenClassification"));
    let regresses = !per_token
        && (problem_type == Some("regression")
            || (problem_type.is_none() && field.limits.first().is_some_and(|limit| limit.size == 1)));
    let outputs = field.limits.first().map(|limit| limit.size);
    let position = plan.add_field(field);
    for (data, column) in labelled {
        let sample = data.sample(column);
        let multi_label =
            problem_type == Some("multi_label_classification") || (has_head && !per_token && sample.lists);
        if (regresses || multi_label) && sample.ints && !sample.floats {
            let (message, help) = match regresses {
                true => (
                    "the model regresses, but the labels are integers",
                    "store them as floats, or give the head two labels or more",
                ),
                false => (
                    "multi-label targets are stored as integers",
                    "store them as floats, and set problem_type to multi_label_classification",
                ),
            };
            plan.faults.push(
                Finding::of(
                    &invalid_label::RULE,
                    message,
                    crash("the loss raises on the first batch, unless the script casts them"),
                )
                .at([Place::file(&data.first)])
                .help(help),
            );
        }
        if regresses || multi_label {
            plan.note("the labels are real-valued targets, not indices, so they were only checked to be numbers");
            plan.field_mut(position).is_class = false;
        }
        if !["label", "labels", "label_ids"].contains(column) && model.project.request.column.is_none() {
            plan.note(format!(
                "the collators take a column named label or labels, so the script must rename {}",
                quoted(column)
            ));
        }
        // A list of integers may be one of class ids, which the finding above covers.
        let width = outputs.filter(|_| multi_label && !regresses && sample.floats);
        let measure = if regresses || multi_label { Measure::Reals { width } } else { Measure::Values };
        let mismatch =
            crash("the loss raises a ValueError about the target's size, unless the script passes num_labels");
        plan.sources.push(data.source(position, column, measure).on(&[Defect::TargetWidth], mismatch));
    }
}

fn table_limit(config: &Node, key: &str, holder: impl Fn(i64) -> String, spare: i64) -> Option<Limit> {
    let node = config.given(key)?;
    let size = node.int()?.saturating_sub(spare);
    // The weights have this size too, so editing the number would only stop them loading.
    Some(Limit::new(
        size,
        holder(size),
        Setting { slot: None, ..Setting::of(key, node) },
        crash("training stops in the embedding with an index out of range"),
    ))
}

fn table_field(noun: &str, limit: Limit, weights: (&[&str], i64), cause: &str, help: &str) -> Field {
    let weights = Some(Weights {
        endings: weights.0.iter().map(|name| format!("{name}.weight")).collect(),
        spare_rows: weights.1,
    });
    Field {
        may_be_absent: true,
        weights,
        advice: Advice { cause: Some(cause.to_owned()), help: Some(help.to_owned()), ..Advice::default() },
        ..Field::of(noun, [limit])
    }
}

fn tokens(model: &Model, config: &Node, data: &[Data], token_labels: &[(&Data, &str)], resized: bool, plan: &mut Plan) {
    const RESIZE: &str =
        "call model.resize_token_embeddings(len(tokenizer)); if the script already does, this is no fault";
    let Some(limit) = table_limit(config, "vocab_size", |size| format!("an embedding with {size} rows"), 0) else {
        return plan.faults.extend(
            (!data.is_empty() && plan.sources.is_empty())
                .then(|| Finding::unresolved("the config has no vocab_size", "give it with --set vocab_size=N")),
        );
    };
    let tokenizer = Tokenizer::read(&model.folder).unwrap_or_else(|problem| {
        plan.faults.push(Finding::unreadable(&problem));
        None
    });
    if let Some(node) = config
        .given("pad_token_id")
        .filter(|node| node.int().is_some_and(|id| id >= limit.size) && model.kind() != "gpt2")
    {
        let finding = Finding::invalid(
            "pad_token_id is past vocab_size",
            crash("building the embedding stops with an AssertionError"),
        );
        plan.faults.push(
            finding.at(node.origin.place()).related(limit.setting.places()).help("set it to the tokenizer's pad id"),
        );
    }
    let past = tokenizer.as_ref().filter(|_| !resized).map(|tokenizer| tokenizer.past(limit.size)).unwrap_or_default();
    let about = |message: String, outcome, tokens: &[Token]| {
        let places = tokens.iter().take(crate::util::limits::LOCATIONS).filter_map(|token| token.origin.place());
        let finding = Finding::of(&label_out_of_range::RULE, message, outcome)
            .at(places)
            .related(limit.setting.places())
            .help(RESIZE);
        Finding { count: tokens.len() as u64, values: tokens.iter().map(|token| token.id).collect(), ..finding }
    };
    if let Some(pad) = tokenizer
        .as_ref()
        .and_then(Tokenizer::pad)
        .filter(|pad| !past.is_empty() && pad.id >= limit.size && !data.is_empty())
    {
        let message =
            format!("the pad token {} has id {}, which does not fit {}", quoted(&pad.text), pad.id, limit.holder);
        plan.faults.push(about(
            message,
            crash("training stops in the embedding at the first batch with unequal lengths"),
            std::slice::from_ref(pad),
        ));
    } else if !past.is_empty() {
        let message =
            format!("the tokenizer has {} past the end of {}", counted(past.len() as u64, "token"), limit.holder);
        plan.faults.push(about(message, harmless("any text that holds one stops training"), &past));
    }
    let cause = "the tokenizer is larger than the embedding: tokens were added, or it is another model's";
    let mut field = table_field(
        "token id",
        limit.clone(),
        (&["word_embeddings", "wte", "embed_tokens", "shared"], 0),
        cause,
        RESIZE,
    );
    field
        .advice
        .related
        .extend(past.first().and_then(|token| Some(token.origin.place()?.noted("the first token past the table"))));
    let position = plan.add_field(field.clone());
    let searched = Measure::Contains {
        tokens: past
            .iter()
            .filter(|token| !token.text.is_empty())
            .map(|token| (token.text.clone(), token.id))
            .collect(),
        any_case: tokenizer.as_ref().is_some_and(|tokenizer| tokenizer.lowercases),
    };
    for data in data {
        if let Some(column) = data.column(&["input_ids"]) {
            plan.sources.push(data.source(position, column, Measure::Values));
            continue;
        }
        plan.note(if tokenizer.is_some() {
            "raw text is not tokenised, so its length was not measured"
        } else {
            "no tokenizer was found in a form that is read, so raw text was not checked"
        });
        let texts = data.columns.iter().filter(|column| tokenizer.is_some() && data.sample(column).text);
        plan.sources.extend(texts.map(|column| data.source(position, column, searched.clone())));
    }
    if !token_labels.is_empty() {
        let position = plan.add_field(Field {
            noun: "target token id".to_owned(),
            limits: vec![limit.ignoring(IGNORED)],
            weights: None,
            ..field
        });
        plan.sources.extend(token_labels.iter().map(|(data, column)| data.source(position, column, Measure::Values)));
    }
}

fn other_tables(model: &Model, config: &Node, data: &[Data], plan: &mut Plan) {
    let mut add = |field: Field, column: &str, measure: Measure| {
        let position = plan.add_field(field);
        plan.sources.extend(
            data.iter().filter_map(|data| Some(data.source(position, data.column(&[column])?, measure.clone()))),
        );
    };
    if let Some(limit) = table_limit(config, "type_vocab_size", |size| format!("a token type table of size {size}"), 0)
        .filter(|limit| limit.size > 0)
    {
        let field = table_field(
            "token type",
            limit,
            (&["token_type_embeddings"], 0),
            "the data was encoded as pairs for a model with fewer segments",
            "do not pass token_type_ids; if the script drops them, this is no fault",
        );
        add(field, "token_type_ids", Measure::Values);
    }
    let padding = OFFSET_POSITIONS.contains(&model.kind()).then(|| config.int_at("pad_token_id").unwrap_or(1));
    let has_table = (padding.is_some() || PLAIN_POSITIONS.contains(&model.kind()))
        && config.text_at("position_embedding_type").is_none_or(|kind| kind == "absolute");
    let spare = padding.map_or(0, |padding| padding.saturating_add(1));
    let limit = ["max_position_embeddings", "n_positions"]
        .into_iter()
        .find_map(|key| table_limit(config, key, |size| format!("a position table for {size} tokens"), spare));
    if let Some(limit) = limit.filter(|_| has_table) {
        let cause = if padding.is_some() {
            "the row is too long: this model's positions start after its padding id, so the table holds fewer tokens than it has rows"
        } else {
            "the row is too long"
        };
        let help = format!("truncate to {} tokens; if the script already does, this is no fault", limit.size);
        add(
            table_field("token position", limit, (&["position_embeddings", "wpe"], spare), cause, &help),
            "input_ids",
            Measure::LastPosition { padding },
        );
    }
}
