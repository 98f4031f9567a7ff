//! What the findings on a stored object mean, to the reconciler and to `check` alike.

pub mod alarms;
mod answer;
mod findings;
pub mod health;
mod old_workers;
mod reports;
mod review;
mod tenant_account;
mod tenant_selection;
mod tenants;

use machineguard_engine::Verdict;
use machineguard_model::Finding;
use machineguard_model::facts::Cause;

pub use self::answer::{Answer, source_of_masters};
pub(crate) use self::findings::concerns_credentials;
pub use self::findings::{is_in_the_past, may_fail};
pub use self::old_workers::take_past_faults;
pub use self::reports::Reports;
pub(crate) use self::review::forecast;
pub use self::review::{identity, review};
pub use self::tenants::{TenantAudit, TenantPass};

/// Whether the finding only says that something could not be checked.
pub fn is_about_unchecked(finding: &Finding) -> bool {
    let rule = machineguard_rules::find(&finding.rule);
    rule.is_some_and(|rule| matches!(rule.check, machineguard_rules::Check::Engine))
}

/// Whether every check was made that is not optional, and that these credentials are meant to allow.
pub fn is_complete(verdict: &Verdict) -> bool {
    verdict.unchecked.iter().all(|it| it.unknown.is_optional || is_permanent(it.unknown.cause))
}

/// Whether a healthy cluster may never be able to make the check.
pub(crate) fn is_permanent(cause: Cause) -> bool {
    cause.is_expected() || cause == Cause::Inconclusive
}

/// Whatever its action, and whether it was found on a Machine or on its set.
pub fn is_among(finding: &Finding, others: &[Finding]) -> bool {
    others.iter().any(|other| other.rule == finding.rule && other.value == finding.value)
}
