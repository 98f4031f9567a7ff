//! What stops all the Machines of a namespace: a controller that crashes, is absent or has no leader.
//! Pure.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::coordination::v1::LeaseSpec;
use machineguard_cluster::lease::is_our_identity;
use machineguard_model::text::{listed, quoted};
use machineguard_model::{Object, names};

use super::controllers::{Controller, Controllers, Role};
use super::pods::{Container, Run};
use crate::age::{elapsed, is_recent};
use crate::diagnosis::{Cause, Evidence, triggers_nil_map_panic};
use crate::replace::Kubectl;

/// A lock is read once, so its time is compared with another clock.
const CLOCK_SKEW: Duration = Duration::from_secs(60);

pub(super) struct Outage {
    pub cause: Cause,
    /// The controllers whose work is left undone.
    pub stops: Vec<Role>,
    /// The Machines that bring it about.
    pub culprits: Vec<String>,
    /// If not, nothing shows that this cluster is meant to have the controller, and the outage counts
    /// only for what has long waited for it and for nothing else.
    pub is_certain: bool,
}

enum Leadership {
    Held { is_ours: bool },
    Lapsed(Evidence),
    Vacant(Evidence),
    Unknown,
}

pub(super) struct Assessor<'a> {
    pub controllers: &'a Controllers,
    /// Those of the namespace.
    pub machines: &'a [&'a Object],
    pub kubectl: &'a Kubectl,
    pub now: Timestamp,
}

