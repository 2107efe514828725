//! Tells what kind of labels a file or a folder holds.

use std::path::{Path, PathBuf};

use crate::finding::Finding;
use crate::formats::cell::{Cell, words};
use crate::frameworks::Described;
use crate::frameworks::project::is_split_name;
use crate::input::Input;
use crate::paths;
use crate::place::{InFile, Place};
use crate::plan::*;
use crate::request::LabelKind;
use crate::scan::listing;

const TABLE_SUFFIXES: [&str; 8] = [".parquet", ".pq", ".jsonl", ".ndjson", ".csv", ".tsv", ".lst", ".list"];
/// These are not read. They are listed so that they are reported, and not passed over.
const PACKED_SUFFIXES: [&str; 4] = [".csv.gz", ".tsv.gz", ".jsonl.gz", ".json.gz"];
const PHOTO_SUFFIXES: [&str; 2] = [".jpg", ".jpeg"];
const MASK_MARKS: [&str; 7] = ["_labeltrainids", "_labelids", "_mask", "_label", "_segmentation", "_seg", "_gt"];
const ARRAY_SUFFIXES: [&str; 2] = [".npy", ".npz"];

#[derive(Default)]
pub struct Hints<'a> {
    pub kind: Option<LabelKind>,
    pub column: Option<&'a str>,
    pub names: &'a [String],
}

fn ends_with_any(path: &Path, suffixes: &[&str]) -> bool {
    let name = paths::name(path).to_lowercase();
    suffixes.iter().any(|suffix| name.ends_with(suffix))
}

pub fn is_mask_name(folder: &Path) -> bool {
    let name = paths::name(&paths::absolute(folder)).to_lowercase();
    ["mask", "label", "segmentation", "annotation", "trimap", "truth"].iter().any(|word| name.contains(word))
        || name.split(['_', '-']).any(|word| ["gt", "gtfine", "ann", "seg", "segs"].contains(&word))
}

pub fn is_image_name(folder: &Path) -> bool {
    let name = paths::name(folder).to_lowercase();
    ["image", "img", "jpeg", "photo", "frames"].iter().any(|word| name.contains(word))
}

/// Where masks lie beside their images, the endings that only the masks have.
fn mask_suffixes(files: &[PathBuf]) -> Vec<String> {
    let count = |suffixes: &[&str]| files.iter().filter(|file| ends_with_any(file, suffixes)).count();
    let (pictures, photos) = (count(&MASK_SUFFIXES), count(&PHOTO_SUFFIXES));
    let is_share = |part: usize| (pictures.div_ceil(5)..pictures).contains(&part);
    let mut marked = MASK_MARKS.iter().map(|mark| MASK_SUFFIXES.map(|suffix| format!("{mark}{suffix}")));
    let marked = marked.find(|suffixes| is_share(count(&suffixes.each_ref().map(String::as_str))));
    let usual = MASK_SUFFIXES.iter().filter(|suffix| !(is_share(photos) && PHOTO_SUFFIXES.contains(suffix)));
    marked.map_or_else(|| usual.map(|suffix| (*suffix).to_owned()).collect(), Vec::from)
}

fn kind_of_file(path: &Path) -> Option<LabelKind> {
    let head = |most| Input::open(path).and_then(|input| input.read(input.start(), most)).unwrap_or_default();
    Some(match paths::extension(path).as_str() {
        "xml" => LabelKind::Voc,
        "json" => {
            let head = head(1 << 20);
            // COCO's own keys may follow a long header. In JSON Lines, they would be some record's columns.
            let first =
                memchr::memmem::find(&head, b"\n{").map_or(&head[..], |end| &head[..end.max(1 << 12).min(head.len())]);
            let has = |key: &&str| memchr::memmem::find(first, format!("\"{key}\"").as_bytes()).is_some();
            let is_coco = head.trim_ascii_start().starts_with(b"{")
                && ["annotations", "images", "categories", "licenses", "info"].iter().any(has);
            if is_coco { LabelKind::Coco } else { LabelKind::Table }
        }
        "txt" => {
            let head = head(1 << 12);
            let is_box = |line: &[u8]| {
                words(line, 0, |byte| byte.is_ascii_whitespace())
                    .filter(|(word, _)| Cell::parse(word).is_number())
                    .count()
                    >= 5
            };
            if head.trim_ascii().is_empty() || head.split(|byte| *byte == b'\n').take(3).any(is_box) {
                LabelKind::Yolo
            } else {
                LabelKind::Table
            }
        }
        _ if ends_with_any(path, &TABLE_SUFFIXES) || ends_with_any(path, &PACKED_SUFFIXES) => LabelKind::Table,
        _ if ends_with_any(path, &ARRAY_SUFFIXES) => LabelKind::Array,
        _ if ends_with_any(path, &MASK_SUFFIXES) => LabelKind::Masks,
        _ => return None,
    })
}

