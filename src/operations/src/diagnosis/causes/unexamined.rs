//! What could not be examined, as far as it matters to this Machine.

use std::collections::BTreeSet;

use machineguard_model::Finding;
use machineguard_model::facts::{self, Unknown};
use machineguard_model::machine_api::Dispatch;
use machineguard_model::text::listed;

use super::{Diagnosis, MISSING_BALANCER};
use crate::audit::{is_permanent, may_fail};
use crate::credentials::Login;
use crate::diagnosis::{Cause, Partial, Stage};

impl Diagnosis<'_> {
    pub(super) fn unexamined(&self, is_held: bool) -> Vec<Cause> {
        let observed = self.observed;
        let mut causes = Vec::new();
        if let Some(Err(unknown)) = &observed.instance
            && !self.is_the_refusal(unknown)
        {
            causes.push(Cause::not_checked("The instance", unknown));
        }
        causes.extend(self.unexamined_spec(is_held));
        let requests = observed.requests.as_ref().filter(|_| self.awaits_kubelet());
        let reasons = [
            ("The other Machines", reason(observed.shared.as_ref())),
            ("Events", gap(observed.failures.as_ref())),
            ("Nodes", reason(observed.link.as_ref())),
            ("Certificate requests", gap(requests)),
            ("Pods and their budgets", gap(observed.drain.as_ref())),
        ];
        causes.extend(
            reasons.into_iter().filter_map(|(what, why)| Some(Cause::not_checked(what, why?))),
        );
        causes
    }

    /// The findings that may fail the launch that the Machine waits for.
    pub(super) fn doubts(&self) -> Vec<&Finding> {
        let findings = self.observed.forecast.findings.iter();
        findings.filter(|finding| self.awaits_launch() && may_fail(finding)).collect()
    }

    fn awaits_launch(&self) -> bool {
        self.stage == Some(Stage::Provisioning) && !self.machine.has_instance()
    }

    fn unexamined_spec(&self, is_held: bool) -> Option<Cause> {
        if matches!(self.machine.machine_api().dispatch, Dispatch::Unsupported) {
            let is_news = self.observed.instance.is_none();
            return is_news
                .then(|| Cause::not_checked("The spec", "it is not for AWS or OpenStack"));
        }
        // What a healthy cluster can never check matters only where it may be the cause.
        let is_wanted = |cause| !is_permanent(cause) || (self.awaits_launch() && !is_held);
        let unchecked = self.observed.forecast.gaps().filter(|it| {
            is_wanted(it.unknown.cause)
                && !self.is_the_refusal(&it.unknown)
                && (self.stage != Some(Stage::Deleting) || it.rule == MISSING_BALANCER)
        });
        let unknown = &unchecked.clone().next()?.unknown;
        let prefix = self.machine.kind.provider_field("") + ".";
        let fields: BTreeSet<_> =
            unchecked.map(|it| it.field.trim_start_matches(&prefix)).collect();
        let part = Cause::not_checked(&format!("The spec's {}", listed(fields)), unknown);
        Some(Cause { root: Cause::not_checked("The spec", unknown).root, ..part })
    }

    /// Then the refusal, which is a cause, says it all.
    fn is_the_refusal(&self, unknown: &Unknown) -> bool {
        use facts::Cause::{Forbidden, NotPermitted, Unauthenticated};
        matches!(self.observed.login, Some(Login::Refused(_)))
            && matches!(unknown.cause, Unauthenticated | Forbidden | NotPermitted)
    }
}

fn reason<T>(part: Option<&Result<T, String>>) -> Option<&String> {
    part?.as_ref().err()
}

fn gap<T>(part: Option<&Partial<T>>) -> Option<&String> {
    part?.gap.as_ref()
}
