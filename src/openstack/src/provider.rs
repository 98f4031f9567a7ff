//! The cloud traits, implemented for OpenStack.

use std::sync::Arc;

use async_trait::async_trait;
use machineguard_cloud::{
    Cloud, Compute, Credentials, ImageProtection, OwnedResources, Provider, Statuses,
};
use machineguard_model::facts::{Answer, Cause, Query, Question, Unknown};
use machineguard_model::instance::Wanted;
use machineguard_model::text::quoted;
use machineguard_model::{Account, ClusterInfo, IdentityKind, Platform, openstack as os};
use tokio::sync::OnceCell;

use crate::config::Source;
use crate::in_flight::InFlight;
use crate::queries::{self, statuses};
use crate::session::{Allowance, Allowances, Http, Limits, Service, Session, proxies};
use crate::stock_login;

#[derive(Default)]
pub struct OpenStackProvider {
    /// Outlives a connection, which a changed Secret replaces.
    in_flight: Arc<InFlight>,
    allowances: Allowances,
}

impl Provider for OpenStackProvider {
    fn serves(&self, platform: Platform) -> bool {
        platform == Platform::OpenStack
    }

    fn connect(
        &self,
        account: &Account,
        credentials: Credentials,
        cluster: &ClusterInfo,
    ) -> Result<Arc<dyn Cloud>, Unknown> {
        let source = Arc::new(Source::new(account, credentials, cluster));
        let in_flight = Arc::clone(&self.in_flight);
        let proxies = cluster.proxy.as_deref().map(proxies).transpose()?.unwrap_or_default();
        let is_tenants = account.identity().is_some_and(|identity| identity.is_tenants_secret);
        let limits = (is_tenants && source.is_secret()).then(|| Limits {
            endpoints: cluster.tenancy.endpoints.clone(),
            allowance: Allowance { all: self.allowances.clone(), tenant: share_holder(account) },
        });
        Ok(Arc::new(Project { source, proxies, limits, session: OnceCell::new(), in_flight }))
    }
}

/// A tenant can make any number of Secrets. An administrator keeps many tenants' in one namespace.
fn share_holder(account: &Account) -> String {
    match account.identity().map(|identity| &identity.kind) {
        Some(IdentityKind::Named | IdentityKind::Shared) => account.secret.to_string(),
        _ => account.secret.namespace.clone(),
    }
}

/// The project that one entry of a `clouds.yaml` logs in to.
pub struct Project {
    source: Arc<Source>,
    proxies: Vec<reqwest::Proxy>,
    limits: Option<Limits>,
    session: OnceCell<Session>,
    pub in_flight: Arc<InFlight>,
}

impl Project {
    pub async fn session(&self) -> Result<&Session, Unknown> {
        let open = || async {
            let (source, proxies) = (Arc::clone(&self.source), self.proxies.clone());
            let limits = self.limits.clone();
            // Both the user's clouds.yaml and the system's trust roots are read from disk.
            let opening = tokio::task::spawn_blocking(move || {
                let open = |config| {
                    let http = Http::new(&config, (source.proxy(), proxies), limits)?;
                    Ok(Session::new(config, http))
                };
                source.load().and_then(open).map_err(|error| source.unusable(&error))
            });
            let stopped =
                |_| Err(Unknown::new(Cause::Unavailable, "the OpenStack client did not start"));
            opening.await.unwrap_or_else(stopped)
        };
        self.session.get_or_try_init(open).await
    }
}

#[async_trait]
impl Cloud for Project {
    async fn answer(&self, query: &Query) -> Result<Answer, Unknown> {
        match query {
            Query::OpenStack(os::Query::StockLogin(asked)) if self.source.is_stock() => {
                Ok(asked.found(stock_login::check(self, &self.source).await?))
            }
            Query::OpenStack(query) => queries::answer(self.session().await?, query).await,
            _ => Err(Unknown::new(Cause::NotCovered, "the question is for another cloud")),
        }
    }

    async fn instance_statuses(&self, wanted: &[Wanted]) -> Result<Statuses, Unknown> {
        Ok(statuses::statuses(self.session().await?, wanted).await)
    }

    fn has_controllers_login(&self) -> bool {
        self.source.is_providers()
    }

    async fn renew_login(&self) -> Result<(), Unknown> {
        self.session().await?.renew_login().await
    }

    fn place(&self) -> String {
        // Only Keystone knows the project of an application credential.
        let project = self.session.get().and_then(Session::place);
        project.unwrap_or_else(|| format!("cloud {}", quoted(self.source.cloud())))
    }

    fn optional_service(&self, query: &Query) -> Option<&'static str> {
        match query {
            Query::OpenStack(os::Query::ClassLimits(_)) => Some(Service::Keystone.name()),
            Query::OpenStack(os::Query::ClassUsage(_)) => Some(Service::Placement.name()),
            _ => None,
        }
    }

    fn compute(&self) -> Option<&dyn Compute> {
        Some(self)
    }

    fn owned_resources(&self) -> Option<&dyn OwnedResources> {
        Some(self)
    }

    fn image_protection(&self) -> Option<&dyn ImageProtection> {
        Some(self)
    }
}
