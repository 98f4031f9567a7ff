//! Which cloud answers for an account.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use machineguard_cloud::inventory::Inventory;
use machineguard_cloud::{Cloud, Credentials, Provider, trust_roots_modified};
use machineguard_model::facts::{Cause, Fact, Query, Unknown};
use machineguard_model::{Access, Account, ClusterInfo, IdentityKind};
use moka::sync::Cache;
use parking_lot::Mutex;

use crate::ClusterView;

const MAX_CONNECTIONS: u64 = 256;
const IDLE_CONNECTION: Duration = Duration::from_secs(30 * 60);
/// A service that fails sooner than this may as well be asked each time.
const NOTICEABLE_WAIT: Duration = Duration::from_secs(1);

/// Where facts about the cloud come from.
pub enum Clouds {
    Offline,
    Inventory(Arc<Inventory>),
    Live { providers: Vec<Arc<dyn Provider>>, ambient: Ambient },
}

/// When the process's own cloud credentials stand in for a spec's Secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ambient {
    Never,
    /// For a spec whose Secret has no name, as the AWS provider does.
    ForUnnamedSecrets,
    Always,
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

pub(crate) struct Connections {
    clouds: Clouds,
    open: Cache<Arc<Account>, Arc<Connection>>,
    next_id: AtomicU64,
}

impl Connections {
    pub fn new(clouds: Clouds) -> Self {
        let open = Cache::builder()
            .max_capacity(MAX_CONNECTIONS)
            .eviction_policy(moka::policy::EvictionPolicy::lru())
            .time_to_idle(IDLE_CONNECTION)
            .build();
        Self { clouds, open, next_id: AtomicU64::new(0) }
    }

    pub fn get(
        &self,
        account: &Arc<Account>,
        view: &dyn ClusterView,
    ) -> Result<Arc<Connection>, Unknown> {
        let credentials = self.credentials(account, view)?;
        let (cluster, trust_roots) = (view.info(), trust_roots_modified());
        let current = |open: &Arc<Connection>| {
            open.credentials == credentials
                && open.cluster == cluster
                && open.trust_roots == trust_roots
        };
        if let Some(connection) = self.open.get(account).filter(current) {
            return Ok(connection);
        }
        let cloud = self.connect(account, credentials.clone(), &cluster)?;
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let new = || {
            let (credentials, cluster) = (credentials.clone(), Arc::clone(&cluster));
            Arc::new(Connection {
                id,
                cloud,
                credentials,
                cluster,
                trust_roots,
                silent: Mutex::default(),
            })
        };
        // Of several simultaneous requests, one connection wins, so that they share one login.
        Ok(self
            .open
            .entry_by_ref(account)
            .or_insert_with_if(new, |open| !current(open))
            .into_value())
    }

    /// Whether the cloud is live, and is asked with the credentials that the spec names.
    pub fn acts_as_provider(&self, account: &Account, view: &dyn ClusterView) -> bool {
        matches!(self.clouds, Clouds::Live { .. })
            && !matches!(self.credentials(account, view), Ok(Credentials::Ambient))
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
        let unnamed = account.secret.name.is_empty();
        if ambient == Ambient::Always || (unnamed && ambient == Ambient::ForUnnamedSecrets) {
            return Ok(Credentials::Ambient);
        }
        if let Some(IdentityKind::Unnamed(why)) = account.identity().map(|it| &it.kind) {
            return Err(why.clone());
        }
        if unnamed || account.scope.is_empty() {
            return Err(Unknown::new(
                Cause::NoCredentials,
                "the spec does not say which credentials or region to use",
            ));
        }
        let can_exist = account.secret.has_valid_name() && account.secret.has_valid_namespace();
        match if can_exist { view.secret(&account.secret) } else { Fact::Absent } {
            Fact::Found(secret) => {
                Ok(Credentials::Secret { secret, ca_bundle: view.ca_bundle(account.platform) })
            }
            Fact::Absent => Err(Unknown::new(
                Cause::NoCredentials,
                format!("Secret {} does not exist", account.secret),
            )),
            Fact::Unknown(unknown) => Err(unknown),
        }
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
