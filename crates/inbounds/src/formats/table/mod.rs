//! One column of a table: delimited text, JSON, JSON Lines, Parquet or Arrow.

mod arrow;
mod delimited;
mod events;
mod json;
#[cfg(feature = "parquet")]
mod parquet;
mod text;

use std::path::{Path, PathBuf};

pub use self::events::{Event, Integers, Record, Row, Visit, VisitRecord, sample_hash};
use super::piece::Piece;
use crate::finding::Problem;
use crate::plan::{ARROW_SUFFIXES, PARQUET_SUFFIXES};
use crate::util::words::{listed, quoted};
use crate::util::{parallel, paths};

pub const TOKEN_NAMES: [&str; 3] = ["input_ids", "decoder_input_ids", "token_ids"];
/// Names that a label column usually has, the likeliest first.
pub const LABEL_NAMES: [&str; 16] = [
    "label",
    "labels",
    "label_id",
    "label_ids",
    "class_id",
    "category_id",
    "class",
    "class_idx",
    "class_index",
    "target",
    "targets",
    "y",
    "category",
    "cls",
    "ner_tags",
    "tags",
];
/// Names of a column that says which sample a row is.
const SAMPLE_NAMES: [&str; 7] = ["path", "file", "filename", "file_name", "filepath", "image_path", "video"];

/// How a caller wants the rows that hold only integers.
#[derive(Clone, Copy, PartialEq)]
pub enum Delivery {
    Rows,
    Batches,
}

/// What each format offers, once the wanted column is found in a file.
trait Reader: Sync {
    fn pieces(&self) -> Vec<Piece>;

    fn read(&self, piece: &Piece, delivery: Delivery, visit: &mut Visit) -> Result<(), Problem>;

    fn sampled_bytes(&self) -> u64 {
        0
    }
}

/// A column of an open table. Threads may read its pieces at once.
pub struct Table {
    path: PathBuf,
    reader: Box<dyn Reader>,
}

impl Table {
    pub fn open(path: &Path, column: Option<&str>) -> Result<Self, Problem> {
        Self::open_with_names(path, column, &mut Vec::new())
    }

    /// `names` is filled in even if the column is not found.
    fn open_with_names(path: &Path, column: Option<&str>, names: &mut Vec<String>) -> Result<Self, Problem> {
        let reader = contained(path, || -> Result<Box<dyn Reader>, _> {
            Ok(match Kind::of(path)? {
                Kind::Arrow => Box::new(arrow::Column::open(path, column, names)?),
                #[cfg(feature = "parquet")]
                Kind::Parquet => Box::new(parquet::Column::open(path, column, names)?),
                Kind::Json => Box::new(json::Column::open(text::open(path)?, column, names)?),
                Kind::Delimited => Box::new(delimited::Column::open(text::open(path)?, column, names)?),
            })
        })?;
        Ok(Self { path: path.to_owned(), reader })
    }

    /// At least one.
    pub fn pieces(&self) -> Vec<Piece> {
        parallel::contained(|| self.reader.pieces()).unwrap_or_else(|| vec![Piece::WHOLE])
    }

    pub fn read(&self, piece: &Piece, delivery: Delivery, visit: &mut Visit) -> Result<(), Problem> {
        contained(&self.path, || self.reader.read(piece, delivery, visit))
    }

    /// Only the rows that start before this offset name their samples.
    pub fn sampled_bytes(&self) -> u64 {
        self.reader.sampled_bytes()
    }
}

enum Kind {
    Arrow,
    #[cfg(feature = "parquet")]
    Parquet,
    Json,
    Delimited,
}

impl Kind {
    fn of(path: &Path) -> Result<Self, Problem> {
        if is_arrow(path) {
            return Ok(Self::Arrow);
        }
        if is_parquet(path) {
            #[cfg(feature = "parquet")]
            return Ok(Self::Parquet);
            #[cfg(not(feature = "parquet"))]
            return Err(Problem::new(path, "this build of inbounds has no Parquet reader"));
        }

        let is_json = ["json", "jsonl", "ndjson"].contains(&text_extension(path).as_str());
        Ok(if is_json { Self::Json } else { Self::Delimited })
    }
}

