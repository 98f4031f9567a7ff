//! What bounds the time and memory that one file can take.

use crate::documents::{Error, Problem};

pub(crate) const MIB: usize = 1024 * 1024;

/// The size of a file. An export of a few thousand Machines fits.
pub const MAX_BYTES: usize = 64 * MIB;
/// The scalars, lists and maps written in a file. 10,000 manifests fit.
pub const MAX_VALUES: usize = 4_000_000;
/// The lines of a file, blank ones included.
pub const MAX_LINES: usize = 4_000_000;
/// Lists and maps within one another, with aliases expanded.
pub const MAX_DEPTH: usize = 100;
/// The memory that the expansion of a file's aliases adds.
pub const MAX_ALIAS_BYTES: usize = 16 * MIB;

/// Refuses a text with too many lines or values, long before parsing could. Values are estimated
/// from the punctuation. That of strings and comments counts too, so the estimate errs high.
pub(crate) fn check_counts(text: &str) -> Result<(), Error> {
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
