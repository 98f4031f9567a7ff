//! Reads a tar archive once, and keeps the files that matter in one temporary file. That file has
//! no name, so nothing is left behind, and no path in the archive is ever written to.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Component;
use std::sync::Arc;

use flate2::bufread::MultiGzDecoder;
use parking_lot::Mutex;

use crate::layout::Gap;
use crate::tree::IS_A_LINK;
use crate::{Error, INVENTORY_NAMES, insights, inspect, logs};

const MIB: u64 = 1 << 20;
const MAX_FILE_BYTES: u64 = 512 * MIB;
const MAX_KEPT_BYTES: u64 = 2048 * MIB;
const MAX_KEPT_FILES: usize = 200_000;
const MAX_PATH_BYTES: usize = 1024;
/// The tar library holds a long name or an extended header in memory, whatever its size.
const MAX_HEADER_BYTES: u64 = MIB;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

pub struct Archive {
    spool: Arc<Mutex<File>>,
    /// Each file's place in the spool, or why it is not there.
    files: BTreeMap<String, Result<Range<u64>, String>>,
    /// Why the archive could not be read to its end.
    pub damage: Option<Gap>,
}

/// Which side of the copy failed.
enum Failure {
    Archive(io::Error),
    Spool(io::Error),
}

impl Archive {
    pub fn read(file: File, namespaces: &[String]) -> Result<Self, Error> {
        let mut file = BufReader::new(file);
        let mut gzip = None;
        let stream: &mut dyn Read = if file.fill_buf()?.starts_with(&GZIP_MAGIC) {
            gzip.insert(MultiGzDecoder::new(file))
        } else {
            &mut file
        };
        let spool = Arc::new(Mutex::new(tempfile::tempfile().map_err(Error::Spool)?));
        let mut archive = Self { spool, files: BTreeMap::new(), damage: None };
        let left = Cell::new(MAX_HEADER_BYTES);
        let (mut tar, mut entries_read) = (tar::Archive::new(Limited { stream, left: &left }), 0);
        let kept = tar.entries()?.try_for_each(|entry| {
            let entry = entry.map_err(Failure::Archive)?;
            entries_read += 1;
            left.set(entry.size().saturating_add(MAX_HEADER_BYTES));
            archive.keep(entry, namespaces)
        });
        // Two empty blocks end an archive. The library stops after the first, or where the file does.
        let has_end = |()| tar.into_inner().read_exact(&mut [0]).map_err(Failure::Archive);
        let whole = kept.and_then(has_end);
        match whole.and_then(|()| gzip.map_or(Ok(()), verify_checksum).map_err(Failure::Archive)) {
            Ok(()) => {}
            Err(Failure::Spool(error)) => return Err(Error::Spool(error)),
            Err(Failure::Archive(_)) if entries_read == 0 => return Err(Error::NoArchive),
            Err(Failure::Archive(error)) => {
                // The library's words may quote the archive's bytes.
                let why = match error.kind() {
                    ErrorKind::QuotaExceeded => "has too many files",
                    _ => "is cut short or damaged",
                };
                archive.damage = Some(format!("the archive {why}, so files may be missing"));
            }
        }
        Ok(archive)
    }

    fn keep(&mut self, entry: tar::Entry<impl Read>, namespaces: &[String]) -> Result<(), Failure> {
        let kind = entry.header().entry_type();
        let Some(path) = plain_path(&entry).filter(|it| !kind.is_dir() && matters(it, namespaces))
        else {
            return Ok(());
        };
        if self.files.len() == MAX_KEPT_FILES {
            return Err(Failure::Archive(ErrorKind::QuotaExceeded.into()));
        }
        let kept = if kind.is_symlink() || kind.is_hard_link() {
            Err(IS_A_LINK.to_owned())
        } else if path.ends_with(".log") {
            let tail = logs::tail(BufReader::new(entry)).map_err(Failure::Archive)?;
            self.append(tail.as_slice(), tail.len() as u64)?
        } else {
            let size = entry.size();
            self.append(entry, size)?
        };
        self.files.insert(path, kept);
        Ok(())
    }

    fn append(&self, file: impl Read, size: u64) -> Result<Result<Range<u64>, String>, Failure> {
        let mut spool = self.spool.lock();
        let start = spool.stream_position().map_err(Failure::Spool)?;
        if size > MAX_FILE_BYTES || start + size > MAX_KEPT_BYTES {
            return Ok(Err("it is too large to keep from an archive; extract that first".into()));
        }
        let (mut file, mut end) = (BufReader::with_capacity(1 << 16, file), start);
        while let chunk @ [_, ..] = file.fill_buf().map_err(Failure::Archive)? {
            spool.write_all(chunk).map_err(Failure::Spool)?;
            let length = chunk.len();
            file.consume(length);
            end += length as u64;
        }
        if end - start < size {
            return Err(Failure::Archive(ErrorKind::UnexpectedEof.into()));
        }
        Ok(Ok(start..end))
    }

    pub fn has(&self, path: &str) -> bool {
        self.files.contains_key(path) || self.is_folder(path)
    }

