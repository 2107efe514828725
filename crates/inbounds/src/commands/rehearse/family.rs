//! Ends every process that the command started, and no other.

use std::process::Child;

#[cfg(unix)]
pub use self::unix::Family;

#[cfg(unix)]
mod unix {
    use std::path::Path;
    use std::process::Command;

    use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, waitpid};

    use super::Child;
    use crate::storage::list;

    /// A process may fork while its family is being ended, but not for ever.
    const MOST_ROUNDS: usize = 100;

    pub struct Family {
        /// Children of ours that are not the command's.
        others: Vec<Pid>,
    }

    impl Family {
        /// Call before the command starts. From then on, a process that loses its parent becomes our child.
        pub fn adopt() -> Self {
            #[cfg(target_os = "linux")]
            let _ = rustix::process::set_child_subreaper(Some(getpid()));

            Self { others: children(getpid()) }
        }

        pub fn leave_out(&mut self, child: &Child) {
            self.others.push(Pid::from_child(child));
        }

        /// Whether any process outlives the command, which must have been waited for.
        pub fn has_orphans(&self) -> bool {
            let is_running = |pid: &Pid| matches!(waitpid(Some(*pid), WaitOptions::NOHANG), Ok(None));
            self.ours().iter().any(is_running)
        }

        pub fn end(&self, command: &mut Child) {
            if matches!(command.try_wait(), Ok(None)) {
                kill_tree(Pid::from_child(command));
                let _ = command.wait();
            }

            for _ in 0..MOST_ROUNDS {
                let orphans = self.ours();
                if orphans.is_empty() {
                    return;
                }

                for orphan in orphans {
                    kill_tree(orphan);
                    let _ = waitpid(Some(orphan), WaitOptions::empty());
                }
            }
        }

        fn ours(&self) -> Vec<Pid> {
            children(getpid()).into_iter().filter(|pid| !self.others.contains(pid)).collect()
        }
    }

    fn kill_tree(pid: Pid) {
        let children = children(pid);
        let _ = kill_process(pid, Signal::KILL);
        children.into_iter().for_each(kill_tree);
    }

    fn children(pid: Pid) -> Vec<Pid> {
        let id = pid.as_raw_nonzero().to_string();
        let threads = list::children(&Path::new("/proc").join(&id).join("task"));
        let lists: Vec<_> = threads.iter().filter_map(|task| std::fs::read(task.join("children")).ok()).collect();

        let numbers = if lists.is_empty() {
            Command::new("pgrep").args(["-P", &id]).output().map(|output| output.stdout).unwrap_or_default()
        } else {
            lists.join(&b' ')
        };
        let numbers = str::from_utf8(&numbers).unwrap_or_default().split_whitespace();
        numbers.filter_map(|number| Pid::from_raw(number.parse().ok()?)).collect()
    }
}

#[cfg(not(unix))]
pub struct Family;

#[cfg(not(unix))]
impl Family {
    pub fn adopt() -> Self {
        Self
    }

    pub fn has_orphans(&self) -> bool {
        false
    }

    pub fn end(&self, command: &mut Child) {
        if matches!(command.try_wait(), Ok(None)) {
            let id = command.id().to_string();
            let _ = std::process::Command::new("taskkill").args(["/T", "/F", "/PID", &id]).output();
            let _ = command.kill();
            let _ = command.wait();
        }
    }
}
