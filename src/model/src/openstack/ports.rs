//! The ports that the provider derives from `networks` and `ports`.

use std::collections::BTreeMap;

use super::{Filter, NetworkFilter, NetworkParam, PortParam, Spec, SubnetParam};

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
