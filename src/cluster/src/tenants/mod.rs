//! Cluster API's and HyperShift's objects in the tenant namespaces, and the Secrets that they name.
//!
//! Nothing here bears on readiness, or on the review of another namespace's object.

mod api;
mod follow;
mod reread;
mod scope;
mod secrets;
mod store;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::time::{Duration, Instant};

use futures::future::join_all;
use kube::Client;
use machineguard_model::cluster_api::Referent;
use machineguard_model::facts::{Cause, Fact, Unknown};
use machineguard_model::syntax::is_dns_label;
use machineguard_model::tenancy::DEFAULT_CAPA_NAMESPACE;
use machineguard_model::text::quoted;
use machineguard_model::{ClusterInfo, Family, Links, Object, ObjectName, Secret, SecretRef};
use parking_lot::{Mutex, RwLock};
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;

pub use api::{TenantApi, Unlisted};
use reread::Limits;
pub use scope::{TenantNamespace, TenantScope};
use secrets::{FollowedSecret, Secrets};
use store::Store;

use crate::ClusterArgs;
use crate::health::{Gauges, Health};
use crate::watch_cache::{CacheFactory, Follow};

const DISCOVERY_INTERVAL: Duration = Duration::from_secs(5);
/// Each may hold megabytes of a page.
const CONCURRENT_LISTINGS: usize = 3;

pub(crate) struct Tenants {
    shared: Arc<Shared>,
    /// Those that settings and files name. The store holds those that its objects name.
    named_secrets: Mutex<Vec<Arc<FollowedSecret>>>,
    limits: Limits,
    policy_health: Arc<Health>,
    /// Aborted when it is dropped.
    tasks: Mutex<JoinSet<()>>,
}

struct Shared {
    api: TenantApi,
    store: RwLock<Store>,
    secrets: Secrets,
    /// Beside the tenant namespaces.
    secret_namespaces: BTreeSet<String>,
    settings_secrets: Vec<SecretRef>,
    follow: Follow,
    gauges: Gauges,
    listings: Semaphore,
    next_listing: AtomicU32,
    /// Told whenever a listing ends or fails.
    progress: watch::Sender<()>,
}

impl Tenants {
    /// Makes no request.
    pub fn new(
        client: &Client,
        args: &ClusterArgs,
        factory: &CacheFactory,
        policy_health: &Arc<Health>,
    ) -> Self {
        let (follow, gauges) = (factory.follow, factory.gauges.clone());
        let (tenancy, api) = (args.tenancy.tenancy(), TenantApi::new(client, args));
        let capas = tenancy.capa_namespace.clone().unwrap_or(DEFAULT_CAPA_NAMESPACE.to_owned());
        let given = args.namespaces.iter().chain(&args.identity_namespaces).cloned();
        let shared = Shared {
            api,
            store: RwLock::default(),
            secrets: Secrets::new(client, follow),
            secret_namespaces: given.chain([capas]).collect(),
            settings_secrets: tenancy.secrets().cloned().collect(),
            follow,
            gauges,
            listings: Semaphore::new(CONCURRENT_LISTINGS),
            next_listing: AtomicU32::new(1),
            progress: watch::Sender::default(),
        };
        Self {
            shared: Arc::new(shared),
            named_secrets: Mutex::default(),
            tasks: Mutex::default(),
            limits: Limits::new(),
            policy_health: Arc::clone(policy_health),
        }
    }

    pub fn api(&self) -> &TenantApi {
        &self.shared.api
    }

    /// Lists every kind once, and reads the Secrets.
    pub async fn read(&self, info: &ClusterInfo) {
        let Shared { api, settings_secrets, .. } = &*self.shared;
        self.hold(settings_secrets);
        api.discover(Instant::now()).await;
        let served = api.kinds().into_iter().filter_map(|kind| Some((kind, api.served(kind)?)));
        join_all(served.map(|(kind, it)| follow::read_kind(&self.shared, info, kind, it))).await;
        self.settled().await;
    }

