//! The shapes of the tensors in a checkpoint. No weight is read and nothing is executed.

pub mod pickle;

use std::io::{BufReader, Read, Seek};
use std::path::Path;

use serde_json::Value;

use crate::finding::{InFile, Problem};
use crate::storage::input::{not_a, open_regular};
use crate::util::limits;

/// Each tensor's name and shape, in the order of the file.
pub type Shapes = Vec<(String, Vec<i64>)>;

pub fn read(path: &Path) -> Result<Shapes, Problem> {
    let damaged = |error: &dyn std::fmt::Display| not_a(path, "a safetensors or PyTorch checkpoint", error);
    let (mut file, len) = open_regular(path)?;
    let mut head = [0; 9];
    file.read_exact(&mut head).and_then(|()| file.rewind()).map_err(|error| damaged(&error))?;
    let bounded = |reader: &mut dyn Read, most: u64| {
        let mut bytes = Vec::new();
        reader.take(most.min(limits::RECORD_BYTES as u64)).read_to_end(&mut bytes).in_file(path).map(|_| bytes)
    };
    match head {
        [b'P', b'K', 3, 4, ..] => {
            let mut archive = zip::ZipArchive::new(BufReader::new(file)).map_err(|error| damaged(&error))?;
            let name = super::npy::entry_names(&archive)
                .into_iter()
                .find(|name| name.ends_with("data.pkl"))
                .unwrap_or_default();
            let bytes = bounded(&mut archive.by_name(&name).map_err(|error| damaged(&error))?, u64::MAX)?;
            pickle::shapes(&bytes, 1).ok_or_else(|| damaged(&"its pickle cannot be followed"))
        }
        [a, b, c, d, 0, 0, 0, 0, b'{'] => {
            let header_end = 8 + u64::from(u32::from_le_bytes([a, b, c, d]));
            let header: Value =
                serde_json::from_slice(&bounded(&mut file, header_end)?[8..]).map_err(|error| damaged(&error))?;
            let tensors = || header.as_object().into_iter().flatten();
            if tensors()
                .filter_map(|(_, tensor)| tensor["data_offsets"][1].as_u64())
                .any(|end| end.saturating_add(header_end) > len)
            {
                return Err(damaged(&"its tensors end beyond the file"));
            }
            Ok(tensors()
                .filter_map(|(name, tensor)| {
                    Some((name.clone(), tensor["shape"].as_array()?.iter().filter_map(Value::as_i64).collect()))
                })
                .collect())
        }
        // Before torch 1.6: three pickles of preamble, then the object.
        [0x80, ..] => {
            pickle::shapes(&bounded(&mut file, 1 << 26)?, 4).ok_or_else(|| damaged(&"its pickle cannot be followed"))
        }
        _ => Err(damaged(&"it has no known signature")),
    }
}
