//! Everything under the paths of a command, as it would be applied.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{env, thread};

use futures::{StreamExt, stream};
use machineguard_model::{Family, Kind, documents};
use rayon::prelude::*;

use super::entry::{self, Content, Entry};
use super::input::{Input, STDIN_NAME};
use super::kinds::{may_hold_links, mentions, texts_after};
use super::kustomize::{self, Failure, Overlay, Role, Sources};
use super::origin::{FilePosition, Origin, Rendered};
use super::walk::{self, Filter};
use super::{Manifest, Manifests, NotChecked, ObjectId, ReadError};

/// Of text, which is some fifty times larger once it is parsed. A batch of this size still has
/// work for many cores, and a larger one no longer stays in their caches.
const BYTES_AT_A_TIME: usize = 64 << 10;
const LARGE_FILE_BYTES: u64 = 1 << 20;

const NOT_IN_KUSTOMIZATION: &str = "no kustomization that is applied includes it";
const PATCH_LIKE: &str = "it is only a part of an object, and no kustomization names it as a patch";

#[derive(Clone, Default)]
pub struct Options {
    pub filter: Filter,
    pub remote_bases: bool,
    /// What the report calls standard input.
    pub stdin_name: Option<String>,
}

/// Holds little more than names, so that it can be read more than once whatever its size.
pub struct Repository {
    parts: Vec<Part>,
    /// How many files there are beside those of `parts`, and their documents by kind.
    rest: Manifests,
    /// What the user would type for each file that was found.
    names: HashMap<PathBuf, String>,
}

/// What is applied as a whole.
enum Part {
    File { input: Input, nearest_kustomization: Option<Nearness>, may_hold: MayHold, bytes: usize },
    Overlay(Overlay, Result<String, Failure>),
}

/// What the words of a text suggest, so that few texts are parsed twice.
#[derive(Clone, Copy, Default)]
struct MayHold {
    neighbours: bool,
    links: bool,
    namespaces: bool,
}

impl MayHold {
    fn of(text: &str) -> Self {
        let namespaces = mentions(text, Kind::Namespace.as_str());
        Self { neighbours: may_hold_neighbours(text), links: may_hold_links(text), namespaces }
    }
}

impl Part {
    /// A file that is not worth parsing is only counted, in `rest`.
    fn of_file(
        input: Input,
        kustomized: &HashMap<PathBuf, Nearness>,
        rest: &mut Manifests,
    ) -> Option<Self> {
        // Or memory would grow with the number of cores.
        static ONE_LARGE_FILE: Mutex<()> = Mutex::new(());
        let is_large = input.path.metadata().is_ok_and(|it| it.len() > LARGE_FILE_BYTES);
        let _turn = is_large.then(|| ONE_LARGE_FILE.lock());
        let read = input.read().ok();
        if let Some(entries) = read.as_ref().and_then(|read| input.unrelated(read)) {
            entries.into_iter().for_each(|entry| rest.skip(entry));
            return None;
        }
        let mut folders = input.path.ancestors().skip(1).map(|folder| kustomized.get(folder));
        let nearness = (folders.next().flatten().copied())
            .or_else(|| folders.any(|it| it.is_some()).then_some(Nearness::Loose));
        let text = read.as_ref().map_or("", |read| &read.text);
        Some(Self::File {
            nearest_kustomization: nearness.filter(|_| !input.is_named),
            may_hold: MayHold::of(text),
            bytes: text.len(),
            input,
        })
    }

    fn bytes(&self) -> usize {
        match self {
            Self::File { bytes, .. } => *bytes,
            Self::Overlay(_, rendered) => rendered.as_ref().map_or(0, String::len),
        }
    }

    fn may_hold(&self) -> MayHold {
        match self {
            Self::File { may_hold, .. } => *may_hold,
            Self::Overlay(_, rendered) => rendered.as_deref().map(MayHold::of).unwrap_or_default(),
        }
    }
}

#[derive(Clone, Copy)]
enum Nearness {
    /// In the folder of a kustomization that does not name it.
    Beside,
    /// In a folder below one, or beside one that is a template.
    Loose,
}

