//! The files of a folder or of an archive, by their paths from its top. No link is followed.

use std::fs::{self, File, Metadata};
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::iter::successors;
use std::path::{Component, Path, PathBuf};

use machineguard_model::text::one_line;

use crate::archive::Archive;
use crate::layout::Gap;
use crate::{Error, logs};

pub const IS_A_LINK: &str = "it is a link, and links are not followed";

pub type Reader = Box<dyn BufRead + Send>;

pub enum Tree {
    Folder(PathBuf),
    Archive(Archive),
}

impl Tree {
    pub fn open(path: &Path, namespaces: &[String]) -> Result<Self, Error> {
        if fs::metadata(path)?.is_dir() {
            return Ok(Self::Folder(path.to_owned()));
        }
        Archive::read(File::open(path)?, namespaces).map(Self::Archive)
    }

    /// Why any file may be missing.
    pub fn damage(&self) -> Option<Gap> {
        match self {
            Self::Folder(_) => None,
            Self::Archive(archive) => archive.damage.clone(),
        }
    }

    /// Whether anything is there, readable or not.
    pub fn has(&self, path: &str) -> bool {
        match self {
            Self::Folder(top) => {
                !inspect(top, path).is_err_and(|error| error.kind() == ErrorKind::NotFound)
            }
            Self::Archive(archive) => archive.has(path),
        }
    }

    pub fn is_folder(&self, path: &str) -> bool {
        match self {
            Self::Folder(top) => path.is_empty() || inspect(top, path).is_ok_and(|it| it.is_dir()),
            Self::Archive(archive) => archive.is_folder(path),
        }
    }

    /// The names in a folder, sorted. Hidden ones, such as the `._` files of macOS, are left out.
    pub fn children(&self, folder: &str) -> io::Result<Vec<String>> {
        let mut names = match self {
            Self::Folder(top) => {
                inspect(top, folder)?;
                let entries = fs::read_dir(top.join(folder))?;
                let names = entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into()));
                names.collect::<io::Result<Vec<String>>>()?
            }
            Self::Archive(archive) => archive.children(folder),
        };
        names.retain(|name| !name.starts_with('.') && name != "__MACOSX");
        names.sort();
        names.dedup();
        Ok(names)
    }

    pub fn read(&self, path: &str) -> io::Result<Reader> {
        Ok(match self {
            Self::Folder(top) => Box::new(BufReader::new(open_file(top, path)?)),
            Self::Archive(archive) => Box::new(BufReader::new(archive.open(path)?)),
        })
    }

    pub fn log(&self, path: &str) -> Result<Vec<u8>, Gap> {
        let log = match self {
            Self::Folder(top) => open_file(top, path).and_then(logs::tail_of_file),
            Self::Archive(_) => self.read(path).and_then(logs::tail),
        };
        log.map_err(|error| unreadable(path, error))
    }
}

/// Opening a FIFO or a device could wait for ever.
fn open_file(top: &Path, path: &str) -> io::Result<File> {
    if !inspect(top, path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    File::open(top.join(path))
}

/// Fails at the first link on the way. Names from objects are part of `path`.
fn inspect(top: &Path, path: &str) -> io::Result<Metadata> {
    let (mut reached, mut metadata) = (top.to_owned(), fs::metadata(top)?);
    for component in Path::new(path).components() {
        if !metadata.is_dir() || !matches!(component, Component::Normal(_)) {
            return Err(ErrorKind::NotFound.into());
        }
        reached.push(component);
        metadata = fs::symlink_metadata(&reached)?;
        if metadata.is_symlink() {
            return Err(io::Error::other(IS_A_LINK));
        }
    }
    Ok(metadata)
}

pub fn join(folder: &str, path: &str) -> String {
    if folder.is_empty() { path.to_owned() } else { format!("{folder}/{path}") }
}

/// `folder`, then each folder above it up to the top, which is the empty path.
pub fn ancestors(folder: &str) -> impl Iterator<Item = &str> {
    successors(Some(folder), |folder| {
        (!folder.is_empty()).then(|| folder.rsplit_once('/').map_or("", |(parent, _)| parent))
    })
}

pub fn unreadable(path: &str, why: impl std::fmt::Display) -> Gap {
    one_line(&format!("the gathering's {path} cannot be read: {why}")).into_owned()
}
