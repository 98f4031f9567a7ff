//! From a Machine and what was observed to causes, in the order in which the controller meets them.
//! Pure.

mod deletion;
mod instance;
mod node;
mod reported;
#[cfg(test)]
mod tests;
mod unexamined;

use jiff::Timestamp;
use machineguard_engine::Verdict;
use machineguard_model::facts::Unknown;
use machineguard_model::machine_api::Condition;
use machineguard_model::text::quoted;
use machineguard_model::{Action, Finding, Object, names};
use machineguard_rules::concerns_capacity;

pub use self::deletion::triggers_nil_map_panic;
use super::certificate_requests::CertificateRequest;
use super::drain::Blockers;
use super::events::Failure;
use super::nodes::Link;
use super::partial::Partial;
use super::provider_error::is_full_quota;
use super::records::SharedInstance;
use super::{Cause, Evidence, Stage};
use crate::audit::concerns_credentials;
use crate::credentials::Login;
use crate::instances::{Instance, State};
use crate::replace::Kubectl;

const MISSING_BALANCER: &str = "aws-load-balancer-not-found";
pub(crate) const CANNOT_BE_REBUILT: &str = "cannot-be-rebuilt";

/// A part is `None` where it does not apply, and an error or a gap where it could not be read.
#[derive(Default)]
pub(super) struct Observed {
    pub login: Option<Login>,
    pub instance: Option<Result<Instance, Unknown>>,
    /// Of a launch from the spec. It covers the quota if the Machine has no instance.
    pub forecast: Verdict,
    /// Another Machine of the namespace that records the instance.
    pub shared: Option<Result<SharedInstance, String>>,
    pub failures: Option<Partial<Vec<Failure>>>,
    /// The controller's last error about the Machine, in its log.
    pub logged: Option<Evidence>,
    pub link: Option<Result<Link, String>>,
    pub requests: Option<Partial<Vec<CertificateRequest>>>,
    pub drain: Option<Partial<Blockers>>,
}

struct Diagnosis<'a> {
    machine: &'a Object,
    stage: Option<Stage>,
    observed: &'a Observed,
    kubectl: &'a Kubectl,
    now: Timestamp,
    causes: Vec<Cause>,
}

pub(super) fn of(
    machine: &Object,
    observed: &Observed,
    kubectl: &Kubectl,
    now: Timestamp,
) -> Vec<Cause> {
    if machine.is_paused() {
        let message = "Cluster API has this Machine, so the machine controller leaves it alone.";
        return vec![Cause::new("paused", message)];
    }
    let stage = Stage::of(machine);
    let mut diagnosis = Diagnosis { machine, stage, observed, kubectl, now, causes: Vec::new() };
    diagnosis.shared_instance();
    diagnosis.controller();
    let launch_starts_at = diagnosis.causes.len();
    if stage == Some(Stage::Deleting) {
        diagnosis.deletion();
    } else {
        diagnosis.launch();
        diagnosis.instance();
        diagnosis.node();
    }
    diagnosis.reported(launch_starts_at);
    diagnosis.conclude()
}

/// The messages of the conditions of type `kind` that have `status`.
fn condition_messages<'a>(
    conditions: &'a [Condition],
    kind: &'a str,
    status: &'a str,
) -> impl Iterator<Item = &'a str> {
    let matching = conditions.iter().filter(move |c| c.kind == kind && c.status == status);
    matching.map(|condition| condition.message.as_str()).filter(|message| !message.is_empty())
}

impl<'a> Diagnosis<'a> {
    fn add(&mut self, cause: Cause) {
        self.causes.push(cause);
    }

