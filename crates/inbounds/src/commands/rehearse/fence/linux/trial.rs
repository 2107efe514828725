//! Tests a fence from inside, on a file and a port of our own that lie outside it.

use std::fs::File;
use std::io::Read;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::{fs, io};

use rustix::fs::{Access, Mode, OFlags};
use rustix::io::Errno;

use super::failed_to;
use crate::commands::rehearse::scratch::Layout;

const NAME: &str = "canary";
const CONTENT: &str = "unchanged";

pub struct Trial {
    canary: PathBuf,
    /// The canary's real folder, which stays in sight through this handle.
    outside: File,
    records: PathBuf,
    /// None where there is no network at all.
    listener: Option<TcpListener>,
}

impl Trial {
    pub fn prepare(layout: &Layout) -> io::Result<Self> {
        let canary = layout.0.join(NAME);
        fs::write(&canary, CONTENT)?;

        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).ok();
        Ok(Self { canary, outside: File::open(&layout.0)?, records: layout.records(), listener })
    }

    pub fn files_are_safe(&self) -> io::Result<()> {
        // One fence refuses these and the other diverts them.
        let _ = fs::write(&self.canary, "overwritten");
        let _ = fs::rename(&self.canary, self.canary.with_extension("renamed"));
        let _ = fs::remove_file(&self.canary);

        if self.real_content().ok().as_deref() != Some(CONTENT) {
            return Err(io::Error::other("a test file outside the fence could be changed"));
        }
        if rustix::fs::access(".", Access::WRITE_OK) == Err(Errno::ROFS) {
            return Err(io::Error::other("the working directory's file system takes no overlay"));
        }
        tempfile::tempfile_in(&self.records).map(drop).map_err(failed_to("write records"))
    }

    pub fn network_is_off(&self) -> io::Result<()> {
        let Some(listener) = &self.listener else { return Ok(()) };

        match TcpStream::connect(listener.local_addr()?) {
            Ok(_) => Err(io::Error::other("a test port outside the fence could be reached")),
            Err(_) => Ok(()),
        }
    }

    fn real_content(&self) -> io::Result<String> {
        let mut content = String::new();
        File::from(rustix::fs::openat(&self.outside, NAME, OFlags::RDONLY, Mode::empty())?)
            .read_to_string(&mut content)?;
        Ok(content)
    }
}
