//! The ports and security groups that CAPO derives from a machine and its cluster.

use std::collections::BTreeSet;

use super::cluster::{group_name, network_name};
use super::{Cluster, NeutronParam, PortSpec, Spec};
use crate::openstack::{AddressPair, Filter, FixedIp, PlannedPort, Wanted};
use crate::{Field, FieldPath};

/// The network of a port, and the addresses that it asks for there.
type Target = (Option<Field<Filter>>, Vec<FixedIp>);

impl Spec {
    pub(super) fn ports(&self) -> Vec<PlannedPort> {
        if self.machine.ports.is_empty() {
            let port = self.port("ports", &PortSpec::default());
            return vec![PlannedPort { is_explicit: false, ..port }];
        }
        let ports = self.machine.ports.iter().enumerate();
        ports.map(|(index, port)| self.port(&format!("ports[{index}]"), port)).collect()
    }

    /// They are looked up only for a port that has port security.
    pub(super) fn machine_groups(&self, ports: &[PlannedPort]) -> Vec<Field<Filter>> {
        if !ports.iter().any(PlannedPort::takes_machine_groups) {
            return Vec::new();
        }
        queries("securityGroups", &self.machine.security_groups).collect()
    }

    /// The look-ups that may find nothing only because the cluster is not provisioned.
    pub(super) fn awaited(
        &self,
        ports: &[PlannedPort],
        machine_groups: &[Field<Filter>],
    ) -> BTreeSet<FieldPath> {
        let Some(cluster) = &self.cluster else { return BTreeSet::new() };
        let context = &self.context;
        let networks = ports.iter().flat_map(|port| &port.network);
        let networks = networks.filter(|it| cluster.awaits(Wanted::Network, &it.value, context));
        let subnets = ports.iter().flat_map(|port| &port.fixed_ips).map(|fixed| &fixed.subnet);
        let subnets = subnets.filter(|it| cluster.awaits(Wanted::Subnet, &it.value, context));
        let groups = ports.iter().flat_map(|port| &port.security_groups).chain(machine_groups);
        let groups = groups.filter(|it| cluster.awaits_group(&it.value, context));
        networks.chain(subnets).chain(groups).map(|wanted| wanted.path.clone()).collect()
    }

    fn port(&self, path: &str, port: &PortSpec) -> PlannedPort {
        let at = |key: &str| format!("{path}.{key}");
        let target = self.target(path, port);
        let pairs = port.allowed_address_pairs.iter().enumerate().map(|(index, pair)| {
            let at = |key| format!("{path}.allowedAddressPairs[{index}].{key}");
            AddressPair {
                ip: Field::text(at("ipAddress"), &pair.ip_address),
                mac: Field::text(at("macAddress"), &pair.mac_address),
            }
        });
        let (is_offloaded, is_trusted) = (port.profile.ovs_hw_offload, port.profile.trusted_vf);
        let awaits_network = target.is_none();
        let (network, fixed_ips) = target.unwrap_or_default();
        PlannedPort {
            path: path.to_owned().into(),
            is_explicit: true,
            network,
            awaits_network,
            fixed_ips,
            name_suffix: Field::text(at("nameSuffix"), &port.name_suffix),
            description: Field::text(at("description"), &port.description),
            mac_address: Field::text(at("macAddress"), &port.mac_address),
            admin_state_up: port.admin_state_up,
            vnic_type: Field::text(at("vnicType"), &port.vnic_type),
            has_device_profile: port.value_spec("device_profile").is_some(),
            host_id: Field::text(at("hostID"), &port.host_id),
            has_profile: Field::new(at("profile"), is_offloaded || is_trusted),
            is_offloaded,
            is_trusted,
            port_security: port.port_security(path),
            is_created_with_port_security: true,
            security_groups: self.port_groups(path, port),
            inherits_groups: true,
            adds_machine_groups: true,
            refuses_unsent_groups: true,
            address_pairs: Field::new(at("allowedAddressPairs"), pairs.collect()),
            takes_virtual_ips: false,
            trunk: match port.trunk {
                Some(own) => Field::new(at("trunk"), own),
                None => Field::new("trunk", self.machine.trunk),
            },
            tags: port.tags.clone(),
        }
    }

