//! The log that a saved Jupyter notebook holds.

use serde_json::Value;

use crate::storage::text::BOM;

/// Whether a file that starts so is worth reading whole and parsing.
pub fn may_start(bytes: &[u8]) -> bool {
    let start = without_bom(bytes).trim_ascii_start();
    let has = |key: &[u8]| memchr::memmem::find(start, key).is_some();

    start.starts_with(b"{") && has(b"\"cells\"") && has(b"\"cell_type\"")
}

/// Its shell commands and saved outputs, in order. `None` if it is not JSON after all.
pub fn log(bytes: &[u8]) -> Option<String> {
    let notebook: Value = serde_json::from_slice(without_bom(bytes)).ok()?;

    let mut pieces = Vec::new();
    for cell in items(&notebook["cells"]) {
        let source = joined(&cell["source"], "");
        if source.trim_start().starts_with('!') {
            pieces.push(source);
        }

        for output in items(&cell["outputs"]) {
            pieces.push(joined(&output["text"], ""));
            pieces.push(joined(&output["data"]["text/plain"], ""));
            pieces.push(joined(&output["traceback"], "\n"));
            if let Some(error) = output["ename"].as_str() {
                pieces.push(format!("{error}: {}", joined(&output["evalue"], "")));
            }
        }
    }

    Some(pieces.into_iter().filter(|piece| !piece.is_empty()).map(|piece| piece + "\n").collect())
}

fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix(BOM).unwrap_or(bytes)
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map(Vec::as_slice).unwrap_or_default()
}

/// A notebook stores text either whole or as a list of lines.
fn joined(text: &Value, separator: &str) -> String {
    match text {
        Value::Array(lines) => lines.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(separator),
        other => other.as_str().unwrap_or_default().to_owned(),
    }
}
