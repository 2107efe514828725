//! Recognises the plainest JSON values sixteen bytes at a time. `None` always means "ask the library".
//!
//! The instructions are those that every x86-64 and 64-bit Arm processor has.

use wide::u8x16;

type Window = [u8; 32];

#[inline(always)]
pub fn window<const N: usize>(bytes: &[u8], at: usize) -> Option<&[u8; N]> {
    bytes.get(at..)?.first_chunk()
}

/// One bit for each byte that passes the test.
#[inline(always)]
fn mask(bytes: &[u8], test: impl Fn(u8x16) -> u8x16) -> u64 {
    let lanes = bytes.as_chunks::<16>().0.iter().enumerate();
    lanes.fold(0, |bits, (lane, chunk)| bits | u64::from(test(u8x16::from_array(*chunk)).to_bitmask()) << (16 * lane))
}

#[inline(always)]
fn is(bytes: &[u8], wanted: u8) -> u64 {
    mask(bytes, |lane| lane.simd_eq(u8x16::splat(wanted)))
}

#[inline(always)]
fn within(bytes: &[u8], low: u8, high: u8) -> u64 {
    mask(bytes, |lane| {
        let shifted = lane - u8x16::splat(low);
        shifted.min(u8x16::splat(high - low)).simd_eq(shifted)
    })
}

#[inline(always)]
pub fn equal_bytes(a: &Window, b: &Window) -> u32 {
    let half =
        |at: usize| u8x16::from_array(a.as_chunks().0[at]).simd_eq(u8x16::from_array(b.as_chunks().0[at])).to_bitmask();
    half(0) | half(1) << 16
}

#[inline(always)]
fn word(window: &Window, at: usize) -> u64 {
    u64::from_le_bytes(*window[at.min(24)..].first_chunk().unwrap_or(&[0; 8]))
}

/// The value of eight digits, the first in the lowest byte. A zero byte counts as the digit 0.
#[inline(always)]
fn eight_digits(word: u64) -> u64 {
    let pairs = (word & 0x0f0f_0f0f_0f0f_0f0f).wrapping_mul(2561) >> 8;
    let fours = (pairs & 0x00ff_00ff_00ff_00ff).wrapping_mul(6_553_601) >> 16;
    (fours & 0x0000_ffff_0000_ffff).wrapping_mul(42_949_672_960_001) >> 32
}

/// The value of the first one to eight digits at `at`.
#[inline(always)]
fn digits(window: &Window, at: usize, count: usize) -> u64 {
    eight_digits(word(window, at) << (64 - 8 * count))
}

/// An integer without a sign, and its length.
#[inline(always)]
pub fn integer(window: &Window) -> Option<(i64, usize)> {
    let length = within(&window[..16], b'0', b'9').trailing_ones() as usize;
    if (window[0] == b'0' && length > 1) | matches!(window[length], b'.' | b'e' | b'E') {
        return None;
    }
    let number = match length {
        1..=8 => digits(window, 0, length),
        9..=15 => digits(window, 0, length - 8) * 100_000_000 + digits(window, length - 8, 8),
        _ => return None,
    };
    Some((number as i64, length))
}

/// A number without sign or exponent, cut to eight decimals, and its length.
#[inline(always)]
pub fn decimal(window: &Window) -> Option<(f32, usize)> {
    let others = !within(window, b'0', b'9');
    let whole = others.trailing_zeros() as usize;
    if !(1..=8).contains(&whole) | (window[0] == b'0' && whole > 1) {
        return None;
    }
    let (mut scaled, mut length) = (digits(window, 0, whole) * 100_000_000, whole);
    if window[whole] == b'.' {
        length = (others & (others - 1)).trailing_zeros() as usize;
        let decimals = length - whole - 1;
        if decimals == 0 {
            return None;
        }
        scaled += eight_digits(word(window, whole + 1) & (u64::MAX >> (64 - 8 * decimals.min(8))));
    }
    // A positive number must not be cut to zero.
    if (*window.get(length)? | 0x20 == b'e') | (scaled == 0 && length > 10) {
        return None;
    }
    Some(((scaled as i64 as f64 * 1e-8) as f32, length))
}

/// The value of a valid JSON number. Both parsers convert through here, so they agree to the bit.
pub fn coordinate(raw: &[u8]) -> f32 {
    let mut padded = [b' '; 32];
    let length = raw.len().min(padded.len());
    padded[..length].copy_from_slice(&raw[..length]);
    decimal(&padded).map_or_else(|| fast_float2::parse(raw).unwrap_or(f32::NAN), |(number, _)| number)
}

/// The length of `true`, `false` or `null`, else 0. It does not branch, since flags vary from record to record.
#[inline(always)]
pub fn keyword_length(window: &Window) -> usize {
    let word = word(window, 0);
    let short = (word as u32 == u32::from_le_bytes(*b"true")) | (word as u32 == u32::from_le_bytes(*b"null"));
    4 * usize::from(short) + 5 * usize::from(word << 24 == u64::from_le_bytes(*b"\0\0\0false"))
}

/// The end of a string of printable ASCII without escapes.
#[inline(always)]
pub fn string_end(bytes: &[u8], start: usize) -> Option<usize> {
    let mut at = start + 1;
    (*bytes.get(start)? == b'"').then_some(())?;
    loop {
        let window: &Window = window(bytes, at)?;
        let stop = (is(window, b'"') | is(window, b'\\') | !within(window, b' ', b'~')).trailing_zeros() as usize;
        at += stop;
        if stop < window.len() {
            return (window[stop] == b'"').then_some(at + 1);
        }
    }
}

/// Checks unsigned numbers separated by "," or ", " up to a closing bracket. Gives their count and its offset.
pub fn number_list(bytes: &[u8], mut at: usize) -> Option<(usize, usize)> {
    let mut count = 0;
    loop {
        // Each window starts with a number, so no state is carried from one to the next.
        let window: &[u8; 64] = window(bytes, at)?;
        let (digit, dot, comma, space) =
            (within(window, b'0', b'9'), is(window, b'.'), is(window, b','), is(window, b' '));
        let others = !(digit | dot | comma | space);
        let stop = if others != 0 { others.trailing_zeros() } else { comma.checked_ilog2()? };
        let inside = u64::MAX >> (63 - stop);
        let (after_digit, after_comma) = (digit << 1, comma << 1);
        let misplaced = (!digit & !space & !after_digit) | (space & !after_comma);
        let second_dot = (dot << 1).wrapping_add(digit) & dot;
        let leading_zero = (is(window, b'0') & !after_digit & !(dot << 1)) << 1 & digit;
        if (misplaced | second_dot | leading_zero) & inside != 0 {
            return None;
        }
        count += (comma & inside).count_ones() as usize;
        at += stop as usize;
        if others != 0 {
            return (bytes[at] == b']').then_some((count + 1, at));
        }
        at += 1 + usize::from(*bytes.get(at + 1)? == b' ');
    }
}
