//! Which cloud answers for an account.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant, SystemTime};

use machineguard_cloud::inventory::Inventory;
use machineguard_cloud::{Cloud, Credentials, Provider, trust_roots_modified};
use machineguard_model::facts::{Cause, Query, Unknown};
use machineguard_model::{Access, Account, ClusterInfo, IdentityKind};
use parking_lot::Mutex;

use crate::fair_cache::FairCache;
use crate::{Ambient, ClusterView, credentials};

const IDLE_CONNECTION: Duration = Duration::from_secs(30 * 60);
/// A service that fails sooner than this may as well be asked each time.
const NOTICEABLE_WAIT: Duration = Duration::from_secs(1);

/// Where facts about the cloud come from.
pub enum Clouds {
    Offline,
    Inventory(Arc<Inventory>),
    Live { providers: Vec<Arc<dyn Provider>>, ambient: Ambient },
}

/// One for the Machine API and one for all tenants, so that these can take nothing from that.
pub(crate) struct Pools<T> {
    machine_api: T,
    tenants: T,
}

impl<T> Pools<T> {
    pub fn new(make: impl Fn() -> T) -> Self {
        Self { machine_api: make(), tenants: make() }
    }

    pub fn of(&self, tenant: Option<&str>) -> &T {
        if tenant.is_some() { &self.tenants } else { &self.machine_api }
    }
}

/// Whose share a question counts against: the namespace of the object, or without one, that of
/// the Secret. `None` under the Machine API.
pub(crate) fn tenant_of<'a>(account: &'a Account, namespace: Option<&'a str>) -> Option<&'a str> {
    account.identity().map(|_| namespace.unwrap_or(&account.secret.namespace))
}

/// A cloud under one version of one account's credentials.
pub(crate) struct Connection {
    /// Part of every cache key, so that new credentials start with no old answers.
    pub id: u64,
    pub cloud: Arc<dyn Cloud>,
    credentials: Credentials,
    /// Its release, its endpoints and its proxy decide where requests go.
    cluster: Arc<ClusterInfo>,
    trust_roots: Option<SystemTime>,
    /// The optional services that were waited for in vain, and have not answered since.
    silent: Mutex<HashMap<&'static str, Unknown>>,
}

impl Connection {
    /// Why the answer to `query` is not worth waiting for.
    pub fn silence(&self, query: &Query) -> Option<Unknown> {
        let service = self.cloud.optional_service(query)?;
        self.silent.lock().get(service).cloned()
    }

    pub fn record(&self, query: &Query, failure: Option<&Unknown>, took: Duration) {
        let Some(service) = self.cloud.optional_service(query) else { return };
        match failure.filter(|unknown| unknown.cause == Cause::NoRoute) {
            Some(unknown) if took >= NOTICEABLE_WAIT => {
                self.silent.lock().insert(service, unknown.clone());
            }
            Some(_) => {}
            None => {
                self.silent.lock().remove(service);
            }
        }
    }
}

type Open = FairCache<Arc<Account>, Arc<Connection>>;

pub(crate) struct Connections {
    clouds: Clouds,
    open: Pools<Mutex<Open>>,
    next_id: AtomicU64,
}

impl Connections {
    pub fn new(clouds: Clouds) -> Self {
        let open = Pools::new(|| Mutex::new(FairCache::new(IDLE_CONNECTION)));
        Self { clouds, open, next_id: AtomicU64::new(0) }
    }

    pub fn get(
        &self,
        account: &Arc<Account>,
        tenant: Option<&str>,
        view: &dyn ClusterView,
    ) -> Result<Arc<Connection>, Unknown> {
        let credentials = self.credentials(account, view)?;
        let (cluster, trust_roots) = (view.info(), trust_roots_modified());
        let current = |open: &Arc<Connection>| {
            open.credentials == credentials
                && open.cluster == cluster
                && open.trust_roots == trust_roots
        };
        let (pool, tenant) = (self.open.of(tenant), tenant.unwrap_or_default());
        let find = |open: &mut Open| open.get(tenant, account, Instant::now());
        let found = find(&mut pool.lock());
        if let Some(connection) = found.filter(current) {
            return Ok(connection);
        }
        let cloud = self.connect(account, credentials.clone(), &cluster)?;
        // Of several simultaneous requests, one connection wins, so that they share one login.
        let mut open = pool.lock();
        if let Some(connection) = find(&mut open).filter(current) {
            return Ok(connection);
        }
        let (id, limit) =
            (self.next_id.fetch_add(1, Ordering::Relaxed), cluster.tenancy.max_connections.get());
        let silent = Mutex::default();
        let new = Arc::new(Connection { id, cloud, credentials, cluster, trust_roots, silent });
        open.insert(tenant, Arc::clone(account), (Arc::clone(&new), 1), limit);
        Ok(new)
    }

    /// Whether the cloud is live, and is asked with the credentials that the spec names.
    pub fn acts_as_provider(&self, account: &Account, view: &dyn ClusterView) -> bool {
        matches!(self.clouds, Clouds::Live { .. })
            && account.identity().is_none_or(|identity| identity.kind != IdentityKind::Named)
            && matches!(self.credentials(account, view), Ok(Credentials::Secret { .. }) | Err(_))
    }

    fn credentials(
        &self,
        account: &Account,
        view: &dyn ClusterView,
    ) -> Result<Credentials, Unknown> {
        if let Access::Closed(why) = &account.access {
            return Err(why.clone());
        }
        let ambient = match &self.clouds {
            Clouds::Offline => {
                return Err(Unknown::new(Cause::Offline, "the cloud is not asked offline"));
            }
            Clouds::Inventory(_) => Ambient::Always,
            Clouds::Live { ambient, .. } => *ambient,
        };
        credentials::choose(account, ambient, view)
    }

    fn connect(
        &self,
        account: &Arc<Account>,
        credentials: Credentials,
        cluster: &ClusterInfo,
    ) -> Result<Arc<dyn Cloud>, Unknown> {
        let providers = match &self.clouds {
            Clouds::Inventory(inventory) => {
                return inventory.connect(account, credentials, cluster);
            }
            Clouds::Live { providers, .. } => providers.as_slice(),
            Clouds::Offline => &[],
        };
        let platform = account.platform;
        let provider = providers.iter().find(|provider| provider.serves(platform));
        let missing = || {
            let feature = platform.as_str().to_lowercase();
            let detail = format!(
                "this build of machineguard has no {platform} support: use a release, or build \
                 it with `--features {feature}`"
            );
            Unknown::new(Cause::Unavailable, detail)
        };
        provider.ok_or_else(missing)?.connect(account, credentials, cluster)
    }
}
