//! Findings in the compiler's style. Colour is always written here, and the output stream strips it where unwanted.

use annotate_snippets::renderer::{AnsiColor, Style};
use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use crate::finding::{Effect, Finding, Place, Report};
use crate::util::paths;
use crate::util::words::{counted, number, printable};

pub const BOLD: Style = Style::new().bold();
pub const RED: Style = AnsiColor::BrightRed.on_default().bold();
pub const GREEN: Style = AnsiColor::BrightGreen.on_default().bold();
pub const YELLOW: Style = AnsiColor::Yellow.on_default().bold();

const RELATED_SHOWN: usize = 3;
const OTHER_FILES_SHOWN: usize = 3;
/// Stands for a snippet's position until it is rendered. It cannot come from the user's text, which is made printable.
const POSITION: char = '\u{2028}';

/// `path:line:column`, or the path and a position of another kind.
pub fn position(place: &Place) -> String {
    let path = printable(&paths::shown(&place.path));
    match (&place.excerpt, &place.within) {
        (Some(excerpt), _) => format!("{path}:{}:{}", excerpt.line, excerpt.column),
        (None, Some(within)) => format!("{path}, {within}"),
        (None, None) => path,
    }
}

pub fn lines(text: &str) -> String {
    text.split('\n').map(printable).collect::<Vec<_>>().join("\n")
}

/// A heading, the places, then lines of `name: text`, and lastly the help.
pub fn diagnostic(finding: &Finding, facts: &[(&str, Option<String>)]) -> String {
    let level = match finding.effect {
        Effect::Crash | Effect::SilentError => Level::ERROR,
        Effect::Unknown | Effect::Warning => Level::WARNING.with_name(finding.effect.level()),
    };
    let mut group = Group::with_title(level.primary_title(printable(&finding.message)).id(finding.rule.name));
    let mut positions = Vec::new();
    let primary = finding.locations.first().map(|place| (place, AnnotationKind::Primary));
    for (place, kind) in primary
        .into_iter()
        .chain(finding.related.iter().take(RELATED_SHOWN).map(|place| (place, AnnotationKind::Context)))
    {
        let Some(excerpt) = &place.excerpt else {
            let note = if place.note.is_empty() || place.within.is_none() {
                String::new()
            } else {
                format!(": {}", printable(&place.note))
            };
            group = group.element(Origin::path(position(place) + &note));
            continue;
        };
        let marked = excerpt.before.len()..excerpt.before.len() + excerpt.marked.len();
        let annotation = kind.span(marked).label((!place.note.is_empty()).then(|| printable(&place.note)));
        let window = [excerpt.before.as_str(), &excerpt.marked, &excerpt.after].concat();
        group = group.element(
            Snippet::source(window).line_start(excerpt.line as usize).path(POSITION.to_string()).annotation(annotation),
        );
        positions.push(position(place));
    }
    for (name, text) in facts {
        if let Some(text) = text {
            group = group.element(Level::NOTE.with_name(*name).message(printable(text)));
        }
    }
    // The library sees only a window of the line, so it would print the column within that window.
    let rendered = Renderer::styled().term_width(400).render(&[group]);
    let mut parts = rendered.split(POSITION);
    let mut text = parts.next().unwrap_or_default().to_owned();
    for (position, rest) in positions.iter().zip(parts) {
        text.extend([position.as_str(), rest.trim_start_matches(|c: char| c == ':' || c.is_ascii_digit())]);
    }
    for (name, advice) in
        [("help", finding.help.as_deref().map(lines)), ("fix", finding.command.as_deref().map(printable))]
    {
        text.extend(advice.map(|advice| format!("\n{GREEN}{name}{GREEN:#}: {advice}")));
    }
    text + "\n"
}

pub fn finding(finding: &Finding) -> String {
    let mut others: Vec<&Place> = Vec::new();
    for place in finding.locations.iter().skip(1) {
        if place.path != finding.locations[0].path && others.iter().all(|known| known.path != place.path) {
            others.push(place);
        }
    }
    let more = if others.len() > OTHER_FILES_SHOWN { ", and more" } else { "" };
    let also: Vec<_> = others.into_iter().take(OTHER_FILES_SHOWN).map(position).collect();
    let facts = [
        ("found", finding.found.clone()),
        ("also", (!also.is_empty()).then(|| also.join(", ") + more)),
        ("limit", finding.limit.clone()),
        ("effect", finding.consequence.clone()),
        ("cause", finding.cause.clone()),
    ];
    diagnostic(finding, &facts)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Warnings {
    /// A line each.
    Brief,
    InFull,
}

pub fn report(report: &Report, warnings: Warnings) -> String {
    let (full, brief): (Vec<_>, Vec<_>) =
        report.findings.iter().partition(|found| warnings == Warnings::InFull || found.effect > Effect::Warning);
    let mut text: String = full.into_iter().map(|found| finding(found) + "\n").collect();
    for warning in &brief {
        let detail = warning.found.clone().or_else(|| warning.locations.first().map(position));
        let detail =
            detail.map(|detail| format!(": {}", crate::util::words::clipped(&detail, 110))).unwrap_or_default();
        text += &format!(
            "{YELLOW}warning[{}]{YELLOW:#}: {}{}\n",
            warning.rule.name,
            printable(&warning.message),
            printable(&detail)
        );
    }
    if !brief.is_empty() {
        text += "(--verbose shows warnings in full)\n\n";
    }
    text + &coverage(report) + &verdict(report)
}

/// For a check that accompanies another command's output.
pub fn without_warnings(report: &Report) -> String {
    let serious = report.findings.iter().filter(|found| found.effect > Effect::Warning);
    serious.map(|found| finding(found) + "\n").chain([verdict(report)]).collect()
}

fn coverage(report: &Report) -> String {
    let mut text = String::new();
    for field in &report.fields {
        let limit = field.limit.as_ref().map(|(size, origin)| format!(" against a limit of {size}, from {origin}"));
        text += &format!(
            "{}: checked each {}{}\n",
            report.framework.unwrap_or("no framework"),
            printable(&field.noun),
            printable(&limit.unwrap_or_default())
        );
        for split in &field.splits {
            let skipped = if split.skipped > 0 {
                format!(" ({} skipped by the loader)", number(split.skipped))
            } else {
                String::new()
            };
            let files =
                if split.files > 1 { format!("{} under ", counted(split.files, "file")) } else { String::new() };
            text += &printable(&format!(
                "  {}: {}{skipped} in {files}{}",
                split.name,
                counted(split.labels, split.unit),
                paths::shown(&split.path)
            ));
            text.push('\n');
        }
    }
    report.notes.iter().fold(text, |text, note| text + &format!("note: {}\n", printable(note)))
}

pub fn verdict(report: &Report) -> String {
    let (style, advice) = match report.worst() {
        Effect::Crash | Effect::SilentError => (RED, ""),
        Effect::Unknown => (YELLOW, ""),
        Effect::Warning => {
            (GREEN, ". That covers stored labels only: if a crash remains, use `inbounds run -- COMMAND`")
        }
    };
    format!("{style}{}{style:#}: {}{advice}\n", report.verdict(), report.meaning())
}
