//! Finds which version of a Python package a project uses, without starting Python.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::Project;
use crate::config::ConfigFile;
use crate::config::python::is_code;
use crate::plan::Plan;
use crate::storage::notebook::is_notebook;
use crate::storage::text::decode;
use crate::storage::{input, list};
use crate::util::{limits, paths};

pub type Version = [u32; 3];
pub const LATEST: Version = [u32::MAX; 3];

const ENVIRONMENT_NAMES: [&str; 6] = [".venv", "venv", "env", ".env", ".conda", ".pixi/envs/default"];

/// Lock files come first, since they hold what the others were resolved to.
static PACKAGE_LISTS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    [
        r"(?i)^((poetry|uv|pdm|pipfile)\.lock|pylock.*\.toml)$",
        r"(?i)^((requirements|constraints).*\.txt|environment\.ya?ml|pyproject\.toml|pipfile|setup\.(py|cfg)|dockerfile.*)$",
    ]
    .map(|names| Regex::new(names).expect("a valid pattern"))
});

// What follows a package's name. The group is the version.
const PIN: &str =
    r#"(?:\[[^\]]*\])?"?(?:\s*={1,3}\s*"?=*|\s+version = "|: \{[^}]*"version": "==|(?:\.git)?@v?)([0-9]+\.[0-9.*]*)"#;
const CEILING: &str = r#"(?:\[[^\]]*\])?[\s"(=]*(?:[>!]=?\s*[0-9.*]+\s*,\s*)*((?:<=?|~=)\s*[0-9][0-9.]*)"#;

/// A version, and where it was seen.
struct Sighting {
    version: Version,
    described: String,
}

impl Sighting {
    fn exact(version: &str, source: &str) -> Self {
        Self { version: parse(version), described: format!("{version}, {source}") }
    }
}

/// A pin in the project, else an installed copy, else the one that a notebook last ran with, else the latest that
/// the project allows. The plan notes which.
pub fn version(project: &Project, package: &str, plan: &mut Plan) -> Version {
    let lists = package_lists(project);
    let sighting = pinned(&lists, package)
        .or_else(|| installed(project, package))
        .or_else(|| last_run(project, package, plan))
        .or_else(|| latest_allowed(&lists, package));

    let Some(Sighting { version, described }) = sighting else {
        plan.note(format!("assumed the latest {package}, since no pin or installed copy was found"));
        return LATEST;
    };
    plan.note(format!("modelled {package} {described}"));
    version
}

/// `8.3` is its first release, and `8.3.*` its last.
fn parse(text: &str) -> Version {
    let unstated = if text.ends_with('*') { u32::MAX } else { 0 };

    let mut version = [unstated; 3];
    for (number, part) in version.iter_mut().zip(text.split(|c: char| !c.is_ascii_digit())) {
        *number = part.parse().unwrap_or(unstated);
    }
    version
}

fn checked_files<'a>(project: &'a Project) -> impl Iterator<Item = &'a Path> {
    project.request.path.as_deref().into_iter().chain(project.target.as_deref())
}

/// The files that may ask for packages. A notebook or a script does so in its own `pip install` lines.
fn package_lists(project: &Project) -> Vec<ConfigFile> {
    let mut lists: Vec<_> = checked_files(project).filter_map(install_lines).collect();

    let nearby: Vec<_> = project.roots().iter().flat_map(|root| list::children(root)).collect();
    for names in &*PACKAGE_LISTS {
        let named = nearby.iter().filter(|path| names.is_match(paths::name(path).as_bytes()));
        lists.extend(named.filter_map(|path| ConfigFile::stored(path).ok()));
    }
    lists
}

fn install_lines(path: &Path) -> Option<ConfigFile> {
    if !is_code(path) && paths::extension(path) != "sh" {
        return None;
    }

    let text = ConfigFile::stored(path).ok()?.text.replace("\\\n", " ");
    let lines: Vec<_> = text.lines().filter(|line| line.contains("install")).collect();
    Some(ConfigFile::from_text(path, &lines.join("\n")))
}

