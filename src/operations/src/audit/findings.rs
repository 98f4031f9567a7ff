//! What a finding on a stored Machine means for it. Pure.

use machineguard_engine::Verdict;
use machineguard_model::{Action, Finding, Object};
use machineguard_rules::{self as rules, concerns_capacity};

use super::{is_about_unchecked, is_among};

/// The machine controller needs these for as long as the Machine exists.
const CREDENTIAL_FIELDS: [&str; 3] = ["credentialsSecret", "cloudsSecret", "cloudName"];

/// A fault that only a launch meets, in a running worker whose set has another template by now.
/// Each object comes with its forecast.
pub fn is_in_the_past(
    finding: &Finding,
    (machine, forecast): (&Object, &Verdict),
    (set, sets_forecast): (&Object, &Verdict),
) -> bool {
    let is_the_finding = |it: &Finding| (&it.rule, &it.field) == (&finding.rule, &finding.field);
    matches!(machine.machine_api().status.phase.as_str(), "Running" | "Provisioned")
        && !machine.looks_like_control_plane()
        && machine.launches != set.launches
        && forecast.with_action(Action::Deny).any(is_the_finding)
        && !is_among(finding, &sets_forecast.findings)
        && !concerns_credentials(machine, finding)
}

/// Whether the fault keeps the machine controller from logging in to the cloud.
pub(crate) fn concerns_credentials(object: &Object, finding: &Finding) -> bool {
    CREDENTIAL_FIELDS.iter().any(|it| finding.field.starts_with(&object.kind.provider_field(it)))
}

/// The rule is about what fails a launch, though it only warns when it cannot be certain.
pub fn may_fail(finding: &Finding) -> bool {
    let denies = rules::find(&finding.rule).is_some_and(|rule| rule.action == Action::Deny);
    concerns_capacity(&finding.rule)
        || finding.rule == rules::LAUNCH_REFUSED.id
        || (denies && !is_about_unchecked(finding))
}
