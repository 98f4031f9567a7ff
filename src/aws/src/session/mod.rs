//! The AWS services, as one identity in one region.

mod action;
mod errors;
mod http;
mod location;
mod role_chain;
mod service;
mod user_files;
mod web_identity;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use aws_config::identity::IdentityCache;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_smithy_runtime_api::client::http::SharedHttpClient;
use machineguard_cloud::aws_credentials::Identity;
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::{Proxy, Role};
use tokio::sync::OnceCell;

pub(crate) use action::{Action, IAM, KMS, SERVICE_QUOTAS};
pub(crate) use location::{Endpoints, parse_region};
use role_chain::RoleChain;
pub(crate) use service::{Request, Service, list_pages};
use user_files::UserFiles;
pub use web_identity::DEFAULT_WEB_IDENTITY_TOKEN_FILE;
use web_identity::WebIdentity;

const ELB: &str = "ELASTIC_LOAD_BALANCING";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A `credential_process` may wait for the user, and a chain of roles takes several calls. This is
/// just within the time-out of a call.
const SLOW_LOGIN_TIMEOUT: Duration = Duration::from_secs(14);

/// Everything about a session but who it is.
#[derive(Clone)]
pub(crate) struct Settings {
    /// Only the user's own profile may supply a missing region.
    pub region: Option<Region>,
    pub endpoints: Endpoints,
    pub ca_bundle: Option<Arc<str>>,
    pub proxy: Option<Arc<Proxy>>,
    pub web_identity_token_file: PathBuf,
}

pub(crate) type Ec2 = Service<aws_sdk_ec2::Client>;

pub(crate) struct Session {
    pub ec2: Ec2,
    /// With a limiter of its own, so that long listings neither delay nor pause other calls.
    pub ec2_for_sums: Ec2,
    pub elb: Service<aws_sdk_elasticloadbalancing::Client>,
    pub elb_v2: Service<aws_sdk_elasticloadbalancingv2::Client>,
    pub iam: Service<aws_sdk_iam::Client>,
    pub kms: Service<aws_sdk_kms::Client>,
    pub service_quotas: Service<aws_sdk_servicequotas::Client>,
    sts: Service<aws_sdk_sts::Client>,
    region: Region,
    account_id: OnceCell<String>,
    /// Keeps it on offer to other sessions.
    _shared_client: Option<Arc<SharedHttpClient>>,
}

/// A service of one SDK crate. The crates have the same builders, but no trait in common.
macro_rules! service {
    ($sdk:ident, $name:expr, $config:expr, $endpoints:expr) => {{
        let mut builder = $sdk::config::Builder::from($config);
        if let Some(url) = $endpoints.url($name) {
            builder = builder.endpoint_url(url);
        }
        // The call limiter and the cache decide when to ask again.
        let config = builder
            .retry_config(RetryConfig::disabled())
            .timeout_config(TimeoutConfig::builder().connect_timeout(CONNECT_TIMEOUT).build())
            .build();
        Service::new($name, $sdk::Client::from_conf(config))
    }};
}

impl Session {
    /// The configuration is built from nothing, not loaded, so it has no provider chain that could
    /// fall back to the environment, a profile or the metadata service.
    pub async fn open(
        settings: &Settings,
        identity: &Identity,
        roles: &[Role],
    ) -> Result<Self, Unknown> {
        let (settings, identity, roles) = (settings.clone(), identity.clone(), roles.to_vec());
        run_blocking(move || {
            let client = http::shared_client(&settings)?;
            let anonymous = SdkConfig::builder()
                .behavior_version(BehaviorVersion::latest())
                .region(settings.region)
                .http_client(SharedHttpClient::clone(&client))
                .identity_cache(IdentityCache::lazy().build())
                .build();
            let credentials = match identity {
                Identity::Keys { id, key, token } => {
                    SharedCredentialsProvider::new(Credentials::new(id, key, token, None, "Secret"))
                }
                Identity::Role { arn: role_arn } => {
                    let sts = service!(aws_sdk_sts, "STS", &anonymous, settings.endpoints);
                    let token_file = settings.web_identity_token_file;
                    SharedCredentialsProvider::new(WebIdentity { sts, role_arn, token_file })
                }
            };
            let config = anonymous.into_builder().credentials_provider(credentials).build();
            let session =
                Self::new(&assuming(roles, config, &settings.endpoints), &settings.endpoints)?;
            Ok(Self { _shared_client: Some(client), ..session })
        })
        .await
    }

