//! Which addresses a tenant's Secret may make us connect to.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;
use std::sync::Arc;

use ipnet::{IpNet, Ipv4Net, Ipv6Net};

use crate::syntax::is_dns_subdomain;

pub const ENDPOINT_FLAG: &str = "--tenant-endpoint";

const fn v4([a, b, c, d]: [u8; 4], prefix: u8) -> Ipv4Net {
    Ipv4Net::new_assert(Ipv4Addr::new(a, b, c, d), prefix)
}

const fn v6([a, b]: [u16; 2], prefix: u8) -> Ipv6Net {
    Ipv6Net::new_assert(Ipv6Addr::new(a, b, 0, 0, 0, 0, 0, 0), prefix)
}

const SPECIAL_V4: [Ipv4Net; 15] = [
    v4([0, 0, 0, 0], 8),
    v4([10, 0, 0, 0], 8),
    v4([100, 64, 0, 0], 10),
    v4([127, 0, 0, 0], 8),
    // Azure serves its virtual machines here.
    v4([168, 63, 129, 16], 32),
    v4([169, 254, 0, 0], 16),
    v4([172, 16, 0, 0], 12),
    v4([192, 0, 0, 0], 24),
    v4([192, 0, 2, 0], 24),
    v4([192, 88, 99, 0], 24),
    v4([192, 168, 0, 0], 16),
    v4([198, 18, 0, 0], 15),
    v4([198, 51, 100, 0], 24),
    v4([203, 0, 113, 0], 24),
    v4([224, 0, 0, 0], 3),
];
const GLOBAL_V6: Ipv6Net = v6([0x2000, 0], 3);
/// Teredo and 6to4, which carry IPv4 addresses, and those for documentation.
const SPECIAL_V6: [Ipv6Net; 4] =
    [v6([0x2001, 0], 23), v6([0x2001, 0xdb8], 32), v6([0x2002, 0], 16), v6([0x3fff, 0], 20)];
const NAT64: Ipv6Net = v6([0x64, 0xff9b], 96);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PermittedEndpoint {
    Host(String),
    /// Of `*.example.com`, with its dot.
    Suffix(String),
    Network(IpNet),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("write a host name, *.DOMAIN, an IP address or a CIDR, without a scheme or a port")]
pub struct InvalidEndpoint;

impl FromStr for PermittedEndpoint {
    type Err = InvalidEndpoint;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().trim_end_matches('.').to_ascii_lowercase();
        let address = text.parse().map(|address| IpNet::from(destination(address)));
        if let Some(network) = address.ok().or_else(|| text.parse().ok()) {
            return Ok(Self::Network(network));
        }
        // A name that ends in a number is a mistyped address.
        let is_name = |name: &str| {
            let top = name.rsplit('.').next().unwrap_or_default();
            is_dns_subdomain(name) && !top.bytes().all(|byte| byte.is_ascii_digit())
        };
        match text.strip_prefix("*.") {
            Some(domain) if is_name(domain) => Ok(Self::Suffix(format!(".{domain}"))),
            None if is_name(&text) => Ok(Self::Host(text)),
            _ => Err(InvalidEndpoint),
        }
    }
}

/// HTTPS to public addresses, and HTTP or HTTPS to what is listed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PermittedEndpoints(Arc<[PermittedEndpoint]>);

impl FromIterator<PermittedEndpoint> for PermittedEndpoints {
    fn from_iter<I: IntoIterator<Item = PermittedEndpoint>>(listed: I) -> Self {
        Self(listed.into_iter().collect())
    }
}

impl PermittedEndpoints {
    /// Whether a host is permitted wherever it leads. `name` is in lower case, as in a parsed URL.
    pub fn lists_host(&self, name: &str) -> bool {
        let name = name.strip_suffix('.').unwrap_or(name);
        self.0.iter().any(|listed| match listed {
            PermittedEndpoint::Host(host) => host == name,
            PermittedEndpoint::Suffix(suffix) => name.ends_with(suffix),
            PermittedEndpoint::Network(_) => false,
        })
    }

