use std::hash::{DefaultHasher, Hash, Hasher};

/// Stands for a value that is only ever compared. It is the same in every run of one build.
pub fn fingerprint(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
