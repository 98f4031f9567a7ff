//! What a successor inherits, and how it is recognised.

use machineguard_model::machine_api::Hook;
use machineguard_model::metadata::Labels;
use machineguard_model::{Behaviour, ClusterInfo, Object, Platform, ProviderSpec, names};
use serde_json::{Value, json};

use super::machine::ETCD_HOOK;
use crate::actuator::INSTANCE_LABELS;

/// On a successor: `<name>/<uid>` of the Machine that it replaces.
const REPLACES: &str = "machineguard.io/replaces";

/// The name becomes a host name and a label's value.
const MAX_NAME: usize = 63;
const TOKEN_LENGTH: usize = 5;

const INSTANCE_ANNOTATIONS: [&str; 11] = [
    crate::diagnosis::LOCATION_ANNOTATION,
    names::STATE_ANNOTATION,
    "machine.openshift.io/delete-machine",
    "machine.openshift.io/cluster-api-delete-machine",
    "kubectl.kubernetes.io/last-applied-configuration",
    "openstack-ip-address",
    names::INSTANCE_STATUS_ANNOTATION,
    names::SERVER_ID_ANNOTATION,
    names::ALLOW_LIVE_EDIT_ANNOTATION,
    names::SPENT_TOKENS_ANNOTATION,
    names::SKIP_DRAIN_ANNOTATION,
];

/// Argo CD and kubectl prune what has these labels or annotations and is not in their source.
const TRACKING_KEYS: [&str; 4] = [
    "app.kubernetes.io/instance",
    "argocd.argoproj.io/instance",
    "argocd.argoproj.io/tracking-id",
    "applyset.kubernetes.io/part-of",
];

/// The name and UID of the Machine that this one was made to replace.
pub(super) fn predecessor(machine: &Object) -> Option<(&str, &str)> {
    machine.metadata.annotations.get(REPLACES)?.split_once('/')
}

pub(super) fn succeeds(machine: &Object, old: &Object) -> bool {
    predecessor(machine).is_some_and(|(_, uid)| uid == old.metadata.uid)
}

/// The same in every run that sees this release, so the API server lets only one run create it.
pub(super) fn name(old: &Object, cluster: &ClusterInfo) -> String {
    let distinct = old.platform() == Some(Platform::OpenStack)
        && cluster.may_have(Behaviour::OpenStackMatchesPartOfName);
    name_in_form(old, distinct)
}

/// The cluster may have been upgraded since an earlier run.
pub(super) fn possible_names(old: &Object) -> [String; 2] {
    [false, true].map(|distinct| name_in_form(old, distinct))
}

/// A final index stays last, where a ControlPlaneMachineSet looks for it.
///
/// A `distinct` name contains neither the old one nor, as `master-1a2b3-0` does, a sibling's. The
/// provider would see the successor's server as theirs, and never finish deleting them.
fn name_in_form(old: &Object, distinct: bool) -> String {
    let token =
        |uid: &str, distinct| format!("-{}{uid:.TOKEN_LENGTH$}", if distinct { "r" } else { "" });
    let (stem, index) = match old.name().rsplit_once('-') {
        Some((stem, index)) if index.len() < 3 && index.parse::<u8>().is_ok() => {
            (stem, format!("-{index}"))
        }
        _ => (old.name(), String::new()),
    };
    let without_token = |(_, uid)| {
        [false, true].into_iter().find_map(|distinct| stem.strip_suffix(&token(uid, distinct)))
    };
    let stem = predecessor(old).and_then(without_token).unwrap_or(stem);
    let suffix = token(&old.metadata.uid, distinct) + &index;
    let cut =
        |room: usize| format!("{stem:.room$}").trim_end_matches(['-', '.']).to_owned() + &suffix;
    let room = MAX_NAME.saturating_sub(suffix.len());
    let fits = |name: &String| !(distinct && name.contains(old.name()));
    (1..=room).rev().map(cut).find(fits).unwrap_or_else(|| cut(room))
}

pub(super) fn manifest(old: &Object, name: &str, provider_spec: &Value) -> Value {
    let untracked = |map| without(map, &TRACKING_KEYS);
    let mut annotations = without(&untracked(&old.metadata.annotations), &INSTANCE_ANNOTATIONS);
    annotations.insert(REPLACES.to_owned(), format!("{}/{}", old.name(), old.metadata.uid));
    let (node, hooks) =
        (&old.machine_api().machine.metadata, &old.machine_api().machine.lifecycle_hooks);
    json!({
        "apiVersion": old.kind.api_version(),
        "kind": old.kind,
        "metadata": {
            "name": name,
            "namespace": old.metadata.namespace,
            "labels": without(&untracked(&old.metadata.labels), &INSTANCE_LABELS),
            "annotations": annotations,
        },
        "spec": {
            "metadata": {
                "labels": without(&node.labels, &INSTANCE_LABELS),
                "annotations": node.annotations,
            },
            "taints": old.raw.pointer("/spec/taints").unwrap_or(&json!([])),
            "lifecycleHooks": {
                "preDrain": inherited(&hooks.pre_drain),
                "preTerminate": inherited(&hooks.pre_terminate),
            },
            "providerSpec": {"value": provider_spec},
        },
    })
}

fn without(map: &Labels, keys: &[&str]) -> Labels {
    let mut kept = map.clone();
    kept.retain(|key, _| !keys.contains(&key.as_str()));
    kept
}

/// The etcd operator adds its own hook to each new master.
fn inherited(hooks: &[Hook]) -> Vec<Value> {
    let kept = hooks.iter().filter(|hook| hook.name != ETCD_HOOK);
    kept.map(|hook| json!({"name": hook.name, "owner": hook.owner})).collect()
}

/// The addresses that only one instance can have at a time, each with its field.
pub(super) fn fixed_addresses(machine: &Object) -> Vec<(String, &str)> {
    let spec = machine.launches.first().map(|launch| &launch.spec);
    let Some(ProviderSpec::OpenStack(spec)) = spec else { return Vec::new() };
    let mut addresses = vec![("floatingIP".to_owned(), spec.floating_ip.as_str())];
    for (index, port) in spec.ports.iter().enumerate() {
        addresses.push((format!("ports[{index}].macAddress"), &port.mac_address));
        for (position, fixed) in port.fixed_ips.iter().enumerate() {
            let field = format!("ports[{index}].fixedIPs[{position}].ipAddress");
            addresses.push((field, &fixed.ip_address));
        }
    }
    addresses.retain(|(_, address)| !address.is_empty());
    addresses
}
