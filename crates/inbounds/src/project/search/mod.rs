//! Finds the labels in a dataset's folder. Where that would be a guess, it lists the candidates instead.

mod documents;
mod gaps;
pub mod names;
mod pairing;
pub mod pictures;
pub mod sniff;

use std::path::{Path, PathBuf};

use self::gaps::Gaps;
use self::names::{is_for_illustrations, is_left_by_a_run, is_named_for_labels};
use self::sniff::{Hints, ends_with_any, every_type, format_of, glance, head, is_image_name, kind_of_file};
use crate::finding::{Finding, InFile, Place};
use crate::formats::{table, tokens};
use crate::plan::*;
use crate::project::request::{LabelKind, Request};
use crate::project::{Described, is_split_name};
use crate::scan::listing;
use crate::storage::{input, list};
use crate::util::paths;
use crate::util::words::{command, listed, printable, quoted};

const DEEPEST: usize = 8;
const TABLES_SHOWN: usize = 3;
const CONVERT: &str = "save the labels as CSV, Parquet, NumPy, PNG or NIfTI";

pub struct Candidate {
    pub files: Files,
    pub kind: LabelKind,
    /// Whether its name or content says that it holds labels.
    pub is_evident: bool,
}

pub fn labels_in(path: &Path, hints: &Hints, plan: &mut Plan) -> Described<Vec<(Files, Format)>> {
    let mut gaps = Gaps::default();
    let candidates = if path.metadata().in_file(path)?.is_dir() {
        in_folder(path, hints, &[], &[], &mut gaps)
    } else {
        let kind = hints.kind.or_else(|| kind_of_file(path));
        if kind.is_none()
            && let Some(problem) = input::not_read(path)
        {
            return Err(Finding::unreadable(&problem).help(CONVERT).into());
        }
        let kind = kind.or(hints.dtype.map(|_| LabelKind::Tokens)).or(hints.column.map(|_| LabelKind::Table));
        Vec::from_iter(kind.map(|kind| Candidate { files: Files::One(path.to_owned()), kind, is_evident: true }))
    };
    let names = |candidates: &[Candidate]| listed(candidates.iter().map(|found| paths::shown(found.files.path())));
    let unresolved =
        |message: String, help: String| Box::new(Finding::unresolved(message, help).at([Place::file(path)]));
    let (mut evident, mut others): (Vec<_>, Vec<_>) = candidates.into_iter().partition(|found| found.is_evident);
    if evident.is_empty() && hints.kind.is_some() {
        evident.append(&mut others);
    }
    let Some(first) = evident.first() else {
        let message = format!("no config and no labels were recognised in {}", paths::shown(path));
        return Err(unresolved(message, where_to_look(&others)));
    };
    if evident.iter().any(|other| other.kind != first.kind) {
        let mut kinds = indexmap::IndexMap::new();
        for found in &evident {
            kinds.entry(found.kind.flag()).or_insert_with(|| paths::shown(found.files.path()));
        }
        let choices: Vec<_> = kinds.iter().map(|(kind, path)| format!("--labels {kind} (as in {path})")).collect();
        return Err(unresolved(
            format!("{} holds labels of several kinds", paths::shown(path)),
            format!("name the file or folder that you train on, or choose with {}", choices.join(" or ")),
        ));
    }
    gaps.report(path, &evident, plan);
    if let Some(other) = others.first() {
        let both = Request::default().labels_command(&[path.to_owned(), other.files.path().to_owned()]);
        plan.note(format!("saw no labels in {}; add one that has some like this: {both}", names(&others)));
    }
    if hints.dtype.is_none() {
        let token_files = evident.iter().filter(|found| found.kind == LabelKind::Tokens);
        token_files.for_each(|found| assume_dtype(&found.files, plan));
    }

    let mut labels = Vec::new();
    for Candidate { files, kind, .. } in evident {
        let files = if let Files::Each(walk) = files { pairing::with_images(walk, kind) } else { files };
        labels.push((files, format_of(kind, hints)));
    }
    Ok(labels)
}