    /// Also reads the namespaces of `files`, and the Secrets that they name.
    pub async fn read_for_files(&self, files: &[Arc<Referent>], info: &ClusterInfo) {
        let mut is_wider = false;
        for ObjectName { kind, namespace, .. } in files.iter().map(|referent| &referent.name) {
            let is_new = kind.family() != Family::MachineApi
                && is_dns_label(namespace)
                && !self.api().current_scope().covers(kind.family(), namespace);
            if is_new {
                self.api().widen(kind.family(), namespace);
                is_wider = true;
            }
        }
        self.hold(&BTreeSet::from_iter(files.iter().flat_map(|referent| referent.secrets(info))));
        if is_wider { self.read(info).await } else { self.settled().await }
    }

    /// Starts watching, unless it has.
    pub fn watch(&self, info: &Arc<ClusterInfo>) {
        let (mut tasks, kinds) = (self.tasks.lock(), self.api().kinds());
        if !tasks.is_empty() || kinds.is_empty() {
            return;
        }
        self.hold(&self.shared.settings_secrets);
        for kind in kinds {
            tasks.spawn(follow::follow_kind(Arc::clone(&self.shared), Arc::clone(info), kind));
        }
        let api = self.api().clone();
        tasks.spawn(async move {
            loop {
                api.discover(Instant::now()).await;
                tokio::time::sleep(DISCOVERY_INTERVAL).await;
            }
        });
    }

    /// Waits until every kind, and then every Secret, has been read or refused.
    pub async fn settled(&self) {
        let (Shared { store, progress, secrets, .. }, kinds) = (&*self.shared, self.api().kinds());
        progress.subscribe().wait_for(|()| store.read().is_settled(&kinds)).await.ok();
        for secret in secrets.all() {
            secret.settled().await;
        }
    }

    /// `None` for one that nothing names.
    pub fn secret(&self, name: &SecretRef) -> Option<Fact<Arc<Secret>>> {
        Some(self.shared.secrets.get(name)?.current())
    }

    pub fn why_unread(&self, name: &SecretRef) -> Unknown {
        self.shared.permit(name).err().unwrap_or_else(|| secrets::not_read(name))
    }

    /// As last seen, and not yet linked.
    pub fn set(&self, name: &ObjectName) -> Fact<Arc<Object>> {
        match Links::get(self, name) {
            Fact::Found(_) => {}
            Fact::Absent => return Fact::Absent,
            Fact::Unknown(why) => return Fact::Unknown(why),
        }
        let raw = self.shared.store.read().json(name).map(serde_json::from_str);
        match raw {
            Some(Ok(raw)) => Fact::Found(Arc::new(api::read(name.kind, raw))),
            _ => Fact::Unknown(Unknown::new(Cause::NotLoaded, "the set is not held in memory")),
        }
    }

    fn hold<'a>(&self, secrets: impl IntoIterator<Item = &'a SecretRef>) {
        let followed = secrets.into_iter().filter_map(|it| self.shared.follow_secret(it).ok());
        self.named_secrets.lock().extend(followed);
    }
}

impl Shared {
    fn follow_secret(&self, name: &SecretRef) -> Result<Arc<FollowedSecret>, Unknown> {
        self.permit(name)?;
        self.secrets.follow(name)
    }

    fn permit(&self, name: &SecretRef) -> Result<(), Unknown> {
        let scope = self.api.current_scope();
        let has_tenants = scope.families().next().is_some();
        let is_given = scope.covers_any(&name.namespace)
            || self.secret_namespaces.contains(&name.namespace)
            || self.settings_secrets.contains(name);
        if has_tenants && is_given && name.can_exist() {
            return Ok(());
        }
        let detail = format!("Secrets are not read in namespace {}", quoted(&name.namespace));
        Err(Unknown::new(Cause::Credentials, detail))
    }
}

impl Links for Tenants {
    fn get(&self, name: &ObjectName) -> Fact<Arc<Referent>> {
        let covered = self.api().current_scope().require(name.kind.family(), api::home(name));
        covered.map_or_else(Fact::Unknown, |()| self.shared.store.read().get(name))
    }

    fn users_of(&self, name: &ObjectName) -> Result<Vec<Arc<Referent>>, Unknown> {
        self.api().current_scope().require(name.kind.family(), api::home(name))?;
        self.shared.store.read().users_of(name)
    }
}
