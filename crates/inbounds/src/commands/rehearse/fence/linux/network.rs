//! A new network namespace has nothing in it. Ranks still need to reach each other.

use std::path::Path;
use std::{fs, io};

use rustix::mount::mount_bind;
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketType, recv, send, socket};

use crate::commands::rehearse::scratch::Layout;

/// `ip link set lo up`, as a message of rtnetlink(7).
pub fn raise_loopback() -> io::Result<()> {
    const LENGTH: u32 = 32;
    const RTM_NEWLINK: u16 = 16;
    const REQUEST_WITH_ANSWER: u16 = 1 | 4;
    const LOOPBACK_INDEX: u32 = 1;
    const IFF_UP: u32 = 1;

    let header = [&LENGTH.to_ne_bytes()[..], &RTM_NEWLINK.to_ne_bytes(), &REQUEST_WITH_ANSWER.to_ne_bytes(), &[0; 8]];
    let (flags, flags_to_change) = (IFF_UP, IFF_UP);
    let link = [0, LOOPBACK_INDEX, flags, flags_to_change].map(u32::to_ne_bytes);

    let kernel = socket(AddressFamily::NETLINK, SocketType::RAW, None)?;
    send(&kernel, &[header.concat(), link.concat()].concat(), SendFlags::empty())?;

    // The answer is a header of 16 bytes, and then an error number.
    let mut answer = [0; 20];
    recv(&kernel, &mut answer, RecvFlags::empty())?;
    let [.., a, b, c, d] = answer;
    match i32::from_ne_bytes([a, b, c, d]) {
        0 => Ok(()),
        error => Err(io::Error::from_raw_os_error(-error)),
    }
}

/// `torchrun` gives its ranks the host's name, whose usual address is now out of reach.
pub fn name_this_host(layout: &Layout, root: &Path) {
    let system = rustix::system::uname();
    let hosts = [b"127.0.0.1 localhost ", system.nodename().to_bytes(), b"\n"].concat();

    let file = layout.0.join("hosts");
    if fs::write(&file, hosts).is_ok() && !root.join("etc/hosts").is_symlink() {
        let _ = mount_bind(file, root.join("etc/hosts"));
    }
}