    pub fn permits(&self, address: IpAddr, is_https: bool) -> bool {
        let address = destination(address);
        let has_it = |listed: &PermittedEndpoint| match listed {
            PermittedEndpoint::Network(network) => network.contains(&address),
            PermittedEndpoint::Host(_) | PermittedEndpoint::Suffix(_) => false,
        };
        (is_https && is_public(address)) || self.0.iter().any(has_it)
    }
}

/// The IPv4 address that an IPv6 address stands for, if it does.
fn destination(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V6(address) if NAT64.contains(&address) => {
            let [.., a, b, c, d] = address.octets();
            Ipv4Addr::new(a, b, c, d).into()
        }
        other => other.to_canonical(),
    }
}

fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => !SPECIAL_V4.iter().any(|it| it.contains(&address)),
        IpAddr::V6(address) => {
            GLOBAL_V6.contains(&address) && !SPECIAL_V6.iter().any(|it| it.contains(&address))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listing(entries: &str) -> PermittedEndpoints {
        entries.split_whitespace().map(|entry| entry.parse().unwrap()).collect()
    }

    /// Over HTTPS, and over HTTP.
    fn permits(entries: &str, address: &str) -> [bool; 2] {
        [true, false].map(|is_https| listing(entries).permits(address.parse().unwrap(), is_https))
    }

    #[test]
    fn by_default_only_https_to_a_public_address_is_permitted() {
        let public = "1.2.3.4 100.128.0.1 172.32.0.1 2600::1 ::ffff:1.2.3.4 64:ff9b::102:304";
        for address in public.split_whitespace() {
            assert_eq!(permits("", address), [true, false], "{address}");
        }
        let internal = "0.0.0.0 10.0.0.1 100.100.100.200 127.0.0.1 127.255.0.9 168.63.129.16 \
            169.254.169.254 172.30.0.1 192.0.0.192 192.168.1.1 198.19.0.1 224.0.0.1 \
            255.255.255.255 :: ::1 ::127.0.0.1 ::ffff:127.0.0.1 ::ffff:a9fe:a9fe 64:ff9b::a00:1 \
            64:ff9b:1::1 2001::1 2002:7f00:1:: fd00:ec2::254 fe80::1 fec0::1 ff02::1";
        for address in internal.split_whitespace() {
            assert_eq!(permits("", address), [false; 2], "{address}");
        }
    }

    #[test]
    fn a_listed_network_is_permitted_in_any_spelling_and_over_http() {
        for (address, is_permitted) in [
            ("10.1.2.3", true),
            ("::ffff:10.1.2.3", true),
            ("10.2.0.1", false),
            ("fd00::5", true),
            ("fd00::6", false),
        ] {
            assert_eq!(permits("10.1.0.0/16 fd00::5", address), [is_permitted; 2], "{address}");
        }
        assert_eq!(permits("::/0", "::ffff:127.0.0.1"), [false; 2]);
    }

    #[test]
    fn a_listed_name_matches_whole_labels() {
        let listed = listing("Keystone.Example.com *.cloud.test");
        for name in ["keystone.example.com", "keystone.example.com.", "a.b.cloud.test"] {
            assert!(listed.lists_host(name), "{name}");
        }
        for name in ["xkeystone.example.com", "cloud.test", "mycloud.test", "a.cloud.test.org"] {
            assert!(!listed.lists_host(name), "{name}");
        }
    }

    #[test]
    fn what_would_match_nothing_is_refused() {
        for text in ["", "*", "https://a.test", "a.test:5000", "10.0.0.0/33", "10.0.0", "a.*.test"]
        {
            assert_eq!(text.parse::<PermittedEndpoint>(), Err(InvalidEndpoint), "{text}");
        }
    }
}
