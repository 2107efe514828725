//! Tallies NumPy arrays, NIfTI volumes and flat files of token ids.

use std::io::{BufReader, Seek, SeekFrom};
use std::path::Path;

use super::tally::Within;
use super::{Collector, Item, Scanner, Spot, pieces};
use crate::finding::{InFile, Problem};
use crate::formats::cell::Cell;
use crate::formats::npy::{Archive, Array, Element};
use crate::formats::piece::{PIECE_BYTES, Piece};
use crate::formats::{nifti, table, tokens};
use crate::plan::{Dtype, Format, array_and_column};
use crate::storage::input::open_regular;
use crate::util::paths;
use crate::util::words::{counted, listed, quoted};

const UNSCALED: [f64; 2] = [1.0, 0.0];

pub fn scan(item: &Item, name: Option<&str>, scanner: &Scanner, collector: &mut Collector) -> Result<(), Problem> {
    let path = &item.path;
    if nifti::is_nifti(path) {
        let (array, scaling) = nifti::open(path)?;
        let element = array.element;
        return array.blocks(|bytes, first| runs(element, bytes, scaling, |at| Within::Element(first + at), collector));
    }
    if paths::extension(path) != "npz" {
        return Stored::in_npy(path, name)?.scan(item, scanner, collector);
    }

    let (array_name, column) = array_and_column(name, true);
    let names = chosen_arrays(path, array_name)?;
    let read = |_: &Piece, collector: &mut Collector| {
        let mut archive = Archive::open(path)?;
        for name in &names {
            let array = archive.array(name)?;
            let column = Stride::of(&array, column)?;
            tally(array, 0, column, collector)?;
        }
        Ok(())
    };
    pieces::read(item, || vec![Piece::WHOLE], scanner, collector, read)
}

pub fn scan_tokens(
    item: &Item,
    dtype: Option<Dtype>,
    scanner: &Scanner,
    collector: &mut Collector,
) -> Result<(), Problem> {
    Stored::in_tokens(&item.path, dtype)?.scan(item, scanner, collector)
}

/// None for a file that cannot be cut.
pub fn pieces(format: &Format, path: &Path) -> Vec<Piece> {
    let stored = match format {
        Format::Array { name } if paths::extension(path) == "npy" => Stored::in_npy(path, name.as_deref()),
        Format::Tokens { dtype } => Stored::in_tokens(path, *dtype),
        _ => return Vec::new(),
    };
    stored.map(|stored| stored.pieces()).unwrap_or_default()
}

/// The arrays of an archive that hold its labels.
pub fn chosen_arrays(path: &Path, wanted: Option<&str>) -> Result<Vec<String>, Problem> {
    if let Some(name) = wanted {
        return Ok(vec![name.to_owned()]);
    }

    let names = Archive::open(path)?.names();
    let is_label = |name: &str| {
        let is_label_word = |word: &str| table::LABEL_NAMES.contains(&word) || ["mask", "masks", "seg"].contains(&word);
        name.to_lowercase().split('_').any(is_label_word)
    };
    let chosen: Vec<_> = names.iter().filter(|name| names.len() == 1 || is_label(name)).cloned().collect();
    if chosen.is_empty() {
        let cause = format!(
            "it is not clear which array holds the labels; it has {}, so name one with --column",
            listed(names.iter().map(|name| quoted(name)))
        );
        return Err(Problem::new(path, cause));
    }
    Ok(chosen)
}

/// Elements that lie uncompressed in a file, so that they can be read from anywhere.
struct Stored<'a> {
    path: &'a Path,
    /// The offset of the first, and how many bytes the file has from there.
    start: u64,
    bytes: u64,
    count: u64,
    element: Element,
    column: Option<Stride>,
}

impl<'a> Stored<'a> {
    fn in_npy(path: &'a Path, name: Option<&str>) -> Result<Self, Problem> {
        let (file, len) = open_regular(path)?;
        let mut reader = BufReader::new(file);
        let array = Array::parse(path, &mut reader)?;
        let (count, element, column) =
            (array.len(), array.element, Stride::of(&array, array_and_column(name, false).1)?);
        drop(array);

        let start = reader.stream_position().in_file(path)?;
        Ok(Self { path, start, bytes: len.saturating_sub(start), count, element, column })
    }

