//! Finds what a reviewed object launches, from whichever end of its links it stands at.

use std::sync::Arc;

use super::chain::{Chain, MAX_LAUNCHES, cluster_link};
use super::linker::described;
use super::{Followed, Idle, LinkFault, Linker, Referent, View};
use crate::facts::{Cause, Unknown};
use crate::launch::Place;
use crate::metadata::Metadata;
use crate::{Kind, Launch, ObjectName};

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
