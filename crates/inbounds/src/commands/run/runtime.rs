//! The Python runtime, which the binary carries so that `run` needs nothing installed in the user's interpreter.

use std::path::Path;
use std::{fs, io};

struct File {
    /// Relative to the runtime's folder.
    path: &'static str,
    text: &'static str,
}

/// Every Python file under `python/inbounds/_runtime`, as listed by `build.rs`.
const FILES: &[File] = include!(concat!(env!("OUT_DIR"), "/runtime_files.rs"));

/// Not `inbounds`, which would hide an installed copy from the script.
pub const PACKAGE: &str = "_inbounds_guard";

/// Fills `folder`, which then goes first on `PYTHONPATH`.
pub fn unpack(folder: &Path, keep_compile: bool) -> io::Result<()> {
    for file in FILES {
        let path = match file.path {
            // Python imports a module of this name by itself.
            "startup.py" => folder.join("sitecustomize.py"),
            path => folder.join(PACKAGE).join(path),
        };
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        fs::write(path, file.text)?;
    }

    fs::create_dir(folder.join("records"))?;
    if keep_compile {
        fs::write(folder.join("records/keep-compile"), "")?;
    }
    Ok(())
}
