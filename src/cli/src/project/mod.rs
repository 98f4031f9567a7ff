//! The manifests of a command, each with what its `machineguard.toml` says to judge it against.

mod config;
mod links;
mod referents;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use machineguard_model::metadata::Reference;
use machineguard_model::names::DEFAULT_NAMESPACE;
use machineguard_model::{ClusterInfo, Family, Kind, Object, ObjectName, Source};
use serde_json::Value;

use self::config::Config;
pub use self::links::FileLinks;
use self::referents::FileReferents;
use crate::engines::{ConfiguredEngine, Engines};
use crate::fleet::{Clusters, FleetArgs};
use crate::manifests::{FilePosition, Filter, Manifest, Options, Repository};
use crate::setup::Sources;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Manifests")]
pub struct ProjectArgs {
    /// Leave out the files that match this pattern, written as in .gitignore; may be repeated
    #[arg(long, value_name = "PATTERN", requires = "paths")]
    exclude: Vec<String>,

    /// Let kustomize fetch remote bases
    #[arg(long, requires = "paths", conflicts_with = "offline")]
    remote_bases: bool,

    /// Read these settings [default: the nearest machineguard.toml above the paths]
    #[arg(long, value_name = "FILE", requires = "paths")]
    config: Option<PathBuf>,

    /// The file name that the report gives to standard input
    #[arg(long, value_name = "FILE", requires = "paths")]
    stdin_name: Option<String>,
}

pub struct Project {
    pub repository: Repository,
    pub options: Options,
    pub sections: Sections,
    pub clusters: Clusters,
}

/// The engines of each `[[cluster]]` of the configuration, and last those for all other paths.
pub struct Sections {
    pub engines: Vec<Engines>,
    /// For each section.
    links: Vec<FileLinks>,
    /// Of the objects of Cluster API and HyperShift that name none: where kubectl would put them.
    pub tenant_namespace: String,
    config: Config,
}

/// A manifest as its cluster would read it.
pub struct Decoded {
    pub object: Object,
    /// Its section, and its engine's position there.
    pub engine: (usize, usize),
}

impl Project {
    pub async fn open(
        paths: &[PathBuf],
        args: &ProjectArgs,
        flags: &Sources,
        fleet: &FleetArgs,
    ) -> anyhow::Result<Self> {
        let config = Config::find(args.config.as_deref(), paths)?;
        let options = Options {
            filter: filter(paths, args, &config)?,
            remote_bases: args.remote_bases,
            stdin_name: args.stdin_name.clone(),
        };
        let repository = Repository::open(paths, &options).await;
        let referents = FileReferents::read(&repository, &config, Path::to_owned);
        let mut sources = sources_by_section(flags, &config);
        let inventories = sources.iter().flat_map(|it| it.inventories.clone()).collect();
        let all = Sources { inventories, ..flags.clone() };
        let clusters = fleet.clusters_for_files(&all).await?;
        // Where some paths have an inventory, the rest are not for whichever cloud is at hand.
        let is_recorded = clusters.count() == 0 && !all.inventories.is_empty();
        sources.iter_mut().for_each(|sources| sources.offline |= is_recorded);
        let client = clusters.only().map(|cluster| &cluster.client);
        let flagged = Some(flags.live.cluster.namespace()).filter(|it| *it != DEFAULT_NAMESPACE);
        let tenant_namespace =
            flagged.or(client.map(kube::Client::default_namespace)).unwrap_or("default").to_owned();
        let (mut engines, mut links) = (Vec::new(), Vec::new());
        for (sources, referents) in sources.iter().zip(referents) {
            let applied = referents.applied_to(clusters.only(), &tenant_namespace).await;
            engines.push(Engines::new(sources, &clusters)?.with_referents(&applied.unambiguous()));
            links.push(applied);
        }
        let sections = Sections { engines, links, tenant_namespace, config };
        Ok(Self { repository, options, sections, clusters })
    }

    /// For each section, of another revision. `place_of` leads from its paths to the working tree.
    pub async fn links_of(
        &self,
        repository: &Repository,
        place_of: impl Fn(&Path) -> PathBuf,
    ) -> Vec<FileLinks> {
        let cluster = self.clusters.only();
        let mut all = Vec::new();
        for referents in FileReferents::read(repository, &self.sections.config, place_of) {
            all.push(referents.applied_to(cluster, &self.sections.tenant_namespace).await);
        }
        all
    }

    /// Tells each engine of its cluster's Machines among the files, and of their user data.
    #[must_use]
    pub fn with_neighbours(mut self, namespace: &str) -> Self {
        let count = self.sections.engines.len();
        let (mut machines, mut secrets) = (vec![Vec::new(); count], vec![BTreeMap::new(); count]);
        for batch in self.repository.neighbours() {
            for manifest in batch.found {
                let Decoded { object, engine: (section, _) } = self.sections.decode(&manifest);
                let own = machines.get_mut(section).zip(self.sections.engines.get(section));
                own.into_iter().for_each(|(all, engines)| all.push(engines.record(&object)));
            }
            for (path, id, secret) in batch.user_data {
                let Some(all) = secrets.get_mut(self.sections.section_of(&path)) else { continue };
                // A Secret names no cluster, so namesakes that differ may be those of several.
                let known = all.entry(id.secret_ref(namespace)).or_insert(Some(secret.clone()));
                known.take_if(|known| *known != secret);
            }
        }
        let engines = self.sections.engines.into_iter().zip(machines).zip(secrets);
        let engines = engines.map(|((engines, machines), secrets)| {
            let secrets = secrets.into_iter().filter_map(|(name, it)| Some((name, Arc::new(it?))));
            engines.with_neighbours(machines, &secrets.collect())
        });
        self.sections.engines = engines.collect();
        self
    }
}

