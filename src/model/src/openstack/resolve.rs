//! Finds what a plan refers to, as the provider does. Each look-up returns every candidate.

use std::sync::Arc;

use super::{
    ComputeZones, DefaultVolumeType, Filter, FixedIp, Flavor, FlavorById, Flavors, Image,
    ImageSource, ImagesNamed, ImagesTagged, ImagesWithId, KeyPairs, Named, Networks,
    NeutronResource, Plan, PlannedPort, PlannedVolume, SecurityGroups, ServerGroups, Subnets,
    VolumeType, VolumeTypes, same_name,
};
use crate::facts::{Cause, CloudFacts, Question, Unknown};
use crate::{Field, FieldPath};

type Found<T, F> = Result<Arc<Vec<T>>, <F as CloudFacts>::Error>;

/// A field that is not set finds nothing, and asks nothing.
impl Plan {
    pub fn names_image(&self) -> bool {
        self.image.is_set() && self.image_source != ImageSource::Volume
    }

    pub fn find_images<F: CloudFacts>(&self, facts: &mut F) -> Found<Image, F> {
        let Field { path, value } = &self.image;
        match &self.image_source {
            ImageSource::NotKnowable(why) => {
                Err(facts.leave_unchecked(path, Unknown::new(Cause::Unsupported, why)))
            }
            _ if !self.names_image() => Ok(Arc::default()),
            ImageSource::Id => facts.need(path, ImagesWithId(value.clone())),
            ImageSource::Tagged { name, tags } => {
                facts.need(path, ImagesTagged(name.clone(), tags.clone()))
            }
            ImageSource::Name | ImageSource::Volume => facts.need(path, ImagesNamed(value.clone())),
        }
    }

    pub fn find_flavors<F: CloudFacts>(&self, facts: &mut F) -> Found<Flavor, F> {
        if self.is_flavor_id {
            // Nova also takes a flavor's URL.
            let id = self.flavor.value.rsplit('/').next().unwrap_or_default();
            let found = facts.find(&self.flavor.path, FlavorById(id.to_owned()))?;
            return Ok(Arc::new(Vec::from_iter(found.as_deref().cloned())));
        }
        among(&self.flavor, Flavors, |flavor, name| flavor.name == name, facts)
    }

    pub fn find_zones<F: CloudFacts>(&self, facts: &mut F) -> Found<String, F> {
        among(&self.zone, ComputeZones, |zone, name| zone == name, facts)
    }

    pub fn find_key_pairs<F: CloudFacts>(&self, facts: &mut F) -> Found<String, F> {
        among(&self.key_pair, KeyPairs, |pair, name| same_name(pair, name), facts)
    }

    /// By id, else by name.
    pub fn find_server_groups<F: CloudFacts>(&self, facts: &mut F) -> Found<Named, F> {
        if self.server_group_id.is_set() {
            return among(&self.server_group_id, ServerGroups, |group, id| group.id == id, facts);
        }
        among(&self.server_group_name, ServerGroups, |group, name| group.name == name, facts)
    }

    /// The type that the volume names, else the one that its image names, else the default.
    /// `None` if there is no such type.
    pub fn find_volume_type<F: CloudFacts>(
        &self,
        volume: &PlannedVolume,
        facts: &mut F,
    ) -> Result<Option<VolumeType>, F::Error> {
        let field = &volume.kind.path;
        let name = self.volume_type_name(volume, facts);
        // Until the image is known either answer may be needed, and to wait would cost a round trip.
        if name.is_err() {
            facts.need(field, VolumeTypes).ok();
            facts.need(field, DefaultVolumeType).ok();
        }
        Ok(match name?.as_str() {
            "" => Some(VolumeType::clone(&*facts.need(field, DefaultVolumeType)?)),
            name => facts.need(field, VolumeTypes)?.iter().find(|it| it.is_called(name)).cloned(),
        })
    }

