//! A read-only view of a Machine, MachineSet or ControlPlaneMachineSet.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::decode::{DecodeIssue, Dialect, decode};
use crate::provider::{self, Dispatch, FailureDomains, Launch};
use crate::{ClusterInfo, Selector, names};

pub type Labels = BTreeMap<String, String>;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    serde::Serialize,
    Deserialize,
    schemars::JsonSchema,
)]
pub enum Kind {
    Machine,
    MachineSet,
    ControlPlaneMachineSet,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Machine, Self::MachineSet, Self::ControlPlaneMachineSet];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Machine => "Machine",
            Self::MachineSet => "MachineSet",
            Self::ControlPlaneMachineSet => "ControlPlaneMachineSet",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.as_str() == name)
    }

    pub fn plural(self) -> &'static str {
        match self {
            Self::Machine => "machines",
            Self::MachineSet => "machinesets",
            Self::ControlPlaneMachineSet => "controlplanemachinesets",
        }
    }

    pub fn version(self) -> &'static str {
        match self {
            Self::Machine | Self::MachineSet => "v1beta1",
            Self::ControlPlaneMachineSet => "v1",
        }
    }

    /// The keys that lead to the Machine's `metadata` and `spec`: the object's own or its template's.
    pub fn machine_keys(self) -> &'static [&'static str] {
        match self {
            Self::Machine => &[],
            Self::MachineSet => &["spec", "template"],
            Self::ControlPlaneMachineSet => {
                &["spec", "template", "machines_v1beta1_machine_openshift_io"]
            }
        }
    }

    /// The real path of a field given relative to the Machine, such as `spec.providerID`.
    pub fn machine_field(self, field: &str) -> String {
        self.machine_keys().iter().flat_map(|key| [*key, "."]).chain([field]).collect()
    }

    /// The real path of a field given relative to the providerSpec.
    pub fn provider_field(self, field: &str) -> String {
        let separator = if field.is_empty() || field.starts_with('[') { "" } else { "." };
        self.machine_field(&format!("spec.providerSpec.value{separator}{field}"))
    }
}

#[derive(PartialEq, Eq, serde::Serialize)]
pub struct ObjectName {
    pub kind: Kind,
    pub namespace: String,
    pub name: String,
}

impl ObjectName {
    pub fn of(object: &Object) -> Self {
        let (namespace, name) = (object.metadata.namespace.clone(), object.name().to_owned());
        Self { kind: object.kind, namespace, name }
    }

    pub fn shown(&self) -> &str {
        if self.name.is_empty() { "(unnamed)" } else { &self.name }
    }
}

/// The JSON as given, and what it means. A malformed part reads as unset and leaves a remark.
#[derive(Clone, Debug)]
pub struct Object {
    pub kind: Kind,
    pub raw: Value,
    pub metadata: Metadata,
    /// Of the Machine or, for a set, of its template.
    pub machine: MachineSpec,
    template_metadata: Option<Metadata>,
    pub replicas: Option<i32>,
    pub selector: Selector,
    /// A ControlPlaneMachineSet that manages its Machines.
    pub active: bool,
    pub status: Status,
    pub decode_issues: Vec<DecodeIssue>,
    pub dispatch: Dispatch,
    /// What would be launched: one spec, or one per failure domain. Empty for other clouds.
    pub launches: Vec<Launch>,
    /// Paths are relative to the providerSpec.
    pub provider_issues: Vec<DecodeIssue>,
}