/// The first line, other than a comment, in which `rest` follows the package's name. Gives its group and its file.
fn requirement(lists: &[ConfigFile], package: &str, rest: &str) -> Option<(String, String)> {
    // A repository's name may have a dash that its package's lacks.
    let letters: Vec<_> = package.matches(char::is_alphanumeric).collect();
    let name = letters.join("[-_]?");

    let has_name = |file: &&ConfigFile| file.text.to_lowercase().replace(['-', '_'], "").contains(&letters.concat());
    let mut lists = lists.iter().filter(has_name).peekable();
    lists.peek()?;

    let pattern = Regex::new(&format!(r"(?im-u)^(?:[^#\n]*[^#\w-])?{name}{rest}")).ok()?;
    lists.find_map(|file| {
        let found = pattern.captures(file.text.as_bytes())?;
        Some((decode(&found[1]).into_owned(), paths::shown(&file.path)))
    })
}

fn pinned(lists: &[ConfigFile], package: &str) -> Option<Sighting> {
    let (version, file) = requirement(lists, package, PIN)?;
    Some(Sighting::exact(version.trim_end_matches('.'), &format!("as pinned in {file}")))
}

fn latest_allowed(lists: &[ConfigFile], package: &str) -> Option<Sighting> {
    let (bound, file) = requirement(lists, package, CEILING)?;
    let stated = bound.trim_start_matches(|c: char| !c.is_ascii_digit());

    let version = if bound.starts_with("<=") {
        parse(stated)
    } else if bound.starts_with('<') {
        just_before(parse(stated))
    } else {
        // `~=1.3.0` lets its last part grow.
        parse(&format!("{}.*", stated.rsplit_once('.')?.0))
    };
    Some(Sighting { version, described: format!("{bound}, the latest that {file} allows") })
}

fn just_before(mut version: Version) -> Version {
    for number in version.iter_mut().rev() {
        *number = number.wrapping_sub(1);
        if *number != u32::MAX {
            break;
        }
    }
    version
}

fn installed(project: &Project, package: &str) -> Option<Sighting> {
    let prefix = package.replace('-', "_") + "-";

    for entry in site_packages(project).iter().flat_map(|folder| list::children(folder)) {
        let name = paths::name(&entry).to_lowercase();
        if let Some(rest) = name.strip_prefix(&prefix)
            && let Some(version) = rest.strip_suffix(".dist-info")
        {
            return Some(Sighting::exact(version, "as installed"));
        }
    }
    None
}

/// What pip printed in a notebook's saved output. Running that cell again may fetch a later release.
fn last_run(project: &Project, package: &str, plan: &mut Plan) -> Option<Sighting> {
    let notebook = checked_files(project).find(|path| is_notebook(path))?;
    let bytes = input::read_whole(notebook, limits::RECORD_BYTES as u64).ok()?;

    let name = package.replace('-', "[-_]");
    let fetched = format!(r#"Successfully installed(?: [^ "]+)* {name}-"#);
    let kept = format!(r#"already satisfied: {name}(?:[\[<>=~][^ ]*)? in [^"]*? \("#);
    let pattern = Regex::new(&format!(r"(?-u)(?:{fetched}|{kept})([0-9]+(?:\.[0-9]+)+)")).ok()?;

    let found = pattern.captures_iter(&bytes).last()?;
    let version = decode(&found[1]);
    plan.assume(format!("you still train with {package} {version}"));
    Some(Sighting::exact(&version, &format!("as the saved output of {} shows", paths::shown(notebook))))
}

/// The package folders of each environment that training may run in, the likeliest first.
pub fn site_packages(project: &Project) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for prefix in environments(project) {
        for library in list::children(&prefix.join("lib")) {
            if paths::name(&library).starts_with("python") {
                folders.push(library.join("site-packages"));
            }
        }
        // Windows has no folder for each version.
        folders.push(prefix.join("Lib").join("site-packages"));
    }

    folders.retain(|folder| folder.is_dir());
    folders
}

/// The active environment, one in the project, and that of the first Python on the path.
fn environments(project: &Project) -> Vec<PathBuf> {
    let active = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(std::env::var_os);
    let mut prefixes: Vec<_> = active.map(PathBuf::from).collect();
    prefixes.extend(ENVIRONMENT_NAMES.map(|name| project.root().join(name)));

    let search_path = std::env::var_os("PATH").unwrap_or_default();
    let has_python = |folder: &PathBuf| folder.join("python").exists() || folder.join("python.exe").exists();
    if let Some(folder) = std::env::split_paths(&search_path).find(has_python) {
        prefixes.extend([folder.clone(), paths::folder_of(&folder)]);
    }
    prefixes
}
