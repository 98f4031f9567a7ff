//! Where an object comes from, and where each of its fields was written.

use std::path::PathBuf;
use std::sync::Arc;

use machineguard_model::documents::{Document, Excerpt, Location};
use serde::Serialize;

use super::helm::Template;
use super::kustomize::Rendering;

#[derive(Clone)]
pub struct Origin {
    /// The file or the kustomization that is applied as a whole. Absolute, if it is on disk.
    pub path: PathBuf,
    /// The same, as the user would type it.
    pub name: String,
    pub rendered: Option<Rendered>,
}

#[derive(Clone)]
pub enum Rendered {
    /// Saved output has lines of its own to point at. Piped output has only its template.
    Helm {
        template: Template,
        is_piped: bool,
    },
    Kustomize(Arc<Rendering>),
}

/// Where a field stands in a file.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FilePosition {
    pub file: String,
    pub line: usize,
    pub column: usize,
    /// The kustomization or the Helm template.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rendered_from: Option<String>,
    #[serde(skip)]
    pub excerpt: Option<Excerpt>,
}

impl FilePosition {
    pub fn new(file: &str, Location { position, excerpt }: Location) -> Self {
        let (line, column) = (position.line, position.column);
        Self { file: file.to_owned(), line, column, rendered_from: None, excerpt }
    }

    pub fn start_of(file: &str) -> Self {
        Self { file: file.to_owned(), line: 1, column: 1, rendered_from: None, excerpt: None }
    }
}

impl Origin {
    pub fn is_kustomization(&self) -> bool {
        matches!(self.rendered, Some(Rendered::Kustomize(_)))
    }

    pub fn locate(&self, document: &Document, field: &str) -> FilePosition {
        match &self.rendered {
            Some(Rendered::Kustomize(rendering)) => {
                self.with_source(rendering.locate(document, field))
            }
            _ => self.position(document.locate(field)),
        }
    }

    /// Of an object as a whole.
    pub fn position(&self, mut location: Location) -> FilePosition {
        self.with_source(match &self.rendered {
            Some(Rendered::Helm { template, is_piped: true }) => {
                location.position = template.position_of(&location);
                FilePosition::new(template.name(), location)
            }
            Some(Rendered::Kustomize(rendering)) => rendering.position(),
            _ => FilePosition::new(&self.name, location),
        })
    }

    fn with_source(&self, position: FilePosition) -> FilePosition {
        let rendered_from = self.rendered.as_ref().map(|rendered| match rendered {
            Rendered::Helm { template, .. } => template.name().to_owned(),
            Rendered::Kustomize(_) => self.name.clone(),
        });
        FilePosition { rendered_from, ..position }
    }
}
