//! Flat files of token ids, as nanoGPT, llm.c, lit-gpt and Megatron write them. Most do not say how wide an id is.

use std::fs::File;
use std::path::Path;

use super::npy::{Element, Kind};
use crate::finding::{InFile, Problem};
use crate::plan::Dtype;
use crate::storage::input::{fill_at, open_regular, wrong_kind};

/// llm.c's header is 256 words: one of these marks, a version and the number of ids.
const LLM_C_MARKS: [(u32, Dtype); 2] = [(20_240_520, Dtype::Uint16), (20_240_801, Dtype::Uint32)];
const LLM_C_HEADER: u64 = 1024;
/// Its multiple-choice files have lengths and delimiters among the ids.
const LLM_C_QUESTIONS: u32 = 20_240_522;
/// lit-gpt's header is this mark, a version, a code for the type and the number of ids.
const LIT_GPT_MARK: &[u8] = b"LITPKDS";
const LIT_GPT_HEADER: u64 = 24;
const MEGATRON_MARK: &[u8] = b"MMIDIDX\0\0";
/// The widths are told from this many bytes at each of a few places.
const SAMPLED_BYTES: u64 = 1 << 16;
const SAMPLED_PLACES: u64 = 4;

/// Where a file's ids are, and how they are stored.
pub struct Layout {
    pub dtype: Dtype,
    /// Whether only the look of the ids speaks for `dtype`.
    pub is_guess: bool,
    pub start: u64,
    pub count: u64,
    file_bytes: u64,
}

impl Layout {
    /// A damaged shard still has a layout, so that a search takes it for a token file and it is reported.
    pub fn check_length(&self, path: &Path) -> Result<(), Problem> {
        let Self { dtype, start, count, file_bytes, .. } = *self;
        if start.saturating_add(count.saturating_mul(dtype.size() as u64)) == file_bytes {
            return Ok(());
        }

        if start > 0 {
            return Err(Problem::new(path, "it is cut short or damaged: its length is not what its header says"));
        }
        let cause =
            format!("it is cut short or not {}: {file_bytes} bytes are not a whole number of ids", dtype.name());
        Err(Problem::new(path, cause))
    }

    pub fn element(&self) -> Element {
        let is_signed = matches!(self.dtype, Dtype::Int8 | Dtype::Int16 | Dtype::Int32 | Dtype::Int64);
        let kind = if is_signed { Kind::Signed } else { Kind::Unsigned };
        Element { kind, size: self.dtype.size(), big_endian: false }
    }
}

pub fn layout(path: &Path, stated: Option<Dtype>) -> Result<Layout, Problem> {
    let (file, len) = open_regular(path)?;
    let head = bytes_at(&file, 0, len.min(LLM_C_HEADER)).in_file(path)?;
    if let Some(kind) = other_kind(&head) {
        return Err(Problem::new(path, kind));
    }

    if let Some(layout) = llm_c_layout(&head, len).or_else(|| lit_gpt_layout(&head, len)) {
        return Ok(layout);
    }
    if let Some(kind) = unread_container(&file, &head, len) {
        return Err(Problem::new(path, format!("it is {kind}, and that format is not read")));
    }

    let known = stated.or_else(|| megatron_dtype(path));
    let Some(dtype) = known.or(guess(&sample(&file, len).in_file(path)?, len)) else {
        return Err(Problem::new(
            path,
            "it is not clear how wide its ids are; say so with --dtype, as in --dtype uint16",
        ));
    };
    Ok(Layout { dtype, is_guess: known.is_none(), start: 0, count: len / dtype.size() as u64, file_bytes: len })
}

fn bytes_at(file: &File, offset: u64, length: u64) -> std::io::Result<Vec<u8>> {
    let mut bytes = vec![0; length as usize];
    let read = fill_at(file, offset, &mut bytes)?;
    bytes.truncate(read);
    Ok(bytes)
}

/// Recognises the other things that are saved as `.bin`.
fn other_kind(head: &[u8]) -> Option<&'static str> {
    match head {
        [] => Some("it is empty"),
        [b'P', b'K', 3, 4, ..] | [0x80, 2, 0x8a, 0x0a, 0x6c, 0xfc, ..] => {
            Some("it was written by torch.save, and is not a flat file of ids; give weights with --checkpoint")
        }
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Some("it is a NumPy array; read it with --labels array"),
        _ => wrong_kind(head),
    }
}

/// Recognises the files that hold other numbers among their ids.
fn unread_container(file: &File, head: &[u8], len: u64) -> Option<&'static str> {
    let [first, second, ..] = *head.as_chunks::<4>().0 else { return None };
    if u32::from_le_bytes(first) == LLM_C_QUESTIONS {
        return Some("a file of llm.c's multiple-choice questions");
    }

    // LitData writes the number of items, the offset of each, and that of the end.
    let table_end = 4 * (u64::from(u32::from_le_bytes(first)) + 2);
    if u64::from(u32::from_le_bytes(second)) != table_end {
        return None;
    }
    let last_offset = u32::from_le_bytes(bytes_at(file, table_end - 4, 4).ok()?.try_into().ok()?);
    (u64::from(last_offset) == len).then_some("a LitData chunk")
}

