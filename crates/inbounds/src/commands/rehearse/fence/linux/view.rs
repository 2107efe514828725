//! A new root, in which each of the machine's folders is an overlay, or else read-only.
//!
//! It starts empty, so whatever fails to be mounted is absent, and never writable.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::fs::StatVfsMountFlags;
use rustix::mount::{MountFlags, UnmountFlags, mount, mount_bind, mount_bind_recursive, mount_remount, unmount};

use super::layers::{Layers, Store};
use super::{DEVICES, failed_to};
use crate::commands::rehearse::fence::survey::{Copier, under};
use crate::commands::rehearse::scratch::Layout;
use crate::storage::list;

/// These hold no files of the user's, and are mounted separately.
const SPECIAL: [&str; 3] = ["/proc", "/sys", "/dev"];
const DEVICE_LINKS: &[(&str, &str)] = &[
    ("ptmx", "pts/ptmx"),
    ("fd", "/proc/self/fd"),
    ("stdin", "/proc/self/fd/0"),
    ("stdout", "/proc/self/fd/1"),
    ("stderr", "/proc/self/fd/2"),
];

pub struct View<'a> {
    root: PathBuf,
    project: &'a Path,
    layers: Layers,
    mounts: BTreeSet<PathBuf>,
    copier: Copier,
}

impl<'a> View<'a> {
    /// Returns the new root.
    pub fn build(layout: &Layout, project: &'a Path, layers: Layers) -> io::Result<PathBuf> {
        let mut mounts = mount_points()?;
        mounts.retain(|point| !point.starts_with(&layout.0));

        let mut view = Self { root: layout.0.join("root"), project, layers, mounts, copier: Copier::default() };
        view.cover("/".as_ref()).map_err(failed_to("cover the root"))?;
        view.bind("/proc".as_ref()).map_err(failed_to("mount /proc"))?;
        view.add_devices().map_err(failed_to("mount /dev"))?;
        let _ = view.bind("/sys".as_ref());

        view.bind(&layout.run()).map_err(failed_to("mount the run's folder"))?;
        Ok(view.root)
    }

    fn cover(&mut self, path: &Path) -> io::Result<()> {
        if SPECIAL.iter().any(|special| path == *special) {
            return Ok(());
        }
        if !path.metadata()?.is_dir() {
            return self.bind_read_only(path);
        }

        let (target, inner_mounts) = (self.mount_point(path)?, self.mounts_under(path));
        if self.layers.overlay(path, &target, Store::Disk).is_ok() {
            for inner in inner_mounts {
                let _ = self.cover(&inner);
            }
        } else if inner_mounts.is_empty() {
            self.bind_read_only(path)?;
        } else {
            self.cover_each_entry(path, &inner_mounts);
        }
        Ok(())
    }

    /// In a user namespace, a folder with a mount somewhere under it takes no overlay.
    fn cover_each_entry(&mut self, folder: &Path, inner_mounts: &[PathBuf]) {
        // A folder that cannot be listed may still be passed through.
        let mut entries = BTreeSet::from_iter(list::children(folder));
        for known in inner_mounts.iter().map(PathBuf::as_path).chain([self.project]) {
            entries.extend(known.ancestors().find(|above| above.parent() == Some(folder)).map(Path::to_owned));
        }

        for entry in entries {
            let stand_in = under(&self.root, &entry);
            if let Ok(target) = entry.read_link() {
                let _ = symlink(target, stand_in);
            } else if !(entry.starts_with(self.project) && self.copier.copy_if_small(&entry, &stand_in)) {
                let _ = self.cover(&entry);
            }
        }
    }

    /// The nearest ones: none of them lies under another.
    fn mounts_under(&self, folder: &Path) -> Vec<PathBuf> {
        let mut nearest: Vec<PathBuf> = Vec::new();
        for point in self.mounts.iter().filter(|point| *point != folder && point.starts_with(folder)) {
            if nearest.last().is_none_or(|above| !point.starts_with(above)) {
                nearest.push(point.clone());
            }
        }
        nearest
    }

    fn add_devices(&mut self) -> io::Result<()> {
        let folder = self.mount_point("/dev".as_ref())?;
        mount("tmpfs", &folder, "tmpfs", MountFlags::empty(), None)?;

        for device in DEVICES.iter().map(Path::new).filter(|device| device.exists()) {
            self.bind(device)?;
        }
        for (name, target) in DEVICE_LINKS {
            symlink(target, folder.join(name))?;
        }

        // Loader workers pass batches through it, and some people keep a dataset there.
        let shared_memory = folder.join("shm");
        fs::create_dir(&shared_memory)?;
        let _ = self.layers.overlay("/dev/shm".as_ref(), &shared_memory, Store::Memory);
        Ok(())
    }

    /// The real thing, writable.
    fn bind(&self, path: &Path) -> io::Result<()> {
        Ok(mount_bind_recursive(path, self.mount_point(path)?)?)
    }

    fn bind_read_only(&self, path: &Path) -> io::Result<()> {
        // A socket would lead to a server outside.
        if !path.is_dir() && !path.is_file() {
            return Ok(());
        }

        // A user namespace may not clear these.
        let kept = StatVfsMountFlags::NOSUID | StatVfsMountFlags::NODEV | StatVfsMountFlags::NOEXEC;
        let kept = MountFlags::from_bits_retain((rustix::fs::statvfs(path)?.f_flag & kept).bits() as u32);

        let target = self.mount_point(path)?;
        mount_bind(path, &target)?;
        if mount_remount(&target, MountFlags::BIND | MountFlags::RDONLY | kept, "").is_err() {
            unmount(&target, UnmountFlags::DETACH).expect("a writable mount must not be left in the view");
        }
        Ok(())
    }

    fn mount_point(&self, path: &Path) -> io::Result<PathBuf> {
        let target = under(&self.root, path);
        if path.is_dir() {
            fs::create_dir_all(&target)?;
        } else if !target.exists() {
            fs::File::create_new(&target)?;
        }
        Ok(target)
    }
}

fn mount_points() -> io::Result<BTreeSet<PathBuf>> {
    let table = fs::read("/proc/self/mountinfo").map_err(failed_to("list the mounts"))?;
    let points = table.split(|byte| *byte == b'\n').filter_map(|row| row.split(|byte| *byte == b' ').nth(4));
    Ok(points.map(unescaped).collect())
}

/// The table writes a space, a tab, a newline and a backslash in octal, as `\040`.
fn unescaped(field: &[u8]) -> PathBuf {
    let mut parts = field.split(|byte| *byte == b'\\');
    let mut bytes = parts.next().unwrap_or_default().to_vec();

    for part in parts {
        let (digits, rest) = part.split_at(part.len().min(3));
        bytes.extend(str::from_utf8(digits).ok().and_then(|digits| u8::from_str_radix(digits, 8).ok()));
        bytes.extend(rest);
    }
    OsString::from_vec(bytes).into()
}