impl Assessor<'_> {
    pub fn outages(&self) -> Vec<Outage> {
        self.controllers.all.iter().filter_map(|it| self.outage(it)).collect()
    }

    fn outage(&self, controller: &Controller) -> Option<Outage> {
        let (role, leadership) = (controller.role, self.leadership(controller));
        let is_replaced = matches!(leadership, Leadership::Held { is_ours: true });
        let (mut culprits, mut is_certain) = (Vec::new(), true);
        let crashes = controller.crashes(self.now);
        let mut cause = match (&controller.container, leadership) {
            (Some(container), _) if crashes.is_some() => {
                let cause;
                (cause, culprits) = self.crash_loop(controller, container, crashes?);
                cause
            }
            (Some(Container { run: Run::NotRunning(why), pod, .. }), _) => self
                .absent(role)
                .citing(&format!("Pod {pod}"), why)
                .then(self.command(&["describe", "pod", pod])),
            (Some(Container { run: Run::Starting, .. }), _) | (_, Leadership::Held { .. }) => {
                return None;
            }
            (Some(container), Leadership::Vacant(why)) if container.elects_a_leader => {
                self.leaderless(role, why)
            }
            (Some(_), Leadership::Lapsed(why)) => self.leaderless(role, why),
            (Some(_), _) => return None,
            (None, Leadership::Lapsed(why)) if !self.controllers.has_read_pods => {
                self.leaderless(role, why)
            }
            (None, _) if !self.has_no_pod(role) => return None,
            (None, leadership) => {
                let mut cause = self.absent(role);
                let deployment = self.controllers.deployment.as_ref();
                cause.evidence.extend(deployment.map(deployment_evidence));
                if let Leadership::Lapsed(why) = leadership {
                    cause.cite(why);
                }
                is_certain = !cause.evidence.is_empty();
                let namespace = &self.controllers.namespace;
                cause
                    .citing("Pods", &format!("none in {namespace} runs the controllers"))
                    .then(self.command(&["get", "deployments,pods"]))
            }
        };
        if is_replaced {
            cause = cause.citing("Lease", "machineguard's actuator holds it, and does the work");
        }
        let stops = Vec::from_iter((!is_replaced).then_some(role));
        Some(Outage { cause, stops, culprits, is_certain })
    }

    /// The three share a pod, and a release may lack one of the lesser two.
    fn has_no_pod(&self, role: Role) -> bool {
        let Controllers { all, has_read_pods, .. } = self.controllers;
        *has_read_pods && (role == Role::Machine || all.iter().all(|it| it.container.is_none()))
    }

    fn crash_loop(
        &self,
        controller: &Controller,
        container: &Container,
        how: &str,
    ) -> (Cause, Vec<String>) {
        let Controller { role, log, .. } = controller;
        let panic = log.panic.as_ref();
        let named = panic.and_then(|it| it.object.as_deref());
        let was_at = |machine: &Object| Some(machine.name()) == named;
        let has_nil_map = |machine: &Object| {
            triggers_nil_map_panic(machine)
                || (was_at(machine) && machine.metadata.annotations.is_empty())
        };
        let is_unexplained = log.last_error.is_none() && !how.contains("OOMKilled");
        let may_be_nil_map = panic.map_or(is_unexplained, |it| it.is_nil_map());
        let mut bare: Vec<_> = (self.machines.iter().copied())
            .filter(|machine| *role == Role::Machine && may_be_nil_map && has_nil_map(machine))
            .collect();
        bare.sort_by_key(|machine| !was_at(machine));
        let bare: Vec<_> = bare.iter().map(|machine| machine.name()).collect();

        let (opening, pod) = (format!("The {} crash-loops", role.name()), &container.pod);
        let (message, next) = if bare.is_empty() {
            let at = named.map(|name| format!(" It last panicked while it worked on {name}."));
            let message = format!("{opening}, so {}.{}", effect(*role), at.unwrap_or_default());
            (message, self.command(&["logs", pod, "-c", role.container(), "--previous"]))
        } else {
            let verb = if panic.is_some() { "panics" } else { "probably panics" };
            let message = format!(
                "{opening}, so {}. It {verb} on the nil map of a Machine with no annotations: {}. \
                 Add any annotation, and it recovers at its next restart.",
                effect(*role),
                listed(&bare)
            );
            let kind = format!("machines.{}", names::API_GROUP);
            let annotation = format!("{}=true", names::GUARDED_KEY);
            (message, self.command(&[&["annotate", &kind], &bare[..], &[&annotation]].concat()))
        };
        let said = panic.map(|it| &it.text).or(log.last_error.as_ref());
        let key = format!("{} {}", self.controllers.namespace, role.container());
        let cause = Cause::new("controller-crash-loop", &message)
            .shared_as(&key, &message)
            .citing(&format!("Pod {pod}"), how)
            .citing("Log", said.map_or("", String::as_str))
            .then(next);
        (cause, bare.into_iter().map(str::to_owned).collect())
    }

    fn absent(&self, role: Role) -> Cause {
        let message = format!("The {} is not running, so {}.", role.name(), effect(role));
        let summary =
            format!("The Machine API's controllers are not running, so {}.", effect(Role::Machine));
        Cause::new("controller-absent", message).shared_as(&self.controllers.namespace, summary)
    }

    fn leaderless(&self, role: Role, why: Evidence) -> Cause {
        let message = format!("The {} has no leader, so {}.", role.name(), effect(role));
        let mut cause = Cause::new("controller-leaderless", message)
            .shared_as(
                &self.controllers.namespace,
                "Several of the Machine API's controllers have no leader, and do nothing.",
            )
            .then(self.kubectl.controller_log(role.container(), &self.controllers.namespace));
        cause.cite(why);
        cause
    }

    fn leadership(&self, controller: &Controller) -> Leadership {
        let Some((name, record)) = &controller.lock else { return Leadership::Unknown };
        let evidence = |text: &str| Evidence::new(&format!("Lease {name}"), text);
        let Some(LeaseSpec {
            holder_identity,
            renew_time,
            acquire_time,
            lease_duration_seconds,
            ..
        }) = record
        else {
            return Leadership::Vacant(evidence("it does not exist"));
        };
        let Some(holder) = holder_identity.as_deref().filter(|it| !it.is_empty()) else {
            return Leadership::Vacant(evidence("nobody holds it"));
        };
        let Some(renewed) = renew_time.as_ref().or(acquire_time.as_ref()) else {
            return Leadership::Unknown;
        };
        let seconds = lease_duration_seconds.and_then(|it| it.try_into().ok()).unwrap_or_default();
        if is_recent(renewed.0, Duration::from_secs(seconds) + CLOCK_SKEW, self.now) {
            return Leadership::Held { is_ours: is_our_identity(holder) };
        }
        let minutes = elapsed(renewed.0, self.now).as_secs() / 60;
        let age = SignedDuration::from_mins(minutes.try_into().unwrap_or_default());
        Leadership::Lapsed(evidence(&format!(
            "its leader {} last renewed it {age:#} ago, for {seconds}s",
            quoted(holder)
        )))
    }

    fn command(&self, words: &[&str]) -> String {
        self.kubectl.line(&[words, &["-n", &self.controllers.namespace]].concat())
    }
}

fn effect(role: Role) -> &'static str {
    match role {
        Role::Machine => "no instance is launched or deleted",
        Role::MachineSet => "no MachineSet scales",
        Role::Nodelink => "no new Node is linked to its Machine",
    }
}

fn deployment_evidence(deployment: &Deployment) -> Evidence {
    let conditions = deployment.status.iter().flat_map(|it| it.conditions.iter().flatten());
    let mut failures = conditions.filter(|it| it.type_ == "ReplicaFailure" && it.status == "True");
    let text = match deployment.spec.as_ref().and_then(|spec| spec.replicas) {
        Some(0) => "it is scaled to 0",
        _ => failures.find_map(|it| it.message.as_deref()).unwrap_or("it has no pod"),
    };
    Evidence::new(&format!("Deployment {}", names::CONTROLLERS_DEPLOYMENT), text)
}