/// Advice for when no labels are evident. A table's columns are listed, since one may hold them under another name.
fn where_to_look(others: &[Candidate]) -> String {
    let mut help = "name the label file or folder itself, or say what it holds with --labels KIND".to_owned();
    let mut tables = Vec::new();
    for path in others.iter().map(|other| other.files.path()).filter(|path| paths::extension(path) != "txt") {
        if tables.len() < TABLES_SHOWN
            && let Ok(columns) = table::columns(path)
            && let [_, .., last] = &columns[..]
        {
            let column = format!("--column={}", table::token_column(&columns).unwrap_or(last));
            let line = command(["inbounds", "check", &paths::as_argument(&paths::shown(path)), &column]);
            tables.push(format!(
                "\n    {}  # it has {}",
                printable(&line),
                printable(&listed(columns.iter().map(|name| quoted(name))))
            ));
        }
    }

    if !tables.is_empty() {
        help += &format!(". If a table holds them, name the column:{}", tables.concat());
    } else if !others.is_empty() {
        help += &format!("; it may be one of {}", listed(others.iter().map(|other| paths::shown(other.files.path()))));
    }
    help
}

/// Says which type the ids of a flat token file are taken to have, if only their look tells it.
pub fn assume_dtype(files: &Files, plan: &mut Plan) {
    if let Some(Ok(layout)) = files.first().map(|path| tokens::layout(&path, None))
        && layout.is_guess
    {
        plan.assume(format!("the ids are stored as {} (else give --dtype)", layout.dtype.name()));
    }
}

/// `above` holds the folders that led here, from the one that the user named. `taken` holds the walks that start
/// there, whose files are already accounted for.
fn in_folder(folder: &Path, hints: &Hints, above: &[PathBuf], taken: &[Walk], gaps: &mut Gaps) -> Vec<Candidate> {
    if above.len() > DEEPEST || list::entries(folder).is_err() {
        gaps.unsearched.push(folder.to_owned());
        return Vec::new();
    }
    let (mut files, mut folders) = every_type(folder);
    folders.retain(|inner| !is_no_dataset(inner) && !list::leads_back(inner, folder));
    files.retain(|file| !listing::is_companion(file) && !is_project_file(file));
    files.retain(|file| !taken.iter().any(|walk| walk.takes(file)));

    let wanted = |kind: LabelKind| hints.kind.is_none_or(|given| given == kind);
    let mut walks = Vec::new();
    if wanted(LabelKind::Yolo) && holds_yolo(folder, &files) {
        walks.push((Walk::deep(folder, &[".txt"]), LabelKind::Yolo));
    }
    if wanted(LabelKind::Voc) && holds_voc(folder, &files, hints) {
        walks.push((Walk::deep(folder, &[".xml"]), LabelKind::Voc));
    }
    files.retain(|file| !walks.iter().any(|(walk, ..)| walk.takes(file)));
    let mut found = documents::candidates(folder, &files, hints);
    let has_labels = !walks.is_empty() || found.iter().any(|found| found.is_evident);
    gaps.look_for_foreign(&files);
    // Pictures beside label files, or below them, are their samples.
    if walks.is_empty() && !is_illustration(folder, above) && (taken.is_empty() || is_named_for_labels(folder)) {
        match pictures::masks(folder, &files, above, hints, has_labels).filter(|_| wanted(LabelKind::Masks)) {
            Some(walk) => walks.push((walk, LabelKind::Masks)),
            None if has_labels => {}
            None => gaps.sample_pictures(folder, &files, above),
        }
    }
    let taken: Vec<_> = taken.iter().chain(walks.iter().map(|(walk, ..)| walk)).cloned().collect();
    let whole = |(walk, kind)| Candidate { files: Files::Each(walk), kind, is_evident: true };
    found.extend(walks.into_iter().map(whole));

    if folders.iter().any(|folder| is_named_for_labels(folder)) && hints.kind.is_none() {
        let searched = |inner: PathBuf| if is_image_name(&inner) { label_folders(inner, 2) } else { vec![inner] };
        folders = folders.into_iter().flat_map(searched).collect();
    }
    let above = [above, &[folder.to_owned()]].concat();
    let mut inner: Vec<_> = folders.iter().flat_map(|inner| in_folder(inner, hints, &above, &taken, gaps)).collect();
    if !has_labels
        && are_alike(&folders, &inner)
        && let Some(walk) = shared_walk(&inner)
        && !glance(folder).0.iter().any(|file| walk.takes(file))
    {
        let files = Files::Each(Walk { folder: folder.to_owned(), ..walk.clone() });
        inner = vec![Candidate { files, ..inner.swap_remove(0) }];
    }
    found.extend(inner);
    found
}