fn llm_c_layout(head: &[u8], file_bytes: u64) -> Option<Layout> {
    let [mark, _, count, ..] = head.as_chunks::<4>().0 else { return None };
    let (_, dtype) = LLM_C_MARKS.into_iter().find(|(known, _)| *known == u32::from_le_bytes(*mark))?;
    Some(Layout { dtype, is_guess: false, start: LLM_C_HEADER, count: u32::from_le_bytes(*count).into(), file_bytes })
}

fn lit_gpt_layout(head: &[u8], file_bytes: u64) -> Option<Layout> {
    let (code, rest) = head.strip_prefix(LIT_GPT_MARK)?.get(8..)?.split_first()?;
    let count = u64::from_le_bytes(*rest.first_chunk()?);
    Some(Layout { dtype: dtype_of_code(*code)?, is_guess: false, start: LIT_GPT_HEADER, count, file_bytes })
}

/// Megatron keeps an index beside the ids, with a code for their type after its mark and version.
fn megatron_dtype(path: &Path) -> Option<Dtype> {
    let (index, _) = open_regular(&path.with_extension("idx")).ok()?;
    dtype_of_code(*bytes_at(&index, 0, 18).ok()?.strip_prefix(MEGATRON_MARK)?.get(8)?)
}

/// Megatron and lit-gpt share these codes.
fn dtype_of_code(code: u8) -> Option<Dtype> {
    match code {
        1 => Some(Dtype::Uint8),
        2 => Some(Dtype::Int8),
        3 => Some(Dtype::Int16),
        4 => Some(Dtype::Int32),
        5 => Some(Dtype::Int64),
        8 => Some(Dtype::Uint16),
        _ => None,
    }
}

fn sample(file: &File, len: u64) -> std::io::Result<Vec<u8>> {
    if len <= SAMPLED_PLACES * SAMPLED_BYTES {
        return bytes_at(file, 0, len);
    }

    let mut bytes = Vec::new();
    for place in 0..SAMPLED_PLACES {
        bytes.extend(bytes_at(file, len / SAMPLED_PLACES / 8 * 8 * place, SAMPLED_BYTES)?);
    }
    Ok(bytes)
}

/// No vocabulary has a million ids, so the upper part of a wide id is nearly empty.
fn guess(sample: &[u8], len: u64) -> Option<Dtype> {
    let halves: Vec<_> = sample.as_chunks::<2>().0.iter().map(|half| u16::from_le_bytes(*half)).collect();
    // Every bit of the upper part is set in a label such as -100.
    let is_blank = |half: u16| half == 0 || half == u16::MAX;
    let is_small = |half: u16| half < 16 || half == u16::MAX;

    let (longs, words) = (halves.as_chunks::<4>().0, halves.as_chunks::<2>().0);
    if len.is_multiple_of(8) && share(longs, |[_, b, c, d]| is_small(b) && is_blank(c) && is_blank(d)) > 0.99 {
        return Some(Dtype::Int64);
    }

    // In a tiny vocabulary both halves of a word are small, since each is an id.
    let has_small_tops = share(words, |[_, top]| is_small(top)) > 0.99;
    let is_lopsided = share(words, |[_, top]| is_blank(top)) > 0.99 || share(words, |[low, _]| !is_small(low)) > 0.5;
    if has_small_tops && is_lopsided {
        return Some(Dtype::Int32);
    }

    let is_narrow = !looks_like_bytes(sample) && !looks_like_floats(words);
    is_narrow.then_some(Dtype::Uint16)
}

/// The two bytes of a 16-bit id are spread differently. In text, pixels and packed data they are spread alike.
fn looks_like_bytes(sample: &[u8]) -> bool {
    let pairs = sample.as_chunks::<2>().0;
    let mut surplus = [0_i64; 16];
    for [low, high] in pairs {
        surplus[usize::from(low >> 4)] += 1;
        surplus[usize::from(high >> 4)] -= 1;
    }

    let unlike = surplus.iter().map(|count| count.abs()).sum::<i64>() as f64 / (2 * pairs.len()) as f64;
    unlike < 0.1 && share(pairs, |[_, high]| high == 0) < 0.99
}

fn looks_like_floats(words: &[[u16; 2]]) -> bool {
    let is_moderate = |top: u16| (0x3800..0x4800).contains(&(top & 0x7fff));
    // Equal halves are padding, and GPT-2's 50256 would pass for the top of a float.
    share(words, |[low, top]| low != top && is_moderate(top)) > 0.5
}

fn share<T: Copy>(items: &[T], test: impl Fn(T) -> bool) -> f64 {
    items.iter().filter(|item| test(**item)).count() as f64 / items.len().max(1) as f64
}
