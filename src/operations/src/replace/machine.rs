//! What one Machine says of its role and its health. Pure.

use machineguard_model::{Object, names};

pub(super) const ETCD_HOOK: &str = "EtcdQuorumOperator";

/// A Machine whose role is in doubt is taken for a master.
pub(super) fn may_be_master(machine: &Object) -> bool {
    !machine.is_known_worker() || has_etcd_hook(machine)
}

pub(super) fn has_etcd_hook(machine: &Object) -> bool {
    machine
        .machine_api()
        .machine
        .lifecycle_hooks
        .pre_drain
        .iter()
        .any(|hook| hook.name == ETCD_HOOK)
}

pub(super) fn node_name(machine: &Object) -> Option<&str> {
    let node = machine.machine_api().status.node_ref.as_ref()?;
    Some(node.name.as_str()).filter(|name| !name.is_empty())
}

/// Why `machine` does not serve, as the end of a sentence about it.
pub(super) fn unready(machine: &Object, node_ready: bool) -> Option<String> {
    Some(match (machine.machine_api().status.phase.as_str(), node_name(machine)) {
        _ if machine.is_deleting() => "is being deleted".to_owned(),
        ("Running", Some(_)) if node_ready => return None,
        ("Running", Some(node)) => format!("has Node {node}, which is not Ready"),
        ("Running" | "Provisioned", None) => "has no Node".to_owned(),
        ("", _) => "has not been taken up by a machine controller".to_owned(),
        (phase, _) => format!("is {phase}"),
    })
}

/// Why `successor` will never run.
pub(super) fn failure(successor: &Object) -> Option<&str> {
    let message = successor.machine_api().status.error_message.trim_end_matches('.');
    match successor.machine_api().status.phase.as_str() {
        "Failed" if message.is_empty() => Some("no reason is recorded"),
        "Failed" => Some(message),
        // Neither actuator marks the Machine of a server that Nova could not build as Failed.
        // The older provider sets no providerID, and reports ERROR for whatever it will retry.
        _ if reports_error(successor) && successor.bound_instance_id().is_some() => {
            Some("its server is in ERROR, and `machineguard why` gives Nova's reason")
        }
        _ => None,
    }
}

pub(super) fn reports_error(successor: &Object) -> bool {
    let state = successor.metadata.annotations.get(names::STATE_ANNOTATION);
    successor.machine_api().status.node_ref.is_none() && state.is_some_and(|it| it == "ERROR")
}

#[cfg(test)]
mod tests {
    use machineguard_model::{ClusterInfo, Kind};
    use serde_json::json;

    use super::*;

    #[test]
    fn a_server_in_error_fails_a_successor_that_never_ran() {
        let fails = |(state, id, node): (&str, &str, Option<&str>)| {
            let raw = json!({
                "metadata": {"annotations": {names::STATE_ANNOTATION: state}},
                "spec": {"providerID": id},
                "status": {"phase": "Provisioned", "nodeRef": node.map(|name| json!({"name": name}))},
            });
            let successor = Object::new(Kind::Machine, raw, "machines", &ClusterInfo::default());
            failure(&successor).is_some()
        };
        let id = "openstack:///id";
        assert!(fails(("ERROR", id, None)));
        for case in [("BUILD", id, None), ("ERROR", id, Some("master-0")), ("ERROR", "", None)] {
            assert!(!fails(case), "{case:?}");
        }
    }
}
