//! What an AWS plan refers to. Pure.

use std::collections::BTreeSet;

use machineguard_cloud::FreshFacts;
use machineguard_model::aws::{
    self, Filter, Image, ImageScope, ImageSource, NoSubnet, Plan, ResourceRef, SecurityGroup,
    Subnet,
};
use machineguard_model::facts::{Cause, CloudFacts, Unknown};
use machineguard_model::{Field, Platform};

use super::reference::{Choice, Existing, Identity, Reference, identities, looks_like_id, named};
use super::{Category, Target};

pub(super) fn existing(target: Target<'_>, facts: &mut FreshFacts) -> Result<Existing, Unknown> {
    let (wanted, by_id) = (target.name_or_id, looks_like_id(target, Platform::Aws));
    let mut all = match target.category {
        Category::Image if by_id => {
            identities(facts.find("", aws::ImageById(wanted.into()))?.as_deref())
        }
        Category::Image => identities(&*aws::list_images(
            "",
            ImageScope::Matching(vec![Filter::exactly("name", wanted)]),
            facts,
        )?),
        Category::Subnet => identities(&*facts.need("", aws::Subnets(Vec::new()))?),
        Category::SecurityGroup => identities(&*facts.need("", aws::SecurityGroups(Vec::new()))?),
        Category::Network => vpcs(&facts.need("", aws::Subnets(Vec::new()))?),
        Category::KeyPair if by_id => {
            let name = facts.find("", aws::KeyPairNameById(wanted.into()))?;
            name.iter().map(|name| Identity::new(wanted, [name.as_str()])).collect()
        }
        Category::Zone if !by_id => named(&*facts.need("", aws::Zones)?),
        Category::KeyPair | Category::Flavor | Category::ServerGroup | Category::Zone => {
            return Ok(None);
        }
    };
    all.retain(|thing| thing.is(wanted));
    // VPCs are seen only through their subnets and by id, so one that is not seen may yet exist.
    Ok((target.category != Category::Network || !all.is_empty()).then_some(all))
}

pub(super) fn references(
    plan: &Plan,
    category: Category,
    facts: &mut FreshFacts,
) -> Vec<Reference> {
    let subnet = &plan.subnet;
    Vec::from_iter(match category {
        Category::Image => image(plan, facts),
        Category::Flavor => Reference::plain(&plan.instance_type),
        Category::KeyPair => Reference::plain(&plan.key_pair),
        Category::Subnet | Category::Network if !subnet.is_set() => unknown_subnet(plan),
        Category::Subnet => {
            Some(reference(subnet, plan.find_subnets(facts).map(|it| identities(&*it))))
        }
        Category::Network => {
            let found = plan.find_subnets(facts).map(|subnets| vpcs(&subnets));
            Some(Reference { written: Identity::default(), ..reference(subnet, found) })
        }
        Category::SecurityGroup => return security_groups(plan, facts),
        Category::ServerGroup => Reference::plain(&plan.placement_group),
        Category::Zone => zone(plan, facts),
    })
}

fn image(plan: &Plan, facts: &mut FreshFacts) -> Option<Reference> {
    let found = plan
        .find_images(ImageScope::Matching, facts)
        .map(|images| identities(images.iter().map(|it| &**it)));
    let Field { path, value: source } = &plan.image;
    Some(match source {
        ImageSource::NewestOf { filters, .. } => by_filters(filters, found),
        ImageSource::Search(search) => {
            let newest = plan.find_image(facts).ok().flatten();
            let choice = newest.map_or(Choice::Plain, |image| Choice::Newest(image.id.clone()));
            Reference {
                choice,
                ..by_filters(&Field::new(path.clone(), search.filters(None)), found)
            }
        }
        ImageSource::Release { .. } => {
            let own = aws::list_images(path, ImageScope::OwnedBy("self".to_owned()), facts);
            let choice =
                Choice::Release { own: own.map(|it| identities(&*it)).unwrap_or_default() };
            Reference { choice, ..Reference::new(path, Identity::default(), found) }
        }
        // A template's look-up names no AMI until a set gives it a version.
        ImageSource::Unknowable(why) if why.cause != Cause::Unlinked => {
            Reference::new(path, Identity::default(), found)
        }
        source if source.id().is_empty() => return None,
        source => Reference::new(path, Identity::new(source.id(), []), found),
    })
}

