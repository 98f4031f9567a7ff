//! Reading what the cluster holds: its objects, their accounts and their claims.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use k8s_openapi::api::core::v1::{Node, PersistentVolume};
use kube::api::{ApiResource, DynamicObject};
use kube::{Api, Client};
use machineguard_cluster::resources::{machine_api, machine_resource, to_object};
use machineguard_model::{Account, ClusterInfo, Kind, Object};
use serde_json::Value;

use super::listing::{ApiGroups, each, failed, is_forbidden};
use super::{Claims, Error};

/// Group, kind, and how messages call it.
const CLUSTER_API_KINDS: [(&str, &str, &str); 3] = [
    ("cluster.x-k8s.io", "Machine", "Cluster API Machine"),
    ("infrastructure.cluster.x-k8s.io", "AWSMachine", "AWSMachine"),
    ("infrastructure.cluster.x-k8s.io", "OpenStackMachine", "OpenStackMachine"),
];

/// Cluster API's other kinds that have instances.
const OTHER_OWNERS: [(&str, &str); 4] = [
    ("cluster.x-k8s.io", "MachinePool"),
    ("infrastructure.cluster.x-k8s.io", "OpenStackServer"),
    ("infrastructure.cluster.x-k8s.io", "AWSCluster"),
    ("infrastructure.cluster.x-k8s.io", "OpenStackCluster"),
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
#[derive(Clone, Default)]
pub(super) struct AccountUsage {
    /// An object that names it.
    pub object: String,
    /// The instances that its Machines record.
    pub live: Vec<String>,
    /// Of Failed Machines, whose instances are often gone.
    pub failed: Vec<String>,
}

impl ClusterClaimSource<'_> {
    /// Every account that a spec launches in.
    pub(super) async fn accounts(
        &self,
        cluster: &ClusterInfo,
    ) -> Result<BTreeMap<Arc<Account>, AccountUsage>, Error> {
        let mut accounts = BTreeMap::new();
        each_object(self.in_own_namespaces(&Kind::MACHINE_API), cluster, |object| {
            for launch in &object.launches {
                let usage = accounts.entry(Arc::clone(&launch.account)).or_insert_with(|| {
                    let object = format!("{} {}", object.kind.as_str(), object.name());
                    AccountUsage { object, ..AccountUsage::default() }
                });
                let instance = object.instance_id().filter(|_| !object.is_deleting());
                let AccountUsage { live, failed, .. } = usage;
                let ids = if object.machine_api().status.phase == "Failed" { failed } else { live };
                ids.extend(instance.map(str::to_lowercase));
            }
        })
        .await?;
        Ok(accounts)
    }

    /// Every Machine, MachineSet and ControlPlaneMachineSet.
    pub async fn objects(&self, cluster: &ClusterInfo) -> Result<Vec<Object>, Error> {
        let mut objects = Vec::new();
        each_object(self.in_own_namespaces(&Kind::MACHINE_API), cluster, |object| {
            objects.push(object)
        })
        .await?;
        Ok(objects)
    }

    /// Those that [`Self::objects`] leaves out.
    pub async fn objects_in_other_namespaces(
        &self,
        cluster: &ClusterInfo,
    ) -> Result<Vec<Object>, Error> {
        let apis = Kind::MACHINE_API.map(|kind| (kind, self.everywhere(&machine_resource(kind))));
        let mut objects = Vec::new();
        each_object(apis.into(), cluster, |object| objects.push(object)).await?;
        objects.retain(|object| !self.namespaces.contains(&object.metadata.namespace));
        Ok(objects)
    }

    fn in_own_namespaces(&self, kinds: &[Kind]) -> Vec<(Kind, Api<DynamicObject>)> {
        let api = |kind, namespace: &str| (kind, machine_api(self.client, kind, namespace));
        kinds.iter().flat_map(|&kind| self.namespaces.iter().map(move |it| api(kind, it))).collect()
    }

    /// The claims of PersistentVolumes, and no others.
    pub async fn persistent_volumes(&self) -> Result<Claims, Error> {
        let mut claims = Claims::default();
        let volumes = self.everywhere(&ApiResource::erase::<PersistentVolume>(&()));
        each_built_in(volumes, "persistentvolumes", |it| claims.add_persistent_volume(it)).await?;
        Ok(claims)
    }

    fn everywhere(&self, resource: &ApiResource) -> Api<DynamicObject> {
        Api::all_with(self.client.clone(), resource)
    }
}

