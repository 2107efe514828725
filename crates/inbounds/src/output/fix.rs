//! Shows a repair as a short diff with counts.

use annotate_snippets::renderer::{AnsiColor, Style};

use super::terminal::{self, BOLD, GREEN};
use crate::commands::fix::{Changes, Choice, End, FILES_QUOTED, Fixed, Repaired, Written};
use crate::finding::{Finding, Remedy};
use crate::project::request::Request;
use crate::util::paths;
use crate::util::words::{counted, printable};

const BOM_BYTES: usize = 3;
const REMOVED: Style = AnsiColor::Red.on_default();
const ADDED: Style = AnsiColor::Green.on_default();

/// All but the problem that stopped it, which goes to standard error.
pub fn text(fixed: &Fixed, request: &Request) -> String {
    let mut text = String::new();
    if let Some(files) = fixed.rolled_back {
        text += &format!("An interrupted fix was rolled back, restoring {}.\n\n", counted(files, "file"));
    }

    match &fixed.end {
        Ok(End::Restored(files)) => text += &format!("Restored {}.\n", counted(*files, "file")),
        Ok(End::Repaired(repaired)) => {
            for (choice, changes) in &repaired.rounds {
                text += &round(choice, changes, request);
            }
            text += &closing(repaired);
        }
        Ok(End::RolledBack) | Err(_) => {}
    }
    text
}

/// What was written, and the verdict.
fn closing(repaired: &Repaired) -> String {
    let verdict = terminal::verdict(&repaired.report);
    let findings = terminal::without_warnings(&repaired.report);
    let errors_were_shown = repaired.rounds.iter().any(|(choice, _)| !choice.left.is_empty());

    match &repaired.written {
        Written::NothingToDo if errors_were_shown => verdict,
        Written::NothingToDo => findings,
        Written::MapWasApplied => format!(
            "This --map has been applied to these files already, so it was left out. \
            `inbounds fix --undo` takes it back.\n\n{findings}"
        ),
        Written::Previewed => {
            format!(
                "Nothing was written. Add --apply to write it; `inbounds fix --undo` then takes it back.\n{verdict}"
            )
        }
        Written::Copies { folder, files } => format!(
            "Wrote {} under {}. The originals are unchanged: point your config at the copies.\n{verdict}",
            counted(*files, "file"),
            printable(&paths::shown(folder))
        ),
        Written::InPlace { mapping } => {
            let mut text = String::new();
            if let Some(path) = mapping {
                text += &format!("Predictions must be mapped back. The old-to-new table is {}\n", paths::shown(path));
            }
            text + &format!("Applied; `inbounds fix --undo` restores every byte.\n\n{findings}")
        }
    }
}

fn round(choice: &Choice, changes: &[Changes], request: &Request) -> String {
    let mut text = String::new();
    for (remedy, finding) in &choice.taken {
        text += &repair(remedy, finding.as_ref(), request);
    }

    let changed: Vec<_> = changes.iter().filter(|changes| changes.count > 0).collect();
    text += &diffs(&changed);
    text += &link_notes(&changed);
    if let Some(first) = choice.table.first()
        && choice.table.iter().all(|row| row.split == first.split)
    {
        text += &format!(
            "note: only the split {} is renumbered. Any other file with these ids must change alike; add each with --data\n",
            printable(&first.split)
        );
    }
    if !changed.is_empty() {
        text.push('\n');
    }

    if let Some(strategy) = choice.unoffered {
        text += &format!("note: --strategy {} does not apply to what was found\n", strategy.flag());
    }
    for finding in &choice.left {
        // The plain command is the one that is running.
        let command = finding.command.clone().filter(|command| *command != request.fix_command(&[]));
        let shown = terminal::finding(&Finding { command, ..finding.clone() });
        text += &format!("{BOLD}This one needs you:{BOLD:#}\n{shown}\n");
    }
    text
}

/// The remedy that was chosen, and the others that the finding has.
fn repair(remedy: &Remedy, finding: Option<&Finding>, request: &Request) -> String {
    let mut text = format!("{GREEN}repair{GREEN:#}{BOLD}: {}{BOLD:#}\n", printable(&remedy.summary));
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
            for added in new.lines().filter(|added| !added.trim().is_empty()) {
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
