//! Chooses among the resolver's candidates. No I/O.
//!
//! The choice does not depend on the order of EC2's listings, so a repeated launch is the same
//! request, in the same zone. A client token holds only within a zone.

use std::collections::BTreeSet;

use machineguard_cloud::{CreateError, FreshFacts};
use machineguard_model::aws::{ImageScope, ImageSource, Plan};
use machineguard_model::facts::Unknown;
use machineguard_model::text::quoted;

use super::request::{Resolved, invalid};

pub(super) fn choose(plan: &Plan, facts: &mut FreshFacts) -> Result<Resolved, CreateError> {
    let (image, root_device) = image(plan, facts)?;
    let security_groups = security_groups(plan, facts)?;
    let subnets = plan.find_subnets(facts)?;
    let subnet = subnets.iter().min_by_key(|subnet| &subnet.id);
    let subnet = subnet.ok_or_else(|| invalid(&plan.subnet.path, "matches no subnet"))?.clone();
    Ok(Resolved { image, root_device, security_groups, subnet, in_wavelength_zone: false })
}

/// The AMI's id, and the name of its root device.
fn image(plan: &Plan, facts: &mut FreshFacts) -> Result<(String, String), CreateError> {
    let absent = match &plan.image.value {
        // EC2 reads the parameter itself. Only a block device needs to know the AMI beforehand.
        ImageSource::Parameter(name) => return Ok((name.clone(), String::new())),
        ImageSource::Id(id) if id.is_empty() => invalid("ami", "needs an id or filters"),
        ImageSource::Id(id) => invalid(&plan.image.path, format!("there is no AMI {}", quoted(id))),
        ImageSource::NewestOf { filters, .. } => invalid(&filters.path, "match no AMI"),
    };
    let images = plan.find_images(ImageScope::Launchable, facts)?;
    let newest = images.iter().max_by_key(|image| (image.created_at, &image.id)).ok_or(absent)?;
    Ok((newest.id.clone(), newest.root_device_name.clone()))
}

fn security_groups(plan: &Plan, facts: &mut FreshFacts) -> Result<Vec<String>, Unknown> {
    let mut ids = BTreeSet::new();
    for wanted in &plan.security_groups.value {
        // The provider leaves an id to EC2.
        if wanted.id.is_set() {
            ids.insert(wanted.id.value.clone());
        } else {
            ids.extend(wanted.find_security_groups(facts)?.iter().map(|group| group.id.clone()));
        }
    }
    Ok(ids.into_iter().collect())
}
