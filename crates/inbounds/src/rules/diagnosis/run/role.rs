//! What the values are for, from the op, the model's config, and the names in the code.

use super::facts::{Facts, Source};

pub const VOCABULARY_KEYS: [&str; 1] = ["vocab_size"];
pub const POSITION_KEYS: [&str; 4] =
    ["max_position_embeddings", "n_positions", "max_target_positions", "max_source_positions"];

const TOKEN_TYPE_WORDS: [&str; 3] = ["token type", "segment", "segments"];
const POSITION_WORDS: [&str; 6] = ["position", "positions", "positional", "pos", "wpe", "rotary"];
const TOKEN_WORDS: [&str; 10] =
    ["word", "words", "token", "tokens", "tok", "wte", "vocab", "input ids", "text", "phoneme"];
const EDGE_WORDS: [&str; 3] = ["edge index", "edges", "edge"];
const CLASS_WORDS: [&str; 10] =
    ["label", "labels", "target", "targets", "class", "classes", "cls", "category", "y", "gt"];
const ROW_WORDS: [&str; 12] =
    ["user", "item", "movie", "product", "speaker", "node", "entity", "relation", "language", "action", "book", "song"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Class,
    Token,
    Position,
    TokenType,
    Node,
    /// A row of some other table, with what one stands for if the names tell.
    Row(Option<&'static str>),
    /// A place in a tensor.
    Index,
    Probability,
    /// What a binary loss compares a probability with.
    BinaryTarget,
    /// A count, an offset or a rate.
    Other,
}

impl Role {
    pub fn of(facts: &Facts, bound: Option<i64>, source: &str) -> Self {
        let size = bound.unwrap_or_default();
        let table = Words::of(&facts.table_names);
        let index = Words::of(facts.index_names.iter().chain([&facts.field]));

        match facts.noun.as_str() {
            "probability" => Self::Probability,
            "target" => Self::BinaryTarget,
            _ if bound.is_none() => Self::Other,
            "class" if predicts_tokens(facts, size) => Self::Token,
            "class" => Self::Class,
            "id" => of_embedding(facts, size, &table, &index),
            "index" => of_tensor(facts, &index, &Words::of([&source.to_owned()])),
            _ => Self::Other,
        }
    }
}

fn predicts_tokens(facts: &Facts, size: i64) -> bool {
    facts.config_key(&VOCABULARY_KEYS, size).is_some() && facts.config_key(&["num_labels"], size).is_none()
}

fn of_embedding(facts: &Facts, size: i64, table: &Words, index: &Words) -> Role {
    // The table's own name says more than the names of what is passed to it.
    for words in [table, index] {
        if words.has_any(&TOKEN_TYPE_WORDS) {
            return Role::TokenType;
        }
        if words.has_any(&POSITION_WORDS) && !is_part_of_speech(facts, words) {
            return Role::Position;
        }
        if let Some(noun) = words.row_noun() {
            return Role::Row(Some(noun));
        }
        if words.has_any(&TOKEN_WORDS) {
            return Role::Token;
        }
        if words.has_any(&EDGE_WORDS[..1]) {
            return Role::Node;
        }
    }

    if facts.config_key(&VOCABULARY_KEYS, size).is_some() {
        return Role::Token;
    }
    if facts.length.is_some() && facts.source != Source::Field {
        return Role::Position;
    }
    if index.has_any(&CLASS_WORDS) { Role::Class } else { Role::Row(None) }
}

/// `pos` also stands for a tag or a positive example, which a sample holds and which does not count up.
fn is_part_of_speech(facts: &Facts, words: &Words) -> bool {
    !words.has_any(&POSITION_WORDS[..3]) && facts.source == Source::Field && facts.length.is_none()
}

fn of_tensor(facts: &Facts, index: &Words, line: &Words) -> Role {
    if index.has_any(&EDGE_WORDS) || line.has_any(&EDGE_WORDS[..1]) {
        return Role::Node;
    }
    if index.has_any(&POSITION_WORDS[..3]) {
        return Role::Position;
    }
    if facts.source == Source::Computed {
        return Role::Index;
    }

    if index.has_any(&CLASS_WORDS) && (facts.source == Source::Field || facts.length.is_none()) {
        return Role::Class;
    }
    if facts.source == Source::Field { Role::Row(index.row_noun()) } else { Role::Index }
}

/// Names in any style as lower-case words, with a space on each side of each.
struct Words(String);

impl Words {
    fn of<'a>(names: impl IntoIterator<Item = &'a String>) -> Self {
        let mut text = String::from(" ");
        for name in names {
            let mut previous = ' ';
            for c in name.chars() {
                if c.is_uppercase() && previous.is_lowercase() {
                    text.push(' ');
                }
                text.push(if c.is_alphabetic() { c.to_ascii_lowercase() } else { ' ' });
                previous = c;
            }
            text += " | ";
        }
        Self(text)
    }

    fn has_any(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.0.contains(&format!(" {word} ")))
    }

    fn row_noun(&self) -> Option<&'static str> {
        ROW_WORDS.into_iter().find(|noun| self.has_any(&[noun, &format!("{noun}s")]))
    }
}
