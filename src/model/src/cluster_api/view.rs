//! An object of Cluster API or HyperShift, and what following its links has shown.

use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use super::{Body, Referent, names, read_at};
use crate::facts::Unknown;
use crate::metadata::Metadata;
use crate::{Kind, ObjectName, Platform, Source};

#[derive(Clone, Debug)]
pub struct View {
    pub own: Arc<Referent>,
    pub(crate) template_metadata: Option<Metadata>,
    /// `None` for a cloud that machineguard has no rules for.
    pub platform: Option<Platform>,
    /// The Cluster or HostedCluster, if it was found.
    pub cluster: Option<Arc<Referent>>,
    pub is_control_plane: bool,
    /// Of a template or an infrastructure machine: the objects that it is judged through.
    pub users: Vec<ObjectName>,
    pub broken_links: Vec<BrokenLink>,
    pub(crate) idle: Option<Idle>,
    /// Of a template: see [`crate::Object::spare_launches`].
    pub(crate) spare_launches: usize,
}

/// Why an object launches nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Idle {
    Paused,
    /// A single machine that has its instance. No provider launches it a second time.
    Launched,
    /// A template that nothing uses yet. It may be a ClusterClass's, and hold placeholders.
    Unused,
    /// A ClusterClass's template, of which only patched copies launch.
    Placeholder,
    /// A MachineSet that its MachineDeployment keeps without replicas.
    Superseded,
}

impl fmt::Display for Idle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Paused => "it is paused",
            Self::Launched => "it has been launched",
            Self::Unused => "nothing launches from this template",
            Self::Placeholder => "only patched copies of a ClusterClass's template launch",
            Self::Superseded => "its MachineDeployment keeps it without replicas",
        })
    }
}

/// A link that could not be followed.
#[derive(Clone, Debug, PartialEq)]
pub struct BrokenLink {
    /// In the reviewed object.
    pub field: String,
    /// Where the link is written, if that is in another object.
    pub source: Option<Source>,
    /// The object that is wanted, in words: `AWSCluster "a"`.
    pub target: String,
    pub fault: LinkFault,
}

#[derive(Clone, Debug, PartialEq)]
pub enum LinkFault {
    Missing,
    /// An identity that the provider would not use. The text completes a sentence about it.
    Refused(String),
    Unknown(Unknown),
}

/// What a provider learns from the Machine and its Cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MachineContext {
    pub namespace: String,
    /// Empty if no Cluster was found.
    pub cluster_name: String,
    /// Of the infrastructure machine. Empty for a template's.
    pub machine_name: String,
    /// Whether a Machine or a set was found, without which the next two fields are not known.
    pub has_machine: bool,
    pub version: String,
    pub failure_domain: String,
    pub is_control_plane: bool,
    /// As the Cluster says.
    pub is_provisioned: bool,
}

impl View {
    /// Whether HyperShift wrote it, for a NodePool that is judged in its place.
    pub fn is_hypershifts(&self) -> bool {
        matches!(
            self.cluster.as_ref().map(|cluster| &cluster.body),
            Some(Body::Cluster(it)) if it.control_plane.kind == names::HOSTED_CONTROL_PLANE
        )
    }

    /// With the object's metadata and replicas.
    pub(crate) fn read(kind: Kind, raw: &Value, namespace: &str) -> (Metadata, Option<i32>, Self) {
        let mut metadata: Metadata = read_at(raw, "/metadata");
        if metadata.namespace.is_empty() {
            namespace.clone_into(&mut metadata.namespace);
        }
        let own = Referent::with_metadata(kind, raw, &metadata);
        let (platform, replicas) = match &own.body {
            Body::NodePool(pool) => (pool.platform, Some(pool.wanted_machines(own.replicas))),
            Body::Machines(machines) => (
                machines.infrastructure.known_kind().and_then(Kind::platform),
                own.replicas.or_else(|| autoscalers_minimum(&metadata)),
            ),
            _ => (kind.platform(), None),
        };
        let template = kind.machine_keys().iter().try_fold(raw, |value, key| value.get(key));
        let has_template = !kind.machine_keys().is_empty();
        let view = Self {
            template_metadata: has_template
                .then(|| read_at(template.unwrap_or(&Value::Null), "/metadata")),
            platform,
            cluster: None,
            is_control_plane: own.is_control_plane,
            users: Vec::new(),
            spare_launches: 0,
            broken_links: Vec::new(),
            idle: own.is_paused.then_some(Idle::Paused),
            own: Arc::new(own),
        };
        (metadata, replicas, view)
    }
}

/// Cluster API's default for the replicas of a set that has both of the autoscaler's bounds.
fn autoscalers_minimum(metadata: &Metadata) -> Option<i32> {
    let bound = |key| metadata.annotations.get(key)?.parse().ok();
    bound(names::MAX_SIZE_ANNOTATION).and(bound(names::MIN_SIZE_ANNOTATION))
}
