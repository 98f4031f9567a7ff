//! An engine for each cluster, so that an object is judged only against its own.

mod owners;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;

use kube::Client;
use machineguard_cluster::TenantApi;
use machineguard_engine::{Ambient, Clouds, ClusterView, Engine, Settings};
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::text::{listed, quoted};
use machineguard_model::{
    ClusterInfo, Kind, Links, MachineRecord, Object, Referents, Secret, SecretRef,
};
use serde_json::Value;

use self::owners::{Owners, cluster_labels};
use crate::cluster_name::ClusterName;
use crate::fleet::Clusters;
use crate::inventory::InventoryFile;
use crate::manifests::PolicyManifest;
use crate::policies;
use crate::setup::{ConnectedCluster, Sources};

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
    is_used: Cell<bool>,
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
        configured.is_used.set(true);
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
        self.all.iter().enumerate().filter(|(_, it)| it.client.is_some() || it.is_used.get())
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

/// Reads the inventories and the policies once, for any number of engines.
pub struct EngineBuilder<'a> {
    sources: &'a Sources,
    policies: Vec<PolicyManifest>,
    inventories: Vec<InventoryFile>,
}

impl<'a> EngineBuilder<'a> {
    pub fn new(sources: &'a Sources) -> anyhow::Result<Self> {
        let inventories = sources.read_inventories()?;
        Ok(Self { sources, policies: sources.policies()?, inventories })
    }

    pub fn live(&self, cluster: &ConnectedCluster) -> ConfiguredEngine {
        let view = Arc::clone(&cluster.view) as Arc<dyn ClusterView>;
        let ambient = self.sources.live.credentials(Some(&cluster.client));
        let configured = match self.inventory_of(cluster) {
            Some(file) => self.recorded(view, file),
            None if self.sources.offline => self.engine(view, Clouds::Offline),
            None if self.inventories.is_empty() => self.asking(view, ambient),
            None => ConfiguredEngine {
                other_clouds: Some(self.known(&Clusters::default())),
                ..self.engine(view, Clouds::Offline)
            },
        };
        let engine = match cluster.name.gathering {
            Some(_) => configured.engine.at(cluster.now),
            None => configured.engine,
        };
        ConfiguredEngine {
            engine,
            client: Some(cluster.client.clone()),
            namespaces: if cluster.lacks_machine_api {
                Vec::new()
            } else {
                configured.namespaces.clone()
            },
            tenants: Some(cluster.view.tenant_api().clone()),
            name: cluster.name.clone(),
            read_failures: cluster.read_failures.clone(),
            ..configured
        }
    }

    fn inventory_of(&self, cluster: &ConnectedCluster) -> Option<&InventoryFile> {
        let id = &cluster.name.infra_id;
        let with = |id| only(self.inventories.iter().filter(|file| file.infra_id() == id));
        let any = || only(&self.inventories).filter(|_| id.is_none());
        with(id.as_deref()).or_else(|| with(None)).or_else(any)
    }

    /// The clusters of which only the flags and an inventory are known.
    fn described(&self, live: &Clusters) -> Vec<ConfiguredEngine> {
        let view = |id: Option<&str>| {
            let known = ClusterInfo { infra_id: id.map(str::to_owned), ..ClusterInfo::default() };
            self.sources.live.described_cluster(known)
        };
        let named = |infra_id, configured| ConfiguredEngine {
            name: ClusterName { infra_id, ..ClusterName::default() },
            ..configured
        };
        if live.count() == 0 && self.inventories.is_empty() {
            return vec![if self.sources.offline {
                self.engine(view(None), Clouds::Offline)
            } else {
                let id = self.sources.live.cluster.infra_id.clone();
                named(id, self.asking(view(None), Ambient::Always))
            }];
        }
        let taken = Vec::from_iter(live.reached.iter().filter_map(|it| self.inventory_of(it)));
        let free = self.inventories.iter().filter(|it| !taken.iter().any(|t| t.path == it.path));
        let engine = |file: &InventoryFile| {
            named(file.infra_id().map(str::to_owned), self.recorded(view(file.infra_id()), file))
        };
        free.map(engine).collect()
    }

    /// Runs the rules that need no cloud.
    fn for_the_unowned(&self, live: &Clusters) -> ConfiguredEngine {
        // `kubectl apply` would put it in the one context, which `cluster-label-foreign` warns of.
        let infra_id = live.only().and_then(|cluster| cluster.name.infra_id.clone());
        let known = ClusterInfo { infra_id, ..ClusterInfo::default() };
        ConfiguredEngine {
            other_clouds: Some(self.known(live)),
            ..self.engine(self.sources.live.described_cluster(known), Clouds::Offline)
        }
    }

    /// What there is to judge against, as a clause.
    fn known(&self, live: &Clusters) -> String {
        let clusters = listed(live.reached.iter().map(|it| it.name.to_string()));
        let silent = listed(live.unreachable.iter().map(|(name, _)| name.to_string()));
        let ids = listed(self.inventories.iter().map(|file| match file.infra_id() {
            Some(id) => quoted(id).to_string(),
            None => format!("an unnamed cluster ({})", file.path.display()),
        }));
        let clause = |count, one, many, names| match count {
            0 => None,
            1 => Some(format!("{one} {names}")),
            _ => Some(format!("{many} {names}")),
        };
        let clauses = [
            clause(
                live.reached.len(),
                "the cluster at hand is",
                "the clusters at hand are",
                clusters,
            ),
            (!silent.is_empty()).then(|| format!("{silent} could not be reached")),
            clause(self.inventories.len(), "the inventory is of", "the inventories are of", ids),
        ];
        let known = clauses.into_iter().flatten().reduce(|a, b| format!("{a}, and {b}"));
        let flag = self.sources.live.cluster.infra_id.as_deref().unwrap_or_default();
        known.unwrap_or_else(|| format!("--infra-id is {}", quoted(flag)))
    }

    fn asking(&self, view: Arc<dyn ClusterView>, ambient: Ambient) -> ConfiguredEngine {
        let clouds = self.sources.live.clouds(ambient);
        ConfiguredEngine { credentials: Some(ambient), ..self.engine(view, clouds) }
    }

    fn recorded(&self, view: Arc<dyn ClusterView>, file: &InventoryFile) -> ConfiguredEngine {
        let clouds = Clouds::Inventory(Arc::clone(&file.inventory));
        ConfiguredEngine { stale_inventory: file.stale.clone(), ..self.engine(view, clouds) }
    }

    fn engine(&self, view: Arc<dyn ClusterView>, clouds: Clouds) -> ConfiguredEngine {
        let engine = Engine::new(view, clouds, Settings::default());
        ConfiguredEngine {
            engine: engine.with_policies(policies::compiled(&self.policies)),
            policy_files: self.policies.clone(),
            client: None,
            tenants: None,
            name: ClusterName::default(),
            namespaces: self.sources.live.cluster.namespaces.clone(),
            credentials: None,
            read_failures: Vec::new(),
            stale_inventory: None,
            other_clouds: None,
            is_used: Cell::new(false),
        }
    }
}

fn only<T>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut items = items.into_iter();
    items.next().filter(|_| items.next().is_none())
}
