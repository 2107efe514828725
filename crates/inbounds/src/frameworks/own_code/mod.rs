//! No framework: each stored label is the index, after whatever `inbounds.toml` says is done to it.

mod names;
mod stated;
mod tokens;

use std::ops::ControlFlow;
use std::path::Path;

use super::shared::DEFAULT_IGNORE_INDEX;
use crate::finding::Finding;
use crate::formats::table;
use crate::plan::*;
use crate::project::request::ChosenColumn;
use crate::project::search::sniff::Hints;
use crate::project::{Described, Project, named_split, search, split_of};
use crate::scan;
use crate::util::paths;
use crate::util::words::{command, listed, quoted};

pub fn describe(project: &Project, plan: &mut Plan) -> Described {
    if let Some(file) = project.target_file("toml") {
        return stated::describe_all(project, file, plan);
    }
    if let Some(described) = stated::describe_if_listed(project, plan) {
        return described;
    }

    // `y_train` and `y_test` share a numbering, whereas `user` and `item` have one each.
    let columns = &project.request.columns;
    if columns.iter().all(|column| column.size.is_none() && named_split(&column.name).is_some()) {
        return describe_field(project, columns, plan);
    }
    columns.chunks(1).try_for_each(|column| describe_field(project, column, plan))
}

/// One numbering, which these columns hold. Without any, the labels' own column is looked for.
fn describe_field(project: &Project, columns: &[ChosenColumn], plan: &mut Plan) -> Described {
    let request = project.request;
    let mut names: Vec<_> = columns.iter().map(|column| Some(column.name.as_str())).collect();
    if names.is_empty() {
        names.push(None);
    }

    let mut sources = Vec::new();
    for column in names {
        let hints = Hints { kind: request.labels, column, names: &[], dtype: request.dtype };
        for path in project.target.iter().chain(&project.data()) {
            sources.extend(sources_in(path, None, &hints, plan)?);
        }
    }
    if let Some(first) = sources.first() {
        note_choice(first, plan);
        tokens::note_unread_ids(first, plan);
    }

    let mut field = match columns {
        [column] if request.columns.len() > 1 || column.size.is_some() => field_of_column(project, column, plan),
        _ if tokens::are_all_tokens(&sources) => tokens::field(project, plan),
        _ => Field::classes(project.class_count("the class count", None, None, plan).map(head)),
    };

    // Only values that go to the loss as they are stored can be meant for it to ignore.
    let are_targets = sources
        .iter()
        .all(|source| matches!(source.format, Format::Table(_) | Format::Array { .. } | Format::Tokens { .. }));
    if field.is_class && are_targets && request.ignore_index.is_empty() {
        field.ignore(&[DEFAULT_IGNORE_INDEX]);
    }

    // With no class count, nothing says that these are classes, and a regression may have fractions and gaps.
    if field.limits.is_empty() {
        sources.iter_mut().for_each(|source| source.reactions.clear());
    }

    let are_masks = sources.iter().any(|source| matches!(source.format, Format::Mask(_)));
    let are_names = names::number(&mut field, &mut sources, plan);
    plan.assume(if are_names {
        "your loader numbers every name, from 0"
    } else if are_masks {
        "your loader passes the mask values on as stored, and neither thresholds nor renumbers them"
    } else {
        "your loader passes every label on as stored"
    });

    plan.sources.extend(sources);
    plan.add_field(field);
    Ok(())
}

/// One of several columns, or one with a size of its own. Unless it is named as labels are, it indexes a table.
fn field_of_column(project: &Project, column: &ChosenColumn, plan: &mut Plan) -> Field {
    let count = match column.size {
        Some(size) => Some(ClassCount::new(size, Setting::flag(&format!("--column {}", column.spelled())))),
        None => project.given_count(),
    };
    if count.is_none() {
        let help = format!("give it with {}", command(["--column", &format!("{}=N", column.name)]));
        plan.faults.push(Finding::unresolved(format!("the column {} has no limit", quoted(&column.name)), help));
    }

    let is_class = table::find(std::slice::from_ref(&column.name), None).is_some();
    let limit = count.map(if is_class { head } else { rows });
    Field { is_class, ..Field::of(&format!("{} value", column.name), limit) }
}

fn head(count: ClassCount) -> Limit {
    Limit::head(count, crash("training stops with a device-side assert at the first batch that holds one"))
}

fn rows(count: ClassCount) -> Limit {
    Limit { holder: format!("a table with {} rows", count.size), ..head(count) }
}

/// The labels at a path, for the field that is added next. Without a `split`, their own paths tell it.
fn sources_in(path: &Path, split: Option<&str>, hints: &Hints, plan: &mut Plan) -> Described<Vec<Source>> {
    let mut sources = Vec::new();
    for (files, format) in search::labels_in(path, hints, plan)? {
        for format in by_array(&files, format) {
            let own = if let Format::Array { name: Some(name) } = &format { named_split(name) } else { None };
            let split = own.or(split).unwrap_or(split_of(files.path()));

            let source = Source::new(split, plan.next_field(), files.clone(), format)
                .with_loss()
                .on(
                    &[Defect::EmptyLabel],
                    crash("a missing label is read as NaN or None, which no loss accepts as a class"),
                )
                .on(&[Defect::FractionalLabel], silent("casting to an integer cuts it to another class"))
                .on(
                    &[Defect::NotNormalised],
                    silent("it is learnt in the wrong place, or indexes past a detector's grid"),
                );
            sources.push(source);
        }
    }
    Ok(sources)
}

/// An archive with arrays such as `y_train` and `y_test` is read an array at a time, training's first.
fn by_array(files: &Files, format: Format) -> Vec<Format> {
    if let (Files::One(path), Format::Array { name: None }) = (files, &format)
        && paths::extension(path) == "npz"
        && let Ok(mut names) = scan::chosen_arrays(path, None)
        && names.iter().any(|name| named_split(name).is_some())
    {
        names.sort_by_key(|name| named_split(name) != Some("train"));
        return names.into_iter().map(|name| Format::Array { name: Some(name) }).collect();
    }
    vec![format]
}

/// Says what was read, where there was a choice.
fn note_choice(source: &Source, plan: &mut Plan) {
    let choice = match (&source.files, &source.format) {
        (Files::One(path), Format::Table(Column { name: None, .. })) => {
            chosen_column(path).map(|choice| format!("{choice}; choose another with --column"))
        }
        (Files::Each(walk) | Files::Paired(Pairing { labels: walk, .. }), _) => {
            chosen_names(walk).map(|choice| format!("only files whose names {choice} were taken for masks"))
        }
        _ => None,
    };

    if let Some(choice) = choice {
        plan.note(choice);
    }
}

fn chosen_column(path: &Path) -> Option<String> {
    let columns = table::columns(path).unwrap_or_default();
    let candidates = table::candidates(&columns);

    let Some((read, others)) = candidates.split_first() else {
        let [_, .., last] = &columns[..] else { return None };
        table::read(path, None, &mut |_| ControlFlow::Break(())).ok()?;
        return Some(format!("took the column {} for the labels", quoted(last)));
    };
    if others.is_empty() {
        return None;
    }
    Some(format!("read the column {}, and not {}", quoted(read), listed(others.iter().map(|name| quoted(name)))))
}

fn chosen_names(walk: &Walk) -> Option<String> {
    match walk.suffixes[0].split_once('.') {
        Some((mark, _)) if !mark.is_empty() => Some(format!("end with {mark}")),
        _ if !walk.prefix.is_empty() => Some(format!("start with {}", walk.prefix)),
        _ => None,
    }
}
