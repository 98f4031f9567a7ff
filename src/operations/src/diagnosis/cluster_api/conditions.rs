//! What the controllers have reported in an object's status. Pure.

use machineguard_model::machine_api::Condition;
use machineguard_model::{Kind, Object};

use crate::diagnosis::{Evidence, redacted};

/// The reasons with which a provider says only that something is under way.
const UNDER_WAY: [&str; 13] = [
    "WaitingForClusterInfrastructure",
    "WaitingForBootstrapData",
    "WaitingForIPAMProvider",
    "InstanceProvisionStarted",
    "InstanceNotReady",
    "VpcCreationStarted",
    "NatGatewaysCreationStarted",
    "BastionCreationStarted",
    "WaitForDNSName",
    "WaitForDNSNameResolve",
    "WaitForExternalControlPlaneEndpoint",
    "Deleting",
    "Deleted",
];
/// These are False while all is well.
const NEGATIVE: [&str; 2] = ["Paused", "Deleting"];
/// Beside those that start with `Valid`, the conditions without which a NodePool makes no Machine.
const POOL_NEEDS: [&str; 2] = ["AWSSecurityGroupAvailable", "SupportedVersionSkew"];

fn quote(object: &Object, condition: &Condition) -> Evidence {
    let Condition { kind, reason, message, .. } = condition;
    let separator = if reason.is_empty() || message.is_empty() { "" } else { ": " };
    // A summary has a line for each condition that it sums up.
    let message = Vec::from_iter(message.split_whitespace()).join(" ");
    let source = format!("{} condition {kind}", object.kind.as_str());
    Evidence::new(&source, &redacted(&format!("{reason}{separator}{message}")))
}

/// The conditions that are `wanted`, and of each type only the newer version's.
fn quotes(object: &Object, wanted: impl Fn(&Condition) -> bool) -> Vec<Evidence> {
    let (mut found, conditions) = (Vec::<Evidence>::new(), object.conditions());
    for quote in conditions.iter().filter(|it| wanted(it)).map(|it| quote(object, it)) {
        let is_new = |known: &Evidence| known.source != quote.source && known.text != quote.text;
        if !quote.text.is_empty() && found.iter().all(is_new) {
            found.push(quote);
        }
    }
    found
}

/// Those of these types that have `status`.
pub(super) fn with_status(object: &Object, types: &[&str], status: &str) -> Vec<Evidence> {
    quotes(object, |it| types.contains(&&*it.kind) && it.status == status)
}

/// Those of these types that are False or Unknown.
pub(super) fn unmet(object: &Object, types: &[&str]) -> Vec<Evidence> {
    quotes(object, |it| types.contains(&&*it.kind) && it.status != "True")
}

pub(super) fn failure(object: &Object) -> Option<Evidence> {
    let source = format!("{} failureMessage", object.kind.as_str());
    Some(Evidence::new(&source, &redacted(object.failure_message()?)))
}

/// Of a provider's machine or cluster.
pub(super) fn provider_errors(object: &Object) -> Vec<Evidence> {
    let is_error = |it: &Condition| {
        (it.status == "False" || (it.status == "Unknown" && !it.message.is_empty()))
            && !NEGATIVE.contains(&&*it.kind)
            && !UNDER_WAY.contains(&&*it.reason)
    };
    // `Ready` sums up the others, and speaks only where none of them does.
    let is_alone = |all: &[Condition]| {
        all.iter()
            .all(|it| it.status == "True" || it.kind == "Ready" || NEGATIVE.contains(&&*it.kind))
    };
    let is_ready_alone = is_alone(&object.conditions());
    let mut errors = quotes(object, |it| is_error(it) && (it.kind != "Ready" || is_ready_alone));
    errors.extend(failure(object));
    errors
}

/// Why a set's controller makes no Machine.
pub(super) fn set_errors(set: &Object) -> Vec<Evidence> {
    let mut errors = quotes(set, |it| match (set.kind, it.kind.as_str(), it.status.as_str()) {
        (Kind::NodePool, kind, "False") => kind.starts_with("Valid") || POOL_NEEDS.contains(&kind),
        (_, "MachinesCreated" | "CertificatesAvailable", "False") => true,
        // What blocks it comes after the counts, on lines of its own.
        (_, "ScalingUp", "True") => it.message.contains("is blocked"),
        _ => false,
    });
    errors.extend(failure(set));
    errors
}
