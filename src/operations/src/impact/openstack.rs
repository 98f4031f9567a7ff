//! What an OpenStack spec refers to, looked up as the provider does.

use machineguard_model::facts::Unknown;
use machineguard_model::machine_api::openstack::{PlannedPort, Spec};
use machineguard_model::openstack::{self as os, Filter, Flavor, Image, NeutronResource};

use super::reference::{Existing, Identity, Reference, identities};
use super::{Category, Target};
use crate::inquiry::Inquiry;

pub(super) async fn existing(cloud: &mut Inquiry, target: Target<'_>) -> Result<Existing, Unknown> {
    let mut all = match target.category {
        Category::Image => identities(cloud.get(os::AnyImages).await?),
        Category::Flavor => identities(cloud.get(os::Flavors).await?),
        Category::Subnet => identities(cloud.get(os::Subnets(Filter::default())).await?),
        Category::Network => identities(cloud.get(os::Networks(Filter::default())).await?),
        Category::SecurityGroup => identities(cloud.get(os::AnySecurityGroups).await?),
        Category::KeyPair => return Ok(None),
    };
    all.retain(|thing| thing.is(target.name_or_id));
    Ok(Some(all))
}

pub(super) async fn references(
    cloud: &mut Inquiry,
    spec: &Spec,
    category: Category,
) -> Vec<Reference> {
    let mut references = Vec::new();
    match category {
        Category::Image => {
            let (field, name) = spec.boot_image();
            if let Some(plain) = Reference::plain(field, name) {
                let found = cloud.get(os::ImagesNamed(name.to_owned())).await.map(identities);
                references.push(Reference { found, ..plain });
            }
        }
        Category::Flavor => {
            if let Some(plain) = Reference::plain("flavor", &spec.flavor) {
                let named = |all: Vec<Flavor>| {
                    identities(all.into_iter().filter(|flavor| flavor.name == spec.flavor))
                };
                references
                    .push(Reference { found: cloud.get(os::Flavors).await.map(named), ..plain });
            }
        }
        Category::KeyPair => references.extend(Reference::plain("keyName", &spec.key_name)),
        Category::Subnet => {
            for port in spec.planned_ports() {
                references.extend(subnets(cloud, &port).await);
            }
        }
        Category::Network => {
            for port in spec.planned_ports() {
                references.extend(networks(cloud, &port).await);
            }
        }
        Category::SecurityGroup => {
            let ports = spec.planned_ports();
            let own = ports.iter().flat_map(PlannedPort::own_groups);
            for group in spec.planned_groups().into_iter().chain(own) {
                let found = cloud.get(os::SecurityGroups(group.filter.clone())).await;
                let written = written(&group.filter);
                references.push(Reference::new(group.field, written, found.map(identities)));
            }
        }
    }
    references
}

/// A port that names no subnet takes its addresses from any on its network.
async fn subnets(cloud: &mut Inquiry, port: &PlannedPort<'_>) -> Vec<Reference> {
    let (network, any) = (port.network.as_ref(), Filter::default());
    let mut wanted: Vec<_> =
        port.addresses.iter().map(|address| (&address.field, &address.subnet)).collect();
    if wanted.is_empty() {
        wanted.extend(network.map(|(field, _)| (field, &any)));
    }
    let mut references = Vec::new();
    for (field, filter) in wanted {
        let found = subnets_on(cloud, network.map(|(_, network)| network), filter).await;
        references.push(Reference::new(field, written(filter), found.map(identities)));
    }
    references
}

async fn subnets_on(
    cloud: &mut Inquiry,
    network: Option<&Filter>,
    filter: &Filter,
) -> Result<Vec<NeutronResource>, Unknown> {
    let mut subnets = cloud.get(os::Subnets(filter.clone())).await?;
    if let Some(network) = network {
        let networks = cloud.get(os::Networks(network.clone())).await?;
        subnets.retain(|subnet| networks.iter().any(|network| network.id == subnet.network_id));
    }
    Ok(subnets)
}

/// A port that names no network is on that of its subnets.
async fn networks(cloud: &mut Inquiry, port: &PlannedPort<'_>) -> Vec<Reference> {
    if let Some((field, filter)) = &port.network {
        let found = cloud.get(os::Networks(filter.clone())).await.map(identities);
        return vec![Reference::new(field, written(filter), found)];
    }
    let mut references = Vec::new();
    for address in &port.addresses {
        let found = networks_of(cloud, &address.subnet).await.map(identities);
        references.push(Reference::new(&address.field, Identity::default(), found));
    }
    references
}

async fn networks_of(
    cloud: &mut Inquiry,
    subnet: &Filter,
) -> Result<Vec<NeutronResource>, Unknown> {
    let subnets = cloud.get(os::Subnets(subnet.clone())).await?;
    let mut networks = cloud.get(os::Networks(Filter::default())).await?;
    networks.retain(|network| subnets.iter().any(|subnet| subnet.network_id == network.id));
    Ok(networks)
}

fn written(filter: &Filter) -> Identity {
    Identity::new(filter.get("id").unwrap_or_default(), filter.get("name"))
}

impl From<Image> for Identity {
    fn from(image: Image) -> Self {
        Self::new(&image.id, [&*image.name])
    }
}

impl From<Flavor> for Identity {
    fn from(flavor: Flavor) -> Self {
        Self::new(&flavor.id, [&*flavor.name])
    }
}

impl From<NeutronResource> for Identity {
    fn from(resource: NeutronResource) -> Self {
        Self::new(&resource.id, [&*resource.name])
    }
}
