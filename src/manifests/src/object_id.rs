//! The name of an object of any kind, as a report gives it. Pure.

use machineguard_model::names::API_GROUP;
use machineguard_model::{Family, Kind, Object, ObjectName, SecretRef, autoscaling};
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::kinds::{TypeMeta, makes_a_secret};

/// Of any kind. A part that is not written is empty.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize)]
pub struct ObjectId {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    /// If it is one of Cluster API's or HyperShift's kinds.
    #[serde(rename = "family", serialize_with = "family", skip_serializing_if = "is_unambiguous")]
    pub linked_kind: Option<Kind>,
}

fn is_unambiguous(kind: &Option<Kind>) -> bool {
    !matches!(kind, Some(Kind::CapiMachine | Kind::CapiMachineSet))
}

fn family<S: Serializer>(kind: &Option<Kind>, serializer: S) -> Result<S::Ok, S::Error> {
    kind.map(Kind::family).serialize(serializer)
}

impl ObjectId {
    pub fn written_in(value: &Value, stated: &TypeMeta) -> Self {
        let kind = stated.kind.as_str();
        let text = |pointer| value.pointer(pointer).and_then(Value::as_str);
        // An ExternalSecret can name its Secret, and a SyncSet's patch has no metadata.
        let target = text("/spec/target/name").filter(|_| makes_a_secret(kind));
        let name = target.or(text("/metadata/name")).or(text("/name"));
        Self {
            kind: kind.to_owned(),
            namespace: text("/metadata/namespace").unwrap_or_default().to_owned(),
            name: name.unwrap_or_default().to_owned(),
            linked_kind: stated.linked_kind(),
        }
    }

    pub fn of(object: &Object) -> Self {
        ObjectName::of(object).into()
    }

    /// `namespace` is for an object that names none.
    pub fn linked_name(&self, namespace: &str) -> Option<ObjectName> {
        let namespace = if self.namespace.is_empty() { namespace } else { &self.namespace };
        Some(ObjectName::new(self.linked_kind?, namespace, &self.name))
    }

    pub fn known_kind(&self) -> Option<Kind> {
        self.linked_kind.or_else(|| Kind::of(API_GROUP, &self.kind))
    }

    /// For people: the Machine API has kinds of the same names.
    pub fn shown_kind(&self) -> String {
        let family = if is_unambiguous(&self.linked_kind) { "" } else { "Cluster API " };
        format!("{family}{}", self.kind)
    }

    /// `namespace` is for a Secret that names none.
    pub fn secret_ref(self, namespace: &str) -> SecretRef {
        let namespace = Some(self.namespace)
            .filter(|own| !own.is_empty())
            .unwrap_or_else(|| namespace.to_owned());
        SecretRef { namespace, name: self.name }
    }

    pub fn is_autoscaler(&self) -> bool {
        autoscaling::KINDS.contains(&self.kind.as_str())
    }

    pub fn shown(&self) -> &str {
        if self.name.is_empty() { "(unnamed)" } else { &self.name }
    }
}

impl From<ObjectName> for ObjectId {
    fn from(ObjectName { kind, namespace, name }: ObjectName) -> Self {
        let linked_kind = (kind.family() != Family::MachineApi).then_some(kind);
        Self { kind: kind.as_str().to_owned(), namespace, name, linked_kind }
    }
}
