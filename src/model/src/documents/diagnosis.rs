//! Names the common mistakes that the parser reports only by their consequences.

use serde_saphyr::granit_parser::ErrorKind;

use crate::documents::source::Source;
use crate::documents::{Error, Problem, placeholder};

/// A known mistake on the line where parsing failed, or on one close to it.
pub(crate) fn likely_cause(source: &Source, offset: usize) -> Option<Error> {
    let failed = source.position(offset).line;
    let is_json = source.text().trim_start().starts_with(['{', '[']);
    [failed, failed - 1, failed + 1, failed.saturating_sub(2)].into_iter().find_map(|number| {
        let range = source.line(number);
        let line = source.slice(range.clone());
        // JSON may be indented with tabs. In YAML the parser can fail just short of one.
        let tab = indenting_tab(line).filter(|_| !is_json);
        let (column, problem) =
            tab.or_else(|| foreign_syntax(line).filter(|_| number <= failed))?;
        Some(source.error(problem, range.start + column))
    })
}

pub(crate) fn syntax_problem(kind: &ErrorKind) -> Problem {
    Problem::Syntax(match kind {
        // The parser's own words would quote the character.
        ErrorKind::UnexpectedCharacter { .. } => "a character that cannot stand here".to_owned(),
        kind => kind.to_string(),
    })
}

fn indenting_tab(line: &str) -> Option<(usize, Problem)> {
    let rest = line.trim_start_matches([' ', '-']);
    rest.starts_with('\t').then_some((line.len() - rest.len(), Problem::Tab))
}

fn foreign_syntax(line: &str) -> Option<(usize, Problem)> {
    let content = line.trim_start();
    let indent = line.len() - content.len();
    if content.starts_with("```") {
        Some((indent, Problem::CodeFence))
    } else if content.starts_with("//") {
        Some((indent, Problem::SlashComment))
    } else {
        placeholder::find(line).or_else(|| Some((line.find('\u{A0}')?, Problem::NoBreakSpace)))
    }
}
