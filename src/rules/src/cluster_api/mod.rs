//! Rules that read the objects of Cluster API and HyperShift.

mod identity_not_allowed;
mod link_not_found;

use crate::Rule;

pub(crate) static RULES: &[&Rule] = &[&link_not_found::RULE, &identity_not_allowed::RULE];

pub(crate) static ABOUT_LINKS: &[&Rule] = &[&link_not_found::RULE, &identity_not_allowed::RULE];
