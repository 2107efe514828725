//! Writes the label columns of a Parquet file again. The other columns are copied without being decompressed.

use std::fs::File;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use parquet::basic::{ConvertedType, Type as Physical};
use parquet::column::reader::{ColumnReader, get_typed_column_reader};
use parquet::column::writer::ColumnCloseResult;
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DataType, DoubleType, FloatType, Int32Type, Int64Type};
use parquet::errors::ParquetError;
use parquet::file::metadata::{KeyValue, ParquetMetaData};
use parquet::file::properties::WriterProperties;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::ColumnDescriptor;
use serde_json::Value;

use super::{Moves, Output, does_not_fit, not_editable};
use crate::finding::Problem;
use crate::formats::cell::Cell;
use crate::formats::table;
use crate::storage::input::{not_a, open_regular};

const ROWS_AT_ONCE: usize = 1 << 14;
/// Hugging Face `datasets` keeps its features, class names included, under this key.
const FEATURES_KEY: &str = "huggingface";
/// Arrow readers take the same metadata from the schema that is encoded under this key.
const ARROW_KEY: &str = "ARROW:schema";

/// A column to change.
pub struct Column<'a> {
    /// `None` takes the column that has a label's usual name.
    pub name: Option<&'a str>,
    pub moves: &'a Moves,
    /// Its class names afterwards, if they change.
    pub names: Option<Vec<String>>,
}

fn failed(path: &Path) -> impl Fn(ParquetError) -> Problem + Copy {
    move |error| match &error {
        ParquetError::External(inner) if let Some(error) = inner.downcast_ref() => Problem::io(path, error),
        other => not_a(path, "a Parquet file that can be read", other),
    }
}

fn open(path: &Path) -> Result<SerializedFileReader<File>, Problem> {
    SerializedFileReader::new(open_regular(path)?.0).map_err(failed(path))
}

fn field_name(metadata: &ParquetMetaData, wanted: Option<&str>) -> Option<String> {
    let fields = metadata.file_metadata().schema().get_fields();
    let mut names: Vec<_> = fields.iter().map(|field| field.name().to_owned()).collect();
    table::find(&names, wanted).map(|position| names.swap_remove(position))
}

/// The class names that the file's own metadata gives a column, by index.
pub fn class_names(path: &Path, column: Option<&str>) -> Option<Vec<String>> {
    let reader = open(path).ok()?;
    let pairs = reader.metadata().file_metadata().key_value_metadata()?;
    let text = pairs.iter().find(|pair| pair.key == FEATURES_KEY)?.value.as_deref()?;

    let mut features = serde_json::from_str(text).ok()?;
    serde_json::from_value(names_in(&mut features, &field_name(reader.metadata(), column)?)?.take()).ok()
}

fn names_in<'v>(metadata: &'v mut Value, field: &str) -> Option<&'v mut Value> {
    let mut feature = metadata.get_mut("info")?.get_mut("features")?.get_mut(field)?;
    // A column of lists wraps the feature of its items.
    while feature.get("names").is_none() {
        feature = if feature.is_array() { feature.get_mut(0)? } else { feature.get_mut("feature")? };
    }
    feature.get_mut("names")
}

/// Writes new class names into both copies of the features. `None` if the two cannot be kept alike.
fn rename(pairs: &mut [KeyValue], field: &str, names: &[String]) -> Option<()> {
    let stored = pairs.iter_mut().find(|pair| pair.key == FEATURES_KEY)?.value.as_mut()?;
    let mut features = serde_json::from_str(stored).ok()?;
    *names_in(&mut features, field)? = names.into();

    // Padded to its old length, the text takes the old one's place in Arrow's schema and moves nothing else.
    let mut new = features.to_string();
    new += &" ".repeat(stored.len().checked_sub(new.len())?);
    let old = std::mem::replace(stored, new.clone());

    if let Some(encoded) = pairs.iter_mut().find(|pair| pair.key == ARROW_KEY).and_then(|pair| pair.value.as_mut()) {
        let mut schema = STANDARD.decode(&*encoded).ok()?;
        if let Some(at) = memchr::memmem::find(&schema, old.as_bytes()) {
            schema[at..at + old.len()].copy_from_slice(new.as_bytes());
            *encoded = STANDARD.encode(schema);
        }
    }
    Some(())
}

pub fn rewrite(path: &Path, columns: &[Column], out: &mut dyn Output) -> Result<u64, Problem> {
    let failed = failed(path);
    let (reader, source) = (open(path)?, open_regular(path)?.0);
    let metadata = reader.metadata();
    let schema = metadata.file_metadata().schema_descr();

    let mut pairs = metadata.file_metadata().key_value_metadata().cloned();
    let mut moves_by_leaf = vec![None; schema.num_columns()];
    let mut renamed = 0;
    for column in columns {
        let field = field_name(metadata, column.name).ok_or_else(|| Problem::new(path, "it lacks the label column"))?;
        for leaf in (0..schema.num_columns()).filter(|leaf| schema.get_column_root(*leaf).name() == field) {
            moves_by_leaf[leaf] = Some(column.moves);
        }

        if let (Some(names), Some(pairs)) = (&column.names, &mut pairs) {
            rename(pairs, &field, names).ok_or_else(|| not_editable(path, "the class names in its metadata"))?;
            renamed += 1;
        }
    }

    let properties = Arc::new(properties(metadata, pairs, &moves_by_leaf));
    let mut writer = SerializedFileWriter::new(out, schema.root_schema_ptr(), properties).map_err(failed)?;
    let mut changed = 0;
    for (position, group) in metadata.row_groups().iter().enumerate() {
        let (from, mut to) =
            (reader.get_row_group(position).map_err(failed)?, writer.next_row_group().map_err(failed)?);

        for (leaf, chunk) in group.columns().iter().enumerate() {
            let Some(moves) = moves_by_leaf[leaf] else {
                let copied = ColumnCloseResult {
                    bytes_written: chunk.compressed_size() as u64,
                    rows_written: group.num_rows() as u64,
                    metadata: chunk.clone(),
                    bloom_filter: None,
                    column_index: None,
                    offset_index: None,
                };
                to.append_column(&source, copied).map_err(failed)?;
                continue;
            };

            let Some(mut column) = to.next_column().map_err(failed)? else { break };
            let labels = Labels { path, moves, descriptor: chunk.column_descr() };
            changed += labels.copy(from.get_column_reader(leaf).map_err(failed)?, &mut column)?;
            column.close().map_err(failed)?;
        }
        to.close().map_err(failed)?;
    }

    writer.close().map_err(failed)?;
    Ok(changed.max(renamed))
}

