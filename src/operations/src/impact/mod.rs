//! What depends on one thing in the cloud: Machines, sets, policies and instances.
//!
//! A [`Search`] resolves every reference of one category into a [`Survey`], which knows no target.
//! [`compare`] relates one target to it, and [`crate::images`] every image.

mod aws;
mod effect;
mod found;
mod openstack;
mod plans;
pub(crate) mod reference;
mod referrer;
mod search;
mod stored;
pub(crate) mod survey;

pub use self::effect::Role;
pub use self::found::{
    Dependent, FilePlace, Impact, Instance, LinkedField, Name, PossibleDependent,
};
pub use self::reference::{Category, Target};
pub use self::search::{Locator, Search};
pub use self::stored::survey_cluster;
pub use self::survey::{Comparison, Survey, compare};
