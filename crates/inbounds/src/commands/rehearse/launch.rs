//! From what the user named, a command, a script or a notebook, to the words that start it.

use std::ffi::OsString;
use std::path::Path;

use super::Options;
use crate::commands::run::{assignments, runtime};
use crate::finding::Problem;
use crate::util::paths;

pub fn words(options: &Options) -> Result<Vec<OsString>, String> {
    let (settings, command) = options.words.split_at(assignments(&options.words).len());
    let first = Path::new(&command[0]);
    let python = || options.python.clone().unwrap_or_else(default_python);

    let interpreter = match paths::extension(first).as_str() {
        "py" => vec![python()],
        "ipynb" => vec![python(), "-m".into(), format!("{}.notebook", runtime::PACKAGE).into()],
        _ if options.python.is_some() => {
            return Err("--python goes with a .py or .ipynb file; a command names its own interpreter".to_owned());
        }
        "sh" if first.is_file() => vec!["bash".into()],
        _ => return Ok(options.words.clone()),
    };

    if let Err(error) = first.metadata() {
        return Err(format!("cannot read {}", Problem::io(first, &error)));
    }
    Ok([settings, &interpreter, command].concat())
}

/// `python`, unless this system has only `python3`.
fn default_python() -> OsString {
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    let has_python = std::env::split_paths(&search_path).any(|folder| folder.join("python").is_file());

    if has_python || cfg!(windows) { "python".into() } else { "python3".into() }
}
