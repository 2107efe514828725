//! Phrases about a rehearsal that the terminal and the page share.

use crate::commands::rehearse::{BadSample, Loader, Rehearsal, Tier};
use crate::util::words::{counted, number};

pub fn index(sample: &BadSample) -> String {
    let doubt = if sample.evidence == "guess" { " (a guess)" } else { "" };
    format!("{}{doubt}", sample.index)
}

pub fn coverage(loader: &Loader) -> String {
    let mut text = match loader.samples {
        _ if !loader.read => return "never read".to_owned(),
        Some(samples) => format!("{} of {}", number(loader.seen), counted(samples, "sample")),
        None => format!("{} of an unknown number", counted(loader.seen, "sample")),
    };

    if loader.random && loader.passes > 1 {
        text += &format!(", drawn {} times on average", loader.passes);
    }
    text
}

pub fn fence(tier: Tier) -> &'static str {
    match tier {
        Tier::Namespaces => "namespaces; every write went to a scratch folder",
        Tier::Landlock => "landlock; writes went to a scratch folder or were refused",
        Tier::None if cfg!(unix) => "none; Python's writes went to a scratch folder, but other programs' may not have",
        Tier::None => "none; the script's writes were real",
    }
}

pub fn meaning(rehearsal: &Rehearsal) -> &'static str {
    match (rehearsal.faults.is_empty(), rehearsal.gaps.is_empty()) {
        (false, true) => "the run will raise",
        (false, false) => "the run will raise, and there may be more: not everything could be checked",
        (true, false) => "no fault was found, but not everything could be checked",
        (true, true) if rehearsal.coverage.is_empty() => "no index was out of bounds in the steps that were rehearsed",
        (true, true) => "every loader was read whole, and no sample would crash the run",
    }
}
