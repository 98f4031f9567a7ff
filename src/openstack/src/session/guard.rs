//! Keeps a tenant's `clouds.yaml`, and the catalog behind it, from leading to internal addresses.

use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::sync::{Arc, LazyLock};

use hyper_util::client::proxy::matcher::Matcher;
use machineguard_model::Proxy;
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::tenancy::{ENDPOINT_FLAG, FairBudget, PermittedEndpoints};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::{Host, Url};

/// Each holds one of tokio's 512 blocking threads until the name server answers, however soon its
/// request gives up.
static NAME_LOOK_UPS: LazyLock<FairBudget> = LazyLock::new(|| FairBudget::new(128));

/// How a permitted request is sent.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Route {
    /// Its host is permitted as it is written.
    Open,
    /// With no proxy, and only to the addresses that a [`FilteringResolver`] lets through.
    Filtered { is_https: bool },
}

/// None names the host, which is part of a Secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Refusal {
    /// Also for a name that has no address, or a tenant could tell which internal names exist.
    #[error("is not HTTPS at a public address")]
    NotPublic,
    #[error("is behind a proxy, which hides the address that its name leads to")]
    Proxied,
    #[error("has a name server that leaves too many look-ups unanswered")]
    Unresolved,
}

impl Refusal {
    pub fn of(self, service: &str) -> Unknown {
        let detail = format!(
            "{service} is not asked, because its endpoint {self}; machineguard's operator can \
            permit it with {ENDPOINT_FLAG}"
        );
        Unknown::new(Cause::Credentials, detail)
    }
}

pub(super) struct Guard {
    permitted: PermittedEndpoints,
    proxies: Matcher,
}

impl Guard {
    /// With no `proxy`, the process's variables count, as they do for the client.
    pub fn new(permitted: PermittedEndpoints, proxy: Option<&Proxy>) -> Self {
        let proxies = match proxy.filter(|it| it.http.is_some() || it.https.is_some()) {
            Some(Proxy { http, https, no_proxy }) => {
                let [http, https] = [http, https].map(|url| url.clone().unwrap_or_default());
                Matcher::builder().http(http).https(https).no(no_proxy).build()
            }
            None => Matcher::from_env(),
        };
        Self { permitted, proxies }
    }

    /// A parsed URL has one spelling for each address, which is also the one that is connected to.
    pub fn route(&self, url: &Url) -> Result<Route, Refusal> {
        let is_https = url.scheme() == "https";
        let address: IpAddr = match url.host().ok_or(Refusal::NotPublic)? {
            Host::Ipv4(address) => address.into(),
            Host::Ipv6(address) => address.into(),
            Host::Domain(name) if self.permitted.lists_host(name) => return Ok(Route::Open),
            // The proxy would resolve the name again, and might be told another address.
            Host::Domain(_) if self.is_proxied(url) => return Err(Refusal::Proxied),
            Host::Domain(_) => return Ok(Route::Filtered { is_https }),
        };
        self.permitted.permits(address, is_https).then_some(Route::Open).ok_or(Refusal::NotPublic)
    }

    fn is_proxied(&self, url: &Url) -> bool {
        url.as_str().parse().is_ok_and(|uri| self.proxies.intercept(&uri).is_some())
    }

    pub fn resolver(&self, tenant: &str, is_https: bool) -> FilteringResolver {
        FilteringResolver { permitted: self.permitted.clone(), tenant: tenant.into(), is_https }
    }
}

/// Resolves names for each new connection, so that no second look-up can give another address.
#[derive(Clone)]
pub(super) struct FilteringResolver {
    permitted: PermittedEndpoints,
    tenant: Arc<str>,
    is_https: bool,
}

impl FilteringResolver {
    fn passed(&self, found: impl Iterator<Item = SocketAddr>) -> Result<Vec<SocketAddr>, Refusal> {
        let passed =
            Vec::from_iter(found.filter(|it| self.permitted.permits(it.ip(), self.is_https)));
        if passed.is_empty() { Err(Refusal::NotPublic) } else { Ok(passed) }
    }
}

