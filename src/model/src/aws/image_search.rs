//! A search for an AMI by its owner and name.

use super::Filter;
use crate::Field;

/// The owner and the name may hold EC2's wildcards.
#[derive(Clone, Debug)]
pub struct ImageSearch {
    pub owner: String,
    pub name: String,
    /// The name with any Kubernetes version in it, at the field to edit if even that matches
    /// nothing. `None` if the name has no version.
    pub any_version: Option<Field>,
}

impl ImageSearch {
    pub fn filters(&self, architecture: Option<&str>) -> Vec<Filter> {
        self.filters_for_name(&self.name, architecture)
    }

    pub fn filters_for_name(&self, name: &str, architecture: Option<&str>) -> Vec<Filter> {
        let fixed = [
            Filter::new("owner-id", &self.owner),
            Filter::new("name", name),
            Filter::new("state", "available"),
            Filter::new("virtualization-type", "hvm"),
        ];
        fixed.into_iter().chain(architecture.map(|it| Filter::new("architecture", it))).collect()
    }
}
