//! Tables as `load_dataset` and the collators read them.

use std::ops::ControlFlow;
use std::path::PathBuf;

use crate::finding::Problem;
use crate::formats::cell::Cell;
use crate::formats::table::{self, Event};
use crate::frameworks::transformers::model::DataPath;
use crate::plan::*;
use crate::util::paths;

/// In a folder, the first of these that any file has.
const SUFFIXES: [&str; 5] = [".parquet", ".jsonl", ".json", ".csv", ".tsv"];
const SAMPLED_ROWS: u64 = 5_000;

/// One table, or a folder of its shards.
pub struct Data {
    split: &'static str,
    files: Files,
    /// A file that stands for the rest.
    pub first: PathBuf,
    pub columns: Vec<String>,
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

impl Data {
    pub fn open(DataPath { split, path }: &DataPath) -> Result<Self, Problem> {
        if path.is_dir() {
            for suffix in SUFFIXES {
                let walk = Walk::deep(path, &[suffix]);
                if let Some(name) = walk.names().0.first() {
                    return Self::of(split, Files::Each(walk), path.join(name));
                }
            }
        }
        Self::of(split, Files::One(path.clone()), path.clone())
    }

    fn of(split: &'static str, files: Files, first: PathBuf) -> Result<Self, Problem> {
        Ok(Self { split, files, columns: table::columns(&first)?, first })
    }

    pub fn column(&self, name: &str) -> Option<DataColumn<'_>> {
        let position = table::find(&self.columns, Some(name))?;
        Some(DataColumn { data: self, name: &self.columns[position] })
    }
}

impl DataColumn<'_> {
    pub fn sample(self) -> Sample {
        let mut sample = Sample::default();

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

    pub fn source(self, field: FieldId, measure: Measure) -> Source {
        let strict = paths::extension(&self.data.first) == "csv";
        let format = Format::Table(Column { name: Some(self.name.to_owned()), measure, strict, ..Column::default() });
        let unless =
            |what: &str| crash(format!("load_dataset fails or finds no such column, unless the script {what}"));

        Source::new(self.data.split, field, self.data.files.clone(), format)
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
