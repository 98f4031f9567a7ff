//! The engine's view of a real cluster.

mod start;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use kube::Client;
use machineguard_engine::policy::Policies;
use machineguard_engine::{ClusterView, TenantReader, names_instance};
use machineguard_model::cluster_api::Referent;
use machineguard_model::facts::{Fact, Unknown};
use machineguard_model::syntax::is_dns_label;
use machineguard_model::{
    ClusterInfo, Family, Kind, Links, MachineRecord, Object, ObjectName, Platform, Proxy, Secret,
    SecretRef, Version,
};
use parking_lot::Mutex;
use prometheus_client::registry::Registry;

use crate::health::{Gauges, Health};
use crate::reduce::StoredSet;
use crate::tenants::Tenants;
use crate::watch_cache::{Follow, WatchCache};
use crate::{ClusterArgs, Error, PolicyWatch, TenantApi};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(20);
const INFRASTRUCTURE: &str = "cluster";
const CLUSTER_VERSION: &str = "version";
const PROXY: &str = "cluster";
/// How long the first listing of the tenants' objects may hold up readiness.
const TENANTS_WARM_UP: Duration = Duration::from_secs(5);

/// Whose proxy the calls to the cloud go through.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CloudProxy {
    /// The one that the process's variables name. A laptop may not reach the cluster's.
    Own,
    /// The cluster-wide one, as for the machine controller, unless a proxy variable is set.
    Clusters,
}

pub struct LiveCluster {
    /// For a cluster without an Infrastructure.
    from_flags: Arc<ClusterInfo>,
    infrastructure: WatchCache<Arc<ClusterInfo>>,
    version: WatchCache<Option<Version>>,
    proxy: Option<WatchCache<Option<Arc<Proxy>>>>,
    /// The Infrastructure last seen, and the same with the version and the proxy.
    info: Mutex<(Arc<ClusterInfo>, Arc<ClusterInfo>)>,
    ca_bundles: BTreeMap<Platform, WatchCache<Option<Arc<str>>>>,
    namespaces: BTreeMap<String, Namespace>,
    policies: PolicyWatch,
    policy_health: Arc<Health>,
    tenants: Tenants,
    gauges: Gauges,
}

struct Namespace {
    secrets: WatchCache<Arc<Secret>>,
    sets: BTreeMap<Kind, WatchCache<Arc<StoredSet>>>,
    machines: WatchCache<Arc<MachineRecord>>,
}

impl LiveCluster {
    /// Returns once everything has been listed or refused.
    pub async fn read(
        client: &Client,
        args: &ClusterArgs,
        proxy: CloudProxy,
    ) -> Result<Self, Error> {
        let cluster = Self::new(client, args, Follow::Once, proxy);
        let infrastructure = &cluster.infrastructure.health;
        let answered = tokio::time::timeout(ANSWER_TIMEOUT, infrastructure.settled());
        answered.await.map_err(|_| Error::Timeout)?;
        if let Some(error) = infrastructure.error() {
            return Err(error);
        }
        join_all(cluster.essential().chain(cluster.optional()).map(Health::settled)).await;
        cluster.policies.until(|_| true).await;
        cluster.tenants.read(&cluster.info()).await;
        Ok(cluster)
    }

    /// For a cluster that was [read](Self::read): makes the namespaces of `files` tenant
    /// namespaces, and reads them and the Secrets that the files name.
    pub async fn read_for_files(&self, files: &[Arc<Referent>]) {
        self.tenants.read_for_files(files, &self.info()).await;
    }

    /// The same for one more namespace, of both families.
    pub async fn read_namespace(&self, namespace: &str) {
        if is_dns_label(namespace) {
            Family::ALL.into_iter().for_each(|family| self.tenant_api().widen(family, namespace));
            self.tenants.read(&self.info()).await;
        }
    }

    /// Starts watching, and knows nothing until it is [`Self::ready`].
    pub fn watch(client: &Client, args: &ClusterArgs) -> Self {
        Self::new(client, args, Follow::Changes, CloudProxy::Clusters)
    }

    /// Waits, however long, for all that a review needs.
    pub async fn ready(&self) {
        self.infrastructure.health.listed().await;
        join_all(self.essential().map(Health::listed)).await;
        join_all(self.optional().map(Health::settled)).await;
        self.policies.until(|snapshot| snapshot.unreadable.is_none()).await;
        // Only now, since which Secrets they name depends on what cluster this is.
        self.tenants.watch(&self.info());
        tokio::time::timeout(TENANTS_WARM_UP, self.tenants.settled()).await.ok();
    }

    /// Lists and gets the objects of the tenant namespaces.
    pub fn tenant_api(&self) -> &TenantApi {
        self.tenants.api()
    }

    /// Why it is not ready.
    pub fn not_ready_reason(&self) -> Option<String> {
        self.essential().find_map(Health::unlisted).map(|why| why.to_string())
    }

    /// What is missing that bears on every verdict, and that no rule would report.
    pub fn unreported_failures(&self) -> impl Iterator<Item = Unknown> {
        let unread = [&self.infrastructure.health, &self.version.health];
        unread.into_iter().filter_map(|health| health.failure()).chain(self.omissions())
    }

    /// Why [`ClusterView::info`] may not be what the Infrastructure says.
    pub fn infrastructure_failure(&self) -> Option<Unknown> {
        self.infrastructure.health.failure()
    }

    pub fn policy_watch(&self) -> &PolicyWatch {
        &self.policies
    }

