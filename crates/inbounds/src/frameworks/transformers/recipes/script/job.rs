//! Turns one start of training into a job.

use std::sync::Arc;

use super::flow::{Aspect, Flow, Kind, Rows};
use super::follower::Follower;
use super::tables;
use super::training::{Found, Training, class_of};
use crate::config::python::assignments;
use crate::config::{Call, Node, Value};
use crate::finding::Finding;
use crate::frameworks::transformers::job::*;
use crate::frameworks::transformers::model::NUM_LABELS;
use crate::frameworks::transformers::recipes::flags::Flags;
use crate::project::hub::Copy;

/// The arguments of `from_pretrained` that go into the config and matter here.
const CONFIGURING: [&str; 7] =
    [NUM_LABELS, "id2label", "problem_type", "pad_token_id", "vocab_size", "max_position_embeddings", "n_positions"];
const LABELS: [&str; 3] = ["labels", "label", "label_ids"];
const CROSS_ENTROPY: [&str; 4] = ["CrossEntropyLoss", "NLLLoss", "cross_entropy", "nll_loss"];

impl Found {
    pub fn add_files(&mut self, rows: &Rows, split: &'static str) {
        for file in &rows.files {
            if split != "train" {
                self.job.evaluated.extend(file.split.clone());
            }
            match &file.path {
                Some(path) if self.job.data.iter().all(|known| known.path != *path) => {
                    self.job.data.push(DataPath::new(split, path.clone()));
                }
                None if self.absent.iter().all(|known| known.name.text != file.name.text) => {
                    self.absent.push(file.clone())
                }
                _ => {}
            }
        }
    }
}

impl Follower<'_> {
    pub fn job(&mut self, training: &Training) -> Found {
        let mut found = Found::new(Flags(self.project).job(), training);
        self.add_model(&training.model, &mut found.job);
        self.add_data(training, &mut found);
        self.add_labels(training, &mut found);
        self.add_inputs(training, &mut found);
        self.add_tokens(training, &mut found);
        found
    }

    fn add_model(&self, model: &Arc<Call>, job: &mut Job) {
        let name = model
            .args
            .first()
            .or(["pretrained_model_name_or_path", "model_name", "model"].iter().find_map(|key| model.kwargs.get(*key)));
        job.writes = self.script.writes_before(model).to_vec();
        job.model = name.and_then(Written::of).or(job.model.take());
        let text = |keyword: &str| Some(model.kwargs.get(keyword)?.text()?.to_owned());
        job.copy = Copy { revision: text("revision"), cache: text("cache_dir") };

        let class = class_of(model);
        let is_causal =
            model.short_name() != "from_pretrained" || class.ends_with("LMHead") || class == "FastLanguageModel";
        job.architecture = Some(if is_causal { "ForCausalLM" } else { class }.to_owned());
        job.keeps_saved_head = model.keyword("ignore_mismatched_sizes").is_none_or(|node| node.truth() == Some(false));

        if let Some(config) = model.kwargs.get("config").filter(|config| config.truth() != Some(false)) {
            let Some(config) = config.call() else { return self.configure(NUM_LABELS, &Node::default(), job) };
            job.config = config.args.first().and_then(Written::of);
            config.kwargs.iter().for_each(|(key, value)| self.configure(key, value, job));
            assignments(self.script.before(model), config).for_each(|(key, value)| self.configure(key, value, job));
        }
        if model.open && !model.kwargs.contains_key(NUM_LABELS) {
            self.configure(NUM_LABELS, &Node::new(Value::Unknown, model.origin.clone()), job);
        }
        model.kwargs.iter().for_each(|(key, value)| self.configure(key, value, job));

        if let Some(outputs) = &self.progress.new_head {
            self.build_head(outputs, job);
        }
        let reduces = self.script.calls().find_map(|call| call.kwargs.get("do_reduce_labels"));
        job.overrides.extend(reduces.map(|node| ("do_reduce_labels".to_owned(), node.clone())));
    }

    fn configure(&self, key: &str, value: &Node, job: &mut Job) {
        if !CONFIGURING.contains(&key) || (value.is_unknown() && ![NUM_LABELS, "id2label"].contains(&key)) {
            return;
        }

        let is_counted = job.overrides.iter().any(|(known, _)| known == NUM_LABELS);
        if key == NUM_LABELS || (key == "id2label" && !is_counted) {
            job.counted_head = match self.flow(value).kind {
                Kind::Classes(Aspect::Size | Aspect::Numbering, counted) => {
                    Some(CountedHead { origin: value.origin.clone(), ..counted })
                }
                _ => None,
            };
        }
        job.overrides.push((key.to_owned(), value.clone()));
    }

    fn build_head(&self, outputs: &Node, job: &mut Job) {
        self.configure(NUM_LABELS, outputs, job);
        job.keeps_saved_head = false;
        if !job.architecture.as_ref().is_some_and(|class| class.ends_with("Classification")) {
            job.architecture = Some("ForSequenceClassification".to_owned());
        }
    }

    fn add_data(&self, training: &Training, found: &mut Found) {
        let mut rows = training.train.rows.clone();
        rows.join(&training.loss.as_ref().map(|loss| loss.labels.rows.clone()).unwrap_or_default());

        let is_followed =
            matches!(training.train.kind, Kind::Table(_) | Kind::Tuple(_) | Kind::Tokens(_)) && !rows.files.is_empty();
        found.job.handling = match &training.trainer {
            _ if is_followed && rows.files.iter().any(|file| file.has_own_options) => Handling::OwnOptions,
            _ if is_followed => Handling::Known,
            // Nothing at all is seen to happen to the data.
            None if !self.script.calls().any(|call| call.trains()) && self.progress.tables.files.is_empty() => {
                Handling::Assumed
            }
            _ => Handling::Unfollowed,
        };

        // What the launch line names is read only where the script leads to nothing.
        if rows.files.is_empty() && found.job.data.is_empty() {
            rows = self.progress.tables.clone();
            rows.files.truncate(1);
        }
        if rows.files.iter().any(|file| file.path.is_some()) {
            found.job.data.clear();
        }
        found.job.is_headerless = rows.is_headerless;
        found.add_files(&rows, "train");
        found.add_files(&training.evaluation.rows, "val");
    }

    fn add_labels(&self, training: &Training, found: &mut Found) {
        let job = &mut found.job;
        let function = training.loss.as_ref().and_then(|loss| loss.function.as_ref());
        let outputs = training.loss.as_ref().and_then(|loss| loss.outputs.as_ref());
        let class = job.architecture.clone().unwrap_or_default();

        let has_own_head = !class.contains("For") && !class.contains("LMHead") && !class.ends_with("MTModel");
        let classifies = class.ends_with("Classification") || has_own_head;
        if !classifies {
            job.labels = if class.ends_with("Choice") {
                Labels::Computed(training.model.origin.clone())
            } else {
                Labels::Stored
            };
            return;
        }

        let is_other_loss = function.is_some_and(|function| !CROSS_ENTROPY.contains(&function.short_name()));
        if is_other_loss || (has_own_head && outputs.is_none()) {
            job.labels = Labels::Computed(function.unwrap_or(&training.model).origin.clone());
            return;
        }
        if let Some(outputs) = outputs {
            self.build_head(outputs, job);
        }
        if training.trainer.as_ref().is_some_and(|trainer| trainer.name.starts_with("local.")) {
            found.assumes.push("your trainer's loss takes the labels as the model's own does");
        }

        let labels = training.loss.as_ref().map_or_else(|| labels_in(&training.train), |loss| loss.labels.clone());
        let place = training.trainer.as_ref().unwrap_or(&training.model).origin.clone();
        job.labels = match &labels.kind {
            Kind::Column(column) => Labels::Converted(label_column(column, &labels.rows, training, function)),
            Kind::Constants(values)
                if labels.rows.tested.is_empty() || values.iter().all(|value| value.int() >= Some(0)) =>
            {
                Labels::Constants(values.clone())
            }
            Kind::Other if replaces_labels(&training.train) => Labels::Computed(place),
            Kind::Other if job.handling != Handling::Assumed => {
                job.handling = Handling::Unfollowed;
                Labels::Stored
            }
            Kind::Other => Labels::Stored,
            _ => Labels::Computed(place),
        };
    }

    fn add_tokens(&self, training: &Training, found: &mut Found) {
        let (job, vocabulary) = (&mut found.job, &self.vocabulary);
        job.tokenizer = vocabulary.name.clone().or(job.tokenizer.take());
        job.added.clone_from(&vocabulary.added);
        job.always_used.clone_from(&vocabulary.always_used);
        (job.pad, job.resize, job.model_max_length) =
            (vocabulary.pad.clone(), vocabulary.resize.clone(), vocabulary.max_length.clone());

        let is_alone = training.setting("per_device_train_batch_size").and_then(Node::int) == Some(1);
        let packs = training.setting("packing").and_then(Node::truth) == Some(true);
        if (is_alone || packs) && !vocabulary.pads {
            job.pad = Pad::Harmless;
        }

        if let Some(origin) = &vocabulary.unknown_tokens {
            let message = "tokens that are not known without running the code are added, and no resize follows";
            let help = "call model.resize_token_embeddings(len(tokenizer))";
            found.doubts.push(Finding::unresolved(message, help).at(origin.place()));
        }
    }
}

