//! Recognises what Helm, Jinja, `envsubst` or `oc process` should have replaced.

use crate::documents::Problem;
use crate::documents::node::{Child, Content};

/// The offset and the kind of a placeholder in `text`.
pub(crate) fn find(text: &str) -> Option<(usize, Problem)> {
    if !text.contains('{') {
        return None;
    }
    let template = || {
        let start = text.find("{{").filter(|start| text.rfind("}}") > Some(*start))?;
        Some((start, Problem::TemplatePlaceholder))
    };
    let mut pieces = text.match_indices("${");
    let variable =
        pieces.find(|(start, open)| text.get(start + open.len()..).is_some_and(names_a_variable));
    variable.map(|(start, _)| (start, Problem::VariablePlaceholder)).or_else(template)
}

/// `NAME}`, `NAME:-default}` or Terraform's `var.name}`, but not IAM's own `aws:username}`.
fn names_a_variable(text: &str) -> bool {
    let rest = text
        .trim_start_matches(|c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '-'));
    rest.len() < text.len() && ["}", "=", ":-", ":=", ":?"].iter().any(|end| rest.starts_with(end))
}

/// The placeholder that comes first in the file, with the offset of its key or string.
pub(crate) fn first_in(child: &Child) -> Option<(usize, Problem)> {
    let at = |offset, text: &str| find(text).map(|(_, problem)| (offset, problem));
    let content = &child.node.content;
    let own = match content {
        Content::Scalar(value) => value.as_str().and_then(|text| at(child.node.span.start, text)),
        Content::List(_) => None,
        Content::Map(entries) => {
            entries.iter().filter_map(|(key, entry)| at(entry.span.start, key)).min_by_key(offset)
        }
    };
    own.into_iter().chain(content.children().filter_map(first_in)).min_by_key(offset)
}

fn offset(found: &(usize, Problem)) -> usize {
    found.0
}