fn format_of(kind: LabelKind, hints: &Hints) -> Format {
    let name = hints.column.map(str::to_owned);
    match kind {
        LabelKind::Coco => Format::Coco(CocoRules::default()),
        LabelKind::Yolo => Format::Yolo(YoloRules { tolerance: 0.01, ..YoloRules::default() }),
        LabelKind::Voc => Format::Voc { names: hints.names.to_vec() },
        LabelKind::Table => Format::Table(Column { name, names: hints.names.to_vec(), ..Column::default() }),
        LabelKind::Array => Format::Array { name },
        LabelKind::Masks => Format::Mask(Pixels::Stored),
    }
}

/// A few of a folder's files and all its folders, without listing a huge one whole.
pub fn glance(folder: &Path) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let entries = folder.read_dir().into_iter().flatten().flatten().take(2_000).map(|entry| paths::tidy(&entry.path()));
    let mut visible: Vec<_> =
        entries.filter(|path| !paths::name(path).starts_with('.') && paths::name(path) != "__MACOSX").collect();
    visible.sort();
    visible.into_iter().partition(|path| !path.is_dir())
}

pub fn labels_in(path: &Path, hints: &Hints) -> Described<Vec<(Files, Format)>> {
    let found = if path.metadata().in_file(path)?.is_dir() {
        in_folder(path, hints, 0)
    } else {
        Vec::from_iter(
            hints
                .kind
                .or_else(|| kind_of_file(path))
                .or(hints.column.map(|_| LabelKind::Table))
                .map(|kind| (Files::One(path.to_owned()), format_of(kind, hints))),
        )
    };
    if found.is_empty() {
        let help = "name the label file or folder itself, or say what it holds with --labels KIND";
        return Err(Box::new(
            Finding::unresolved(format!("no config and no labels were recognised in {}", paths::shown(path)), help)
                .at([Place::file(path)]),
        ));
    }
    Ok(found)
}