pub fn is_parquet(path: &Path) -> bool {
    PARQUET_SUFFIXES.contains(&format!(".{}", paths::extension(path)).as_str())
}

pub fn is_arrow(path: &Path) -> bool {
    ARROW_SUFFIXES.contains(&format!(".{}", paths::extension(path)).as_str())
}

/// The extension before any `.gz`.
fn text_extension(path: &Path) -> String {
    match paths::extension(path) {
        packed if packed == "gz" => paths::extension(&path.with_extension("")),
        plain => plain,
    }
}

/// The libraries for the binary formats may panic on a damaged file.
fn contained<T>(path: &Path, read: impl FnOnce() -> Result<T, Problem>) -> Result<T, Problem> {
    parallel::contained(read).unwrap_or_else(|| Err(Problem::new(path, "it is damaged")))
}

/// Visits each row of one column.
pub fn read(path: &Path, column: Option<&str>, visit: &mut Visit) -> Result<(), Problem> {
    Table::open(path, column)?.read(&Piece::WHOLE, Delivery::Rows, visit)
}

/// Visits these columns of each row. A JSON record that lacks one has null there.
pub fn records(path: &Path, columns: &[&str], visit: &mut VisitRecord) -> Result<(), Problem> {
    contained(path, || match Kind::of(path)? {
        Kind::Arrow => arrow::records(path, columns, visit),
        #[cfg(feature = "parquet")]
        Kind::Parquet => parquet::records(path, columns, visit),
        Kind::Json => json::records(&text::open(path)?, columns, visit),
        Kind::Delimited => delimited::records(&text::open(path)?, columns, visit),
    })
}

pub fn columns(path: &Path) -> Result<Vec<String>, Problem> {
    let mut names = Vec::new();
    match Table::open_with_names(path, None, &mut names) {
        Err(problem) if names.is_empty() => Err(problem),
        _ => Ok(names),
    }
}

/// Header case and spaces do not matter.
fn normalised(name: &str) -> String {
    normal_chars(name).collect()
}

/// Lazy, because a search for the header compares whole documents with a name.
fn normal_chars(name: &str) -> impl Iterator<Item = char> {
    name.trim().chars().flat_map(char::to_lowercase).map(|c| if c == ' ' || c == '-' { '_' } else { c })
}

/// The position of the wanted column, or without one, of the column that has a label's usual name.
pub fn find(names: &[String], wanted: Option<&str>) -> Option<usize> {
    let named = |wanted: &str| {
        names
            .iter()
            .position(|name| name == wanted)
            .or_else(|| names.iter().position(|name| normal_chars(name).eq(normal_chars(wanted))))
    };
    wanted.map_or_else(|| LABEL_NAMES.into_iter().find_map(named), named)
}

fn find_all(path: &Path, names: &[String], wanted: &[&str]) -> Result<Vec<usize>, Problem> {
    wanted.iter().map(|name| find(names, Some(name)).ok_or_else(|| no_column(path, names, Some(name)))).collect()
}

/// Every column that has a label's usual name, the one that `find` takes first.
pub fn candidates(names: &[String]) -> Vec<&str> {
    LABEL_NAMES.iter().filter_map(|usual| Some(names[find(names, Some(usual))?].as_str())).collect()
}

pub fn token_column(names: &[String]) -> Option<&String> {
    names.iter().find(|name| TOKEN_NAMES.contains(&name.as_str()))
}

fn no_column(path: &Path, names: &[String], wanted: Option<&str>) -> Problem {
    let lacking = wanted.map_or("it is not clear which column holds the labels".to_owned(), |name| {
        format!("it has no column {}", quoted(name))
    });
    Problem::new(
        path,
        format!("{lacking}; it has {}, so name one with --column", listed(names.iter().map(|name| quoted(name)))),
    )
}
