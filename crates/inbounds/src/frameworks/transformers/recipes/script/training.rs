//! Finds where a script trains, and with which model and batches.

use std::sync::Arc;

use super::flow::{File, Flow, Kind, Role, Rows};
use super::follower::{Follower, Step};
use crate::config::python::trace::EACH;
use crate::config::{Call, Node};
use crate::finding::Finding;
use crate::frameworks::transformers::job::Job;

const WRAPPERS: [&str; 2] = ["PeftModel", "Processor"];
const HEADS: [&str; 3] = ["classifier", "score", "classifier.out_proj"];
const DATA_ARGUMENTS: [(usize, &str); 3] = [(2, "data_collator"), (3, "train_dataset"), (4, "eval_dataset")];

/// One start of training.
#[derive(Clone)]
pub struct Training {
    pub model: Arc<Call>,
    /// `None` for a loop of the script's own.
    pub trainer: Option<Arc<Call>>,
    pub train: Flow,
    pub evaluation: Flow,
    pub loss: Option<Loss>,
}

/// The labels as a loop of the script's own hands them on.
#[derive(Clone)]
pub struct Loss {
    pub labels: Flow,
    /// The loss function, unless it is the model's.
    pub function: Option<Arc<Call>>,
    /// The outputs of a head that the script has built itself.
    pub outputs: Option<Node>,
}

/// A job, and what is left to say about it.
pub struct Found {
    pub job: Job,
    pub absent: Vec<File>,
    pub doubts: Vec<Finding>,
    pub assumes: Vec<&'static str>,
    training: Training,
}

#[derive(Default)]
pub struct Progress {
    pub found: Vec<Found>,
    model: Option<Arc<Call>>,
    trainer: Option<Arc<Call>>,
    batch: Flow,
    loss: Option<Loss>,
    /// A layer that has taken the place of the model's own head.
    pub new_head: Option<Node>,
    /// Every table that was read.
    pub tables: Rows,
}

impl Training {
    pub fn setting(&self, keyword: &str) -> Option<&Node> {
        setting(self.trainer.as_ref()?, keyword)
    }

    /// Epochs and sweeps build the same model again, and give it nothing new.
    fn repeats(&self, earlier: &Self) -> bool {
        let is_known = |file: &File| earlier.train.rows.files.iter().any(|known| known.name.text == file.name.text);
        let has_same_data = match (&self.trainer, &earlier.trainer) {
            (Some(this), Some(that)) => DATA_ARGUMENTS
                .iter()
                .all(|(position, keyword)| Node::are_alike(this.arg(*position, keyword), that.arg(*position, keyword))),
            _ => self.train.rows.files.iter().all(is_known),
        };

        has_same_data && self.model.origin == earlier.model.origin && self.model.is_alike(&earlier.model)
    }
}

impl Found {
    pub fn new(job: Job, training: &Training) -> Self {
        Self { job, absent: Vec::new(), doubts: Vec::new(), assumes: Vec::new(), training: training.clone() }
    }
}

impl Progress {
    pub fn see(&mut self, flow: &Flow) {
        if matches!(&flow.kind, Kind::Table(table) if table.has_stored) {
            self.tables.join(&flow.rows);
        }
        if let Some(model) = flow.items().first().unwrap_or(flow).object(Role::Model) {
            self.model = Some(model.clone());
        }
    }

    pub fn replace_layer(&mut self, path: &str, layer: &Flow) {
        if HEADS.contains(&path) {
            self.new_head =
                Some(if let Kind::Scores(outputs) = &layer.kind { outputs.clone() } else { Node::default() });
        }
    }
}

/// The class in `Class.from_pretrained`.
pub fn class_of(call: &Call) -> &str {
    call.name.rsplit('.').nth(1).unwrap_or_default()
}

/// An argument of the trainer, or of the settings that it was given.
pub fn setting<'a>(trainer: &'a Call, keyword: &str) -> Option<&'a Node> {
    trainer.kwargs.get(keyword).or_else(|| trainer.arg(1, "args")?.call()?.kwargs.get(keyword))
}

fn is_model(call: &Call) -> bool {
    let class = class_of(call);
    let is_torch = !class.starts_with("TF") && !class.starts_with("Flax") && !call.name.starts_with("local.");
    let is_other =
        WRAPPERS.iter().chain(&["Config", "Tokenizer", "FastLanguageModel"]).any(|word| class.contains(word));
    is_torch && !is_other && (class.contains("For") || class.contains("Model"))
}

