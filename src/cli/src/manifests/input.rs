//! Finds the files that the command line names, and reads them.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use machineguard_model::documents::limits::MAX_BYTES;
use machineguard_model::documents::{self, Document, read_bounded};
use walkdir::{DirEntry, WalkDir};

/// What a report says in place of a file's name.
const STDIN_NAME: &str = "<stdin>";
pub const CLUSTER_NAME: &str = "<cluster>";
pub const CLOUD_NAME: &str = "<cloud>";

const STDIN: &str = "-";
const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

pub struct File {
    /// As the user would type it.
    pub name: String,
    pub documents: Result<Vec<Document>, Error>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot be read: {0}")]
    Io(#[from] io::Error),
    #[error(transparent)]
    Content(#[from] documents::Error),
}

pub fn is_on_disk(name: &str) -> bool {
    ![STDIN_NAME, CLUSTER_NAME, CLOUD_NAME].contains(&name)
}

/// A file that has been found, and may be read more than once.
pub struct Input {
    name: String,
    content: io::Result<Content>,
}

enum Content {
    At(PathBuf),
    /// A pipe gives its bytes only once.
    Buffered(Vec<u8>),
}

impl Input {
    pub fn read(self) -> File {
        let documents = self
            .content
            .map_err(Error::from)
            .and_then(|content| Ok(documents::parse(&documents::decode_text(&content.bytes()?)?)?));
        File { name: self.name, documents }
    }

    /// The file, if it is readable and `is_wanted` says so of its text.
    pub fn read_if(&self, is_wanted: fn(&str) -> bool) -> Option<File> {
        let bytes = self.content.as_ref().ok()?.bytes().ok()?;
        let text = documents::decode_text(&bytes).ok().filter(|text| is_wanted(text))?;
        Some(File { name: self.name.clone(), documents: Ok(documents::parse(&text).ok()?) })
    }
}

impl Content {
    fn of(path: PathBuf) -> io::Result<Self> {
        if path == Path::new(STDIN) {
            read_bounded(io::stdin(), MAX_BYTES).map(Self::Buffered)
        } else if path.is_file() {
            Ok(Self::At(path))
        } else {
            read_bounded(fs::File::open(path)?, MAX_BYTES).map(Self::Buffered)
        }
    }

    fn bytes(&self) -> io::Result<Cow<'_, [u8]>> {
        match self {
            Self::At(path) => read_bounded(fs::File::open(path)?, MAX_BYTES).map(Cow::Owned),
            Self::Buffered(bytes) => Ok(Cow::Borrowed(bytes)),
        }
    }
}

/// Each file once, however many of the paths lead to it.
pub fn find(paths: &[PathBuf]) -> impl Iterator<Item = Input> {
    let mut seen = HashSet::new();
    paths
        .iter()
        .flat_map(|path| files_at(path))
        .filter(move |(path, _)| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())))
        .map(|(path, listed)| {
            let name = if path == Path::new(STDIN) { Path::new(STDIN_NAME) } else { &path };
            Input {
                name: name.display().to_string(),
                content: listed.and_then(|()| Content::of(path)),
            }
        })
}

/// The path itself or a folder's manifests, in order of name, and whatever could not be listed.
fn files_at(path: &Path) -> Vec<(PathBuf, io::Result<()>)> {
    if path == Path::new(STDIN) || !path.is_dir() {
        return vec![(path.to_owned(), Ok(()))];
    }
    let is_hidden = |entry: &DirEntry| entry.file_name().as_encoded_bytes().starts_with(b".");
    WalkDir::new(path)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry))
        .filter_map(|entry| match entry {
            Ok(entry) => (entry.file_type().is_file() && is_manifest(entry.path()))
                .then(|| (entry.into_path(), Ok(()))),
            Err(error) => unlisted(error),
        })
        .collect()
}

/// A link that loops, or that dangles and is not named like a manifest, hides nothing.
fn unlisted(error: walkdir::Error) -> Option<(PathBuf, io::Result<()>)> {
    let path = error.path().map(Path::to_owned).unwrap_or_default();
    let error = error.into_io_error()?;
    (error.kind() != io::ErrorKind::NotFound || is_manifest(&path)).then_some((path, Err(error)))
}

fn is_manifest(path: &Path) -> bool {
    path.extension()
        .is_some_and(|found| EXTENSIONS.iter().any(|wanted| found.eq_ignore_ascii_case(wanted)))
}
