//! Every token that a tokenizer can emit, gathered from the files that declare them.

use std::collections::HashMap;
use std::path::Path;

use crate::config::{ConfigFile, Node, Origin, json};
use crate::finding::Problem;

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
    tokens: HashMap<String, Token>,
    next_id: i64,
    pad: Option<String>,
    pub lowercases: bool,
}

fn content(node: &Node) -> Option<&str> {
    node.text().or_else(|| node.text_at("content"))
}

impl Tokenizer {
    /// `None` if the folder has no vocabulary in a form that is read.
    pub fn read(folder: &Path) -> Result<Option<Self>, Problem> {
        let optional = |name: &str| {
            Some(folder.join(name))
                .filter(|file| file.exists())
                .map(|file| json::read(&file))
                .transpose()
                .map(Option::unwrap_or_default)
        };
        let (fast, settings) = (optional("tokenizer.json")?, optional("tokenizer_config.json")?);
        let lowercases = settings.truth_at("do_lower_case").or(fast.truth_at("normalizer.lowercase")) == Some(true);
        let mut tokenizer = Self { lowercases, ..Self::default() };
        let slow = if fast.map().is_none() { optional("vocab.json")? } else { Node::default() };
        let vocabulary = fast.get("model.vocab").filter(|node| !node.is_unknown()).unwrap_or(&slow);
        for (text, id) in vocabulary.map().into_iter().flatten() {
            tokenizer.know(text, id.int().unwrap_or(0), &id.origin);
        }
        for (id, entry) in (0..).zip(vocabulary.list().unwrap_or_default()) {
            tokenizer.know(entry.text_at("0").unwrap_or_default(), id, &entry.origin);
        }
        if tokenizer.tokens.is_empty() && folder.join("vocab.txt").exists() {
            let file = ConfigFile::read(&folder.join("vocab.txt"))?;
            (0..).zip(file.text.lines()).for_each(|(id, line)| tokenizer.know(line, id, &file.origin(0..0)));
        }
        if tokenizer.tokens.is_empty() {
            return Ok(None);
        }
        let listed = optional("added_tokens.json")?;
        let mut numbered: Vec<_> =
            listed.map().into_iter().flatten().map(|(text, id)| (id.int(), Some(text.as_str()), id)).collect();
        numbered.extend(
            settings
                .get("added_tokens_decoder")
                .and_then(Node::map)
                .into_iter()
                .flatten()
                .map(|(id, token)| (id.parse().ok(), content(token), token)),
        );
        numbered.sort_by_key(|(id, ..)| *id);
        let own = fast
            .get("added_tokens")
            .and_then(Node::list)
            .unwrap_or_default()
            .iter()
            .map(|token| (content(token), token.get("id").unwrap_or(token)));
        let special_map = optional("special_tokens_map.json")?;
        let special = [&settings, &special_map]
            .into_iter()
            .flat_map(|file| SPECIAL.iter().filter_map(|key| file.given(key)))
            .flat_map(Node::one_or_many);
        // A token that is new gets the next free id, whatever number its file gives it.
        for (text, node) in own
            .chain(numbered.into_iter().map(|(_, text, node)| (text, node)))
            .chain(special.map(|node| (content(node), node)))
        {
            if let Some(text) = text.filter(|text| !tokenizer.tokens.contains_key(*text)) {
                tokenizer.know(text, tokenizer.next_id, &node.origin);
            }
        }
        tokenizer.pad =
            [&settings, &special_map].into_iter().find_map(|file| content(file.given("pad_token")?)).map(str::to_owned);
        Ok(Some(tokenizer))
    }

    fn know(&mut self, piece: &str, id: i64, origin: &Origin) {
        let text = piece.trim_start_matches("##").replace(['Ġ', '▁'], " ").trim().to_owned();
        self.next_id = self.next_id.max(id.saturating_add(1));
        self.tokens.insert(piece.to_owned(), Token { text, id, origin: origin.clone() });
    }

    pub fn past(&self, size: i64) -> Vec<Token> {
        let mut past: Vec<_> = self.tokens.values().filter(|token| token.id >= size).cloned().collect();
        past.sort_by(|a, b| (a.id, &a.text).cmp(&(b.id, &b.text)));
        past
    }

    pub fn pad(&self) -> Option<&Token> {
        self.tokens.get(self.pad.as_ref()?)
    }
}
