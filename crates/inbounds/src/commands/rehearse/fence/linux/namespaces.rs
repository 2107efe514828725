//! The first tier: a private view of the files, in which every write lands in the scratch folder, and no network.

use std::ffi::OsString;
use std::{fs, io};

use nix::sched::{CloneFlags, unshare};
use rustix::mount::{MountPropagationFlags, mount_change};
use rustix::process::{chroot, getegid, geteuid};

use super::layers::{self, Layers};
use super::view::View;
use super::{failed_to, network};
use crate::commands::rehearse::scratch::Layout;

pub fn enter(layout: &Layout, allow_network: bool, arguments: &[OsString]) -> io::Result<()> {
    let project = std::env::current_dir()?;
    let spaces =
        if allow_network { CloneFlags::CLONE_NEWNS } else { CloneFlags::CLONE_NEWNS | CloneFlags::CLONE_NEWNET };

    // Root needs no user namespace, in which it would lose its right to other users' files.
    let mut prepared = Vec::new();
    if unshare(spaces).is_err() {
        prepared = layers::to_prepare(&project, arguments);
        unshare_as_user(spaces)?;
    }

    // Without this, the mounts that follow would appear outside too.
    let private = MountPropagationFlags::PRIVATE | MountPropagationFlags::REC;
    mount_change("/", private).map_err(failed_to("make the mounts private"))?;

    let root = View::build(layout, &project, Layers::new(layout, prepared)?)?;
    if !allow_network {
        network::raise_loopback().map_err(failed_to("start the loopback interface"))?;
        network::name_this_host(layout, &root);
    }

    // The old working directory would still lead to the real files.
    chroot(&root).map_err(failed_to("change the root"))?;
    std::env::set_current_dir(project).map_err(failed_to("enter the working directory"))
}

fn unshare_as_user(spaces: CloneFlags) -> io::Result<()> {
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    unshare(spaces | CloneFlags::CLONE_NEWUSER).map_err(failed_to("create a user namespace"))?;

    fs::write("/proc/self/setgroups", "deny")
        .and_then(|()| fs::write("/proc/self/uid_map", format!("{user} {user} 1")))
        .and_then(|()| fs::write("/proc/self/gid_map", format!("{group} {group} 1")))
        .map_err(failed_to("keep the user's id in a namespace"))
}
