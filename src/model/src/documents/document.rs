//! One document of a file: its value, and where each part of it was written.

use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use crate::documents::builder::Builder;
use crate::documents::node::{Child, Content};
use crate::documents::source::Source;
use crate::documents::{Error, Location, Position, placeholder};

/// Fields are named as findings name them: `spec.blockDevices[0].ebs`, `metadata.labels[a.b/c]`.
/// Letter case does not matter, and the empty path is the whole document.
#[derive(Clone)]
pub struct Document {
    pub value: Value,
    root: Child,
    source: Arc<Source>,
    /// For a document in a quoted text, whose fields have no places of their own in the file.
    text_location: Option<Location>,
}

impl Document {
    pub(crate) fn new(root: Child, source: Arc<Source>) -> Self {
        Self { value: root.node.to_value(), root, source, text_location: None }
    }

    /// Where a field is written or, if it is not, its nearest ancestor.
    pub fn locate(&self, field: &str) -> Location {
        let own = || self.source.locate(self.nearest(field).0.span.clone());
        self.text_location.clone().unwrap_or_else(own)
    }

    /// The line and column of [`Document::locate`].
    pub fn position(&self, field: &str) -> Position {
        self.locate(field).position
    }

    /// The elements of the list at `field`, each as a document of its own.
    pub fn elements(&self, field: &str) -> Vec<Self> {
        let Some(Content::List(items)) = self.find(field).map(|child| &child.node.content) else {
            return Vec::new();
        };
        items.iter().map(|item| self.rooted_at(item)).collect()
    }

    /// What is at `field`, as a document of its own.
    pub fn part(&self, field: &str) -> Self {
        self.rooted_at(self.nearest(field).0)
    }

    /// What is written at `field`.
    pub fn get(&self, field: &str) -> Option<Value> {
        self.find(field).map(|child| child.node.to_value())
    }

    /// The YAML document that is the text at `field`. In a literal block, its fields have their
    /// own places. In any other style they all have the text's.
    pub fn inner(&self, field: &str) -> Option<Self> {
        let [inner] = <[Self; 1]>::try_from(super::parse(self.get(field)?.as_str()?).ok()?).ok()?;
        let span = &self.find(field)?.node.span;
        let start = self.source.line(self.source.position(span.start).line).start;
        let roots = Builder::new(&self.source).read(start..span.end).unwrap_or_default();
        let mut roots = roots.iter().map(|root| self.rooted_at(root));
        let in_place = roots.find(|it| it.value == inner.value);
        Some(in_place.unwrap_or_else(|| Self { text_location: Some(self.locate(field)), ..inner }))
    }

    /// Where the line `text` stands, which has `index` lines before it in the text at `field`.
    pub fn locate_line(&self, field: &str, index: usize, text: &str) -> Location {
        let first = self.source.position(self.nearest(field).0.node.span.start).line;
        let line = self.source.line(first + index);
        match self.source.slice(line.clone()).strip_suffix(text.trim_start()) {
            Some(indent) if self.text_location.is_none() => {
                self.source.locate(line.start + indent.len()..line.end)
            }
            _ => self.locate(field),
        }
    }

    /// The first `{{ }}` or `${VAR}` in the keys and strings at or under `field`.
    pub fn placeholder(&self, field: &str) -> Option<Error> {
        let found = self.source.may_hold_braces.then(|| self.find(field))??;
        let (offset, problem) = placeholder::first_in(found)?;
        Some(self.source.error(problem, offset))
    }

    fn rooted_at(&self, root: &Child) -> Self {
        let text_location = self.text_location.clone();
        Self { text_location, ..Self::new(root.clone(), Arc::clone(&self.source)) }
    }

    fn find(&self, field: &str) -> Option<&Child> {
        let (child, is_exact) = self.nearest(field);
        is_exact.then_some(child)
    }

    /// The deepest part of `field` that exists, and whether that is all of it.
    fn nearest(&self, field: &str) -> (&Child, bool) {
        let dot = if field.is_empty() || field.starts_with('[') { "" } else { "." };
        let path = format!("{dot}{field}");
        let (mut child, mut rest) = (&self.root, path.as_str());
        while let Some(next) = child.node.step(rest) {
            (child, rest) = next;
        }
        (child, rest.is_empty())
    }
}

/// Shows no content, which may be a secret.
impl fmt::Debug for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Document").field("position", &self.position("")).finish_non_exhaustive()
    }
}
