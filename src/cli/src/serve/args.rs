//! The flags of `serve`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::BoolishValueParser;
use machineguard_engine::Settings;
use machineguard_process::flags::{address, duration};
use tracing::level_filters::LevelFilter;

use crate::setup::Sources;

const AMBIENT_CREDENTIALS: &str =
    "Use this process's own cloud credentials for a spec whose Secret has no name";

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  machineguard serve --demo\n  machineguard serve --tls-cert tls.crt --tls-key tls.key --listen 0.0.0.0:8443",
    mut_arg("ambient_credentials", |flag| flag.help(AMBIENT_CREDENTIALS))
)]
pub struct Args {
    /// Try it with a built-in cloud and a throw-away certificate
    #[arg(long, env = "MACHINEGUARD_DEMO", conflicts_with = "inventory", value_parser = BoolishValueParser::new())]
    pub demo: bool,

    /// Where to serve POST /mutate and POST /validate, over HTTPS
    #[arg(long, env = "MACHINEGUARD_LISTEN", value_name = "ADDRESS", default_value = "127.0.0.1:8443", value_parser = address)]
    pub listen: SocketAddr,

    /// Where to serve /healthz, /readyz and /metrics, over plain HTTP
    #[arg(long, env = "MACHINEGUARD_ADMIN_LISTEN", value_name = "ADDRESS", default_value = "127.0.0.1:8081", value_parser = address)]
    pub admin_listen: SocketAddr,

    /// The PEM certificate chain; reloaded when it changes
    #[arg(long, env = "MACHINEGUARD_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,

    /// The PEM private key
    #[arg(long, env = "MACHINEGUARD_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,

    /// Accept only clients with a certificate that this PEM CA signed
    #[arg(long, env = "MACHINEGUARD_TLS_CLIENT_CA", value_name = "FILE", requires = "tls_cert")]
    pub tls_client_ca: Option<PathBuf>,

    /// Turn every denial into a warning
    #[arg(long, env = "MACHINEGUARD_WARN_ONLY", value_parser = BoolishValueParser::new())]
    warn_only: bool,

    /// One more user who is warned but never denied; a * matches any text
    #[arg(
        long = "controller",
        env = "MACHINEGUARD_CONTROLLER",
        value_name = "USER",
        value_delimiter = ','
    )]
    controllers: Vec<String>,

    /// The longest that a review waits for the cloud
    #[arg(long, env = "MACHINEGUARD_CLOUD_TIMEOUT", value_name = "DURATION", default_value = "3s", value_parser = duration)]
    pub cloud_timeout: Duration,

    /// How often to reload the facts that stored sets need; 0s never does
    #[arg(long, env = "MACHINEGUARD_REFRESH_INTERVAL", value_name = "DURATION", default_value = "40s", value_parser = duration)]
    pub refresh_interval: Duration,

    /// After SIGTERM, how long to keep serving while not ready
    #[arg(long, env = "MACHINEGUARD_SHUTDOWN_DELAY", value_name = "DURATION", default_value = "0s", value_parser = duration)]
    pub shutdown_delay: Duration,

    /// error, warn, info, debug or trace
    #[arg(long, env = "MACHINEGUARD_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    pub log_level: LevelFilter,

    #[command(flatten)]
    pub sources: Sources,
}

impl Args {
    pub fn settings(&self) -> Settings {
        let cluster = &self.sources.live.cluster;
        let tenants = cluster.tenant_scope();
        let shared = cluster.namespaces.iter().filter(|namespace| tenants.covers_any(namespace));
        Settings {
            warn_only: self.warn_only,
            controllers: self.controllers.iter().filter(|user| !user.is_empty()).cloned().collect(),
            machine_api_namespaces: cluster.namespaces.clone(),
            shared_with_tenants: shared.cloned().collect(),
        }
    }
}
