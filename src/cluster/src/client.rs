//! Finding the cluster, as kubectl does.

use std::env;
use std::ffi::OsString;
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::Once;
use std::time::Duration;

use hyper::header::HeaderValue;
use kube::client::{AuthError, ClientBuilder};
use kube::config::Kubeconfig;
use kube::{Client, Config};
use machineguard_model::syntax::is_dns_label;
use machineguard_model::tenancy::Tenancy;
use machineguard_model::{ClusterInfo, Platform, names};
use secrecy::ExposeSecret;
use tower::BoxError;
use tower::util::MapErrLayer;

use crate::{Error, TenantNamespace, TenantScope, kubeconfig};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// The default of `--namespace` goes by the switch's text, so no other spelling may turn it on.
const YES: [&str; 3] = ["true", "yes", "1"];

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterArgs {
    /// The kubeconfig [default: $KUBECONFIG, ~/.kube/config, then the pod's service account]
    #[arg(long, env = "MACHINEGUARD_KUBECONFIG", value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,

    /// The kubeconfig context [default: the current one]
    #[arg(id = "context", long, env = "MACHINEGUARD_CONTEXT", value_name = "NAME", action = clap::ArgAction::Set)]
    pub contexts: Vec<String>,

    /// The Machine API namespaces, whose Secrets are read
    #[arg(
        short,
        long = "namespace",
        env = "MACHINEGUARD_NAMESPACE",
        value_name = "NAME",
        value_delimiter = ',',
        default_value = names::DEFAULT_NAMESPACE,
        default_value_ifs(YES.map(|yes| ("no_machine_api", yes, None::<&str>))),
        value_parser = clap::builder::NonEmptyStringValueParser::new()
    )]
    pub namespaces: Vec<String>,

    /// Have no Machine API namespace, as on a cluster that is not OpenShift
    #[arg(long, env = "MACHINEGUARD_NO_MACHINE_API", conflicts_with = "namespaces", value_parser = switch)]
    no_machine_api: bool,

    /// A namespace of Cluster API's or HyperShift's objects, or * for all. FAMILY is cluster-api
    /// or hypershift. Without it, both are meant
    #[arg(
        long = "tenant-namespace",
        env = "MACHINEGUARD_TENANT_NAMESPACE",
        value_name = "[FAMILY=]NAME",
        value_delimiter = ','
    )]
    pub tenant_namespaces: Vec<TenantNamespace>,

    /// A further namespace in which the Secrets of OpenStackClusterIdentities may be read
    #[arg(
        long = "identity-namespace",
        help_heading = crate::TENANT_FLAGS,
        env = "MACHINEGUARD_IDENTITY_NAMESPACE",
        value_name = "NAME",
        value_delimiter = ',',
        value_parser = clap::builder::NonEmptyStringValueParser::new()
    )]
    pub identity_namespaces: Vec<String>,

    #[arg(skip)]
    is_for_command: bool,

    /// The cluster's infra ID, where no Infrastructure object gives it
    #[arg(long, env = "MACHINEGUARD_INFRA_ID", value_name = "ID")]
    pub infra_id: Option<String>,

    /// aws or openstack, where no Infrastructure object gives it
    #[arg(long, env = "MACHINEGUARD_PLATFORM")]
    pub platform: Option<Platform>,

    /// The AWS region, where no Infrastructure object gives it
    #[arg(long, env = "MACHINEGUARD_REGION")]
    pub region: Option<String>,

    #[command(flatten)]
    pub tenancy: crate::tenancy_args::TenancyArgs,
}

pub struct Connection {
    pub client: Client,
    /// `None` inside a pod.
    pub context: Option<String>,
}

impl ClusterArgs {
    /// For a command that takes one.
    pub fn context(&self) -> Option<&str> {
        self.contexts.first().map(String::as_str)
    }

    /// For objects that name none.
    pub fn namespace(&self) -> &str {
        self.namespaces.first().map_or(names::DEFAULT_NAMESPACE, String::as_str)
    }

    /// For a command, to which the `--namespace` namespaces are tenant namespaces too.
    #[must_use]
    pub fn for_command(&self) -> Self {
        Self { is_for_command: true, ..self.clone() }
    }

    pub fn tenant_scope(&self) -> TenantScope {
        let mut scope = TenantScope::new(&self.tenant_namespaces);
        let implied = self.namespaces.iter().filter(|it| self.is_for_command && is_dns_label(it));
        implied.for_each(|namespace| scope.add(None, namespace));
        scope
    }

    /// `info`, with its blanks filled from the flags.
    pub fn complete(&self, info: ClusterInfo) -> ClusterInfo {
        let machine_api_namespaces = Some(self.namespaces.clone());
        ClusterInfo {
            infra_id: info.infra_id.or_else(|| self.infra_id.clone()),
            platform: info.platform.or(self.platform),
            region: info.region.or_else(|| self.region.clone()),
            tenancy: Tenancy { machine_api_namespaces, ..self.tenancy.tenancy() }.into(),
            ..info
        }
    }

