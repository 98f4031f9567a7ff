//! Why a set lacks Machines, or could not launch another.

use machineguard_engine::Change;
use machineguard_model::Action;
use machineguard_model::facts::Cause::{Forbidden, NotPermitted, Unauthenticated};
use machineguard_model::machine_api::Dispatch;
use machineguard_model::{Kind, Object};
use serde_json::Value;

use super::controllers::Role;
use crate::audit::is_permanent;
use crate::credentials::Login;
use crate::diagnosis::{Cause, Diagnoser, Evidence, gist};
use crate::quota;

pub(super) const WAITING: &str = "set-controller";

/// What would fail the set's next Machine.
pub(super) async fn launch_causes(diagnoser: &Diagnoser<'_>, set: &Object) -> Vec<Cause> {
    let Diagnoser { engine, wait_limit, .. } = *diagnoser;
    let login = async { Some(diagnoser.login(&set.launches.first()?.account).await) };
    let (login, forecast, room) = futures::join!(
        login,
        engine.forecast(set, Change::None, wait_limit),
        quota::room(engine, set, wait_limit)
    );
    let refusal = match &login {
        Some(Login::Refused(refusal)) => Some(Cause::of_refusal(refusal, &diagnoser.kubectl)),
        _ => None,
    };
    let unchecked =
        forecast.unchecked.iter().chain(&room.unchecked).map(|it| &it.unknown).find(|it| {
            let is_the_refusal = matches!(it.cause, Unauthenticated | Forbidden | NotPermitted);
            !(is_permanent(it.cause) || (is_the_refusal && refusal.is_some()))
        });
    let not_checked = match set.machine_api().dispatch {
        Dispatch::Unsupported => {
            Some(Cause::not_checked("The spec", "it is not for AWS or OpenStack"))
        }
        _ => unchecked.map(|unknown| Cause::not_checked("The spec", unknown)),
    };
    let faults = forecast.with_action(Action::Deny).chain(&room.findings);
    let faults = faults.map(|finding| Cause::of_finding(set, finding));
    refusal.into_iter().chain(faults).chain(not_checked).collect()
}

fn counts_all_as_ready(set: &Object) -> bool {
    let ready = set.raw.pointer("/status/readyReplicas").and_then(Value::as_u64);
    ready.is_some_and(|ready| ready >= set.wanted_machines().try_into().unwrap_or_default())
}

/// Adds why the set's controller has not made the Machines that it lacks.
pub(super) async fn explain_shortfall(
    diagnoser: &Diagnoser<'_>,
    set: &Object,
    logged: Option<Evidence>,
    causes: &mut Vec<Cause>,
) {
    let status = &set.machine_api().status;
    let mut errors = vec![Evidence::new("errorMessage", &status.error_message)];
    let failing = (status.conditions.iter())
        .filter(|it| matches!(&*it.kind, "Degraded" | "Error") && it.status == "True");
    errors.extend(failing.map(|it| Evidence::new(&format!("Condition {}", it.kind), &it.message)));
    let failures = diagnoser.failures_of(set).await;
    errors.extend(failures.found.into_iter().next());
    causes.extend(failures.gap.map(|reason| Cause::not_checked("Events", reason)));
    errors.extend(logged);
    errors.retain(|error| !error.text.is_empty());

    let kubectl = &diagnoser.kubectl;
    let namespace = &set.metadata.namespace;
    let show_log = if set.kind == Kind::MachineSet {
        kubectl.controller_log(Role::MachineSet.container(), namespace)
    } else {
        kubectl.line(&["logs", "deployment/control-plane-machine-set-operator", "-n", namespace])
    };
    if let Some(first) = errors.first() {
        let (opening, gist) = ("The set's controller reports", gist(&first.text, set));
        let cause = Cause::new("set-error", format!("{opening}: {}", first.text))
            .shared_as(&gist, format!("{opening}: {gist}"))
            .then(kubectl.command("describe", set));
        causes.insert(0, Cause { evidence: errors, ..cause });
    } else if set.kind == Kind::ControlPlaneMachineSet && !set.machine_api().active {
        let message = "A master is missing, and an Inactive ControlPlaneMachineSet makes none.";
        causes.push(Cause::new("set-inactive", message).then(kubectl.command("describe", set)));
    } else if diagnoser.may_lack_machines && counts_all_as_ready(set) {
        let reason = "its status counts them all as ready, but the gathering lacks some";
        causes.push(Cause::not_checked("The Machines of a set", reason));
    } else if causes.iter().all(Cause::is_not_checked) {
        let message = format!(
            "The {} controller has yet to create the missing Machines. Check that it runs, and read its log.",
            set.kind.as_str()
        );
        causes.push(Cause::new(WAITING, message).then(show_log));
    }
}
