//! The flags that say how tenants' clouds are reached.

use std::num::NonZeroUsize;

use machineguard_model::tenancy::{
    DEFAULT_CAPA_SECRET, DEFAULT_MAX_CONNECTIONS, HostedCredentials, PermittedEndpoint, Tenancy,
};

/// Their heading in the help.
pub const TENANT_FLAGS: &str = "Tenants";

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = TENANT_FLAGS)]
pub struct TenancyArgs {
    /// Where CAPA runs, and so where the Secrets of its identities are [default: capa-system]
    #[arg(long, env = "MACHINEGUARD_CAPA_NAMESPACE", value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    capa_namespace: Option<String>,

    /// The Secret there that holds the credentials of CAPA's controller
    #[arg(long, env = "MACHINEGUARD_CAPA_SECRET", value_name = "NAME", default_value = DEFAULT_CAPA_SECRET)]
    capa_secret: String,

    /// Credentials for the HostedClusters of a namespace, or for one of them
    #[arg(
        long,
        env = "MACHINEGUARD_HOSTED_CREDENTIALS",
        value_name = "NAMESPACE[/CLUSTER]=NAMESPACE/SECRET",
        value_delimiter = ','
    )]
    hosted_credentials: Vec<HostedCredentials>,

    /// What a tenant's clouds.yaml may lead to, beside HTTPS at public addresses: a host,
    /// *.DOMAIN, an address or a CIDR
    #[arg(
        long = "tenant-endpoint",
        env = "MACHINEGUARD_TENANT_ENDPOINT",
        value_name = "HOST|CIDR",
        value_delimiter = ','
    )]
    tenant_endpoints: Vec<PermittedEndpoint>,

    /// How many cloud accounts to stay logged in to, counting each region
    #[arg(long, env = "MACHINEGUARD_MAX_CLOUD_CONNECTIONS", value_name = "N", default_value_t = DEFAULT_MAX_CONNECTIONS)]
    max_cloud_connections: NonZeroUsize,
}

impl TenancyArgs {
    pub fn tenancy(&self) -> Tenancy {
        Tenancy {
            capa_namespace: self.capa_namespace.clone(),
            capa_secret: self.capa_secret.clone(),
            hosted_credentials: self.hosted_credentials.clone(),
            endpoints: self.tenant_endpoints.iter().cloned().collect(),
            max_connections: self.max_cloud_connections,
            machine_api_namespaces: None,
        }
    }
}
