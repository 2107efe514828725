//! The files that a command changes.

use super::Command;
use crate::config::rewrites::Write;
use crate::config::{Node, UNKNOWN_WORD, path_in};
use crate::util::paths;

/// What is copied or fetched counts as a write only if it is named so. Data is taken to be here already.
const CONFIG_EXTENSIONS: [&str; 3] = ["py", "yaml", "yml"];

impl Command {
    /// The files that it redirects to, edits or fetches.
    pub fn written(&self) -> Vec<&str> {
        let mut files = Vec::new();
        for (at, word) in self.words.iter().enumerate().filter(|(_, word)| word.starts_with('>')) {
            let attached = Some(word.trim_start_matches('>')).filter(|file| !file.is_empty());
            files.extend(attached.or(self.words.get(at + 1).map(String::as_str)));
        }

        let operands = self.operands();
        match self.words[0].as_str() {
            "sed" | "perl" | "yq" if self.edits_in_place() => files.extend(operands.iter().skip(1)),
            "find" | "xargs" if self.starts_editor() => files.push(UNKNOWN_WORD),
            "tee" => files.extend(operands),
            "wget" | "curl" | "gdown" => files.extend(self.output().filter(|file| is_config(file))),
            _ => {}
        }
        files
    }

    /// What `cp` or `mv` takes, and where it puts that.
    pub fn copied(&self) -> Option<(Vec<&str>, &str)> {
        if !["cp", "mv"].contains(&self.words[0].as_str()) {
            return None;
        }

        let mut sources = self.operands();
        let destination = sources.pop()?;
        Some((sources, destination))
    }

    /// All that it changes in a shell script, where the new contents are not worked out.
    pub fn writes(&self) -> Vec<Write> {
        let mut files: Vec<_> = self.written().into_iter().map(str::to_owned).collect();
        if let Some((sources, destination)) = self.copied() {
            files.extend(sources.iter().filter_map(|source| copied_config(source, destination)));
        }

        let located = files.iter().map(|file| paths::relative(&paths::written(&path_in(&self.folder, file))));
        located.map(|path| Write { order: 0, path, contents: Node::default() }).collect()
    }

    fn operands(&self) -> Vec<&str> {
        let is_redirection = |word: &str| word.starts_with('>') || word.starts_with("2>");
        let arguments = self.words[1..].iter().map(String::as_str).take_while(|word| !is_redirection(word));
        arguments.filter(|word| !word.is_empty() && !word.starts_with('-')).collect()
    }

    fn edits_in_place(&self) -> bool {
        let is_cluster = |word: &str| word.starts_with('-') && !word.starts_with("--") && word.contains('i');
        self.words.iter().any(|word| is_cluster(word) || word.starts_with("--in"))
    }

    fn starts_editor(&self) -> bool {
        self.words.iter().any(|word| word == "sed" || word == "perl") && self.edits_in_place()
    }

    fn output(&self) -> Option<&str> {
        let flagged = self.words.windows(2).find(|pair| ["-O", "-o", "--output"].contains(&pair[0].as_str()))?;
        Some(&flagged[1])
    }
}

/// Where a copy lands, if it is a config or a script.
pub fn copied_config(source: &str, destination: &str) -> Option<String> {
    if is_config(destination) {
        return Some(destination.to_owned());
    }

    let is_folder = paths::extension(destination.as_ref()).is_empty();
    (is_folder && is_config(source)).then(|| path_in(destination, &paths::name(source.as_ref())))
}

fn is_config(path: &str) -> bool {
    CONFIG_EXTENSIONS.contains(&paths::extension(path.as_ref()).as_str())
}
