//! What Kubernetes allows in names and labels.

/// The name of an object, or the prefix of a label key.
pub fn is_dns_subdomain(name: &str) -> bool {
    name.len() <= 253 && name.as_bytes().split(|c| *c == b'.').all(is_dns_bytes)
}

/// The name of a namespace.
pub fn is_dns_label(name: &str) -> bool {
    name.len() <= 63 && is_dns_word(name)
}

/// The key of a label or a taint, or a finalizer.
pub fn is_qualified_name(key: &str) -> bool {
    match key.split_once('/') {
        Some((prefix, name)) => is_dns_subdomain(prefix) && is_label_name(name),
        None => is_label_name(key),
    }
}

pub fn is_label_value(value: &str) -> bool {
    value.is_empty() || is_label_name(value)
}

fn is_label_name(name: &str) -> bool {
    name.len() <= 63 && is_label_word(name)
}

/// Letters and digits, with `-`, `_` and `.` between them.
pub fn is_label_word(word: &str) -> bool {
    is_word(word.as_bytes(), |c| c.is_ascii_alphanumeric(), |c| matches!(c, b'-' | b'_' | b'.'))
}

/// Lower-case letters and digits, with `-` between them.
pub fn is_dns_word(word: &str) -> bool {
    is_dns_bytes(word.as_bytes())
}

fn is_dns_bytes(word: &[u8]) -> bool {
    is_word(word, |c| c.is_ascii_lowercase() || c.is_ascii_digit(), |c| c == b'-')
}

fn is_word(word: &[u8], is_letter: impl Fn(u8) -> bool, is_inner: impl Fn(u8) -> bool) -> bool {
    word.first().zip(word.last()).is_some_and(|(first, last)| is_letter(*first) && is_letter(*last))
        && word.iter().all(|c| is_letter(*c) || is_inner(*c))
}
