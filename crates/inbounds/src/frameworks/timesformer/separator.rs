//! What stands between a clip's path and its label.

use std::path::Path;

use super::Config;
use crate::plan::{Defect, Plan};
use crate::storage::input::Input;
use crate::storage::text::decode;

pub const KEY: &str = "DATA.PATH_LABEL_SEPARATOR";
pub const DEFAULT: &str = " ";

const CANDIDATES: [&str; 4] = [",", "\t", ";", " "];
const SAMPLED_BYTES: usize = 1 << 16;

/// Where every list uses one separator that is not the configured one, the repair is to configure it.
pub fn offer_remedy(config: &Config, plan: &mut Plan) {
    let mut used = plan.sources.iter().map(|source| used_in(source.files.path()));
    let Some(Some(separator)) = used.next() else { return };
    if used.any(|other| other != Some(separator)) || config.tree.text_at(KEY).unwrap_or(DEFAULT) == separator {
        return;
    }

    let quoted = serde_json::Value::from(separator);
    let remedy = config.setting(KEY).set_to(quoted, "the lists are read as they are written");
    for source in &mut plan.sources {
        source.remedies.insert(Defect::OtherSeparator, remedy.clone());
        source.remedies.insert(Defect::MalformedRow, remedy.clone());
    }
}

/// The separator that splits each of a list's first lines in two.
fn used_in(list: &Path) -> Option<&'static str> {
    let head = Input::open(list).ok()?.read(0, SAMPLED_BYTES).ok()?;
    let whole = if head.len() < SAMPLED_BYTES { head.len() } else { head.iter().rposition(|byte| *byte == b'\n')? };
    let text = decode(&head[..whole]);

    let lines: Vec<_> = text.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect();
    CANDIDATES.into_iter().find(|separator| lines.iter().all(|line| line.matches(separator).count() == 1))
}
