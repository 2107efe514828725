//! The only code that writes to the terminal.

use std::io::{ErrorKind, Write};

use indicatif::{ProgressBar, ProgressStyle};

use crate::output::terminal::RED;
use crate::util::words::printable;

/// The exit code of a usage error, and of anything else that stops a command.
pub const FAILURE: u8 = 2;

/// Writes to standard output and passes `code` on. A reader that has gone away is not a failure.
pub fn print(text: &str, code: u8) -> u8 {
    let mut stdout = anstream::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => fail(&format!("cannot write the output: {error}")),
        _ => code,
    }
}

/// Writes to standard error.
pub fn tell(text: &str) {
    // There is nowhere left to report a failure of standard error.
    let _ = anstream::stderr().write_all(text.as_bytes());
}

pub fn fail(message: &str) -> u8 {
    tell(&format!("{RED}error{RED:#}: {}\n", printable(message)));
    FAILURE
}

/// A bar on standard error, which is drawn only if that is a terminal.
pub fn progress() -> ProgressBar {
    match ProgressStyle::with_template("{bar:24} {percent:>3}% {wide_msg}") {
        Ok(style) => ProgressBar::new(1).with_style(style),
        Err(_) => ProgressBar::hidden(),
    }
}