impl Repository {
    pub async fn open(paths: &[PathBuf], options: &Options) -> Self {
        let inputs = walk::find(paths, &options.filter);
        let overlays = kustomize::overlays(&inputs, options.remote_bases);
        let names = inputs.iter().map(|it| (it.path.clone(), it.name.clone())).collect();

        let in_overlay: HashSet<_> = overlays.iter().flat_map(|it| &it.machine_files).collect();
        let kustomized = HashMap::from_iter(inputs.iter().filter_map(|Input { path, .. }| {
            let nearness = match kustomize::is_template(path) {
                true => Nearness::Loose,
                false => kustomize::is_named(path).then_some(Nearness::Beside)?,
            };
            Some((path.parent()?.to_owned(), nearness))
        }));
        let files = inputs.len();
        let own = inputs.into_par_iter().filter_map(|mut input| {
            if let Some(name) = options.stdin_name.as_ref().filter(|_| input.name == STDIN_NAME) {
                input.name.clone_from(name);
            }
            let is_kustomization = kustomize::is_named(&input.path) && input.path.is_file();
            (!is_kustomization && !in_overlay.contains(&input.path)).then_some(input)
        });
        let sorted = own.fold(Default::default, |(mut parts, mut rest): (Vec<_>, _), input| {
            parts.extend(Part::of_file(input, &kustomized, &mut rest));
            (parts, rest)
        });
        let (parts, rests): (Vec<_>, Vec<_>) = sorted.unzip();
        let mut parts = Vec::from_iter(parts.into_iter().flatten());
        let rest = Manifests { files: files - parts.len(), ..Manifests::default() };
        let rest = rests.into_iter().fold(rest, Manifests::joined);

        let renders = overlays.into_iter().map(|mut overlay| async {
            let rendered = match overlay.failure.take() {
                None => {
                    kustomize::render(&overlay.file.with_file_name(""), options.remote_bases).await
                }
                Some(failure) => Err(failure),
            };
            Part::Overlay(overlay, rendered)
        });
        let cores = thread::available_parallelism().map_or(1, usize::from);
        parts.extend(stream::iter(renders).buffered(cores).collect::<Vec<_>>().await);
        Self { parts, rest, names }
    }

    /// In batches that fit in memory, each of which is parsed on all cores.
    pub fn read(&self) -> impl Iterator<Item = Manifests> {
        let (files, skipped) = (self.rest.files, self.rest.skipped.clone());
        let mut bytes = 0;
        let batches = self.parts.split_inclusive(move |part| {
            let is_full = bytes + part.bytes() >= BYTES_AT_A_TIME;
            bytes = if is_full { 0 } else { bytes + part.bytes() };
            is_full
        });
        let batches = batches.map(|parts| {
            let read = parts.par_iter().fold(Manifests::default, |mut manifests, part| {
                self.add(part, &mut manifests);
                manifests
            });
            read.reduce(Manifests::default, Manifests::joined)
        });
        batches.chain([Manifests { files, skipped, ..Manifests::default() }])
    }

    /// The kustomizations that an overlay builds on.
    pub fn bases(&self) -> impl Iterator<Item = &PathBuf> {
        self.parts.iter().flat_map(|part| match part {
            Part::Overlay(overlay, _) => overlay.kustomizations.get(1..).unwrap_or_default(),
            Part::File { .. } => &[],
        })
    }

    /// A pass of its own, over what may hold the Machines and the user data that rules look at.
    pub fn neighbours(&self) -> impl Iterator<Item = Manifests> {
        self.pass(|text| text.neighbours, |manifest| manifest.kind == Kind::Machine)
    }

    /// Another, over the objects of Cluster API and HyperShift.
    pub fn linked(&self) -> impl Iterator<Item = Manifests> {
        let has_links = self.parts.iter().any(|part| part.may_hold().links);
        self.pass(
            move |text| text.links || (has_links && text.namespaces),
            |manifest| manifest.kind.family() != Family::MachineApi,
        )
    }

    /// Each with those of its files that hold machines.
    pub fn overlays(&self) -> impl Iterator<Item = (&PathBuf, &HashSet<PathBuf>)> {
        self.parts.iter().filter_map(|part| match part {
            Part::Overlay(overlay, _) => Some((&overlay.file, &overlay.machine_files)),
            Part::File { .. } => None,
        })
    }

    fn pass(
        &self,
        is_read: impl Fn(MayHold) -> bool,
        is_kept: fn(&Manifest) -> bool,
    ) -> impl Iterator<Item = Manifests> {
        self.parts.iter().filter(move |part| is_read(part.may_hold())).map(move |part| {
            let mut manifests = Manifests::default();
            self.add(part, &mut manifests);
            manifests.found.retain(is_kept);
            manifests
        })
    }

    fn add(&self, part: &Part, manifests: &mut Manifests) {
        match part {
            Part::File { input, nearest_kustomization, .. } => {
                manifests.add_file(input, |entry| match nearest_kustomization {
                    Some(Nearness::Beside) => entry.leave_unchecked(NOT_IN_KUSTOMIZATION),
                    Some(Nearness::Loose) if entry.is_partial() => {
                        entry.leave_unchecked(PATCH_LIKE)
                    }
                    _ => {}
                });
            }
            Part::Overlay(overlay, rendered) => {
                let file = &overlay.file;
                let origin =
                    Origin { path: file.clone(), name: self.name_of(file), rendered: None };
                match rendered {
                    Ok(text) => self.add_rendered(overlay, &origin, text, manifests),
                    Err(Failure::Broken(message)) => {
                        manifests.refuse(&origin, ReadError::new(&origin.name, None, message));
                    }
                    Err(Failure::NotRendered(reason)) => {
                        self.add_unrendered(overlay, &origin, reason, manifests);
                    }
                }
            }
        }
    }

