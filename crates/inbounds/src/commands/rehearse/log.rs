//! The command's own output. Only its end is kept, so a script that prints for hours costs no memory.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, PipeReader, Read};
use std::sync::mpsc::{Receiver, sync_channel};

use crate::storage::text;

const LINES_KEPT: usize = 60;
const LINES_QUEUED: usize = 1_000;
const LONGEST_LINE: u64 = 1 << 16;

/// The lines that come through the pipe, until every writer has closed it.
pub fn lines(pipe: PipeReader) -> Receiver<String> {
    let (sender, receiver) = sync_channel(LINES_QUEUED);

    std::thread::spawn(move || {
        let mut reader = BufReader::new(pipe);
        loop {
            let mut line = Vec::new();
            let length = reader.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line).unwrap_or(0);
            if length == 0 || sender.send(as_last_drawn(&line)).is_err() {
                return;
            }
        }
    });
    receiver
}

/// What a terminal would show in the end: a progress bar redraws its line after each carriage return.
fn as_last_drawn(line: &[u8]) -> String {
    let last = line.trim_ascii_end().rsplit(|byte| *byte == b'\r').next().unwrap_or_default();
    anstream::adapter::strip_str(&text::decode(last)).to_string()
}

#[derive(Default)]
pub struct Tail(VecDeque<String>);

impl Tail {
    pub fn push(&mut self, line: String) {
        if self.0.len() == LINES_KEPT {
            self.0.pop_front();
        }
        self.0.push_back(line);
    }

    pub fn text(self) -> String {
        Vec::from(self.0).join("\n")
    }
}
