//! One HTTP exchange.

use std::error::Error;
use std::iter;
use std::sync::Arc;
use std::time::Duration;

use machineguard_model::Proxy;
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::tenancy::PermittedEndpoints;
use machineguard_model::text::one_line;
use reqwest::header::ACCEPT;
use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder, Identity, Method, NoProxy, RequestBuilder};
use secrecy::ExposeSecret;
use url::Url;

use super::allowance::Allowance;
use super::guard::{Guard, Refusal, Route};
use super::{Reply, trust};
use crate::config::{Config, ConfigError, Trust};

const MAX_BODY_BYTES: usize = 8 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Below Apache's five seconds, so that we do not send on a connection that it is closing.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

/// A tenant's Secret, and what it is held to.
#[derive(Clone)]
pub struct Limits {
    pub endpoints: PermittedEndpoints,
    pub allowance: Allowance,
}

pub struct Http {
    client: Client,
    tenant: Option<Guarded>,
}

struct Guarded {
    guard: Guard,
    /// A resolver is not told the scheme, so each has a client.
    filtered_https: Client,
    filtered_http: Client,
    allowance: Allowance,
}

impl Http {
    /// With no `proxy`, it honours `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`. Blocks while it
    /// loads the system's roots.
    pub fn new(
        config: &Config,
        (proxy, proxies): (Option<&Proxy>, Vec<reqwest::Proxy>),
        limits: Option<Limits>,
    ) -> Result<Self, ConfigError> {
        let guarded = |Limits { endpoints, allowance }: Limits| {
            let guard = Guard::new(endpoints, proxy);
            let filtered = |is_https| {
                let resolver = Arc::new(guard.resolver(&allowance.tenant, is_https));
                client(Client::builder().no_proxy().dns_resolver(resolver), config)
            };
            let (filtered_https, filtered_http) = (filtered(true)?, filtered(false)?);
            Ok::<_, ConfigError>(Guarded { guard, filtered_https, filtered_http, allowance })
        };
        let proxied = proxies.into_iter().fold(Client::builder(), ClientBuilder::proxy);
        Ok(Self { client: client(proxied, config)?, tenant: limits.map(guarded).transpose()? })
    }

    /// For a caller that sends and reads without us. A tenant's endpoints have none.
    pub fn unguarded(&self) -> Option<&Client> {
        self.tenant.is_none().then_some(&self.client)
    }

    pub fn request(
        &self,
        service: &str,
        method: Method,
        url: Url,
    ) -> Result<RequestBuilder, Unknown> {
        let Some(tenant) = &self.tenant else { return Ok(self.client.request(method, url)) };
        let client = match tenant.guard.route(&url).map_err(|refusal| refusal.of(service))? {
            Route::Open => &self.client,
            Route::Filtered { is_https: true } => &tenant.filtered_https,
            Route::Filtered { is_https: false } => &tenant.filtered_http,
        };
        Ok(client.request(method, url))
    }

    pub async fn send(
        &self,
        service: &'static str,
        request: RequestBuilder,
    ) -> Result<Reply, Unknown> {
        let sending = request.header(ACCEPT, "application/json").send();
        let mut response = sending.await.map_err(|error| unreachable(service, error))?;
        let broken = |_| Unknown::new(Cause::Unavailable, format!("{service}'s reply broke off"));
        let allowance = self.tenant.as_ref().map(|tenant| &tenant.allowance);
        let (mut body, mut shares) = (Vec::new(), Vec::new());
        while let Some(chunk) = response.chunk().await.map_err(broken)? {
            if body.len() + chunk.len() > MAX_BODY_BYTES {
                let detail = format!("{service}'s reply is over {} MiB", MAX_BODY_BYTES >> 20);
                return Err(Unknown::new(Cause::BadResponse, detail));
            }
            let reserved = body.capacity();
            body.extend_from_slice(&chunk);
            if let Some(allowance) = allowance.filter(|_| body.capacity() > reserved) {
                shares.push(allowance.take(service, body.capacity() - reserved)?);
            }
        }
        let (path, status) = (response.url().path(), response.status());
        tracing::debug!(service, path, status = status.as_u16(), "called OpenStack");
        let is_login = path.ends_with("/auth/tokens");
        let held = allowance.map(|it| it.hold(service, &body, is_login)).transpose()?;
        Ok(Reply::new(service, status, std::mem::take(response.headers_mut()), &body).holding(held))
    }
}

pub fn proxies(proxy: &Proxy) -> Result<Vec<reqwest::Proxy>, Unknown> {
    let http = proxy.http.as_ref().map(reqwest::Proxy::http);
    let https = proxy.https.as_ref().map(reqwest::Proxy::https);
    let exempting = |it: reqwest::Proxy| it.no_proxy(NoProxy::from_string(&proxy.no_proxy));
    let both = http.into_iter().chain(https);
    both.map(|it| it.map(exempting).map_err(|_| Proxy::unusable())).collect()
}

fn client(builder: ClientBuilder, config: &Config) -> Result<Client, ConfigError> {
    let builder = builder
        .user_agent(concat!("machineguard/", env!("CARGO_PKG_VERSION")))
        // A redirect would carry the token, or the password, to wherever it points.
        .redirect(Policy::none())
        // The `openstack` crate turns it on, and a typed reply is inflated without a limit.
        .no_gzip()
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_idle_timeout(IDLE_TIMEOUT);
    let own = config.client_certificate.as_ref().map(ExposeSecret::expose_secret);
    let verifying = |bundle| trust::client_config(bundle, own);
    let builder = match &config.trust {
        Trust::System => builder.use_preconfigured_tls(verifying(None)?),
        Trust::Bundle(pem) => builder.use_preconfigured_tls(verifying(Some(pem))?),
        Trust::Anyone => {
            let own = own.map(Identity::from_pem).transpose();
            let own = own.map_err(|_| ConfigError::BadClientCertificate)?;
            let builder = builder.danger_accept_invalid_certs(true).tls_built_in_root_certs(false);
            own.into_iter().fold(builder, ClientBuilder::identity)
        }
    };
    builder.build().map_err(|_| match own {
        Some(_) => ConfigError::BadClientCertificate,
        None => ConfigError::NoTls,
    })
}

fn unreachable(service: &str, error: reqwest::Error) -> Unknown {
    let mut causes = iter::successors(error.source(), |&error| error.source());
    if let Some(refusal) = causes.find_map(|cause| cause.downcast_ref::<Refusal>()) {
        return refusal.of(service);
    }
    let cause = if error.is_timeout() {
        "the connection timed out".to_owned()
    } else {
        root_cause(&error.without_url())
    };
    Unknown::new(Cause::Unavailable, format!("{service} cannot be reached: {cause}"))
}

/// The innermost error, without its third clause: there rustls tells the time, and the same fault
/// must read the same each time.
fn root_cause(error: &(dyn Error + 'static)) -> String {
    let root = iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error);
    one_line(&root.to_string()).split(": ").take(2).collect::<Vec<_>>().join(": ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, thiserror::Error)]
    #[error("error sending request")]
    struct Outer(#[source] std::io::Error);

    #[test]
    fn the_root_cause_is_kept_without_the_time_of_day() {
        let expired = "invalid peer certificate: certificate expired: verification time 1700000000";
        let cause = root_cause(&Outer(std::io::Error::other(expired)));
        assert_eq!(cause, "invalid peer certificate: certificate expired");
    }
}
