//! IP addresses, MAC addresses and ranges, as Neutron reads them.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};

use ipnet::IpNet;

/// What only one port of a network can have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Address {
    Ip(IpAddr),
    Mac(Mac),
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ip(ip) => ip.fmt(f),
            Self::Mac(mac) => mac.fmt(f),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Mac(u64);

impl Mac {
    /// Twelve hexadecimal digits in any of the usual groupings, and not all zeros or all ones.
    pub fn parse(text: &str) -> Option<Self> {
        let groups = || text.split([':', '-', '.']);
        let width = 12 / Some(groups().count()).filter(|count| matches!(count, 1 | 2 | 3 | 6))?;
        let bits = groups().try_fold(0, |bits: u64, group| {
            let fits = group.len() <= width && group.chars().all(|c| c.is_ascii_hexdigit());
            Some((bits << (4 * width)) | u64::from_str_radix(group, 16).ok().filter(|_| fits)?)
        })?;
        (1..0xffff_ffff_ffff).contains(&bits).then_some(Self(bits))
    }

    /// Whether `ip` ends in the EUI-64 identifier that SLAAC derives from this address.
    pub fn yields(self, ip: Ipv6Addr) -> bool {
        let [_, _, a, b, c, d, e, f] = self.0.to_be_bytes();
        ip.octets().ends_with(&[a ^ 2, b, c, 0xff, 0xfe, d, e, f])
    }
}

impl fmt::Display for Mac {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [_, _, a, b, c, d, e, f] = self.0.to_be_bytes();
        write!(out, "{a:02x}:{b:02x}:{c:02x}:{d:02x}:{e:02x}:{f:02x}")
    }
}

/// `network` or `broadcast`, for those addresses of an IPv4 range that has hosts between them.
pub fn reserved_end(range: IpNet, ip: IpAddr) -> Option<&'static str> {
    let ends = [("network", range.network()), ("broadcast", range.broadcast())];
    let has_hosts = ip.is_ipv4() && range.prefix_len() < 31;
    ends.into_iter().find_map(|(name, end)| (has_hosts && ip == end).then_some(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mac_address_has_one_spelling() {
        let spelt = |text| Mac::parse(text).map(|mac| mac.to_string());
        for text in ["FA-16-3E-00-00-01", "fa16.3e00.1", "fa:16:3e:0:0:1", "fa163e000001"] {
            assert_eq!(spelt(text).as_deref(), Some("fa:16:3e:00:00:01"), "{text}");
        }
        for text in ["", "fa:16:3e:00:00", "fa:16:3e:00:00:+1", "0:0:0:0:0:0", "ffff.ffff.ffff"] {
            assert_eq!(spelt(text), None, "{text}");
        }
    }

    #[test]
    fn only_an_ipv4_range_with_hosts_reserves_its_ends() {
        for (range, ip, reserved) in [
            ("10.0.0.0/16", "10.0.0.0", Some("network")),
            ("10.0.0.0/16", "10.0.255.255", Some("broadcast")),
            ("10.0.0.0/16", "10.0.1.0", None),
            ("10.0.0.0/16", "10.0.0.255", None),
            ("10.0.0.0/16", "10.1.0.0", None),
            ("10.0.0.4/30", "10.0.0.7", Some("broadcast")),
            ("10.0.0.4/31", "10.0.0.4", None),
            ("fd00::/64", "fd00::", None),
        ] {
            assert_eq!(reserved_end(range.parse().unwrap(), ip.parse().unwrap()), reserved, "{ip}");
        }
    }
}
