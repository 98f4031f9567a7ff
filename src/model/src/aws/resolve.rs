//! Finds what a plan refers to, as the provider does. Each look-up returns every candidate.

use std::sync::Arc;

use super::{
    Filter, Image, ImageById, ImageScope, ImageSource, ImagesIn, MAX_LISTED_IMAGES, Plan,
    ResourceRef, SecurityGroup, SecurityGroups, Subnet, Subnets,
};
use crate::facts::{Cause, CloudFacts, Unknown};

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
        }
    }

    /// By id alone, else by the filters within the zone.
    pub fn subnet_filters(&self) -> Vec<Filter> {
        if self.subnet.id.is_set() {
            return vec![Filter::exactly("subnet-id", &self.subnet.id.value)];
        }
        let zone =
            self.zone.is_set().then(|| Filter::exactly("availability-zone", &self.zone.value));
        zone.into_iter().chain(self.subnet.filters.value.iter().cloned()).collect()
    }

    /// The provider takes any one.
    pub fn find_subnets<F: CloudFacts>(&self, facts: &mut F) -> Result<Arc<Vec<Subnet>>, F::Error> {
        facts.need(&self.subnet.path, Subnets(self.subnet_filters()))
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
