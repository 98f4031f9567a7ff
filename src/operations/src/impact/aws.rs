//! What an AWS spec refers to, looked up as the provider does.

use std::collections::BTreeSet;

use machineguard_model::aws::{self, Filter, Image, ImageScope, SecurityGroup, Subnet};
use machineguard_model::facts::Unknown;
use machineguard_model::machine_api::aws::Spec;
use machineguard_model::{Platform, machine_api};

use super::reference::{Existing, Identity, Reference, identities, looks_like_id};
use super::{Category, Target};
use crate::inquiry::Inquiry;

pub(super) async fn existing(cloud: &mut Inquiry, target: Target<'_>) -> Result<Existing, Unknown> {
    let (wanted, by_id) = (target.name_or_id, looks_like_id(target, Platform::Aws));
    let mut all = match target.category {
        Category::Image if by_id => identities(cloud.find(aws::ImageById(wanted.into())).await?),
        Category::Image => {
            let named = ImageScope::Matching(vec![Filter::exactly("name", wanted)]);
            identities(cloud.amis(named).await?)
        }
        Category::Subnet => identities(cloud.get(aws::Subnets(Vec::new())).await?),
        Category::SecurityGroup => identities(cloud.get(aws::SecurityGroups(Vec::new())).await?),
        Category::Network => vpcs(&cloud.get(aws::Subnets(Vec::new())).await?),
        Category::KeyPair if by_id => {
            let name = cloud.find(aws::KeyPairNameById(wanted.into())).await?;
            name.iter().map(|name| Identity::new(wanted, [&**name])).collect()
        }
        Category::KeyPair | Category::Flavor => return Ok(None),
    };
    all.retain(|thing| thing.is(wanted));
    // VPCs are seen only through their subnets and by id, so one that is not seen may yet exist.
    Ok((target.category != Category::Network || !all.is_empty()).then_some(all))
}

pub(super) async fn references(
    cloud: &mut Inquiry,
    spec: &Spec,
    target: Target<'_>,
) -> Vec<Reference> {
    let category = target.category;
    match category {
        Category::Image => image(cloud, &spec.ami).await.into_iter().collect(),
        Category::Flavor => Vec::from_iter(Reference::plain("instanceType", &spec.instance_type)),
        Category::KeyPair => Vec::from_iter(Reference::plain("keyName", &spec.key_name)),
        Category::Subnet | Category::Network => {
            let Some(field) = field("subnet", &spec.subnet) else { return Vec::new() };
            let found = cloud.get(aws::Subnets(spec.subnet_filters())).await;
            vec![if category == Category::Subnet {
                Reference::new(field, written(&spec.subnet), found.map(identities))
            } else {
                Reference::new(field, Identity::default(), found.map(|subnets| vpcs(&subnets)))
            }]
        }
        Category::SecurityGroup => security_groups(cloud, spec, target).await,
    }
}

async fn image(cloud: &mut Inquiry, ami: &machine_api::aws::Reference) -> Option<Reference> {
    let field = field("ami", ami)?;
    let found = if ami.id.is_empty() {
        cloud.amis(ImageScope::Matching(ami.filters.clone())).await.map(identities)
    } else {
        cloud.find(aws::ImageById(ami.id.clone())).await.map(identities)
    };
    Some(Reference::new(field, written(ami), found))
}

async fn security_groups(cloud: &mut Inquiry, spec: &Spec, target: Target<'_>) -> Vec<Reference> {
    let mut references = Vec::new();
    for (index, group) in spec.security_groups.iter().enumerate() {
        let field = field(&format!("securityGroups[{index}]"), group);
        let Some((field, filters)) = field.zip(group.group_filters()) else { continue };
        let found = cloud.get(aws::SecurityGroups(filters)).await.map(identities);
        let optional = group.id.is_empty();
        references.push(Reference { field, written: written(group), found, optional });
    }
    // The provider passes over a filter that matches nothing, as long as some group is left.
    let mut groups = references.iter().flat_map(|reference| reference.found.iter().flatten());
    let one_is_left = groups.any(|group| !group.is(target.name_or_id));
    references.iter_mut().for_each(|reference| reference.optional &= one_is_left);
    references
}

/// The member that the provider reads, if any is set.
fn field(parent: &str, reference: &machine_api::aws::Reference) -> Option<String> {
    if !reference.id.is_empty() {
        return Some(format!("{parent}.id"));
    }
    (!reference.filters.is_empty()).then(|| format!("{parent}.filters"))
}

/// The id and names that a reference spells out. A pattern spells out nothing.
fn written(reference: &machine_api::aws::Reference) -> Identity {
    if !reference.id.is_empty() {
        return Identity::new(&reference.id, []);
    }
    let literal = |filter: &&Filter| !filter.values.iter().any(|value| value.contains(['*', '?']));
    let values = |keys: [&'static str; 3]| {
        let filters = reference.filters.iter().filter(literal);
        let chosen = filters.filter(move |filter| keys.contains(&&*filter.name));
        chosen.flat_map(|filter| &filter.values).map(String::as_str)
    };
    Identity {
        ids: values(["image-id", "subnet-id", "group-id"]).map(str::to_owned).collect(),
        ..Identity::new("", values(["name", "tag:Name", "group-name"]))
    }
}

fn vpcs(subnets: &[Subnet]) -> Vec<Identity> {
    let ids: BTreeSet<_> = subnets.iter().map(|subnet| &subnet.vpc).collect();
    ids.into_iter().map(|id| Identity::new(id, [])).collect()
}

fn name_tag(tags: &aws::Tags) -> &str {
    tags.get("Name").map_or("", String::as_str)
}

impl From<Image> for Identity {
    fn from(image: Image) -> Self {
        Self::new(&image.id, [&image.name, name_tag(&image.tags)])
    }
}

impl From<Subnet> for Identity {
    fn from(subnet: Subnet) -> Self {
        Self::new(&subnet.id, [name_tag(&subnet.tags)])
    }
}

impl From<SecurityGroup> for Identity {
    fn from(group: SecurityGroup) -> Self {
        Self::new(&group.id, [&group.name, name_tag(&group.tags)])
    }
}