impl Object {
    /// `namespace` is for an object that names none, as manifests may.
    pub fn new(kind: Kind, raw: Value, namespace: &str, cluster: &ClusterInfo) -> Self {
        let (mut metadata, spec, status, mut decode_issues) = match kind {
            Kind::Machine => {
                let (machine, decode_issues) =
                    decode::<Envelope<MachineSpec>>(&raw, Dialect::Kubernetes);
                let template = Template { spec: machine.spec, ..Template::default() };
                (
                    machine.metadata,
                    SetSpec { template, ..SetSpec::default() },
                    machine.status,
                    decode_issues,
                )
            }
            Kind::MachineSet | Kind::ControlPlaneMachineSet => {
                let (set, decode_issues) = decode::<Envelope<SetSpec>>(&raw, Dialect::Kubernetes);
                (set.metadata, set.spec, set.status, decode_issues)
            }
        };
        // Status is the controllers' to write; a user cannot mend it.
        decode_issues.retain(|issue| !issue.path.starts_with("status"));
        if metadata.namespace.is_empty() {
            namespace.clone_into(&mut metadata.namespace);
        }
        let template = match kind {
            Kind::ControlPlaneMachineSet => {
                spec.template.control_plane.map(|inner| *inner).unwrap_or_default()
            }
            Kind::Machine | Kind::MachineSet => spec.template,
        };
        let value = provider_value(kind, &raw);
        let dispatch = Dispatch::of(value, cluster.platform);
        let failure_domains =
            (kind == Kind::ControlPlaneMachineSet).then_some(&template.failure_domains);
        let (launches, provider_issues) = match dispatch {
            Dispatch::Supported(platform) => {
                provider::read(platform, value, &metadata.namespace, failure_domains, cluster)
            }
            _ => Default::default(),
        };
        Self {
            kind,
            metadata,
            machine: template.spec,
            template_metadata: (kind != Kind::Machine).then_some(template.metadata),
            replicas: spec.replicas,
            selector: spec.selector,
            active: spec.state == "Active",
            status,
            decode_issues,
            dispatch,
            launches,
            provider_issues,
            raw,
        }
    }

    /// This set with another replica count.
    #[must_use]
    pub fn scaled_to(&self, replicas: i32) -> Self {
        let mut scaled = Self { replicas: Some(replicas), ..self.clone() };
        if let Some(spec) = scaled.raw.get_mut("spec").and_then(Value::as_object_mut) {
            spec.insert("replicas".to_owned(), replicas.into());
        }
        scaled
    }

    /// The name, or the prefix of one that the API server has yet to generate.
    pub fn name(&self) -> &str {
        if self.metadata.name.is_empty() {
            &self.metadata.generate_name
        } else {
            &self.metadata.name
        }
    }

    /// Of the Machine or, for a set, of its template.
    pub fn machine_metadata(&self) -> &Metadata {
        self.template_metadata.as_ref().unwrap_or(&self.metadata)
    }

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

    pub fn is_control_plane(&self) -> bool {
        self.kind == Kind::ControlPlaneMachineSet
            || self.roles().any(|role| role == "master")
            || matches!(self.owner(), Some((Kind::ControlPlaneMachineSet, _)))
    }

    /// On any sign of it, where doubt must count as the control plane.
    pub fn looks_like_control_plane(&self) -> bool {
        let node_labels = [&self.machine_metadata().labels, &self.machine.metadata.labels];
        self.is_control_plane()
            || self.roles().any(|role| role == "control-plane")
            || node_labels.iter().any(|labels| {
                names::CONTROL_PLANE_NODE_LABELS.iter().any(|key| labels.contains_key(*key))
            })
    }

    /// On positive evidence only, so a Machine can be neither this nor of the control plane.
    pub fn is_known_worker(&self) -> bool {
        let of_a_set =
            self.kind == Kind::MachineSet || matches!(self.owner(), Some((Kind::MachineSet, _)));
        !self.looks_like_control_plane() && (of_a_set || self.roles().next().is_some())
    }

    pub fn allows_live_edits(&self) -> bool {
        self.metadata
            .annotations
            .get(names::ALLOW_LIVE_EDIT_ANNOTATION)
            .is_some_and(|value| value == "true")
    }

    pub fn is_deleting(&self) -> bool {
        !self.metadata.deletion_timestamp.is_empty()
    }

    /// Whether Cluster API has, or is taking, the object, so that its providerSpec launches nothing.
    pub fn is_paused(&self) -> bool {
        matches!(self.status.authoritative_api.as_str(), "ClusterAPI" | "Migrating")
    }

    /// The same, or about to be: a new mirror of a Cluster API object has no status yet.
    pub fn belongs_to_cluster_api(&self) -> bool {
        let wanted = self.raw.pointer("/spec/authoritativeAPI");
        self.is_paused() || wanted.is_some_and(|api| api == "ClusterAPI")
    }