/// Such as one of a cluster that has yet to be provisioned.
fn unknown_subnet(plan: &Plan) -> Option<Reference> {
    let Some(NoSubnet::Unknowable(why)) = &plan.subnet_terms.lack else { return None };
    Some(Reference::new(&plan.subnet.path, Identity::default(), Err(why.clone())))
}

fn security_groups(plan: &Plan, facts: &mut FreshFacts) -> Vec<Reference> {
    let wanted = &plan.security_groups.value;
    let group = |wanted: &ResourceRef| {
        reference(wanted, wanted.find_security_groups(facts).map(|groups| identities(&*groups)))
    };
    let mut references = Vec::from_iter(wanted.iter().map(group));
    // The provider passes over a filter that matches nothing, as long as some group is left.
    let all = Vec::from_iter(references.iter().flat_map(|it| it.found.iter().flatten()).cloned());
    for (reference, _) in references.iter_mut().zip(wanted).filter(|(_, it)| !it.id.is_set()) {
        reference.alternatives.clone_from(&all);
    }
    references
}

/// A subnet's id decides the zone, and so do its filters where no zone is written.
fn zone(plan: &Plan, facts: &mut FreshFacts) -> Option<Reference> {
    if !plan.subnet.is_set() || plan.uses_zone() {
        return Reference::plain(&plan.zone).or_else(|| unknown_subnet(plan));
    }
    let zones = |subnets: &[Subnet]| named(BTreeSet::from_iter(subnets.iter().map(|it| &it.zone)));
    let found = plan.find_subnets(facts).map(|subnets| zones(&subnets));
    let field = if plan.zone.is_set() { &plan.zone.path } else { &plan.subnet.path };
    Some(Reference::new(field, Identity::new("", [&*plan.zone.value]), found))
}

fn reference(wanted: &ResourceRef, found: Result<Vec<Identity>, Unknown>) -> Reference {
    if wanted.id.is_set() {
        return Reference::new(&wanted.id.path, Identity::new(&wanted.id.value, []), found);
    }
    by_filters(&wanted.filters, found)
}

/// What is written are the ids and names that the filters spell out. A pattern spells out nothing.
fn by_filters(filters: &Field<Vec<Filter>>, found: Result<Vec<Identity>, Unknown>) -> Reference {
    let literal = |filter: &&Filter| !filter.values.iter().any(|value| value.contains(['*', '?']));
    let values = |keys: [&'static str; 3]| {
        let filters = filters.value.iter().filter(literal);
        let chosen = filters.filter(move |filter| keys.contains(&&*filter.name));
        chosen.flat_map(|filter| &filter.values).map(String::as_str)
    };
    let written = Identity {
        ids: values(["image-id", "subnet-id", "group-id"]).map(str::to_owned).collect(),
        ..Identity::new("", values(["name", "tag:Name", "group-name"]))
    };
    Reference::new(&filters.path, written, found)
}

fn vpcs(subnets: &[Subnet]) -> Vec<Identity> {
    let ids: BTreeSet<_> = subnets.iter().map(|subnet| &subnet.vpc).collect();
    ids.into_iter().map(|id| Identity::new(id, [])).collect()
}

fn name_tag(tags: &aws::Tags) -> &str {
    tags.get("Name").map_or("", String::as_str)
}

impl From<&Image> for Identity {
    fn from(image: &Image) -> Self {
        Self::new(&image.id, [&image.name, name_tag(&image.tags)])
    }
}

impl From<&Subnet> for Identity {
    fn from(subnet: &Subnet) -> Self {
        Self::new(&subnet.id, [name_tag(&subnet.tags)])
    }
}

impl From<&SecurityGroup> for Identity {
    fn from(group: &SecurityGroup) -> Self {
        Self::new(&group.id, [&group.name, name_tag(&group.tags)])
    }
}
