//! Reduces text to its letters and comparison signs.
//!
//! Wrapping, colour codes, lost backticks, HTML escapes and changing numbers then make no difference to a match.

/// Stands for a byte that is left out.
const DROPPED: u8 = 0;
const ESCAPE: u8 = 0x1b;
const LONGEST_COLOUR_CODE: usize = 32;

/// What may follow `&` or a backslash, and the byte that it stands for.
const ESCAPES: [(&[u8], u8); 11] = [
    (b"lt;", b'<'),
    (b"gt;", b'>'),
    (b"quot;", DROPPED),
    (b"nbsp;", DROPPED),
    (b"apos;", DROPPED),
    (b"#x27;", DROPPED),
    (b"#x60;", DROPPED),
    (b"u003c", b'<'),
    (b"u003e", b'>'),
    (b"u0026", DROPPED),
    (b"\"", DROPPED),
];

/// What each byte becomes.
static KEPT: [u8; 256] = {
    let mut kept = [DROPPED; 256];
    let mut byte: u8 = 0;
    while byte.is_ascii() {
        if byte.is_ascii_alphabetic() || matches!(byte, b'<' | b'>' | b'=') {
            kept[byte as usize] = byte.to_ascii_lowercase();
        }
        byte += 1;
    }
    kept
};

/// Replaces `out` with the squeezed form of `bytes`.
pub fn squeeze(bytes: &[u8], out: &mut Vec<u8>) {
    squeeze_through(bytes, out, usize::MAX);
}

/// The offset in `bytes` just past the byte that ends up at `position` once they are squeezed.
pub fn raw_end(bytes: &[u8], position: usize) -> usize {
    squeeze_through(bytes, &mut Vec::new(), position)
}

/// Stops once `out` reaches the position `last`, and says how many bytes that took.
fn squeeze_through(bytes: &[u8], out: &mut Vec<u8>, last: usize) -> usize {
    out.resize(bytes.len() + 1, 0);

    let (mut at, mut length) = (0, 0);
    while at < bytes.len() && length <= last {
        let raw = bytes[at];
        let mut byte = KEPT[usize::from(raw)];
        at += 1;

        match raw {
            ESCAPE if bytes.get(at) == Some(&b'[') => at += colour_code_length(&bytes[at..]),
            b'&' | b'\\' => {
                while bytes[at..].starts_with(b"amp;") {
                    at += "amp;".len();
                }
                if let Some((name, meaning)) = ESCAPES.iter().find(|(name, _)| bytes[at..].starts_with(name)) {
                    at += name.len();
                    byte = *meaning;
                }
            }
            _ => {}
        }

        // Writing always and advancing only for a kept byte spares the loop a branch that cannot be predicted.
        out[length] = byte;
        length += usize::from(byte != DROPPED);
    }

    out.truncate(length);
    at
}

fn colour_code_length(bytes: &[u8]) -> usize {
    bytes.iter().take(LONGEST_COLOUR_CODE).position(u8::is_ascii_alphabetic).map_or(0, |end| end + 1)
}
