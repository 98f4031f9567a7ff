//! From a file to a text that is small enough to parse.

use std::io::{self, Read};

use crate::documents::limits::{MAX_BYTES, MAX_LINES, MAX_VALUES};
use crate::documents::{Error, Problem};

/// Stops one byte past `limit`, which ends an endless input and is enough for a check of the size.
pub fn read_bounded(reader: impl Read, limit: usize) -> io::Result<Vec<u8>> {
    // Most manifests then take one read, and not eight.
    let mut bytes = Vec::with_capacity(8 << 10);
    reader.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Decodes UTF-8, or UTF-16 with a byte order mark, which is what PowerShell's `>` writes.
pub fn decode_text(bytes: &[u8]) -> Result<String, Error> {
    check_size(bytes.len())?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    // UTF-32, and UTF-16 without its mark, can decode without error, but to text that holds NULs.
    if is_malformed || text.contains('\0') {
        return Err(Problem::Encoding.into());
    }
    // A file that had a mark before it was converted has two.
    Ok(text.trim_start_matches('\u{FEFF}').to_owned())
}

/// Refuses a text with too many lines or values, long before parsing could. Values are estimated
/// from the punctuation. That of strings and comments counts too, so the estimate errs high.
pub(crate) fn check_counts(text: &str) -> Result<(), Error> {
    if 2 * text.len() <= MAX_VALUES.min(MAX_LINES) {
        return Ok(());
    }
    let (mut values, mut lines) = (0, 0);
    let mut rest = text.as_bytes();
    while let [first, tail @ ..] = rest {
        values += match (first, tail) {
            (b':', _) => 2,
            (b',', _) | (b'-', [b' ' | b'\n' | b'\r', ..]) => 1,
            _ => 0,
        };
        if values > MAX_VALUES {
            return Err(Problem::TooManyValues.into());
        }
        lines += match (first, tail) {
            (b'\r', [b'\n', ..]) => 0,
            (b'\n' | b'\r', _) => 1,
            _ => 0,
        };
        if lines > MAX_LINES {
            return Err(Problem::TooManyLines.into());
        }
        rest = tail;
    }
    Ok(())
}

pub(crate) fn check_size(bytes: usize) -> Result<(), Error> {
    if bytes > MAX_BYTES { Err(Problem::TooLarge.into()) } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "name: zürich 🌍\n";

    fn utf16(text: &str) -> [Vec<u8>; 2] {
        [u16::to_le_bytes, u16::to_be_bytes]
            .map(|order| text.encode_utf16().flat_map(order).collect())
    }

    #[test]
    fn every_encoding_gives_the_same_text() {
        let marked = format!("\u{FEFF}{TEXT}");
        let [little, big] = utf16(&marked);
        for bytes in [TEXT.as_bytes(), marked.as_bytes(), &little, &big] {
            assert_eq!(decode_text(bytes).as_deref(), Ok(TEXT));
        }
    }

    #[test]
    fn utf16_without_its_mark_is_refused() {
        for bytes in [TEXT, "name: ascii", "\n"].into_iter().flat_map(utf16) {
            assert_eq!(decode_text(&bytes), Err(Problem::Encoding.into()));
        }
    }

    #[test]
    fn other_bytes_are_refused() {
        let latin1 = b"name: z\xFCrich".as_slice();
        let utf32 = b"\xFF\xFE\0\0a\0\0\0";
        let cut_utf16 = b"\xFF\xFEa\0b";
        for bytes in [latin1, utf32, cut_utf16] {
            assert_eq!(decode_text(bytes), Err(Problem::Encoding.into()));
        }
    }

    #[test]
    fn an_endless_input_ends_just_past_the_limit() {
        assert_eq!(read_bounded(io::repeat(b'a'), 3).unwrap(), b"aaaa");
    }
}
