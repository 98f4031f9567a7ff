//! `machineguard.toml`: a repository's inventories, policies and excludes.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use machineguard_model::documents::{decode_text, read_bounded};
use serde::Deserialize;

use crate::git;

const FILE_NAME: &str = "machineguard.toml";
const MAX_BYTES: usize = 1024 * 1024;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub exclude: Vec<String>,
    pub inventories: Vec<PathBuf>,
    pub policies: Vec<PathBuf>,
    #[serde(rename = "cluster")]
    pub clusters: Vec<Cluster>,
    /// To which its paths are relative. Canonical.
    #[serde(skip)]
    pub folder: PathBuf,
    /// For each canonical path of a cluster, which one that is.
    #[serde(skip)]
    cluster_at: HashMap<PathBuf, usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cluster {
    paths: Vec<PathBuf>,
    #[serde(default)]
    pub inventories: Vec<PathBuf>,
    #[serde(default)]
    pub policies: Vec<PathBuf>,
}

impl Config {
    /// The file that is `named`, or else the nearest one above `paths`. Empty if there is none.
    pub fn find(named: Option<&Path>, paths: &[PathBuf]) -> anyhow::Result<Self> {
        let nearest = || BTreeSet::from_iter(paths.iter().filter_map(|path| nearest_file(path)));
        let files = named.map_or_else(nearest, |file| BTreeSet::from([file.to_owned()]));
        match Vec::from_iter(files).as_slice() {
            [] => Ok(Self::default()),
            [file] => Self::read(file).with_context(|| file.display().to_string()),
            [one, another, ..] => bail!(
                "the paths lie under both {} and {}: check them one at a time, or give --config",
                one.display(),
                another.display()
            ),
        }
    }

    pub fn cluster_paths(&self) -> HashSet<PathBuf> {
        self.cluster_at.keys().cloned().collect()
    }

    /// The cluster with the deepest path that holds the absolute `path`, or else one past the last.
    pub fn section_of(&self, path: &Path) -> usize {
        let cluster = path.ancestors().find_map(|folder| self.cluster_at.get(folder));
        cluster.copied().unwrap_or(self.clusters.len())
    }

    fn read(file: &Path) -> anyhow::Result<Self> {
        let bytes = read_bounded(File::open(file)?, MAX_BYTES)?;
        ensure!(bytes.len() <= MAX_BYTES, "the file is larger than the limit of 1 MiB");
        let text = decode_text(&bytes)?;
        let mut config: Self = toml::from_str(&text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            anyhow::anyhow!("line {}: {}", before.matches('\n').count() + 1, error.message())
        })?;
        let folder =
            std::path::absolute(file)?.parent().context("it is in no folder")?.canonicalize()?;

        let files =
            config.clusters.iter_mut().flat_map(|it| [&mut it.inventories, &mut it.policies]);
        for path in files.chain([&mut config.inventories, &mut config.policies]).flatten() {
            *path = folder.join(&*path);
        }
        for (index, cluster) in config.clusters.iter().enumerate() {
            ensure!(!cluster.paths.is_empty(), "[[cluster]] number {} has no paths", index + 1);
            for path in &cluster.paths {
                // A misspelt path would leave its sets without their policies.
                let (shown, written) = (path.display(), folder.join(path));
                let path = written.canonicalize().with_context(|| format!("path {shown}"))?;
                // It may be a link, and be reached by either name.
                let others = [path, written].map(|path| config.cluster_at.insert(path, index));
                let other = others.into_iter().flatten().find(|other| *other != index);
                ensure!(other.is_none(), "path {shown} is in two clusters");
            }
        }
        Ok(Self { folder, ..config })
    }
}

/// The search ends at the root of the Git repository. Standard input counts as the working folder.
fn nearest_file(path: &Path) -> Option<PathBuf> {
    let path = path.canonicalize().or_else(|_| Path::new(".").canonicalize()).ok()?;
    let folder = path.ancestors().find(|it| it.join(FILE_NAME).is_file() || git::is_root(it))?;
    Some(folder.join(FILE_NAME)).filter(|file| file.is_file())
}
