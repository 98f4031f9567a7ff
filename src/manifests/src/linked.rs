//! What reading the kinds of Cluster API and HyperShift takes beside the Machine API's. Pure.

use machineguard_model::documents::Document;
use machineguard_model::text::{is_misspelling, quoted};
use machineguard_model::{Family, Kind};
use serde_json::Value;

use super::ObjectId;
use super::kinds::{Class, TypeMeta};

pub const CLUSTER_API_GROUP: &str = "cluster.x-k8s.io";
/// Every provider adds kinds to this group, with names that differ little.
const OPEN_GROUP: &str = "infrastructure.cluster.x-k8s.io";
/// Cluster API's first group, which Kubermatic's machine controller still has.
const FORMER_GROUP: &str = "cluster.k8s.io";

/// CAPA fills in this template itself.
const LOOKUP_FORMAT: &str = "imageLookupFormat";

fn kinds() -> impl Iterator<Item = Kind> + Clone {
    let families = [Family::ClusterApi, Family::HyperShift];
    families.into_iter().flat_map(|it| it.kinds()).filter(|kind| *kind != Kind::Namespace)
}

impl TypeMeta {
    /// In whichever version.
    pub fn linked_kind(&self) -> Option<Kind> {
        kinds().find(|kind| kind.as_str() == self.kind && kind.group() == self.group())
    }

    pub fn is_cluster_class(&self) -> bool {
        self.kind == "ClusterClass" && self.group() == CLUSTER_API_GROUP
    }

    /// `None` if it is none of these kinds, and no slip for one.
    pub(super) fn classify_linked(&self) -> Option<Class> {
        if let Some(kind) = self.linked_kind() {
            let version = self.api_version.split_once('/').map_or("", |(_, version)| version);
            return Some(match kind.versions().contains(&version) {
                true if kind.is_reviewed() => Class::Checked(kind),
                true => Class::Linked(kind),
                false => Class::UnknownVersion(kind),
            });
        }
        let group = self.group();
        let is_known_group = kinds().any(|kind| kind.group() == group);
        let is_meant = |kind: &Kind| {
            (is_known_group && kind.group().ends_with(CLUSTER_API_GROUP))
                && group.ends_with(CLUSTER_API_GROUP)
                || (group != FORMER_GROUP && is_misspelling(group, kind.group()))
        };
        if let Some(kind) = kinds().filter(|kind| kind.as_str() == self.kind).find(is_meant) {
            let message = format!("a {} needs `apiVersion: {}`", self.kind, kind.api_version());
            return Some(Class::Invalid { field: "apiVersion", message });
        }
        let meant =
            kinds().find(|it| it.group() == group && is_misspelling(&self.kind, it.as_str()))?;
        let (written, meant) = (quoted(&self.kind), meant.as_str());
        let is_same_provider = |prefix: &&str| meant.starts_with(*prefix);
        let provider = ["AWS", "OpenStack"].into_iter().find(is_same_provider).unwrap_or_default();
        let is_certain =
            group != OPEN_GROUP || self.kind.to_lowercase().starts_with(&provider.to_lowercase());
        is_certain.then(|| Class::Invalid {
            field: "kind",
            message: format!("{group} has no kind {written}; did you mean {meant}?"),
        })
    }
}

/// Whether a `${VARIABLE}` or a `{{ }}` is left where a launch is read from. Bootstrap scripts and
/// cloud-init have such text of their own.
pub fn has_placeholder(kind: Kind, document: &Document) -> bool {
    let fields: &[&str] = match kind {
        Kind::CapiMachineSet | Kind::MachineDeployment => {
            &["spec.clusterName", "spec.replicas", "spec.template.spec"]
        }
        Kind::KubeadmControlPlane => &["spec.replicas", "spec.version", "spec.machineTemplate"],
        Kind::Cluster => &["spec.infrastructureRef", "spec.controlPlaneRef", "spec.paused"],
        Kind::HostedCluster => &["spec.infraID", "spec.platform"],
        _ => &[],
    };
    let root = if kind.is_template() { "spec.template.spec" } else { "spec" };
    let spec = fields.is_empty().then(|| document.get(root)).flatten().unwrap_or_default();
    let is_left = |(key, value): (&String, &Value)| match key.as_str() {
        LOOKUP_FORMAT => value.as_str().is_some_and(|format| format.contains("${")),
        _ => document.placeholder(&format!("{root}.{key}")).is_some(),
    };
    let mut named = ["metadata.name", "metadata.namespace"].iter().chain(fields);
    named.any(|field| document.placeholder(field).is_some())
        || spec.as_object().is_some_and(|spec| spec.iter().any(is_left))
}

/// The machine templates that a ClusterClass names. Its versions keep them in different places.
pub fn templates_of_class(class: &Value) -> Vec<ObjectId> {
    let namespace = class.pointer("/metadata/namespace").and_then(Value::as_str);
    let (mut pending, mut found) = (Vec::from_iter(class.get("spec")), Vec::new());
    while let Some(value) = pending.pop() {
        pending.extend(value.as_array().into_iter().flatten());
        pending.extend(value.as_object().into_iter().flat_map(|map| map.values()));
        let stated = TypeMeta::of(value);
        if value.get("name").is_some() && stated.linked_kind().is_some_and(Kind::is_template) {
            let own = value.get("namespace").and_then(Value::as_str);
            let namespace = own.or(namespace).unwrap_or_default().to_owned();
            found.push(ObjectId { namespace, ..ObjectId::written_in(value, &stated) });
        }
    }
    found
}

/// Whether it lacks the field that a launch starts from, as a patch does.
pub fn is_partial(kind: Kind, document: &Document) -> bool {
    let required: &[&str] = match kind {
        Kind::CapiMachine => &["spec.clusterName", "spec.infrastructureRef.kind"],
        Kind::CapiMachineSet | Kind::MachineDeployment => {
            &["spec.clusterName", "spec.template.spec.infrastructureRef.kind"]
        }
        Kind::KubeadmControlPlane => &["spec.version", "spec.machineTemplate"],
        Kind::AwsMachine => &["spec.instanceType"],
        Kind::AwsMachineTemplate => &["spec.template.spec.instanceType"],
        Kind::NodePool => &["spec.clusterName", "spec.platform.type"],
        Kind::AwsCluster => &["spec.region"],
        Kind::OpenStackCluster => &["spec.identityRef"],
        Kind::HostedCluster => &["spec.platform.type"],
        _ => &["spec"],
    };
    let lacks = |field: &str| document.get(field).is_none();
    let lacks_all = |keys: &[&str]| keys.iter().all(|key| lacks(&kind.provider_field(key)));
    if matches!(kind, Kind::OpenStackMachine | Kind::OpenStackMachineTemplate) {
        return lacks_all(&["flavor", "flavorID"])
            || lacks_all(&["image.id", "image.filter", "image.imageRef"]);
    }
    required.iter().any(|field| lacks(field))
}
