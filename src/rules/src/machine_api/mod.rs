//! Rules and defaults that read the Machine API's own objects.

pub(crate) mod aws;
pub(crate) mod common;
pub mod defaults;
pub(crate) mod live;
pub mod manifest;
mod metadata;
pub(crate) mod openstack;
pub mod stored;

/// What a rule file in this folder needs.
mod prelude {
    pub(crate) use machineguard_model::cluster_api::aws::Spec as CapaSpec;
    pub(crate) use machineguard_model::machine_api::aws::{self as spec, Spec as AwsSpec};
    pub(crate) use machineguard_model::machine_api::openstack::Spec as OpenStackSpec;
    pub(crate) use machineguard_model::{Behaviour, Kind, Launch, Object, names};

    pub(crate) use crate::Change;
    pub(crate) use crate::prelude::*;

    pub(crate) type Context<'a> = crate::ObjectContext<'a>;
}
