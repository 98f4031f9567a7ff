//! What a Machine or MachineSet is given. Nothing that is set is ever changed or removed, and
//! nothing is added where another controller compares the field or owns the object.

mod patcher;
mod policy;

use std::sync::Arc;

use json_patch::Patch;
use machineguard_model::facts::Unknown;
use machineguard_model::{
    Behaviour, ClusterInfo, Kind, MachineRecord, Object, ProviderSpec, machine_api, names,
};
use patcher::Patcher;
pub use policy::tags_left_out;
use serde_json::{Map, Value, json};

const CONTROL_PLANE_OPERATOR: &str = "control-plane-machine-set-operator";
const CLUSTER_API_NAMESPACE: &str = "openshift-cluster-api";

/// The defaults for an object that `user` is creating. `from_policies` are parts of a providerSpec
/// for workers, which take precedence over each later one and over the built-in defaults.
pub fn for_new<'a>(
    object: &Object,
    user: &str,
    cluster: &ClusterInfo,
    machines: impl FnOnce() -> Result<Vec<Arc<MachineRecord>>, Unknown>,
    from_policies: impl Iterator<Item = &'a Map<String, Value>>,
) -> Patch {
    let mut patcher = Patcher::new(object);
    let (namespace, account) = service_account(user).unwrap_or_default();
    // The sync controller overwrites a mirror that differs from its original.
    let is_mirror = object.belongs_to_cluster_api() || namespace == CLUSTER_API_NAMESPACE;
    // The operator compares a ControlPlaneMachineSet's template with its Machines.
    if object.kind == Kind::ControlPlaneMachineSet || is_mirror || !object.decode_issues.is_empty()
    {
        return patcher.finish();
    }
    metadata(object, cluster, &mut patcher);
    if provider_compares_spec(object, cluster) {
        return patcher.finish();
    }
    if object.kind == Kind::Machine {
        patcher.in_machine(&["spec", "metadata", "labels"], json!({}));
        patcher.in_machine(&["spec", "metadata", "annotations"], json!({}));
    }
    // That operator compares each master with a dry-run Machine, which has its set's own labels.
    // One default more than stock has would make it replace masters without end.
    let is_worker = object.is_known_worker() && account != CONTROL_PLANE_OPERATOR;
    if is_worker && !object.launches.is_empty() {
        policy::add(from_policies, &mut patcher);
    }
    match object.launches.first().map(|launch| &launch.spec) {
        Some(ProviderSpec::Aws(spec)) if account == CONTROL_PLANE_OPERATOR => {
            if let Ok(mut masters) = machines() {
                let namespace = &object.metadata.namespace;
                masters.retain(|it| {
                    it.is_control_plane && !it.is_deleting && it.namespace == *namespace
                });
                stock_aws(spec, false, cluster, &masters, &mut patcher);
            }
        }
        Some(ProviderSpec::Aws(spec)) => stock_aws(spec, is_worker, cluster, &[], &mut patcher),
        Some(ProviderSpec::OpenStack(spec)) if is_worker => {
            openstack_worker(spec, object, &mut patcher)
        }
        _ => {}
    }
    patcher.finish()
}

/// Its namespace and name.
fn service_account(user: &str) -> Option<(&str, &str)> {
    user.strip_prefix("system:serviceaccount:")?.split_once(':')
}

/// Whether this is a restored Machine whose server any addition under `spec` could destroy.
fn provider_compares_spec(object: &Object, cluster: &ClusterInfo) -> bool {
    object.machine_metadata().annotations.contains_key(names::INSTANCE_STATUS_ANNOTATION)
        && cluster.may_have(Behaviour::OpenStackDestroysServerOnEdit)
}

/// Gives our annotation back to a Machine that an update would leave with none.
pub fn for_update(object: &Object, old: &Object) -> Patch {
    let mut patcher = Patcher::new(object);
    // The request's own status is not what will be stored.
    let is_mirror = object.belongs_to_cluster_api() || old.is_paused();
    if object.kind == Kind::Machine && object.metadata.annotations.is_empty() && !is_mirror {
        patcher.in_machine(&["metadata", "annotations", names::GUARDED_KEY], json!("true"));
    }
    patcher.finish()
}

