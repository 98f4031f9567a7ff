//! Finds what a plan refers to, as the provider does. Each look-up returns every candidate.

use std::sync::Arc;

use super::{
    Filter, Image, ImageById, ImageScope, ImageSource, ImagesIn, InstanceType, InstanceTypeNamed,
    MAX_LISTED_IMAGES, NewestImage, Plan, ResourceRef, SecurityGroup, SecurityGroups, Subnet,
    SubnetTerms, Subnets,
};
use crate::facts::{Cause, CloudFacts, Unknown};
use crate::text::quoted;

impl Plan {
    /// The provider takes the newest. `search` says which AMIs the filters may match.
    pub fn find_images<F: CloudFacts>(
        &self,
        search: fn(Vec<Filter>) -> ImageScope,
        facts: &mut F,
    ) -> Result<Vec<Arc<Image>>, F::Error> {
        let path = &self.image.path;
        match &self.image.value {
            ImageSource::Id(id) if id.is_empty() => Ok(Vec::new()),
            ImageSource::Id(id) => Ok(Vec::from_iter(facts.find(path, ImageById(id.clone()))?)),
            ImageSource::Parameter(_) => {
                let detail = "EC2 resolves a Systems Manager parameter only at the launch";
                Err(facts.leave_unchecked(path, Unknown::new(Cause::NotCovered, detail)))
            }
            ImageSource::NewestOf { filters, .. } => {
                let images = list_images(&filters.path, search(filters.value.clone()), facts)?;
                Ok(images.iter().cloned().map(Arc::new).collect())
            }
            ImageSource::Search(wanted) => {
                let Some(architecture) = self.find_architecture(facts)? else {
                    return Ok(Vec::new());
                };
                let images = list_images(path, search(wanted.filters(Some(architecture))), facts)?;
                Ok(images.iter().cloned().map(Arc::new).collect())
            }
            ImageSource::Release { .. } => {
                let detail = "only the release's own metadata names its AMI";
                Err(facts.leave_unchecked(path, Unknown::new(Cause::Unsupported, detail)))
            }
            ImageSource::Unknowable(why) => Err(facts.leave_unchecked(path, why.clone())),
            ImageSource::Invalid(_) => Ok(Vec::new()),
        }
    }

    /// The one that the provider takes.
    pub fn find_image<F: CloudFacts>(&self, facts: &mut F) -> Result<Option<Arc<Image>>, F::Error> {
        let ImageSource::Search(wanted) = &self.image.value else {
            let images = self.find_images(ImageScope::Launchable, facts)?;
            return Ok(images.into_iter().max_by(|a, b| a.age_order().cmp(&b.age_order())));
        };
        let Some(architecture) = self.find_architecture(facts)? else { return Ok(None) };
        facts.find(&self.image.path, NewestImage(wanted.filters(Some(architecture))))
    }

    /// That of the AMIs to search. `None` if the instance type does not exist, or is not launched.
    pub fn find_architecture<F: CloudFacts>(
        &self,
        facts: &mut F,
    ) -> Result<Option<&'static str>, F::Error> {
        let (path, name) = (&self.image.path, &self.instance_type.value);
        if name.is_empty() {
            return Ok(None);
        }
        match facts.find(path, InstanceTypeNamed(name.clone()))? {
            Some(kind) if kind.architectures.is_empty() => {
                let detail = format!("nothing says which architecture {} has", quoted(name));
                Err(facts.leave_unchecked(path, Unknown::new(Cause::NotCovered, detail)))
            }
            kind => Ok(kind.and_then(|kind| self.architecture_of(&kind))),
        }
    }

    /// The first of the type's that is among the plan's `architectures`.
    pub fn architecture_of(&self, kind: &InstanceType) -> Option<&'static str> {
        let mut supported = kind.architectures.iter();
        supported.find_map(|name| self.architectures.iter().copied().find(|it| it == name))
    }

    /// What the provider searches by.
    pub fn subnet_filters(&self) -> Vec<Filter> {
        if self.subnet_terms.sifts_matches {
            let id = &self.subnet.id;
            let id = id.is_set().then(|| Filter::exactly("subnet-id", &id.value));
            return id.into_iter().chain(self.subnet.filters.value.iter().cloned()).collect();
        }
        if self.subnet.id.is_set() {
            return vec![Filter::exactly("subnet-id", &self.subnet.id.value)];
        }
        let zone =
            self.zone.is_set().then(|| Filter::exactly("availability-zone", &self.zone.value));
        zone.into_iter().chain(self.subnet.filters.value.iter().cloned()).collect()
    }

    /// The provider takes any one.
    pub fn find_subnets<F: CloudFacts>(&self, facts: &mut F) -> Result<Arc<Vec<Subnet>>, F::Error> {
        let matches = facts.need(&self.subnet.path, Subnets(self.subnet_filters()))?;
        let SubnetTerms { sifts_matches, preferred_vpc, .. } = &self.subnet_terms;
        let is_taken = |subnet: &&Subnet| self.objection_to(subnet).is_none();
        if !sifts_matches || (matches.len() == 1 && matches.iter().all(|it| is_taken(&it))) {
            return Ok(matches);
        }
        let taken = || matches.iter().filter(is_taken);
        let has_preferred = taken().any(|subnet| subnet.vpc == *preferred_vpc);
        let best = taken().filter(|subnet| !has_preferred || subnet.vpc == *preferred_vpc);
        Ok(Arc::new(best.cloned().collect()))
    }

    /// Why the provider drops a subnet that matches.
    pub fn objection_to(&self, subnet: &Subnet) -> Option<String> {
        let SubnetTerms { public, excluding_tag, .. } = &self.subnet_terms;
        let has = |(key, value): &(&str, &str)| subnet.tags.get(*key).is_some_and(|it| it == value);
        if self.uses_zone() && !subnet.zone.is_empty() && subnet.zone != self.zone.value {
            Some(format!("is in {}, not in {}", subnet.zone, quoted(&self.zone.value)))
        } else if public.as_ref().is_some_and(|ids| !ids.contains(&subnet.id)) {
            Some("is not among the cluster's public subnets, as a public address needs".to_owned())
        } else {
            excluding_tag.filter(has).map(|(key, value)| format!("has the tag {key}={value}"))
        }
    }
}

impl ResourceRef {
    pub fn group_filters(&self) -> Vec<Filter> {
        if self.id.is_set() {
            return vec![Filter::exactly("group-id", &self.id.value)];
        }
        self.filters.value.clone()
    }

    /// The provider takes them all.
    pub fn find_security_groups<F: CloudFacts>(
        &self,
        facts: &mut F,
    ) -> Result<Arc<Vec<SecurityGroup>>, F::Error> {
        facts.need(&self.path, SecurityGroups(self.group_filters()))
    }
}

/// The AMIs of a scope that should hold few.
pub fn list_images<F: CloudFacts>(
    field: &str,
    scope: ImageScope,
    facts: &mut F,
) -> Result<Arc<Vec<Image>>, F::Error> {
    facts.find(field, ImagesIn(scope))?.ok_or_else(|| {
        let detail = format!("more than {MAX_LISTED_IMAGES} AMIs match");
        facts.leave_unchecked(field, Unknown::new(Cause::NotCovered, detail))
    })
}
