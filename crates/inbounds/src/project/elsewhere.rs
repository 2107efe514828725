//! Paths of another machine, such as Colab's, Kaggle's or a Windows drive's, and their copies here.

use std::path::{Component, Path, PathBuf};

use super::Project;
use super::search::names::is_left_by_a_run;
use super::search::sniff::glance;
use super::splits::split_named_in;
use crate::plan::{Files, ImageList, Pairing, Plan};
use crate::storage::input::Input;
use crate::storage::list;
use crate::storage::text::decode;
use crate::util::{paths, words};

/// Every machine has these, so only the next folder tells whose a path is.
const COMMON_TOPS: [&str; 6] = ["home", "Users", "root", "mnt", "media", "Volumes"];
const GOOGLE_DRIVE: [&str; 2] = ["MyDrive", "My Drive"];
/// A Kaggle notebook's way to its datasets.
const KAGGLE_INPUT: &str = "../input";
const DATASET_HOLDERS: [&str; 4] = ["data", "dataset", "datasets", "input"];
const SEARCH_DEPTH: usize = 2;
const FOLDERS_SEARCHED: usize = 300;
const LONGEST_PATH: usize = 1 << 12;

/// A folder of another machine, and the one here that was read in its place.
pub struct Relocation {
    from: PathBuf,
    to: PathBuf,
}

/// Whether an absent path is another machine's, and so no sign of a mistake.
pub fn is_elsewhere(path: &Path) -> bool {
    foreign_part(path).is_some()
}

/// The `--map-path` for an absent path, as far as it is known.
pub fn mapping_advice(path: &Path) -> String {
    let start = words::command([format!("{}=", paths::shown(path))]);
    format!("write its place here after --map-path {start}")
}

/// The path without any folder that it was joined to, if it is another machine's.
fn foreign_part(path: &Path) -> Option<PathBuf> {
    if let Some(input) = path.ancestors().find(|start| start.ends_with(KAGGLE_INPUT)) {
        let rest = path.strip_prefix(input).ok()?;
        return (!input.exists()).then(|| Path::new(KAGGLE_INPUT).join(rest));
    }

    let path = paths::tidy(path);
    let parts: Vec<_> = path.iter().map(|part| part.to_string_lossy()).collect();

    let is_drive = |part: &str| matches!(part.as_bytes(), [letter, b':'] if letter.is_ascii_alphabetic());
    if !cfg!(windows)
        && let Some(drive) = parts.iter().rposition(|part| is_drive(part))
    {
        return Some(path.iter().skip(drive).collect());
    }

    let telling = if let Some(drive) = parts.iter().position(|part| GOOGLE_DRIVE.contains(&&**part)) {
        drive + 1
    } else if path.has_root() {
        if parts.get(1).is_some_and(|top| COMMON_TOPS.contains(&&**top)) { 3 } else { 2 }
    } else {
        return None;
    };
    let start: PathBuf = path.iter().take(telling).collect();
    (!start.exists()).then(|| path.clone())
}

