//! The one place where the user's bytes become text.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};

/// UTF-8's byte-order mark.
pub const BOM: &[u8] = b"\xef\xbb\xbf";

/// The text of a file or a part of one, in UTF-8 or a legacy code page.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    code_page(bytes).decode_without_bom_handling(bytes).0
}

/// The encoding that `decode` takes these bytes to be in.
pub fn code_page(bytes: &[u8]) -> &'static Encoding {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    // One accented letter fits many code pages, and the hint settles that for the Western one.
    detector.guess(Some(b"fr"), Utf8Detection::Allow)
}

/// The encoding that a file's byte-order mark names, if it is one that byte-wise readers cannot take as it is.
pub fn utf16(head: &[u8]) -> Option<&'static Encoding> {
    let (encoding, _) = Encoding::for_bom(head)?;
    (encoding != UTF_8).then_some(encoding)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_reads_as_it_was_written() {
        let saved = [
            ("café", UTF_8),
            ("café", encoding_rs::WINDOWS_1252),
            ("Müller’s Straße", encoding_rs::WINDOWS_1252),
            ("训练数据的类别名称和标签", encoding_rs::GBK),
            ("названия классов", encoding_rs::WINDOWS_1251),
        ];
        for (text, encoding) in saved {
            assert_eq!(decode(&encoding.encode(text).0), text, "{}", encoding.name());
        }
    }
}
