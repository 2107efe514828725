//! Stands in for a child process: signals go on to it, and its end becomes ours.

use std::io;
use std::process::{Command, ExitStatus};

#[cfg(unix)]
pub fn wait_for(mut command: Command) -> io::Result<ExitStatus> {
    use rustix::process::{Pid, Signal, kill_process};
    use signal_hook::iterator::SignalsInfo;
    use signal_hook::iterator::exfiltrator::WithOrigin;

    const FORWARDED: [Signal; 6] = [Signal::INT, Signal::TERM, Signal::HUP, Signal::QUIT, Signal::USR1, Signal::USR2];
    // The handlers come after the child, so that it inherits a signal that `nohup` ignores.
    let mut child = command.spawn()?;
    let mut signals =
        SignalsInfo::<WithOrigin>::new(FORWARDED.iter().chain([&Signal::CHILD]).map(|signal| signal.as_raw()))?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        for received in signals.wait() {
            // What the terminal sends has reached the child already, and a second Ctrl-C would cut its clean-up short.
            let from_terminal = received.process.is_none()
                && [Signal::INT, Signal::QUIT].iter().any(|signal| signal.as_raw() == received.signal);
            if let Some(signal) = FORWARDED.iter().find(|signal| signal.as_raw() == received.signal && !from_terminal) {
                let _ = kill_process(Pid::from_child(&child), *signal);
            }
        }
    }
}

#[cfg(unix)]
pub fn exit_like(status: ExitStatus) -> u8 {
    use std::os::unix::process::ExitStatusExt;

    use rustix::process::{Resource, Rlimit, setrlimit};
    let Some(signal) = status.signal() else { return status.code().unwrap_or(1) as u8 };
    // Our own core dump would overwrite the child's.
    let _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
    let _ = signal_hook::low_level::emulate_default_handler(signal);
    (128 + signal) as u8
}

/// The console sends Ctrl-C to the child too, so here it only must not end us first.
#[cfg(not(unix))]
pub fn wait_for(mut command: Command) -> io::Result<ExitStatus> {
    let mut child = command.spawn()?;
    let _ = ctrlc::set_handler(|| {});
    child.wait()
}

#[cfg(not(unix))]
pub fn exit_like(status: ExitStatus) -> u8 {
    let code = status.code().unwrap_or(1);
    u8::try_from(code).unwrap_or_else(|_| std::process::exit(code))
}
