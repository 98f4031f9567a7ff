//! What a document is, by its `apiVersion` and `kind`. Pure.

use machineguard_engine::policy::api;
use machineguard_model::names::API_GROUP;
use machineguard_model::text::{near_matches, quoted};
use machineguard_model::{Kind, autoscaling};
use serde_json::Value;

use super::linked::CLUSTER_API_GROUP;

/// What documents with no `kind` are counted as.
const KINDLESS: &str = "without a kind";

/// In a group that has no rules, such as Hive's or Karpenter's. Others are named after a provider.
const OTHER_MACHINE_KINDS: [&str; 5] =
    ["MachineDeployment", "NodePool", "KubeadmControlPlane", "EC2NodeClass", "ClusterPool"];

pub enum Class {
    List {
        field: &'static str,
        of: TypeMeta,
    },
    Checked(Kind),
    /// It is read for the links that lead through it.
    Linked(Kind),
    /// One of Cluster API's or HyperShift's kinds, in a version that is not read.
    UnknownVersion(Kind),
    Policy,
    /// It makes machines, but no rule reads it.
    OtherMachines,
    Other,
    Invalid {
        field: &'static str,
        message: String,
    },
}

/// Each is empty when missing.
#[derive(Default)]
pub struct TypeMeta {
    pub api_version: String,
    pub kind: String,
}

impl TypeMeta {
    pub fn of(value: &Value) -> Self {
        Self::of_item(value, &Self::default())
    }

    /// `implied` is what its list says of it.
    pub fn of_item(value: &Value, implied: &Self) -> Self {
        let text = |key, or: &str| value.get(key).and_then(Value::as_str).unwrap_or(or).to_owned();
        Self {
            api_version: text("apiVersion", &implied.api_version),
            kind: text("kind", &implied.kind),
        }
    }

    pub fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    /// As kubectl names a type: `MachinePool.hive.openshift.io`.
    pub fn qualified(&self) -> String {
        match (self.group(), self.kind.as_str()) {
            (_, "") => KINDLESS.to_owned(),
            ("", kind) => kind.to_owned(),
            (group, kind) => format!("{kind}.{group}"),
        }
    }

    /// These have no class of their own, so that a template which does not parse fails no run.
    pub fn is_autoscaler(&self) -> bool {
        let group = self.group();
        let is_meant = group.ends_with("openshift.io") || is_slip_for(group, autoscaling::GROUP);
        (is_meant && autoscaling::KINDS.contains(&self.kind.as_str()))
            || (group == autoscaling::GROUP
                && !near_matches(&self.kind, autoscaling::KINDS).is_empty())
    }

    pub fn classify(&self, value: &Value) -> Class {
        let has_items = value.get("items").is_some_and(|items| items.is_array() || items.is_null());
        match (value, self.kind.strip_suffix("List").filter(|_| has_items)) {
            // What `jq .items` prints.
            (Value::Array(_), _) => Class::List { field: "", of: Self::default() },
            (_, Some("")) => Class::List { field: "items", of: Self::default() },
            // The API server leaves the type out of the items of a typed list.
            (_, Some(kind)) => {
                let of = Self { api_version: self.api_version.clone(), kind: kind.to_owned() };
                Class::List { field: "items", of }
            }
            _ => self.classify_object(),
        }
    }

    pub fn classify_object(&self) -> Class {
        let group = self.group();
        let is_meant = |ours| group.is_empty() || group == ours || is_slip_for(group, ours);
        if group == api::GROUP || (self.kind == api::KIND && is_meant(api::GROUP)) {
            return self.classify_policy();
        }
        if let Some(class) = self.classify_linked() {
            return class;
        }
        // No other group of OpenShift has these kinds, so one that claims to is misspelt.
        let could_be_ours = || group.ends_with("openshift.io") || is_meant(API_GROUP);
        if let Some(kind) = Kind::of(API_GROUP, &self.kind).filter(|_| could_be_ours()) {
            return self.with_version(&kind.api_version(), Class::Checked(kind));
        }
        if group == API_GROUP || is_slip_for(group, API_GROUP) {
            if let Some(message) = self.misspelt_kind() {
                return Class::Invalid { field: "kind", message };
            }
        } else if self.makes_machines() {
            return Class::OtherMachines;
        }
        Class::Other
    }

