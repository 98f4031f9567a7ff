//! Puts a launch together from a Machine or set, its infrastructure machine and its Cluster.

use std::sync::Arc;

use super::linker::described;
use super::names::HOSTED_CONTROL_PLANE;
use super::{
    Body, Cluster, Followed, LinkFault, Linker, MachineContext, Machines, Referent, aws, identity,
    openstack,
};
use crate::facts::{Cause, Unknown};
use crate::launch::Origin;
use crate::{Account, Kind, Launch, ObjectName, Platform, ProviderSpec};

/// Each costs a run of every rule.
pub(super) const MAX_LAUNCHES: usize = 16;

/// The objects of one launch, as far as they were found.
pub(super) struct Chain<'a> {
    /// The Machine or set.
    pub user: Option<&'a Referent>,
    /// The infrastructure machine or template.
    pub infrastructure: &'a Referent,
    pub cluster: Followed,
}

/// The field of the reviewed object through which it gets what its Cluster passes on.
pub(super) fn cluster_link(own: &Referent) -> String {
    match own.machines() {
        Some(machines) if machines.cluster_name.is_empty() => machines.infrastructure_path.into(),
        Some(_) => "spec.clusterName".to_owned(),
        None => own.kind().provider_field(""),
    }
}

impl Chain<'_> {
    /// One, or for a control plane one in each of its failure domains.
    pub fn launches(&self, linker: &mut Linker<'_>) -> Vec<Launch> {
        let Some(platform) = self.infrastructure.kind().platform() else { return Vec::new() };
        let provider_cluster = self.provider_cluster(platform, linker);
        let mut origins = self.origins(provider_cluster.as_deref().ok(), linker);
        let links = (self.infrastructure_link(linker.own), cluster_link(linker.own));
        let account = provider_cluster.clone().and_then(|provider_cluster| {
            let machine = (self.infrastructure, links.0.as_str());
            let named = identity::origin(machine, (&provider_cluster, &links.1), linker);
            let account =
                identity::account(self.infrastructure, &provider_cluster, &named.place, linker);
            origins.insert(0, named);
            account
        });
        let account = Arc::new(account.unwrap_or_else(|why| Account::closed(platform, why)));
        let provider_cluster = provider_cluster.as_deref().ok().map(|it| &it.body);
        let launch = |failure_domain: &str| {
            let spec = self.spec(provider_cluster, self.context(failure_domain))?;
            let (account, origins) = (Arc::clone(&account), origins.clone());
            Some(Launch { spec, account, user_data: None, origins })
        };
        match self.control_plane_domains() {
            [] => Vec::from_iter(launch(self.machines().map_or("", |it| &it.failure_domain))),
            domains => domains.iter().take(MAX_LAUNCHES).filter_map(|it| launch(it)).collect(),
        }
    }

    fn machines(&self) -> Option<&Machines> {
        self.user?.machines()
    }

    fn cluster(&self) -> Option<&Cluster> {
        match &self.cluster.as_ref().ok()?.body {
            Body::Cluster(cluster) => Some(cluster),
            _ => None,
        }
    }

    fn control_plane_domains(&self) -> &[String] {
        let spreads = self.user.is_some_and(|user| user.kind() == Kind::KubeadmControlPlane);
        self.cluster().filter(|_| spreads).map_or(&[], |cluster| &cluster.control_plane_domains)
    }

    fn infrastructure_link(&self, own: &Referent) -> String {
        let link = own.machines().map(|machines| machines.infrastructure_path.to_owned());
        link.unwrap_or_else(|| own.kind().provider_field(""))
    }

    /// The AWSCluster or OpenStackCluster.
    fn provider_cluster(&self, platform: Platform, linker: &mut Linker<'_>) -> Followed {
        let holder = self.cluster.clone()?;
        let Cluster { infrastructure, control_plane, .. } =
            self.cluster().cloned().unwrap_or_default();
        let not_covered = |why: &str| {
            Err(Unknown::new(Cause::NotCovered, format!("{} {why}", described(&holder.name))))
        };
        match control_plane.kind.as_str() {
            // Its provider has HyperShift's credentials, whatever identity the objects name.
            HOSTED_CONTROL_PLANE => return not_covered("is HyperShift's; check its NodePools"),
            "AWSManagedControlPlane" => return not_covered("is an EKS cluster"),
            _ => {}
        }
        let wanted = match platform {
            Platform::Aws => Kind::AwsCluster,
            Platform::OpenStack => Kind::OpenStackCluster,
        };
        let from = linker.place(&holder, "spec.infrastructureRef", &cluster_link(linker.own));
        match infrastructure.in_namespace(&holder.name.namespace) {
            Some(name) if name.kind == wanted => linker.follow(&name, &from),
            // The topology controller has yet to fill it in.
            _ if infrastructure.name.is_empty() => {
                let target = format!("the {} of {}", wanted.as_str(), described(&holder.name));
                Err(linker.report(target, &from, LinkFault::Missing))
            }
            _ => not_covered(&format!("has no {}", wanted.as_str())),
        }
    }

    /// A plan names the machine's own fields plainly, those of the Machine `version` and
    /// `failureDomain`, and those of the AWSCluster or OpenStackCluster as `cluster.spec.region`.
    fn origins(&self, provider_cluster: Option<&Referent>, linker: &Linker<'_>) -> Vec<Origin> {
        let (link, cluster_link) = (self.infrastructure_link(linker.own), cluster_link(linker.own));
        let mut origins = Vec::new();
        match (self.user, &self.cluster) {
            (Some(user), cluster) if user.kind() == Kind::KubeadmControlPlane => {
                origins.push(linker.origin("version", user, "spec.version", &link));
                origins.extend(cluster.iter().map(|cluster| {
                    linker.origin("failureDomain", cluster, "status.failureDomains", &cluster_link)
                }));
            }
            (Some(user), _) => origins.extend(["version", "failureDomain"].map(|field| {
                linker.origin(
                    field,
                    user,
                    &user.kind().machine_field(&format!("spec.{field}")),
                    &link,
                )
            })),
            (None, _) => {}
        }
        if let Some(holder) = provider_cluster {
            origins.push(linker.origin("cluster.spec", holder, "spec", &cluster_link));
            origins.push(linker.origin("cluster.status", holder, "status", &cluster_link));
        }
        let root = self.infrastructure.kind().provider_field("");
        origins.push(linker.origin("", self.infrastructure, &root, &link));
        origins
    }

    fn context(&self, failure_domain: &str) -> MachineContext {
        let ObjectName { kind, namespace, name } = &self.infrastructure.name;
        MachineContext {
            namespace: namespace.clone(),
            cluster_name: self.cluster.as_ref().map(|it| it.name.name.clone()).unwrap_or_default(),
            machine_name: if kind.is_template() { String::new() } else { name.clone() },
            has_machine: self.user.is_some(),
            version: self.machines().map(|it| it.version.clone()).unwrap_or_default(),
            failure_domain: failure_domain.to_owned(),
            is_control_plane: self.user.unwrap_or(self.infrastructure).is_control_plane,
            is_provisioned: self.cluster().is_some_and(|cluster| cluster.is_provisioned),
        }
    }

    fn spec(
        &self,
        provider_cluster: Option<&Body>,
        context: MachineContext,
    ) -> Option<ProviderSpec> {
        match &self.infrastructure.body {
            Body::AwsMachine(machine) => {
                let cluster = match provider_cluster {
                    Some(Body::AwsCluster(cluster)) => Some(Arc::clone(cluster)),
                    _ => None,
                };
                let machine = Arc::clone(machine);
                Some(ProviderSpec::Capa(Box::new(aws::Spec { machine, cluster, context })))
            }
            Body::OpenStackMachine(machine) => {
                let cluster = match provider_cluster {
                    Some(Body::OpenStackCluster(cluster)) => Some(Arc::clone(cluster)),
                    _ => None,
                };
                let machine = Arc::clone(machine);
                Some(ProviderSpec::Capo(Box::new(openstack::Spec { machine, cluster, context })))
            }
            _ => None,
        }
    }
}
