//! Waits for the command, passes on its output and progress, and stops it at the time limit or on Ctrl-C.

use std::io;
use std::process::{Child, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::family::Family;
use super::fence::Running;
use super::log::{self, Tail};
use super::scratch::Scratch;
use super::{coverage, records};

const TICK: Duration = Duration::from_millis(20);
const BETWEEN_UPDATES: Duration = Duration::from_millis(500);
/// How long helpers such as loader workers may outlive the command, and the last output may take to arrive.
const GRACE: Duration = Duration::from_secs(1);

pub trait Observer {
    fn printed(&mut self, line: &str);
    fn wants_progress(&self) -> bool;
    fn progressed(&mut self, progress: &Progress);
}

pub struct Progress {
    pub seen: u64,
    /// In the loaders that are being read, if each knows its length.
    pub samples: Option<u64>,
    pub steps: u64,
    pub has_faults: bool,
}

pub enum End {
    Exited { status: ExitStatus, left_orphans: bool },
    TimeLimit,
    Interrupted,
}

/// Whether the user or a scheduler has asked us to stop.
pub struct Interruption(Arc<AtomicBool>);

pub struct Watch<'a> {
    pub scratch: &'a Scratch,
    pub time_limit: Option<Duration>,
    pub interruption: Interruption,
    pub family: Family,
}

impl Interruption {
    /// If a handler cannot be set, the signal ends us as usual, and the fence still holds.
    pub fn catch() -> Self {
        let flag = Arc::new(AtomicBool::new(false));

        #[cfg(unix)]
        for signal in [signal_hook::consts::SIGINT, signal_hook::consts::SIGTERM] {
            let _ = signal_hook::flag::register(signal, Arc::clone(&flag));
        }
        #[cfg(not(unix))]
        {
            let flag = Arc::clone(&flag);
            let _ = ctrlc::set_handler(move || flag.store(true, Ordering::Relaxed));
        }

        Self(flag)
    }

    fn has_come(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

impl Watch<'_> {
    /// How the command ended, and the end of its output. None of its processes is left.
    #[cfg_attr(not(unix), expect(unused_mut))]
    pub fn until_the_end(mut self, running: Running, observer: &mut dyn Observer) -> io::Result<(End, String)> {
        let Running { mut child, output, .. } = running;
        #[cfg(unix)]
        let _witness = self.start_witness(&child);

        let mut output = Output { lines: log::lines(output), tail: Tail::default(), scratch: self.scratch };
        let end = self.wait(&mut child, &mut output, observer);

        self.family.end(&mut child);
        output.pass_on(GRACE, observer);
        Ok((end?, output.tail.text()))
    }

    /// It ends the command and removes the scratch folder if we are killed.
    #[cfg(unix)]
    fn start_witness(&mut self, child: &Child) -> Option<crate::commands::run::Witness> {
        use rustix::process::Signal;

        let outlived = [Signal::INT, Signal::TERM, Signal::HUP, Signal::QUIT];
        let witness = crate::commands::run::Witness::start(child, &outlived, &self.scratch.layout.0).ok()?;
        self.family.leave_out(&witness.shell);
        Some(witness)
    }

    fn wait(&self, child: &mut Child, output: &mut Output, observer: &mut dyn Observer) -> io::Result<End> {
        let started = Instant::now();
        let mut updated = started;

        loop {
            // Ctrl-C ends the command too, and must not pass for its own failure.
            let status = child.try_wait()?;
            if self.interruption.has_come() {
                return Ok(End::Interrupted);
            }
            if let Some(status) = status {
                return Ok(End::Exited { status, left_orphans: self.orphans_remain() });
            }
            if self.time_limit.is_some_and(|limit| started.elapsed() >= limit) {
                return Ok(End::TimeLimit);
            }

            if observer.wants_progress() && updated.elapsed() >= BETWEEN_UPDATES {
                observer.progressed(&self.progress());
                updated = Instant::now();
            }
            if !output.pass_on(TICK, observer) {
                std::thread::sleep(TICK);
            }
        }
    }

    fn orphans_remain(&self) -> bool {
        let deadline = Instant::now() + GRACE;
        while self.family.has_orphans() {
            if Instant::now() >= deadline {
                return true;
            }
            std::thread::sleep(TICK);
        }
        false
    }

    fn progress(&self) -> Progress {
        let processes = records::processes(self.scratch);
        let mut loaders = coverage::merged(&processes);
        loaders.retain(|loader| loader.read);

        Progress {
            seen: loaders.iter().map(|loader| loader.seen).sum(),
            samples: loaders.iter().map(|loader| loader.samples).sum(),
            steps: processes.iter().map(|process| process.steps).sum(),
            has_faults: !records::files(self.scratch, "fault").is_empty(),
        }
    }
}

struct Output<'a> {
    lines: Receiver<String>,
    tail: Tail,
    scratch: &'a Scratch,
}

impl Output<'_> {
    /// Takes lines for this long. Returns false, at once, when no more can come.
    fn pass_on(&mut self, time: Duration, observer: &mut dyn Observer) -> bool {
        let deadline = Instant::now() + time;

        while let Some(left) = deadline.checked_duration_since(Instant::now()) {
            let line = match self.lines.recv_timeout(left) {
                Ok(line) => self.scratch.layout.with_real_paths(&line),
                Err(error) => return error == RecvTimeoutError::Timeout,
            };
            observer.printed(&line);
            self.tail.push(line);
        }
        true
    }
}
