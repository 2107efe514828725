//! Finds the labels that share a numbering with those that were checked, though nothing names them.

mod layout;

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

pub use self::layout::names_a_part;
use self::layout::{Likeness, around, own_words, shape};
use super::journal::{Earlier, History};
use super::proposal::Inputs;
use super::renumber::{Renumber, values_in};
use super::{is_within, mapping};
use crate::finding::{Defect, Problem};
use crate::formats::{nifti, table};
use crate::plan::{CocoRules, Column, Files, Format, ImageList, Pairing, Source, Walk};
use crate::project::request::LabelKind;
use crate::project::search::pictures;
use crate::project::search::sniff::{is_image_name, is_mask_name, kind_of_file};
use crate::project::split_of;
use crate::scan::{Item, Part, Scanner, Tally, chosen_arrays, listing};
use crate::storage::input::read_whole;
use crate::util::words::counted;
use crate::util::{limits, paths};

pub struct Relative {
    /// The file, or the folder that holds the files.
    pub path: PathBuf,
    pub split: String,
    pub files: Vec<PathBuf>,
    pub format: Format,
    pub tally: Tally,
    pub kinship: Kinship,
}

pub enum Kinship {
    Certain,
    /// Only the user can say.
    Doubted,
    /// It belongs to the dataset but cannot be renumbered, for this reason.
    Unfit(String),
    /// It has the same bytes as a source.
    Copy,
}

impl Relative {
    pub fn described(&self) -> String {
        let path = paths::shown(&self.path);
        if self.path.is_dir() { format!("{} in {path}", counted(self.files.len() as u64, "file")) } else { path }
    }

    /// The file that makes it unfit, if one does, and else its own path.
    pub fn blamed(&self) -> &Path {
        let unread = self.tally.defects.iter().find(|(defect, _)| defect.hides_labels());
        unread.and_then(|(_, stat)| stat.examples.first()).map_or(&self.path, |example| &example.path)
    }
}

/// Files that may be labels like a source's, before they are read.
struct Candidate {
    path: PathBuf,
    files: Vec<PathBuf>,
    format: Format,
    likeness: Likeness,
}

struct Search<'a> {
    inputs: &'a Inputs<'a>,
    renumber: &'a Renumber,
    history: &'a History,
    /// Every file that is accounted for, with links resolved.
    known: HashSet<PathBuf>,
}

/// The relatives in which the renumbering would change something.
pub fn find(inputs: &Inputs, renumber: &Renumber, history: &History) -> Result<Vec<Relative>, Problem> {
    let mut search = Search { inputs, renumber, history, known: HashSet::new() };

    // A split that training never opens is missing from a repair that is made for one split alone.
    let sources = inputs.checked.plan.sources.iter().enumerate();
    let (mut listed, mut candidates) = (Vec::new(), Vec::new());
    for (position, source) in sources.filter(|(_, source)| source.is_editable()) {
        let files = inputs.files_of(source);
        let is_renumbered = renumber.sources.iter().any(|id| id.0 == position);
        if source.dormant && !is_renumbered && source.field == inputs.source(renumber.sources[0]).field {
            let (path, format) = (source.files.path().to_owned(), source.format.clone());
            candidates.push((Candidate { path, files, format, likeness: Likeness::Twin }, &[][..]));
            continue;
        }

        search.known.extend(files.iter().filter_map(|file| file.canonicalize().ok()));
        if is_renumbered && !files.is_empty() {
            listed.push((source, files));
        }
    }

    for (source, files) in &listed {
        candidates.extend(beside(source, files).into_iter().map(|candidate| (candidate, &files[..])));
    }
    // What is a twin of one source is not to be doubted as the neighbour of another.
    candidates.sort_by_key(|(candidate, _)| candidate.likeness);

    let mut relatives = Vec::new();
    for (candidate, source_files) in candidates {
        relatives.extend(search.judge(candidate, source_files)?);
    }
    Ok(relatives)
}

