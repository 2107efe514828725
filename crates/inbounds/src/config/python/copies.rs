//! The files that a script changes by other means than its own `write`: copies, and a library's calls.

use super::Interpreter;
use super::files::{mode, opened};
use crate::config::shell::copied_config;
use crate::config::{Call, Node, Origin, UNKNOWN_WORD, Value};

const COPYING: [&str; 6] = ["shutil.copy", "shutil.copy2", "shutil.copyfile", "shutil.move", "os.rename", "os.replace"];
/// Each takes an object, and then the path to save it to.
const SAVING: [&str; 4] = ["omegaconf.OmegaConf.save", "mmengine.dump", "mmengine.fileio.dump", "mmcv.dump"];

impl Interpreter<'_> {
    /// Notes what a call that is not followed does to files.
    pub fn library_writes(&mut self, call: &Call) {
        let text = |position: usize, keyword: &str| call.arg(position, keyword).and_then(Node::partial_text);
        let name = call.name.as_str();

        if let Some(destination) = text(1, "dst").filter(|_| COPYING.contains(&name)) {
            return self.copy_file(text(0, "src").unwrap_or(UNKNOWN_WORD), destination, &call.origin);
        }

        // It may put anything in a file that it is handed open for writing, as `print` does.
        let handed = call.args.iter().chain(call.kwargs.values()).filter_map(Node::call);
        let writable = handed.filter(|file| is_writable(file));
        let mut changed: Vec<_> = writable.filter_map(|file| opened(file)).collect();

        if SAVING.contains(&name) {
            changed.extend(text(1, "f").or(text(1, "file")));
        } else if name.starts_with("fileinput.") && call.arg(1, "inplace").is_some() {
            changed.push(text(0, "files").unwrap_or(UNKNOWN_WORD));
        } else if writes_unknown_file(call) {
            changed.push(UNKNOWN_WORD);
        }
        for path in changed {
            self.write(path, Node::new(Value::Unknown, call.origin.clone()), false);
        }
    }

    pub fn copy_file(&mut self, source: &str, destination: &str, origin: &Origin) {
        let Some(copy) = copied_config(source, destination) else { return };
        // Another machine's two folders may be one here.
        if self.located(source) == self.located(&copy) {
            return;
        }

        let contents = self.contents(source).unwrap_or_default();
        self.write(&copy, Node::new(contents.value, origin.clone()), false);
    }
}

fn is_writable(opening: &Call) -> bool {
    mode(opening).contains(['w', 'x', 'a', '+'])
}

/// As a loop over `glob` does.
fn writes_unknown_file(call: &Call) -> bool {
    let opens_one = call.name == "open" && call.receiver.is_none() && opened(call).is_none();
    (opens_one && is_writable(call)) || call.short_name() == "write_text"
}
