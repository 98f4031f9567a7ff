//! What was not examined of an object of Cluster API or HyperShift. Pure.

use machineguard_engine::Verdict;
use machineguard_model::cluster_api::{BrokenLink, Idle, LinkFault};
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::text::quoted;
use machineguard_model::{Kind, Object};

use super::reviewer::unchecked;

pub const PLACEHOLDER: &str =
    "it is a ClusterClass's template, and only the patched copies of it launch";
pub const UNUSED: &str =
    "nothing uses the template, so it has no cloud, and got only the rules that need none";
pub const TOPOLOGY: &str = "its Machines come from a ClusterClass, which `check` does not expand";

/// Gives one reason for each gap, in place of one for each field behind it. The webhook passes
/// these in silence, but here silence would read as a clean result.
pub fn add(object: &Object, verdict: &mut Verdict) {
    let Some(view) = object.cluster_api() else { return };
    let whole = object.kind.provider_field("");
    let gap = |field: &str, cause, reason: String| unchecked(field, Unknown::new(cause, reason));
    if view.platform.is_none() {
        let (field, provider) = match view.own.machines() {
            Some(machines) => (machines.infrastructure_path, &*machines.infrastructure.kind),
            None => {
                let platform = object.raw.pointer("/spec/platform/type");
                ("spec.platform.type", platform.and_then(|it| it.as_str()).unwrap_or_default())
            }
        };
        let reason = format!("machineguard has no rules for {}", quoted(provider));
        return verdict.unchecked.push(gap(field, Cause::NotCovered, reason));
    }
    let is_unused = object.idle() == Some(Idle::Unused);
    if !is_unused && view.broken_links.is_empty() {
        return;
    }
    verdict.unchecked.retain(|it| it.unknown.cause != Cause::Unlinked);
    if view.broken_links.is_empty() {
        verdict.unchecked.push(gap(&whole, Cause::Unlinked, UNUSED.to_owned()));
    }
    for BrokenLink { field, target, fault, .. } in &view.broken_links {
        let reason = match fault {
            LinkFault::Missing => format!("{target} was not found"),
            LinkFault::Refused(why) => format!("{target} {why}"),
            LinkFault::Unknown(why) => {
                verdict.unchecked.retain(|it| it.unknown != *why);
                format!("{target} could not be read: {why}")
            }
        };
        verdict.unchecked.push(gap(field, Cause::Unlinked, reason));
    }
}

/// Whether it makes Machines that no manifest shows.
pub fn has_topology(object: &Object) -> bool {
    object.kind == Kind::Cluster && object.raw.pointer("/spec/topology").is_some()
}
