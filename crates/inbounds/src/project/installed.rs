//! Finds which version of a Python package a project uses, without starting Python.

use std::path::PathBuf;

use regex::Regex;

use super::Project;
use crate::config::ConfigFile;
use crate::plan::Plan;
use crate::storage::list;
use crate::util::paths;

pub type Version = [u32; 3];
pub const LATEST: Version = [u32::MAX; 3];

/// A pin in the project, else an installed copy, else the latest. The plan notes which.
pub fn version(project: &Project, package: &str, plan: &mut Plan) -> Version {
    let installed = || {
        site_packages(project).iter().flat_map(|folder| list::children(folder)).find_map(|entry| {
            let name = paths::name(&entry).to_lowercase();
            let version = name.strip_prefix(&(package.replace('-', "_") + "-"))?.strip_suffix(".dist-info")?;
            Some((version.to_owned(), "as installed".to_owned()))
        })
    };
    let Some((text, source)) = pinned(project, package).or_else(installed) else {
        plan.note(format!("assumed the latest {package}, since no pin or installed copy was found"));
        return LATEST;
    };
    plan.note(format!("modelled {package} {text}, {source}"));
    let mut parts = text.split(|c: char| !c.is_ascii_digit()).map(|part| part.parse().ok());
    [(); 3].map(|()| parts.next().flatten().unwrap_or(if text.ends_with('*') { u32::MAX } else { 0 }))
}

fn pinned(project: &Project, package: &str) -> Option<(String, String)> {
    let name = package.replace('-', "[-_]");
    let pin =
        format!(r#"(?im-u)^[^#\n]*\b{name}(?:\[[^\]]*\])?"?(?:\s*={{1,3}}\s*"?=*|\s+version = ")([0-9][0-9.*]*)"#);
    let pin = regex::bytes::Regex::new(&pin).ok()?;
    let lists_packages = Regex::new(
        r"(?i)^(requirements.*\.txt|environment\.ya?ml|pyproject\.toml|pipfile|poetry\.lock|uv\.lock|setup\.py)$",
    )
    .ok()?;
    let mut files = project
        .roots()
        .iter()
        .flat_map(|root| list::children(root))
        .filter(|file| lists_packages.is_match(&paths::name(file)));
    files.find_map(|file| {
        let text = ConfigFile::read(&file).ok()?.text;
        let version = String::from_utf8_lossy(&pin.captures(text.as_bytes())?[1]).into_owned();
        Some((version, format!("as pinned in {}", paths::shown(&file))))
    })
}

/// The package folders of the active environment, of one in the project, and of the first Python on the path.
pub fn site_packages(project: &Project) -> Vec<PathBuf> {
    let active = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(std::env::var_os).map(PathBuf::from);
    let local = [".venv", "venv"].map(|name| project.root().join(name));
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    let on_path = std::env::split_paths(&search_path)
        .find(|folder| folder.join("python").exists() || folder.join("python.exe").exists());
    let prefixes =
        active.chain(local).chain(on_path.iter().flat_map(|folder| [folder.clone(), paths::folder_of(folder)]));
    let folders = prefixes.flat_map(|prefix| {
        let versions =
            list::children(&prefix.join("lib")).into_iter().filter(|folder| paths::name(folder).starts_with("python"));
        versions.chain([prefix.join("Lib")]).map(|folder| folder.join("site-packages"))
    });
    folders.filter(|folder| folder.is_dir()).collect()
}