/// The files that a source passes over in its own folders, and what lies around it.
fn beside(source: &Source, files: &[PathBuf]) -> Vec<Candidate> {
    let walks = match &source.files {
        Files::One(path) => {
            let files = around(path).into_iter().filter(|(other, _)| other.is_file());
            return files.filter_map(|(other, likeness)| like_file(path, &source.format, other, likeness)).collect();
        }
        Files::Paired(Pairing { list: Some(ImageList::Paths(_)), labels, .. }) => {
            let folders: BTreeSet<_> = files.iter().map(|file| paths::folder_of(file)).collect();
            folders.into_iter().map(|folder| Walk { folder, recursive: false, ..labels.clone() }).collect()
        }
        Files::Each(walk) | Files::Paired(Pairing { labels: walk, .. }) => vec![walk.clone()],
        _ => Vec::new(),
    };

    let mut folders: Vec<_> = walks.iter().map(|walk| (walk.folder.clone(), Likeness::Twin)).collect();
    let mut parents = HashSet::new();
    for walk in walks.iter().filter(|walk| parents.insert(paths::folder_of(&walk.folder))) {
        let others = around(&walk.folder).into_iter().filter(|(other, _)| other.is_dir());
        folders.extend(
            others.filter(|(other, likeness)| *likeness == Likeness::Twin || may_hold_labels(&walk.folder, other)),
        );
    }

    let like = |(folder, likeness)| like_folder(source, &Walk { folder, ..walks[0].clone() }, &files[0], likeness);
    folders.into_iter().filter_map(like).collect()
}

/// Whether a folder beside one of labels is worth looking into.
fn may_hold_labels(labels: &Path, other: &Path) -> bool {
    let parent = paths::folder_of(&paths::absolute(labels));
    let is_among_parts = names_a_part(labels) || names_a_part(&parent) || is_mask_name(&parent);
    let is_our_output = other.join(mapping::NAME).exists();

    (is_mask_name(other) || (is_among_parts && !is_image_name(other))) && !is_our_output
}

fn like_folder(source: &Source, walk: &Walk, example: &Path, likeness: Likeness) -> Option<Candidate> {
    let (names, _) = walk.names();
    let mut files: Vec<_> =
        names.iter().filter(|name| !listing::is_companion(name)).map(|name| walk.folder.join(name)).collect();

    // Masks may lie among their images.
    if let Files::Paired(Pairing { images, labels, .. }) = &source.files
        && paths::same(&images.folder, &labels.folder)
    {
        let length = |walk: &Walk, file: &Path| {
            walk.suffixes.iter().filter(|end| paths::name(file).ends_with(*end)).map(String::len).max()
        };
        files.retain(|file| length(images, file) < length(labels, file).or(Some(0)));
    }

    let format = format_for(&source.format, example, files.first()?, likeness)?;
    Some(Candidate { path: walk.folder.clone(), files, format, likeness })
}

fn like_file(source: &Path, format: &Format, other: PathBuf, likeness: Likeness) -> Option<Candidate> {
    const SAME_ROWS: [&str; 6] = ["csv", "tsv", "jsonl", "ndjson", "parquet", "pq"];
    let name = paths::name(&other).to_lowercase();
    if name.contains("submission") || name == mapping::NAME || listing::is_companion(&other) {
        return None;
    }

    let (ours, theirs) = (paths::extension(source), paths::extension(&other));
    let is_table = |extension: &str| matches!(format, Format::Table(_)) && SAME_ROWS.contains(&extension);
    if ours != theirs && !(is_table(&ours) && is_table(&theirs) && names_a_part(&other)) {
        return None;
    }

    // An array has no header to say what it holds, so its name must.
    if matches!(format, Format::Array { .. }) && likeness == Likeness::Neighbour {
        let (ours, theirs) = (own_words(source), own_words(&other));
        if ours != theirs && (ours.is_empty() || !ours.iter().all(|word| theirs.contains(word))) {
            return None;
        }
    }

    let format = format_for(format, source, &other, likeness)?;
    Some(Candidate { files: vec![other.clone()], path: other, format, likeness })
}

/// How to read `other` as `example` is read, or `None` if it holds something else.
fn format_for(format: &Format, example: &Path, other: &Path, likeness: Likeness) -> Option<Format> {
    match format {
        Format::Table(column) => {
            let ours = table::columns(example).ok()?;
            let Ok(theirs) = table::columns(other) else { return (likeness == Likeness::Twin).then(|| format.clone()) };

            // A test split may have no labels, and then its last column must not be taken for them.
            let Some(label) = table::find(&ours, column.name.as_deref()) else {
                return (ours == theirs).then(|| format.clone());
            };
            table::find(&theirs, Some(&ours[label]))?;
            let is_alike = ours == theirs || likeness == Likeness::Twin || names_a_part(other);
            is_alike.then(|| Format::Table(Column { name: Some(ours[label].clone()), ..column.clone() }))
        }
        Format::Coco(_) => (kind_of_file(other) == Some(LabelKind::Coco)).then(|| Format::Coco(CocoRules::default())),
        Format::Mask(_) if likeness == Likeness::Neighbour && !may_be_mask(other) => None,
        // The only array of an unlabelled split holds its samples.
        Format::Array { name } if paths::extension(other) == "npz" => {
            let arrays =
                |file| Some(Vec::from_iter(chosen_arrays(file, name.as_deref()).ok()?.iter().map(|name| shape(name))));
            (arrays(example) == arrays(other)).then(|| format.clone())
        }
        Format::Templates { .. } => None,
        _ => Some(format.clone()),
    }
}

