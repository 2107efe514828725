//! Mounts one overlay: the user's folder below, never written, and a scratch layer above.

use std::ffi::{CString, OsString};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::fs::{Access, Mode, OFlags};
use rustix::mount::{MountFlags, UnmountFlags, mount, unmount};
use rustix::process::{getegid, geteuid};

use super::failed_to;
use crate::commands::rehearse::fence::survey::{self, Copier};
use crate::commands::rehearse::scratch::Layout;
use crate::storage::list;
use crate::util::paths;

/// Tried in turn. `volatile` saves a sync of the whole disk at the end, and needs Linux 5.10.
const OPTIONS_FOR_ROOT: &[&str] = &["redirect_dir=on,volatile", "redirect_dir=on"];
/// Without `userxattr`, a folder could not be deleted and made again.
const OPTIONS_IN_A_USER_NAMESPACE: &[&str] = &["userxattr,volatile"];

#[derive(Clone, Copy)]
pub enum Store {
    Disk,
    Memory,
}

pub struct Layers {
    disk: PathBuf,
    memory: PathBuf,
    options: &'static [&'static str],
    /// See `to_prepare`.
    prepared: Vec<PathBuf>,
    copier: Copier,
    count: usize,
}

impl Layers {
    pub fn new(layout: &Layout, prepared: Vec<PathBuf>) -> io::Result<Self> {
        let [disk, memory, empty] = ["layers", "memory", "empty"].map(|name| layout.0.join(name));
        for folder in [&disk, &memory, &empty] {
            fs::create_dir(folder)?;
        }
        mount("tmpfs", &memory, "tmpfs", MountFlags::empty(), None).map_err(failed_to("mount a tmpfs"))?;

        let has_every_id = fs::read_to_string("/proc/self/uid_map").map_or(true, |map| map.contains("4294967295"));
        let options = if has_every_id { OPTIONS_FOR_ROOT } else { OPTIONS_IN_A_USER_NAMESPACE };
        let mut layers = Self { disk, memory, options, prepared, copier: Copier::default(), count: 0 };

        // NFS cannot hold a layer, and nor can a container's own overlay.
        if layers.overlay(&empty, &empty, Store::Disk).is_err() {
            layers.disk = layers.memory.clone();
            layers.overlay(&empty, &empty, Store::Disk).map_err(failed_to("mount an overlay"))?;
        }
        unmount(&empty, UnmountFlags::DETACH)?;
        Ok(layers)
    }

    pub fn overlay(&mut self, folder: &Path, target: &Path, store: Store) -> io::Result<()> {
        self.count += 1;
        let store = match store {
            Store::Disk => &self.disk,
            Store::Memory => &self.memory,
        };
        let [upper, work] = ["upper", "work"].map(|role| store.join(format!("{role}{}", self.count)));

        fs::create_dir(&work)?;
        fs::create_dir(&upper)?;
        fs::set_permissions(&upper, fs::Permissions::from_mode(folder.metadata()?.mode() | 0o700))?;
        self.prepare(folder, &upper);

        // Folders are named by their handles, since a comma or colon in a path would split the options.
        let open = |path: &Path| rustix::fs::open(path, OFlags::PATH | OFlags::DIRECTORY, Mode::empty());
        let handles = [open(folder)?, open(&upper)?, open(&work)?];
        let [lower, upper, work] = handles.each_ref().map(|handle| format!("/proc/self/fd/{}", handle.as_raw_fd()));

        let mut result = Ok(());
        for options in self.options {
            let options = CString::new(format!("lowerdir={lower},upperdir={upper},workdir={work},{options}"))?;
            result = mount("overlay", target, "overlay", MountFlags::empty(), &*options);
            if result.is_ok() {
                break;
            }
        }
        Ok(result?)
    }

    /// What cannot be prepared stays read-only.
    fn prepare(&mut self, folder: &Path, upper: &Path) {
        for path in &self.prepared {
            let Ok(inner) = path.strip_prefix(folder) else { continue };
            let stand_in = upper.join(inner);

            if path.is_dir() {
                let _ = fs::create_dir_all(stand_in);
            } else if fs::create_dir_all(paths::folder_of(&stand_in)).is_ok() {
                self.copier.copy_if_small(path, &stand_in);
            }
        }
    }
}

/// What to put in the upper layers beforehand, as the user's own.
///
/// In a user namespace, an overlay cannot copy up what has another owner or group, such as `/data` on the way to
/// `/data/me`, or a lab's shared project. Owners can be told apart only before that namespace is entered.
pub fn to_prepare(project: &Path, arguments: &[OsString]) -> Vec<PathBuf> {
    let mut paths = vec![project.to_owned(), "/var/tmp".into()];

    let variables = std::env::vars_os().map(|(_, value)| PathBuf::from(value));
    let values = arguments.iter().filter_map(|word| Some(paths::written(word.to_str()?.rsplit('=').next()?)));
    for named in variables.filter(|path| path.is_absolute()).chain(values) {
        let named = paths::absolute(&named);
        let nearest = named.ancestors().find(|path| path.is_dir());
        paths.extend(nearest.and_then(|folder| folder.canonicalize().ok()));
    }

    let us = (geteuid().as_raw(), getegid().as_raw());
    for folder in survey::folders(project) {
        for path in list::children(&folder) {
            let Ok(about) = path.symlink_metadata() else { continue };
            if about.is_symlink() {
                paths.extend(path.canonicalize().ok().filter(|target| target.is_dir()));
            } else if (about.uid(), about.gid()) != us {
                paths.push(path);
            }
        }
    }

    paths.retain(|path| rustix::fs::access(path, Access::WRITE_OK).is_ok());
    paths
}