/// An updated worker with those of the policies' tags that it had, if it drops any. `kubectl apply`
/// replaces a list whole, so a second apply of one file drops the tags that the first was given.
pub fn with_dropped_tags<'a>(
    object: &Object,
    old: &Object,
    cluster: &ClusterInfo,
    from_policies: impl Iterator<Item = &'a Map<String, Value>>,
) -> Option<Object> {
    let had = policy::tags_in(old.provider_value().as_object()?);
    let given = from_policies.flat_map(policy::tags_in).filter(|tag| had.contains(tag));
    let defaults = Map::from_iter([(policy::TAGS.to_owned(), given.cloned().collect())]);
    let mut patcher = Patcher::new(object);
    policy::add([&defaults].into_iter(), &mut patcher);
    let patch = Some(patcher.finish()).filter(|it| !it.is_empty() && object.is_known_worker())?;
    Some(Object::new(
        object.kind,
        applied(object, &patch).ok()?,
        &object.metadata.namespace,
        cluster,
    ))
}

/// The object as it would be stored.
pub fn applied(object: &Object, patch: &Patch) -> Result<Value, json_patch::PatchError> {
    let mut raw = object.raw.clone();
    json_patch::patch(&mut raw, patch).map(|()| raw)
}

fn metadata(object: &Object, cluster: &ClusterInfo, patcher: &mut Patcher<'_>) {
    let metadata = object.machine_metadata();
    if !metadata.annotations.contains_key(names::GUARDED_KEY) {
        patcher.in_machine(&["metadata", "annotations", names::GUARDED_KEY], json!("true"));
    }
    let needs_cluster = object.kind == Kind::Machine && object.cluster_label().is_none();
    if let Some(id) = cluster.infra_id.as_ref().filter(|_| needs_cluster) {
        patcher.in_machine(&["metadata", "labels", names::CLUSTER_LABEL], json!(id));
    } else if metadata.labels.is_empty() {
        patcher.in_machine(&["metadata", "labels", names::GUARDED_KEY], json!("true"));
    }
}

/// The stock defaults that each of `masters` has too.
///
/// A master can lack one, or have another: stock fails open, and its instance type depends on the
/// release and the processor. Stock fills in whatever is left out here.
fn stock_aws(
    spec: &machine_api::aws::Spec,
    is_worker: bool,
    cluster: &ClusterInfo,
    masters: &[Arc<MachineRecord>],
    patcher: &mut Patcher<'_>,
) {
    let values = [
        Some(machine_api::aws::DEFAULT_INSTANCE_TYPE),
        cluster.region.as_deref(),
        (is_worker || spec.gets_default_user_data(cluster)).then_some(names::WORKER_USER_DATA),
        // An empty name is a choice: the controller's own credentials.
        spec.credentials_secret.is_none().then_some(machine_api::aws::DEFAULT_CREDENTIALS),
    ];
    for (index, (keys, value)) in
        machine_api::aws::DEFAULTED_FIELDS.into_iter().zip(values).enumerate()
    {
        let mut theirs = masters.iter().map(|master| master.defaulted_values.get(index));
        if value.is_some() && theirs.all(|theirs| theirs.map(String::as_str) == value) {
            patcher.in_provider_spec(keys, json!(value));
        }
    }
}

fn openstack_worker(
    spec: &machine_api::openstack::Spec,
    object: &Object,
    patcher: &mut Patcher<'_>,
) {
    patcher.in_provider_spec(&["cloudName"], json!(machine_api::openstack::DEFAULT_CLOUD_NAME));
    patcher.in_provider_spec(
        &["cloudsSecret", "name"],
        json!(machine_api::openstack::DEFAULT_CREDENTIALS),
    );
    if spec.clouds_secret.as_ref().is_none_or(|secret| secret.name.is_empty()) {
        // Scaling from zero needs the namespace spelt out.
        patcher.in_provider_spec(&["cloudsSecret", "namespace"], json!(object.metadata.namespace));
    }
    patcher.in_provider_spec(&["userDataSecret", "name"], json!(names::WORKER_USER_DATA));
    if patcher.provider_value(&["serverMetadata"]).is_some_and(Value::is_null) {
        patcher.in_provider_spec(&["serverMetadata"], json!({}));
    }
}
