//! An engine for each cluster, so that an object is judged only against its own.

mod builder;
mod owners;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use kube::Client;
use machineguard_cluster::TenantApi;
use machineguard_engine::{Ambient, Engine};
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::text::quoted;
use machineguard_model::{Kind, Links, MachineRecord, Object, Referents, Secret, SecretRef};
use serde_json::Value;

pub use self::builder::EngineBuilder;
use self::owners::{Owners, cluster_labels};
use crate::cluster_name::ClusterName;
use crate::fleet::Clusters;
use crate::manifests::PolicyManifest;
use crate::setup::Sources;

/// An engine, and what keeps it from judging as the admission server does.
pub struct ConfiguredEngine {
    pub engine: Engine,
    /// Of the cluster whose stored objects count, if there is one.
    pub client: Option<Client>,
    /// That cluster's.
    pub tenants: Option<TenantApi>,
    pub name: ClusterName,
    /// The Machine API's, from `--namespace`.
    pub namespaces: Vec<String>,
    /// The policies that the engine has beside the cluster's.
    pub policy_files: Vec<PolicyManifest>,
    /// Whose credentials it asks the cloud with. `None` if it is not meant to ask.
    pub credentials: Option<Ambient>,
    /// What could not be read from the cluster, and bears on every verdict.
    pub read_failures: Vec<Unknown>,
    /// The warning, if its inventory is too old.
    pub stale_inventory: Option<String>,
    /// Which clouds there are, if none of them is that of this engine's objects.
    other_clouds: Option<String>,
    is_used: AtomicBool,
}

impl ConfiguredEngine {
    /// Why no cloud answers for `object`, though one was meant to.
    pub fn mismatch(&self, object: &Object) -> Option<Unknown> {
        let others = self.other_clouds.as_ref()?;
        if object.cluster_api().is_some() {
            let reason = format!("it does not say which cluster it is applied to, and {others}");
            return Some(Unknown::new(Cause::NotCovered, reason));
        }
        let own = self.name.infra_id.as_deref().or_else(|| cluster_labels(object).next());
        let reason = match own {
            Some(id) => format!("it belongs to cluster {}, but {others}", quoted(id)),
            None => format!("it has no cluster label, and {others}"),
        };
        Some(Unknown::new(Cause::NotCovered, reason))
    }
}

pub struct Engines {
    /// The live clusters, those of the other inventories, and last the one for what none owns.
    all: Vec<ConfiguredEngine>,
    owners: Owners,
    namespace: String,
}

impl Engines {
    /// Reads the inventories and the policies of `sources`. Makes no request.
    pub fn new(sources: &Sources, clusters: &Clusters) -> anyhow::Result<Self> {
        let builder = EngineBuilder::new(sources)?;
        let flags = &sources.live.cluster;
        let (mut all, mut owners) = (Vec::new(), Owners::default());
        for cluster in &clusters.reached {
            owners.add_stored(all.len(), &*cluster.view, &flags.namespaces);
            all.push(builder.live(cluster));
        }
        owners.live = all.len();
        all.extend(builder.described(clusters));

        let mut unnamed = Vec::new();
        for (index, configured) in all.iter().enumerate() {
            match &configured.name.infra_id {
                Some(id) => drop(owners.by_id.entry(id.clone()).or_insert(index)),
                // One of many that will not say its name may be any kind of cluster.
                None if configured.client.is_some() && clusters.only().is_none() => {}
                None => unnamed.push(index),
            }
        }
        owners.of_any_label = only(unnamed);
        let flagged = flags.infra_id.as_ref().and_then(|id| owners.by_id.get(id)).copied();
        let only_recorded = only(0..all.len()).filter(|_| clusters.count() == 0);
        owners.of_unlabelled = clusters.only().map(|_| 0).or(flagged).or(only_recorded);
        all.push(builder.for_the_unowned(clusters));
        Ok(Self { all, owners, namespace: flags.namespace().to_owned() })
    }

    pub fn all(&self) -> &[ConfiguredEngine] {
        &self.all
    }

    /// Where in [`Self::all`] the object's engine is.
    pub fn position(&self, object: &Object) -> usize {
        self.owners.of(object).unwrap_or(self.all.len() - 1)
    }

    #[expect(clippy::indexing_slicing, reason = "every position is that of an engine")]
    fn at(&self, position: usize) -> &ConfiguredEngine {
        &self.all[position]
    }

    pub fn for_object(&self, object: &Object) -> &ConfiguredEngine {
        let configured = self.at(self.position(object));
        configured.is_used.store(true, Relaxed);
        configured
    }

    /// A manifest as its own cluster would read it.
    pub fn decode(&self, kind: Kind, raw: Value) -> Object {
        let first = self.all.first().map(|it| it.engine.view().info()).unwrap_or_default();
        let object = Object::new(kind, raw, &self.namespace, &first);
        let own = self.for_object(&object).engine.view().info();
        let reads_alike = (own.platform, &own.region) == (first.platform, &first.region);
        if reads_alike { object } else { Object::new(kind, object.raw, &self.namespace, &own) }
    }

    /// With the launches that `links` lead to, as its own cluster would see them.
    pub fn link(&self, object: Object, links: &dyn Links) -> Object {
        let engine = &self.at(self.position(&object)).engine;
        let object = object.linked(links, &engine.view().info(), engine.now());
        self.for_object(&object);
        object
    }

    /// The live clusters, and those others that an object has been given to, by position.
    pub fn used(&self) -> impl Iterator<Item = (usize, &ConfiguredEngine)> {
        self.all
            .iter()
            .enumerate()
            .filter(|(_, it)| it.client.is_some() || it.is_used.load(Relaxed))
    }

    /// That of the one live cluster, or else none.
    pub fn stored_links(&self) -> &dyn Links {
        let fallback = self.all.len() - 1;
        self.at(self.owners.of_unlabelled.unwrap_or(fallback)).engine.view().links()
    }

    /// So that [`Engine::linked`] leads a cluster's own objects through the files.
    #[must_use]
    pub fn with_referents(self, referents: &Referents) -> Self {
        let all = self.all.into_iter().map(|configured| ConfiguredEngine {
            engine: configured.engine.with_referents(referents.clone()),
            ..configured
        });
        Self { all: all.collect(), ..self }
    }

    /// What [`Self::with_neighbours`] takes.
    pub fn record(&self, machine: &Object) -> (usize, Arc<MachineRecord>) {
        (self.position(machine), Arc::new(MachineRecord::of(machine)))
    }

    /// Gives each engine those of the files' Machines that are its cluster's, and all user data.
    #[must_use]
    pub fn with_neighbours(
        self,
        machines: Vec<(usize, Arc<MachineRecord>)>,
        user_data: &BTreeMap<SecretRef, Arc<Secret>>,
    ) -> Self {
        let mut shares = vec![Vec::new(); self.all.len()];
        for (position, machine) in machines {
            shares.get_mut(position).into_iter().for_each(|it| it.push(Arc::clone(&machine)));
        }
        let all = self.all.into_iter().zip(shares).map(|(configured, share)| ConfiguredEngine {
            engine: configured.engine.with_machines(share).with_user_data(user_data.clone()),
            ..configured
        });
        Self { all: all.collect(), ..self }
    }
}

fn only<T>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut items = items.into_iter();
    items.next().filter(|_| items.next().is_none())
}