fn in_folder(folder: &Path, hints: &Hints, depth: usize) -> Vec<(Files, Format)> {
    let (files, folders) = glance(folder);
    let mut kinds: Vec<_> = files
        .iter()
        .filter(|file| !listing::is_companion(file) && !is_project_file(file))
        .map(|file| (file, ends_with_any(file, &PHOTO_SUFFIXES)))
        .collect();
    kinds.retain(|(_, is_photo)| {
        !is_photo || hints.kind == Some(LabelKind::Masks) || folder.ancestors().take(2).any(is_mask_name)
    });
    let has = |suffixes: &[&str]| {
        kinds.iter().map(|(file, _)| *file).filter(|file| ends_with_any(file, suffixes)).collect::<Vec<_>>()
    };
    let wanted = |kind: LabelKind| hints.kind.is_none_or(|given| given == kind);
    let one = |files: Files, kind| vec![(files, format_of(kind, hints))];
    let is_photos = !is_mask_name(folder) && folder.ancestors().take(2).any(is_image_name);
    if wanted(LabelKind::Yolo)
        && !has(&[".txt"]).is_empty()
        && has(&[".txt"])
            .iter()
            .take(20)
            .any(|file| hints.kind.is_some() || kind_of_file(file) == Some(LabelKind::Yolo))
    {
        return one(with_images(Walk::deep(folder, &[".txt"]), Defect::MissingLabelFile), LabelKind::Yolo);
    }
    if wanted(LabelKind::Voc) && !has(&[".xml"]).is_empty() {
        return one(with_images(Walk::deep(folder, &[".xml"]), Defect::MissingLabelFile), LabelKind::Voc);
    }
    // Shards are one source. A handful of files are probably the splits.
    let documents = has(&[&TABLE_SUFFIXES[..], &PACKED_SUFFIXES, &ARRAY_SUFFIXES, &[".json", ".txt"]].concat());
    let documents: Vec<_> = documents
        .into_iter()
        .filter_map(|file| Some((file, hints.kind.or_else(|| kind_of_file(file))?)))
        .filter(|(_, kind)| matches!(kind, LabelKind::Coco | LabelKind::Table | LabelKind::Array))
        .collect();
    let masks = has(&MASK_SUFFIXES);
    let holds_masks =
        wanted(LabelKind::Masks) && !masks.is_empty() && (hints.kind.is_some() || !is_photos || depth == 0);
    if holds_masks && (documents.is_empty() || is_mask_name(folder)) {
        // In a folder that is named for its masks or said to hold them, every picture is one.
        let all = Walk::deep(folder, &MASK_SUFFIXES);
        let walk = if is_mask_name(folder) || hints.kind.is_some() {
            all
        } else {
            Walk { suffixes: mask_suffixes(&files), ..all }
        };
        return one(with_images(walk, Defect::MissingMask), LabelKind::Masks);
    }
    match documents[..] {
        [] => {}
        [(first, kind), ..] if documents.len() > 12 => {
            return one(Files::Each(Walk::deep(folder, &[&format!(".{}", paths::extension(first))])), kind);
        }
        _ => {
            return documents
                .into_iter()
                .map(|(file, kind)| (Files::One(file.clone()), format_of(kind, hints)))
                .collect();
        }
    }
    let named: Vec<_> = folders.iter().filter(|folder| is_mask_name(folder)).collect();
    let inner = if named.is_empty() { folders.iter().collect() } else { named };
    let found: Vec<_> =
        inner.iter().filter(|_| depth < 5).flat_map(|inner| in_folder(inner, hints, depth + 1)).collect();
    match found.first() {
        // Folders that are neither splits nor label folders, such as cities or shards, make one source.
        Some((Files::Each(walk), format))
            if inner.len() > 1
                && !inner.iter().any(|folder| is_split_name(folder) || is_mask_name(folder))
                && found
                    .iter()
                    .all(|(files, _)| matches!(files, Files::Each(other) if other.suffixes == walk.suffixes)) =>
        {
            vec![(Files::Each(Walk { folder: folder.to_owned(), ..walk.clone() }), format.clone())]
        }
        _ => found,
    }
}

fn is_project_file(file: &Path) -> bool {
    let name = paths::name(file).to_lowercase();
    ["requirements", "license", "readme", "package", "dataset_info", "state.json", "config.json", "dataset.json"]
        .iter()
        .any(|start| name.starts_with(start))
}

/// Pairs label files with their images where those can be found. Files without one are still read.
fn with_images(labels: Walk, missing: Defect) -> Files {
    let whole = paths::absolute(&labels.folder);
    let twins = whole.ancestors().take(2).filter(|folder| is_mask_name(folder)).flat_map(|folder| {
        let rest = whole.strip_prefix(folder).unwrap_or(Path::new("")).to_owned();
        ["images", "imgs", "img", "JPEGImages"].map(|name| paths::relative(&folder.with_file_name(name).join(&rest)))
    });
    let beside = (missing != Defect::MissingMask
        && glance(&labels.folder).0.iter().any(|file| ends_with_any(file, &IMAGE_SUFFIXES)))
    .then(|| labels.folder.clone());
    match beside.or_else(|| twins.into_iter().find(|folder| folder.is_dir())) {
        Some(images) => Files::Paired(Pairing {
            images: Walk::deep(&images, &IMAGE_SUFFIXES),
            labels,
            list: None,
            orphans: Orphans::Read,
            missing,
        }),
        None => Files::Each(labels),
    }
}
