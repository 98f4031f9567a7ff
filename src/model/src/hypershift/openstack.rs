//! The OpenStackMachineTemplate and the OpenStackCluster that HyperShift makes for a NodePool.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::launch::{CLUSTER_LINK, Hosted};
use crate::ProviderSpec;
use crate::cluster_api::identity::OpenStackIdentityRef;
use crate::cluster_api::openstack::{
    self as capo, AddressPair, ImageFilter, ImageParam, NameFilter, NameParam, NeutronParam,
    PortSpec,
};
use crate::cluster_api::{Linker, MachineContext, at, read_at};
use crate::launch::Origin;
use crate::openstack::INSTALLER_KEY;

/// Of a NodePool and of a HostedCluster.
const PLATFORM: &str = "spec.platform.openstack";

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Pool {
    flavor: String,
    image_name: String,
    availability_zone: String,
    additional_ports: Vec<AdditionalPort>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AdditionalPort {
    network: Option<NeutronParam>,
    allowed_address_pairs: Vec<AddressPair>,
    vnic_type: String,
    port_security_policy: String,
}

impl Pool {
    pub fn read(raw: &Value) -> Self {
        let mut pool: Self = read_at(raw, "/spec/platform/openstack");
        // HyperShift gives the zone only to a MachineDeployment, and such a pool has none.
        if at(raw, "/spec/management/upgradeType") == "InPlace" {
            pool.availability_zone.clear();
        }
        pool
    }

    fn machine(&self, additional_ports: &[AdditionalPort]) -> capo::MachineSpec {
        let default_port = additional_ports.first().map(|_| PortSpec::default());
        let ports =
            default_port.into_iter().chain(additional_ports.iter().map(AdditionalPort::spec));
        // Without a name, HyperShift uploads the release's image.
        let filter = ImageFilter { name: self.image_name.clone(), tags: Vec::new() };
        capo::MachineSpec {
            flavor: NameParam {
                id: String::new(),
                filter: NameFilter { name: self.flavor.clone() },
            },
            image: ImageParam { filter, ..ImageParam::default() },
            ports: ports.collect(),
            ..capo::MachineSpec::default()
        }
    }
}

impl AdditionalPort {
    fn spec(&self) -> PortSpec {
        PortSpec {
            network: self.network.clone(),
            // HyperShift starts the list anew for each pair.
            allowed_address_pairs: Vec::from_iter(self.allowed_address_pairs.last().cloned()),
            vnic_type: self.vnic_type.clone(),
            enable_port_security: match self.port_security_policy.as_str() {
                "Enabled" => Some(true),
                "Disabled" => Some(false),
                _ => None,
            },
            ..PortSpec::default()
        }
    }

    /// What the plan calls each of its fields, and its path beneath the platform.
    fn paths(&self, index: usize) -> [(String, String); 3] {
        let (planned, written) =
            (format!("ports[{}]", index + 1), format!("additionalPorts[{index}]"));
        let last = self.allowed_address_pairs.len().saturating_sub(1);
        [
            (format!("{planned}.enablePortSecurity"), format!("{written}.portSecurityPolicy")),
            (
                format!("{planned}.allowedAddressPairs[0]"),
                format!("{written}.allowedAddressPairs[{last}]"),
            ),
            (planned, written),
        ]
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Cluster {
    pub identity_ref: OpenStackIdentityRef,
    /// It has no status, so what CAPO creates for it is never taken to be missing.
    derived: Arc<capo::Cluster>,
}

impl Cluster {
    pub fn read(raw: &Value) -> Self {
        if !at(raw, "/spec/platform/openstack").is_object() {
            return Self::default();
        }
        let mut derived: capo::Cluster = read_at(raw, "/spec/platform/openstack");
        derived.manages_groups = true;
        if derived.subnets.is_empty() {
            let first = at(raw, "/spec/networking/machineNetwork").get(0);
            derived.managed_cidr = Some(first.map(|it| read_at(it, "/cidr")).unwrap_or_default());
        }
        // Last, so that the user's tags keep their indices.
        derived.tags.push(format!("{INSTALLER_KEY}={}", read_at::<String>(raw, "/spec/infraID")));
        Self { identity_ref: derived.identity_ref.clone(), derived: Arc::new(derived) }
    }
}

pub(super) fn spec(
    pool: &Pool,
    hosted: Option<Hosted<'_>>,
    context: MachineContext,
    linker: &Linker<'_>,
) -> (ProviderSpec, Vec<Origin>) {
    let cluster = hosted.map(|(cluster, _)| Arc::clone(&cluster.openstack.derived));
    // HyperShift leaves them out if the HostedCluster lists subnets, which a missing one may do.
    let takes_ports = cluster.as_ref().is_some_and(|cluster| cluster.subnets.is_empty());
    let additional_ports = if takes_ports { &*pool.additional_ports } else { &[] };
    let spec = capo::Spec {
        machine: Arc::new(pool.machine(additional_ports)),
        cluster,
        context: MachineContext { failure_domain: pool.availability_zone.clone(), ..context },
    };
    (ProviderSpec::Capo(Box::new(spec)), origins(additional_ports, hosted, linker))
}

fn origins(
    ports: &[AdditionalPort],
    hosted: Option<Hosted<'_>>,
    linker: &Linker<'_>,
) -> Vec<Origin> {
    let own =
        |field: &str, key: &str| linker.origin(field, linker.own, &format!("{PLATFORM}.{key}"), "");
    let mut origins = vec![
        own("flavor.filter.name", "flavor"),
        own("image.filter.name", "imageName"),
        own("image.imageRef.name", "imageName"),
        own("failureDomain", "availabilityZone"),
    ];
    let paths = ports.iter().enumerate().flat_map(|(index, port)| port.paths(index));
    origins.extend(paths.map(|(field, key)| own(&field, &key)));
    if let Some((cluster, holder)) = hosted {
        let inherited = |field: &str, path: &str| linker.origin(field, holder, path, CLUSTER_LINK);
        let id_tag = cluster.openstack.derived.tags.len().saturating_sub(1);
        origins.extend([
            inherited(&format!("cluster.spec.tags[{id_tag}]"), "spec.infraID"),
            inherited("cluster.spec.managedSecurityGroups", PLATFORM),
            inherited("cluster.spec", PLATFORM),
            inherited("tags", &format!("{PLATFORM}.tags")),
            inherited("ports[0]", PLATFORM),
        ]);
    }
    origins.push(match ports {
        [] => linker.origin("ports", linker.own, CLUSTER_LINK, ""),
        _ => own("ports", "additionalPorts"),
    });
    origins.push(linker.origin("", linker.own, PLATFORM, ""));
    origins
}
