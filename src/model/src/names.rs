//! Labels, annotations and other names that the Machine API and machineguard agree on.

pub const API_GROUP: &str = "machine.openshift.io";
pub const DEFAULT_NAMESPACE: &str = "openshift-machine-api";
/// Its one pod runs the machine, machineset and nodelink controllers.
pub const CONTROLLERS_DEPLOYMENT: &str = "machine-api-controllers";

pub const CLUSTER_LABEL: &str = "machine.openshift.io/cluster-api-cluster";
pub const ROLE_LABEL: &str = "machine.openshift.io/cluster-api-machine-role";
pub const TYPE_LABEL: &str = "machine.openshift.io/cluster-api-machine-type";
pub const REGION_LABEL: &str = "machine.openshift.io/region";
pub const ZONE_LABEL: &str = "machine.openshift.io/zone";
pub const SIZE_LABEL: &str = "machine.openshift.io/instance-type";
pub const CONTROL_PLANE_NODE_LABELS: [&str; 2] =
    ["node-role.kubernetes.io/master", "node-role.kubernetes.io/control-plane"];
pub const MACHINE_FINALIZER: &str = "machine.machine.openshift.io";
pub const DRAINED_CONDITION: &str = "Drained";
pub const SKIP_DRAIN_ANNOTATION: &str = "machine.openshift.io/exclude-node-draining";
pub const STATE_ANNOTATION: &str = "machine.openshift.io/instance-state";
pub const SERVER_ID_ANNOTATION: &str = "openstack-resourceId";
/// Where the first OpenStack provider keeps a copy of the Machine as it launched it.
pub const INSTANCE_STATUS_ANNOTATION: &str = "instance-status";

pub const WORKER_USER_DATA: &str = "worker-user-data";

/// Keeps a map from being empty. The API server drops an empty map, and the stock controllers
/// panic when they write to the nil map that results.
pub const GUARDED_KEY: &str = "machineguard.io/guarded";
/// Set to `true` on a Machine to admit an edit that the live-edit rules would deny.
pub const ALLOW_LIVE_EDIT_ANNOTATION: &str = "machineguard.io/allow-live-edit";
/// How many client tokens the actuator has given up for this Machine.
pub const SPENT_TOKENS_ANNOTATION: &str = "machineguard.io/spent-launch-tokens";
/// The reason of the `InstanceExists` condition when the actuator cannot honour a field.
pub const UNSUPPORTED_REASON: &str = "Unsupported";
