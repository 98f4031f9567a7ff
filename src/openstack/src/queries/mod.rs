//! The rules' questions, as requests. The record of a raw request names only the members that we
//! read, and requires those whose default could make a rule deny.

mod flavors;
mod images;
mod names;
pub mod networks;
mod ports;
mod quota;
mod server_groups;
mod servers;
pub mod statuses;
mod unified_limits;
mod volume_types;

use machineguard_model::facts::{Answer, Question, Unknown};
use machineguard_model::openstack::Query;

use crate::session::{Service, Session};

pub async fn answer(session: &Session, query: &Query) -> Result<Answer, Unknown> {
    Ok(match query {
        Query::ImagesNamed(q) => q.found(images::matching(session, &q.0, &[]).await?),
        Query::ImagesTagged(q) => q.found(images::matching(session, &q.0, &q.1).await?),
        Query::ImagesWithId(q) => q.found(images::with_id(session, &q.0).await?),
        Query::AnyImagesNamed(q) => q.found(images::any_named(session, &q.0).await?),
        Query::Images(q) => q.found(images::all(session).await?),
        Query::Flavors(q) => q.found(flavors::all(session).await?),
        Query::FlavorById(q) => q.maybe(flavors::by_id(session, &q.0).await?),
        Query::ComputeZones(q) => q.found(names::zones(session, Service::Nova).await?),
        Query::VolumeZones(q) => q.found(names::zones(session, Service::Cinder).await?),
        Query::VolumeTypes(q) => q.found(volume_types::all(session).await?),
        Query::DefaultVolumeType(q) => q.found(volume_types::default(session).await?),
        Query::KeyPairs(q) => q.found(names::key_pairs(session).await?),
        Query::ServerGroups(q) => {
            q.found(server_groups::all(session).await?.iter().map(Into::into).collect())
        }
        Query::ServerGroupUsage(q) => q.found(server_groups::all(session).await?),
        Query::Networks(q) => q.found(networks::networks(session, &q.0).await?),
        Query::Subnets(q) => q.found(networks::subnets(session, &q.0).await?),
        Query::SecurityGroups(q) => q.found(networks::security_groups(session, &q.0).await?),
        Query::Ports(q) => q.found(ports::holding(session, q).await?),
        Query::FloatingIps(q) => q.found(ports::floating_ips(session).await?),
        Query::NetworkExtensions(q) => q.found(networks::extensions(session).await?),
        // The stock provider never logs in with a user's own credentials.
        Query::StockLogin(q) => q.found(Default::default()),
        Query::IsAdmin(q) => q.found(session.login().await?.is_admin()),
        Query::ProjectId(q) => q.found(session.login().await?.project_id().to_owned()),
        Query::ComputeQuota(q) => q.found(quota::compute(session).await?),
        Query::VolumeQuota(q) => q.found(quota::volume(session).await?),
        Query::VolumeTypeQuotas(q) => q.found(quota::of_volume_types(session).await?),
        Query::VolumeSizeLimit(q) => q.found(quota::volume_size(session).await?),
        Query::NetworkQuota(q) => q.found(quota::network(session).await?),
        Query::ClassLimits(q) => q.found(unified_limits::of_classes(session).await?),
        Query::ClassUsage(q) => q.found(unified_limits::usage(session).await?),
        Query::AddressesInUse(q) => q.found(ports::addresses(session, q.0.as_deref()).await?),
        Query::ServerById(q) => q.maybe(servers::by_id(session, &q.0).await?),
        Query::CurrentProject(q) => q.found(session.login().await?.project()),
        Query::AnyImages(q) => q.found(images::any(session).await?),
        Query::AnySecurityGroups(q) => q.found(networks::any_security_groups(session).await?),
        Query::AnyPorts(q) => q.found(ports::all(session).await?),
    })
}
