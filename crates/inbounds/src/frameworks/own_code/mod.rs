//! No framework: each stored label is the index, after whatever `inbounds.toml` says is done to it.

use std::path::{Path, PathBuf};

use crate::config::{ConfigFile, Node, Value};
use crate::finding::{Finding, Problem};
use crate::formats::table;
use crate::plan::*;
use crate::project::search::sniff::Hints;
use crate::project::settings_file::{self, FieldSettings, Paths};
use crate::project::{Described, Project, search};
use crate::scan;
use crate::util::paths;
use crate::util::words::{listed, quoted};

/// What PyTorch's losses ignore unless they are told another value.
const DEFAULT_IGNORE_INDEX: i64 = -100;

fn beyond() -> Outcome {
    crash("training stops with a device-side assert at the first batch that holds one")
}

pub fn describe(project: &Project, plan: &mut Plan) -> Described {
    if let Some(path) = project.target.as_deref().filter(|target| paths::extension(target) == "toml") {
        let (settings, file) = settings_file::read(path, project.catalogue)?;
        return settings.fields.iter().try_for_each(|field| from_settings(project, field, &file, plan));
    }
    if let Some(described) = as_stated(project, plan) {
        return described;
    }
    let (request, paths) = (project.request, project.target.iter().cloned().chain(project.data()).collect::<Vec<_>>());
    let hints = Hints { kind: request.labels, column: request.column.as_deref(), names: &[] };
    let found = paths.iter().map(|path| sources(None, path, &hints, plan)).collect::<Described<Vec<_>>>()?.concat();
    found.iter().take(1).for_each(|source| note_choice(source, plan));
    let count = project.class_count("the class count", None, None, plan);
    let has_default_void = request.ignore_index.is_empty()
        && found.iter().all(|source| matches!(source.format, Format::Table(_) | Format::Array { .. }));
    let ignored = Vec::from_iter(has_default_void.then_some(DEFAULT_IGNORE_INDEX));
    add(
        Field::classes(count.map(|(size, setting)| Limit { ignored, ..Limit::head(size, setting, beyond()) })),
        found,
        plan,
    );
    Ok(())
}

/// A file that the `inbounds.toml` here lists is checked as that states, since its offset may be what makes it fit.
fn as_stated(project: &Project, plan: &mut Plan) -> Option<Described> {
    let request = project.request;
    let target = project.target.as_deref().filter(|_| request.data.is_empty() && request.column.is_none())?;
    let (settings, file) = settings_file::read(Path::new(settings_file::NAME), project.catalogue).ok()?;
    let lists = |field: &&FieldSettings| {
        field.sources.values().flat_map(Paths::all).any(|path| paths::same(&request.mapped(path), target))
    };
    let fields: Vec<_> = settings.fields.iter().filter(lists).collect();
    fields.first()?;
    plan.note(format!("{} lists {}, so its settings were used", settings_file::NAME, paths::shown(target)));
    Some(fields.into_iter().try_for_each(|field| from_settings(project, field, &file, plan)))
}

/// Says what was read, where there was a choice.
fn note_choice(source: &Source, plan: &mut Plan) {
    match (&source.files, &source.format) {
        (Files::One(path), Format::Table(Column { name: None, .. })) => {
            let names = table::columns(path).unwrap_or_default();
            let choice = match (&table::candidates(&names)[..], &names[..]) {
                ([], [_, .., last]) => format!("took the column {} for the labels", quoted(last)),
                ([read, others @ ..], _) if !others.is_empty() => format!(
                    "read the column {}, and not {}",
                    quoted(read),
                    listed(others.iter().map(|name| quoted(name)))
                ),
                _ => return,
            };
            plan.note(format!("{choice}; choose another with --column"));
        }
        (Files::Each(walk) | Files::Paired(Pairing { labels: walk, .. }), _) => {
            if let Some((mark, _)) = walk.suffixes[0].split_once('.').filter(|(mark, _)| !mark.is_empty()) {
                plan.note(format!("only files whose names end with {mark} were taken for masks"));
            } else if !walk.prefix.is_empty() {
                plan.note(format!("only files whose names start with {} were taken for masks", walk.prefix));
            }
        }
        _ => {}
    }
}

fn sources(split: Option<&str>, path: &Path, hints: &Hints, plan: &mut Plan) -> Described<Vec<Source>> {
    let (found, field) = (search::labels_in(path, hints, plan)?, plan.next_field());
    let sources = found.into_iter().map(|(files, format)| {
        Source::new(split.unwrap_or(crate::project::split_of(files.path())), field, files, format)
            .with_loss()
            .on(
                &[Defect::EmptyLabel],
                crash("a missing label is read as NaN or None, which no loss accepts as a class"),
            )
            .on(&[Defect::FractionalLabel], silent("casting to an integer cuts it to another class"))
    });
    Ok(sources.collect())
}

