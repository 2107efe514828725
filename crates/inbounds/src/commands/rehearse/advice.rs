//! What to do about an error that the fence or the environment caused.

use super::Tier;

const MISSING_PACKAGE: &[&str] = &["modulenotfounderror", "no module named"];
/// What libraries print when they cannot reach a host.
const FAILED_DOWNLOAD: &[&str] = &[
    "network is unreachable",
    "name resolution",
    "name or service not known",
    "could not resolve host",
    "unable to resolve host",
    "failed to connect to",
    "connectionerror",
    "connection refused",
    "urlopen error",
    "couldn't connect to",
    "offline mode",
    "offlinemodeisenabled",
    "localentrynotfounderror",
    "download failure",
];
const REFUSED_WRITE: &[&str] = &["read-only file system", "value too large for defined data type"];

pub fn about(error: &str, fence: Tier, allow_network: bool) -> Option<&'static str> {
    let error = error.to_lowercase();
    let has = |signs: &[&str]| signs.iter().any(|sign| error.contains(sign));

    if has(MISSING_PACKAGE) {
        return Some("install the missing package, or rehearse with the Python that training uses");
    }
    if has(FAILED_DOWNLOAD) && !allow_network {
        return Some(
            "the network is off in a rehearsal, so a download fails: fetch the files first, or add --allow-network",
        );
    }
    if has(REFUSED_WRITE) || (fence == Tier::Landlock && has(&["permission denied"])) {
        return Some("the fence may have refused a write that it could not divert: give that output a relative path");
    }
    None
}
