//! Finds, explains and repairs the labels behind `CUDA error: device-side assert triggered`.
//!
//! The library's whole public interface is [`run`]. Programs should read the command's JSON output.

mod cli;
mod commands;
mod config;
mod finding;
mod formats;
mod frameworks;
mod output;
mod plan;
mod project;
mod rules;
mod scan;
mod storage;
mod util;

#[cfg(feature = "internals")]
mod fuzzing;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals;

/// Runs the `inbounds` command and returns its exit status. The first argument is the program's name.
pub fn run(args: impl IntoIterator<Item = std::ffi::OsString>) -> u8 {
    cli::run(args)
}
