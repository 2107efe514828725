//! Tells what kind of labels a file holds, and what a name suggests.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::formats::cell::{Cell, words};
use crate::plan::*;
use crate::project::request::LabelKind;
use crate::storage::input::Input;
use crate::storage::list::{self, Entry};
use crate::util::paths;

const TABLE_SUFFIXES: [&str; 8] = [".parquet", ".pq", ".jsonl", ".ndjson", ".csv", ".tsv", ".lst", ".list"];
const PACKED_SUFFIXES: [&str; 5] = [".csv.gz", ".tsv.gz", ".jsonl.gz", ".ndjson.gz", ".txt.gz"];
const ARRAY_SUFFIXES: [&str; 2] = [".npy", ".npz"];
/// How pandas starts a table by default: a column, whose first key is a row's number.
static FRAME_START: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"^\s*\{\s*"[^"]*"\s*:\s*\{\s*"[0-9]+"\s*:"#).expect("the pattern is fixed"));
const GLANCED: usize = 2_000;
/// Above the class ids of any public detection dataset but the very largest.
const LEAST_TOKEN_ID: i64 = 2_000;

#[derive(Default)]
pub struct Hints<'a> {
    pub kind: Option<LabelKind>,
    pub column: Option<&'a str>,
    pub names: &'a [String],
    pub dtype: Option<Dtype>,
}

pub fn ends_with_any(path: &Path, suffixes: &[&str]) -> bool {
    let name = paths::name(path).to_lowercase();
    suffixes.iter().any(|suffix| name.ends_with(suffix))
}

pub fn is_photo(file: &Path) -> bool {
    ends_with_any(file, &[".jpg", ".jpeg"])
}

/// Whether one of these is a word of the name.
pub fn has_word(path: &Path, words: &[&str]) -> bool {
    paths::name(path).to_lowercase().split(|c: char| !c.is_alphabetic()).any(|word| words.contains(&word))
}

/// Whether a name so much as hints at labels. `names::is_named_for_labels` is the test for evidence.
pub fn is_mask_name(path: &Path) -> bool {
    let path = paths::absolute(path);
    let name = paths::name(&path).to_lowercase();
    ["mask", "label", "segmentation", "annot", "trimap", "truth"].iter().any(|word| name.contains(word))
        || has_word(&path, &["gt", "gtfine", "ann", "seg", "segs", "manual", "targets"])
}

pub fn is_image_name(folder: &Path) -> bool {
    let name = paths::name(folder).to_lowercase();
    ["image", "img", "jpeg", "photo", "frames", "input"].iter().any(|word| name.contains(word))
}

pub fn head(file: &Path, most: usize) -> Vec<u8> {
    Input::open_unpacking(file).and_then(|input| input.read(input.start(), most)).unwrap_or_default()
}

pub fn kind_of_file(path: &Path) -> Option<LabelKind> {
    Some(match paths::extension(path).as_str() {
        "xml" => LabelKind::Voc,
        _ if ends_with_any(path, &[".json", ".json.gz"]) => {
            if is_coco(&head(path, 1 << 20)) {
                LabelKind::Coco
            } else {
                LabelKind::Table
            }
        }
        "txt" if holds_boxes(&head(path, 1 << 12)) => LabelKind::Yolo,
        "txt" => LabelKind::Table,
        _ if ends_with_any(path, &TABLE_SUFFIXES) || ends_with_any(path, &PACKED_SUFFIXES) => LabelKind::Table,
        "bin" => LabelKind::Tokens,
        _ if ends_with_any(path, &ARROW_SUFFIXES) => LabelKind::Table,
        _ if ends_with_any(path, &ARRAY_SUFFIXES) => LabelKind::Array,
        _ if ends_with_any(path, &MASK_SUFFIXES) => LabelKind::Masks,
        _ => return None,
    })
}

/// An empty file is an image with no objects.
fn holds_boxes(head: &[u8]) -> bool {
    let numbers = |line| {
        let cells = words(line, 0, |byte| byte.is_ascii_whitespace()).map(|(word, _)| Cell::parse(word));
        cells.filter(Cell::is_number).collect::<Vec<_>>()
    };
    let rows: Vec<_> = head.split(|byte| *byte == b'\n').take(3).map(numbers).collect();

    // Coordinates in pixels are whole numbers too, but they come in pairs, after a small class id.
    let are_whole = rows.iter().flatten().all(|cell| matches!(cell, Cell::Int(_)));
    let starts_high = rows.iter().any(|row| matches!(row.first(), Some(Cell::Int(LEAST_TOKEN_ID..))));
    let has_unpaired = rows.iter().rev().skip(1).any(|row| row.len() > 6 && row.len() % 2 == 0);
    let are_tokens = are_whole && (starts_high || has_unpaired);

    head.trim_ascii().is_empty() || (rows.iter().any(|row| row.len() >= 5) && !are_tokens)
}

/// COCO's own keys may follow a long header. In JSON Lines and in pandas' layout, they would be columns.
pub fn is_coco(head: &[u8]) -> bool {
    let has = |text: &str| memchr::memmem::find(head, text.as_bytes()).is_some();
    if !head.trim_ascii_start().starts_with(b"{") || FRAME_START.is_match(head) || has("}\n{") || has("}\r\n{") {
        return false;
    }
    ["annotations", "images", "categories", "licenses", "info"].iter().any(|key| has(&format!("\"{key}\"")))
}

pub fn format_of(kind: LabelKind, hints: &Hints) -> Format {
    let name = hints.column.map(str::to_owned);
    match kind {
        LabelKind::Coco => Format::Coco(CocoRules::default()),
        LabelKind::Yolo => Format::Yolo(YoloRules { tolerance: 0.01, ..YoloRules::default() }),
        LabelKind::Voc => Format::Voc { names: hints.names.to_vec() },
        LabelKind::Table => Format::Table(Column { name, names: hints.names.to_vec(), ..Column::default() }),
        LabelKind::Array => Format::Array { name },
        LabelKind::Tokens => Format::Tokens { dtype: hints.dtype },
        LabelKind::Masks => Format::Mask(Pixels::Stored),
    }
}

/// The first of a folder's files and folders, without listing a huge one whole.
pub fn glance(folder: &Path) -> (Vec<PathBuf>, Vec<PathBuf>) {
    files_and_folders(list::readable_entries(folder).take(GLANCED))
}

/// All of a folder's folders and some files of every type, so that one table among many images is not missed.
pub fn every_type(folder: &Path) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let mut counts = rustc_hash::FxHashMap::<_, usize>::default();
    files_and_folders(list::readable_entries(folder).filter(|entry| {
        let count = counts.entry(paths::extension(entry.name.as_ref())).or_default();
        *count += 1;
        *count <= GLANCED || entry.is_folder()
    }))
}

fn files_and_folders<'a>(entries: impl Iterator<Item = Entry<'a>>) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let (mut files, mut folders) = (Vec::new(), Vec::new());
    for entry in entries.filter(|entry| !entry.is_hidden()) {
        if entry.is_folder() { folders.push(entry.path()) } else { files.push(entry.path()) }
    }

    files.sort();
    folders.sort();
    (files, folders)
}