#[async_trait]
impl ClaimSource for ClusterClaimSource<'_> {
    async fn claims(&self) -> Result<Claims, Error> {
        let mut claims = Claims::default();
        // A Machine that is not ours to guard still has its instance.
        let machines = self.everywhere(&machine_resource(Kind::Machine));
        each(machines, "machines", |it| json(it).map(|it| claims.add_machine(&it))).await?;
        for (kind, sets) in self.in_own_namespaces(&[Kind::MachineSet]) {
            each(sets, kind.plural(), |it| json(it).map(|it| claims.add_machine_set(&it))).await?;
        }
        let groups = ApiGroups::read(self.client).await?;
        for (group, kind, called) in CLUSTER_API_KINDS {
            let add = |it| json(it).map(|it| claims.add_cluster_api_machine(called, &it));
            groups.each((group, kind), None, add).await?;
        }
        for (group, kind) in OTHER_OWNERS {
            let add = |it| json(it).map(|it| claims.add_other_owner(kind, &it));
            match groups.each((group, kind), None, add).await {
                // Their instances are spared by their marks too, so this right is optional.
                Err(error) if is_forbidden(&error) => {}
                listed => listed?,
            }
        }
        let nodes = self.everywhere(&ApiResource::erase::<Node>(&()));
        each_built_in(nodes, "nodes", |it| claims.add_node(it)).await?;
        claims.merge(self.persistent_volumes().await?);
        Ok(claims)
    }
}

/// What the machines of each namespace account for, as of now. Names repeat across namespaces.
pub(super) async fn claims_by_namespace(
    client: &Client,
) -> Result<BTreeMap<String, Claims>, Error> {
    let (groups, mut all) = (ApiGroups::read(client).await?, BTreeMap::<_, Claims>::new());
    let mut record = |object: DynamicObject, add: &dyn Fn(&mut Claims, &Value)| {
        let claims = all.entry(object.metadata.namespace.clone().unwrap_or_default()).or_default();
        json(object).map(|object| add(claims, &object))
    };
    let add = |it| record(it, &Claims::add_machine);
    groups.each((Kind::Machine.group(), "Machine"), None, add).await?;
    for (group, kind, called) in CLUSTER_API_KINDS {
        let add = |it| record(it, &|claims, it| claims.add_cluster_api_machine(called, it));
        groups.each((group, kind), None, add).await?;
    }
    for (group, kind) in OTHER_OWNERS {
        let add = |it| record(it, &|claims, it| claims.add_other_owner(kind, it));
        groups.each((group, kind), None, add).await?;
    }
    Ok(all)
}

async fn each_object(
    apis: Vec<(Kind, Api<DynamicObject>)>,
    cluster: &ClusterInfo,
    mut take: impl FnMut(Object),
) -> Result<(), Error> {
    for (kind, api) in apis {
        let read = |stored| {
            take(to_object(kind, stored, cluster));
            Ok(())
        };
        each(api, kind.plural(), read).await?;
    }
    Ok(())
}

/// Every cluster has the kind, so a 404 does not mean that there are none.
async fn each_built_in(
    api: Api<DynamicObject>,
    what: &'static str,
    mut take: impl FnMut(&Value),
) -> Result<(), Error> {
    let is_served = each(api, what, |stored| json(stored).map(|stored| take(&stored))).await?;
    if is_served { Ok(()) } else { Err(failed(what, "the API server answered 404")) }
}

fn json(object: DynamicObject) -> Result<Value, Error> {
    serde_json::to_value(object).map_err(|error| failed("the cluster's objects", error))
}
