//! The library's own example scripts, which are told by their names.

use super::flags::Flags;
use crate::config::{Node, Origin, Value};
use crate::frameworks::transformers::job::*;
use crate::plan::{ClassCount, Layout, Plan};
use crate::project::Project;
use crate::util::paths;

type Describe = fn(&mut Example, &mut Job);

const EXAMPLES: [(&str, Describe); 11] = [
    ("run_glue", glue),
    ("run_classification", classification),
    ("run_ner", tagging),
    ("run_clm", causal),
    ("run_mlm", masked),
    ("run_summarization", summarisation),
    ("run_translation", translation),
    ("run_qa", answering),
    ("run_image_classification", image_classification),
    ("run_object_detection", detection),
    ("run_semantic_segmentation", semantic_segmentation),
];
/// The block or row that the language modelling examples fall back to.
const USUAL_BLOCK: i64 = 1024;

struct Example<'a> {
    flags: Flags<'a>,
    /// Its twin with a loop of its own names some flags differently.
    has_trainer: bool,
    /// What it gives to `load_dataset`.
    dataset: Option<Written>,
}

fn find(script: &str) -> Option<(Describe, bool)> {
    let stem = paths::stem(script.as_ref());
    let name = stem.strip_suffix("_no_trainer").unwrap_or(&stem);
    EXAMPLES.iter().find(|(known, _)| *known == name).map(|(_, describe)| (*describe, name == stem))
}

pub fn is_one(script: &str) -> bool {
    script.ends_with(".py") && find(script).is_some()
}

pub fn job(project: &Project, script: &str, plan: &mut Plan) -> Option<Job> {
    let (describe, has_trainer) = find(script)?;
    let flags = Flags(project);
    plan.assume(format!("{} is the library's own example", paths::name(script.as_ref())));

    let mut job =
        Job { handling: Handling::Known, keeps_saved_head: !flags.is_on("ignore_mismatched_sizes"), ..flags.job() };
    if ["max_train_samples", "max_eval_samples"].iter().any(|name| flags.node(name).is_some()) {
        job.selection = Selection::Some;
        plan.assume("the rows that the script leaves out make no difference");
    }
    let task = flags.written("task_name").filter(|_| job.data.is_empty());
    let mut example = Example { flags, has_trainer, dataset: flags.written("dataset_name").or(task) };

    describe(&mut example, &mut job);
    if let Some(name) = example.dataset {
        super::add_dataset(project, &name, &mut job, plan);
    }
    Some(job)
}

impl Example<'_> {
    fn length(&self, key: &str, default: i64, bound: fn(ClassCount) -> Length) -> Length {
        length(key, self.flags.node(key).as_ref(), default, bound)
    }

    fn padded(&self, length: Length, by_default: bool) -> Length {
        let is_padded = self.flags.switch("pad_to_max_length").unwrap_or(by_default && self.has_trainer);
        if is_padded { Length::Padded(Box::new(length)) } else { length }
    }

    fn sentence_length(&self) -> Length {
        let length = if self.has_trainer {
            self.length("max_seq_length", 128, Length::Clamped)
        } else {
            self.length("max_length", 128, cut)
        };
        self.padded(length, true)
    }

    fn column(&self, flag: &str, otherwise: Columns) -> Columns {
        self.flags.text(flag).map_or(otherwise, |name| Columns::Named(vec![name]))
    }
}

/// The labels are numbered afresh, and the head gets an output for each.
fn renumber(job: &mut Job, architecture: &str, name: Option<String>, from_train_only: bool, keeps_minus_one: bool) {
    let stored = LabelColumn { name, picks_loss: true, ..LabelColumn::default() };
    let origin = Origin::flag("the number of distinct labels");
    job.counted_head =
        Some(CountedHead { column: stored.clone(), count: Count::Distinct, from_train_only, plus: 0, origin });

    job.architecture = Some(architecture.to_owned());
    job.overrides.push(("problem_type".to_owned(), Node::new(Value::Null, Origin::Default)));
    job.labels = Labels::Converted(LabelColumn {
        conversions: vec![Conversion::Ranks { from_train_only, keeps_minus_one }],
        ..stored
    });
}

fn glue(example: &mut Example, job: &mut Job) {
    renumber(job, "ForSequenceClassification", Some("label".to_owned()), true, example.has_trainer);
    job.inputs = vec![Input::new(Columns::Sentences, example.sentence_length())];
}

fn classification(example: &mut Example, job: &mut Job) {
    let name = example.flags.text("label_column_name").unwrap_or("label".to_owned());
    renumber(job, "ForSequenceClassification", Some(name), false, true);

    let names = example.flags.text("text_column_names").unwrap_or("sentence".to_owned());
    let columns = Columns::Named(names.split(',').map(str::to_owned).collect());
    let layout = if names.contains(',') { Layout::Templated } else { Layout::Sequences };
    job.inputs = vec![Input { layout, ..Input::new(columns, example.sentence_length()) }];
}

