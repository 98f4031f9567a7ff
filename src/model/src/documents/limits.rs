//! What bounds the time and memory that one file can take.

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
