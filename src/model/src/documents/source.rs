//! A file's text, and the way from byte offsets to lines and columns.

use std::ops::Range;
use std::sync::OnceLock;

use crate::documents::{Error, Position, Problem};

/// A longer line may be a whole minified file, Secrets included, so it is not shown.
const MAX_LINE_BYTES: usize = 160;
/// A column in a longer line is not counted from the line's start, which would take quadratic time.
const STRIDE_BYTES: usize = 1024;

/// Where a field is written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub position: Position,
    /// `None` for a line too long to show.
    pub excerpt: Option<Excerpt>,
}

/// A field's first line in three parts. The text is the file's own, control characters included.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excerpt {
    pub before: String,
    pub field: String,
    pub after: String,
}

pub(crate) struct Source {
    text: String,
    line_starts: Vec<usize>,
    /// The characters before each multiple of [`STRIDE_BYTES`].
    strides: OnceLock<Vec<usize>>,
    /// Whether a key or a string could hold an opening brace, if only by an escape.
    pub may_hold_braces: bool,
}

impl Source {
    pub fn new(text: &str) -> Self {
        let text = match text.is_ascii() && !text.contains('\r') {
            true => text.to_owned(),
            // YAML reads each of three line breaks as `\n`. Joined files keep their byte-order marks.
            false => text.replace("\r\n", "\n").replace('\r', "\n").replace("\n\u{FEFF}", "\n"),
        };
        let after_breaks = memchr::memchr_iter(b'\n', text.as_bytes()).map(|offset| offset + 1);
        let line_starts = [0].into_iter().chain(after_breaks).collect();
        let may_hold_braces = memchr::memchr2(b'{', b'\\', text.as_bytes()).is_some();
        Self { text, line_starts, may_hold_braces, strides: OnceLock::new() }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn slice(&self, range: Range<usize>) -> &str {
        self.text.get(range).unwrap_or_default()
    }

    /// The bytes of a line, without its break.
    pub fn line(&self, number: usize) -> Range<usize> {
        let start = number.checked_sub(1).and_then(|index| self.line_starts.get(index));
        let end =
            self.line_starts.get(number).map_or(self.text.len(), |next| next.saturating_sub(1));
        start.map_or(0..0, |start| *start..end)
    }

    pub fn position(&self, offset: usize) -> Position {
        let line = self.line_starts.partition_point(|start| *start <= offset);
        let before = self.slice(self.line(line).start..offset);
        let chars = match before.len() {
            ..STRIDE_BYTES => before.chars().count(),
            length => self.chars_before(offset) - self.chars_before(offset - length),
        };
        Position { line, column: chars + 1 }
    }

    fn chars_before(&self, offset: usize) -> usize {
        let count =
            |range: Range<usize>| range.filter(|at| self.text.is_char_boundary(*at)).count();
        let strides = self.strides.get_or_init(|| {
            let starts = (0..=self.text.len()).step_by(STRIDE_BYTES);
            let add = |total: &mut usize, start: usize| {
                let before = *total;
                *total += count(start..start + STRIDE_BYTES);
                Some(before)
            };
            starts.scan(0, add).collect()
        });
        let whole = strides.get(offset / STRIDE_BYTES).copied().unwrap_or_default();
        whole + count(offset - offset % STRIDE_BYTES..offset)
    }

    pub fn error(&self, problem: Problem, offset: usize) -> Error {
        Error { problem, position: Some(self.position(offset)) }
    }

    pub fn locate(&self, span: Range<usize>) -> Location {
        let position = self.position(span.start);
        let line = self.line(position.line);
        let end = span.end.min(line.end);
        let excerpt = (line.len() <= MAX_LINE_BYTES).then(|| Excerpt {
            before: self.slice(line.start..span.start).to_owned(),
            field: self.slice(span.start..end).to_owned(),
            after: self.slice(end..line.end).to_owned(),
        });
        Location { position, excerpt }
    }
}
