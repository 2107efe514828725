//! Small pieces of English, and the user's text made safe to print.

use std::fmt::Display;

/// 1170301 as "1,170,301".
pub fn number(count: u64) -> String {
    let digits = count.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// "1 box", "41 boxes".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {}", number(count), inflected(count, noun))
}

pub fn inflected(count: u64, noun: &str) -> String {
    match noun.strip_suffix('y') {
        _ if count == 1 => noun.to_owned(),
        _ if let Some(start) = noun.strip_suffix("index") => format!("{start}indices"),
        Some(stem) if !stem.ends_with(['a', 'e']) => format!("{stem}ies"),
        _ if noun.ends_with(['x', 's']) => format!("{noun}es"),
        _ => format!("{noun}s"),
    }
}

/// "1, 2 and 3", ending in a count when the list is long.
pub fn listed<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 6;
    let mut items = items.into_iter();
    let mut words: Vec<_> = items.by_ref().take(SHOWN).map(|item| item.to_string()).collect();
    match items.count() {
        0 => {}
        more => words.push(format!("{} more", number(more as u64))),
    }
    match words.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => words.concat(),
    }
}

pub fn clipped(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

pub fn quoted(text: &str) -> String {
    format!("\"{}\"", clipped(text, 60))
}

/// Whether a class name stands for no object at all.
pub fn is_background(name: &str) -> bool {
    let letters: String = name.to_lowercase().chars().filter(|c| c.is_alphanumeric()).collect();
    ["background", "bg", "noobject"].contains(&letters.as_str())
}

/// Spells out the characters that would steer a terminal or reorder a line.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\t' => safe.push(' '),
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}' | '\u{feff}' => {
                safe.extend(c.escape_unicode());
            }
            c if c.is_control() => safe.extend(c.escape_default()),
            c => safe.push(c),
        }
    }
    safe
}

/// A command line that a POSIX shell splits back into the same words.
pub fn command<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    let quote = |word: &str| {
        let plain = |c: char| c.is_alphanumeric() || "_-+=./:,@%".contains(c);
        if !word.is_empty() && word.chars().all(plain) {
            word.to_owned()
        } else {
            format!("'{}'", word.replace('\'', r"'\''"))
        }
    };
    words.into_iter().map(|word| quote(word.as_ref())).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_read_as_english() {
        assert_eq!(counted(1_170_301, "box"), "1,170,301 boxes");
        assert_eq!(counted(1, "category"), "1 category");
        assert_eq!(counted(2, "category"), "2 categories");
        assert_eq!(listed(1..=8), "1, 2, 3, 4, 5, 6 and 2 more");
    }

    #[test]
    fn commands_split_back_into_their_words() {
        let words = ["a b", "it's", "$(x)", "", "k=1"];
        assert_eq!(shlex::split(&command(words)).unwrap(), words);
    }
}