    pub fn is_folder(&self, path: &str) -> bool {
        self.paths_in(path).next().is_some()
    }

    pub fn children(&self, folder: &str) -> Vec<String> {
        let names = self.paths_in(folder).filter_map(|path| path.split('/').next());
        let mut names = Vec::from_iter(names);
        names.dedup();
        names.into_iter().map(str::to_owned).collect()
    }

    fn paths_in(&self, folder: &str) -> impl Iterator<Item = &str> {
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        self.files.range(prefix.clone()..).map_while(move |(path, _)| path.strip_prefix(&prefix))
    }

    pub fn open(&self, path: &str) -> io::Result<impl Read + Send + use<>> {
        let place = self.files.get(path).ok_or(ErrorKind::NotFound)?;
        let Range { start, end } = place.clone().map_err(io::Error::other)?;
        Ok(Spooled { spool: Arc::clone(&self.spool), position: start }.take(end - start))
    }
}

/// gzip's checksum comes after the archive's end.
fn verify_checksum(mut gzip: MultiGzDecoder<impl BufRead>) -> io::Result<()> {
    match io::copy(&mut gzip, &mut io::sink()) {
        Err(error) if gzip.header().is_some() => Err(error),
        // What follows the checksum is no header if tar has padded its output with zeros.
        _ => Ok(()),
    }
}

/// Like `Take`, but with a limit that can be raised while the tar library owns the reader.
struct Limited<'a> {
    stream: &'a mut dyn Read,
    left: &'a Cell<u64>,
}

impl Read for Limited<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut stream = (&mut *self.stream).take(self.left.get());
        let length = stream.read(buffer)?;
        self.left.set(stream.limit());
        Ok(length)
    }
}

struct Spooled {
    spool: Arc<Mutex<File>>,
    position: u64,
}

impl Read for Spooled {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut spool = self.spool.lock();
        spool.seek(SeekFrom::Start(self.position))?;
        let length = spool.read(buffer)?;
        self.position += length as u64;
        Ok(length)
    }
}

/// Without a leading `/`, `./` or `../`, as tar would extract it.
fn plain_path(entry: &tar::Entry<impl Read>) -> Option<String> {
    let path = entry.path().ok().filter(|path| path.as_os_str().len() <= MAX_PATH_BYTES)?;
    let names = path.components().filter(|it| matches!(it, Component::Normal(_)));
    Some(names.map(|it| it.as_os_str().to_str()).collect::<Option<Vec<_>>>()?.join("/"))
}

/// The gathering may begin at any depth, so each ending of the path is tried.
fn matters(path: &str, namespaces: &[String]) -> bool {
    let names = Vec::from_iter(path.split('/'));
    (0..names.len()).filter_map(|depth| names.get(depth..)).any(|ending| {
        matches!(ending, [name] if INVENTORY_NAMES.contains(name))
            || inspect::matters(ending, namespaces)
            || insights::matters(ending, namespaces)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A large file that does not matter, one with a name of that length, and one that matters.
    fn with_name_of(length: u64) -> Archive {
        let mut tar = tar::Builder::new(tempfile::tempfile().unwrap());
        let long = "n".repeat(length.try_into().unwrap());
        for (name, size) in [("large", 3 * MIB), (&long, 1), (INVENTORY_NAMES[0], 1)] {
            let mut header = tar::Header::new_gnu();
            header.set_size(size);
            tar.append_data(&mut header, name, io::repeat(b' ').take(size)).unwrap();
        }
        let mut file = tar.into_inner().unwrap();
        file.rewind().unwrap();
        Archive::read(file, &[]).unwrap()
    }

    #[test]
    fn a_changed_byte_is_damage_and_padding_is_not() {
        let gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
        let (mut tar, mut header) = (tar::Builder::new(gzip), tar::Header::new_gnu());
        header.set_size(1);
        tar.append_data(&mut header, INVENTORY_NAMES[0], &b"~"[..]).unwrap();
        let intact = tar.into_inner().unwrap().finish().unwrap();
        let is_damaged = |bytes: &[u8]| {
            let mut file = tempfile::tempfile().unwrap();
            file.write_all(bytes).and_then(|()| file.rewind()).unwrap();
            Archive::read(file, &[]).unwrap().damage.is_some()
        };
        assert!(!is_damaged(&intact) && !is_damaged(&[&intact[..], &[0; 512]].concat()));

        let mut changed = intact.clone();
        *changed.iter_mut().find(|byte| **byte == b'~').unwrap() = b'!';
        assert!(is_damaged(&changed) && is_damaged(&intact[..intact.len() - 1]));
    }

    #[test]
    fn a_header_past_the_limit_is_damage() {
        let within = with_name_of(MAX_HEADER_BYTES / 2);
        assert_eq!((within.has(INVENTORY_NAMES[0]), within.damage), (true, None));

        let past = with_name_of(MAX_HEADER_BYTES + 1);
        assert!(past.damage.unwrap().contains("cut short or damaged"));
    }
}
