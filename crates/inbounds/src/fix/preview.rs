//! Shows a repair as a short diff with counts.

use annotate_snippets::renderer::{AnsiColor, Style};

use super::choose::Choice;
use super::rewrite::Changes;
use crate::finding::Finding;
use crate::formats::mask;
use crate::output::terminal::{self, BOLD, GREEN};
use crate::request::Request;
use crate::words::{counted, printable};
use crate::{locate, paths};

const FILES_SHOWN: usize = 5;
const BOM_BYTES: usize = 3;
const REMOVED: Style = AnsiColor::Red.on_default();
const ADDED: Style = AnsiColor::Green.on_default();

/// Reads the lines that the diff will show, which must happen before the files are replaced.
pub fn quote_originals(changes: &mut [Changes]) {
    let shown = changes.iter_mut().filter(|changes| changes.count > 0).take(FILES_SHOWN);
    locate::locate(shown.flat_map(|changes| &mut changes.samples).map(|(place, _)| place));
}

pub fn text(choice: &Choice, changes: &[Changes], request: &Request) -> String {
    let mut text = String::new();
    for (remedy, finding) in &choice.taken {
        text += &format!("{GREEN}repair{GREEN:#}{BOLD}: {}{BOLD:#}\n", printable(&remedy.summary));
        text.extend(finding.iter().map(|finding| format!("  = for: {}\n", printable(&finding.message))));
        text += &format!("  = effect: {}\n", remedy.consequence);
        for other in finding.iter().flat_map(|finding| &finding.remedies).filter(|other| *other != remedy) {
            let how = if other.is_manual() { "by hand".to_owned() } else { request.fix_command(&other.needs) };
            text += &printable(&format!("  = or: {} ({how})", other.summary));
            text.push('\n');
        }
        text.push('\n');
    }
    let changed: Vec<_> = changes.iter().filter(|changes| changes.count > 0).collect();
    text.extend(changed.iter().take(FILES_SHOWN).map(|changes| diff(changes)));
    if let Some(more) = changed.get(FILES_SHOWN..).filter(|more| !more.is_empty()) {
        text += &format!(
            "... and {} in {}\n",
            counted(more.iter().map(|changes| changes.count).sum(), more[0].unit),
            counted(more.len() as u64, "more file")
        );
    }
    text.extend(sharing(&changed));
    if let Some((split, ..)) = choice.table.first().filter(|first| choice.table.iter().all(|row| row.0 == first.0)) {
        text += &format!(
            "note: only the split {} is renumbered. Any other file with these ids must change alike; add each with --data\n",
            printable(split)
        );
    }
    if !changed.is_empty() {
        text.push('\n');
    }
    text.extend(
        choice
            .unoffered
            .map(|strategy| format!("note: --strategy {} does not apply to what was found\n", strategy.flag())),
    );
    for finding in &choice.left {
        // The plain command is the one that is running.
        let command = finding.command.clone().filter(|command| *command != request.fix_command(&[]));
        text += &format!(
            "{BOLD}This one needs you:{BOLD:#}\n{}\n",
            terminal::finding(&Finding { command, ..finding.clone() })
        );
    }
    text
}

fn diff(changes: &Changes) -> String {
    let mut text = format!(
        "{BOLD}{}{BOLD:#}: {}\n",
        printable(&paths::shown(&changes.path)),
        counted(changes.count, changes.unit)
    );
    for (place, new) in changes.samples.clone() {
        let (Some(old), Some(span)) = (place.excerpt, place.span) else { continue };
        let mut line = |style: Style, sign: char, content: &str| {
            text += &format!("{style}{:>7} {sign} {content}{style:#}\n", old.line)
        };
        if new.contains('\n') {
            new.lines().filter(|added| !added.trim().is_empty()).for_each(|added| line(ADDED, '+', &printable(added)));
            continue;
        }
        line(REMOVED, '-', &[old.before.as_str(), &old.marked, &old.after].concat());
        let is_within_line = span.range().len() <= old.marked.len().max(BOM_BYTES);
        if !new.is_empty() || (is_within_line && old.after.starts_with(|c| c != ',')) {
            line(ADDED, '+', &[old.before.as_str(), &printable(&new), &old.after].concat());
        }
    }
    text
}

/// Says what happens to files that have other names.
fn sharing(changed: &[&Changes]) -> Vec<String> {
    let linked = |changes: &&&Changes| {
        changes.path.canonicalize().is_ok_and(|real| {
            !paths::absolute(&changes.path).ends_with(paths::relative(&real))
                && changes.path.ancestors().any(|part| part.is_symlink())
        })
    };
    let groups = [
        (
            changed.iter().filter(linked).collect::<Vec<_>>(),
            "reached through a symbolic link. The link stays, and the file behind it changes for everyone who uses it; --output DIR avoids that",
        ),
        (
            changed.iter().filter(|changes| changes.is_hard_linked).collect(),
            "hard-linked. The link is broken, so other names keep the old content",
        ),
    ];
    let note = |(files, what): (Vec<&&Changes>, &str)| {
        Some(format!(
            "note: {} ({} in all) is {what}\n",
            printable(&paths::shown(&files.first()?.path)),
            counted(files.len() as u64, "file")
        ))
    };
    groups.into_iter().filter_map(note).collect()
}

pub fn mapping_table(rows: &[(String, i64, i64, String)]) -> String {
    let quoted = |text: &str| format!("\"{}\"", text.replace('"', "\"\""));
    let lines = rows
        .iter()
        .map(|(split, old, new, name)| format!("{},{},{new},{}\n", quoted(split), mask::spelled(*old), quoted(name)));
    ["split,old,new,name\n".to_owned()].into_iter().chain(lines).collect()
}