    fn classify_policy(&self) -> Class {
        if self.kind == api::KIND {
            return self.with_version(api::API_VERSION, Class::Policy);
        }
        let message = format!("the only kind of {} is {}", api::GROUP, api::KIND);
        Class::Invalid { field: "kind", message }
    }

    fn with_version(&self, wanted: &str, class: Class) -> Class {
        if self.api_version == wanted {
            return class;
        }
        let message = format!("a {} needs `apiVersion: {wanted}`", self.kind);
        Class::Invalid { field: "apiVersion", message }
    }

    fn misspelt_kind(&self) -> Option<String> {
        let kind = quoted(&self.kind);
        match near_matches(&self.kind, Kind::MACHINE_API.map(Kind::as_str)).first() {
            Some(meant) => Some(format!("{API_GROUP} has no kind {kind}; did you mean {meant}?")),
            None if self.kind.is_empty() => Some(format!("this {API_GROUP} object has no `kind`")),
            None if self.kind.is_ascii() => None,
            None => Some(format!("the kind {kind} has letters that are not ASCII")),
        }
    }

    fn makes_machines(&self) -> bool {
        let kind = self.kind.as_str();
        let of_a_provider = ["MachineTemplate", "MachinePool"].iter().any(|it| kind.ends_with(it))
            || (kind.ends_with("Machine") && self.group().ends_with(CLUSTER_API_GROUP))
            // A cloud runs a managed one without machines of the user's.
            || (kind.ends_with("ControlPlane")
                && !["Managed", "ROSA"].iter().any(|word| kind.contains(word))
                && self.group() == Kind::KubeadmControlPlane.group());
        // KubeVirt's are workloads.
        (of_a_provider && !kind.starts_with("Virtual"))
            || Kind::of(API_GROUP, kind).is_some()
            || OTHER_MACHINE_KINDS.contains(&kind)
    }
}

/// Closer than any other project's group, such as `machine.sapcloud.io` or `hive.openshift.io`.
fn is_slip_for(group: &str, ours: &str) -> bool {
    let start = |name: &str| name.get(..1).map(str::to_lowercase);
    start(group) == start(ours) && !near_matches(group, [ours]).is_empty()
}

/// Whether a text could hold an object that `check` accounts for. Far cheaper than parsing it.
pub fn may_concern_machines(text: &str) -> bool {
    let words = ["achine", "ACHINE", "providerSpec", autoscaling::CLUSTER_AUTOSCALER]
        .into_iter()
        .chain(OTHER_MACHINE_KINDS);
    words.into_iter().any(|word| mentions(text, word)) || may_hold_links(text)
}

/// Whether it could hold an object of Cluster API or HyperShift.
pub fn may_hold_links(text: &str) -> bool {
    ["cluster.x-k8s.io/v", "hypershift.openshift.io/v"].iter().any(|group| mentions(text, group))
}

pub fn mentions(text: &str, word: &str) -> bool {
    texts_after(text, word).next().is_some()
}

/// What follows each occurrence. In a whole file, the standard search takes twenty times as long.
pub fn texts_after<'a>(text: &'a str, word: &'a str) -> impl Iterator<Item = &'a str> {
    memchr::memmem::find_iter(text.as_bytes(), word).filter_map(|at| text.get(at + word.len()..))
}

/// Whether it is a Secret, or becomes one in the cluster.
pub fn makes_a_secret(kind: &str) -> bool {
    ["Secret", "SealedSecret", "ExternalSecret"].contains(&kind)
}
