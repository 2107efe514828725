//! Reads a file both ways, for the tests and the fuzzer that hold the two equal.

use super::record::Extent;
use super::{Batch, Options, Record, read};
use crate::storage::input::Input;

/// Each record with its section, and why the file was not read to its end.
pub type Reading = (Vec<String>, Option<String>);

/// By the library alone in one block, and by the fast path in small blocks on several threads.
pub fn readings(bytes: &[u8], block_bytes: usize) -> [Reading; 2] {
    let input = Input::from_bytes("a.json".as_ref(), bytes.to_vec());
    [
        Options { fast_path: false, block_bytes: bytes.len() + 1, ..Options::new(1) },
        Options { block_bytes, ..Options::new(2) },
    ]
    .map(|options| {
        let mut records = Vec::new();
        let mut visit = |batch: Batch| {
            let whole = |extent: Extent| {
                if extent.end == 0 {
                    extent
                } else {
                    Extent::new(extent.range().start + batch.base as usize, extent.range().end + batch.base as usize)
                }
            };
            for one in batch.records {
                let record = Record {
                    span: whole(one.span),
                    id_span: whole(one.id_span),
                    category_span: whole(one.category_span),
                    name: whole(one.name),
                    ..*one
                };
                records.push(format!("{:?} {record:?}", batch.section));
            }
            Ok(())
        };
        let problem = read(&input, options, &mut visit, &|_| {}).problem;
        (records, problem.map(|problem| format!("{problem:?}")))
    })
}
