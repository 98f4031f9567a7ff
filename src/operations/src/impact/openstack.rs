//! What an OpenStack plan refers to. Pure.

use machineguard_cloud::FreshFacts;
use machineguard_model::cluster_api::Body;
use machineguard_model::facts::{Cause, CloudFacts, Unknown};
use machineguard_model::openstack::{
    self as os, Filter, Flavor, Image, ImageSource, Matches, Named, NeutronResource, Plan,
    PlannedPort, Wanted,
};
use machineguard_model::{Field, Object};

use super::reference::{Choice, Existing, Identity, Reference, identities};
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
    object: Option<&Object>,
    category: Category,
    facts: &mut FreshFacts,
) -> Vec<Reference> {
    let ports = plan.ports.value.iter();
    match category {
        Category::Image => Vec::from_iter(image(plan, object, facts)),
        Category::Flavor if !plan.flavor.is_set() => Vec::new(),
        Category::Flavor => {
            let found = plan.find_flavors(facts).map(|it| identities(&*it));
            let Field { path, value } = &plan.flavor;
            let (id, name) = if plan.is_flavor_id { (&**value, "") } else { ("", &**value) };
            vec![Reference::new(path, Identity::new(id, [name]), found)]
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

fn image(plan: &Plan, object: Option<&Object>, facts: &mut FreshFacts) -> Option<Reference> {
    let Field { path, value } = &plan.image;
    let body = object.and_then(Object::cluster_api).map(|view| &view.own.body);
    let written = match (&plan.image_source, body) {
        (ImageSource::NotKnowable(_), Some(Body::NodePool(pool))) => {
            let prefix = format!("{}-rhcos-", pool.cluster_name);
            let all = facts.need(path, os::AnyImages);
            let found =
                all.map(|all| identities(all.iter().filter(|it| it.name.starts_with(&prefix))));
            let reference = Reference::new(path, Identity::default(), found);
            return Some(Reference { choice: Choice::Uploaded, ..reference });
        }
        (ImageSource::NotKnowable(_), _) => Identity::default(),
        _ if value.is_empty() => return None,
        (ImageSource::Id, _) => Identity::new(value, []),
        (ImageSource::Tagged { name, .. }, _) => Identity::new("", [name.as_str()]),
        (ImageSource::Name | ImageSource::Volume, _) => Identity::new("", [value.as_str()]),
    };
    Some(Reference::new(path, written, plan.find_images(facts).map(|it| identities(&*it))))
}

fn server_group(plan: &Plan, facts: &mut FreshFacts) -> Option<Reference> {
    let (id, name) = (&plan.server_group_id, &plan.server_group_name);
    let field = [id, name].into_iter().find(|field| field.is_set())?;
    let found = plan.find_server_groups(facts).map(|it| identities(&*it));
    let written = Identity::new(&id.value, [&*name.value]);
    let is_created = plan.creates_server_group && !id.is_set();
    let choice = if is_created { Choice::Created } else { Choice::Plain };
    Some(Reference { choice, ..Reference::new(&field.path, written, found) })
}

/// Where the provider would not settle on a network, a port may be on any that matches.
fn candidates(port: &PlannedPort, plan: &Plan, facts: &mut FreshFacts) -> Vec<Matches<Unknown>> {
    if port.awaits_network {
        let why = Unknown::new(Cause::Inconclusive, "the cluster's network is not known yet");
        let (wanted, path, filter) = (Wanted::AnySubnet, port.path.clone(), Filter::default());
        return vec![Matches { wanted, path, filter, found: Err(why) }];
    }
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
