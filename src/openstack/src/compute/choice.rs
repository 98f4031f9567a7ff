//! Chooses among the resolver's candidates, before anything is created. No I/O.
//!
//! A miss is final where the stock provider fails the Machine for it. Elsewhere both keep trying,
//! since a network or a key pair may yet be made.

use std::collections::BTreeMap;
use std::fmt::Display;

use machineguard_cloud::{CreateError, FreshFacts};
use machineguard_model::Field;
use machineguard_model::facts::{Cause, CloudFacts, Unknown};
use machineguard_model::openstack::{self as os, Filter, FixedIp, Plan, PlannedPort, Wanted};
use machineguard_model::text::quoted;

pub struct Resolved {
    pub image: String,
    pub flavor: String,
    /// `None` also for a group that is named and has yet to be made.
    pub server_group: Option<String>,
    pub ports: Vec<ResolvedPort>,
    /// Whether Neutron has tags.
    pub taggable: bool,
}

pub struct ResolvedPort {
    pub plan: PlannedPort,
    pub network: String,
    /// One for each of the plan's fixed IPs.
    pub subnets: Vec<String>,
    pub groups: Vec<String>,
}

pub fn choose(plan: &Plan, facts: &mut FreshFacts) -> Result<Resolved, CreateError> {
    // Asked before any is examined, so that they are loaded together.
    let (image, flavors, server_group) =
        (image(plan, facts), plan.find_flavors(facts), server_group(plan, facts));
    let (zones, key_pairs) = (plan.find_zones(facts), plan.find_key_pairs(facts));
    let (groups, extensions) =
        (groups(&plan.security_groups, facts), facts.need("", os::NetworkExtensions));
    let (image, Field { path, value: flavor }) = (image?, &plan.flavor);
    let flavor = only(&flavors?, path, "flavor", quoted(flavor)).map_err(CreateError::Invalid)?.id;
    let server_group = server_group?;
    if plan.zone.is_set() && zones?.is_empty() {
        let Field { path, value: zone } = &plan.zone;
        return Err(CreateError::Invalid(format!("{path}: {} is not available", quoted(zone))));
    }
    // Nova would say so too, but only once the ports and volumes are made.
    if plan.key_pair.is_set() && key_pairs?.is_empty() {
        let Field { path, value: name } = &plan.key_pair;
        return Err(obstacle(format!("{path}: no key pair matches {}", quoted(name))).into());
    }
    let (groups, extensions) = (groups?, extensions?);
    let offers = |alias: &str| extensions.iter().any(|offered| offered == alias);
    let taggable = offers("standard-attr-tag");
    for planned in &plan.ports.value {
        if planned.trunk.value && !offers("trunk") {
            return Err(obstacle(format!("{}: Neutron has no trunks", planned.path)).into());
        }
        if !planned.tags.is_empty() && !taggable {
            return Err(obstacle(format!("{}: Neutron has no tags", planned.path)).into());
        }
    }
    let ports_of = |planned: &PlannedPort| {
        let groups = if planned.takes_machine_groups() {
            groups.clone()
        } else {
            self::groups(planned.sent_groups(), facts)?
        };
        let takes_every_match = plan.takes_every_match && !planned.is_explicit;
        let every =
            if takes_every_match { one_per_match(planned, &groups, facts)? } else { Vec::new() };
        // An entry that matches nothing is looked up once more, so that its fault is reported.
        if every.is_empty() { Ok(vec![port(planned, groups, facts)?]) } else { Ok(every) }
    };
    let each = Vec::from_iter(plan.ports.value.iter().map(ports_of));
    let ports =
        each.into_iter().collect::<Result<Vec<_>, Unknown>>()?.into_iter().flatten().collect();
    Ok(Resolved { image, flavor, server_group, ports, taggable })
}

/// Something in the cloud that may yet be put right.
pub fn obstacle(detail: impl Display) -> Unknown {
    Unknown::new(Cause::BadResponse, detail)
}

fn only<T: Clone>(found: &[T], field: &str, noun: &str, wanted: impl Display) -> Result<T, String> {
    match found {
        [one] => Ok(one.clone()),
        [] => Err(format!("{field}: no {noun} matches {wanted}")),
        _ => Err(format!("{field}: {} {noun}s match {wanted}", found.len())),
    }
}

fn image(plan: &Plan, facts: &mut FreshFacts) -> Result<String, CreateError> {
    let Field { path, value: name } = &plan.image;
    let image = only(&plan.find_images(facts)?, path, "image", quoted(name))
        .map_err(CreateError::Invalid)?;
    if !matches!(image.status.as_str(), "" | "active") {
        return Err(obstacle(format!("{path}: the image is {}", quoted(&image.status))).into());
    }
    Ok(image.id)
}

