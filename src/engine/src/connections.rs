//! Which cloud answers for an account.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use machineguard_inventory::Inventory;
use machineguard_model::Account;
use machineguard_model::facts::{Answer, Cause, Fact, Query, Unknown};
use moka::sync::Cache;

use crate::{Cloud, ClusterView, Credentials, Provider};

const MAX_CONNECTIONS: u64 = 256;
const IDLE_CONNECTION: Duration = Duration::from_secs(30 * 60);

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
        let current = |connection: &Arc<Connection>| connection.credentials == credentials;
        if let Some(connection) = self.open.get(account).filter(current) {
            return Ok(connection);
        }
        let cloud = self.connect(account, credentials.clone(), view)?;
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let new = || Arc::new(Connection { id, cloud, credentials: credentials.clone() });
        // Of several simultaneous requests, one connection wins, so that they share one login.
        Ok(self
            .open
            .entry_by_ref(account)
            .or_insert_with_if(new, |open| !current(open))
            .into_value())
    }

    fn credentials(
        &self,
        account: &Account,
        view: &dyn ClusterView,
    ) -> Result<Credentials, Unknown> {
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
        if unnamed || account.scope.is_empty() {
            return Err(Unknown::new(
                Cause::NoCredentials,
                "the spec does not say which credentials or region to use",
            ));
        }
        match view.secret(&account.secret) {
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
        view: &dyn ClusterView,
    ) -> Result<Arc<dyn Cloud>, Unknown> {
        let providers = match &self.clouds {
            Clouds::Inventory(inventory) => {
                return Ok(Arc::new(Recorded {
                    inventory: Arc::clone(inventory),
                    account: Arc::clone(account),
                }));
            }
            Clouds::Live { providers, .. } => providers.as_slice(),
            Clouds::Offline => &[],
        };
        let platform = account.platform;
        let provider = providers.iter().find(|provider| provider.platform() == platform);
        let missing =
            || Unknown::new(Cause::NotCovered, format!("this build has no {platform} support"));
        provider.ok_or_else(missing)?.connect(account, credentials, &view.info())
    }
}

struct Recorded {
    inventory: Arc<Inventory>,
    account: Arc<Account>,
}

#[async_trait::async_trait]
impl Cloud for Recorded {
    async fn answer(&self, query: &Query) -> Result<Answer, Unknown> {
        self.inventory.answer(&self.account, query)
    }

    fn place(&self) -> String {
        self.inventory.place(&self.account)
    }
}
