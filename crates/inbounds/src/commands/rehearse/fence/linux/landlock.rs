//! The second tier: the kernel refuses every write outside the run's folder.

use std::collections::HashSet;
use std::path::PathBuf;
use std::{fs, io};

use landlock::{
    ABI, AccessFs, AccessNet, LandlockStatus, NetPort, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, Scope,
    path_beneath_rules,
};

use super::DEVICES;
use crate::commands::rehearse::scratch::Layout;

/// Loader workers pass batches through shared memory, and threads are named through `/proc`.
const ALSO_WRITABLE: &[&str] = &["/dev/ptmx", "/dev/shm", "/proc"];
const FIRST_UNRESERVED_PORT: u16 = 1024;

/// Returns whether the kernel also refuses connections, which it can from Linux 6.7.
pub fn enter(layout: &Layout, allow_network: bool) -> io::Result<bool> {
    match restrict(layout, allow_network).map_err(io::Error::other)? {
        LandlockStatus::Available { effective_abi, .. } => Ok(!allow_network && effective_abi >= ABI::V4),
        LandlockStatus::NotEnabled => Err(io::Error::other("it is not enabled in this kernel")),
        LandlockStatus::NotImplemented => Err(io::Error::other("this kernel lacks it")),
    }
}

fn restrict(layout: &Layout, allow_network: bool) -> Result<LandlockStatus, RulesetError> {
    let writing = AccessFs::from_write(ABI::V3);
    let mut ruleset = Ruleset::default().handle_access(writing)?.scope(Scope::Signal)?;
    if !allow_network {
        ruleset = ruleset.handle_access(AccessNet::ConnectTcp)?;
    }

    let writable = DEVICES.iter().chain(ALSO_WRITABLE).map(PathBuf::from).chain([layout.run()]);
    let mut rules = ruleset.create()?.add_rules(path_beneath_rules(writable, writing))?;

    // Landlock knows ports and not hosts, and ranks talk on ports of their own choosing. So it closes the ports of the
    // web and of this machine's servers, and the runtime's `fence/network.py` closes the rest to Python.
    if !allow_network {
        let servers = listening_ports();
        for port in (FIRST_UNRESERVED_PORT..=u16::MAX).filter(|port| !servers.contains(port)) {
            rules = rules.add_rule(NetPort::new(port, AccessNet::ConnectTcp))?;
        }
    }

    Ok(rules.restrict_self()?.landlock)
}

fn listening_ports() -> HashSet<u16> {
    const LISTENING: &str = "0A";

    let mut ports = HashSet::new();
    for table in ["/proc/net/tcp", "/proc/net/tcp6"] {
        for row in fs::read_to_string(table).unwrap_or_default().lines() {
            if let [_, local, _, LISTENING, ..] = row.split_whitespace().collect::<Vec<_>>()[..]
                && let Some((_, port)) = local.split_once(':')
            {
                ports.extend(u16::from_str_radix(port, 16));
            }
        }
    }
    ports
}
