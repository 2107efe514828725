//! Stands in for a child process: signals go on to it, and its end becomes ours.

use std::io;
use std::path::Path;
use std::process::{Command, ExitStatus};

/// `folder` is the run's own, which must not be left behind.
#[cfg(unix)]
pub fn wait_for(mut command: Command, folder: &Path) -> io::Result<ExitStatus> {
    use std::time::Duration;

    use rustix::process::{Pid, Signal, kill_process};
    use signal_hook::iterator::SignalsInfo;
    use signal_hook::iterator::exfiltrator::WithOrigin;

    use super::witness::Witness;

    const FORWARDED: [Signal; 6] = [Signal::INT, Signal::TERM, Signal::HUP, Signal::QUIT, Signal::USR1, Signal::USR2];
    /// A scheduler signals a job's processes one after another.
    const TIME_TO_REACH_ALL: Duration = Duration::from_millis(50);

    // The handlers come after the child, so that it inherits a signal that `nohup` ignores.
    let mut child = command.spawn()?;
    let mut signals =
        SignalsInfo::<WithOrigin>::new(FORWARDED.iter().chain([&Signal::CHILD]).map(|signal| signal.as_raw()))?;
    // Where there is no shell, the command still runs.
    let mut witness = Witness::start(&child, &FORWARDED, folder).ok();

    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }

        let mut received: Vec<_> = signals.wait().collect();
        if received.iter().all(|origin| origin.signal == Signal::CHILD.as_raw()) {
            continue;
        }

        std::thread::sleep(TIME_TO_REACH_ALL);
        let sent_to_all = witness.as_mut().map(Witness::signals).unwrap_or_default();
        received.extend(signals.pending());

        for origin in received {
            let Some(&signal) = FORWARDED.iter().find(|signal| signal.as_raw() == origin.signal) else { continue };

            // These have reached the child already, and a second Ctrl-C would cut its clean-up short.
            let from_terminal = origin.process.is_none() && [Signal::INT, Signal::QUIT].contains(&signal);
            if !from_terminal && !sent_to_all.contains(&origin.signal) {
                let _ = kill_process(Pid::from_child(&child), signal);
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
pub fn wait_for(mut command: Command, _folder: &Path) -> io::Result<ExitStatus> {
    let mut child = command.spawn()?;
    let _ = ctrlc::set_handler(|| {});
    child.wait()
}

#[cfg(not(unix))]
pub fn exit_like(status: ExitStatus) -> u8 {
    let code = status.code().unwrap_or(1);
    u8::try_from(code).unwrap_or_else(|_| std::process::exit(code))
}
