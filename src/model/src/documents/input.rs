//! From a file to its text.

use std::io::{self, Read};

use crate::documents::{Error, Problem, limits};

/// Stops one byte past `limit`, which ends an endless input and is enough for a check of the size.
pub fn read_bounded(reader: impl Read, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Decodes UTF-8, or UTF-16 with a byte order mark, which is what PowerShell's `>` writes.
pub fn decode_text(bytes: &[u8]) -> Result<String, Error> {
    limits::check_size(bytes.len())?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    // UTF-32, and UTF-16 without its mark, can decode without error, but to text that holds NULs.
    if is_malformed || text.contains('\0') {
        return Err(Problem::Encoding.into());
    }
    // A file that had a mark before it was converted has two.
    Ok(text.trim_start_matches('\u{FEFF}').to_owned())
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
