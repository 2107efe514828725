//! Findings in the compiler's style. Colour is always written here, and the output stream strips it where unwanted.

use std::collections::HashSet;

use annotate_snippets::renderer::{AnsiColor, Style};
use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use crate::finding::{Effect, Excerpt, FieldSummary, Finding, Place, Report, SplitSummary};
use crate::util::paths;
use crate::util::words::{clipped, counted, number, printable};

pub const BOLD: Style = Style::new().bold();
pub const RED: Style = AnsiColor::BrightRed.on_default().bold();
pub const GREEN: Style = AnsiColor::BrightGreen.on_default().bold();
pub const YELLOW: Style = AnsiColor::Yellow.on_default().bold();

const RELATED_SHOWN: usize = 3;
const OTHER_FILES_SHOWN: usize = 3;
const LONGEST_DETAIL: usize = 110;
/// Wide enough that the library never cuts a line, which is cut around its mark already.
const WIDEST: usize = 400;
/// Stands for a snippet's position until it is rendered. It cannot come from the user's text, which is made printable.
const POSITION: char = '\u{2028}';

/// `path:line:column`, or the path and a position of another kind.
pub fn position(place: &Place) -> String {
    let cell = place.cell.map(|cell| format!(":cell {cell}")).unwrap_or_default();
    let path = printable(&paths::shown(&place.path)) + &cell;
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

    let primary = finding.locations.iter().take(1).map(|place| (place, AnnotationKind::Primary));
    let related = finding.related.iter().take(RELATED_SHOWN).map(|place| (place, AnnotationKind::Context));
    let mut positions = Vec::new();
    for (place, kind) in primary.chain(related) {
        if let Some(excerpt) = &place.excerpt {
            group = group.element(snippet(excerpt, &place.note, kind));
            positions.push(position(place));
        } else {
            group = group.element(without_snippet(place));
        }
    }

    for (name, text) in facts {
        if let Some(text) = text {
            group = group.element(Level::NOTE.with_name(*name).message(printable(text)));
        }
    }

    let mut text = with_positions(&Renderer::styled().term_width(WIDEST).render(&[group]), &positions);
    if let Some(help) = &finding.help {
        text += &format!("\n{GREEN}help{GREEN:#}: {}", lines(help));
    }
    if let Some(command) = &finding.command {
        text += &format!("\n{GREEN}fix{GREEN:#}: {}", printable(command));
    }
    text + "\n"
}

fn snippet(excerpt: &Excerpt, note: &str, kind: AnnotationKind) -> Snippet<'static, Annotation<'static>> {
    let Excerpt { before, marked, after, line, .. } = excerpt;
    let label = (!note.is_empty()).then(|| printable(note));
    let annotation = kind.span(before.len()..before.len() + marked.len()).label(label);

    let source = Snippet::source(format!("{before}{marked}{after}"));
    source.line_start(*line as usize).path(POSITION.to_string()).annotation(annotation)
}

fn without_snippet(place: &Place) -> Origin<'static> {
    let mut text = position(place);
    if place.within.is_some() && !place.note.is_empty() {
        text += &format!(": {}", printable(&place.note));
    }
    Origin::path(text)
}

/// The library sees only a window of each line, so the column that it prints is replaced by the true one.
fn with_positions(rendered: &str, positions: &[String]) -> String {
    let mut parts = rendered.split(POSITION);
    let mut text = parts.next().unwrap_or_default().to_owned();

    for (position, rest) in positions.iter().zip(parts) {
        text += position;
        text += rest.trim_start_matches(|c: char| c == ':' || c.is_ascii_digit());
    }
    text
}

pub fn finding(finding: &Finding) -> String {
    let runtime = finding.runtime.clone().unwrap_or_default();
    let facts = [
        ("module", runtime.module),
        ("when", runtime.when),
        ("sample", runtime.sample),
        ("record", runtime.record),
        ("found", finding.found.clone()),
        ("also", other_files(&finding.locations)),
        ("limit", finding.limit.clone()),
        ("effect", finding.consequence.clone()),
        ("cause", finding.cause.clone()),
    ];
    diagnostic(finding, &facts)
}

