//! Tells which of a folder's tables, arrays, token files and COCO files hold labels.

use std::io::BufReader;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use super::Candidate;
use super::names::is_named_for_labels;
use super::sniff::{Hints, has_word, head, is_image_name, kind_of_file};
use crate::formats::cell::Cell;
use crate::formats::npy::Array;
use crate::formats::table::{self, Event};
use crate::formats::tokens;
use crate::plan::{Files, Walk};
use crate::project::request::LabelKind;
use crate::project::{is_split_name, named_split};
use crate::storage::input::open_regular;
use crate::util::paths;

/// More files of one type than this are shards, and fewer are probably the splits.
const SHARDS: usize = 12;
const PEEKED_ROWS: u64 = 1_000;
/// Words in the names of class lists, of what a model predicted, and of COCO files without classes.
const SIDE_WORDS: [&str; 18] = [
    "classes",
    "classind",
    "category",
    "categories",
    "dict",
    "captions",
    "info",
    "mapping",
    "mappings",
    "names",
    "vocab",
    "synsets",
    "colors",
    "colours",
    "palette",
    "predictions",
    "preds",
    "results",
];

#[derive(Clone, Copy, PartialEq)]
enum Content {
    Labels,
    /// Samples with a number each, where nothing says what it is.
    Numbers,
    Other,
    Unreadable,
}

pub fn candidates(folder: &Path, files: &[PathBuf], hints: &Hints) -> Vec<Candidate> {
    let has_tokens = hints.kind.is_some() || files.iter().any(|file| is_token_file(file, hints));

    let documents = files.iter().filter_map(|file| match kind_of_file(file)? {
        LabelKind::Yolo => Some((file, LabelKind::Table)),
        kind @ (LabelKind::Coco | LabelKind::Table | LabelKind::Array) => Some((file, kind)),
        LabelKind::Tokens if has_tokens => Some((file, LabelKind::Tokens)),
        LabelKind::Voc | LabelKind::Masks | LabelKind::Tokens => None,
    });
    let mut by_type = indexmap::IndexMap::<_, Vec<_>>::new();
    for (file, kind) in documents.filter(|(_, kind)| hints.kind.is_none_or(|given| given == *kind)) {
        by_type.entry((whole_extension(file), kind)).or_default().push(file);
    }
    let groups = by_type.into_iter().flat_map(|((extension, kind), files)| {
        let is_sharded =
            files.len() > SHARDS && files.iter().all(|file| is_label_name(file) == is_label_name(files[0]));
        let contents: Vec<_> = files
            .iter()
            .take(if is_sharded { SHARDS } else { files.len() })
            .map(|file| content(file, kind, &files, hints))
            .collect();
        let labelled: Vec<&PathBuf> = files
            .iter()
            .zip(&contents)
            .filter(|(_, content)| **content == Content::Labels)
            .map(|(file, _)| *file)
            .collect();
        let any_labels = !labelled.is_empty();
        if is_sharded {
            let files = Files::Each(Walk::deep(folder, &[&format!(".{extension}")]));
            return vec![Candidate { files, kind, is_evident: any_labels }];
        }
        // Beside its like, a file that is damaged or lacks the column is a fault to report. A test split may lack it.
        let is_evident = |file: &Path, content| match content {
            Content::Labels => true,
            Content::Numbers => labelled.iter().any(|other| table::columns(other).ok() == table::columns(file).ok()),
            _ if is_side_file(file) || kind == LabelKind::Array => false,
            Content::Unreadable if extension != "txt" => any_labels || is_split_file(file),
            _ => any_labels && named_split(&paths::name(file)).is_some_and(|split| split != "test"),
        };
        let candidate = |(file, content): (&PathBuf, Content)| Candidate {
            files: Files::One(file.clone()),
            kind,
            is_evident: is_evident(file, content),
        };
        files.into_iter().zip(contents).map(candidate).collect()
    });
    groups.collect()
}

/// With what gzip packed, as in `csv.gz`.
fn whole_extension(file: &Path) -> String {
    match paths::extension(file) {
        last if last == "gz" => format!("{}.gz", paths::extension(&file.with_extension(""))),
        last => last,
    }
}