/// Whether a folder is one such as `assets` beside a project's code. What lies deeper in it may still be a dataset.
fn is_illustration(folder: &Path, above: &[PathBuf]) -> bool {
    let has_code = |parent: &PathBuf| glance(parent).0.iter().any(|file| ends_with_any(file, &[".py", ".ipynb"]));
    is_for_illustrations(folder) && above.last().is_some_and(has_code)
}

/// The folders named for labels within a folder of images, as in `images/train/masks`.
fn label_folders(folder: PathBuf, depth: usize) -> Vec<PathBuf> {
    match depth {
        _ if is_named_for_labels(&folder) => vec![folder],
        0 => Vec::new(),
        _ => every_type(&folder).1.into_iter().flat_map(|inner| label_folders(inner, depth - 1)).collect(),
    }
}

/// Folders that are neither splits nor label folders, such as cities or shards, make one source if nearly all have labels.
fn are_alike(folders: &[PathBuf], found: &[Candidate]) -> bool {
    let is_special = |folder: &PathBuf| is_split_name(folder) || is_named_for_labels(folder);
    folders.len() > 1 && 10 * found.len() >= 9 * folders.len() && !folders.iter().any(is_special)
}

/// The walk that every candidate has. Below a folder that is named for labels, there may be images beside them.
fn shared_walk(candidates: &[Candidate]) -> Option<&Walk> {
    let mut walks = candidates.iter().map(|found| match &found.files {
        Files::Each(walk) if found.is_evident && !is_named_for_labels(&walk.folder) => Some(walk),
        _ => None,
    });
    let first = walks.next()??;
    walks
        .all(|walk| walk.is_some_and(|walk| walk.suffixes == first.suffixes && walk.prefix == first.prefix))
        .then_some(first)
}

/// Most text files here hold boxes or nothing. A dataset's lists may hold a row of numbers too.
fn holds_yolo(folder: &Path, files: &[PathBuf]) -> bool {
    let texts: Vec<_> = files.iter().filter(|file| ends_with_any(file, &[".txt"])).take(20).collect();
    let boxed: Vec<_> = texts.iter().filter(|file| kind_of_file(file) == Some(LabelKind::Yolo)).collect();
    let has_image = |text: &Path| {
        files.iter().any(|file| file.file_stem() == text.file_stem() && ends_with_any(file, &IMAGE_SUFFIXES))
    };
    let is_expected =
        is_named_for_labels(folder) || (is_split_name(folder) && folder.parent().is_some_and(is_named_for_labels));
    let is_majority = 2 * boxed.len() > texts.len() && (texts.len() > 1 || files.len() == 1);
    is_majority
        || (is_expected && !boxed.is_empty() && 2 * boxed.len() >= texts.len())
        || boxed.iter().any(|text| has_image(text))
}

fn holds_voc(folder: &Path, files: &[PathBuf], hints: &Hints) -> bool {
    let documents: Vec<_> = files.iter().filter(|file| ends_with_any(file, &[".xml"])).collect();
    let is_expected = hints.kind.is_some() || (documents.len() == files.len() && is_named_for_labels(folder));
    !documents.is_empty() && (is_expected || documents.iter().take(20).any(|file| is_annotation(file)))
}

/// Whether the first element of an XML file is an annotation. Android's resources have them further in.
fn is_annotation(file: &Path) -> bool {
    let head = head(file, 1 << 12);
    let mut tags = head.split(|byte| *byte == b'<').skip(1);
    tags.find(|tag| !tag.starts_with(b"?") && !tag.starts_with(b"!")).is_some_and(|tag| tag.starts_with(b"annotation"))
}

fn is_project_file(file: &Path) -> bool {
    const STARTS: [&str; 12] = [
        "requirements",
        "license.",
        "readme",
        "package.",
        "package-lock.",
        "dataset_info",
        "dataset_dict",
        "state.json",
        "config.json",
        "dataset.json",
        "sample_submission",
        "submission",
    ];
    let name = paths::name(file).to_lowercase();
    // `datasets` leaves the results of `map` and `filter` beside the data.
    STARTS.iter().any(|start| name.starts_with(start)) || (name.starts_with("cache-") && name.ends_with(".arrow"))
}

/// Installed code, an app's resources, and what earlier runs left.
fn is_no_dataset(folder: &Path) -> bool {
    ["site-packages", "node_modules"].contains(&paths::name(folder).as_str())
        || is_left_by_a_run(folder)
        || paths::extension(folder) == "xcassets"
        || folder.join("AndroidManifest.xml").exists()
        || list::is_environment(folder)
}