    /// `None` if it is the cluster's network, and that is not known.
    fn target(&self, path: &str, port: &PortSpec) -> Option<Target> {
        let network = port.network.as_ref().map(|it| it.query(format_args!("{path}.network")));
        if network.is_none() {
            let cluster = self.cluster.as_deref()?;
            // Only a provisioned cluster is known to have no network.
            if !(cluster.status.is_provisioned && cluster.status.network_id.is_empty()) {
                return self.cluster_target(cluster);
            }
        }
        let fixed_ips = port.fixed_ips.iter().enumerate().map(|(index, fixed)| {
            let path = format!("{path}.fixedIPs[{index}]");
            FixedIp {
                address: Field::text(format!("{path}.ipAddress"), &fixed.ip_address),
                takes_any_subnet: fixed.subnet.is_none(),
                subnet: match &fixed.subnet {
                    Some(subnet) => subnet.query(format_args!("{path}.subnet")),
                    None => Field::new(path, Filter::default()),
                },
            }
        });
        Some((network, fixed_ips.collect()))
    }

    /// What replaces the network and the fixed IPs of a port that names no network.
    fn cluster_target(&self, cluster: &Cluster) -> Option<Target> {
        let network = if !cluster.status.network_id.is_empty() {
            Some(Field::new("cluster.status.network.id", Filter::by_id(&cluster.status.network_id)))
        } else if cluster.is_external || self.has_own_identity(cluster) {
            return None;
        } else if cluster.managed_cidr.is_some() {
            let filter = Filter::default().with("name", &network_name(&self.context));
            Some(Field::new("cluster.spec.managedSubnets", filter))
        } else {
            cluster.network.as_ref().map(|network| network.query("cluster.spec.network"))
        };
        let subnets: Vec<_> = match &cluster.primary_subnet {
            // It may be unambiguous only on the network, which otherwise follows from the list.
            Some(primary) if network.is_some() => vec![primary.query("cluster.spec.primarySubnet")],
            _ => queries("cluster.spec.subnets", &cluster.subnets).collect(),
        };
        let fixed_ips = subnets.into_iter().map(|subnet| FixedIp { subnet, ..FixedIp::default() });
        let fixed_ips: Vec<_> = fixed_ips.collect();
        (network.is_some() || !fixed_ips.is_empty()).then_some((network, fixed_ips))
    }

    /// The port's own, or else the cluster's managed group.
    fn port_groups(&self, path: &str, port: &PortSpec) -> Vec<Field<Filter>> {
        if !port.security_groups.is_empty() || port.enable_port_security == Some(false) {
            return queries(&format!("{path}.securityGroups"), &port.security_groups).collect();
        }
        Vec::from_iter(self.managed_group())
    }

    fn managed_group(&self) -> Option<Field<Filter>> {
        let cluster = self.cluster.as_deref().filter(|cluster| cluster.manages_groups)?;
        let (context, status) = (&self.context, &cluster.status);
        let (role, path, id) = if context.is_control_plane {
            let path = "cluster.status.controlPlaneSecurityGroup.id";
            ("controlplane", path, &status.control_plane_group_id)
        } else if context.has_machine {
            ("worker", "cluster.status.workerSecurityGroup.id", &status.worker_group_id)
        } else {
            // Its Machine will tell the role.
            return None;
        };
        if !id.is_empty() {
            return Some(Field::new(path, Filter::by_id(id)));
        }
        let is_coming =
            !(status.is_provisioned || cluster.is_external || self.has_own_identity(cluster));
        is_coming.then(|| {
            let filter = Filter::default().with("name", &group_name(role, context));
            Field::new("cluster.spec.managedSecurityGroups", filter)
        })
    }

    /// If so, its project may see other things than those that the cluster's filters find.
    fn has_own_identity(&self, cluster: &Cluster) -> bool {
        self.machine.identity_ref.as_ref().is_some_and(|own| *own != cluster.identity_ref)
    }
}

impl PortSpec {
    fn value_spec(&self, key: &str) -> Option<&str> {
        self.value_specs.iter().find(|it| it.key == key).map(|it| it.value.as_str())
    }

    fn port_security(&self, path: &str) -> Field<Option<bool>> {
        let by_value_spec = self.value_spec("port_security_enabled");
        let (key, value) = match (self.disable_port_security, self.enable_port_security) {
            (Some(_), value) => ("disablePortSecurity", value),
            // CAPO does not read this, so to turn it off this way leaves the groups in.
            (_, None) if by_value_spec.is_some_and(|it| it.eq_ignore_ascii_case("true")) => {
                ("valueSpecs", Some(true))
            }
            (_, value) => ("enablePortSecurity", value),
        };
        Field::new(format!("{path}.{key}"), value)
    }
}

fn queries(list: &str, params: &[NeutronParam]) -> impl Iterator<Item = Field<Filter>> {
    params.iter().enumerate().map(move |(index, it)| it.query(format_args!("{list}[{index}]")))
}
