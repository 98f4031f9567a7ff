//! The cloud traits, implemented for AWS.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use machineguard_cloud::{
    Cloud, Compute, Credentials, ImageProtection, OwnedResources, Provider, Statuses,
};
use machineguard_model::facts::{Answer, Cause, Query, Question, Unknown};
use machineguard_model::instance::Wanted;
use machineguard_model::{Account, Behaviour, ClusterInfo, Platform, aws};
use tokio::sync::OnceCell;

use crate::compute::DryRuns;
use crate::login::Login;
use crate::queries::quotas::{self, UnreadQuotas};
use crate::queries::{self, statuses};
use crate::read_only::ReadOnly;
use crate::session::{
    DEFAULT_WEB_IDENTITY_TOKEN_FILE, Endpoints, IAM, KMS, SERVICE_QUOTAS, Session, Settings,
    parse_region,
};

#[derive(Debug, Default)]
pub struct AwsProvider {
    /// The token for every role that a Secret names, whatever path the Secret gives.
    pub web_identity_token_file: Option<PathBuf>,
    /// A credentials file for the look-ups that a spec's own credentials may not make.
    pub read_only_credentials: Option<PathBuf>,
}

impl Provider for AwsProvider {
    fn serves(&self, platform: Platform) -> bool {
        platform == Platform::Aws
    }

    fn connect(
        &self,
        account: &Account,
        credentials: Credentials,
        cluster: &ClusterInfo,
    ) -> Result<Arc<dyn Cloud>, Unknown> {
        let login = Login::new(account, &credentials)?;
        let is_own = account.identity().is_none_or(|identity| identity.is_own_cluster);
        // The cluster's endpoints serve one region, and its CA bundle is for them.
        let is_here = is_own || cluster.region.as_ref() == Some(&account.scope);
        let ca_bundle = match credentials {
            Credentials::Secret { ca_bundle, .. } if is_here => ca_bundle,
            _ => None,
        };
        let endpoints = if is_here { cluster.service_endpoints.clone() } else { BTreeMap::new() };
        let token_file = self.web_identity_token_file.clone();
        let token_file = token_file.unwrap_or_else(|| DEFAULT_WEB_IDENTITY_TOKEN_FILE.into());
        let settings = Settings {
            region: (!account.scope.is_empty())
                .then(|| parse_region(&account.scope))
                .transpose()?,
            endpoints: Endpoints(endpoints),
            ca_bundle,
            proxy: cluster.proxy.clone(),
            web_identity_token_file: token_file,
        };
        // They may see more than a tenant's identity, even in the same account.
        let read_only = self.read_only_credentials.clone().filter(|_| is_own).map(ReadOnly::new);
        let types_are_optional = account.identity().is_none()
            && !cluster.has(Behaviour::AwsCredentialsDescribeInstanceTypes);
        let session = OnceCell::new();
        Ok(Arc::new(AwsCloud {
            settings,
            login,
            session,
            read_only,
            types_are_optional,
            unread_quotas: UnreadQuotas::default(),
            dry_runs: DryRuns::default(),
        }))
    }
}

pub(crate) struct AwsCloud {
    settings: Settings,
    login: Login,
    session: OnceCell<Arc<Session>>,
    read_only: Option<ReadOnly>,
    /// The stock credentials may describe instance types only from OpenShift 4.12.
    types_are_optional: bool,
    pub unread_quotas: UnreadQuotas,
    dry_runs: DryRuns,
}

impl AwsCloud {
    pub async fn session(&self) -> Result<&Arc<Session>, Unknown> {
        let Login { source, roles, expected_account, .. } = &self.login;
        let open = || async {
            match source {
                Some(identity) => Session::open(&self.settings, identity, roles).await,
                None => Session::open_ambient(&self.settings, roles).await,
            }
            .map(Arc::new)
        };
        let session = self.session.get_or_try_init(open).await?;
        match expected_account {
            Some(expected) if session.account_id().await? != expected => {
                Err(self.login.wrong_account(expected))
            }
            _ => Ok(session),
        }
    }

    /// Asks with the account's credentials and, if they are not permitted, the read-only ones.
    pub async fn read<T, Asking: Future<Output = Result<T, Unknown>>>(
        &self,
        ask: impl Fn(Arc<Session>) -> Asking,
    ) -> Result<T, Unknown> {
        let session = self.session().await?;
        match (ask(Arc::clone(session)).await, &self.read_only) {
            (Err(refusal), Some(read_only)) if refusal.cause == Cause::NotPermitted => {
                read_only.ask(ask, &self.settings, session, &refusal).await
            }
            (answer, _) => answer,
        }
    }
}

#[async_trait]
impl Cloud for AwsCloud {
    async fn answer(&self, query: &Query) -> Result<Answer, Unknown> {
        let Query::Aws(query) = query else {
            let detail = format!("{} is not a question for AWS", query.name());
            return Err(Unknown::new(Cause::NotCovered, detail));
        };
        match query {
            // Never through `read`: other credentials have other permissions.
            aws::Query::DryRun(q) => {
                return Ok(q.found(self.dry_runs.ask(&self.session().await?.ec2, &q.0).await?));
            }
            // A quota and its usage may each need other credentials.
            aws::Query::UsageOfQuota(q) => return Ok(q.maybe(quotas::one(self, q.0).await?)),
            aws::Query::Quotas(q) => return Ok(q.found(quotas::all(self, q.0).await?)),
            _ => {}
        }
        let optional = self.types_are_optional && matches!(query, aws::Query::InstanceTypeNamed(_));
        let expected = move |unknown: Unknown| match unknown.cause {
            Cause::Forbidden if optional => Unknown { cause: Cause::NotPermitted, ..unknown },
            _ => unknown,
        };
        self.read(|session| async move { queries::answer(&session, query).await.map_err(expected) })
            .await
    }

    async fn instance_statuses(&self, wanted: &[Wanted]) -> Result<Statuses, Unknown> {
        Ok(statuses::statuses(&self.session().await?.ec2, wanted).await)
    }

    fn has_controllers_login(&self) -> bool {
        self.login.is_providers
    }

    fn optional_service(&self, query: &Query) -> Option<&'static str> {
        match query {
            Query::Aws(aws::Query::InstanceProfileNamed(_)) => Some(IAM),
            Query::Aws(aws::Query::KmsKeyById(_)) => Some(KMS),
            Query::Aws(aws::Query::UsageOfQuota(_)) => Some(SERVICE_QUOTAS),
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

    fn place(&self) -> String {
        let region =
            self.session.get().map(|session| session.region()).or(self.settings.region.as_ref());
        region.map_or_else(|| "the default region".to_owned(), |region| format!("region {region}"))
    }
}
