//! A shell that waits beside the command, in the same process group, and does two things that `run` cannot.
//!
//! A signal does not say whether it was sent to one process or to all of them. One that the witness also got has
//! reached the command too. And if `run` is killed, the witness sees its pipe close, and ends the command.

use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

/// Its facts come by the environment, so that `pkill -f` with a name of ours or the script's does not match it.
const SCRIPT: &str = r#"
for signal in $SIGNALS; do trap "echo $signal; woken=1" "$signal"; done
trap '' PIPE
while woken=; read -r _ && echo || [ -n "$woken" ]; do :; done

family() {
    echo "$1"
    for child in $(cat /proc/"$1"/task/*/children || pgrep -P "$1"); do family "$child"; done
}
kill -s KILL $(family "$WATCHED")
rm -rf -- "$FOLDER" || { chmod -R u+rwX "$FOLDER"; rm -rf -- "$FOLDER"; }
"#;

pub struct Witness {
    pub shell: Child,
    questions: ChildStdin,
    answers: BufReader<ChildStdout>,
}

impl Witness {
    /// `folder` is removed if `run` is killed.
    pub fn start(watched: &Child, signals: &[Signal], folder: &Path) -> io::Result<Self> {
        let numbers: Vec<_> = signals.iter().map(|signal| signal.as_raw().to_string()).collect();
        let mut shell = Command::new("/bin/sh")
            .args(["-c", SCRIPT])
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap_or_default())
            .env("SIGNALS", numbers.join(" "))
            .env("WATCHED", watched.id().to_string())
            .env("FOLDER", folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;

        let (Some(questions), Some(answers)) = (shell.stdin.take(), shell.stdout.take()) else {
            return Err(io::Error::other("the shell has no pipes"));
        };
        Ok(Self { shell, questions, answers: BufReader::new(answers) })
    }

    /// The signals that it has received since it was last asked.
    pub fn signals(&mut self) -> Vec<i32> {
        // It may have been stopped with the group, and would then never answer.
        let _ = kill_process(Pid::from_child(&self.shell), Signal::CONT);
        if self.questions.write_all(b"\n").is_err() {
            return Vec::new();
        }

        // An empty line ends the answer.
        (&mut self.answers).lines().map_while(|line| line.ok()?.parse().ok()).collect()
    }
}

impl Drop for Witness {
    /// It must be gone before its pipe closes.
    fn drop(&mut self) {
        let _ = self.shell.kill();
        let _ = self.shell.wait();
    }
}
