//! Which subnet and security groups CAPA gives an instance.

use std::collections::BTreeSet;

use super::cluster::{GROUP_ROLES, ListedSubnet, SECONDARY_TAG};
use super::{Cluster, Reference, Spec};
use crate::aws::{Filter, NoSubnet, ResourceRef, SubnetTerms};
use crate::facts::{Cause, Unknown};
use crate::text::{listed, quoted};
use crate::{Field, FieldPath};

/// Of the tags that CAPA puts on the subnets of any cluster that is not external.
const PROVIDER_TAG_PREFIXES: [&str; 2] = ["kubernetes.io/", "sigs.k8s.io/"];

impl Spec {
    pub(super) fn subnet(&self) -> (ResourceRef, SubnetTerms) {
        let named = self.machine.subnet.planned("subnet".to_owned());
        let settled = self.cluster.as_deref().filter(|cluster| self.has_final_subnets(cluster));
        if !self.machine.network_interfaces.is_empty() {
            return unknowable("the network interfaces decide the subnet, and are not looked up");
        }
        if !named.is_set() {
            return match (settled, &self.cluster) {
                (Some(cluster), _) if self.context.has_machine => self.default_subnet(cluster),
                (None, Some(_)) => unknowable("the cluster's subnets are not provisioned yet"),
                _ => (named, SubnetTerms::default()),
            };
        }
        let cluster = self.cluster.as_deref();
        if settled.is_none() && cluster.is_some_and(|it| it.may_make_match(&self.machine.subnet)) {
            return unknowable("the provider has yet to create or tag the cluster's subnets");
        }
        // HyperShift lists each pool's subnet as public.
        let limiting = settled.filter(|it| self.machine.public_ip == Some(true) && !it.is_hosted);
        let public = limiting.map(|cluster| {
            let public = cluster.network.subnets.iter().filter(|subnet| subnet.is_public);
            public.map(|subnet| subnet.id.clone()).collect()
        });
        let terms = SubnetTerms {
            sifts_matches: true,
            awaits_public: self.machine.public_ip == Some(true)
                && cluster.is_some()
                && settled.is_none(),
            public,
            excluding_tag: Some(SECONDARY_TAG),
            preferred_vpc: cluster.map(|it| it.network.vpc.clone()).unwrap_or_default(),
            lack: None,
        };
        (named, terms)
    }

    /// Both objects must say so, since a file has no status and lacks what CAPA writes to the spec.
    fn is_provisioned(&self, cluster: &Cluster) -> bool {
        cluster.is_hosted || (cluster.is_ready && self.context.is_provisioned)
    }

    /// CAPA creates or describes each listed subnet, also one that is added later.
    fn has_final_subnets(&self, cluster: &Cluster) -> bool {
        let is_described = |it: &ListedSubnet| it.id.starts_with("subnet-") && !it.zone.is_empty();
        let subnets = &cluster.network.subnets;
        self.is_provisioned(cluster)
            && (cluster.is_external || (!subnets.is_empty() && subnets.iter().all(is_described)))
    }

    /// CAPA goes by the cluster's list alone.
    fn default_subnet(&self, cluster: &Cluster) -> (ResourceRef, SubnetTerms) {
        let (zone, is_public) =
            (&self.context.failure_domain, self.machine.public_ip == Some(true));
        let all = cluster.network.subnets.iter().enumerate();
        let suitable = all.filter(|(_, it)| it.is_default && it.is_public == is_public);
        if let Some((at, it)) = suitable.clone().find(|(_, it)| zone.is_empty() || it.zone == *zone)
        {
            let path = format!("cluster.spec.network.subnets[{at}]");
            let id = Field::text(format!("{path}.{}", it.id_key), &it.id);
            let subnet = ResourceRef { path: path.into(), id, filters: Field::default() };
            return (subnet, SubnetTerms::default());
        }
        let zones = BTreeSet::from_iter(suitable.map(|(_, it)| it.zone.as_str()));
        let kind = if is_public { "public" } else { "private" };
        let lacks = format!("the cluster lists no {kind} subnet");
        without_subnet(NoSubnet::Fails(match (zones.is_empty(), is_public) {
            (true, true) => Field::new("publicIP", format!("is true, but {lacks}")),
            (true, false) => Field::new("subnet", format!("is not set, and {lacks}")),
            (false, _) => {
                let fault = format!("{lacks} in {}, only in {}", quoted(zone), listed(zones));
                Field::new("failureDomain", fault)
            }
        }))
    }

