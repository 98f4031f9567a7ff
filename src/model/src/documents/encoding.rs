//! From a file's bytes to its text.

use crate::documents::{Error, Problem, limits};

/// Decodes UTF-8, or UTF-16 of either byte order (what PowerShell's `>` writes), and drops a
/// byte order mark.
pub fn decode_text(bytes: &[u8]) -> Result<String, Error> {
    limits::check_size(bytes.len())?;
    // Without a mark, the zero half of an ASCII first character tells the byte order (YAML 1.2, 5.2).
    let text = match bytes {
        [0xFF, 0xFE, ..] | [_, 0, ..] => utf16(bytes, u16::from_le_bytes),
        [0xFE, 0xFF, ..] | [0, _, ..] => utf16(bytes, u16::from_be_bytes),
        _ => String::from_utf8(bytes.to_vec()).ok(),
    };
    match text {
        // UTF-32 and binary files can decode without error, but to text that holds NULs.
        Some(text) if !text.contains('\0') => Ok(text.trim_start_matches('\u{FEFF}').to_owned()),
        _ => Err(Problem::Encoding.into()),
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Option<String> {
    let (pairs, []) = bytes.as_chunks() else {
        return None;
    };
    char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<_, _>>().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "name: zürich 🌍\n";

    #[test]
    fn every_encoding_gives_the_same_text() {
        for text in [TEXT.to_owned(), format!("\u{FEFF}{TEXT}")] {
            let little: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
            let big: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
            for bytes in [text.as_bytes(), &little, &big] {
                assert_eq!(decode_text(bytes).as_deref(), Ok(TEXT));
            }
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
}
