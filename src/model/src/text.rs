//! Putting other people's text into messages.

use std::borrow::Cow;

const MAX_QUOTED_CHARS: usize = 120;
const MAX_LISTED: usize = 5;
const MAX_SUGGESTIONS: usize = 3;

/// In double quotes, escaped, and cut to a length that suits one line.
pub fn quoted(text: &str) -> String {
    format!("{:?}", shortened(text, MAX_QUOTED_CHARS))
}

pub fn shortened(text: &str, max_chars: usize) -> Cow<'_, str> {
    if text.len() <= max_chars {
        return text.into();
    }
    match text.char_indices().nth(max_chars).and_then(|(end, _)| text.get(..end)) {
        Some(head) => format!("{head}…").into(),
        None => text.into(),
    }
}

/// Escapes what would end a line, steer a terminal or reorder the text around it.
pub fn one_line(text: &str) -> Cow<'_, str> {
    escaped(text, steers_display, |c| c.escape_default().to_string())
}

/// The same for serialised JSON, which keeps its value and its layout.
pub fn json_escaped(json: &str) -> Cow<'_, str> {
    // JSON holds no character below the space, except as layout.
    escaped(json, |c| c > ' ' && steers_display(c), |c| format!("\\u{:04x}", u32::from(c)))
}

fn steers_display(c: char) -> bool {
    let is_direction_mark = matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}');
    c.is_control()
        || is_direction_mark
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escaped(text: &str, is_unsafe: fn(char) -> bool, escape: fn(char) -> String) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unsafe(c) {
            safe.push_str(&escape(c));
        } else {
            safe.push(c);
        }
    }
    safe.into()
}

/// `a, b, c, d, e and 7 more`.
pub fn listed<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let shown: Vec<T> = items.by_ref().take(MAX_LISTED).collect();
    let text = shown.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => text,
        more => format!("{text} and {more} more"),
    }
}

/// `1 Machine`, `2 Machines`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The candidates that `wanted` is most plausibly a slip for, best first.
pub fn near_matches<'a>(
    wanted: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Vec<&'a str> {
    let length = wanted.chars().count();
    // Edit distance is quadratic, and no real name is this long.
    if length > 255 {
        return Vec::new();
    }
    let folded = wanted.to_lowercase();
    let tolerance = (length / 3).max(2);
    let mut scored: Vec<(usize, &str)> = candidates
        .into_iter()
        .filter(|candidate| *candidate != wanted && !candidate.is_empty())
        .filter(|candidate| candidate.chars().count().abs_diff(length) <= tolerance)
        .map(|candidate| (strsim::osa_distance(&folded, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= tolerance && *distance < length)
        .collect();
    scored.sort_unstable();
    scored.dedup();
    let best = scored.first().map_or(0, |(distance, _)| *distance);
    scored.retain(|(distance, _)| *distance == best);
    scored.into_iter().take(MAX_SUGGESTIONS).map(|(_, candidate)| candidate).collect()
}

/// Whether `written` is within two keystrokes of `meant`, whatever their letter case.
pub fn is_misspelling(written: &str, meant: &str) -> bool {
    written.len().abs_diff(meant.len()) <= 2
        && strsim::osa_distance(&written.to_lowercase(), &meant.to_lowercase()) <= 2
}

/// `; did you mean "a" or "b"?`, or nothing when no candidate is close.
pub fn did_you_mean<'a>(wanted: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let matches: Vec<String> = near_matches(wanted, candidates).into_iter().map(quoted).collect();
    if matches.is_empty() {
        String::new()
    } else {
        format!("; did you mean {}?", matches.join(" or "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suggests_only_the_closest_names() {
        let flavors = ["m1.tiny", "m1.small", "m1.large", "m1.xlarge"];
        assert_eq!(did_you_mean("m1.smal", flavors), r#"; did you mean "m1.small"?"#);
        assert_eq!(near_matches("M1.Large", flavors), ["m1.large"]);
        assert_eq!(did_you_mean("gpu-huge", flavors), "");
        assert_eq!(near_matches("x", ["y", "id"]), [""; 0]);
    }

    #[test]
    fn foreign_text_stays_on_one_line() {
        assert_eq!(one_line("a\nb\u{1b}[2J\u{202e}é"), r"a\nb\u{1b}[2J\u{202e}é");
        assert_eq!(quoted("a\"\n"), r#""a\"\n""#);
        assert_eq!(quoted(&"é".repeat(500)).chars().count(), MAX_QUOTED_CHARS + 3);
    }

    #[test]
    fn escaped_json_is_the_same_json() {
        let value = serde_json::json!({"k\u{202e}": "\n\u{7f}\u{9b}\\\u{2028}\u{200f}é"});
        let json = json_escaped(&format!("{value:#}")).into_owned();
        assert_eq!(json, "{\n  \"k\\u202e\": \"\\n\\u007f\\u009b\\\\\\u2028\\u200fé\"\n}");
        assert_eq!(serde_json::from_str::<serde_json::Value>(&json).unwrap(), value);
    }

    #[test]
    fn long_lists_are_cut() {
        assert_eq!(listed(["a", "b"]), "a, b");
        assert_eq!(listed(["a"; 7]), "a, a, a, a, a and 2 more");
    }
}