impl Sections {
    #[expect(clippy::indexing_slicing, reason = "`decode` gives only the positions of engines")]
    pub fn engine(&self, (section, position): (usize, usize)) -> &ConfiguredEngine {
        &self.engines[section].all()[position]
    }

    /// Those that have a cluster, each with what [`Self::engine`] takes.
    pub fn live(&self) -> impl Iterator<Item = ((usize, usize), &ConfiguredEngine)> {
        self.all().filter(|(_, configured)| configured.client.is_some())
    }

    pub fn all(&self) -> impl Iterator<Item = ((usize, usize), &ConfiguredEngine)> {
        self.engines.iter().enumerate().flat_map(|(section, engines)| {
            engines.all().iter().enumerate().map(move |(position, it)| ((section, position), it))
        })
    }

    pub fn section_of(&self, path: &Path) -> usize {
        self.config.section_of(path)
    }

    #[expect(clippy::indexing_slicing, reason = "every section has engines")]
    pub fn decode(&self, manifest: &Manifest) -> Decoded {
        let section = self.section_of(&manifest.origin.path);
        let engines = &self.engines[section];
        let (kind, raw) = (manifest.kind, manifest.document.value.clone());
        let object = match kind.family() {
            Family::MachineApi => engines.decode(kind, raw),
            _ => self.link(manifest, self.unlinked(kind, raw)),
        };
        Decoded { engine: (section, engines.position(&object)), object }
    }

    /// An object of Cluster API or HyperShift.
    pub fn unlinked(&self, kind: Kind, raw: Value) -> Object {
        Object::new(kind, raw, &self.tenant_namespace, &ClusterInfo::default())
    }

    /// With the launches that its links lead to from the place of `manifest`.
    pub fn link(&self, manifest: &Manifest, object: Object) -> Object {
        let place = &manifest.origin.path;
        match self.links.get(self.section_of(place)) {
            Some(files) => self.link_through(files, place, object),
            None => object,
        }
    }

    /// The same through other files of its section.
    pub fn link_through(&self, files: &FileLinks, place: &Path, mut object: Object) -> Object {
        let engines = self.engines.get(self.section_of(place));
        let is_linked = object.cluster_api().is_some() && object.kind.is_reviewed();
        let Some(engines) = engines.filter(|_| is_linked) else { return object };
        // Its controller makes a ClusterClass the owner of the templates that it names.
        if files.of_classes.contains(&ObjectName::of(&object)) {
            let class = Reference { kind: "ClusterClass".to_owned(), ..Reference::default() };
            object.metadata.owner_references.push(class);
        }
        engines.link(object, &files.from(place, engines.stored_links()))
    }

    /// Where the source of a finding about `manifest` is written, if that is in a file.
    pub fn locate(&self, manifest: &Manifest, source: &Source) -> Option<FilePosition> {
        let place = &manifest.origin.path;
        let written = self.links.get(self.section_of(place))?.written(place, &source.object)?;
        written.manifest.as_ref().map(|it| it.origin.locate(&it.document, &source.field))
    }
}

/// `--inventory` replaces the file's inventories, and `--policy` adds to its policies.
fn sources_by_section(flags: &Sources, config: &Config) -> Vec<Sources> {
    let clusters =
        config.clusters.iter().map(|it| (it.inventories.as_slice(), it.policies.as_slice()));
    let sources = clusters.chain([Default::default()]).map(|(inventories, policies)| {
        let inventories = [&flags.inventories, inventories, &config.inventories];
        let inventories = inventories.into_iter().find(|it| !it.is_empty()).unwrap_or_default();
        let mut seen = HashSet::new();
        let mut policies = [&flags.policies, &config.policies, policies].concat();
        policies.retain(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())));
        Sources { inventories: inventories.to_vec(), policies, ..flags.clone() }
    });
    sources.collect()
}

/// A pattern of `--exclude` is relative to the working folder, and to each folder that is searched.
fn filter(paths: &[PathBuf], args: &ProjectArgs, config: &Config) -> anyhow::Result<Filter> {
    let folders =
        paths.iter().map(PathBuf::as_path).chain([Path::new(".")]).filter(|it| it.is_dir());
    let mut filter = Filter::gitignore();
    filter.clusters = config.cluster_paths();
    let roots = folders.filter_map(|folder| folder.canonicalize().ok()).collect();
    filter.exclude(&args.exclude, roots).context("--exclude")?;
    let root = HashSet::from([config.folder.clone()]);
    filter.exclude(&config.exclude, root).context("the excludes of machineguard.toml")?;
    Ok(filter)
}
