//! The sections of an OpenStack project.

use machineguard_cloud::inventory::{OpenStackSection, Project};
use machineguard_model::facts::Question;
use machineguard_model::openstack as os;

use super::{Extent, Recorder};
use crate::instances::Status;

pub(super) async fn project(recorder: &mut Recorder<'_>) -> Option<Project> {
    // Asking on after a refused login could lock the user out.
    let identity = recorder.facts.get(os::CurrentProject).await;
    let os::Named { name, id } = identity.map_err(|reason| recorder.give_up(reason)).ok()?;
    let all = os::Filter::default;
    let servers = recorder.instances("servers", os::ServerById, with_status).await;
    let extensions = recorder.list("networkExtensions", os::NetworkExtensions).await;
    // Without routers, Neutron has no such collection.
    let floating_ips = match &extensions {
        Some(aliases) if aliases.iter().all(|alias| alias != "router") => Some(Vec::new()),
        _ => recorder.list("floatingIps", os::FloatingIps).await,
    };
    let mut project = Project {
        project: name,
        project_id: Some(id),
        cloud_name: recorder.audience.scope.clone(),
        secret: recorder.audience.secret.clone(),
        region: recorder.audience.region.clone(),
        location: None,
        partial: servers.iter().map(|_| OpenStackSection::Servers).collect(),
        admin: None,
        images: recorder.list("images", os::AnyImages).await,
        flavors: recorder.list("flavors", os::Flavors).await,
        compute_zones: recorder.list("computeZones", os::ComputeZones).await,
        volume_zones: recorder.list("volumeZones", os::VolumeZones).await,
        volume_types: recorder.list("volumeTypes", os::VolumeTypes).await,
        default_volume_type: optional(recorder, "defaultVolumeType", os::DefaultVolumeType).await,
        key_pairs: recorder.list("keyPairs", os::KeyPairs).await,
        server_groups: recorder.list("serverGroups", os::ServerGroupUsage).await,
        networks: recorder.list("networks", os::Networks(all())).await,
        subnets: recorder.list("subnets", os::Subnets(all())).await,
        security_groups: recorder.list("securityGroups", os::AnySecurityGroups).await,
        ports: recorder.list("ports", os::AnyPorts).await,
        floating_ips,
        network_extensions: extensions,
        compute_quota: recorder.list("computeQuota", os::ComputeQuota).await,
        volume_quota: recorder.list("volumeQuota", os::VolumeQuota).await,
        volume_type_quotas: optional(recorder, "volumeTypeQuotas", os::VolumeTypeQuotas).await,
        max_volume_gib: optional(recorder, "maxVolumeGiB", os::VolumeSizeLimit).await,
        network_quota: optional(recorder, "networkQuota", os::NetworkQuota).await,
        class_limits: None,
        class_usage: None,
        servers,
    };
    if !recorder.listed_any {
        return None;
    }
    project.location = recorder.location().await;
    // The token says this, so it does not show that any service answered.
    project.admin = recorder.list("admin", os::IsAdmin).await;
    project.class_limits = optional(recorder, "classLimits", os::ClassLimits).await;
    if project.class_limits.as_ref().is_some_and(|limits| !limits.is_empty()) {
        project.class_usage = optional(recorder, "classUsage", os::ClassUsage).await;
    }
    Some(project)
}

/// A section that a healthy cloud may refuse or lack.
async fn optional<Q: Question<Answer: Clone>>(
    recorder: &mut Recorder<'_>,
    section: &'static str,
    question: Q,
) -> Option<Q::Answer> {
    match recorder.facts.get(question).await {
        Err(reason) if reason.cause.is_lasting() => {
            recorder.note(section, Extent::NotPermitted, reason);
            None
        }
        listing => recorder.keep(section, listing),
    }
}

fn with_status(server: os::Server, id: String, status: Status) -> os::Server {
    let word = if status.is_destroyed() { "DELETED".to_owned() } else { status.word };
    os::Server { id, status: word, reason: status.reason, ..server }
}