fn properties(old: &ParquetMetaData, pairs: Option<Vec<KeyValue>>, changed: &[Option<&Moves>]) -> WriterProperties {
    let mut builder = WriterProperties::builder().set_key_value_metadata(pairs).set_offset_index_disabled(true);
    if let Some(writer) = old.file_metadata().created_by() {
        builder = builder.set_created_by(writer.to_owned());
    }
    let Some(group) = old.row_groups().first() else { return builder.build() };

    for chunk in group.columns() {
        builder = builder.set_column_compression(chunk.column_path().clone(), chunk.compression());
    }

    // Rows that were sorted by their label may no longer be.
    let mut sorted_by = group.sorting_columns().cloned().unwrap_or_default();
    let is_changed = |leaf: i32| changed.get(leaf as usize).is_some_and(Option::is_some);
    sorted_by.truncate(sorted_by.iter().take_while(|key| !is_changed(key.column_idx)).count());
    builder.set_sorting_columns((!sorted_by.is_empty()).then_some(sorted_by)).build()
}

/// One column of labels in one row group.
struct Labels<'a> {
    path: &'a Path,
    moves: &'a Moves,
    descriptor: &'a ColumnDescriptor,
}

impl Labels<'_> {
    fn copy(&self, from: ColumnReader, to: &mut SerializedColumnWriter) -> Result<u64, Problem> {
        let is_unsigned = self.range().start() == &0;
        let from_float = |number: f64| (!number.is_nan()).then_some(number as i64);

        match self.descriptor.physical_type() {
            Physical::BOOLEAN => self.copy_as::<BoolType>(from, to, |old| Some((*old).into()), |new| new == 1),
            Physical::INT32 if is_unsigned => {
                self.copy_as::<Int32Type>(from, to, |old| Some((*old as u32).into()), |new| new as i32)
            }
            Physical::INT32 => self.copy_as::<Int32Type>(from, to, |old| Some((*old).into()), |new| new as i32),
            Physical::INT64 => self.copy_as::<Int64Type>(from, to, |old| Some(*old), |new| new),
            Physical::FLOAT => self.copy_as::<FloatType>(from, to, |old| from_float((*old).into()), |new| new as f32),
            Physical::DOUBLE => self.copy_as::<DoubleType>(from, to, |old| from_float(*old), |new| new as f64),
            Physical::BYTE_ARRAY => {
                let from_text =
                    |old: &ByteArray| if let Cell::Int(id) = Cell::parse(old.data()) { Some(id) } else { None };
                self.copy_as::<ByteArrayType>(from, to, from_text, |new| new.to_string().into_bytes().into())
            }
            other => Err(not_editable(self.path, format!("a column of the type {other}"))),
        }
    }

    /// The values that the column's logical type allows.
    fn range(&self) -> RangeInclusive<i64> {
        match self.descriptor.converted_type() {
            ConvertedType::INT_8 => i8::MIN.into()..=i8::MAX.into(),
            ConvertedType::INT_16 => i16::MIN.into()..=i16::MAX.into(),
            ConvertedType::UINT_8 => 0..=u8::MAX.into(),
            ConvertedType::UINT_16 => 0..=u16::MAX.into(),
            ConvertedType::UINT_32 | ConvertedType::UINT_64 => 0..=i64::MAX,
            _ => i64::MIN..=i64::MAX,
        }
    }

    fn copy_as<T: DataType>(
        &self,
        from: ColumnReader,
        to: &mut SerializedColumnWriter,
        label_of: impl Fn(&T::T) -> Option<i64>,
        stored: impl Fn(i64) -> T::T,
    ) -> Result<u64, Problem> {
        let failed = failed(self.path);
        let (mut from, to) = (get_typed_column_reader::<T>(from), to.typed::<T>());

        let mut changed = 0;
        loop {
            let (mut values, mut definitions, mut repetitions) = (Vec::new(), Vec::new(), Vec::new());
            let read = from.read_records(ROWS_AT_ONCE, Some(&mut definitions), Some(&mut repetitions), &mut values);
            let (rows, _, levels) = read.map_err(failed)?;
            if rows == 0 && levels == 0 {
                return Ok(changed);
            }

            for value in &mut values {
                let Some(&new) = label_of(value).and_then(|old| self.moves.new.get(&old)) else { continue };
                *value = stored(new);
                if label_of(value) != Some(new) || !self.range().contains(&new) {
                    return Err(does_not_fit(self.path, new));
                }
                changed += 1;
            }

            let definitions = (self.descriptor.max_def_level() > 0).then_some(&definitions[..]);
            let repetitions = (self.descriptor.max_rep_level() > 0).then_some(&repetitions[..]);
            to.write_batch(&values, definitions, repetitions).map_err(failed)?;
        }
    }
}
