//! Finds, explains and repairs the labels behind `CUDA error: device-side assert triggered`.
//!
//! The library's whole public interface is [`run`]. Programs should read the command's JSON output.

mod catalogue;
mod check;
mod cli;
mod config;
mod explain;
mod finding;
mod fix;
mod formats;
mod frameworks;
#[cfg(feature = "internals")]
mod fuzzing;
mod init;
mod input;
mod json;
mod limits;
mod locate;
mod output;
mod parallel;
mod paths;
mod plan;
mod repair_marker;
mod request;
mod rules;
mod run;
mod scan;
mod settings_file;
mod words;

#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals;

/// Runs the `inbounds` command and returns its exit status. The first argument is the program's name.
pub fn run(args: impl IntoIterator<Item = std::ffi::OsString>) -> u8 {
    cli::run(args)
}
