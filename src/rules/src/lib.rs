//! The built-in rules and defaults. Each is a pure function of its input and the known facts.
//!
//! The rules in `aws` and `openstack` see a launch plan. Those in `machine_api` and `cluster_api`
//! see the object.

mod aws;
mod catalog;
mod cluster_api;
mod context;
mod docs;
mod input;
mod instance;
mod machine_api;
mod openstack;
mod outcome;
mod rule;
mod runner;
mod shortage;
mod unknown;

pub use aws::lookup::{ami as aws_image, instance_type as aws_instance_type};
pub use catalog::{
    FACT_UNKNOWN, about_spelling, all, binds_while_deleting, concerns_capacity, concerns_deletion,
    concerns_launch, concerns_links, concerns_secret, find,
};
pub use context::{Context, ObjectContext, PlanContext};
pub use docs::{explain, manual};
pub use input::{Change, PlanInput, ReviewInput};
pub use machine_api::aws::launch_refused::RULE as LAUNCH_REFUSED;
pub use machine_api::aws::region_malformed::RULE as REGION_MALFORMED;
pub use machine_api::common::selector_shared::{RULE as SELECTOR_SHARED, selector_shared};
pub use machine_api::live::{shell_word, takes_back_edit};
pub use machine_api::manifest::object_duplicated::{RULE as OBJECT_DUPLICATED, object_duplicated};
pub use machine_api::{defaults, manifest, stored};
pub use openstack::lookup::{boot_image as openstack_image, flavor as openstack_flavor};
pub use outcome::{
    Checked, Fault, MAX_FAULTS_PER_RULE, Outcome, UncheckedField, Undecided, Unevaluated,
};
pub use rule::{Check, Example, Rule, Scenario};
pub use runner::{dry_run, evaluate, evaluate_spelling};
pub use shortage::{Shortage, shortage_rule};
pub use unknown::findings::findings_for_unchecked;

/// What a rule file needs.
mod prelude {
    pub(crate) use machineguard_model::facts::CloudFacts;
    pub(crate) use machineguard_model::text::{did_you_mean, listed, quoted};
    pub(crate) use machineguard_model::{Action, Field, Platform, aws, openstack as os};

    pub(crate) use crate::instance::{Setting, already_runs_on};
    pub(crate) use crate::outcome::not_provisioned;
    pub(crate) use crate::{Check, Checked, Example, PlanContext, Rule, Scenario};
}
