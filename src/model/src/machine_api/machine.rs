//! What a Machine's labels, annotations and status say about its role and its instance.

use serde_json::Value;

use super::view::provider_value;
use crate::{Kind, Object, names};

impl Object {
    /// The raw providerSpec; null when there is none.
    pub fn provider_value(&self) -> &Value {
        provider_value(self.kind, &self.raw)
    }

    pub fn cluster_label(&self) -> Option<&str> {
        self.machine_metadata().labels.get(names::CLUSTER_LABEL).map(String::as_str)
    }

    /// The values of the role and type labels.
    fn roles(&self) -> impl Iterator<Item = &str> {
        let labels = &self.machine_metadata().labels;
        let roles = [names::ROLE_LABEL, names::TYPE_LABEL].into_iter();
        roles.filter_map(|key| labels.get(key)).map(String::as_str).filter(|role| !role.is_empty())
    }

    pub(crate) fn has_master_role(&self) -> bool {
        self.kind == Kind::ControlPlaneMachineSet
            || self.roles().any(|role| role == "master")
            || matches!(self.owner(), Some((Kind::ControlPlaneMachineSet, _)))
    }

    /// On any sign of it, where doubt must count as the control plane.
    pub fn looks_like_control_plane(&self) -> bool {
        let node_labels =
            [&self.machine_metadata().labels, &self.machine_api().machine.metadata.labels];
        self.is_control_plane()
            || self.roles().any(|role| role == "control-plane")
            || node_labels.iter().any(|labels| {
                names::CONTROL_PLANE_NODE_LABELS.iter().any(|key| labels.contains_key(*key))
            })
    }

    /// On positive evidence only, so a Machine can be neither this nor of the control plane.
    pub fn is_known_worker(&self) -> bool {
        let of_a_set = self.kind == Kind::MachineSet || self.is_in_machine_set();
        !self.looks_like_control_plane() && (of_a_set || self.roles().next().is_some())
    }

    pub fn allows_live_edits(&self) -> bool {
        self.metadata
            .annotations
            .get(names::ALLOW_LIVE_EDIT_ANNOTATION)
            .is_some_and(|value| value == "true")
    }

    /// Whether Cluster API has, or is taking, the object, so that its providerSpec launches nothing.
    pub(crate) fn is_handed_over(&self) -> bool {
        matches!(self.machine_api().status.authoritative_api.as_str(), "ClusterAPI" | "Migrating")
    }

    /// The same, or about to be: a new mirror of a Cluster API object has no status yet.
    pub fn belongs_to_cluster_api(&self) -> bool {
        let wanted = self.raw.pointer("/spec/authoritativeAPI");
        self.is_handed_over() || wanted.is_some_and(|api| api == "ClusterAPI")
    }

    /// The cloud's id for this Machine's instance, wherever it is recorded.
    pub fn instance_id(&self) -> Option<&str> {
        match self.cluster_api() {
            Some(_) => self.recorded_instance().map(|(_, id)| id),
            None => self.bound_instance_id().or(self.annotated_server_id()),
        }
    }

    pub fn annotated_server_id(&self) -> Option<&str> {
        let annotated = self.metadata.annotations.get(names::SERVER_ID_ANNOTATION);
        annotated.map(String::as_str).filter(|id| self.kind == Kind::Machine && !id.is_empty())
    }

    /// The Machine as the older OpenStack provider recorded it at launch.
    pub fn providers_copy(&self) -> Option<Value> {
        serde_json::from_str(self.metadata.annotations.get(names::INSTANCE_STATUS_ANNOTATION)?).ok()
    }

    /// The id that a machine controller goes by. None reads the server-id annotation, so a Machine
    /// made from another's manifest may well still carry that one's.
    pub fn bound_instance_id(&self) -> Option<&str> {
        let from_provider_id = self.machine_api().machine.provider_id.rsplit('/').next();
        [Some(self.machine_api().status.provider_status.instance_id.as_str()), from_provider_id]
            .into_iter()
            .flatten()
            .find(|id| self.kind == Kind::Machine && !id.is_empty())
    }

    pub fn has_instance(&self) -> bool {
        self.instance_id().is_some() || self.was_provisioned()
    }

    /// As a machine controller tells, which gives no weight to the server-id annotation.
    pub fn was_provisioned(&self) -> bool {
        self.bound_instance_id().is_some()
            || !self.machine_api().status.addresses.is_empty()
            || self.machine_api().status.node_ref.is_some()
    }

    pub fn spent_launch_tokens(&self) -> u8 {
        let count = self.metadata.annotations.get(names::SPENT_TOKENS_ANNOTATION);
        count.and_then(|count| count.parse().ok()).unwrap_or_default()
    }

    pub fn skips_drain(&self) -> bool {
        self.metadata.annotations.contains_key(names::SKIP_DRAIN_ANNOTATION)
    }

    pub fn is_drained(&self) -> bool {
        let mut conditions = self.machine_api().status.conditions.iter();
        conditions.any(|found| found.kind == names::DRAINED_CONDITION && found.status == "True")
    }

    /// The Node that has yet to be drained before this Machine's instance may go.
    pub fn node_to_drain(&self) -> Option<&str> {
        let due = !self.skips_drain() && !self.is_drained();
        self.machine_api().status.node_ref.as_ref().filter(|_| due).map(|node| node.name.as_str())
    }
}