fn may_be_mask(file: &Path) -> bool {
    if nifti::is_nifti(file) {
        return is_mask_name(file) || is_mask_name(&paths::folder_of(file));
    }
    pictures::is_flat(file)
}

impl Search<'_> {
    fn judge(&mut self, candidate: Candidate, source_files: &[PathBuf]) -> Result<Option<Relative>, Problem> {
        let Candidate { path, files, format, likeness } = candidate;
        let is_named = self.inputs.request.data.iter().any(|named| is_within(&path, named));
        let mut is_certain = likeness == Likeness::Twin || is_named;

        let mut unknown = Vec::new();
        for file in files {
            let Ok(real) = file.canonicalize() else { continue };
            if self.known.contains(&real) || self.inputs.options.leaves(&file) {
                continue;
            }
            if matches!(format, Format::Yolo(_)) && kind_of_file(&file) != Some(LabelKind::Yolo) {
                continue;
            }

            let earlier = self.history.earlier(&real, |map| self.renumber.repeats(map))?;
            self.known.insert(real);
            is_certain &= is_named || !matches!(earlier, Earlier::EditedSince(_));
            if earlier != Earlier::Applied {
                unknown.push(file);
            }
        }

        let items = unknown.iter().cloned().map(Item::new).collect();
        let part = Part { source: 0, format, items, first: 0, alone: unknown.len() == 1 };
        let tally = Scanner::quiet(self.inputs.scanner.jobs, false).scan(&part);
        let Some(mut kinship) = self.kinship(&tally, &part.format, is_certain) else { return Ok(None) };

        if matches!(kinship, Kinship::Doubted) && !names_a_part(&path) && are_copies(&unknown, source_files) {
            kinship = Kinship::Copy;
        }
        let split = split_of(&path).to_owned();
        Ok(Some(Relative { path, split, files: unknown, format: part.format, tally, kinship }))
    }

    /// `None` if the renumbering does not concern it.
    fn kinship(&self, tally: &Tally, format: &Format, is_certain: bool) -> Option<Kinship> {
        let renumber = self.renumber;
        let maps_colours = renumber.table.keys().any(|old| *old >= crate::formats::mask::COLOUR);
        let has_colours = tally.defects.contains_key(&Defect::ColourMask);

        let is_hidden = |defect: &Defect| defect.hides_labels() && !(*defect == Defect::ColourMask && maps_colours);
        if is_certain && tally.defects.keys().any(is_hidden) {
            return Some(Kinship::Unfit("some of its labels cannot be read".to_owned()));
        }
        if !values_in(tally).into_iter().any(|value| renumber.is_moved(value)) && !(has_colours && maps_colours) {
            return None;
        }

        if matches!(format, Format::Coco(_)) && !self.has_same_categories(tally) {
            return (is_certain && renumber.is_whole)
                .then(|| Kinship::Unfit("its categories have other ids".to_owned()));
        }
        if !is_certain {
            return Some(Kinship::Doubted);
        }

        Some(match renumber.misfit(tally) {
            Some(value) => Kinship::Unfit(format!("it holds the id {value}, so it may be numbered in another way")),
            None => Kinship::Certain,
        })
    }

    fn has_same_categories(&self, tally: &Tally) -> bool {
        let declared = &self.renumber.declared;
        let mut shared = tally
            .categories
            .iter()
            .filter_map(|category| Some((declared.get(&category.id)?, &category.name)))
            .peekable();

        let has_no_list = declared.is_empty() || tally.categories.is_empty();
        has_no_list || (shared.peek().is_some() && shared.all(|(ours, theirs)| ours == theirs))
    }
}

fn are_copies(files: &[PathBuf], originals: &[PathBuf]) -> bool {
    let is_copy = |(file, original): (&PathBuf, &PathBuf)| {
        let length = |path: &Path| path.metadata().map(|metadata| metadata.len()).ok();
        let content = |path: &Path| read_whole(path, limits::RECORD_BYTES as u64).ok();
        length(file) == length(original) && content(file).is_some_and(|bytes| Some(bytes) == content(original))
    };
    files.len() == originals.len() && files.iter().zip(originals).all(is_copy)
}