    /// How many Machines the object stands for.
    pub fn wanted_machines(&self) -> i64 {
        let default = if self.kind == Kind::ControlPlaneMachineSet { 3 } else { 1 };
        self.replicas.map_or(default, i64::from)
    }

    /// The cloud's id for this Machine's instance, wherever it is recorded.
    pub fn instance_id(&self) -> Option<&str> {
        self.bound_instance_id().or(self.annotated_server_id())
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
        let from_provider_id = self.machine.provider_id.rsplit('/').next();
        [Some(self.status.provider_status.instance_id.as_str()), from_provider_id]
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
            || !self.status.addresses.is_empty()
            || self.status.node_ref.is_some()
    }

    pub fn spent_launch_tokens(&self) -> u8 {
        let count = self.metadata.annotations.get(names::SPENT_TOKENS_ANNOTATION);
        count.and_then(|count| count.parse().ok()).unwrap_or_default()
    }

    pub fn skips_drain(&self) -> bool {
        self.metadata.annotations.contains_key(names::SKIP_DRAIN_ANNOTATION)
    }

    pub fn is_drained(&self) -> bool {
        let mut conditions = self.status.conditions.iter();
        conditions.any(|found| found.kind == names::DRAINED_CONDITION && found.status == "True")
    }

    /// The Node that has yet to be drained before this Machine's instance may go.
    pub fn node_to_drain(&self) -> Option<&str> {
        let due = !self.skips_drain() && !self.is_drained();
        self.status.node_ref.as_ref().filter(|_| due).map(|node| node.name.as_str())
    }

    /// The owner that is marked as the controller, of any kind.
    pub fn controller(&self) -> Option<&Reference> {
        self.metadata.owner_references.iter().find(|owner| owner.controller)
    }

    /// The set that controls this Machine.
    pub fn owner(&self) -> Option<(Kind, &str)> {
        let mut owners = self.metadata.owner_references.iter();
        owners.find_map(|owner| Some((Kind::named(&owner.kind)?, owner.name.as_str())))
    }
}

fn provider_value(kind: Kind, raw: &Value) -> &Value {
    let mut keys = kind.machine_keys().iter().chain(&["spec", "providerSpec", "value"]);
    keys.try_fold(raw, |value, key| value.get(key)).unwrap_or(&Value::Null)
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Envelope<S: Default> {
    metadata: Metadata,
    spec: S,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SetSpec {
    replicas: Option<i32>,
    selector: Selector,
    state: String,
    template: Template,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Template {
    metadata: Metadata,
    spec: MachineSpec,
    failure_domains: FailureDomains,
    #[serde(rename = "machines_v1beta1_machine_openshift_io")]
    control_plane: Option<Box<Template>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub generate_name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub creation_timestamp: String,
    pub deletion_timestamp: String,
    pub labels: Labels,
    pub annotations: Labels,
    pub finalizers: Vec<String>,
    pub owner_references: Vec<Reference>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Reference {
    pub kind: String,
    pub name: String,
    pub controller: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineSpec {
    /// Labels and annotations for the Node.
    pub metadata: Metadata,
    pub lifecycle_hooks: LifecycleHooks,
    #[serde(rename = "providerID")]
    pub provider_id: String,
    /// Read only so that a providerSpec which is not a map leaves a remark.
    #[serde(rename = "providerSpec")]
    _provider_spec: BTreeMap<String, IgnoredAny>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LifecycleHooks {
    pub pre_drain: Vec<Hook>,
    pub pre_terminate: Vec<Hook>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(default)]
pub struct Hook {
    pub name: String,
    pub owner: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub phase: String,
    pub node_ref: Option<Reference>,
    pub addresses: Vec<Address>,
    pub provider_status: ProviderStatus,
    pub conditions: Vec<Condition>,
    pub error_message: String,
    #[serde(rename = "authoritativeAPI")]
    pub authoritative_api: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, Deserialize)]
#[serde(default)]
pub struct Address {
    #[serde(rename = "type")]
    pub kind: String,
    pub address: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ProviderStatus {
    pub instance_id: String,
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub kind: String,
    pub status: String,
    pub reason: String,
    pub message: String,
    pub last_transition_time: String,
}
