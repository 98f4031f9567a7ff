//! The ports and security groups that the provider derives from a providerSpec.

use std::collections::BTreeMap;

use super::{NetworkFilter, NetworkParam, PortParam, Spec, SubnetParam};
use crate::openstack::{AddressPair, Filter, FixedIp, PlannedPort, text_fields};
use crate::{Behaviour, ClusterInfo, Field};

impl Spec {
    /// Without what the cluster's release does not read.
    pub fn planned_ports(&self, cluster: &ClusterInfo) -> Vec<PlannedPort> {
        let networks = self.networks.iter().enumerate();
        let of_networks = networks.flat_map(|(index, it)| self.network_ports(index, it, cluster));
        let read = if cluster.has(Behaviour::OpenStackReadsPorts) { &*self.ports } else { &[] };
        let explicit = read.iter().enumerate();
        of_networks
            .chain(explicit.map(|(index, it)| self.explicit_port(index, it, cluster)))
            .collect()
    }

    /// An id is used as it is; anything else is looked up.
    pub(super) fn planned_groups(&self) -> Vec<Field<Filter>> {
        let groups = self.security_groups.iter().enumerate().map(|(index, group)| {
            let filter = match first_set(&group.uuid, &group.filter.id) {
                "" => group
                    .filter
                    .shared_query()
                    .with("name", first_set(&group.name, &group.filter.name)),
                id => Filter::by_id(id),
            };
            Field::new(format!("securityGroups[{index}]"), filter)
        });
        groups.collect()
    }

    pub(super) fn port_tags(&self, cluster: &ClusterInfo) -> Vec<Field> {
        let mut all = Vec::new();
        if cluster.has(Behaviour::OpenStackReadsPorts) {
            for (index, network) in self.networks.iter().enumerate() {
                all.extend(text_fields(
                    format_args!("networks[{index}].portTags"),
                    &network.port_tags,
                ));
                for (at, subnet) in network.subnets.iter().enumerate() {
                    let list = format_args!("networks[{index}].subnets[{at}].portTags");
                    all.extend(text_fields(list, &subnet.port_tags));
                }
            }
            for (index, port) in self.ports.iter().enumerate() {
                all.extend(text_fields(format_args!("ports[{index}].tags"), &port.tags));
            }
        }
        all
    }

    fn network_ports(
        &self,
        index: usize,
        network: &NetworkParam,
        cluster: &ClusterInfo,
    ) -> Vec<PlannedPort> {
        let path = format!("networks[{index}]");
        let takes_virtual_ips = !network.no_allowed_address_pairs;
        let port = |target: Option<_>, subnets: &[(usize, &SubnetParam)]| {
            let fixed_ips = subnets.iter().map(|(index, subnet)| FixedIp {
                subnet: Field::new(format!("{path}.subnets[{index}]"), subnet_query(subnet)),
                ..FixedIp::default()
            });
            let pairs = (cluster.virtual_ips.iter())
                .filter(|_| takes_virtual_ips && !cluster.user_managed_load_balancer)
                .map(|ip| AddressPair { ip: Field::text(path.clone(), ip), mac: Field::default() });
            let mut port = PlannedPort::default();
            if cluster.has(Behaviour::OpenStackReadsPorts) {
                // Some releases drop the profile of an entry that names its network.
                port = with_binding(
                    &path,
                    &network.vnic_type,
                    &network.profile,
                    target.is_none(),
                    cluster,
                );
                let of_subnets = subnets.iter().flat_map(|(_, subnet)| &subnet.port_tags);
                port.tags = network.port_tags.iter().chain(of_subnets).cloned().collect();
            }
            PlannedPort {
                path: path.clone().into(),
                network: target,
                fixed_ips: fixed_ips.collect(),
                port_security: Field::new(format!("{path}.portSecurity"), network.port_security),
                is_created_with_port_security: cluster
                    .has(Behaviour::OpenStackCreatesWithPortSecurity),
                inherits_groups: true,
                address_pairs: Field::new(path.clone(), pairs.collect()),
                takes_virtual_ips,
                trunk: Field::new("trunk", self.trunk),
                ..port
            }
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
        let target =
            (query != Filter::default()).then(|| Field::new(format!("{path}.{source}"), query));
        vec![port(target, &subnets)]
    }

    fn explicit_port(&self, index: usize, port: &PortParam, cluster: &ClusterInfo) -> PlannedPort {
        let path = |key: &str| format!("ports[{index}].{key}");
        let entry = |list: &str, at: usize, key: &str| format!("ports[{index}].{list}[{at}]{key}");
        let fixed_ips = port.fixed_ips.iter().enumerate().map(|(at, fixed)| FixedIp {
            subnet: Field::new(entry("fixedIPs", at, ""), Filter::by_id(&fixed.subnet_id)),
            address: Field::text(entry("fixedIPs", at, ".ipAddress"), &fixed.ip_address),
            takes_any_subnet: false,
        });
        let groups = port.security_groups.iter().enumerate();
        let groups =
            groups.map(|(at, id)| Field::new(entry("securityGroups", at, ""), Filter::by_id(id)));
        let pairs = port.allowed_address_pairs.iter().enumerate();
        let pairs =
            pairs.filter(|_| !cluster.user_managed_load_balancer).map(|(at, pair)| AddressPair {
                ip: Field::text(entry("allowedAddressPairs", at, ".ipAddress"), &pair.ip_address),
                mac: Field::text(
                    entry("allowedAddressPairs", at, ".macAddress"),
                    &pair.mac_address,
                ),
            });
        let own_path = format!("ports[{index}]");
        PlannedPort {
            is_explicit: true,
            network: (!port.network_id.is_empty())
                .then(|| Field::new(path("networkID"), Filter::by_id(&port.network_id))),
            fixed_ips: fixed_ips.collect(),
            name_suffix: Field::text(path("nameSuffix"), &port.name_suffix),
            description: Field::text(path("description"), &port.description),
            mac_address: Field::text(path("macAddress"), &port.mac_address),
            admin_state_up: port.admin_state_up,
            port_security: Field::new(path("portSecurity"), port.port_security),
            is_created_with_port_security: cluster
                .has(Behaviour::OpenStackReadsPortSecurityOfPorts),
            security_groups: groups.collect(),
            inherits_groups: cluster.has(Behaviour::OpenStackPortsInheritGroups),
            address_pairs: Field::new(path("allowedAddressPairs"), pairs.collect()),
            trunk: match port.trunk {
                Some(own) => Field::new(path("trunk"), own),
                None => Field::new("trunk", self.trunk),
            },
            tags: port.tags.clone(),
            path: own_path.clone().into(),
            ..with_binding(&own_path, &port.vnic_type, &port.profile, true, cluster)
        }
    }
}

/// A port with only its binding. `is_whole` says whether a release that filters nothing sends the
/// profile.
fn with_binding(
    path: &str,
    vnic_type: &str,
    profile: &BTreeMap<String, String>,
    is_whole: bool,
    cluster: &ClusterInfo,
) -> PlannedPort {
    let is_offloaded = profile.get("capabilities").is_some_and(|all| all.contains("switchdev"));
    let is_trusted = profile.get("trusted").is_some_and(|trusted| trusted == "true");
    let has_profile = if cluster.has(Behaviour::OpenStackFiltersProfile) {
        is_offloaded || is_trusted
    } else {
        is_whole && !profile.is_empty()
    };
    PlannedPort {
        vnic_type: Field::text(format!("{path}.vnicType"), vnic_type),
        has_profile: Field::new(format!("{path}.profile"), has_profile),
        is_offloaded,
        is_trusted,
        ..PlannedPort::default()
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
