//! Finds which version of a Python package a project uses, without starting Python.

use std::path::PathBuf;

use regex::Regex;

use super::Project;
use crate::config::ConfigFile;
use crate::plan::Plan;
use crate::storage::list;
use crate::storage::notebook::is_notebook;
use crate::util::paths;

pub type Version = [u32; 3];
pub const LATEST: Version = [u32::MAX; 3];

const PACKAGE_LISTS: &str =
    r"(?i)^(requirements.*\.txt|environment\.ya?ml|pyproject\.toml|pipfile|poetry\.lock|uv\.lock|setup\.py)$";

/// A version as it is written, and where it was seen.
struct Sighting {
    version: String,
    source: String,
}

/// A pin in the project, else an installed copy, else the latest. The plan notes which.
pub fn version(project: &Project, package: &str, plan: &mut Plan) -> Version {
    let Some(Sighting { version, source }) = pinned(project, package).or_else(|| installed(project, package)) else {
        plan.note(format!("assumed the latest {package}, since no pin or installed copy was found"));
        return LATEST;
    };

    plan.note(format!("modelled {package} {version}, {source}"));
    parse(&version)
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

fn pinned(project: &Project, package: &str) -> Option<Sighting> {
    let name = package.replace('-', "[-_]");
    let pin =
        format!(r#"(?im-u)^[^#\n]*\b{name}(?:\[[^\]]*\])?"?(?:\s*={{1,3}}\s*"?=*|\s+version = ")([0-9][0-9.*]*)"#);
    let pin = regex::bytes::Regex::new(&pin).ok()?;
    let package_lists = Regex::new(PACKAGE_LISTS).ok()?;

    // A notebook pins what it needs in its own `pip install` lines.
    let named = project.request.path.iter().chain(&project.target);
    let notebooks = named.filter(|path| is_notebook(path)).cloned();
    let lists = project.roots().iter().flat_map(|root| list::children(root));

    for path in notebooks.chain(lists.filter(|path| package_lists.is_match(&paths::name(path)))) {
        if let Ok(file) = ConfigFile::stored(&path)
            && let Some(found) = pin.captures(file.text.as_bytes())
        {
            let version = file.text[found.get(1)?.range()].to_owned();
            return Some(Sighting { version, source: format!("as pinned in {}", paths::shown(&path)) });
        }
    }
    None
}

fn installed(project: &Project, package: &str) -> Option<Sighting> {
    let prefix = package.replace('-', "_") + "-";

    for entry in site_packages(project).iter().flat_map(|folder| list::children(folder)) {
        let name = paths::name(&entry).to_lowercase();
        if let Some(rest) = name.strip_prefix(&prefix)
            && let Some(version) = rest.strip_suffix(".dist-info")
        {
            return Some(Sighting { version: version.to_owned(), source: "as installed".to_owned() });
        }
    }
    None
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
    prefixes.extend([".venv", "venv"].map(|name| project.root().join(name)));

    let search_path = std::env::var_os("PATH").unwrap_or_default();
    let has_python = |folder: &PathBuf| folder.join("python").exists() || folder.join("python.exe").exists();
    if let Some(folder) = std::env::split_paths(&search_path).find(has_python) {
        prefixes.extend([folder.clone(), paths::folder_of(&folder)]);
    }
    prefixes
}
