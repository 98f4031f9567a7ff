//! One document of a file: its value, and where each part of it was written.

use std::fmt;
use std::sync::Arc;

use serde_json::Value;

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
}

impl Document {
    pub(crate) fn new(root: Child, source: Arc<Source>) -> Self {
        Self { value: root.node.to_value(), root, source }
    }

    /// Where a field is written or, if it is not, its nearest ancestor.
    pub fn locate(&self, field: &str) -> Location {
        self.source.locate(self.nearest(field).0.span.clone())
    }

    /// The line and column of [`Document::locate`].
    pub fn position(&self, field: &str) -> Position {
        self.source.position(self.nearest(field).0.span.start)
    }

    /// The elements of the list at `field`, each as a document of its own.
    pub fn elements(&self, field: &str) -> Vec<Self> {
        let Some(Content::List(items)) = self.find(field).map(|child| &child.node.content) else {
            return Vec::new();
        };
        items.iter().map(|item| Self::new(item.clone(), Arc::clone(&self.source))).collect()
    }

    /// The first `{{ }}` or `${VAR}` in the keys and strings at or under `field`.
    pub fn placeholder(&self, field: &str) -> Option<Error> {
        let (offset, problem) = placeholder::first_in(self.find(field)?)?;
        Some(self.source.error(problem, offset))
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