/// The labels among what a batch holds.
fn labels_in(batch: &Flow) -> Flow {
    let Kind::Table(table) = &batch.kind else { return batch.with(Kind::Other) };

    match LABELS.iter().find(|name| table.own.contains_key(**name)) {
        Some(name) => tables::column(batch, name),
        None if table.has_stored => batch.with(Kind::Column(LabelColumn::default())),
        None => batch.with(Kind::Other),
    }
}

/// Whether a table from a file has been given labels of the script's own.
fn replaces_labels(rows: &Flow) -> bool {
    let Kind::Table(table) = &rows.kind else { return false };
    table.has_stored && LABELS.iter().any(|name| table.own.contains_key(*name))
}

fn label_column(column: &LabelColumn, rows: &Rows, training: &Training, loss: Option<&Arc<Call>>) -> LabelColumn {
    let mut column = column.clone();
    // Only evaluation can meet a label that an encoder was not fitted on.
    if let Kind::Column(evaluated) = labels_in(&training.evaluation).kind
        && evaluated.name == column.name
        && evaluated.conversions.len() == column.conversions.len()
    {
        column.conversions = evaluated.conversions;
    }

    let is_tested =
        column.name.as_deref().map_or(LABELS.iter().any(|name| rows.is_tested(name)), |name| rows.is_tested(name));
    column.selection = match is_tested {
        true => Selection::ByValue,
        false if rows.is_sampled || !rows.tested.is_empty() => Selection::Some,
        false => Selection::All,
    };
    column.drops_empty = rows.drops_empty;

    // pandas makes a label that a mapping lacks empty, and the script may then drop it.
    for conversion in &mut column.conversions {
        if let Conversion::Mapping { missing: missing @ Missing::Raises, .. } = conversion
            && (is_tested || rows.drops_empty)
        {
            *missing = Missing::Undecided;
        }
    }

    column.ignored = loss.and_then(|loss| loss.kwargs.get("ignore_index")?.int());
    column
}