/// Whether an array's first values are fractions, as features and statistics are.
fn holds_fractions(file: &Path) -> bool {
    let Ok(mut array) = open_regular(file).and_then(|(opened, _)| Array::parse(file, BufReader::new(opened))) else {
        return false;
    };

    let (element, bytes) = (array.element, array.bytes(array.len().min(PEEKED_ROWS)).unwrap_or_default());
    bytes
        .chunks_exact(element.size)
        .any(|one| matches!(element.cell(one), Cell::Float(number) if number.fract() != 0.0))
}

/// Weights, point clouds and pictures are saved as `.bin` too.
fn is_token_file(file: &Path, hints: &Hints) -> bool {
    if paths::extension(file) != "bin" {
        return false;
    }

    let is_named_so = has_word(file, &["train", "val", "valid", "validation", "test", "tokens", "ids"])
        || file.with_extension("idx").is_file();
    is_named_so
        && (hints.dtype.is_some() || is_split_name(&file.with_extension("")) || tokens::layout(file, None).is_ok())
}

fn is_label_name(file: &Path) -> bool {
    is_named_for_labels(file) || has_word(file, &["y", "target", "targets"])
}

fn is_side_file(file: &Path) -> bool {
    const PAIRS: [&str; 6] = ["labelmap", "classmap", "label2id", "id2label", "labeltoid", "classtoid"];
    let letters: String = paths::name(file).to_lowercase().chars().filter(|c| c.is_alphanumeric()).collect();
    has_word(file, &SIDE_WORDS) || PAIRS.iter().any(|pair| letters.contains(pair))
}

fn is_split_file(file: &Path) -> bool {
    let name = paths::name(file).to_lowercase();
    ["train", "val", "test", "dev"].iter().any(|word| name.contains(word))
}

fn content(file: &Path, kind: LabelKind, like: &[&PathBuf], hints: &Hints) -> Content {
    let holds_labels = match kind {
        LabelKind::Table if is_split_file(file) || !is_side_file(file) => return table_content(file, hints),
        _ if is_side_file(file) => false,
        LabelKind::Tokens if hints.kind.is_none() => {
            is_token_file(file, hints) || tokens::layout(file, None).is_ok_and(|layout| !layout.is_guess)
        }
        LabelKind::Array if paths::extension(file) == "npy" => {
            let is_alone = || !like.iter().any(|other| is_label_name(other)) && !is_image_name(&paths::folder_of(file));
            is_label_name(file) || (is_alone() && (hints.column.is_some() || !holds_fractions(file)))
        }
        _ => true,
    };
    if holds_labels { Content::Labels } else { Content::Other }
}

fn table_content(file: &Path, hints: &Hints) -> Content {
    let Ok(names) = table::columns(file) else { return Content::Unreadable };
    let (mut rows, mut only_placeholders) = (0, true);
    let read = table::read(file, hints.column, &mut |event| {
        if let Event::Row(row) = event {
            rows += 1;
            only_placeholders &= row.cells.iter().all(|(cell, _)| matches!(cell, Cell::Int(-1) | Cell::Empty));
        }
        if rows < PEEKED_ROWS { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    // One number on each line may as well be a list of ids.
    let pairs_samples_with_numbers = || {
        head(file, 1 << 12)
            .split(|byte| *byte == b'\n')
            .next()
            .is_some_and(|line| !Cell::parse(line.trim_ascii()).is_number())
    };
    let is_named = table::find(&names, hints.column).is_some();
    let is_unlabelled = rows > 0 && only_placeholders && named_split(&paths::name(file)) == Some("test");
    let has_numbers = read.is_ok() && rows > 0;
    match () {
        () if is_unlabelled => Content::Other,
        () if is_named || (has_numbers && is_label_name(file)) => Content::Labels,
        () if !has_numbers || !pairs_samples_with_numbers() => Content::Other,
        () if is_split_file(file) => Content::Labels,
        () => Content::Numbers,
    }
}
