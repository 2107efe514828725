//! The folder that receives everything a rehearsal writes, and goes when it ends.

use std::path::{Path, PathBuf};
use std::{fs, io};

use tempfile::TempDir;

use crate::commands::run::runtime;

/// The places in the folder. The stage is another process, and finds them by this too.
pub struct Layout(pub PathBuf);

pub struct Scratch {
    pub layout: Layout,
    _folder: TempDir,
}

impl Layout {
    /// The Python runtime, and the only folder in which writes from inside the fence are real.
    pub fn run(&self) -> PathBuf {
        self.0.join("run")
    }

    pub fn records(&self) -> PathBuf {
        self.run().join("records")
    }

    /// The root of the stand-in file tree that is used where overlays are not.
    pub fn shadow(&self) -> PathBuf {
        self.run().join("shadow")
    }

    /// Turns the paths that a script saw in the shadow back into the user's.
    pub fn with_real_paths(&self, text: &str) -> String {
        text.replace(&*self.shadow().to_string_lossy(), "")
    }
}

impl Scratch {
    pub fn new() -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("inbounds-").tempdir()?;
        let layout = Layout(real_path(folder.path())?);

        runtime::unpack(&layout.run(), false)?;
        fs::write(layout.records().join("rehearse"), "")?;
        Ok(Self { layout, _folder: folder })
    }
}

/// Without links, because mounts and the kernel's rules go by real paths.
fn real_path(path: &Path) -> io::Result<PathBuf> {
    if cfg!(unix) { path.canonicalize() } else { std::path::absolute(path) }
}

#[cfg(unix)]
impl Drop for Scratch {
    /// Overlays and scripts leave folders that even their owner may not enter or empty.
    fn drop(&mut self) {
        if fs::remove_dir_all(&self.layout.0).is_err() {
            let _ = std::process::Command::new("chmod").args(["-R", "u+rwX"]).arg(&self.layout.0).output();
        }
    }
}
