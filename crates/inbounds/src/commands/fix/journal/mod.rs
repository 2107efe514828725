//! Makes a repair all or nothing, and reversible.
//!
//! A repair is recorded at one or more *sites*: folders with an `.inbounds`, above every file that it changes. The
//! first is its *home*, beside the labels, where `.inbounds/fixes/N/` holds the journal and the originals. The other
//! sites, the working directory among them, hold a journal that only points home.
//!
//! `.inbounds/unfinished` names the repair that is being made or undone. The home's is written first and removed last.
//! While it exists, the only way forward is to roll that repair back, and removing it is the commit.

mod disk;
mod history;
mod record;
mod rollback;
pub mod sites;
mod store;
#[cfg(test)]
mod tests;
mod transaction;

pub use self::disk::is_hard_linked;
pub use self::history::{Earlier, History, Past};
pub use self::store::Store;
pub use self::transaction::Transaction;