    /// Empty for the default type.
    pub fn volume_type_name<F: CloudFacts>(
        &self,
        volume: &PlannedVolume,
        facts: &mut F,
    ) -> Result<String, F::Error> {
        if volume.kind.is_set() || !volume.is_root {
            return Ok(volume.kind.value.clone());
        }
        Ok(match self.find_images(facts)?.as_slice() {
            [image] => image.volume_type.clone(),
            _ => String::new(),
        })
    }
}

fn among<T: Clone, F: CloudFacts>(
    wanted: &Field,
    listing: impl Question<Answer = Vec<T>>,
    is_match: impl Fn(&T, &str) -> bool,
    facts: &mut F,
) -> Found<T, F> {
    if !wanted.is_set() {
        return Ok(Arc::default());
    }
    let all = facts.need(&wanted.path, listing)?;
    Ok(Arc::new(all.iter().filter(|it| is_match(it, &wanted.value)).cloned().collect()))
}

pub fn find_security_groups<F: CloudFacts>(
    wanted: &Field<Filter>,
    facts: &mut F,
) -> Found<NeutronResource, F> {
    facts.need(&wanted.path, SecurityGroups(wanted.value.clone()))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wanted {
    Network,
    Subnet,
    /// A port that names no subnet still needs one on its network.
    AnySubnet,
}

/// One look-up for a port, and what it matched.
pub struct Matches<E> {
    pub wanted: Wanted,
    pub path: FieldPath,
    pub filter: Filter,
    pub found: Result<Arc<Vec<NeutronResource>>, E>,
}

impl<E> Matches<E> {
    fn of(
        wanted: Wanted,
        path: &FieldPath,
        filter: Filter,
        facts: &mut impl CloudFacts<Error = E>,
    ) -> Self {
        let found = match wanted {
            Wanted::Network => facts.need(path, Networks(filter.clone())),
            Wanted::Subnet | Wanted::AnySubnet => facts.need(path, Subnets(filter.clone())),
        };
        Self { wanted, path: path.clone(), filter, found }
    }

    /// `None` if the cloud did not answer.
    pub fn all(&self) -> Option<&[NeutronResource]> {
        self.found.as_ref().ok().map(|found| found.as_slice())
    }

    pub fn only(&self) -> Option<&NeutronResource> {
        self.all().filter(|all| all.len() == 1)?.first()
    }
}

/// The look-ups for one port, as far as its network is settled.
pub struct PortMatches<E> {
    pub lookups: Vec<Matches<E>>,
    pub network_id: Option<String>,
}

impl PlannedPort {
    pub fn named_subnets(&self) -> impl Iterator<Item = &Field<Filter>> {
        self.fixed_ips.iter().filter(|fixed| !fixed.takes_any_subnet).map(|fixed| &fixed.subnet)
    }

    /// The network, and the subnets on it.
    pub fn resolve<F: CloudFacts>(&self, facts: &mut F) -> PortMatches<F::Error> {
        let (mut lookups, mut network_id) = (Vec::new(), String::new());
        let on = |network_id: &str, subnet: &Filter| subnet.clone().with("network_id", network_id);
        if let Some(Field { path, value: filter }) = &self.network {
            let networks =
                lookups.push_mut(Matches::of(Wanted::Network, path, filter.clone(), facts));
            let Some(network) = networks.only() else {
                return PortMatches { lookups, network_id: None };
            };
            network_id.clone_from(&network.id);
            if self.fixed_ips.is_empty() {
                let any = on(&network_id, &Filter::default());
                lookups.push(Matches::of(Wanted::AnySubnet, path, any, facts));
            }
        }
        let mut unsettled = Vec::new();
        for subnet in self.named_subnets() {
            let found =
                Matches::of(Wanted::Subnet, &subnet.path, on(&network_id, &subnet.value), facts);
            // Without a network, the first subnet that is unambiguous supplies it.
            match found.only() {
                Some(only) if network_id.is_empty() => network_id.clone_from(&only.network_id),
                None if network_id.is_empty() => unsettled.push(subnet),
                _ => {}
            }
            lookups.push(found);
        }
        // Those before it are then looked for on that network.
        for subnet in unsettled.into_iter().filter(|_| !network_id.is_empty()) {
            lookups.retain(|earlier| earlier.path != subnet.path);
            lookups.push(Matches::of(
                Wanted::Subnet,
                &subnet.path,
                on(&network_id, &subnet.value),
                facts,
            ));
        }
        let others =
            self.fixed_ips.iter().filter(|it| it.takes_any_subnet && !network_id.is_empty());
        for FixedIp { subnet, .. } in others {
            let any = on(&network_id, &Filter::default());
            lookups.push(Matches::of(Wanted::AnySubnet, &subnet.path, any, facts));
        }
        PortMatches { lookups, network_id: Some(network_id).filter(|id| !id.is_empty()) }
    }

    /// The networks that match, and then the subnets that match on any of them.
    pub fn resolve_on_every_network<F: CloudFacts<Error: Clone>>(
        &self,
        facts: &mut F,
    ) -> Vec<Matches<F::Error>> {
        let network = self.network.as_ref();
        let networks =
            network.map(|it| Matches::of(Wanted::Network, &it.path, it.value.clone(), facts));
        let named = self.named_subnets().map(|it| (Wanted::Subnet, &it.path, it.value.clone()));
        let any = network.filter(|_| self.named_subnets().next().is_none());
        let any = any.map(|it| (Wanted::AnySubnet, &it.path, Filter::default()));
        let mut lookups = Vec::new();
        for (wanted, path, filter) in named.chain(any) {
            let subnets = lookups.push_mut(Matches::of(wanted, path, filter, facts));
            if let (Some(networks), Ok(found)) = (&networks, &subnets.found) {
                subnets.found = networks.found.clone().map(|networks| {
                    let is_on =
                        |it: &&NeutronResource| networks.iter().any(|on| on.id == it.network_id);
                    Arc::new(found.iter().filter(is_on).cloned().collect())
                });
            }
        }
        networks.into_iter().chain(lookups).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::facts::Query;
    use crate::openstack;

    /// Has subnets `a` on networks 1 and 2, and `b` on 2. It may fail to list those of a network.
    struct Neutron {
        fails_within_network: bool,
    }

    impl CloudFacts for Neutron {
        type Error = Unknown;

        fn find<Q: Question>(
            &mut self,
            _: &str,
            question: Q,
        ) -> Result<Option<Arc<Q::Answer>>, Unknown> {
            let Query::OpenStack(openstack::Query::Subnets(asked)) = question.into() else {
                unreachable!("only subnets are named")
            };
            if self.fails_within_network && asked.0.get("network_id").is_some() {
                return Err(Unknown::new(Cause::Timeout, "no answer"));
            }
            let subnets =
                [("a", "1"), ("a", "2"), ("b", "2")].map(|(name, network)| NeutronResource {
                    name: name.into(),
                    id: format!("{name}{network}"),
                    network_id: network.into(),
                    ..NeutronResource::default()
                });
            asked.found(subnets.into_iter().filter(|it| asked.0.matches(it)).collect()).to::<Q>()
        }

        fn leave_unchecked(&mut self, _: &str, unknown: Unknown) -> Unknown {
            unknown
        }
    }

    fn ids_of_a(fails_within_network: bool) -> Option<Vec<String>> {
        let fixed_ips = ["a", "b"].map(|name| FixedIp {
            subnet: Field::new(name, Filter::default().with("name", name)),
            ..FixedIp::default()
        });
        let port = PlannedPort { fixed_ips: fixed_ips.into(), ..PlannedPort::default() };
        let found = port.resolve(&mut Neutron { fails_within_network });
        let lookup = found.lookups.iter().find(|lookup| lookup.path == "a").unwrap();
        Some(lookup.all()?.iter().map(|subnet| subnet.id.clone()).collect())
    }

    #[test]
    fn a_later_subnet_settles_the_network_of_an_ambiguous_one() {
        assert_eq!(ids_of_a(false).unwrap(), ["a2"]);
    }

    #[test]
    fn without_that_answer_the_subnet_is_unknown_and_not_ambiguous() {
        assert_eq!(ids_of_a(true), None);
    }
}
