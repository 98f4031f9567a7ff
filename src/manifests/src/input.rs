//! One file of the input, and what it holds.

use std::borrow::Cow;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use machineguard_model::Kind;
use machineguard_model::documents::limits::MAX_BYTES;
use machineguard_model::documents::{self, Document, Problem, read_bounded};

use super::entry::{self, Content, Entry, TEMPLATED};
use super::kinds::{Class, makes_a_secret, may_concern_machines};
use super::outline::{self, Block};
use super::{ReadError, helm, walk};

/// What a report says in place of a file's name.
pub const STDIN_NAME: &str = "<stdin>";
pub const CLUSTER_NAME: &str = "<cluster>";
pub const CLOUD_NAME: &str = "<cloud>";

pub const STDIN: &str = "-";

pub fn is_on_disk(name: &str) -> bool {
    ![STDIN_NAME, CLUSTER_NAME, CLOUD_NAME].contains(&name)
}

/// A file that has been found, and may be read more than once.
pub struct Input {
    /// As the user would type it.
    pub name: String,
    /// Canonical, if it is on disk.
    pub path: PathBuf,
    /// Where it was found, which differs from `path` for a link.
    pub place: PathBuf,
    /// On the command line, and so surely meant as a manifest.
    pub is_named: bool,
    bytes: io::Result<Bytes>,
}

enum Bytes {
    OnDisk,
    /// A pipe gives its bytes only once.
    Buffered(Vec<u8>),
}

/// What was read from an [`Input`].
pub struct Text {
    pub text: String,
    /// Why `text` is only an approximation.
    undecodable: Option<documents::Error>,
}

impl Text {
    pub fn documents(&self) -> Result<Vec<Document>, documents::Error> {
        self.undecodable.clone().map_or_else(|| documents::parse(&self.text), Err)
    }
}

impl Input {
    pub fn named(path: &Path) -> Self {
        let (name, bytes) = if path == Path::new(STDIN) {
            (Path::new(STDIN_NAME), read_bounded(io::stdin(), MAX_BYTES).map(Bytes::Buffered))
        } else if path.is_file() {
            (path, Ok(Bytes::OnDisk))
        } else {
            (path, read_file(path).map(Bytes::Buffered))
        };
        Self { is_named: true, bytes, ..Self::found(name, Ok(())) }
    }

    pub fn found(path: &Path, listed: io::Result<()>) -> Self {
        let canonical = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        Self {
            name: path.display().to_string(),
            place: canonical.clone(),
            path: canonical,
            is_named: false,
            bytes: listed.map(|()| Bytes::OnDisk),
        }
    }

    #[must_use]
    pub fn at(self, place: PathBuf) -> Self {
        Self { place, ..self }
    }

    pub fn is_pipe(&self) -> bool {
        matches!(self.bytes, Ok(Bytes::Buffered(_)))
    }

    pub fn read(&self) -> Result<Text, ReadError> {
        let unreadable = |error: &io::Error| self.error(None, format!("cannot be read: {error}"));
        let bytes = match self.bytes.as_ref().map_err(unreadable)? {
            Bytes::OnDisk => Cow::Owned(read_file(&self.path).map_err(|it| unreadable(&it))?),
            Bytes::Buffered(bytes) => Cow::Borrowed(bytes.as_slice()),
        };
        Ok(match documents::decode_text(&bytes) {
            Ok(text) => Text { text, undecodable: None },
            // Enough is left of any encoding to tell whether the file holds machines.
            Err(error) => {
                let ascii =
                    bytes.iter().filter(|it| (1..128).contains(*it)).map(|it| char::from(*it));
                Text { text: ascii.collect(), undecodable: Some(error) }
            }
        })
    }

    /// The entries of a file that is not worth parsing, if it is one.
    pub fn unrelated(&self, Text { text, undecodable }: &Text) -> Option<Vec<Entry>> {
        let is_cut_short = undecodable.as_ref().is_some_and(|it| it.problem == Problem::TooLarge);
        if self.is_named || is_cut_short || may_concern_machines(text) {
            return None;
        }
        let is_read = |kind: &str| makes_a_secret(kind) || kind == Kind::Namespace.as_str();
        Some(others(text)).filter(|all| !all.iter().any(|it| is_read(&it.id.kind)))
    }

    pub fn entries(&self, read @ Text { text, .. }: &Text) -> Result<Vec<Entry>, ReadError> {
        if let Some(reason) = self.template_reason(text) {
            return Ok(not_checked(&outline::machines(text), reason));
        }
        let documents = match read.documents() {
            Ok(documents) => documents,
            Err(error) => return self.unparsed(text, error),
        };
        let mut entries = Vec::new();
        for document in documents {
            if document.value.is_object() || document.value.is_array() {
                entry::of_document(document, &mut entries);
            } else if self.is_named {
                // Any prose, such as a piped command's error message, is valid YAML.
                let content =
                    Content::Invalid("this is plain text, not a Kubernetes object".into());
                entries.push(Entry {
                    id: Default::default(),
                    location: document.locate(""),
                    content,
                });
            }
        }
        Ok(entries)
    }

    /// If its name or its place says that the file is rendered before it is applied.
    fn template_reason(&self, text: &str) -> Option<&'static str> {
        if text.contains("{{") && helm::is_template(&self.path) {
            return Some(helm::UNRENDERED);
        }
        let has_actions = || ["{{", "{%", "${", "<%"].iter().any(|open| text.contains(open));
        (walk::is_template(&self.path) && has_actions()).then_some(TEMPLATED)
    }

    /// A file that does not parse is an error only if it matters.
    fn unparsed(&self, text: &str, error: documents::Error) -> Result<Vec<Entry>, ReadError> {
        let machines = outline::machines(text);
        let is_applied_as_it_is = |block: &Block<'_>| {
            block.is_top_level
                && block.type_meta().linked_kind().is_none()
                && !matches!(block.type_meta().classify_object(), Class::OtherMachines)
        };
        let is_template =
            matches!(error.problem, Problem::TemplatePlaceholder | Problem::VariablePlaceholder);
        if self.is_pipe()
            || (self.is_named && !is_template)
            || machines.iter().any(is_applied_as_it_is)
        {
            Err(self.error(error.position, error.problem))
        } else if machines.is_empty() && error.problem == Problem::TooLarge {
            // What lies past the limit is not known.
            let content = Content::NotChecked(error.problem.to_string());
            let mut entry = Entry::outlined(&Block::default(), None, content);
            "File".clone_into(&mut entry.id.kind);
            Ok(vec![entry])
        } else if machines.is_empty() {
            Ok(others(text))
        } else if is_template {
            Ok(not_checked(&machines, TEMPLATED))
        } else {
            Err(self.error(error.position, error.problem))
        }
    }

    fn error(&self, position: Option<documents::Position>, message: impl ToString) -> ReadError {
        ReadError::new(&self.name, position, message)
    }
}

fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    read_bounded(fs::File::open(path)?, MAX_BYTES)
}

fn others(text: &str) -> Vec<Entry> {
    let other =
        |it: Block<'_>| Entry::outlined(&it, None, Content::Other(it.type_meta().qualified()));
    outline::documents(text).map(other).collect()
}

fn not_checked(blocks: &[Block<'_>], reason: &str) -> Vec<Entry> {
    let entry = |block| Entry::outlined(block, None, Content::NotChecked(reason.to_owned()));
    blocks.iter().map(entry).collect()
}
