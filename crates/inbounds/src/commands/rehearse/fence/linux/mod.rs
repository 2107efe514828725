//! The kernel's fences. All of this runs in the stage, which has one thread.

mod landlock;
mod layers;
mod namespaces;
mod network;
mod trial;
mod view;

use std::ffi::OsString;
use std::io;

use super::{Order, Tier};
use crate::commands::rehearse::scratch::Layout;

/// The devices that a script may use. No GPU is among them, whatever the script puts in `CUDA_VISIBLE_DEVICES`.
const DEVICES: &[&str] =
    &["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/pts"];

/// Puts this process behind the fence, and shows that the fence holds. `arguments` are the command's.
pub fn enter(order: &Order, layout: &Layout, arguments: &[OsString]) -> io::Result<()> {
    let trial = trial::Trial::prepare(layout)?;

    let is_offline = match order.tier {
        Tier::Namespaces => {
            namespaces::enter(layout, order.allow_network, arguments)?;
            !order.allow_network
        }
        Tier::Landlock => landlock::enter(layout, order.allow_network)?,
        Tier::None => false,
    };

    trial.files_are_safe()?;
    if is_offline {
        trial.network_is_off()?;
    }
    Ok(())
}

/// Says which step an error came from.
fn failed_to<E: Into<io::Error>>(step: &'static str) -> impl Fn(E) -> io::Error {
    move |error| io::Error::other(format!("cannot {step}: {}", error.into()))
}
