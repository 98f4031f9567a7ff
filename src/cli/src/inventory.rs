//! Reading inventory files, and the warning about an old one.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, bail};
use jiff::Timestamp;
use machineguard_cloud::inventory::{Inventory, MAX_BYTES};
use machineguard_model::documents::read_bounded;
use machineguard_model::text::quoted;
use machineguard_operations::age::elapsed;
use serde::{Serialize, Serializer};

use crate::output;

pub struct InventoryFile {
    pub path: PathBuf,
    pub inventory: Arc<Inventory>,
    /// The warning, if it is too old.
    pub stale: Option<String>,
}

impl InventoryFile {
    pub fn infra_id(&self) -> Option<&str> {
        self.inventory.infra_id.as_deref().filter(|id| !id.is_empty())
    }
}

/// The warnings about the inventories that were used, and are too old. A report flattens it.
#[derive(Clone, Default)]
pub struct StaleInventories(BTreeSet<String>);

impl StaleInventories {
    pub fn add(&mut self, warnings: impl IntoIterator<Item = impl Into<String>>) {
        self.0.extend(warnings.into_iter().map(Into::into));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &String> {
        self.0.iter()
    }

    pub fn warn(&self) {
        self.iter().for_each(output::warn);
    }
}

impl Serialize for StaleInventories {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let lines = Vec::from_iter(self.iter().map(String::as_str)).join("\n");
        serializer.collect_map((!self.is_empty()).then_some(("staleInventory", lines)))
    }
}

/// Shared by its clones, so that the sections of a configuration read each file once.
#[derive(Clone, Default)]
pub struct Cache(Arc<Mutex<HashMap<PathBuf, Arc<Inventory>>>>);

impl Cache {
    /// For a file that was read from an archive, or may have been.
    pub fn insert(&self, path: &Path, inventory: Inventory) {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        known.insert(path.to_owned(), Arc::new(inventory));
    }

    fn get(&self, path: &Path) -> anyhow::Result<Arc<Inventory>> {
        match self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(path.to_owned()) {
            Entry::Occupied(known) => Ok(Arc::clone(known.get())),
            Entry::Vacant(new) => Ok(Arc::clone(new.insert(Arc::new(read(path)?)))),
        }
    }
}

pub fn read(path: &Path) -> anyhow::Result<Inventory> {
    Ok(Inventory::parse(&read_bounded(File::open(path)?, MAX_BYTES)?)?)
}

/// A file that is named twice counts once.
pub fn read_all(
    paths: &[PathBuf],
    max_age: Duration,
    gathered_at: Option<Timestamp>,
    cache: &Cache,
) -> anyhow::Result<Vec<InventoryFile>> {
    let (mut files, mut seen, mut by_id) = (Vec::new(), HashSet::new(), HashMap::new());
    for path in paths.iter().filter(|it| seen.insert(fs::canonicalize(it).unwrap_or((*it).clone())))
    {
        let shown = path.display();
        let inventory = cache.get(path).with_context(|| format!("inventory {shown}"))?;
        let stale = inventory.taken_at.and_then(|at| {
            let fault = staleness(at, max_age, gathered_at)?;
            Some(format!("the inventory {shown} was taken at {at}, {fault}"))
        });
        let file = InventoryFile { path: path.clone(), inventory, stale };
        if let Some(id) = file.infra_id()
            && let Some(first) = by_id.insert(id.to_owned(), path)
        {
            bail!("{} and {shown} are both inventories of cluster {}", first.display(), quoted(id));
        }
        files.push(file);
    }
    Ok(files)
}

/// The cloud of long after a gathering misleads as much as that of long before.
fn staleness(
    at: Timestamp,
    max_age: Duration,
    gathered_at: Option<Timestamp>,
) -> Option<&'static str> {
    match gathered_at {
        None => (elapsed(at, Timestamp::now()) > max_age).then_some(
            "longer ago than --inventory-max-age: renew it with `machineguard snapshot`",
        ),
        Some(gathered_at) => (at.duration_since(gathered_at).unsigned_abs() > max_age)
            .then_some("further from the time of the gathering than --inventory-max-age"),
    }
}
