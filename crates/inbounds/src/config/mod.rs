//! Reads configs, without running them, into a tree that remembers where each value came from.

mod alike;
mod file;
mod folders;
pub mod includes;
pub mod json;
mod node;
pub mod python;
pub mod rewrites;
pub mod shell;
pub mod yaml;

pub use file::ConfigFile;
pub use folders::{START_FOLDER, UNKNOWN_WORD, path_in};
pub use node::{Call, Map, Node, Origin, Value};