    /// Makes no request.
    pub async fn required_client(&self) -> Result<Client, Error> {
        self.client().await?.ok_or_else(no_kubeconfig)
    }

    /// `None` when nothing points to a cluster. Makes no request.
    pub async fn client(&self) -> Result<Option<Client>, Error> {
        Ok(self.connection().await?.map(|connection| connection.client))
    }

    pub async fn required_connection(&self) -> Result<Connection, Error> {
        self.connection().await?.ok_or_else(no_kubeconfig)
    }

    /// The client with the name of its context. A kubeconfig may be a pipe, and so is read once.
    pub async fn connection(&self) -> Result<Option<Connection>, Error> {
        let merged = self.merged_kubeconfig()?;
        let config = match &merged {
            Some(merged) => kubeconfig::select(merged, self.context())?,
            None if self.context().is_some() => {
                return Err(Error::Kubeconfig("--context is given, but there is none".to_owned()));
            }
            None if env::var_os("KUBERNETES_SERVICE_HOST").is_some() => {
                Config::incluster().map_err(|error| Error::InCluster(error.into()))?
            }
            None => return Ok(None),
        };
        let context = self.context().map(str::to_owned).or_else(|| merged?.current_context);
        Ok(Some(Connection { client: connect(config)?, context }))
    }

    /// The merged kubeconfig, for a command that asks every context.
    pub fn merged_kubeconfig(&self) -> Result<Option<Kubeconfig>, Error> {
        if let Some(path) = &self.kubeconfig {
            return kubeconfig::read([path]).map(Some);
        }
        let paths: Vec<PathBuf> = match kubeconfig_variable() {
            Some(list) => env::split_paths(&list).collect(),
            None => env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
        };
        // Like kubectl, pass over files that do not exist, and take an empty one for no cluster.
        let merged = kubeconfig::read(paths.iter().filter(|path| path.is_file()))?;
        Ok(Some(merged).filter(|merged| !merged.clusters.is_empty()))
    }
}

fn switch(text: &str) -> Result<bool, &'static str> {
    match text {
        "false" | "no" | "0" => Ok(false),
        _ => YES.contains(&text).then_some(true).ok_or("expected true, yes, 1, false, no or 0"),
    }
}

fn kubeconfig_variable() -> Option<OsString> {
    env::var_os("KUBECONFIG").filter(|list| !list.is_empty())
}

/// Why [`ClusterArgs::client`] gave none.
pub fn no_kubeconfig() -> Error {
    Error::NoKubeconfig(match kubeconfig_variable() {
        Some(list) => format!("KUBECONFIG={}", list.display()),
        None => "~/.kube/config, and KUBECONFIG is not set".to_owned(),
    })
}

/// Makes no request, but waits for the context's credential plug-in.
pub fn client_of_context(merged: &Kubeconfig, context: &str) -> Result<Client, Error> {
    connect(kubeconfig::select(merged, Some(context))?)
}

fn connect(mut config: Config) -> Result<Client, Error> {
    config.connect_timeout = Some(CONNECT_TIMEOUT);
    let builder =
        catch_bad_token(config, ClientBuilder::try_from)?.map_err(|error| match error {
            kube::Error::Auth(cause) => Error::Login(without_output(&cause)),
            // Its text has the URL, and so the password.
            kube::Error::ProxyProtocolUnsupported { .. } => {
                Error::Kubeconfig("the proxy's scheme is not http, https or socks5".to_owned())
            }
            other => Error::Client(other.into()),
        })?;
    // The plug-in runs again in any request that finds its token expired.
    let redact = |error: BoxError| match error.downcast_ref() {
        Some(cause) => AuthError::AuthExec(without_output(cause)).into(),
        None => error,
    };
    Ok(builder.with_layer(&MapErrLayer::new(redact)).build())
}

/// kubectl refuses a token that no header can hold. kube panics, and shows us no plug-in's token.
fn catch_bad_token<T>(config: Config, build: fn(Config) -> T) -> Result<T, Error> {
    static SILENCE: Once = Once::new();
    let bad = || Error::Login("the token has a line break or another control character".to_owned());
    let token = config.auth_info.token.as_ref().map_or("", ExposeSecret::expose_secret);
    HeaderValue::from_str(token).map_err(|_| bad())?;
    SILENCE.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if cfg!(panic = "abort") || !panic.to_string().contains("token is not valid header") {
                report(panic);
            }
        }));
    });
    panic::catch_unwind(AssertUnwindSafe(|| build(config))).map_err(|_| bad())
}

/// kube's words quote what a credential plug-in printed, and so perhaps a token.
fn without_output(error: &AuthError) -> String {
    match error {
        AuthError::AuthExecRun { out, .. } => {
            format!("the credential plug-in failed ({}), or has to ask you something", out.status)
        }
        AuthError::AuthExecParse(_)
        | AuthError::ParseTokenKey(_)
        | AuthError::MalformedTokenExpirationDate(_) => {
            "the credential plug-in failed to print a valid credential".to_owned()
        }
        other => other.to_string(),
    }
}
