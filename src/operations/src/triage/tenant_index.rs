//! The objects of Cluster API and HyperShift, and how they stand to each other.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use futures::{StreamExt, stream};
use machineguard_cluster::Unlisted;
use machineguard_model::cluster_api::{Body, Referent};
use machineguard_model::hypershift::hosted_namespace;
use machineguard_model::{Kind, Object, ObjectName, Platform};

use crate::diagnosis::Related;
use crate::originals::node_pool_of;
use crate::tenants::{Tenants, concerns};

/// In the order in which a name without a kind is looked for.
pub(super) const KINDS: [Kind; 7] = [
    Kind::CapiMachine,
    Kind::MachineDeployment,
    Kind::KubeadmControlPlane,
    Kind::NodePool,
    Kind::CapiMachineSet,
    Kind::AwsMachine,
    Kind::OpenStackMachine,
];
const CLUSTERS: [Kind; 4] =
    [Kind::Cluster, Kind::AwsCluster, Kind::OpenStackCluster, Kind::HostedCluster];
const LISTINGS_AT_ONCE: usize = 8;

#[derive(Default)]
pub(super) struct TenantIndex {
    by_name: BTreeMap<ObjectName, Object>,
    /// Of each infrastructure machine that has one.
    machine_of: HashMap<ObjectName, ObjectName>,
    /// Of each set, its MachineSets and its Machines.
    members: HashMap<ObjectName, Vec<ObjectName>>,
    pub unlisted: Vec<Unlisted>,
    /// Of hosted control planes' namespaces, which no flag has named.
    unlisted_hosted: Vec<Unlisted>,
}

impl TenantIndex {
    pub async fn read(tenants: Tenants<'_>) -> Self {
        let mut read = Self::default();
        for kind in KINDS {
            read.list(tenants, kind).await;
        }
        if read.by_name.is_empty() {
            return read;
        }
        for kind in CLUSTERS {
            read.list(tenants, kind).await;
        }
        read.list_hosted_machines(tenants).await;
        read.relate();
        read
    }

    async fn list(&mut self, tenants: Tenants<'_>, kind: Kind) {
        let add = |object| drop(self.by_name.insert(ObjectName::of(&object), object));
        let unlisted = tenants.each(kind, add).await;
        self.unlisted.extend(unlisted);
    }

    /// A NodePool's Machines are in another namespace.
    async fn list_hosted_machines(&mut self, tenants: Tenants<'_>) {
        let mut wanted = BTreeSet::new();
        for pool in self.by_name.values().filter(|it| it.kind == Kind::NodePool) {
            let provider = pool.platform().map(|platform| match platform {
                Platform::Aws => Kind::AwsMachine,
                Platform::OpenStack => Kind::OpenStackMachine,
            });
            let kinds = provider.into_iter().chain([Kind::CapiMachine]);
            wanted.extend(kinds.map(|kind| (kind, machines_namespace(pool))));
        }
        let list = |(kind, namespace): (Kind, String)| async move {
            tenants.api.list_in(kind, &namespace).await.collect::<Vec<_>>().await
        };
        let listings: Vec<_> =
            stream::iter(wanted).map(list).buffered(LISTINGS_AT_ONCE).collect().await;
        for listed in listings.into_iter().flatten() {
            match listed {
                Ok(object) => drop(self.by_name.entry(ObjectName::of(&object)).or_insert(object)),
                Err(unlisted) => self.unlisted_hosted.push(unlisted),
            }
        }
    }

    fn relate(&mut self) {
        let (mut machine_of, mut members) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        let mut launches = Vec::new();
        for (name, object) in &self.by_name {
            if !matches!(name.kind, Kind::CapiMachine | Kind::CapiMachineSet) {
                continue;
            }
            let (set, pool) = (self.controller(object), self.pool(object));
            let deployment = set.and_then(|set| self.controller(set));
            for owner in [set, deployment, pool].into_iter().flatten() {
                members.entry(ObjectName::of(owner)).or_default().push(name.clone());
            }
            let infrastructure = self.infrastructure(object).map(ObjectName::of);
            machine_of.extend(infrastructure.clone().map(|it| (it, name.clone())));
            // Their own links lead to credentials that only HyperShift has.
            let hosted = infrastructure.into_iter().chain([name.clone()]);
            launches.extend(hosted.filter_map(|name| Some((name, pool?.launches.clone()))));
        }
        for (name, of_pool) in launches {
            self.by_name.entry(name).and_modify(|object| object.launches = of_pool);
        }
        (self.machine_of, self.members) = (machine_of, members);
    }

    /// Those that can be asked about.
    pub fn all(&self) -> impl Iterator<Item = &Object> {
        self.by_name.values().filter(|it| KINDS.contains(&it.kind))
    }

    /// The Machine of an infrastructure machine, and any other object itself.
    pub fn subject<'a>(&'a self, object: &'a Object) -> &'a Object {
        let machine = self.machine_of.get(&ObjectName::of(object));
        machine.and_then(|name| self.by_name.get(name)).unwrap_or(object)
    }

    /// Whether another object says all that there is to say of it.
    pub fn is_covered(&self, object: &Object) -> bool {
        self.machine_of.contains_key(&ObjectName::of(object))
            || (object.kind.is_set() && self.controller(object).or(self.pool(object)).is_some())
    }

    pub fn members(&self, set: &Object) -> impl Iterator<Item = &Object> {
        let names = self.members.get(&ObjectName::of(set)).into_iter().flatten();
        names.filter_map(|name| self.by_name.get(name))
    }

    /// Why some of the set's Machines may be missing here.
    pub fn unlisted_members(&self, set: &Object) -> Option<&str> {
        let namespace = machines_namespace(set);
        let mut gaps = self.unlisted.iter().chain(&self.unlisted_hosted).filter(|it| {
            matches!(it.kind, Kind::CapiMachine | Kind::CapiMachineSet) && concerns(it, &namespace)
        });
        gaps.next().map(|it| &*it.why.detail)
    }

    pub fn related(&self, object: &Object) -> Related<'_> {
        let pool = self.pool(object);
        let cluster = pool.unwrap_or(object).cluster_api().and_then(|view| view.cluster.as_deref());
        let provider_cluster = cluster.and_then(|Referent { name, body, .. }| match body {
            Body::Cluster(cluster) => cluster.infrastructure.in_namespace(&name.namespace),
            _ => None,
        });
        Related {
            infrastructure: self.infrastructure(object),
            cluster: cluster.and_then(|it| self.by_name.get(&it.name)),
            provider_cluster: provider_cluster.and_then(|name| self.by_name.get(&name)),
            pool,
        }
    }

    fn infrastructure(&self, machine: &Object) -> Option<&Object> {
        self.by_name.get(&machine.cluster_api()?.own.target()?)
    }

    fn controller(&self, object: &Object) -> Option<&Object> {
        let owner = object.controller()?;
        self.by_name.get(&ObjectName::new(
            owner.known_kind()?,
            &object.metadata.namespace,
            &owner.name,
        ))
    }

    /// Anyone can write the annotation, so it counts only in the pool's own control plane.
    fn pool(&self, object: &Object) -> Option<&Object> {
        let pool = self.by_name.get(&node_pool_of(object)?)?;
        (machines_namespace(pool) == object.metadata.namespace).then_some(pool)
    }
}

fn machines_namespace(set: &Object) -> String {
    match set.kind {
        Kind::NodePool => {
            hosted_namespace(&set.metadata.namespace, set.text_at("/spec/clusterName"))
        }
        _ => set.metadata.namespace.clone(),
    }
}
