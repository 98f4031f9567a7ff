//! Puts a launch together from a Machine or set, its infrastructure machine and its Cluster.

use std::sync::Arc;

use super::linker::described;
use super::{
    Body, Cluster, Followed, Idle, LinkFault, Linker, MachineContext, Machines, Referent, View,
    aws, identity, openstack,
};
use crate::facts::{Cause, Unknown};
use crate::launch::{Origin, Place};
use crate::metadata::Metadata;
use crate::{Account, Kind, Launch, ObjectName, Platform, ProviderSpec};

/// Each costs a run of every rule.
const MAX_LAUNCHES: usize = 16;

/// The objects of one launch, as far as they were found.
struct Chain<'a> {
    /// The Machine or set.
    user: Option<&'a Referent>,
    /// The infrastructure machine or template.
    infrastructure: &'a Referent,
    cluster: Followed,
}

/// Of a Machine, MachineSet, MachineDeployment or KubeadmControlPlane.
pub(super) fn of_machines(linker: &mut Linker<'_>, view: &mut View) -> Vec<Launch> {
    let own = linker.own;
    let (Some(machines), Some(target), Some(_)) = (own.machines(), own.target(), view.platform)
    else {
        return Vec::new();
    };
    let link = Place::Own { path: machines.infrastructure_path.to_owned() };
    let infrastructure = linker.follow(&target, &link);
    let cluster = cluster_of(own, linker);
    view.cluster = cluster.clone().ok();
    let chain = [Some(own), infrastructure.as_deref().ok(), cluster.as_deref().ok()];
    view.idle = idle(chain.into_iter().flatten());
    let Ok(infrastructure) = &infrastructure else { return Vec::new() };
    Chain { user: Some(own), infrastructure, cluster }.launches(linker)
}

/// Of an infrastructure machine or template, through the objects that use it.
pub(super) fn of_infrastructure(
    linker: &mut Linker<'_>,
    view: &mut View,
    metadata: &Metadata,
) -> Vec<Launch> {
    let own = linker.own;
    let mut users = linker.links.users_of(&own.name).unwrap_or_else(|unknown| {
        let from = Place::Own { path: "metadata.name".to_owned() };
        linker.report("what uses it".to_owned(), &from, LinkFault::Unknown(unknown));
        Vec::new()
    });
    view.users = users.iter().map(|user| user.name.clone()).collect();
    if own.kind().is_template() {
        users.retain(|user| !user.is_deleting && !user.is_superseded(user.replicas));
        return of_template(&users, linker, view, metadata);
    }
    let user = users.first().map(Arc::as_ref);
    let cluster = cluster_of(user.unwrap_or(own), linker);
    view.cluster = cluster.clone().ok();
    view.is_control_plane |= user.is_some_and(|user| user.is_control_plane);
    view.idle = idle([Some(own), user, cluster.as_deref().ok()].into_iter().flatten());
    Chain { user, infrastructure: own, cluster }.launches(linker)
}

fn of_template(
    users: &[Arc<Referent>],
    linker: &mut Linker<'_>,
    view: &mut View,
    metadata: &Metadata,
) -> Vec<Launch> {
    let (infrastructure, mut launches) = (linker.own, Vec::<Launch>::new());
    let (own_faults, mut is_paused) = (linker.broken.len(), false);
    for user in users {
        let Ok(cluster) = cluster_of(user, linker) else { continue };
        if user.is_paused || cluster.is_paused {
            is_paused = true;
            continue;
        }
        view.is_control_plane |= user.is_control_plane;
        view.cluster.get_or_insert_with(|| Arc::clone(&cluster));
        let chain = Chain { user: Some(user), infrastructure, cluster: Ok(cluster) };
        let of_user = chain.launches(linker);
        view.spare_launches += spare(of_user.len(), user.replicas);
        for launch in of_user {
            if launches.iter().all(|it| (&it.spec, &it.account) != (&launch.spec, &launch.account))
            {
                launches.push(launch);
            }
        }
        if launches.len() >= MAX_LAUNCHES {
            break;
        }
    }
    // One user's missing Cluster casts no doubt on what another launches.
    if launches.iter().any(|launch| launch.account.is_open()) {
        linker.broken.truncate(own_faults);
    }
    if !launches.is_empty() {
        return launches;
    }
    if metadata.owner_references.iter().any(|owner| owner.kind == "ClusterClass") {
        view.idle = Some(Idle::Placeholder);
        return launches;
    }
    let idle = if is_paused { Idle::Paused } else { Idle::Unused };
    view.idle = Some(idle);
    let cluster = Err(Unknown::new(Cause::Unlinked, idle));
    Chain { user: None, infrastructure, cluster }.launches(linker)
}

/// A control plane with fewer replicas than failure domains picks among them at random.
pub(crate) fn spare(launches: usize, replicas: Option<i32>) -> usize {
    launches.saturating_sub(usize::try_from(replicas.unwrap_or(1)).unwrap_or_default().max(1))
}

fn idle<'a>(mut chain: impl Iterator<Item = &'a Referent> + Clone) -> Option<Idle> {
    if chain.clone().any(|it| it.is_paused) {
        return Some(Idle::Paused);
    }
    chain.any(|it| !it.provider_id.is_empty()).then_some(Idle::Launched)
}

/// The field of the reviewed object through which it gets what its Cluster passes on.
fn cluster_link(own: &Referent) -> String {
    match own.machines() {
        Some(machines) if machines.cluster_name.is_empty() => machines.infrastructure_path.into(),
        Some(_) => "spec.clusterName".to_owned(),
        None => own.kind().provider_field(""),
    }
}

fn cluster_of(member: &Referent, linker: &mut Linker<'_>) -> Followed {
    let link = cluster_link(linker.own);
    let named = |name: &str| ObjectName::new(Kind::Cluster, &member.name.namespace, name);
    let (name, path) = match member.machines() {
        Some(machines) if member.kind() != Kind::KubeadmControlPlane => {
            (&machines.cluster_name, "spec.clusterName".to_owned())
        }
        None if !member.cluster_label.is_empty() => {
            (&member.cluster_label, format!("metadata.labels[{}]", super::names::CLUSTER_LABEL))
        }
        // A control plane is named by its Cluster, and an infrastructure machine by its Machine.
        machines => {
            let namer = if machines.is_some() { "Cluster" } else { "Machine" };
            let fault = match linker.links.users_of(&member.name).map(|it| it.into_iter().next()) {
                Ok(Some(cluster)) => return Ok(cluster),
                Ok(None) => LinkFault::Missing,
                Err(unknown) => LinkFault::Unknown(unknown),
            };
            let target = format!("a {namer} that names {}", described(&member.name));
            return Err(linker.report(
                target,
                &linker.place(member, "metadata.name", &link),
                fault,
            ));
        }
    };
    linker.follow(&named(name), &linker.place(member, path, &link))
}

impl Chain<'_> {
    /// One, or for a control plane one in each of its failure domains.
    fn launches(&self, linker: &mut Linker<'_>) -> Vec<Launch> {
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
            "HostedControlPlane" => return not_covered("is HyperShift's; check its NodePools"),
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
