//! Starts the command so that nothing it writes reaches the user's files.
//!
//! A fence must be entered between fork and exec, which safe Rust does not offer. So this program starts itself as a
//! hidden stage, which enters the fence, tests it, and then becomes the command.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(unix)]
mod shadow;
#[cfg(unix)]
mod survey;

use std::ffi::OsString;
use std::io::{self, PipeReader, Read};
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::scratch::{Layout, Scratch};
use super::{Options, environment};
use crate::commands::run;

/// The first argument of the stage.
pub const STAGE: &str = "--fence-stage";
/// The tests name the tiers to try, so that a kernel with both can stand for one with fewer.
const TIERS_TO_TEST: &str = "INBOUNDS_TEST_FENCES";

/// The words that start this program, where that is not the running executable alone.
static LAUNCHER: OnceLock<Vec<OsString>> = OnceLock::new();

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tier {
    /// Every folder is an overlay, and there is no network.
    Namespaces,
    /// The kernel refuses writes, and the script works in a shadow of its files.
    Landlock,
    /// The shadow alone.
    None,
}

#[derive(Serialize, Deserialize)]
struct Order {
    tier: Tier,
    allow_network: bool,
}

/// The stage's answer, on its standard output. If the command starts, `Entered` is all that it says.
#[derive(Serialize, Deserialize)]
enum Answer {
    Unavailable(String),
    Entered,
    CannotStart(String),
}

pub struct Running {
    pub tier: Tier,
    pub child: Child,
    /// Its standard output and standard error.
    pub output: PipeReader,
}

enum Failure {
    Fence(String),
    Command(String),
}

impl Tier {
    pub fn name(self) -> &'static str {
        match self {
            Self::Namespaces => "namespaces",
            Self::Landlock => "landlock",
            Self::None => "none",
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Fence(error.to_string())
    }
}

#[cfg(feature = "internals")]
pub fn set_launcher(words: Vec<OsString>) {
    let _ = LAUNCHER.set(words);
}

/// Starts the command behind the best fence that passes its test.
pub fn start(words: &[OsString], options: &Options, scratch: &Scratch) -> Result<Running, String> {
    let mut reasons = Vec::new();
    for tier in tiers(options) {
        match start_behind(tier, words, options.allow_network, &scratch.layout) {
            Ok(running) => return Ok(running),
            Err(Failure::Command(message)) => return Err(message),
            Err(Failure::Fence(reason)) if tier == Tier::None => return Err(format!("cannot prepare: {reason}")),
            Err(Failure::Fence(reason)) => reasons.push(format!("{}: {reason}", tier.name())),
        }
    }

    let reasons = if reasons.is_empty() { String::new() } else { format!(" ({})", reasons.join("; ")) };
    let risk = if cfg!(unix) {
        "Python's own writes are then diverted, but other programs and native code can change your files"
    } else {
        "the script then changes your files as a real run does, so rehearse in a copy"
    };
    Err(format!("this system offers no fence to protect your files{reasons}. Add --no-fence to go without: {risk}"))
}

fn tiers(options: &Options) -> Vec<Tier> {
    if options.no_fence {
        return vec![Tier::None];
    }

    let mut tiers = if cfg!(target_os = "linux") { vec![Tier::Namespaces, Tier::Landlock] } else { Vec::new() };
    if let Ok(names) = std::env::var(TIERS_TO_TEST) {
        tiers.retain(|tier| names.contains(tier.name()));
    }
    tiers
}

fn start_behind(tier: Tier, words: &[OsString], allow_network: bool, layout: &Layout) -> Result<Running, Failure> {
    let mut command = run::command(words, &layout.run())?;
    environment::set(&mut command, layout, allow_network);

    #[cfg(unix)]
    if tier != Tier::Namespaces {
        command = shadow::moved_into(&command, layout)?;
    }
    if tier != Tier::Namespaces && !allow_network {
        std::fs::write(layout.records().join("offline"), "")?;
    }

    let (output, writer) = io::pipe()?;
    let child = if tier == Tier::None {
        let started = command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer).spawn();
        started.map_err(|error| cannot_start(&command, &error.to_string()))?
    } else {
        let mut stage = stage_command(&command, &Order { tier, allow_network }, layout)?;
        let child = stage.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(writer).spawn()?;
        entered(child, &command)?
    };
    Ok(Running { tier, child, output })
}

fn stage_command(command: &Command, order: &Order, layout: &Layout) -> io::Result<Command> {
    let launcher = match LAUNCHER.get() {
        Some(words) => words.clone(),
        None => vec![std::env::current_exe()?.into()],
    };

    let (program, arguments) = launcher.split_first().ok_or(io::Error::other("inbounds cannot start itself"))?;

    let mut stage = Command::new(program);
    stage.args(arguments).arg(STAGE).arg(serde_json::to_string(order)?).arg(&layout.0);
    stage.arg(command.get_program()).args(command.get_args());
    copy_surroundings(command, &mut stage);
    Ok(stage)
}

fn copy_surroundings(from: &Command, to: &mut Command) {
    for (name, value) in from.get_envs() {
        match value {
            Some(value) => to.env(name, value),
            None => to.env_remove(name),
        };
    }
    if let Some(folder) = from.get_current_dir() {
        to.current_dir(folder);
    }
}

/// Waits until the stage has become the command, or has given up.
fn entered(mut stage: Child, command: &Command) -> Result<Child, Failure> {
    let mut answers = Vec::new();
    if let Some(mut pipe) = stage.stdout.take() {
        pipe.read_to_end(&mut answers)?;
    }

    let last = serde_json::Deserializer::from_slice(&answers).into_iter().map_while(Result::ok).last();
    if let Some(Answer::Entered) = last {
        return Ok(stage);
    }

    let status = stage.wait()?;
    Err(match last {
        Some(Answer::CannotStart(reason)) => cannot_start(command, &reason),
        Some(Answer::Unavailable(reason)) => Failure::Fence(reason),
        _ => Failure::Fence(format!("its test ended with {status}")),
    })
}

fn cannot_start(command: &Command, reason: &str) -> Failure {
    Failure::Command(format!("cannot start {}: {reason}", command.get_program().to_string_lossy()))
}

/// The stage. It takes the arguments after `STAGE`, and returns only if the command was not started.
#[cfg(target_os = "linux")]
pub fn stage(arguments: &[OsString]) {
    use std::io::Write;
    use std::os::unix::process::CommandExt;

    let [order, folder, program, arguments @ ..] = arguments else { return };
    let Ok(order) = serde_json::from_slice::<Order>(order.as_encoded_bytes()) else { return };

    // A copy, which closes when the command starts, and is still there if it does not.
    let Ok(pipe) = rustix::io::fcntl_dupfd_cloexec(io::stdout(), 3) else { return };
    let mut pipe = std::fs::File::from(pipe);
    let mut answer = |answer: Answer| {
        let _ = pipe.write_all(&serde_json::to_vec(&answer).unwrap_or_default());
    };

    if let Err(error) = linux::enter(&order, &Layout(folder.into()), arguments) {
        return answer(Answer::Unavailable(error.to_string()));
    }

    answer(Answer::Entered);
    let error = Command::new(program).args(arguments).stdout(io::stderr()).exec();
    answer(Answer::CannotStart(error.to_string()));
}

#[cfg(not(target_os = "linux"))]
pub fn stage(_arguments: &[OsString]) {}
