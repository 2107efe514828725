//! Tables as `load_dataset` and the collators read them.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use super::{LABEL_COLUMNS, label_name};
use crate::finding::Problem;
use crate::formats::cell::Cell;
use crate::formats::table::{self, Event};
use crate::formats::{npy, texts};
use crate::frameworks::transformers::job::{Columns, DataPath, Handling, Input, Length};
use crate::frameworks::transformers::model::Model;
use crate::plan::*;
use crate::project::search;
use crate::storage::input::open_regular;
use crate::util::paths;

/// In a folder, the first of these that any file has.
const SUFFIXES: [&str; 9] = [".arrow", ".parquet", ".jsonl", ".bin", ".npy", ".json", ".csv", ".tsv", ".txt"];
const MOST_FIELDS: usize = 64;
const SAMPLED_ROWS: u64 = 5_000;

/// One table, or a folder of its shards.
pub struct Data {
    pub split: &'static str,
    files: Files,
    /// A file that stands for the rest.
    pub first: PathBuf,
    pub columns: Vec<String>,
    pub inputs: Vec<Input>,
    handling: Handling,
    form: Form,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Table,
    /// Delimited text whose columns go by their numbers.
    Headerless,
    /// Plain text, each line of which is a row.
    Lines,
    /// Token ids end to end, from which a loader takes blocks.
    Flat(Option<Dtype>),
    /// Token ids in a NumPy array, with the length of a row if it has rows.
    Array(Option<u64>),
}

#[derive(Clone, Copy)]
pub struct DataColumn<'a> {
    pub data: &'a Data,
    pub name: &'a str,
}

/// What the first rows of a column hold. The first batch decides the loss in the same way.
#[derive(Default)]
pub struct Sample {
    pub ints: bool,
    pub floats: bool,
    pub text: bool,
    pub lists: bool,
}

impl Sample {
    pub fn holds_ids(&self) -> bool {
        self.lists && !self.text
    }
}

impl Data {
    pub fn open(DataPath { split, path, inputs }: &DataPath, model: &Model, plan: &mut Plan) -> Result<Self, Problem> {
        let (files, first) = shards(path).unwrap_or_else(|| (Files::One(path.clone()), path.clone()));

        let mut inputs = inputs.as_ref().unwrap_or(&model.job.inputs).clone();
        let dtype = model.project.request.dtype;

        let (form, columns) = if let Some(form) = form_of_ids(&first, dtype)? {
            if form == Form::Flat(None) {
                search::assume_dtype(&files, plan);
            }
            for input in &mut inputs {
                *input = Input::new(Columns::EachText, Length::Blocks(Box::new(input.length.clone())));
            }
            (form, vec!["input_ids".to_owned()])
        } else if model.job.is_headerless {
            if table::columns(&first).is_ok_and(|header| !header.is_empty()) {
                plan.trust(format!(
                    "the first row of {}, which was taken for a header, is sound",
                    paths::shown(&first)
                ));
            }
            (Form::Headerless, (1..=MOST_FIELDS).map(|number| number.to_string()).collect())
        } else if is_lines(&first, model) {
            (Form::Lines, vec![texts::LINES.to_owned()])
        } else {
            (Form::Table, table::columns(&first)?)
        };
        Ok(Self { split, files, first, columns, inputs, handling: model.job.handling, form })
    }

    pub fn has_rows(&self) -> bool {
        !matches!(self.form, Form::Flat(_) | Form::Array(_))
    }

    /// The length of an array's rows, which a loader may or may not take whole.
    pub fn width(&self) -> Option<u64> {
        if let Form::Array(width) = self.form { width } else { None }
    }

    pub fn column(&self, name: &str) -> Option<DataColumn<'_>> {
        // A script may also take a column by its number.
        let position = table::find(&self.columns, Some(name)).or_else(|| name.parse::<usize>().ok()?.checked_sub(1))?;
        Some(DataColumn { data: self, name: self.columns.get(position)? })
    }

    pub fn is_one_file(&self) -> bool {
        matches!(self.files, Files::One(_))
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        match &self.files {
            Files::Each(walk) => walk.names().0.iter().map(|name| walk.folder.join(name)).collect(),
            other => vec![other.path().to_owned()],
        }
    }

    /// For what raises, unless a script that was not followed prevents it.
    pub fn refusal(&self, text: &str) -> Outcome {
        if self.handling == Handling::Unfollowed { undecided(text) } else { crash(text) }
    }

    pub fn text_source(&self, field: FieldId, columns: &[String], measure: TextMeasure) -> Source {
        let format = Format::Text(TextRules { columns: (self.form != Form::Lines).then(|| columns.to_vec()), measure });
        Source::new(self.split, field, self.files.clone(), format).with_loss()
    }
}

