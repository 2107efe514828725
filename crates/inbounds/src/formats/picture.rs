//! The images that labels belong to.

use std::io::Cursor;
use std::path::Path;

use image::{DynamicImage, ImageError, ImageReader};

use crate::finding::Problem;
use crate::storage::input::{not_a, open_regular};

/// Width and height as stored, from the header alone.
pub fn size(path: &Path) -> Option<[u32; 2]> {
    let file = std::io::BufReader::new(open_regular(path).ok()?.0);
    ImageReader::new(file).with_guessed_format().ok()?.into_dimensions().ok().map(Into::into)
}

/// Decodes an image. One in a format that is not built in gives `None`.
pub fn decode(path: &Path, bytes: &[u8]) -> Result<Option<DynamicImage>, Problem> {
    if jpeg_is_cut_short(bytes) {
        return Err(Problem::new(path, "it is cut short: the JPEG has no end marker"));
    }
    let other_format = ["dng", "heic", "heif", "jp2", "avif"].contains(&crate::util::paths::extension(path).as_str());
    let decoded = match image::guess_format(bytes) {
        Ok(format) => ImageReader::with_format(Cursor::new(bytes), format).decode(),
        Err(_) if other_format && !bytes.is_empty() => return Ok(None),
        Err(_) => return Err(not_a(path, "an image", "it has no known signature")),
    };
    match decoded {
        Ok(image) => Ok(Some(image)),
        Err(ImageError::Unsupported(_) | ImageError::Limits(_)) => Ok(None),
        Err(error) => Err(not_a(path, "an image", error)),
    }
}

/// The decoder pads a short JPEG with grey, where Pillow raises.
fn jpeg_is_cut_short(bytes: &[u8]) -> bool {
    let Some(mut rest) = bytes.strip_prefix(b"\xff\xd8") else { return false };
    // An embedded thumbnail has an end marker of its own, so step over the headers first.
    while let [0xff, 0xc0..=0xd9 | 0xdb..=0xfe, high, low, ..] = *rest {
        rest = rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..).unwrap_or_default();
    }
    memchr::memmem::rfind(rest, b"\xff\xd9").is_none()
}
