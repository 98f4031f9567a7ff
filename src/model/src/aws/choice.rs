//! Chooses among the resolver's candidates.
//!
//! The choice does not depend on the order of EC2's listings, so a repeated launch is the same
//! request, in the same zone. A client token holds only within a zone.

use std::collections::BTreeSet;

use super::{ImageSource, Plan};
use crate::Field;
use crate::facts::CloudFacts;
use crate::text::quoted;

/// What a plan's references came to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Resolved {
    pub image: String,
    pub root_device: String,
    pub security_groups: Vec<String>,
    pub subnet: String,
    pub zone: String,
}

/// A reference that came to nothing, with the fault as its value.
pub type Unmatched = Field;

impl Plan {
    pub fn choose<F: CloudFacts>(
        &self,
        facts: &mut F,
    ) -> Result<Result<Resolved, Unmatched>, F::Error> {
        let (image, root_device) = match self.choose_image(facts)? {
            Ok(chosen) => chosen,
            Err(unmatched) => return Ok(Err(unmatched)),
        };
        let security_groups = self.choose_security_groups(facts)?;
        let subnets = self.find_subnets(facts)?;
        let Some(subnet) = subnets.iter().min_by_key(|subnet| &subnet.id) else {
            return Ok(Err(Field::text(self.subnet.path.clone(), "matches no subnet")));
        };
        let (subnet, zone) = (subnet.id.clone(), subnet.zone.clone());
        Ok(Ok(Resolved { image, root_device, security_groups, subnet, zone }))
    }

    /// The AMI's id, and the name of its root device.
    fn choose_image<F: CloudFacts>(
        &self,
        facts: &mut F,
    ) -> Result<Result<(String, String), Unmatched>, F::Error> {
        let absent = match &self.image.value {
            // EC2 reads the parameter itself. Only a block device needs to know the AMI beforehand.
            ImageSource::Parameter(name) => return Ok(Ok((name.clone(), String::new()))),
            ImageSource::Id(id) if id.is_empty() => Field::text("ami", "needs an id or filters"),
            ImageSource::Id(id) => {
                Field::new(self.image.path.clone(), format!("there is no AMI {}", quoted(id)))
            }
            ImageSource::NewestOf { filters, .. } => {
                Field::text(filters.path.clone(), "match no AMI")
            }
            _ => Field::text(self.image.path.clone(), "leads to no AMI"),
        };
        let newest = self.find_image(facts)?;
        Ok(newest.map(|image| (image.id.clone(), image.root_device_name.clone())).ok_or(absent))
    }

    fn choose_security_groups<F: CloudFacts>(
        &self,
        facts: &mut F,
    ) -> Result<Vec<String>, F::Error> {
        let mut ids = BTreeSet::new();
        for wanted in &self.security_groups.value {
            // The provider leaves an id to EC2.
            if wanted.id.is_set() {
                ids.insert(wanted.id.value.clone());
            } else {
                ids.extend(wanted.find_security_groups(facts)?.iter().map(|it| it.id.clone()));
            }
        }
        Ok(ids.into_iter().collect())
    }
}
