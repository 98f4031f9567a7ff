//! Reads the proxy variables as Go, and so kubectl, does. Pure.

use std::net::{IpAddr, SocketAddr};

use hyper::Uri;
use ipnet::IpNet;

/// Whether the environment says anything of proxies, if only that none is to be used.
pub(crate) fn is_configured(variable: impl Fn(&str) -> Option<String>) -> bool {
    let names = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"];
    names.into_iter().any(|name| either_case(name, &variable).is_some())
}

fn either_case(name: &str, variable: impl Fn(&str) -> Option<String>) -> Option<String> {
    let names = [name.to_owned(), name.to_lowercase()];
    names.iter().find_map(|name| variable(name).filter(|value| !value.is_empty()))
}

/// The proxy that the environment's variables give for `server`.
pub fn from_environment(server: &Uri, variable: impl Fn(&str) -> Option<String>) -> Option<String> {
    let either_case = |name| either_case(name, &variable);
    let is_plain = server.scheme_str() == Some("http");
    let proxy = either_case(if is_plain { "HTTP_PROXY" } else { "HTTPS_PROXY" })?;
    let host = server.host()?.trim_matches(['[', ']']).to_lowercase();
    let port = server.port_u16().unwrap_or(if is_plain { 80 } else { 443 });
    let is_loopback = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    let exemptions = either_case("NO_PROXY").unwrap_or_default().to_lowercase();
    if is_loopback || exemptions.split(',').any(|entry| exempts(entry.trim(), &host, port)) {
        return None;
    }
    Some(if proxy.contains("://") { proxy } else { format!("http://{proxy}") })
}

fn exempts(entry: &str, host: &str, port: u16) -> bool {
    let address = host.parse::<IpAddr>().ok();
    if let Ok(network) = entry.parse::<IpNet>() {
        return address.is_some_and(|address| network.contains(&address));
    }
    if let Ok(exempt) = entry.parse::<IpAddr>() {
        return address == Some(exempt);
    }
    if let Ok(exempt) = entry.parse::<SocketAddr>() {
        return address == Some(exempt.ip()) && port == exempt.port();
    }
    let (domain, only_port) = entry.split_once(':').unwrap_or((entry, ""));
    let parent = domain.strip_prefix("*.").or_else(|| domain.strip_prefix('.'));
    let covers_host = match parent {
        Some(parent) => host.ends_with(&format!(".{parent}")),
        None => host == domain || host.ends_with(&format!(".{domain}")),
    };
    let covers_port = only_port.is_empty() || only_port == port.to_string();
    entry == "*" || (!domain.is_empty() && address.is_none() && covers_host && covers_port)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn proxy(server: &str, variables: &[(&str, &str)]) -> Option<String> {
        from_environment(&server.parse().unwrap(), |name| {
            variables.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).to_owned())
        })
    }

    #[test]
    fn no_proxy_is_read_as_go_reads_it() {
        let named = "https://api.c.example.com:6443";
        let cases = [
            (named, "example.com", true),
            (named, ".example.com", true),
            (named, "*.EXAMPLE.com", true),
            (named, "a, api.c.example.com:6443,", true),
            (named, ",a,*", true),
            (named, "a,", false),
            (named, "ample.com", false),
            (named, ".api.c.example.com", false),
            (named, "example.com:443", false),
            ("https://192.0.2.7", "192.0.2.0/24", true),
            ("https://192.0.2.7", "192.0.2.7:443", true),
            ("https://192.0.2.7", "2.7", false),
            ("https://[2001:db8::1]:6443", "2001:db8::1", true),
            ("https://127.0.0.1:6443", "", true),
            ("https://[::1]:6443", "", true),
            ("https://localhost:6443", "", true),
        ];
        for (server, no_proxy, direct) in cases {
            let chosen = proxy(server, &[("HTTPS_PROXY", "http://p"), ("no_proxy", no_proxy)]);
            assert_eq!(chosen.is_none(), direct, "{server} with {no_proxy}");
        }
    }

    #[test]
    fn the_variable_follows_the_scheme_and_needs_none_itself() {
        let variables = [("HTTPS_PROXY", ""), ("https_proxy", "proxy:3128")];
        assert_eq!(proxy("https://a.example", &variables).as_deref(), Some("http://proxy:3128"));
        assert_eq!(proxy("http://a.example", &variables), None);
    }
}
