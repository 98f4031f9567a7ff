//! What an OpenStack plan refers to. Pure.

use machineguard_cloud::FreshFacts;
use machineguard_model::facts::{CloudFacts, Unknown};
use machineguard_model::openstack::{
    self as os, Filter, Flavor, Image, Matches, Named, NeutronResource, Plan, PlannedPort, Wanted,
};

use super::reference::{Existing, Identity, Reference, identities};
use super::{Category, Target};

pub(super) fn existing(target: Target<'_>, facts: &mut FreshFacts) -> Result<Existing, Unknown> {
    let mut all = match target.category {
        Category::Image => identities(&*facts.need("", os::AnyImages)?),
        Category::Flavor => identities(&*facts.need("", os::Flavors)?),
        Category::Subnet => identities(&*facts.need("", os::Subnets(Filter::default()))?),
        Category::Network => identities(&*facts.need("", os::Networks(Filter::default()))?),
        Category::SecurityGroup => identities(&*facts.need("", os::AnySecurityGroups)?),
        Category::ServerGroup => identities(&*facts.need("", os::ServerGroups)?),
        // Nova and Cinder list only the zones that are available.
        Category::KeyPair | Category::Zone => return Ok(None),
    };
    all.retain(|thing| thing.is(target.name_or_id));
    Ok(Some(all))
}

pub(super) fn references(
    plan: &Plan,
    category: Category,
    facts: &mut FreshFacts,
) -> Vec<Reference> {
    let ports = plan.ports.value.iter();
    let named = |field, found| Reference::plain(field).map(|plain| Reference { found, ..plain });
    match category {
        Category::Image => {
            Vec::from_iter(named(&plan.image, plan.find_images(facts).map(|it| identities(&*it))))
        }
        Category::Flavor => {
            Vec::from_iter(named(&plan.flavor, plan.find_flavors(facts).map(|it| identities(&*it))))
        }
        Category::KeyPair => Vec::from_iter(Reference::plain(&plan.key_pair)),
        Category::ServerGroup => Vec::from_iter(server_group(plan, facts)),
        Category::Zone => {
            let of_volumes = plan.volumes.value.iter().map(|volume| &volume.zone);
            [&plan.zone].into_iter().chain(of_volumes).filter_map(Reference::plain).collect()
        }
        Category::Subnet => ports.flat_map(|port| subnets(port, plan, facts)).collect(),
        Category::Network => ports.flat_map(|port| networks(port, plan, facts)).collect(),
        Category::SecurityGroup => {
            let groups =
                plan.security_groups.iter().chain(ports.flat_map(PlannedPort::sent_groups));
            let reference = |group| {
                let found = os::find_security_groups(group, facts).map(|it| identities(&*it));
                Reference::new(&group.path, written(&group.value), found)
            };
            groups.map(reference).collect()
        }
    }
}

fn server_group(plan: &Plan, facts: &mut FreshFacts) -> Option<Reference> {
    let (id, name) = (&plan.server_group_id, &plan.server_group_name);
    let field = [id, name].into_iter().find(|field| field.is_set())?;
    let found = plan.find_server_groups(facts).map(|it| identities(&*it));
    let written = Identity::new(&id.value, [&*name.value]);
    Some(Reference { is_created: !id.is_set(), ..Reference::new(&field.path, written, found) })
}

/// Where the provider would not settle on a network, a port may be on any that matches.
fn candidates(port: &PlannedPort, plan: &Plan, facts: &mut FreshFacts) -> Vec<Matches<Unknown>> {
    let found = port.resolve(facts);
    let takes_every_match = plan.takes_every_match && !port.is_explicit;
    if found.network_id.is_some() && !takes_every_match {
        return found.lookups;
    }
    port.resolve_on_every_network(facts)
}

/// A port that names no subnet takes its addresses from any on its network.
fn subnets(port: &PlannedPort, plan: &Plan, facts: &mut FreshFacts) -> Vec<Reference> {
    let lookups = candidates(port, plan, facts).into_iter();
    lookups.filter(|lookup| lookup.wanted != Wanted::Network).map(Reference::from).collect()
}

/// A port that names no network is on that of its subnets.
fn networks(port: &PlannedPort, plan: &Plan, facts: &mut FreshFacts) -> Vec<Reference> {
    let lookups = candidates(port, plan, facts).into_iter();
    if port.network.is_some() {
        return lookups.filter(|it| it.wanted == Wanted::Network).map(Reference::from).collect();
    }
    let of_subnets = |Matches { path, found, .. }| {
        let networks = found.and_then(|subnets| {
            let has_one =
                |it: &&NeutronResource| subnets.iter().any(|subnet| subnet.network_id == it.id);
            Ok(identities(
                facts.need(&path, os::Networks(Filter::default()))?.iter().filter(has_one),
            ))
        });
        Reference::new(&path, Identity::default(), networks)
    };
    lookups.map(of_subnets).collect()
}

impl From<Matches<Unknown>> for Reference {
    fn from(Matches { path, filter, found, .. }: Matches<Unknown>) -> Self {
        Self::new(&path, written(&filter), found.map(|found| identities(&*found)))
    }
}

fn written(filter: &Filter) -> Identity {
    Identity::new(filter.get("id").unwrap_or_default(), filter.get("name"))
}

impl From<&Image> for Identity {
    fn from(image: &Image) -> Self {
        Self::new(&image.id, [&*image.name])
    }
}

impl From<&Named> for Identity {
    fn from(named: &Named) -> Self {
        Self::new(&named.id, [&*named.name])
    }
}

impl From<&Flavor> for Identity {
    fn from(flavor: &Flavor) -> Self {
        Self::new(&flavor.id, [&*flavor.name])
    }
}

impl From<&NeutronResource> for Identity {
    fn from(resource: &NeutronResource) -> Self {
        Self::new(&resource.id, [&*resource.name])
    }
}
