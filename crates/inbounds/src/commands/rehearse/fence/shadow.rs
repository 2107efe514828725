//! A stand-in for the file tree, in which the command works where there are no overlays.
//!
//! A folder of the shadow is either a link to the real one, or is opened up: a folder with a link for each real entry.
//! The project is opened up here, with its small files copied, so that other programs can write in it too. The
//! runtime's `fence/shadow.py` opens up the rest when Python writes there.

use std::ffi::{OsStr, OsString};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;
use std::{fs, io};

use super::survey::{self, Copier, under};
use crate::commands::rehearse::scratch::Layout;
use crate::storage::list;
use crate::util::paths;

/// Native code reads back what is written to these, so they must name the shadow itself.
const CACHES: &[&str] = &[
    "HOME",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "TORCH_HOME",
    "HF_HOME",
    "HF_HUB_CACHE",
    "HF_DATASETS_CACHE",
    "HF_MODULES_CACHE",
];

/// Builds the shadow, and returns the same command inside it.
pub fn moved_into(command: &Command, layout: &Layout) -> io::Result<Command> {
    let (root, project) = (layout.shadow(), std::env::current_dir()?);
    build(&root, &project)?;

    let mut moved = Command::new(command.get_program());
    moved.args(command.get_args().map(|word| moved_word(word, &root, &project)));
    super::copy_surroundings(command, &mut moved);

    for name in CACHES {
        let given = command.get_envs().find(|(key, _)| key == name).and_then(|(_, value)| value.map(OsStr::to_owned));
        if let Some(path) = given.or_else(|| std::env::var_os(name))
            && Path::new(&path).is_absolute()
        {
            moved.env(name, under(&root, path.as_ref()));
        }
    }

    let temporary = layout.run().join("tmp");
    fs::create_dir(&temporary)?;
    moved.env("TMPDIR", temporary).env("PYTHONDONTWRITEBYTECODE", "1");
    moved.env("PWD", under(&root, &project)).current_dir(under(&root, &project));
    Ok(moved)
}

/// An absolute path into the project, alone or after `=`, as its path in the shadow.
fn moved_word(word: &OsStr, root: &Path, project: &Path) -> OsString {
    let Some(text) = word.to_str() else { return word.to_owned() };
    let start = if text.starts_with('/') { 0 } else { text.find('=').map_or(0, |position| position + 1) };

    let (flag, value) = text.split_at(start);
    if !Path::new(value).starts_with(project) {
        return word.to_owned();
    }
    OsString::from_iter([flag.as_ref(), root.as_os_str(), value.as_ref()])
}

fn build(root: &Path, project: &Path) -> io::Result<()> {
    let mut above: Vec<_> = project.ancestors().skip(1).collect();
    above.reverse();
    for folder in above {
        open_up(root, folder, |_, _| false)?;
    }

    let mut copier = Copier::default();
    for folder in survey::folders(project) {
        // A script finds its neighbours from its own real path, so code is always copied.
        open_up(root, &folder, |from, to| match paths::extension(from).as_str() {
            "py" | "sh" if from.is_file() => survey::copy(from, to).is_ok(),
            _ => copier.copy_if_small(from, to),
        })?;
    }
    Ok(())
}

/// The folder above must be opened up already. An entry that `copy` does not take is linked.
fn open_up(root: &Path, folder: &Path, mut copy: impl FnMut(&Path, &Path) -> bool) -> io::Result<()> {
    let stand_in = under(root, folder);
    if stand_in.is_symlink() {
        fs::remove_file(&stand_in)?;
    }
    fs::create_dir(&stand_in)?;

    for entry in list::readable_entries(folder) {
        let (from, to) = (entry.path(), stand_in.join(&entry.name));

        // The user's own links stay inside the shadow.
        match from.read_link() {
            Ok(target) if target.is_absolute() => symlink(under(root, &target), to)?,
            Ok(target) => symlink(target, to)?,
            Err(_) if copy(&from, &to) => {}
            Err(_) => symlink(from, to)?,
        }
    }
    Ok(())
}