fn server_group(plan: &Plan, facts: &mut FreshFacts) -> Result<Option<String>, CreateError> {
    let (id, name) = (&plan.server_group_id, &plan.server_group_name);
    let mut found = plan.find_server_groups(facts)?.to_vec();
    found.retain(|group| !name.is_set() || group.name == name.value);
    if found.is_empty() && !id.is_set() {
        return Ok(None);
    }
    let path = if id.is_set() { &id.path } else { &name.path };
    let wanted = Filter::by_id(&id.value).with("name", &name.value);
    Ok(Some(only(&found, path, "server group", wanted).map_err(CreateError::Invalid)?.id))
}

fn groups(planned: &[Field<Filter>], facts: &mut FreshFacts) -> Result<Vec<String>, Unknown> {
    let mut ids = Vec::new();
    for wanted @ Field { path, value: filter } in planned {
        // The provider leaves an id to Neutron.
        let found = match filter.get("id") {
            Some(id) => vec![id.to_owned()],
            None => {
                os::find_security_groups(wanted, facts)?.iter().map(|it| it.id.clone()).collect()
            }
        };
        if found.is_empty() {
            return Err(obstacle(format!("{path}: no security group matches {filter}")));
        }
        for id in found {
            if !ids.contains(&id) {
                ids.push(id);
            }
        }
    }
    Ok(ids)
}

/// A port on every subnet that matches or, if `plan` names no subnet, on every network.
fn one_per_match(
    plan: &PlannedPort,
    groups: &[String],
    facts: &mut FreshFacts,
) -> Result<Vec<ResolvedPort>, Unknown> {
    let mut ports = Vec::new();
    let (wanted, mut lookups) = match plan.fixed_ips.as_slice() {
        [] => (Wanted::Network, plan.resolve(facts).lookups),
        _ => (Wanted::Subnet, plan.resolve_on_every_network(facts)),
    };
    lookups.retain(|lookup| lookup.wanted == wanted);
    // A port is named for its place, which must be the same at the next attempt.
    lookups.sort_by(|a, b| a.path.cmp(&b.path));
    for lookup in lookups {
        let mut found = lookup.found?.to_vec();
        found.sort_by(|a, b| a.id.cmp(&b.id));
        let fixed_ips: Vec<FixedIp> =
            plan.fixed_ips.iter().filter(|it| it.subnet.path == lookup.path).cloned().collect();
        ports.extend(found.into_iter().map(|it| {
            let (network, subnets) = if wanted == Wanted::Network {
                (it.id, Vec::new())
            } else {
                (it.network_id, vec![it.id])
            };
            let plan = PlannedPort { fixed_ips: fixed_ips.clone(), ..plan.clone() };
            ResolvedPort { plan, network, subnets, groups: groups.to_vec() }
        }));
    }
    Ok(ports)
}

fn port(
    plan: &PlannedPort,
    groups: Vec<String>,
    facts: &mut FreshFacts,
) -> Result<ResolvedPort, Unknown> {
    // The provider leaves ids to Neutron.
    let id = |wanted: &Field<Filter>| wanted.value.get("id").map(str::to_owned);
    let subnets = plan.fixed_ips.iter().map(|fixed| id(&fixed.subnet)).collect();
    if let (Some(network), Some(subnets)) = (plan.network.as_ref().and_then(id), subnets) {
        return Ok(ResolvedPort { plan: plan.clone(), network, subnets, groups });
    }
    let (found, mut ids) = (plan.resolve(facts), BTreeMap::new());
    for lookup in found.lookups {
        let noun = match lookup.wanted {
            Wanted::Network => "network",
            Wanted::Subnet => "subnet",
            Wanted::AnySubnet => continue,
        };
        let mut found = lookup.found?.to_vec();
        // Some back ends ignore a filter, and no other network will do for an id.
        found.retain(|it| lookup.filter.get("id").is_none_or(|id| os::same_name(id, &it.id)));
        let one = only(&found, &lookup.path, noun, lookup.filter).map_err(obstacle)?;
        ids.insert(lookup.path, one.id);
    }
    let network =
        found.network_id.ok_or_else(|| obstacle(format!("{}: has no network", plan.path)))?;
    let subnets = plan.fixed_ips.iter().filter_map(|it| ids.remove(&it.subnet.path)).collect();
    Ok(ResolvedPort { plan: plan.clone(), network, subnets, groups })
}
