//! Lists the Python runtime's files, for `run` to embed.

use std::error::Error;
use std::path::Path;
use std::{env, fs, io};

const RUNTIME: &str = "../../python/inbounds/_runtime";

fn main() -> Result<(), Box<dyn Error>> {
    // Cargo watches a folder with all that is in it, so a new file is noticed too.
    println!("cargo::rerun-if-changed={RUNTIME}");

    let mut paths = python_files("")?;
    paths.sort();

    let mut entries = String::new();
    for path in paths {
        let text = format!(r#"include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/{RUNTIME}/", {path:?}))"#);
        entries += &format!("File {{ path: {path:?}, text: {text} }},\n");
    }

    fs::write(Path::new(&env::var("OUT_DIR")?).join("runtime_files.rs"), format!("&[\n{entries}]"))?;
    Ok(())
}

/// `prefix` is empty, or a folder of the runtime with its closing slash.
fn python_files(prefix: &str) -> io::Result<Vec<String>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(Path::new(RUNTIME).join(prefix))? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with('.') {
            continue;
        }

        if entry.file_type()?.is_dir() {
            paths.extend(python_files(&format!("{prefix}{name}/"))?);
        } else if name.ends_with(".py") {
            paths.push(format!("{prefix}{name}"));
        }
    }
    Ok(paths)
}
