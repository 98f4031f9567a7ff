//! Why a file could not be read. No message quotes a value, which may be a secret.

use std::fmt;

use crate::documents::limits::{MAX_ALIAS_BYTES, MAX_BYTES, MAX_DEPTH, MAX_LINES, MAX_VALUES, MIB};

/// A place in a text. Both numbers count from 1, and columns count characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

/// A problem, and its place when it has one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Error {
    pub problem: Problem,
    pub position: Option<Position>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("the file is neither UTF-8 nor UTF-16 with a byte order mark; save it as UTF-8")]
    Encoding,
    #[error("not valid YAML or JSON: {0}")]
    Syntax(String),
    /// Valid YAML that does not fit the type into which it is read.
    #[error("{0}")]
    Invalid(String),
    #[error("a tab is used for indentation, which YAML forbids; indent with spaces")]
    Tab,
    #[error("a line without content holds a tab, which kubectl refuses; remove the tab")]
    TabOnEmptyLine,
    #[error("a no-break space, as pasted from a web page, is not a space to YAML; retype it")]
    NoBreakSpace,
    #[error("a Markdown code fence is not YAML; remove the line")]
    CodeFence,
    #[error("neither YAML nor JSON has `//` comments; remove the line")]
    SlashComment,
    #[error("duplicate key{}, first set on line {first_line}; keep one of the two", named(.name.as_deref()))]
    DuplicateKey { name: Option<String>, first_line: usize },
    #[error("a key must be text, not a list, a map or null")]
    InvalidKey,
    #[error("the merge key `<<` takes a map or a list of maps")]
    InvalidMerge,
    #[error("an alias stands inside its own anchor")]
    CircularAlias,
    #[error(
        "YAML reads this value as infinity or not-a-number, which JSON lacks; put it in quotes"
    )]
    NotFinite,
    #[error("a `{{{{ }}}}` template placeholder was left unfilled; render the template first")]
    TemplatePlaceholder,
    #[error("a `${{...}}` variable placeholder was left unfilled; substitute the variables first")]
    VariablePlaceholder,
    #[error("the file is larger than the limit of {} MiB", MAX_BYTES / MIB)]
    TooLarge,
    #[error("the file holds more values than the limit of {MAX_VALUES}")]
    TooManyValues,
    #[error("the file has more lines than the limit of {MAX_LINES}")]
    TooManyLines,
    #[error("lists and maps are nested deeper than the limit of {MAX_DEPTH} levels")]
    TooDeep,
    #[error("aliases expand to more than the limit of {} MiB", MAX_ALIAS_BYTES / MIB)]
    TooManyAliases,
}

fn named(name: Option<&str>) -> String {
    name.map(|name| format!(" `{name}`")).unwrap_or_default()
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self { problem, position: None }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Position { line, column }) = self.position {
            write!(f, "line {line}, column {column}: ")?;
        }
        self.problem.fmt(f)
    }
}