impl Follower<'_> {
    pub fn training(&mut self, step: &Step) -> Option<Flow> {
        let call = step.call;
        let object = |role| Some(Kind::Object(role, call.clone()).into());

        match step.name {
            "from_pretrained" if is_model(call) => {
                self.progress.new_head = None;
                object(Role::Model)
            }
            "from_pretrained" if class_of(call) == "PeftModel" => Some(step.arg(0, "model")),
            "Linear" => Some(Kind::Scores(call.arg(1, "out_features")?.clone()).into()),
            "Sequential" => step.args.iter().rfind(|layer| matches!(layer.kind, Kind::Scores(_))).cloned(),
            "softmax" | "log_softmax" if call.receiver.is_none() => step.args.first().cloned(),
            "DataLoader" => Some(batched(step)),
            EACH if step.args[0].rows.is_batched => {
                // `enumerate` has put a count before each batch.
                let batch = step.args[0].items().last().filter(|inner| inner.rows.is_batched);
                self.progress.batch = batch.unwrap_or(&step.args[0]).clone();
                None
            }
            "train" if step.owner.object(Role::Trainer).is_some() => {
                self.with_trainer(step.owner.object(Role::Trainer)?);
                None
            }
            "backward" => {
                self.with_loop();
                None
            }
            _ if call.receiver.is_none() && self.is_trainer(call) => {
                self.progress.trainer = Some(call.clone());
                object(Role::Trainer)
            }
            name if call.receiver.is_none() && name.ends_with("Loss") => object(Role::Loss),
            _ => self.forward(step),
        }
    }

    fn is_trainer(&self, call: &Call) -> bool {
        match self.script.class_of(call) {
            Some(class) => class.bases.iter().any(|base| base.ends_with("Trainer")),
            None => call.name.ends_with("Trainer") && !call.name.contains("lightning"),
        }
    }

    /// A call of the model or of a loss, either of which may be given the labels.
    fn forward(&mut self, step: &Step) -> Option<Flow> {
        let function = match step.name {
            "" => step.owner.object(Role::Loss),
            "cross_entropy" | "nll_loss" => Some(step.call),
            _ => return None,
        };

        let scores = step.arg(0, "input");
        let loss = match function {
            Some(function) => {
                let outputs = if let Kind::Scores(outputs) = scores.kind { Some(outputs) } else { None };
                Loss { labels: step.arg(1, "target"), function: Some(function.clone()), outputs }
            }
            None if step.keywords.contains_key("labels") => {
                Loss { labels: step.keyword("labels"), function: None, outputs: None }
            }
            // Dropout and activations keep the number of outputs.
            None => return [step.owner.clone(), scores].into_iter().find(|flow| matches!(flow.kind, Kind::Scores(_))),
        };

        // After the training loop, a loss is that of evaluation.
        if let Some(found) =
            self.progress.found.last_mut().filter(|found| {
                self.progress.model.as_ref().is_some_and(|model| Arc::ptr_eq(model, &found.training.model))
            })
        {
            found.add_files(&loss.labels.rows, "val");
        }
        self.progress.loss = Some(loss);
        Some(Flow::default())
    }

    fn with_trainer(&mut self, trainer: &Arc<Call>) {
        let given = |position: usize, keyword: &str| {
            trainer.arg(position, keyword).map(|node| self.flow(node)).unwrap_or_default()
        };
        let named = trainer.arg(0, "model").is_some_and(|model| model.text().is_some()).then_some(trainer);
        let model = [given(0, "model"), given(usize::MAX, "model_init")]
            .iter()
            .find_map(|flow| flow.object(Role::Model).cloned());
        let Some(model) = model.or(named.cloned()).or(self.progress.model.clone()) else { return };

        let mut train = given(3, "train_dataset");
        // A collator of the script's own has been read as a function of the rows.
        let collated = given(2, "data_collator");
        if !collated.rows.files.is_empty() {
            train = collated;
        }
        let evaluation = if self.evaluates(trainer) { given(4, "eval_dataset") } else { Flow::default() };
        self.start(Training { model, trainer: Some(trainer.clone()), train, evaluation, loss: None });
    }

    fn evaluates(&self, trainer: &Arc<Call>) -> bool {
        let is_scheduled = |key: &str| setting(trainer, key).is_some_and(|strategy| strategy.text() != Some("no"));
        let is_asked = self.script.calls().any(|call| call.is_method_of(trainer) && call.name == "evaluate");
        is_asked || is_scheduled("eval_strategy") || is_scheduled("evaluation_strategy")
    }

    fn with_loop(&mut self) {
        let Some(model) = self.progress.model.clone() else { return };
        let (train, loss) = (self.progress.batch.clone(), self.progress.loss.take());
        self.start(Training { model, trainer: None, train, evaluation: Flow::default(), loss });
    }

    fn start(&mut self, training: Training) {
        if !self.progress.found.iter().any(|found| training.repeats(&found.training)) {
            let found = self.job(&training);
            self.progress.found.push(found);
        }
    }

    /// A script that is not seen to start training is taken as it stands at its end.
    pub fn finish(&mut self) {
        match self.progress.trainer.clone() {
            _ if !self.progress.found.is_empty() => {}
            Some(trainer) => self.with_trainer(&trainer),
            None => self.with_loop(),
        }
    }
}

fn batched(step: &Step) -> Flow {
    let collated = step.keyword("collate_fn");
    let mut flow = if collated.rows.files.is_empty() { step.arg(0, "dataset") } else { collated };
    flow.rows.is_batched = true;
    flow
}
