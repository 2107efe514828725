//! One function for each command. It returns a value, and prints nothing.

pub mod catalogue;
pub mod check;
pub mod explain;
pub mod fix;
pub mod init;
pub mod rehearse;
pub mod run;