/// Adds a field with its sources. VOC stores names, which are numbered here if nothing else numbers them.
fn add(mut field: Field, mut sources: Vec<Source>, plan: &mut Plan) {
    let unnamed = |source: &Source| matches!(&source.format, Format::Voc { names } if names.is_empty());
    let names: std::collections::BTreeSet<_> =
        sources.iter().filter(|source| unnamed(source)).flat_map(|source| scan::voc_names(&source.files)).collect();
    if names.iter().any(|name| name.parse::<i64>().is_err()) {
        plan.note("VOC names were numbered from 0 in sorted order; state another order with `names` in inbounds.toml");
        field.names = names.into_iter().collect();
        sources
            .iter_mut()
            .filter(|source| unnamed(source))
            .for_each(|source| source.format = Format::Voc { names: field.names.clone() });
    }
    plan.sources.extend(sources);
    plan.add_field(field);
}

fn from_settings(project: &Project, settings: &FieldSettings, file: &ConfigFile, plan: &mut Plan) -> Described {
    let is_first = plan.fields.is_empty();
    let noun = settings.name.as_ref().map_or("class id".to_owned(), |name| format!("{name} value"));
    let stated = settings.limit.as_ref().map(|limit| {
        (*limit.get_ref(), Setting::of("limit", &Node::new(Value::Int(*limit.get_ref()), file.origin(limit.span()))))
    });
    let from_checkpoint = || match (&project.checkpoint, &settings.tensor) {
        (Some(checkpoint), Some(tensor)) => checkpoint.rows(tensor),
        (Some(checkpoint), None) if is_first => checkpoint.class_count(&mut Plan::default()),
        _ => None,
    };
    let count = project.given_count().filter(|_| is_first).or(stated).or_else(from_checkpoint);
    if count.is_none() {
        plan.faults.push(Finding::unresolved(
            format!("{} gives no limit for each {noun}", paths::shown(&file.path)),
            "set `limit` to the size of the head or table",
        ));
    }
    // The limit here only describes the model, so changing it would repair nothing.
    let limit = count.map(|(size, setting)| Limit {
        ignored: settings.ignore.clone(),
        ..Limit::head(size, Setting { slot: None, ..setting }, beyond())
    });
    let limit = limit.map(|limit| {
        if settings.name.is_some() {
            Limit { holder: format!("a table with {} rows", limit.size), ..limit }
        } else {
            limit
        }
    });
    let map = settings.map.iter().map(|(old, new)| {
        Ok((
            old.parse().map_err(|_| Problem::new(&file.path, format!("the key {old:?} of `map` is not an integer")))?,
            *new,
        ))
    });
    let map = map.collect::<Result<std::collections::BTreeMap<i64, i64>, Problem>>()?;
    // An ignored value is recognised as it is stored, before any offset.
    let unmoved = settings.ignore.iter().map(|value| (*value, value.saturating_sub(settings.offset)));
    let replaced: std::collections::BTreeMap<_, _> = unmoved
        .chain(map.into_iter().map(|(old, new)| (old, new.saturating_sub(settings.offset))))
        .filter(|(old, new)| old != new)
        .collect();
    let steps: Vec<_> = [
        (!replaced.is_empty()).then_some(Step::Replace(replaced)),
        (settings.offset != 0).then_some(Step::Offset(settings.offset)),
    ]
    .into_iter()
    .flatten()
    .collect();
    let hints = Hints { kind: settings.labels, column: settings.column.as_deref(), names: &settings.names };
    let mut all = Vec::new();
    for (split, path) in
        settings.sources.iter().flat_map(|(split, paths)| paths.all().iter().map(move |path| (split, path)))
    {
        let path: PathBuf = paths::tidy(&paths::folder_of(&file.path).join(project.request.mapped(path)));
        match sources(Some(split), &path, &hints, plan) {
            Ok(found) => all.extend(found.into_iter().map(|source| Source { steps: steps.clone(), ..source })),
            Err(finding) => plan.faults.push(*finding),
        }
    }
    if settings.sources.values().all(|paths| paths.all().is_empty()) {
        plan.faults.push(Finding::unresolved(
            format!("{} names no source for each {noun}", paths::shown(&file.path)),
            "list them under `sources`",
        ));
    }
    let weights = settings.tensor.clone().map(|tensor| Weights { endings: vec![tensor], spare_rows: 0 });
    add(
        Field {
            is_class: is_first || settings.name.is_none(),
            names: settings.names.clone(),
            weights,
            ..Field::of(&noun, limit)
        },
        all,
        plan,
    );
    Ok(())
}
