//! Shows a repair as a short diff with counts, or as JSON.

use std::collections::BTreeSet;

use annotate_snippets::renderer::{AnsiColor, Style};
use serde_json::{Value, json};

use super::terminal::{self, BOLD, GREEN};
use crate::commands::fix::{Changes, End, FILES_QUOTED, Fixed, Repaired, Round, Written};
use crate::finding::{Finding, Remedy};
use crate::project::request::Request;
use crate::util::paths;
use crate::util::words::{counted, printable};

const BOM_BYTES: usize = 3;
const REMOVED: Style = AnsiColor::Red.on_default();
const ADDED: Style = AnsiColor::Green.on_default();

pub fn json(fixed: &Fixed) -> Value {
    let repaired = match &fixed.end {
        Ok(End::Repaired(repaired)) => Some(repaired),
        _ => None,
    };
    let rounds = repaired.map_or(&[][..], |repaired| &repaired.rounds);

    let (outcome, refusal) = match &fixed.end {
        Err(problem) => ("refused", Some(problem)),
        Ok(End::RolledBack | End::Restored(_)) => ("undone", None),
        Ok(End::Repaired(repaired)) => match &repaired.written {
            Written::NothingToDo => ("unchanged", None),
            Written::Previewed(refusal) => ("previewed", refusal.as_ref()),
            Written::Copies { .. } => ("copied", None),
            Written::InPlace => ("applied", None),
        },
    };

    let restored = match &fixed.end {
        Ok(End::Restored(files)) => &files[..],
        Ok(End::RolledBack) => fixed.rolled_back.as_deref().unwrap_or_default(),
        _ => &[],
    };
    let changed = rounds.iter().flat_map(|round| &round.changes).filter(|changes| changes.count > 0);
    // A file may change in several rounds.
    let files: BTreeSet<_> =
        changed.map(|changes| &changes.path).chain(restored).map(|path| paths::shown(path)).collect();

    let repairs = rounds.iter().flat_map(|round| &round.choice.taken).map(|taken| &taken.remedy.summary);
    let notes = rounds.iter().flat_map(|round| round.choice.notes.iter().cloned());
    json!({
        "schema": super::json::SCHEMA,
        "outcome": outcome,
        "verdict": repaired.map(|repaired| repaired.report.verdict()),
        "repairs": Vec::from_iter(repairs),
        "files": files,
        "mapping": repaired.and_then(|repaired| repaired.mapping.as_deref()).map(paths::shown),
        "notes": Vec::from_iter(rollback(fixed).into_iter().chain(notes)),
        "refusal": refusal.map(ToString::to_string),
        "check": repaired.map(|repaired| super::json::report(&repaired.report)),
    })
}

/// All but the problem that stopped it, which goes to standard error.
pub fn text(fixed: &Fixed, request: &Request) -> String {
    let mut text = rollback(fixed).map(|sentence| sentence + "\n\n").unwrap_or_default();

    match &fixed.end {
        Ok(End::Restored(files)) => text += &format!("Restored {}.\n", counted(files.len() as u64, "file")),
        Ok(End::Repaired(repaired)) => {
            for one in &repaired.rounds {
                text += &round(one, request);
            }
            text += &closing(repaired);
        }
        Ok(End::RolledBack) | Err(_) => {}
    }
    text
}

fn rollback(fixed: &Fixed) -> Option<String> {
    let files = counted(fixed.rolled_back.as_ref()?.len() as u64, "file");
    Some(format!("An interrupted fix was rolled back, restoring {files}."))
}

/// What was written, and the verdict.
fn closing(repaired: &Repaired) -> String {
    let mut text = String::new();
    if let Some(path) = &repaired.mapping {
        let path = printable(&paths::shown(path));
        text += &format!("Predictions must be mapped back. The old-to-new table is {path}\n");
    }

    text += &match &repaired.written {
        Written::NothingToDo => String::new(),
        Written::Previewed(None) => {
            "Nothing was written. Add --apply to write it; `inbounds fix --undo` then takes it back.\n".to_owned()
        }
        Written::Previewed(Some(refusal)) => {
            format!(
                "Nothing was written, and {BOLD}--apply would be refused{BOLD:#}:\n{}\n",
                printable(&refusal.to_string())
            )
        }
        Written::Copies { folder, files } => format!(
            "Wrote {} under {}. The originals are unchanged: point your config at the copies.\n",
            counted(*files, "file"),
            printable(&paths::shown(folder))
        ),
        Written::InPlace => "Applied; `inbounds fix --undo` restores every byte.\n\n".to_owned(),
    };

    let shows_findings = match repaired.written {
        Written::NothingToDo => repaired.rounds.iter().all(|round| round.choice.left.is_empty()),
        Written::InPlace => true,
        Written::Previewed(_) | Written::Copies { .. } => false,
    };
    text + &if shows_findings {
        terminal::without_warnings(&repaired.report)
    } else {
        terminal::verdict(&repaired.report)
    }
}

