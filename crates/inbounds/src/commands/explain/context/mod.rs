//! What the log around the failure says: the numbers, the traceback, the step, the rank and the launch line.

/// A regular expression that is compiled on first use.
macro_rules! pattern {
    ($text:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($text).expect("a valid pattern"));
        &*PATTERN
    }};
}

mod launch_line;
mod progress;
mod traceback;

use std::str::FromStr;

use regex::Regex;

pub use self::launch_line::{config_paths, launch_line};
pub use self::progress::{Progress, progress, rank};
pub use self::traceback::{Traceback, traceback};

/// The offending value, if an error's text gives it.
pub fn value(line: &str) -> Option<i64> {
    last_number(pattern!(r"(?:Target|[Ii]ndex|value) (-?[0-9]+) (?:is out|which|on a|out of)|id=(-?[0-9]+)"), line)
}

/// The size that the value had to be below, if an error's text gives it.
pub fn bound(line: &str) -> Option<i64> {
    let bound = pattern!(concat!(
        r"with size ([0-9]+)|(?:tmp[0-9]+|\]\)) < ([0-9]+)|axis_dim=([0-9]+)",
        r"|tensor of ([0-9]+) elem|range \[0, ([0-9]+)\)"
    ));
    last_number(bound, line)
}

/// The number that the pattern's last match captures, in whichever of its groups.
fn last_number<T: FromStr>(pattern: &Regex, text: &str) -> Option<T> {
    let found = pattern.captures_iter(text).last()?;
    let digits = found.iter().skip(1).flatten().next()?;
    digits.as_str().replace(',', "").parse().ok()
}

fn first_number<T: FromStr>(pattern: &Regex, text: &str) -> Option<T> {
    last_number(pattern, pattern.find(text)?.as_str())
}

fn last_line_start(text: &str) -> usize {
    text.rfind('\n').map_or(0, |at| at + 1)
}
