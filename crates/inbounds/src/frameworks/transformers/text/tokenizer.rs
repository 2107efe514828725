//! Every token that a tokenizer can emit, gathered from the files that declare them.

use std::collections::HashMap;
use std::path::Path;

use crate::config::{ConfigFile, Node, Origin, json};
use crate::finding::Problem;
use crate::frameworks::shared::list_at;

const SPECIAL: [&str; 9] = [
    "bos_token",
    "eos_token",
    "unk_token",
    "sep_token",
    "pad_token",
    "cls_token",
    "mask_token",
    "additional_special_tokens",
    "extra_special_tokens",
];

#[derive(Clone)]
pub struct Token {
    /// How it appears in raw text.
    pub text: String,
    pub id: i64,
    pub origin: Origin,
}

#[derive(Default)]
pub struct Tokenizer {
    /// By the piece that the vocabulary spells.
    tokens: HashMap<String, Token>,
    next_id: i64,
    pad: Option<String>,
    pub lowercases: bool,
}

/// An added token, with the id that its file gives it.
struct Numbered<'a> {
    id: Option<i64>,
    piece: Option<&'a str>,
    origin: &'a Origin,
}

impl Tokenizer {
    /// `None` if the folder has no vocabulary in a form that is read.
    pub fn read(folder: &Path) -> Result<Option<Self>, Problem> {
        let fast = optional(folder, "tokenizer.json")?;
        let settings = optional(folder, "tokenizer_config.json")?;
        let lowercases = settings.truth_at("do_lower_case").or(fast.truth_at("normalizer.lowercase")) == Some(true);

        let mut tokenizer = Self { lowercases, ..Self::default() };
        tokenizer.read_vocabulary(folder, &fast)?;
        if tokenizer.tokens.is_empty() {
            return Ok(None);
        }

        for token in list_at(&fast, "added_tokens") {
            tokenizer.add(content(token), &token.get("id").unwrap_or(token).origin);
        }
        for token in numbered(&optional(folder, "added_tokens.json")?, &settings) {
            tokenizer.add(token.piece, token.origin);
        }
        for file in [&settings, &optional(folder, "special_tokens_map.json")?] {
            tokenizer.add_special(file);
        }
        Ok(Some(tokenizer))
    }

    /// The tokens whose ids a table of this size lacks, lowest first.
    pub fn past(&self, size: i64) -> Vec<Token> {
        let mut past: Vec<_> = self.tokens.values().filter(|token| token.id >= size).cloned().collect();
        past.sort_by(|a, b| (a.id, &a.text).cmp(&(b.id, &b.text)));
        past
    }

    pub fn pad(&self) -> Option<&Token> {
        self.tokens.get(self.pad.as_ref()?)
    }

    fn read_vocabulary(&mut self, folder: &Path, fast: &Node) -> Result<(), Problem> {
        if fast.map().is_none() {
            self.know_all(&optional(folder, "vocab.json")?);
        } else if let Some(vocabulary) = fast.get("model.vocab") {
            self.know_all(vocabulary);
        }

        let lines = folder.join("vocab.txt");
        if self.tokens.is_empty() && lines.exists() {
            let file = ConfigFile::read(&lines)?;
            for (id, piece) in (0..).zip(file.text.lines()) {
                self.know(piece, id, &file.origin(0..0));
            }
        }
        Ok(())
    }

    /// A map from piece to id, or Unigram's list of pieces with their scores.
    fn know_all(&mut self, vocabulary: &Node) {
        for (piece, id) in vocabulary.map().into_iter().flatten() {
            self.know(piece, id.int().unwrap_or(0), &id.origin);
        }
        for (id, entry) in (0..).zip(vocabulary.list().unwrap_or_default()) {
            self.know(entry.text_at("0").unwrap_or_default(), id, &entry.origin);
        }
    }

    fn add_special(&mut self, file: &Node) {
        for token in SPECIAL.iter().filter_map(|key| file.given(key)).flat_map(Node::one_or_many) {
            self.add(content(token), &token.origin);
        }

        if self.pad.is_none() {
            self.pad = file.given("pad_token").and_then(content).map(str::to_owned);
        }
    }

    /// A token that is new gets the next free id, whatever number its file gives it.
    fn add(&mut self, piece: Option<&str>, origin: &Origin) {
        if let Some(piece) = piece
            && !self.tokens.contains_key(piece)
        {
            self.know(piece, self.next_id, origin);
        }
    }

    fn know(&mut self, piece: &str, id: i64, origin: &Origin) {
        // WordPiece marks a continuation, and byte-level BPE and SentencePiece a leading space.
        let text = piece.trim_start_matches("##").replace(['Ġ', '▁'], " ").trim().to_owned();

        self.next_id = self.next_id.max(id.saturating_add(1));
        self.tokens.insert(piece.to_owned(), Token { text, id, origin: origin.clone() });
    }
}

/// A JSON file, or an unknown value if the folder lacks it.
fn optional(folder: &Path, name: &str) -> Result<Node, Problem> {
    let file = folder.join(name);
    if file.exists() { json::read(&file) } else { Ok(Node::default()) }
}

/// The tokens of `added_tokens.json` and of the settings, in the order of their ids.
fn numbered<'a>(listed: &'a Node, settings: &'a Node) -> Vec<Numbered<'a>> {
    let mut tokens = Vec::new();
    for (piece, id) in listed.map().into_iter().flatten() {
        tokens.push(Numbered { id: id.int(), piece: Some(piece), origin: &id.origin });
    }
    for (id, token) in settings.get("added_tokens_decoder").and_then(Node::map).into_iter().flatten() {
        tokens.push(Numbered { id: id.parse().ok(), piece: content(token), origin: &token.origin });
    }

    tokens.sort_by_key(|token| token.id);
    tokens
}

/// A token is written as a string, or as an object with its options.
fn content(node: &Node) -> Option<&str> {
    node.text().or_else(|| node.text_at("content"))
}
