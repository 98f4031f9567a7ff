//! The way back from a rendered object to the files that wrote it.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::sync::Arc;

use machineguard_model::documents::{Document, Excerpt, Location, Position};
use serde_json::Value;

use crate::ObjectId;
use crate::entry::{Content, Entry};
use crate::origin::FilePosition;

/// Names have at most 253 characters, and the longer ones are templates.
const MAX_NAME_BYTES: usize = 253;
const MAX_EXCERPT_BYTES: usize = 160;

/// An object, or a strategic-merge patch of one, in a file.
#[derive(Clone)]
struct Written {
    position: FilePosition,
    document: Option<Arc<Document>>,
}

/// The resources of one kind and name, and a place among them.
type Namesakes = (Arc<Vec<Written>>, usize);

/// The files of one kustomization.
pub struct Sources {
    /// By kind and name, each with the number of rendered objects that it has explained.
    resources: HashMap<(String, String), Namesakes>,
    patches: HashMap<(String, String), Vec<Written>>,
    /// Those that no resource is named like, and so are for whatever their `target` selects.
    targeted: OnceCell<Arc<[Written]>>,
    /// The kustomizations and JSON patches by name, with their text, outermost first.
    texts: Arc<[(String, String)]>,
}

/// The sources of one rendered object.
pub struct Rendering {
    /// The resources of its name, and which of them it most likely is.
    namesakes: Namesakes,
    /// Outermost first.
    patches: Vec<Written>,
    targeted: Arc<[Written]>,
    texts: Arc<[(String, String)]>,
}

impl Sources {
    pub fn new(texts: Vec<(String, String)>) -> Self {
        let (resources, patches, targeted) = Default::default();
        Self { resources, patches, targeted, texts: texts.into() }
    }

    pub fn add(&mut self, file: &str, Entry { id, location, content }: Entry, is_patch: bool) {
        let document = match content {
            Content::Checked { document, .. }
            | Content::Linked { document, .. }
            | Content::Policy(document)
            | Content::Autoscaler { document, .. } => Some(Arc::new(document)),
            Content::Other(_) | Content::UserData(_) => return,
            _ => None,
        };
        let written = Written { position: FilePosition::new(file, location), document };
        if is_patch {
            self.patches.entry((id.kind, id.name)).or_default().push(written);
        } else {
            Arc::make_mut(&mut self.resources.entry((id.kind, id.name)).or_default().0)
                .push(written);
        }
    }

    pub fn of(&mut self, rendered: &ObjectId) -> Rendering {
        let mut keys =
            parts_of(&rendered.name).map(|name| (rendered.kind.clone(), name.to_owned()));
        let key = keys.find(|key| self.resources.contains_key(key)).unwrap_or_default();
        // Templates can have one name, and each has its turn.
        let namesakes = self.resources.get_mut(&key).map(|(all, explained)| {
            *explained += 1;
            (Arc::clone(all), (*explained - 1) % all.len())
        });
        let targeted = self.targeted.get_or_init(|| {
            let unmatched =
                self.patches.iter().filter(|(key, _)| !self.resources.contains_key(key));
            let mut all = Vec::from_iter(unmatched.flat_map(|(_, patches)| patches.clone()));
            all.sort_by_key(|patch| (patch.position.file.clone(), patch.position.line));
            all.into()
        });
        Rendering {
            namesakes: namesakes.unwrap_or_default(),
            patches: self.patches.get(&key).cloned().unwrap_or_default(),
            targeted: Arc::clone(targeted),
            texts: Arc::clone(&self.texts),
        }
    }
}

/// What a name may have been before it got a prefix and a suffix, longest first.
fn parts_of(name: &str) -> impl Iterator<Item = &str> {
    let shorter = (1..name.len().min(MAX_NAME_BYTES)).rev().flat_map(move |length| {
        (0..=name.len() - length).filter_map(move |start| name.get(start..start + length))
    });
    [name].into_iter().chain(shorter.filter(|_| name.len() <= MAX_NAME_BYTES))
}

impl Rendering {
    pub fn position(&self) -> FilePosition {
        self.resources().next().map_or_else(|| self.kustomization(), |it| it.position.clone())
    }

    /// The patch or resource that gives `field` its rendered value, or else the kustomization.
    pub fn locate(&self, rendered: &Document, field: &str) -> FilePosition {
        let value = rendered.get(field);
        let patches = self.patches.iter().chain(&*self.targeted).filter(|_| value.is_some());
        let agreeing =
            patches.chain(self.resources()).find_map(|Written { position, document }| {
                let document = document.as_ref().filter(|it| it.get(field) == value)?;
                Some(FilePosition::new(&position.file, document.locate(field)))
            });
        let key = field.rsplit('.').next().unwrap_or(field);
        agreeing
            .or_else(|| self.line_with(key, value.as_ref()?))
            .unwrap_or_else(|| self.kustomization())
    }

    /// The likeliest first.
    fn resources(&self) -> impl Iterator<Item = &Written> {
        let (all, likeliest) = &self.namesakes;
        all.get(*likeliest).into_iter().chain(all.iter())
    }

    /// An inline patch or a JSON patch is known only by its value.
    fn line_with(&self, key: &str, value: &Value) -> Option<FilePosition> {
        let wanted = match value {
            Value::String(text) if !text.is_empty() => text.clone(),
            Value::Number(_) | Value::Bool(_) => value.to_string(),
            _ => return None,
        };
        let is_in_word = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_' | '.' | '/');
        self.texts.iter().find_map(|(file, text)| {
            text.lines().zip(1..).find_map(|(line, number)| {
                let (before, after) = line.rsplit_once(&wanted)?;
                let label = before.trim_end_matches([' ', '"', '\'']).strip_suffix(':')?;
                let label = label.trim_end_matches(['"', '\'']);
                let is_its_value = label.ends_with(key) || label.ends_with("value");
                let position = Position { line: number, column: before.chars().count() + 1 };
                let excerpt = (line.len() <= MAX_EXCERPT_BYTES).then(|| Excerpt {
                    before: before.to_owned(),
                    field: wanted.clone(),
                    after: after.to_owned(),
                });
                (is_its_value && !after.starts_with(is_in_word) && !before.contains('#'))
                    .then(|| FilePosition::new(file, Location { position, excerpt }))
            })
        })
    }

    fn kustomization(&self) -> FilePosition {
        let file = self.texts.first().map_or("", |(file, _)| file);
        FilePosition::start_of(file)
    }
}