    /// As the user, by the SDK's default chain.
    pub async fn open_ambient(settings: &Settings, roles: &[Role]) -> Result<Self, Unknown> {
        let Settings { region, endpoints, ca_bundle, proxy, .. } = settings.clone();
        let UserFiles { files, profile, ca_bundle: of_profile, keys } =
            run_blocking(user_files::read).await?;
        let http =
            run_blocking(move || http::client(ca_bundle.as_deref(), of_profile, proxy.as_deref()))
                .await?;
        let mut loader = aws_config::defaults(BehaviorVersion::latest())
            .http_client(http)
            .profile_files(files)
            .profile_name(profile)
            .identity_cache(IdentityCache::lazy().load_timeout(SLOW_LOGIN_TIMEOUT).build());
        if let Some(region) = region {
            loader = loader.region(region);
        }
        if let Some(keys) = keys {
            loader = loader.credentials_provider(keys);
        }
        let (config, roles) = (loader.load().await, roles.to_vec());
        run_blocking(move || Self::new(&assuming(roles, config, &endpoints), &endpoints)).await
    }

    fn new(config: &SdkConfig, endpoints: &Endpoints) -> Result<Self, Unknown> {
        let no_region = || {
            let detail = "neither the spec nor the AWS profile names a region";
            Unknown::new(Cause::NoCredentials, detail)
        };
        let region = parse_region(config.region().ok_or_else(no_region)?.as_ref())?;
        let for_iam = config.to_builder().region(location::iam_region(&region)).build();
        let ec2: Ec2 = service!(aws_sdk_ec2, "EC2", config, endpoints);
        Ok(Self {
            region,
            ec2_for_sums: Service::new("EC2", ec2.client.clone()),
            ec2,
            elb: service!(aws_sdk_elasticloadbalancing, ELB, config, endpoints),
            elb_v2: service!(aws_sdk_elasticloadbalancingv2, ELB, config, endpoints),
            iam: service!(aws_sdk_iam, IAM, &for_iam, endpoints),
            kms: service!(aws_sdk_kms, KMS, config, endpoints),
            service_quotas: service!(aws_sdk_servicequotas, SERVICE_QUOTAS, config, endpoints),
            sts: service!(aws_sdk_sts, "STS", config, endpoints),
            account_id: OnceCell::new(),
            _shared_client: None,
        })
    }

    pub fn region(&self) -> &Region {
        &self.region
    }

    pub async fn account_id(&self) -> Result<&str, Unknown> {
        const ACTION: Action = Action::required("sts:GetCallerIdentity");
        let ask = || {
            self.sts
                .get(ACTION, self.sts.client.get_caller_identity().send(), |caller| caller.account)
        };
        self.account_id.get_or_try_init(ask).await.map(String::as_str)
    }
}

/// `config` as the last of `roles`, the first of which its own credentials assume.
fn assuming(roles: Vec<Role>, config: SdkConfig, endpoints: &Endpoints) -> SdkConfig {
    let Some(source) = config.credentials_provider().filter(|_| !roles.is_empty()) else {
        return config;
    };
    let sts = service!(aws_sdk_sts, "STS", &config, endpoints);
    let chain = RoleChain { sts, source, roles, last_failure: Default::default() };
    config
        .into_builder()
        .credentials_provider(SharedCredentialsProvider::new(chain))
        .identity_cache(IdentityCache::lazy().load_timeout(SLOW_LOGIN_TIMEOUT).build())
        .build()
}

/// Building a client reads the trust roots from disk.
async fn run_blocking<T: Send + 'static>(
    build: impl FnOnce() -> Result<T, Unknown> + Send + 'static,
) -> Result<T, Unknown> {
    let failed = |error| {
        Unknown::new(Cause::Unavailable, format!("the AWS client could not be built: {error}"))
    };
    tokio::task::spawn_blocking(build).await.map_err(failed)?
}