    pub fn register(&self, registry: &mut Registry) {
        self.gauges.register(registry);
        self.policies.register(registry);
    }

    fn essential(&self) -> impl Iterator<Item = &Health> {
        let platform = self.unversioned_info().platform;
        let ca_bundles =
            self.ca_bundles.iter().filter(move |(of, _)| platform.is_none_or(|own| own == **of));
        let namespaced = self.namespaces.values().flat_map(|namespace| {
            namespace.sets.values().map(|sets| &sets.health).chain([&namespace.secrets.health])
        });
        [&self.infrastructure.health, &self.version.health, &self.policy_health]
            .into_iter()
            .chain(ca_bundles.map(|(_, cache)| &cache.health))
            .chain(namespaced)
            .map(Arc::as_ref)
    }

    /// Machines that cannot be listed leave only their own rules undecided, and most clusters need
    /// no proxy. Neither is a reason to check nothing.
    fn optional(&self) -> impl Iterator<Item = &Health> {
        self.machine_health().chain(self.proxy.iter().map(|proxy| &*proxy.health))
    }

    fn machine_health(&self) -> impl Iterator<Item = &Health> {
        self.namespaces.values().map(|namespace| &*namespace.machines.health)
    }

    fn omissions(&self) -> impl Iterator<Item = Unknown> {
        let held_in_part = self.machine_health().chain([&*self.policy_health]);
        held_in_part.filter_map(|health| health.omission(None))
    }

    fn unversioned_info(&self) -> Arc<ClusterInfo> {
        self.infrastructure.last_known(INFRASTRUCTURE).unwrap_or_else(|| self.from_flags.clone())
    }

    /// A record that is out of date could deny a valid change.
    fn select_machines(
        &self,
        wanted: impl Fn(&Arc<MachineRecord>) -> bool,
    ) -> Result<Vec<Arc<MachineRecord>>, Unknown> {
        if let Some(failure) = self.machine_health().find_map(Health::failure) {
            return Err(failure);
        }
        Ok(self.namespaces.values().flat_map(|it| it.machines.select(&wanted)).collect())
    }
}

fn ca_bundle_location(platform: Platform) -> (&'static str, &'static str) {
    match platform {
        Platform::Aws => ("openshift-config-managed", "kube-cloud-config"),
        Platform::OpenStack => ("openshift-config", "cloud-provider-config"),
    }
}

impl ClusterView for LiveCluster {
    fn info(&self) -> Arc<ClusterInfo> {
        let (unversioned, version) =
            (self.unversioned_info(), self.version.last_known(CLUSTER_VERSION));
        let version = version.flatten();
        let proxy = self.proxy.as_ref().and_then(|cache| cache.last_known(PROXY)?);
        let (seen, info) = &mut *self.info.lock();
        if !Arc::ptr_eq(seen, &unversioned) || info.version != version || info.proxy != proxy {
            let current = ClusterInfo { version, proxy, ..ClusterInfo::clone(&unversioned) };
            if **info != current {
                *info = Arc::new(current);
            }
            *seen = unversioned;
        }
        Arc::clone(info)
    }

    fn secret(&self, secret: &SecretRef) -> Fact<Arc<Secret>> {
        let listed = self.namespaces.get(&secret.namespace).map(|it| it.secrets.get(&secret.name));
        if let Some(Fact::Found(found)) = listed {
            return Fact::Found(found);
        }
        let fact = self.tenants.secret(secret).or(listed);
        fact.unwrap_or_else(|| Fact::Unknown(self.tenants.why_unread(secret)))
    }

    fn links(&self) -> &dyn Links {
        &self.tenants
    }

    fn tenant_reader(&self) -> Option<&dyn TenantReader> {
        Some(&self.tenants)
    }

    fn ca_bundle(&self, platform: Platform) -> Option<Arc<str>> {
        self.ca_bundles.get(&platform)?.last_known(ca_bundle_location(platform).1).flatten()
    }

    fn policies(&self) -> Arc<Policies> {
        Arc::clone(&self.policies.current().valid)
    }

    fn sets(&self, namespace: &str) -> Vec<Arc<Object>> {
        let info = self.info();
        let caches = self.namespaces.get(namespace).into_iter().flat_map(|it| it.sets.values());
        caches.flat_map(|sets| sets.select(|_| true)).map(|set| set.under(&info)).collect()
    }

    fn set(&self, kind: Kind, namespace: &str, name: &str) -> Fact<Arc<Object>> {
        if kind.family() != Family::MachineApi {
            return self.tenants.set(&ObjectName::new(kind, namespace, name));
        }
        let sets = self.namespaces.get(namespace).and_then(|namespace| namespace.sets.get(&kind));
        match sets.map_or(Fact::Absent, |sets| sets.get(name)) {
            Fact::Found(set) => Fact::Found(set.under(&self.info())),
            Fact::Absent => Fact::Absent,
            Fact::Unknown(why) => Fact::Unknown(why),
        }
    }

    fn machines(&self) -> Result<Vec<Arc<MachineRecord>>, Unknown> {
        self.select_machines(|_| true)
    }

    fn machines_with_instance(&self, id: &str) -> Result<Vec<Arc<MachineRecord>>, Unknown> {
        self.select_machines(|machine| names_instance(machine, id))
    }

    fn read_failures(&self) -> Vec<Unknown> {
        self.essential().filter_map(Health::failure).chain(self.omissions()).collect()
    }
}