fn round(Round { choice, changes }: &Round, request: &Request) -> String {
    let mut text = String::new();
    for taken in &choice.taken {
        text += &repair(&taken.remedy, taken.finding.as_ref(), request);
    }

    let changed: Vec<_> = changes.iter().filter(|changes| changes.count > 0).collect();
    text += &diffs(&changed);
    text += &link_notes(&changed);
    for note in &choice.notes {
        text += &format!("note: {}\n", printable(note));
    }
    if !changed.is_empty() || !choice.notes.is_empty() {
        text.push('\n');
    }

    for finding in &choice.left {
        text += &format!("{BOLD}This one needs you:{BOLD:#}\n{}\n", terminal::finding(finding));
    }
    text
}

/// The remedy that was chosen, and the others that the finding has.
fn repair(remedy: &Remedy, finding: Option<&Finding>, request: &Request) -> String {
    let mut text = format!("{GREEN}repair{GREEN:#}{BOLD}: {}{BOLD:#}\n", terminal::lines(&remedy.summary));
    if let Some(finding) = finding {
        text += &format!("  = for: {}\n", printable(&finding.message));
    }
    text += &format!("  = effect: {}\n", remedy.consequence);

    let others = finding.iter().flat_map(|finding| &finding.remedies).filter(|other| *other != remedy);
    for other in others {
        let how = other.flags().map_or("by hand".to_owned(), |flags| request.fix_command(&flags));
        text += &format!("  = or: {} ({})\n", printable(&other.summary), printable(&how));
    }
    text + "\n"
}

fn diffs(changed: &[&Changes]) -> String {
    let (shown, more) = changed.split_at(changed.len().min(FILES_QUOTED));
    let mut text: String = shown.iter().map(|changes| diff(changes)).collect();

    if let Some(first) = more.first() {
        let count = counted(more.iter().map(|changes| changes.count).sum(), first.unit);
        text += &format!("... and {count} in {}\n", counted(more.len() as u64, "more file"));
    }
    text
}

fn diff(changes: &Changes) -> String {
    let path = printable(&paths::shown(&changes.path));
    let mut text = format!("{BOLD}{path}{BOLD:#}: {}\n", counted(changes.count, changes.unit));

    for (place, new) in &changes.samples {
        let (Some(old), Some(span)) = (&place.excerpt, place.span) else { continue };
        let line =
            |style: Style, sign: char, content: &str| format!("{style}{:>7} {sign} {content}{style:#}\n", old.line);

        if new.contains('\n') {
            for added in new.lines().filter(|added| !["", ","].contains(&added.trim())) {
                text += &line(ADDED, '+', &printable(added));
            }
            continue;
        }

        text += &line(REMOVED, '-', &[old.before.as_str(), &old.marked, &old.after].concat());
        let is_within_line = span.range().len() <= old.marked.len().max(BOM_BYTES);
        let leaves_something = is_within_line && old.after.starts_with(|c| c != ',');
        if !new.is_empty() || leaves_something {
            text += &line(ADDED, '+', &[old.before.as_str(), &printable(new), &old.after].concat());
        }
    }
    text
}

/// Says what happens to files that have other names.
fn link_notes(changed: &[&Changes]) -> String {
    let note = |applies: fn(&Changes) -> bool, what: &str| {
        let files: Vec<_> = changed.iter().filter(|changes| applies(changes)).collect();
        let Some(first) = files.first() else { return String::new() };
        let path = printable(&paths::shown(&first.path));
        format!("note: {path} ({} in all) is {what}\n", counted(files.len() as u64, "file"))
    };

    let symbolic = note(
        Changes::is_behind_link,
        "reached through a symbolic link. The link stays, and the file behind it changes for everyone who uses it; \
        --output DIR avoids that",
    );
    let hard =
        note(|changes| changes.is_hard_linked, "hard-linked. The link is broken, so other names keep the old content");
    symbolic + &hard
}
