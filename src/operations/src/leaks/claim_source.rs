//! Reading what the cluster holds: its objects, their accounts, and the ledger.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use k8s_openapi::api::core::v1::{Node, PersistentVolume};
use kube::api::{ApiResource, DynamicObject};
use kube::{Api, Client};
use machineguard_cluster::resources;
use machineguard_model::{Account, ClusterInfo, Kind, Object};
use serde_json::Value;

use super::listing::{Served, each, failed, list_anywhere};
use super::{Claims, Error};

/// Group, kind, and how messages call it.
const CLUSTER_API_KINDS: [(&str, &str, &str); 3] = [
    ("cluster.x-k8s.io", "Machine", "Cluster API Machine"),
    ("infrastructure.cluster.x-k8s.io", "AWSMachine", "AWSMachine"),
    ("infrastructure.cluster.x-k8s.io", "OpenStackMachine", "OpenStackMachine"),
];

#[async_trait]
pub trait ClaimSource: Send + Sync {
    /// As of now, never from a cache.
    async fn claims(&self) -> Result<Claims, Error>;
}

pub struct ClusterClaimSource<'a> {
    pub client: &'a Client,
    pub namespaces: &'a [String],
}

/// How the cluster uses one account.
pub(super) struct Usage {
    /// One that names it.
    pub object: String,
    pub recorded: Recorded,
}

/// The instances that an account's Machines record.
#[derive(Default)]
pub(super) struct Recorded {
    pub live: Vec<String>,
    /// Of Failed Machines, whose instances are often gone.
    pub failed: Vec<String>,
}

impl ClusterClaimSource<'_> {
    /// Every account that a spec launches in.
    pub(super) async fn accounts(
        &self,
        cluster: &ClusterInfo,
    ) -> Result<BTreeMap<Arc<Account>, Usage>, Error> {
        let mut accounts = BTreeMap::new();
        self.each_object(cluster, |object| {
            for launch in &object.view.launches {
                let usage = accounts.entry(Arc::clone(&launch.account)).or_insert_with(|| Usage {
                    object: format!("{} {}", object.kind.as_str(), object.name()),
                    recorded: Recorded::default(),
                });
                let instance = object.instance_id().filter(|_| !object.is_deleting());
                let Recorded { live, failed } = &mut usage.recorded;
                let ids = if object.view.status.phase == "Failed" { failed } else { live };
                ids.extend(instance.map(str::to_lowercase));
            }
        })
        .await?;
        Ok(accounts)
    }

    /// Every Machine, MachineSet and ControlPlaneMachineSet.
    pub async fn objects(&self, cluster: &ClusterInfo) -> Result<Vec<Object>, Error> {
        let mut objects = Vec::new();
        self.each_object(cluster, |object| objects.push(object)).await?;
        Ok(objects)
    }

    /// Those that [`Self::objects`] leaves out.
    pub async fn objects_in_other_namespaces(
        &self,
        cluster: &ClusterInfo,
    ) -> Result<Vec<Object>, Error> {
        let mut objects = Vec::new();
        for kind in Kind::ALL {
            let api = Api::all_with(self.client.clone(), &resources::machine_resource(kind));
            let read = |stored| {
                objects.push(resources::to_object(kind, stored, cluster));
                Ok(())
            };
            each(api, kind.plural(), read).await?;
        }
        objects.retain(|object| !self.namespaces.contains(&object.metadata.namespace));
        Ok(objects)
    }

    async fn each_object(
        &self,
        cluster: &ClusterInfo,
        mut take: impl FnMut(Object),
    ) -> Result<(), Error> {
        for kind in Kind::ALL {
            for namespace in self.namespaces {
                let api = resources::machine_api(self.client, kind, namespace);
                let read = |stored| {
                    take(resources::to_object(kind, stored, cluster));
                    Ok(())
                };
                each(api, kind.plural(), read).await?;
            }
        }
        Ok(())
    }

    /// A ledger of nothing else.
    pub async fn persistent_volumes(&self) -> Result<Claims, Error> {
        let mut claims = Claims::default();
        let volumes = ApiResource::erase::<PersistentVolume>(&());
        let add_volume = |volume: &Value| claims.add_persistent_volume(volume);
        self.each_built_in(volumes, "persistentvolumes", add_volume).await?;
        Ok(claims)
    }

    async fn each_built_in(
        &self,
        resource: ApiResource,
        what: &'static str,
        mut take: impl FnMut(&Value),
    ) -> Result<(), Error> {
        let api = Api::all_with(self.client.clone(), &resource);
        match each(api, what, |stored| json(stored).map(|stored| take(&stored))).await? {
            Served::Yes => Ok(()),
            Served::No => Err(failed(what, "the API server answered 404")),
        }
    }
}

#[async_trait]
impl ClaimSource for ClusterClaimSource<'_> {
    async fn claims(&self) -> Result<Claims, Error> {
        let mut claims = Claims::default();
        // In every namespace: a Machine that is not ours to guard still has its instance.
        let everywhere =
            Api::all_with(self.client.clone(), &resources::machine_resource(Kind::Machine));
        each(everywhere, Kind::Machine.plural(), |machine| {
            json(machine).map(|machine| claims.add_machine(&machine))
        })
        .await?;
        for namespace in self.namespaces {
            let api = resources::machine_api(self.client, Kind::MachineSet, namespace);
            each(api, Kind::MachineSet.plural(), |set| {
                claims.add_machine_set(set.metadata.name.unwrap_or_default());
                Ok(())
            })
            .await?;
        }
        for (group, kind, called) in CLUSTER_API_KINDS {
            for machine in list_anywhere(self.client, group, kind).await? {
                claims.add_cluster_api_machine(called, &json(machine)?);
            }
        }
        let nodes = ApiResource::erase::<Node>(&());
        self.each_built_in(nodes, "nodes", |node| claims.add_node(node)).await?;
        claims.absorb(self.persistent_volumes().await?);
        Ok(claims)
    }
}

fn json(object: DynamicObject) -> Result<Value, Error> {
    serde_json::to_value(object).map_err(|error| failed("the cluster's objects", error))
}
