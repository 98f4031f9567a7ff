//! The built-in rules and defaults. Each is a pure function of an object and the known facts.

mod aws;
mod common;
mod context;
pub mod defaults;
mod docs;
mod live;
mod openstack;
mod rule;
mod unknown;

pub use aws::region_malformed::RULE as REGION_MALFORMED;
pub use aws::resolve::{ami as aws_image, instance_type as aws_instance_type};
pub use context::{
    Change, Checked, Context, Fault, MAX_FAULTS_PER_RULE, Outcome, ReviewInput, UncheckedField,
    Undecided, Unevaluated,
};
pub use docs::{explain, manual};
pub use live::{shell_word, takes_back_edit};
pub use openstack::quota_exceeded::RULE as QUOTA_EXCEEDED;
pub use openstack::resolve::{boot_image as openstack_image, flavor as openstack_flavor};
pub use rule::{Check, Example, Rule, Scenario};
pub use unknown::FACT_UNKNOWN;
pub use unknown::findings_for_unchecked;

use machineguard_model::facts::Facts;

pub fn all() -> impl Iterator<Item = &'static Rule> + Clone {
    [common::RULES, live::RULES, aws::RULES, openstack::RULES, unknown::RULES]
        .into_iter()
        .flatten()
        .copied()
}

pub fn find(id: &str) -> Option<&'static Rule> {
    all().find(|rule| rule.id == id)
}

/// The rules about how an object is written. The mutating endpoint runs these too, because the
/// stock mutator may delete the evidence before validation.
pub fn about_spelling() -> impl Iterator<Item = &'static Rule> + Clone {
    common::ABOUT_SPELLING.iter().copied()
}

/// Whether a rule has anything to say about a deletion. The spec's own faults go with the Machine.
pub fn concerns_deletion(id: &str) -> bool {
    id == common::replacement_cannot_launch::RULE.id
        || id == common::provider_id_duplicated::RULE.id
}

/// Whether a rule's denial foretells a failed launch, and not harm to another Machine.
pub fn concerns_launch(id: &str) -> bool {
    common::ABOUT_NEIGHBOURS.iter().all(|rule| rule.id != id)
}

/// Whether a rule still denies on an object that is being deleted.
pub fn binds_while_deleting(id: &str) -> bool {
    id == common::hook_added_while_deleting::RULE.id
}

/// Runs `rules` on one object. Every fault has its rule's default action, or a milder one.
pub fn evaluate(
    rules: impl Iterator<Item = &'static Rule>,
    input: ReviewInput<'_>,
    facts: &mut dyn Facts,
) -> Outcome {
    let mut cx = Context::new(input, facts);
    rules.for_each(|rule| cx.run(rule));
    cx.finish()
}

/// What a rule file needs.
mod prelude {
    pub(crate) use machineguard_model::machine_api::Launch;
    pub(crate) use machineguard_model::text::{did_you_mean, listed, quoted};
    pub(crate) use machineguard_model::{
        Action, Behaviour, Kind, Object, Platform, aws, machine_api, names, openstack as os,
    };

    pub(crate) use crate::live::{Effect, already_runs_on};
    pub(crate) use crate::{Change, Check, Checked, Context, Example, Rule, Scenario};
}