    fn known_instance(&self) -> Option<&'a Instance> {
        self.observed.instance.as_ref()?.as_ref().ok()
    }

    fn state(&self) -> Option<State> {
        Some(self.known_instance()?.state)
    }

    /// What is certain to fail a launch from the spec.
    fn faults(&self) -> impl Iterator<Item = &'a Finding> + use<'a> {
        self.observed.forecast.with_action(Action::Deny)
    }

    /// What stops the controller before it creates, updates or deletes anything.
    fn controller(&mut self) {
        let (machine, label) = (self.machine, names::CLUSTER_LABEL);
        if self.stage.is_some() && machine.cluster_label().is_none_or(str::is_empty) {
            let message = format!("The controller refuses a Machine without the label {label}.");
            let next = self.kubectl.command("edit", machine);
            self.add(Cause::new("no-cluster-label", message).then(next));
        }
        if let Some(Login::Refused(refusal)) = &self.observed.login {
            self.add(Cause::of_refusal(refusal, self.kubectl));
        }
        for fault in self.faults().filter(|fault| concerns_credentials(machine, fault)) {
            self.add(Cause::of_finding(machine, fault));
        }
    }

    fn launch(&mut self) {
        let machine = self.machine;
        let conditions = machine.machine_api().status.conditions.iter();
        for condition in conditions.filter(|it| it.reason == names::UNSUPPORTED_REASON) {
            self.add(Cause::new("unsupported", &condition.message));
        }
        for fault in self.faults().filter(|fault| !concerns_credentials(machine, fault)) {
            let cause = Cause::of_finding(machine, fault);
            // The provider gives a Machine its addresses only after it has registered the instance.
            let holds_it =
                fault.rule == MISSING_BALANCER && self.stage == Some(Stage::Provisioning);
            if holds_it || !machine.has_instance() {
                self.add(cause);
            } else {
                let message = format!("The Machine cannot be rebuilt as written. {fault}");
                self.add(cause.restated(CANNOT_BE_REBUILT, message));
            }
        }
        // A Machine that failed for another reason never launches again, and so needs no room.
        let error = &machine.machine_api().status.error_message;
        let needs_room =
            self.stage != Some(Stage::Failed) || error.is_empty() || is_full_quota(error);
        let mut findings = self.observed.forecast.findings.iter().filter(|_| needs_room);
        if let Some(quota) = findings.find(|finding| concerns_capacity(&finding.rule)) {
            self.add(Cause::of_finding(machine, quota));
        }
    }

    /// What holds the Machine, then what would fail its successor, then what was not examined.
    fn conclude(mut self) -> Vec<Cause> {
        let is_held = self.causes.iter().any(|cause| cause.id != CANNOT_BE_REBUILT);
        let unexamined = self.unexamined(is_held);
        if !is_held {
            self.causes.extend(self.by_elimination(unexamined.is_empty()));
        }
        let later = self.causes.iter().filter(|cause| cause.id == CANNOT_BE_REBUILT);
        let later: Vec<_> = later.map(|cause| cause.root.key.clone()).collect();
        self.causes.sort_by_key(|cause| later.contains(&cause.root.key));
        self.causes.extend(unexamined);
        self.causes
    }

    /// With nothing known to be in the way, whose turn it is.
    fn by_elimination(&self, is_examined: bool) -> Option<Cause> {
        let (id, doubts) = (quoted(self.machine.instance_id().unwrap_or_default()), self.doubts());
        let (cause, what) = match (self.stage?, self.known_instance()) {
            (Stage::Failed, _) => {
                let cause = Cause::new("failed", "Failed is final. Replace the Machine.");
                let cause = cause.shared_as("", "Machines have failed, and say nothing of why.");
                return Some(cause.then(self.kubectl.command("describe", self.machine)));
            }
            (Stage::Provisioning, _) if self.machine.instance_id().is_some() => {
                return Some(self.no_node());
            }
            (Stage::Deleting, Some(instance)) if instance.status.is_destroyed() => (
                super::cause::GONE,
                format!(
                    "Instance {id} is terminated or gone, but the machine controller has not removed its finalizer."
                ),
            ),
            (Stage::Deleting, Some(_)) => {
                ("controller", format!("The machine controller has yet to delete instance {id}."))
            }
            _ if is_examined && doubts.is_empty() => (
                "controller",
                "Nothing else is in the way, so it is the machine controller's turn.".to_owned(),
            ),
            _ => (
                "controller",
                "The machine controller has yet to act, and it is not certain why.".to_owned(),
            ),
        };
        let cause = Cause::new("controller", "Machines wait for the machine controller.")
            .restated(cause, format!("{what} Check that it runs, and read its log."))
            .then(self.log_of("machine-controller"));
        Some(doubts.iter().fold(cause, |cause, doubt| cause.citing(&doubt.rule, &doubt.message)))
    }

    fn log_of(&self, container: &str) -> String {
        self.kubectl.controller_log(container, &self.machine.metadata.namespace)
    }
}
