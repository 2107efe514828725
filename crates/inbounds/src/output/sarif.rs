//! SARIF 2.1.0, for code scanning.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::finding::{Effect, Finding};
use crate::place::Place;
use crate::report::Report;
use crate::{paths, rules};

/// Code scanning services refuse a result with more locations than this.
const RELATED: usize = 10;

pub fn report(report: &Report) -> Value {
    let names: Vec<_> =
        report.findings.iter().map(|finding| finding.rule).collect::<BTreeSet<_>>().into_iter().collect();
    let described = names.iter().filter_map(|name| rules::named(name));
    let described = described.map(|rule| json!({"id": rule.name, "shortDescription": {"text": rule.summary}, "help": {"text": rule.explanation, "markdown": rule.page()}}));
    let result = |finding: &Finding| {
        let related = finding.related.iter().chain(finding.locations.iter().skip(1)).take(RELATED).zip(0..).map(|(place, id)| {
            json!({"id": id, "physicalLocation": location(place), "message": {"text": place.note.replace('[', "\\[").replace(']', "\\]")}})
        });
        json!({
            "ruleId": finding.rule,
            "ruleIndex": names.binary_search(&finding.rule).ok(),
            "level": if finding.effect == Effect::Warning { "warning" } else { "error" },
            // Unescaped brackets would make a link out of a name in the data.
            "message": {"text": super::paragraph(finding).replace('[', "\\[").replace(']', "\\]")},
            "locations": finding.locations.iter().chain(&finding.related).take(1).map(|place| json!({"physicalLocation": location(place)})).collect::<Vec<_>>(),
            "relatedLocations": related.collect::<Vec<_>>(),
        })
    };
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "inbounds", "version": env!("CARGO_PKG_VERSION"), "rules": described.collect::<Vec<_>>()}},
            "columnKind": "unicodeCodePoints",
            "results": report.findings.iter().map(result).collect::<Vec<_>>(),
            "properties": {"verdict": report.verdict()},
        }],
    })
}

fn location(place: &Place) -> Value {
    let path = paths::shown(&place.path);
    let is_absolute = paths::relative(&place.path).is_absolute();
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) || (is_absolute && byte == b':');
    let encoded: String = path
        .bytes()
        .map(|byte| if is_plain(byte) { char::from(byte).to_string() } else { format!("%{byte:02X}") })
        .collect();
    let mut location = json!({"artifactLocation": {"uri": if is_absolute { format!("file:///{}", encoded.trim_start_matches('/')) } else { encoded }}});
    if let Some(excerpt) = &place.excerpt {
        location["region"] = json!({"startLine": excerpt.line, "startColumn": excerpt.column});
    }
    location
}