impl Project<'_> {
    /// The copy here of another machine's path: whatever lies here under the longest end of that path.
    pub(super) fn copy_here(&self, path: &Path) -> Option<PathBuf> {
        let (relocation, copy) = self.relocate(path)?;
        self.relocations.borrow_mut().push(relocation);
        Some(copy)
    }

    fn relocate(&self, path: &Path) -> Option<(Relocation, PathBuf)> {
        let path = foreign_part(path)?;
        let parts: Vec<_> = path.components().collect();
        let near = self.near_folders();
        let below = self.folders_below.get_or_init(|| folders_below(self.root()));

        // `valid/images` may not be stood in for by `train/images`, nor by a plain `images`.
        let split = split_named_in(&path);
        let is_copy = |copy: &Path| {
            copy.exists() && (split.is_none() || split_named_in(&paths::absolute(copy)) == split) && !holds_code(copy)
        };

        for dropped in (1..parts.len()).filter(|at| matches!(parts[*at], Component::Normal(_))) {
            let end: PathBuf = parts[dropped..].iter().collect();
            let Some(to) = holder_of(&end, &near, below, is_copy) else { continue };

            // The root of the file system would say nothing, so the next folder is named with it.
            let named = usize::from(dropped == 1);
            let from = parts[..dropped + named].iter().collect();
            let copy = paths::relative(&to.join(&end));
            let to = paths::relative(&to.join(end.iter().take(named).collect::<PathBuf>()));
            return Some((Relocation { from, to }, copy));
        }
        None
    }

    /// The target's own folder, then those where training may start.
    fn near_folders(&self) -> Vec<PathBuf> {
        let own =
            self.target.iter().map(|target| if target.is_dir() { target.clone() } else { paths::folder_of(target) });
        own.chain(self.roots.iter().cloned()).collect()
    }

    /// Lets each list of images be read as the paths in a config are.
    pub fn place_listed_images(&self, plan: &mut Plan) {
        for source in &mut plan.sources {
            let Files::Paired(Pairing { list: Some(ImageList::Paths { file, moved }), .. }) = &mut source.files else {
                continue;
            };
            moved.extend(self.request.moves());

            if let Some(first) = first_line(file)
                && self.request.mapped(&first) == paths::written(&first)
                && let Some((relocation, _)) = self.relocate(&paths::written(&first))
            {
                moved.push((relocation.from.clone(), relocation.to.clone()));
                self.relocations.borrow_mut().push(relocation);
            }
        }
    }

    /// Says which folders were read in place of absent ones.
    pub fn report_copies(&self, plan: &mut Plan) {
        for Relocation { from, to } in self.relocations.borrow().iter() {
            let copy = if *to == Path::new(".") { "this folder".to_owned() } else { paths::shown(to) };
            plan.note(format!("{} is not on this machine, so {copy} was read in its place", from.display()));
            plan.assume("the copy here is the data that you train on");
        }
    }
}

/// The folder in which a path's end leads to a copy. Of those further down, it must be the only one.
fn holder_of(end: &Path, near: &[PathBuf], below: &[PathBuf], is_copy: impl Fn(&Path) -> bool) -> Option<PathBuf> {
    if let Some(folder) = near.iter().find(|folder| is_copy(&folder.join(end))) {
        return Some(folder.clone());
    }

    // A lone folder's name, such as `images`, is too common to be looked for everywhere.
    let is_telling = |folder: &Path| {
        end.iter().count() > 1
            || folder.join(end).is_file()
            || DATASET_HOLDERS.contains(&paths::name(folder).to_lowercase().as_str())
    };
    let holders: Vec<_> = below.iter().filter(|folder| is_copy(&folder.join(end)) && is_telling(folder)).collect();
    if let [only] = holders[..] {
        return Some(only.clone());
    }

    // The end may start with the name of the project's own folder.
    let is_start = |folder: &PathBuf| folder.file_name().is_some_and(|name| end.starts_with(name));
    let parents = near.iter().map(|folder| paths::absolute(folder)).filter(is_start).map(|own| paths::folder_of(&own));
    parents.into_iter().find(|parent| is_copy(&parent.join(end)))
}

/// Whether a folder is a Python package, which is often named `data` too.
fn holds_code(folder: &Path) -> bool {
    let (files, folders) = glance(folder);
    let has_data_folder = folders.iter().any(|inner| paths::name(inner) != "__pycache__");
    !has_data_folder && !files.is_empty() && files.iter().all(|file| paths::extension(file) == "py")
}

fn folders_below(root: &Path) -> Vec<PathBuf> {
    let (mut found, mut level) = (Vec::new(), vec![root.to_owned()]);
    for _ in 0..SEARCH_DEPTH {
        level = level.iter().flat_map(|folder| glance(folder).1).take(FOLDERS_SEARCHED).collect();
        level.retain(|folder| !is_left_by_a_run(folder) && !list::is_environment(folder));
        found.extend_from_slice(&level);
    }
    found
}

fn first_line(file: &Path) -> Option<String> {
    let input = Input::open(file).ok()?;
    let head = input.read(input.start(), LONGEST_PATH).ok()?;
    let line = head.split(|byte| b"\r\n".contains(byte)).map(<[u8]>::trim_ascii).find(|line| !line.is_empty())?;
    Some(decode(line).into_owned())
}