fn tagging(example: &mut Example, job: &mut Job) {
    let by_task = example.flags.text("task_name").filter(|task| task != "ner").map(|task| format!("{task}_tags"));
    renumber(job, "ForTokenClassification", example.flags.text("label_column_name").or(by_task), true, false);

    let length = match example.flags.node("max_seq_length") {
        _ if !example.has_trainer => example.length("max_length", 128, cut),
        Some(node) => length("max_seq_length", Some(&node), 0, cut),
        None => Length::Cut(None),
    };
    let columns = example.column("text_column_name", Columns::NamedOr("tokens", 0));
    job.inputs = vec![Input { layout: Layout::Words, ..Input::new(columns, example.padded(length, false)) }];
}

fn language_model(job: &mut Job, architecture: &str, inputs: Vec<Input>) {
    job.architecture = Some(architecture.to_owned());
    (job.labels, job.resize, job.inputs) = (Labels::Unused, Resize::Grows, inputs);
}

fn causal(example: &mut Example, job: &mut Job) {
    // Without the flag, the block is never longer than the position table.
    let block = match example.flags.node("block_size") {
        Some(_) => example.length("block_size", USUAL_BLOCK, Length::Clamped),
        None => Length::Fitted,
    };
    language_model(job, "ForCausalLM", vec![Input::new(Columns::NamedOr("text", 0), Length::Blocks(Box::new(block)))]);
}

fn masked(example: &mut Example, job: &mut Job) {
    let row = example.length("max_seq_length", USUAL_BLOCK, Length::Clamped);
    let length =
        if example.flags.is_on("line_by_line") { example.padded(row, false) } else { Length::Blocks(Box::new(row)) };
    language_model(job, "ForMaskedLM", vec![Input::new(Columns::NamedOr("text", 0), length)]);
}

fn sequence_to_sequence(example: &Example, job: &mut Job, columns: [Columns; 2], source_length: Length) {
    let [source, target] = columns;
    let target_length = example.padded(example.length("max_target_length", 128, cut), false);

    let target = Input { is_target: true, ..Input::new(target, target_length) };
    language_model(job, "ForSeq2SeqLM", vec![Input::new(source, source_length), target]);
    job.generates = example.flags.is_on("predict_with_generate");
}

fn summarisation(example: &mut Example, job: &mut Job) {
    let columns = [
        example.column("text_column", Columns::NamedOr("", 0)),
        example.column("summary_column", Columns::NamedOr("", 1)),
    ];
    // It asks the model for a longer position table, which only some can give.
    sequence_to_sequence(example, job, columns, example.length("max_source_length", USUAL_BLOCK, Length::AtMost));
}

fn translation(example: &mut Example, job: &mut Job) {
    let length = example.padded(example.length("max_source_length", USUAL_BLOCK, cut), false);
    sequence_to_sequence(example, job, [Columns::Unknown, Columns::Unknown], length);
}

fn answering(example: &mut Example, job: &mut Job) {
    let length = example.padded(example.length("max_seq_length", 384, Length::Clamped), true);
    job.inputs = vec![Input::new(Columns::Named(vec!["question".to_owned(), "context".to_owned()]), length)];
    (job.architecture, job.labels) = (Some("ForQuestionAnswering".to_owned()), Labels::Unused);
}

/// These name their classes after the dataset, so the head that the model was saved with says nothing.
fn vision(job: &mut Job, architecture: &str, default_model: &str) {
    job.architecture = Some(architecture.to_owned());
    job.model.get_or_insert_with(|| Written::default_of(default_model));
    job.overrides.push(("id2label".to_owned(), Node::new(Value::Unknown, Origin::Default)));
}

fn image_classification(example: &mut Example, job: &mut Job) {
    vision(job, "ForImageClassification", "google/vit-base-patch16-224-in21k");
    let (column, origin) = (LabelColumn::default(), Origin::flag("the number of class folders"));
    job.counted_head = Some(CountedHead { column, count: Count::Declared, from_train_only: false, plus: 0, origin });

    // The twin's default dataset wins over its folders.
    if !example.has_trainer {
        example.dataset.get_or_insert_with(|| Written::default_of("cifar10"));
    }
    for (split, flag) in [("train", "train_dir"), ("val", "validation_dir")] {
        if let Some(folder) = example.flags.written(flag).filter(|_| example.dataset.is_none()) {
            job.data.push(DataPath::new(split, example.flags.0.path(&folder.text)));
        }
    }
}

/// Boxes and masks lie inside the dataset's rows, which are not read, so only `--data` leads to labels.
fn vision_in_rows(example: &mut Example, job: &mut Job, architecture: &str, default_model: &str) {
    vision(job, architecture, default_model);
    (example.dataset, job.handling) = (None, Handling::Unfollowed);
}

fn detection(example: &mut Example, job: &mut Job) {
    vision_in_rows(example, job, "ForObjectDetection", "facebook/detr-resnet-50");
}

fn semantic_segmentation(example: &mut Example, job: &mut Job) {
    vision_in_rows(example, job, "ForSemanticSegmentation", "nvidia/mit-b0");

    let reduces = ["do_reduce_labels", "reduce_labels"].iter().any(|flag| example.flags.is_on(flag));
    let reduces = Node::new(Value::Bool(reduces), Origin::flag("--do_reduce_labels"));
    job.overrides.push(("do_reduce_labels".to_owned(), reduces));
}
