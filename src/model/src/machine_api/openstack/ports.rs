//! The ports that the provider derives from `networks` and `ports`.

use std::collections::BTreeMap;

use super::{NetworkFilter, NetworkParam, PortParam, Spec, SubnetParam};
use crate::openstack::Filter;
use crate::{Behaviour, ClusterInfo};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlannedPort<'a> {
    /// The entry that this port comes from, such as `networks[0]`.
    pub field: String,
    /// The network and its field. Without one, the network is that of the addresses' subnets.
    pub network: Option<(String, Filter)>,
    pub addresses: Vec<PlannedAddress<'a>>,
    pub port_security: Option<bool>,
    pub trunk: bool,
    pub tags: Vec<&'a str>,
    pub vnic_type: &'a str,
    pub profile: &'a BTreeMap<String, String>,
    /// Whether the cluster's virtual addresses may move to this port.
    pub takes_virtual_ips: bool,
    /// The entry of `ports`, for what only those can say.
    pub explicit: Option<&'a PortParam>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlannedAddress<'a> {
    pub field: String,
    pub subnet: Filter,
    pub ip: &'a str,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlannedGroup {
    pub field: String,
    pub filter: Filter,
}

impl PlannedPort<'_> {
    /// The groups that replace the Machine's on this port.
    pub fn own_groups(&self) -> Vec<PlannedGroup> {
        let ids = self
            .explicit
            .filter(|_| self.port_security != Some(false))
            .map_or(&[][..], |port| &port.security_groups);
        let group = |(index, id): (usize, &String)| PlannedGroup {
            field: format!("{}.securityGroups[{index}]", self.field),
            filter: Filter::by_id(id),
        };
        ids.iter().enumerate().map(group).collect()
    }

    /// What follows the Machine's name in that of the port at `index`.
    pub fn name_suffix(&self, index: usize) -> String {
        let own = self.explicit.map(|port| &port.name_suffix).filter(|own| !own.is_empty());
        own.cloned().unwrap_or_else(|| index.to_string())
    }

    /// The IP and MAC address of each pair that is sent. The MAC address may be empty.
    pub fn address_pairs<'b>(&'b self, cluster: &'b ClusterInfo) -> Vec<(&'b str, &'b str)> {
        if cluster.user_managed_load_balancer || self.port_security == Some(false) {
            return Vec::new();
        }
        let shared = cluster.virtual_ips.iter().filter(|_| self.takes_virtual_ips);
        let own = self.explicit.into_iter().flat_map(|port| &port.allowed_address_pairs);
        (shared.map(|ip| (ip.as_str(), "")))
            .chain(own.map(|pair| (pair.ip_address.as_str(), pair.mac_address.as_str())))
            .collect()
    }

    /// The MAC address and the fixed IPs that the spec chooses, each after its field.
    pub fn chosen_addresses(&self) -> Vec<(String, &str)> {
        let mac = self.explicit.map(|port| (&self.field, "macAddress", port.mac_address.as_str()));
        let ips = self.addresses.iter().map(|address| (&address.field, "ipAddress", address.ip));
        let chosen = mac.into_iter().chain(ips).filter(|(_, _, address)| !address.is_empty());
        chosen.map(|(entry, key, address)| (format!("{entry}.{key}"), address)).collect()
    }

    pub fn is_offloaded(&self) -> bool {
        self.profile.get("capabilities").is_some_and(|all| all.contains("switchdev"))
    }

    pub fn is_trusted(&self) -> bool {
        self.profile.get("trusted").is_some_and(|trusted| trusted == "true")
    }

    pub fn takes_machine_groups(&self) -> bool {
        self.port_security != Some(false)
            && self.explicit.is_none_or(|port| port.security_groups.is_empty())
    }
}