    /// The core groups, and then the additional ones.
    pub(super) fn security_groups(&self) -> Vec<ResourceRef> {
        let managed = self.cluster.as_deref().filter(|cluster| !cluster.is_external);
        let mut groups = managed.map(|cluster| self.core_groups(cluster)).unwrap_or_default();
        groups.extend(self.additional_groups().filter(|group| !self.awaits(group)));
        groups
    }

    pub(super) fn awaited_groups(&self) -> Vec<FieldPath> {
        self.additional_groups().filter(|group| self.awaits(group)).map(|it| it.path).collect()
    }

    fn additional_groups(&self) -> impl Iterator<Item = ResourceRef> {
        let groups = self.machine.additional_security_groups.iter().enumerate();
        let groups = groups.map(|(at, it)| it.planned(format!("additionalSecurityGroups[{at}]")));
        groups.filter(ResourceRef::is_set)
    }

    /// A filter may be meant for a group that CAPA has yet to create.
    fn awaits(&self, group: &ResourceRef) -> bool {
        let is_being_built = |it: &Cluster| !it.is_external && !self.is_provisioned(it);
        !group.id.is_set() && self.cluster.as_deref().is_some_and(is_being_built)
    }

    fn core_groups(&self, cluster: &Cluster) -> Vec<ResourceRef> {
        let roles = GROUP_ROLES.into_iter().zip(&cluster.network.groups);
        let wanted =
            roles.filter(|(role, _)| *role != "controlplane" || self.context.is_control_plane);
        let group = |(role, made): (&str, &String)| {
            let id = match self.machine.security_group_overrides.get(role) {
                Some(id) => Field::text(format!("securityGroupOverrides.{role}"), id),
                None if self.is_provisioned(cluster) => Field::text(
                    format!("cluster.status.networkStatus.securityGroups.{role}.id"),
                    made,
                ),
                None => Field::text(
                    format!("cluster.spec.network.securityGroupOverrides.{role}"),
                    cluster.network.group_overrides.get(role)?,
                ),
            };
            id.is_set().then(|| ResourceRef {
                path: id.path.clone(),
                id,
                filters: Field::default(),
            })
        };
        wanted.filter_map(group).collect()
    }
}

impl Cluster {
    /// Whether provisioning may bring about a subnet that `wanted` matches. No id is known ahead.
    fn may_make_match(&self, wanted: &Reference) -> bool {
        let tests_new_tag = |filter: &Filter| match filter.name.strip_prefix("tag:") {
            Some(key) => {
                PROVIDER_TAG_PREFIXES.iter().any(|prefix| key.starts_with(prefix))
                    || self.additional_tags.contains_key(key)
            }
            None => matches!(filter.name.as_str(), "tag-key" | "tag-value"),
        };
        let makes_subnets = self.network.is_managed && wanted.id.is_empty();
        !self.is_external && (makes_subnets || wanted.filters.iter().any(tests_new_tag))
    }
}

impl Reference {
    fn planned(&self, path: String) -> ResourceRef {
        ResourceRef {
            id: Field::text(format!("{path}.id"), &self.id),
            filters: Field::new(format!("{path}.filters"), self.filters.clone()),
            path: path.into(),
        }
    }
}

fn without_subnet(lack: NoSubnet) -> (ResourceRef, SubnetTerms) {
    let unset = Reference::default().planned("subnet".to_owned());
    (unset, SubnetTerms { lack: Some(lack), ..SubnetTerms::default() })
}

/// It is listed as not checked, and holds nothing back.
fn unknowable(why: &str) -> (ResourceRef, SubnetTerms) {
    without_subnet(NoSubnet::Unknowable(Unknown::new(Cause::Unsupported, why)))
}