    fn in_tokens(path: &'a Path, dtype: Option<Dtype>) -> Result<Self, Problem> {
        let layout = tokens::layout(path, dtype)?;
        layout.check_length(path)?;

        let (start, count, element) = (layout.start, layout.count, layout.element());
        Ok(Self { path, start, bytes: count * element.size as u64, count, element, column: None })
    }

    fn pieces(&self) -> Vec<Piece> {
        let size = self.element.size as u64;
        Piece::even(self.count.min(self.bytes / size), PIECE_BYTES / size)
    }

    fn scan(&self, item: &Item, scanner: &Scanner, collector: &mut Collector) -> Result<(), Problem> {
        let read = |piece: &Piece, collector: &mut Collector| {
            let (mut file, _) = open_regular(self.path)?;
            file.seek(SeekFrom::Start(self.start + piece.start * self.element.size as u64)).in_file(self.path)?;

            let (path, shape) = (self.path.to_owned(), vec![piece.end.min(self.count).saturating_sub(piece.start)]);
            let array = Array { path, shape, element: self.element, column_major: false, reader: Box::new(file) };
            tally(array, piece.start, self.column, collector)
        };
        pieces::read(item, || self.pieces(), scanner, collector, read)
    }
}

/// Which of the stored elements make one column, that is, have one index on the last axis.
#[derive(Clone, Copy)]
struct Stride {
    first: u64,
    step: u64,
    rows: u64,
}

impl Stride {
    fn of(array: &Array, column: Option<i64>) -> Result<Option<Self>, Problem> {
        let Some(column) = column else { return Ok(None) };
        let [_, .., width] = array.shape[..] else {
            return Err(Problem::new(&array.path, "it has only one axis, so it has no columns"));
        };

        let index = if column < 0 { width.checked_add_signed(column) } else { Some(column as u64) };
        let Some(index) = index.filter(|index| *index < width) else {
            let cause = format!("it has no column {column}; it has {}, counted from 0", counted(width, "column"));
            return Err(Problem::new(&array.path, cause));
        };

        let rows = array.len() / width;
        let (first, step) = if array.column_major { (index * rows, 1) } else { (index, width) };
        Ok(Some(Self { first, step, rows }))
    }

    /// The column's elements in a block that starts at `position`, and the row of the first.
    fn pick(self, block: &[u8], position: u64, size: usize) -> (Vec<u8>, u64) {
        let row = position.saturating_sub(self.first).div_ceil(self.step);
        let skipped = self.first.saturating_add(row.saturating_mul(self.step)) - position;

        let elements = block.chunks(size).skip(skipped as usize).step_by(self.step as usize);
        (elements.take(self.rows.saturating_sub(row) as usize).flatten().copied().collect(), row)
    }
}

/// `first` is the position of the array's first element in the file's.
fn tally(array: Array, first: u64, column: Option<Stride>, collector: &mut Collector) -> Result<(), Problem> {
    let (element, mut values) = (array.element, Vec::new());
    let within = if column.is_some() { Within::Row } else { Within::Element };

    array.blocks(|block, position| {
        let picked = column.map(|column| column.pick(block, first + position, element.size));
        let (bytes, start) = picked.as_ref().map_or((block, first + position), |(bytes, row)| (bytes, *row));
        match element.widen(bytes, &mut values) {
            Some(()) => collector.integers(&values, |at| Spot::within(within(start + at as u64))),
            None => runs(element, bytes, UNSCALED, |at| within(start + at), collector),
        }
    })
}

fn runs(element: Element, bytes: &[u8], scaling: [f64; 2], within: impl Fn(u64) -> Within, collector: &mut Collector) {
    let [slope, intercept] = scaling;
    // Label arrays are often floats, which loaders cast.
    let whole = |number: f64| if number.fract() == 0.0 { Cell::Int(number as i64) } else { Cell::Float(number) };

    element.runs(bytes, |cell, count, position| {
        let cell = match cell {
            Cell::Int(number) if scaling != UNSCALED => whole(number as f64 * slope + intercept),
            Cell::Float(number) => whole(number * slope + intercept),
            other => other,
        };
        collector.cell(&cell, count, None, &Spot::within(within(position)));
    });
}
