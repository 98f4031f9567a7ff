//! From a spec's names and filters to ids, before anything is created.
//!
//! A miss is final where the stock provider fails the Machine for it. Elsewhere both keep trying,
//! since a network or a key pair may yet be made.

use std::fmt::Display;

use futures::future::try_join_all;
use futures::try_join;
use machineguard_cloud::CreateError;
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::machine_api::openstack::{PlannedAddress, PlannedGroup, PlannedPort, Spec};
use machineguard_model::openstack::{Filter, same_name};
use machineguard_model::text::quoted;
use machineguard_model::{Behaviour, ClusterInfo};

use crate::queries::{flavors, images, names, networks};
use crate::session::{Service, Session};

pub struct Resolved<'a> {
    pub image: String,
    pub flavor: String,
    /// `None` also for a group that is named and has yet to be made.
    pub server_group: Option<String>,
    pub ports: Vec<ResolvedPort<'a>>,
    /// Whether Neutron has tags.
    pub taggable: bool,
}

pub struct ResolvedPort<'a> {
    pub plan: PlannedPort<'a>,
    pub network: String,
    /// One for each of the plan's addresses.
    pub subnets: Vec<String>,
    pub groups: Vec<String>,
}

pub async fn resolve<'a>(
    session: &Session,
    spec: &'a Spec,
    cluster: &ClusterInfo,
) -> Result<Resolved<'a>, CreateError> {
    let (image, flavor, server_group, ()) = try_join!(
        image(session, spec),
        flavor(session, spec),
        server_group(session, spec),
        zone(session, spec),
    )?;
    let planned_groups = spec.planned_groups();
    let (groups, extensions, ()) = try_join!(
        groups(session, &planned_groups),
        networks::extensions(session),
        key_pair(session, spec),
    )?;
    let offers = |alias: &str| extensions.iter().any(|offered| offered == alias);
    let taggable = offers("standard-attr-tag");
    let mut plans = spec.planned_ports();
    if cluster.has(Behaviour::OpenStackTakesEveryMatch) {
        let each = try_join_all(plans.into_iter().map(|plan| one_per_match(session, plan))).await?;
        plans = each.into_iter().flatten().collect();
    }
    for plan in &plans {
        if plan.trunk && !offers("trunk") {
            return Err(obstacle(format!("{}: Neutron has no trunks", plan.field)).into());
        }
        if !plan.tags.is_empty() && !taggable {
            return Err(obstacle(format!("{}: Neutron has no tags", plan.field)).into());
        }
    }
    let ports = try_join_all(plans.into_iter().map(|plan| port(session, plan, &groups))).await?;
    Ok(Resolved { image, flavor, server_group, ports, taggable })
}

/// Something in the cloud that may yet be put right.
pub fn obstacle(detail: impl Display) -> Unknown {
    Unknown::new(Cause::BadResponse, detail)
}

fn only<T>(mut found: Vec<T>, field: &str, noun: &str, wanted: impl Display) -> Result<T, String> {
    match (found.pop(), found.len()) {
        (Some(one), 0) => Ok(one),
        (Some(_), others) => Err(format!("{field}: {} {noun}s match {wanted}", others + 1)),
        (None, _) => Err(format!("{field}: no {noun} matches {wanted}")),
    }
}

async fn image(session: &Session, spec: &Spec) -> Result<String, CreateError> {
    let (field, name) = spec.boot_image();
    let found = images::named(session, name).await?;
    let image = only(found, field, "image", quoted(name)).map_err(CreateError::Invalid)?;
    if !matches!(image.status.as_str(), "" | "active") {
        return Err(obstacle(format!("{field}: the image is {}", quoted(&image.status))).into());
    }
    Ok(image.id)
}

async fn flavor(session: &Session, spec: &Spec) -> Result<String, CreateError> {
    let mut found = flavors::all(session).await?;
    found.retain(|flavor| flavor.name == spec.flavor);
    Ok(only(found, "flavor", "flavor", quoted(&spec.flavor)).map_err(CreateError::Invalid)?.id)
}

async fn zone(session: &Session, spec: &Spec) -> Result<(), CreateError> {
    let zone = &spec.availability_zone;
    if zone.is_empty() || names::zones(session, Service::Nova).await?.contains(zone) {
        return Ok(());
    }
    Err(CreateError::Invalid(format!("availabilityZone: {} is not available", quoted(zone))))
}

async fn server_group(session: &Session, spec: &Spec) -> Result<Option<String>, CreateError> {
    let (id, name) = (&spec.server_group_id, &spec.server_group_name);
    if id.is_empty() && name.is_empty() {
        return Ok(None);
    }
    let mut found = names::server_groups(session).await?;
    found.retain(|group| {
        (id.is_empty() || group.id == *id) && (name.is_empty() || group.name == *name)
    });
    if found.is_empty() && id.is_empty() {
        return Ok(None);
    }
    let field = if id.is_empty() { "serverGroupName" } else { "serverGroupID" };
    let wanted = Filter::by_id(id).with("name", name);
    Ok(Some(only(found, field, "server group", wanted).map_err(CreateError::Invalid)?.id))
}

