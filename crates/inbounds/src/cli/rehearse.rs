//! `inbounds rehearse`: its progress while the command runs, and its report afterwards.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::arguments::{Format, RehearseArguments};
use super::print::{fail, print, tell};
use crate::commands::rehearse::{self, Observer, Progress};
use crate::output::{self, json};
use crate::util::words::printable;

const BETWEEN_TICKS: Duration = Duration::from_millis(120);

/// Standard error, where the spinner is drawn only if that is a terminal.
struct Screen {
    spinner: ProgressBar,
    is_verbose: bool,
}

pub fn run(arguments: RehearseArguments) -> u8 {
    let (format, is_verbose) = (arguments.format, arguments.verbose);

    let mut screen = Screen::new(is_verbose);
    let result = rehearse::rehearse(&arguments.into(), &mut screen);
    screen.spinner.finish_and_clear();

    let rehearsal = match result {
        Ok(rehearsal) => rehearsal,
        Err(message) => return fail(&message),
    };
    if !is_verbose {
        tell(&output::rehearse::log(&rehearsal));
    }

    let text = match format {
        Format::Text => output::rehearse::text(&rehearsal),
        Format::Json => json::text(&output::rehearse::json(&rehearsal)),
        Format::Html => output::html::rehearsal(&rehearsal),
        Format::Sarif => json::text(&output::rehearse::sarif(&rehearsal)),
        Format::Github => output::rehearse::github(&rehearsal),
    };
    print(&text, rehearsal.report().exit_code())
}

impl Screen {
    fn new(is_verbose: bool) -> Self {
        let spinner = match ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}") {
            Ok(style) => ProgressBar::new_spinner().with_style(style),
            Err(_) => ProgressBar::hidden(),
        };

        if !spinner.is_hidden() {
            spinner.set_message("starting the script");
            spinner.enable_steady_tick(BETWEEN_TICKS);
        }
        Self { spinner, is_verbose }
    }
}

impl Observer for Screen {
    fn printed(&mut self, line: &str) {
        if self.is_verbose {
            self.spinner.suspend(|| tell(&(printable(line) + "\n")));
        }
    }

    fn wants_progress(&self) -> bool {
        !self.spinner.is_hidden()
    }

    fn progressed(&mut self, progress: &Progress) {
        if progress.seen + progress.steps > 0 {
            self.spinner.set_message(output::rehearse::progress(progress));
        }
    }
}