    fn add_rendered(&self, overlay: &Overlay, origin: &Origin, text: &str, to: &mut Manifests) {
        let documents = match documents::parse(text) {
            Ok(documents) => documents,
            Err(error) => {
                let message = format!("its output cannot be read: {}", error.problem);
                return to.refuse(origin, ReadError::new(&origin.name, None, message));
            }
        };
        let mut entries = Vec::new();
        documents.into_iter().for_each(|document| entry::of_document(document, &mut entries));
        let mut sources = self.sources_of(overlay);
        for mut entry in entries {
            match entry.content {
                // Its file has been counted.
                Content::Other(_) => {
                    to.note_secret(&entry.id);
                    continue;
                }
                Content::Linked { kind: kind @ Kind::Namespace, document } => {
                    let origin = origin.clone();
                    to.linked.push(Manifest { kind, document, is_merged: false, origin });
                    continue;
                }
                Content::UserData(secret) => {
                    to.note_secret(&entry.id);
                    to.user_data.push((origin.path.clone(), entry.id, secret));
                    continue;
                }
                // Flux and Argo CD's plug-ins substitute variables after kustomize.
                Content::Unfilled(_) => entry.leave_unchecked(entry::TEMPLATED),
                _ => {}
            }
            let rendered = Some(Rendered::Kustomize(Arc::new(sources.of(&entry.id))));
            to.add(entry, Origin { rendered, ..origin.clone() });
        }
    }

    fn sources_of(&self, overlay: &Overlay) -> Sources {
        let patches = overlay.files.iter().filter(|(_, role)| *role != Role::Resource);
        let patches =
            patches.map(|(file, _)| file).filter(|it| !overlay.machine_files.contains(*it));
        let texts = overlay.kustomizations.iter().chain(patches).filter_map(|file| {
            let text = self.input(file).read().ok()?.text;
            // The others cannot have changed a machine, and some of them are secrets.
            let is_patch = kustomize::is_named(file) || text.contains("/spec/");
            is_patch.then(|| (self.name_of(file), text))
        });
        let mut sources = Sources::new(texts.collect());
        for (file, role) in overlay.files.iter().filter(|it| overlay.machine_files.contains(&it.0))
        {
            let input = self.input(file);
            for entry in input.read().and_then(|read| input.entries(&read)).unwrap_or_default() {
                sources.add(&input.name, entry, *role != Role::Resource);
            }
        }
        sources
    }

    /// Lists the objects of its files, and the kustomization itself if it may have more.
    fn add_unrendered(&self, overlay: &Overlay, origin: &Origin, reason: &str, to: &mut Manifests) {
        let mut files = HashSet::new();
        for (file, _) in overlay.files.iter().filter(|it| overlay.machine_files.contains(&it.0)) {
            if files.insert(file) {
                let mut listed = Manifests::default();
                listed
                    .add_file(&self.input(file), |entry: &mut Entry| entry.leave_unchecked(reason));
                to.not_checked.append(&mut listed.not_checked);
                to.errors.append(&mut listed.errors);
            }
        }
        to.incomplete.insert(origin.path.clone());
        if files.is_empty() || overlay.hides_objects {
            let folder = Path::new(&origin.name).parent().unwrap_or(Path::new(""));
            let name = folder.display().to_string();
            to.not_checked.push(NotChecked {
                object: ObjectId { kind: "Kustomization".to_owned(), name, ..ObjectId::default() },
                position: FilePosition::start_of(&origin.name),
                origin: origin.path.clone(),
                reason: reason.to_owned(),
            });
        }
    }

    fn input(&self, file: &Path) -> Input {
        let mut input = Input::found(file, Ok(()));
        input.name = self.name_of(file);
        input
    }

    fn name_of(&self, file: &Path) -> String {
        self.names.get(file).cloned().unwrap_or_else(|| {
            let here = env::current_dir().unwrap_or_default();
            file.strip_prefix(here).unwrap_or(file).display().to_string()
        })
    }
}

/// Spares a file of MachineSets from being parsed twice.
fn may_hold_neighbours(text: &str) -> bool {
    let mut after_the_kind = texts_after(text, Kind::Machine.as_str());
    after_the_kind.any(|rest| rest.starts_with("List") || !rest.starts_with(char::is_alphabetic))
        || texts_after(text, "userData").any(|rest| !rest.starts_with(entry::SECRET))
}
