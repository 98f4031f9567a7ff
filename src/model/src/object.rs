//! An object under review: what every kind has, and its API's view of the rest.

use std::sync::LazyLock;

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::Value;

use crate::cluster_api::Idle;
use crate::decode::DecodeIssue;
use crate::metadata::{Metadata, Reference};
use crate::{
    ClusterInfo, Family, Kind, Launch, Plan, Platform, ProviderSpec, cluster_api, machine_api,
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectName {
    pub kind: Kind,
    pub namespace: String,
    pub name: String,
}

impl Serialize for ObjectName {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_map(None)?;
        fields.serialize_entry("kind", &self.kind)?;
        fields.serialize_entry("namespace", &self.namespace)?;
        fields.serialize_entry("name", &self.name)?;
        // The Machine API has kinds of the same names.
        if matches!(self.kind, Kind::CapiMachine | Kind::CapiMachineSet) {
            fields.serialize_entry("family", &self.kind.family())?;
        }
        fields.end()
    }
}

impl ObjectName {
    /// A kind without namespaces gets the empty one.
    pub fn new(kind: Kind, namespace: &str, name: &str) -> Self {
        let namespace = if kind.is_namespaced() { namespace } else { "" };
        Self { kind, namespace: namespace.to_owned(), name: name.to_owned() }
    }

    pub fn of(object: &Object) -> Self {
        Self::new(object.kind, &object.metadata.namespace, object.name())
    }

    pub fn shown(&self) -> &str {
        if self.name.is_empty() { "(unnamed)" } else { &self.name }
    }
}

/// The JSON as given, and what it means. A malformed part reads as unset and leaves an issue.
#[derive(Clone, Debug)]
pub struct Object {
    pub kind: Kind,
    pub raw: Value,
    pub metadata: Metadata,
    pub replicas: Option<i32>,
    pub decode_issues: Vec<DecodeIssue>,
    /// One spec, or one for each failure domain or user. Empty for other clouds.
    pub launches: Vec<Launch>,
    pub view: View,
}

#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "a box would cost each review an allocation")]
pub enum View {
    MachineApi(machine_api::View),
    /// Also of a NodePool, which HyperShift turns into Cluster API's objects.
    ClusterApi(cluster_api::View),
}

impl Object {
    /// `namespace` is for an object that names none, as manifests may. Outside the Machine API,
    /// it has no launches until it is [linked](Self::linked).
    pub fn new(kind: Kind, raw: Value, namespace: &str, cluster: &ClusterInfo) -> Self {
        if kind.family() == Family::MachineApi {
            return machine_api::View::read(kind, raw, namespace, cluster);
        }
        let (metadata, replicas, view) = cluster_api::View::read(kind, &raw, namespace);
        let (decode_issues, launches, view) = (Vec::new(), Vec::new(), View::ClusterApi(view));
        Self { kind, raw, metadata, replicas, decode_issues, launches, view }
    }

    /// For another family's object, a view in which nothing is set.
    pub fn machine_api(&self) -> &machine_api::View {
        static UNSET: LazyLock<machine_api::View> = LazyLock::new(Default::default);
        match &self.view {
            View::MachineApi(view) => view,
            View::ClusterApi(_) => &UNSET,
        }
    }

    pub fn cluster_api(&self) -> Option<&cluster_api::View> {
        match &self.view {
            View::MachineApi(_) => None,
            View::ClusterApi(view) => Some(view),
        }
    }

    /// `None` for a cloud that machineguard has no rules for.
    pub fn platform(&self) -> Option<Platform> {
        match &self.view {
            View::MachineApi(view) => view.dispatch.platform(),
            View::ClusterApi(view) => view.platform,
        }
    }

    /// One for each of its launches.
    pub fn plans(&self, cluster: &ClusterInfo) -> Vec<Plan> {
        let plan = |launch: &Launch| match &launch.spec {
            ProviderSpec::Aws(spec) => Plan::Aws(Box::new(spec.plan(self, cluster))),
            ProviderSpec::OpenStack(spec) => Plan::OpenStack(Box::new(spec.plan(self, cluster))),
            ProviderSpec::Capa(spec) => Plan::Aws(Box::new(spec.plan())),
            ProviderSpec::Capo(spec) => Plan::OpenStack(Box::new(spec.plan())),
        };
        self.launches.iter().map(plan).collect()
    }

    /// Of the Machine or, for a set, of its template.
    pub fn machine_metadata(&self) -> &Metadata {
        let of_template = match &self.view {
            View::MachineApi(view) => &view.template_metadata,
            View::ClusterApi(view) => &view.template_metadata,
        };
        of_template.as_ref().unwrap_or(&self.metadata)
    }

    pub fn is_control_plane(&self) -> bool {
        self.cluster_api().map_or_else(|| self.has_master_role(), |view| view.is_control_plane)
    }

    /// Why it launches nothing, if so.
    pub fn idle(&self) -> Option<Idle> {
        let Some(view) = self.cluster_api() else {
            return self.is_handed_over().then_some(Idle::Paused);
        };
        view.idle.or(view.own.is_superseded(self.replicas).then_some(Idle::Superseded))
    }

    /// How many of its launches may never be made. A fault is certain only if more have it.
    pub fn spare_launches(&self) -> usize {
        match self.kind {
            Kind::KubeadmControlPlane => cluster_api::spare(self.launches.len(), self.replicas),
            _ => self.cluster_api().map_or(0, |view| view.spare_launches),
        }
    }

    pub fn is_paused(&self) -> bool {
        self.idle() == Some(Idle::Paused)
    }

    pub fn broken_links(&self) -> &[cluster_api::BrokenLink] {
        self.cluster_api().map_or(&[], |view| &view.broken_links)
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

    pub fn is_deleting(&self) -> bool {
        !self.metadata.deletion_timestamp.is_empty()
    }

    /// How many Machines the object stands for.
    pub fn wanted_machines(&self) -> i64 {
        let default = match self.kind {
            Kind::ControlPlaneMachineSet => 3,
            Kind::AwsMachineTemplate | Kind::OpenStackMachineTemplate => 0,
            _ => 1,
        };
        self.replicas.map_or(default, i64::from)
    }

    /// Where a set says how many Machines it wants.
    pub fn replicas_field(&self) -> Option<&'static str> {
        match self.cluster_api().map(|view| &view.own.body) {
            Some(cluster_api::Body::NodePool(pool)) if pool.auto_scaling.is_some() => {
                Some("spec.autoScaling.min")
            }
            _ => self.kind.is_set().then_some("spec.replicas"),
        }
    }

    /// The owner that is marked as the controller, of any kind.
    pub fn controller(&self) -> Option<&Reference> {
        self.metadata.owner_references.iter().find(|owner| owner.controller)
    }

    pub fn is_in_machine_set(&self) -> bool {
        matches!(self.owner(), Some((Kind::MachineSet | Kind::CapiMachineSet, _)))
    }

    /// The object of its own family that controls it, such as the set of a Machine.
    pub fn owner(&self) -> Option<(Kind, &str)> {
        let mut owners = self.metadata.owner_references.iter();
        let is_kin = |kind: &Kind| kind.family() == self.kind.family();
        owners.find_map(|owner| Some((owner.known_kind().filter(is_kin)?, owner.name.as_str())))
    }
}