fn shards(folder: &Path) -> Option<(Files, PathBuf)> {
    if !folder.is_dir() {
        return None;
    }

    for suffix in SUFFIXES {
        let mut walk = Walk::deep(folder, &[suffix]);
        // Beside a saved dataset lie the caches of whatever was computed from it.
        if folder.join("state.json").exists() && folder.join("dataset_info.json").exists() {
            walk.prefix = "data".to_owned();
        }
        if let Some(name) = walk.names().0.first() {
            return Some((Files::Each(walk), folder.join(name)));
        }
    }
    None
}

/// None for a file that holds more than token ids.
fn form_of_ids(file: &Path, dtype: Option<Dtype>) -> Result<Option<Form>, Problem> {
    let extension = paths::extension(file);
    if dtype.is_some() || extension == "bin" {
        return Ok(Some(Form::Flat(dtype)));
    }
    if extension != "npy" {
        return Ok(None);
    }

    let array = npy::Array::parse(file, open_regular(file)?.0)?;
    if array.element.kind == npy::Kind::Float {
        return Err(Problem::new(file, "it holds floats, and so no token ids"));
    }

    let width = array.shape.last().filter(|_| array.shape.len() > 1);
    Ok(Some(Form::Array(width.copied())))
}

/// A table may also be saved under `.txt`, and then has a header that names the labels.
fn is_lines(file: &Path, model: &Model) -> bool {
    if paths::extension(file) != "txt" || !file.is_file() {
        return false;
    }
    if super::predicts_tokens(model) && !super::may_get_head(model) {
        return true;
    }

    let columns = table::columns(file).unwrap_or_default();
    let mut labels = LABEL_COLUMNS.into_iter().chain(label_name(model));
    !model.has_head() && !labels.any(|name| table::find(&columns, Some(name)).is_some())
}

impl DataColumn<'_> {
    pub fn sample(self) -> Sample {
        let mut sample = Sample { text: self.data.form == Form::Lines, ..Sample::default() };
        if self.data.form == Form::Lines || !self.data.has_rows() {
            return sample;
        }

        // A file that cannot be read is reported by the scan.
        let _ = table::read(&self.data.first, Some(self.name), &mut |event| {
            let Event::Row(row) = event else { return ControlFlow::Continue(()) };

            sample.lists |= row.is_list;
            for (cell, _) in row.cells {
                sample.ints |= matches!(cell, Cell::Int(_));
                sample.floats |= matches!(cell, Cell::Float(_));
                sample.text |= matches!(cell, Cell::Text(_));
            }
            if row.number < SAMPLED_ROWS { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        sample
    }

    /// A table's reader takes `true` for 1, so the first row is read as it is spelled.
    pub fn holds_booleans(self) -> bool {
        let mut first = None;
        let _ = texts::columns(&self.data.first, &[self.name.to_owned()], &mut |record| {
            first = record.fields.into_iter().flatten().next();
            ControlFlow::Break(())
        });
        first.is_some_and(|word| ["true", "false"].contains(&word.to_lowercase().as_str()))
    }

    pub fn source(self, field: FieldId, measure: Measure) -> Source {
        self.react(self.bare_source(field, measure, Vec::new()))
    }

    /// Without what the loader and the collator do about a defect, so that the caller may speak first.
    pub fn bare_source(self, field: FieldId, measure: Measure, names: Vec<String>) -> Source {
        let has_default_options = matches!(self.data.handling, Handling::Assumed | Handling::Known);
        let strict = has_default_options && paths::extension(&self.data.first) == "csv";

        let format = match self.data.form {
            Form::Flat(dtype) => Format::Tokens { dtype },
            Form::Array(_) => Format::Array { name: None },
            _ => Format::Table(Column { name: Some(self.name.to_owned()), measure, names, strict }),
        };
        Source::new(self.data.split, field, self.data.files.clone(), format).with_loss()
    }

    pub fn react(self, mut source: Source) -> Source {
        if matches!(self.data.handling, Handling::Assumed | Handling::Known) {
            let unless =
                |what: &str| crash(format!("load_dataset fails or finds no such column, unless the script {what}"));
            source = source
                .on(&[Defect::OtherSeparator], unless("passes the separator"))
                .on(&[Defect::TitleRow], unless("skips those lines"))
                .on(&[Defect::NotUtf8], unless("passes the encoding"))
                .on(&[Defect::MalformedRow], crash("load_dataset stops with a parser error"));
        }

        source
            .on(
                &[Defect::EmptyLabel, Defect::TextLabel, Defect::QuotedLabel, Defect::BlankLine],
                self.data.refusal("the collator raises a ValueError, unless the script maps or filters these rows"),
            )
            .on(
                &[Defect::FloatLabel, Defect::FractionalLabel],
                self.data.refusal(
                    "floats are taken for multi-label targets, and the loss raises a ValueError about their shape",
                ),
            )
    }
}
