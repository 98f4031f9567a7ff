//! What an OpenStackCluster passes on to its machines, and what CAPO creates for it.

use serde::Deserialize;
use serde_json::Value;

use super::NeutronParam;
use crate::cluster_api::identity::OpenStackIdentityRef;
use crate::cluster_api::{MachineContext, at, names, read_at};
use crate::openstack::{Filter, NeutronResource, Wanted};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Cluster {
    pub identity_ref: OpenStackIdentityRef,
    pub(crate) network: Option<NeutronParam>,
    pub(crate) subnets: Vec<NeutronParam>,
    pub(crate) primary_subnet: Option<NeutronParam>,
    pub(crate) tags: Vec<String>,
    /// The range of the subnet that CAPO creates, with a network for it.
    #[serde(skip)]
    pub(crate) managed_cidr: Option<String>,
    #[serde(skip)]
    pub(crate) manages_groups: bool,
    /// Whether another controller provides its networks and groups.
    #[serde(skip)]
    pub(crate) is_external: bool,
    #[serde(skip)]
    pub(crate) status: Status,
}

/// An id is empty until CAPO has found or created the resource.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Status {
    pub is_provisioned: bool,
    pub network_id: String,
    pub control_plane_group_id: String,
    pub worker_group_id: String,
}

impl Cluster {
    pub(crate) fn read(raw: &Value) -> Self {
        let flags = ["/status/ready", "/status/initialization/provisioned"];
        let managed_subnet = at(raw, "/spec/managedSubnets").get(0);
        Self {
            managed_cidr: managed_subnet.map(|subnet| read_at(subnet, "/cidr")),
            manages_groups: at(raw, "/spec/managedSecurityGroups").is_object(),
            is_external: at(raw, "/metadata/annotations")
                .get(names::MANAGED_BY_ANNOTATION)
                .is_some(),
            status: Status {
                is_provisioned: flags.into_iter().any(|flag| at(raw, flag) == true),
                network_id: read_at(raw, "/status/network/id"),
                control_plane_group_id: read_at(raw, "/status/controlPlaneSecurityGroup/id"),
                worker_group_id: read_at(raw, "/status/workerSecurityGroup/id"),
            },
            ..read_at(raw, "/spec")
        }
    }

    /// Whether `filter` may match a network or subnet that the cluster has yet to get.
    pub(super) fn awaits(&self, wanted: Wanted, filter: &Filter, context: &MachineContext) -> bool {
        // The status can have the network before that has its subnet.
        let is_being_built =
            !self.status.is_provisioned && (self.managed_cidr.is_some() || self.is_external);
        if is_being_built && filter.get("id") == Some(&self.status.network_id) {
            return true;
        }
        self.awaits_any(filter, || {
            let Some(cidr) = &self.managed_cidr else { return Vec::new() };
            let network = self.managed(network_name(context), "");
            if wanted == Wanted::Network {
                return vec![network];
            }
            let description =
                format!("Created by cluster-api-provider-openstack cluster {}", stem(context));
            let ip_version = if cidr.contains(':') { 6 } else { 4 };
            vec![NeutronResource { description, cidr: cidr.clone(), ip_version, ..network }]
        })
    }

    /// Whether `filter` may match a security group that the cluster has yet to get.
    pub(super) fn awaits_group(&self, filter: &Filter, context: &MachineContext) -> bool {
        self.awaits_any(filter, || {
            let roles = ["controlplane", "worker", "bastion"].into_iter();
            (roles.filter(|_| self.manages_groups))
                .map(|role| self.managed(group_name(role, context), "Cluster API managed group"))
                .collect()
        })
    }

    fn awaits_any(&self, filter: &Filter, managed: impl FnOnce() -> Vec<NeutronResource>) -> bool {
        // Nobody can know the id of what has yet to be created.
        if self.status.is_provisioned || filter.get("id").is_some() {
            return false;
        }
        // Only the cloud knows these.
        let foreseeable = filter.without(&["project_id", "gateway_ip"]);
        self.is_external || managed().iter().any(|resource| foreseeable.matches(resource))
    }

    fn managed(&self, name: String, description: &str) -> NeutronResource {
        let (description, tags) = (description.to_owned(), self.tags.clone());
        NeutronResource { name, description, tags, ..NeutronResource::default() }
    }
}

/// Also that of its subnet.
pub(super) fn network_name(context: &MachineContext) -> String {
    format!("k8s-clusterapi-cluster-{}", stem(context))
}

pub(super) fn group_name(role: &str, context: &MachineContext) -> String {
    format!("k8s-cluster-{}-secgroup-{role}", stem(context))
}

fn stem(context: &MachineContext) -> String {
    format!("{}-{}", context.namespace, context.cluster_name)
}
