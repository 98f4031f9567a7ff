use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

/// Stands for a value that is only ever compared. It is the same in every run of one build.
pub fn fingerprint(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}
