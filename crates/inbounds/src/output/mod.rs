//! Ways to show a report. They decide nothing.

pub mod json;
pub mod terminal;