/// The first place in each of the files that the snippet does not show.
fn other_files(places: &[Place]) -> Option<String> {
    let mut files = HashSet::new();
    let firsts = places.iter().filter(|place| files.insert(&place.path));
    let others: Vec<_> = firsts.skip(1).map(position).collect();

    if others.len() > OTHER_FILES_SHOWN {
        return Some(others[..OTHER_FILES_SHOWN].join(", ") + ", and more");
    }
    (!others.is_empty()).then(|| others.join(", "))
}

#[derive(Clone, Copy, PartialEq)]
pub enum Warnings {
    /// A line each.
    Brief,
    InFull,
}

pub fn report(report: &Report, warnings: Warnings) -> String {
    let (mut text, mut brief) = (String::new(), String::new());
    for found in &report.findings {
        if found.effect == Effect::Warning && warnings == Warnings::Brief {
            brief += &one_line(found);
        } else {
            text += &(finding(found) + "\n");
        }
    }

    if !brief.is_empty() {
        text += &brief;
        text += "(--verbose shows warnings in full)\n\n";
    }
    text + &coverage(report) + &handover(report) + &verdict(report)
}

fn one_line(warning: &Finding) -> String {
    let mut line = format!("{YELLOW}warning[{}]{YELLOW:#}: {}", warning.rule.name, printable(&warning.message));

    if let Some(detail) = warning.found.clone().or_else(|| warning.locations.first().map(position)) {
        line += &format!(": {}", printable(&clipped(&detail, LONGEST_DETAIL)));
    }
    line + "\n"
}

/// For a check that accompanies another command's output.
pub fn without_warnings(report: &Report) -> String {
    let mut text = String::new();
    for found in report.findings.iter().filter(|found| found.effect > Effect::Warning) {
        text += &(finding(found) + "\n");
    }
    text + &verdict(report)
}

fn coverage(report: &Report) -> String {
    let mut lines = Vec::new();
    for field in &report.fields {
        lines.push(field_heading(report, field));
        for split in &field.splits {
            let values = if field.limit.is_none() { super::values(split) } else { None };
            lines.push(split_line(split) + &values.map(|values| format!("; {values}")).unwrap_or_default());
        }
        lines.extend(field.needs.iter().map(|need| format!("  {}", super::need(field, need))));
    }

    for config in &report.configs {
        lines.push(format!("{}: {}", paths::shown(&config.path), config.verdict));
    }
    lines.extend(report.notes.iter().map(|note| format!("note: {note}")));

    lines.iter().map(|line| printable(line) + "\n").collect()
}

fn field_heading(report: &Report, field: &FieldSummary) -> String {
    let framework = field.config.as_ref().map_or(report.framework, |config| config.framework);
    let mut subject = framework.unwrap_or("no framework").to_owned();
    if let Some(config) = &field.config {
        subject += &format!(", for {}", paths::shown(&config.path));
    }

    match &field.limit {
        Some((size, origin)) => {
            format!("{subject}: checked each {} against a limit of {size}, from {origin}", field.noun)
        }
        None => format!("{subject}: read each {}, with no limit to check it against", field.noun),
    }
}

fn split_line(split: &SplitSummary) -> String {
    let mut line = format!("  {}: {}", split.name, counted(split.labels, split.unit));
    if split.skipped > 0 {
        line += &format!(" ({} skipped by the loader)", number(split.skipped));
    }

    line += " in ";
    if split.files > 1 {
        line += &format!("{} under ", counted(split.files, "file"));
    }
    line + &paths::shown(&split.path)
}

pub fn handover(report: &Report) -> String {
    let Some(command) = &report.rehearse else { return String::new() };
    format!("{GREEN}next{GREEN:#}: let your own code answer, with no GPU: {}\n", printable(command))
}

pub fn verdict(report: &Report) -> String {
    let (style, advice) = match report.worst() {
        Effect::Crash | Effect::SilentError => (RED, String::new()),
        Effect::Unknown => (YELLOW, String::new()),
        Effect::Warning => {
            let run = printable(report.run.as_deref().unwrap_or("inbounds run -- COMMAND"));
            (GREEN, format!(". That covers stored labels only: if a crash remains, use `{run}`"))
        }
    };
    format!("{style}{}{style:#}: {}{advice}\n", report.verdict(), printable(&report.meaning()))
}