impl Resolve for FilteringResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let resolver = self.clone();
        Box::pin(async move {
            let share = NAME_LOOK_UPS.take(&resolver.tenant, 1).ok_or(Refusal::Unresolved)?;
            let look_up = move || {
                let _held = share;
                (name.as_str(), 0).to_socket_addrs()
            };
            let found = tokio::task::spawn_blocking(look_up).await?;
            Ok(Box::new(resolver.passed(found.into_iter().flatten())?.into_iter()) as Addrs)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Nothing here connects, or resolves a name.
    fn guard(listed: &str, no_proxy: &str) -> Guard {
        let url = Some("http://proxy.test:3128".to_owned());
        let proxy = Proxy { http: url.clone(), https: url, no_proxy: no_proxy.to_owned() };
        Guard::new(listed.split_whitespace().map(|it| it.parse().unwrap()).collect(), Some(&proxy))
    }

    fn route(guard: &Guard, url: &str) -> Result<Route, Refusal> {
        guard.route(&url.parse().unwrap())
    }

    #[test]
    fn an_internal_address_is_refused_in_every_spelling() {
        let hosts = "127.0.0.1 127.1 2130706433 0x7f.0.0.1 0177.0.0.1 127.0.0.1. %31%32%37.0.0.1 \
            １２７。0。0。1 0 [::1] [::ffff:127.0.0.1] [::ffff:7f00:1] 1.2.3.4@10.0.0.1";
        for host in hosts.split_whitespace() {
            for no_proxy in ["", "*"] {
                let url = format!("https://{host}:5000/v3");
                assert_eq!(route(&guard("", no_proxy), &url), Err(Refusal::NotPublic), "{host}");
            }
        }
    }

    #[test]
    fn http_needs_an_entry_even_at_a_public_address() {
        assert_eq!(route(&guard("", ""), "https://1.2.3.4"), Ok(Route::Open));
        assert_eq!(route(&guard("", ""), "http://1.2.3.4"), Err(Refusal::NotPublic));
        assert_eq!(route(&guard("1.2.3.0/24", ""), "http://1.2.3.4"), Ok(Route::Open));
    }

    #[test]
    fn a_name_is_listed_or_filtered_and_never_left_to_a_proxy() {
        let guard = guard("*.listed.test 10.0.0.0/8", ".direct.test");
        assert_eq!(route(&guard, "http://A.Listed.test"), Ok(Route::Open));
        assert_eq!(route(&guard, "https://a.direct.test"), Ok(Route::Filtered { is_https: true }));
        assert_eq!(route(&guard, "http://a.direct.test"), Ok(Route::Filtered { is_https: false }));
        assert_eq!(route(&guard, "https://a.listed.test@other.test"), Err(Refusal::Proxied));
    }

    #[test]
    fn only_the_permitted_addresses_of_a_name_are_tried() {
        let found =
            || ["10.0.0.1:0", "1.2.3.4:0", "[::1]:0"].into_iter().map(|it| it.parse().unwrap());
        let passed = |is_https| guard("", "").resolver("team", is_https).passed(found());
        assert_eq!(passed(true), Ok(vec!["1.2.3.4:0".parse().unwrap()]));
        assert_eq!(passed(false), Err(Refusal::NotPublic));
    }

    /// The name is a literal address, so no name server is asked.
    #[tokio::test]
    async fn a_tenant_with_too_many_look_ups_is_refused_and_holds_up_no_other() {
        let refusal = async |tenant| {
            let resolver = guard("", "").resolver(tenant, true);
            let error = resolver.resolve("127.0.0.1".parse().unwrap()).await.err().unwrap();
            *error.downcast_ref::<Refusal>().unwrap()
        };
        let unanswered = Vec::from_iter(std::iter::from_fn(|| NAME_LOOK_UPS.take("busy", 1)));
        assert_eq!(refusal("busy").await, Refusal::Unresolved);
        assert_eq!(refusal("other").await, Refusal::NotPublic);
        drop(unanswered);
        assert_eq!(refusal("busy").await, Refusal::NotPublic);
    }
}