/// Nova would say so too, but only once the ports and volumes are made.
async fn key_pair(session: &Session, spec: &Spec) -> Result<(), Unknown> {
    let name = &spec.key_name;
    let same = |pair: &String| same_name(pair, name);
    if name.is_empty() || names::key_pairs(session).await?.iter().any(same) {
        return Ok(());
    }
    Err(obstacle(format!("keyName: no key pair matches {}", quoted(name))))
}

async fn groups(session: &Session, planned: &[PlannedGroup]) -> Result<Vec<String>, Unknown> {
    let mut ids = Vec::new();
    for PlannedGroup { field, filter } in planned {
        let found = match filter.get("id") {
            Some(id) => vec![id.to_owned()],
            None => {
                let found = networks::security_groups(session, filter).await?;
                found.into_iter().map(|group| group.id).collect()
            }
        };
        if found.is_empty() {
            return Err(obstacle(format!("{field}: no security group matches {filter}")));
        }
        for id in found {
            if !ids.contains(&id) {
                ids.push(id);
            }
        }
    }
    Ok(ids)
}

/// An entry of `networks` as a port on every subnet that matches or, if it names no subnet, on every
/// network. An entry that matches nothing is kept, so that its fault is reported.
async fn one_per_match<'a>(
    session: &Session,
    plan: PlannedPort<'a>,
) -> Result<Vec<PlannedPort<'a>>, Unknown> {
    if plan.explicit.is_some() {
        return Ok(vec![plan]);
    }
    let mut on = Vec::new();
    if let Some((_, filter)) = &plan.network {
        on.extend(networks::networks(session, filter).await?.into_iter().map(|network| network.id));
    }
    let mut matches = Vec::new();
    for address in &plan.addresses {
        for subnet in networks::subnets(session, &address.subnet).await? {
            if plan.network.is_none() || on.contains(&subnet.network_id) {
                matches.push((subnet.network_id, Some((subnet.id, address))));
            }
        }
    }
    if plan.addresses.is_empty() {
        matches.extend(on.into_iter().map(|network| (network, None)));
    }
    // A port is named for its place, which must be the same at the next attempt.
    matches.sort_by_cached_key(|(network, subnet)| {
        (subnet.as_ref().map(|(id, address)| (address.field.clone(), id.clone())), network.clone())
    });
    let port =
        |(network, subnet): (String, Option<(String, &PlannedAddress<'a>)>)| PlannedPort {
            network: Some((plan.field.clone(), Filter::by_id(&network))),
            addresses: Vec::from_iter(subnet.map(|(id, address)| PlannedAddress {
                subnet: Filter::by_id(&id),
                ..address.clone()
            })),
            ..plan.clone()
        };
    let ports: Vec<_> = matches.into_iter().map(port).collect();
    Ok(if ports.is_empty() { vec![plan] } else { ports })
}

async fn port<'a>(
    session: &Session,
    plan: PlannedPort<'a>,
    machine_groups: &[String],
) -> Result<ResolvedPort<'a>, Unknown> {
    let network = network(session, &plan).await?;
    let mut subnets = Vec::new();
    for address in &plan.addresses {
        subnets.push(match address.subnet.get("id") {
            Some(id) => id.to_owned(),
            None => {
                let filter = address.subnet.clone().with("network_id", &network);
                let found = networks::subnets(session, &filter).await?;
                only(found, &address.field, "subnet", filter).map_err(obstacle)?.id
            }
        });
    }
    let groups = if plan.takes_machine_groups() {
        machine_groups.to_vec()
    } else {
        groups(session, &plan.own_groups()).await?
    };
    Ok(ResolvedPort { plan, network, subnets, groups })
}

async fn network(session: &Session, plan: &PlannedPort<'_>) -> Result<String, Unknown> {
    if let Some((field, filter)) = &plan.network {
        if let Some(id) = filter.get("id") {
            return Ok(id.to_owned());
        }
        let found = networks::networks(session, filter).await?;
        return Ok(only(found, field, "network", filter).map_err(obstacle)?.id);
    }
    // An ambiguous subnet may become clear once another has settled the network.
    for address in &plan.addresses {
        let found = networks::subnets(session, &address.subnet).await?;
        if found.len() < 2 {
            let subnet = only(found, &address.field, "subnet", &address.subnet);
            return Ok(subnet.map_err(obstacle)?.network_id);
        }
    }
    Err(obstacle(format!("{}: several subnets match, and no network is named", plan.field)))
}
