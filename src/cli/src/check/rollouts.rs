//! What an edit of Cluster API's or HyperShift's objects does to the Machines that run. Pure.

use machineguard_model::text::counted;
use machineguard_model::{Kind, Launch, Object};
use serde_json::Value;

const IMMUTABLE: &str = "its provider refuses an edit of a template's spec, and nothing rolls: \
    add a template with a new name, and link to that";

/// Each machine is counted once: for the object that is furthest from it.
pub fn machines_of(object: &Object) -> usize {
    let is_counted = object.kind.is_set() || object.kind == Kind::CapiMachine;
    let is_counted = is_counted && object.owner().is_none_or(|(kind, _)| !kind.is_set());
    if is_counted { object.wanted_machines().try_into().unwrap_or(0) } else { 0 }
}

/// Whether the objects that it links to give its Machines something else than before.
pub fn inherits_change(old: &Object, new: &Object) -> bool {
    let is_whole = |it: &Object| !it.launches.is_empty() && it.broken_links().is_empty();
    let differs =
        |(old, new): (&Launch, &Launch)| old.spec != new.spec || old.account != new.account;
    new.kind.is_set()
        && is_whole(old)
        && is_whole(new)
        && old.launches.iter().zip(&new.launches).any(differs)
}

/// `kept` is how many Machines it has both before and after.
pub fn effect(old: &Object, new: &Object, kept: usize) -> Option<String> {
    let differs = |pointer: &str| old.raw.pointer(pointer) != new.raw.pointer(pointer);
    let is = |pointer: &str, value: Value| new.raw.pointer(pointer) == Some(&value);
    if new.kind.is_template() {
        let is_same_version = !differs("/apiVersion");
        return (is_same_version && differs("/spec/template/spec")).then(|| IMMUTABLE.to_owned());
    }
    if kept == 0 {
        return None;
    }
    let machines = counted(kept, "Machine");
    let replaced = format!("{machines} will be replaced");
    let unchanged = format!("only new Machines get the change, and {machines} will stay unchanged");
    let is_on_delete = ["/spec/strategy/type", "/spec/rollout/strategy/type"]
        .into_iter()
        .any(|pointer| is(pointer, "OnDelete".into()));
    let has_new_machines = machines_spec(old) != machines_spec(new);
    let has_new_software = ["/spec/release", "/spec/config", "/spec/tuningConfig"].map(differs);
    let has_new_software = has_new_software.contains(&true);
    let has_new_platform = untagged_platform(old) != untagged_platform(new);
    Some(match new.kind {
        Kind::MachineDeployment if has_new_machines && is("/spec/paused", true.into()) => {
            format!("{replaced} once `spec.paused` is lifted")
        }
        Kind::MachineDeployment if has_new_machines && is_on_delete => {
            "a Machine gets the new template when it is deleted".to_owned()
        }
        Kind::MachineDeployment if has_new_machines => replaced,
        Kind::KubeadmControlPlane if has_new_machines => format!("{replaced}, one at a time"),
        Kind::KubeadmControlPlane if differs("/spec/kubeadmConfigSpec") => {
            format!("{machines} may be replaced, one at a time")
        }
        Kind::NodePool if is("/spec/management/upgradeType", "InPlace".into()) => {
            let in_place = has_new_software.then(|| format!("{machines} will be updated in place"));
            let effects = in_place.into_iter().chain(has_new_platform.then_some(unchanged));
            effects.reduce(|one, other| format!("{one}; of its platform, {other}"))?
        }
        Kind::NodePool if has_new_platform || has_new_software => replaced,
        // HyperShift writes what a pool inherits into a template, which it names by its content.
        Kind::NodePool if !differs("/spec") && inherits_change(old, new) => {
            format!("its HostedCluster changes, so {machines} may be replaced")
        }
        Kind::NodePool => return None,
        _ if has_new_machines => unchanged,
        _ if inherits_change(old, new) => format!("what it links to changes: {unchanged}"),
        _ => return None,
    })
}

/// What makes Cluster API replace a Machine, in a form that its versions share.
fn machines_spec(object: &Object) -> Option<[&str; 7]> {
    let machines = object.cluster_api()?.own.machines()?;
    let bootstrap = |pointer: &str| {
        let bootstrap = object.raw.pointer("/spec/template/spec/bootstrap");
        bootstrap.and_then(|it| it.pointer(pointer)?.as_str()).unwrap_or_default()
    };
    Some([
        &machines.infrastructure.kind,
        &machines.infrastructure.name,
        &machines.version,
        &machines.failure_domain,
        bootstrap("/configRef/kind"),
        bootstrap("/configRef/name"),
        bootstrap("/dataSecretName"),
    ])
}

/// HyperShift changes the tags of running instances.
fn untagged_platform(pool: &Object) -> Option<Value> {
    let mut platform = pool.raw.pointer("/spec/platform")?.clone();
    if let Some(aws) = platform.get_mut("aws").and_then(Value::as_object_mut) {
        aws.remove("resourceTags");
    }
    Some(platform)
}
