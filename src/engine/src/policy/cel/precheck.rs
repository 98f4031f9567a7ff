//! What has to be refused before the parser sees it.

use super::error::CompileError;

const MAX_BYTES: usize = 4096;
const MAX_BRACKET_DEPTH: usize = 16;

pub(super) fn check(source: &str) -> Result<(), CompileError> {
    if source.len() > MAX_BYTES {
        return Err(CompileError::TooLong(MAX_BYTES));
    }
    let mut depth = 0_usize;
    let mut previous = [' ', '('];
    for (offset, c) in code(source) {
        match c {
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MAX_BRACKET_DEPTH {
            return Err(CompileError::TooDeep);
        }
        // The parser reads `!!a` as `!a`, and `--a` as `-a`. In `a - -b` only one is a sign.
        let [before, last] = previous;
        let follows_operand = before.is_alphanumeric() || "_)]}'\"".contains(before);
        if c == last && (c == '!' || (c == '-' && !follows_operand)) {
            return Err(CompileError::at(source, offset, format!("write {c}{c}a as {c}({c}a)")));
        }
        previous = [last, c];
    }
    Ok(())
}

/// The characters outside comments, without white space. A string gives its first quote only.
fn code(source: &str) -> impl Iterator<Item = (usize, char)> {
    let mut resume = 0;
    source.char_indices().filter(move |&(offset, c)| {
        if offset < resume {
            return false;
        }
        let (before, rest) = source.split_at(offset);
        if rest.starts_with("//") {
            resume = offset + rest.find('\n').unwrap_or(rest.len());
            return false;
        }
        if c == '\'' || c == '"' {
            resume = offset + string_length(rest, before.ends_with(['r', 'R']));
        }
        !c.is_whitespace()
    })
}

/// Of the literal that `text` starts with. One that never ends hides nothing from the checks.
fn string_length(text: &str, raw: bool) -> usize {
    let quotes = ["'''", "\"\"\"", "'", "\""];
    let quote = quotes.into_iter().find(|quote| text.starts_with(quote)).unwrap_or_default();
    let mut rest = text.char_indices().skip(quote.len());
    while let Some((offset, c)) = rest.next() {
        if c == '\\' && !raw {
            rest.next();
        } else if text.split_at(offset).1.starts_with(quote) {
            return offset + quote.len();
        }
    }
    0
}