impl Spec {
    /// In the order in which they are created, which also numbers them.
    pub fn planned_ports(&self) -> Vec<PlannedPort<'_>> {
        let networks = self
            .networks
            .iter()
            .enumerate()
            .flat_map(|(index, network)| self.network_ports(index, network));
        let explicit =
            self.ports.iter().enumerate().map(|(index, port)| self.explicit_port(index, port));
        networks.chain(explicit).collect()
    }

    /// Without what the cluster's release does not read.
    pub fn ports_on(&self, cluster: &ClusterInfo) -> Vec<PlannedPort<'_>> {
        static NO_PROFILE: BTreeMap<String, String> = BTreeMap::new();
        let mut ports = self.planned_ports();
        if !cluster.has(Behaviour::OpenStackReadsPorts) {
            ports.retain(|port| port.explicit.is_none());
            for port in &mut ports {
                (port.vnic_type, port.profile, port.tags) = ("", &NO_PROFILE, Vec::new());
            }
        }
        ports
    }

    /// The Machine's security groups. An id is used as it is; anything else is looked up.
    pub fn planned_groups(&self) -> Vec<PlannedGroup> {
        let groups = self.security_groups.iter().enumerate().map(|(index, group)| {
            let filter = match first_set(&group.uuid, &group.filter.id) {
                "" => group
                    .filter
                    .shared_query()
                    .with("name", first_set(&group.name, &group.filter.name)),
                id => Filter::by_id(id),
            };
            PlannedGroup { field: format!("securityGroups[{index}]"), filter }
        });
        groups.collect()
    }

    fn network_ports<'a>(&self, index: usize, network: &'a NetworkParam) -> Vec<PlannedPort<'a>> {
        let field = format!("networks[{index}]");
        let port = |target, subnets: &[(usize, &'a SubnetParam)]| PlannedPort {
            field: field.clone(),
            network: target,
            addresses: subnets
                .iter()
                .map(|(index, subnet)| PlannedAddress {
                    field: format!("{field}.subnets[{index}]"),
                    subnet: subnet_query(subnet),
                    ip: "",
                })
                .collect(),
            port_security: network.port_security,
            trunk: self.trunk,
            tags: network
                .port_tags
                .iter()
                .chain(subnets.iter().flat_map(|(_, subnet)| &subnet.port_tags))
                .map(String::as_str)
                .collect(),
            vnic_type: &network.vnic_type,
            profile: &network.profile,
            takes_virtual_ips: !network.no_allowed_address_pairs,
            explicit: None,
        };
        let subnets: Vec<_> = network.subnets.iter().enumerate().collect();
        if network.uuid.is_empty() && network.filter == NetworkFilter::default() {
            return subnets.chunks(1).map(|subnet| port(None, subnet)).collect();
        }
        let query = match first_set(&network.uuid, &network.filter.id) {
            "" => network.filter.shared_query().with("name", &network.filter.name),
            id => Filter::by_id(id),
        };
        let source = if network.uuid.is_empty() { "filter" } else { "uuid" };
        let target = (query != Filter::default()).then(|| (format!("{field}.{source}"), query));
        vec![port(target, &subnets)]
    }

    fn explicit_port<'a>(&self, index: usize, port: &'a PortParam) -> PlannedPort<'a> {
        let field = format!("ports[{index}]");
        let addresses = port.fixed_ips.iter().enumerate().map(|(index, address)| PlannedAddress {
            field: format!("{field}.fixedIPs[{index}]"),
            subnet: Filter::by_id(&address.subnet_id),
            ip: &address.ip_address,
        });
        PlannedPort {
            network: (!port.network_id.is_empty())
                .then(|| (format!("{field}.networkID"), Filter::by_id(&port.network_id))),
            addresses: addresses.collect(),
            port_security: port.port_security,
            trunk: port.trunk.unwrap_or(self.trunk),
            tags: port.tags.iter().map(String::as_str).collect(),
            vnic_type: &port.vnic_type,
            profile: &port.profile,
            takes_virtual_ips: false,
            explicit: Some(port),
            field,
        }
    }
}

fn subnet_query(subnet: &SubnetParam) -> Filter {
    let filter = &subnet.filter;
    let ip_version =
        if filter.ip_version == 0 { String::new() } else { filter.ip_version.to_string() };
    match first_set(&subnet.uuid, &filter.id) {
        "" => filter
            .shared_query()
            .with("name", &filter.name)
            .with("ip_version", &ip_version)
            .with("gateway_ip", &filter.gateway_ip)
            .with("cidr", &filter.cidr)
            .with("ipv6_address_mode", &filter.ipv6_address_mode)
            .with("ipv6_ra_mode", &filter.ipv6_ra_mode),
        id => Filter::by_id(id),
    }
}

fn first_set<'a>(preferred: &'a str, fallback: &'a str) -> &'a str {
    if preferred.is_empty() { fallback } else { preferred }
}
