//! Gives each engine its source of cloud facts: an inventory, the cloud itself, or none.

use std::sync::Arc;

use machineguard_engine::{Ambient, Clouds, ClusterView, Engine, Settings};
use machineguard_model::ClusterInfo;
use machineguard_model::text::{listed, quoted};

use super::{ConfiguredEngine, only};
use crate::cluster_name::ClusterName;
use crate::connected_cluster::ConnectedCluster;
use crate::fleet::Clusters;
use crate::inventory::InventoryFile;
use crate::manifests::PolicyManifest;
use crate::policies;
use crate::setup::Sources;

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
            namespaces: cluster.namespaces(&self.sources.live.cluster).to_vec(),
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
    pub(super) fn described(&self, live: &Clusters) -> Vec<ConfiguredEngine> {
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
    pub(super) fn for_the_unowned(&self, live: &Clusters) -> ConfiguredEngine {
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
            is_used: false.into(),
        }
    }
}
