//! What the cluster accounts for. Pure.

use std::collections::{BTreeMap, BTreeSet};

use machineguard_model::cluster_api::names::{CLUSTER_LABEL, PAUSED_ANNOTATION};
use machineguard_model::names;
use machineguard_model::resource::{Purpose, Resource, ResourceKind};
use serde_json::Value;

use super::CloudResources;

/// Every place where some kind of machine records its instance.
const INSTANCE_FIELDS: [&str; 5] = [
    "/spec/providerID",
    "/spec/instanceID",
    "/status/instanceID",
    "/status/providerStatus/instanceId",
    "/metadata/annotations/openstack-resourceId",
];
/// Of an OpenStackServer, and of the bastion of an AWSCluster or OpenStackCluster.
const OTHER_INSTANCE_FIELDS: [&str; 2] = ["/status/instanceID", "/status/bastion/id"];
const VOLUME_FIELDS: [&str; 3] =
    ["/spec/csi/volumeHandle", "/spec/awsElasticBlockStore/volumeID", "/spec/cinder/volumeID"];

#[derive(Clone, Debug, Default)]
pub struct Claims {
    /// A cloud id, in lower case, to an object that refers to it.
    references: BTreeMap<String, String>,
    /// By the name that an object gives to its cloud resources.
    claims: BTreeMap<String, Vec<Claim>>,
    /// The cluster label of each Machine API Machine.
    cluster_labels: Vec<String>,
    pub(crate) nodes: usize,
    nodes_without_id: Vec<String>,
    nodes_of_machines: BTreeSet<String>,
    /// An instance's id, in lower case, to the Machine of any kind that records it.
    recorded: BTreeMap<String, String>,
    /// A name to the Machine of any kind that has it.
    pub(super) machine_names: BTreeMap<String, String>,
    pub(super) machine_sets: BTreeSet<String>,
    machine_api_names: BTreeSet<String>,
    /// The names and the instances' ids of the machines that Cluster API runs.
    pub(super) of_cluster_api: BTreeSet<String>,
    /// The Clusters that those machines belong to.
    pub(super) cluster_names: BTreeSet<String>,
    /// The ids of PersistentVolumes' volumes, in lower case.
    persistent_volumes: BTreeSet<String>,
    /// A cluster that may be the one in question has PersistentVolumes that could not be listed.
    volumes_unread: bool,
}

/// An object after which cloud resources are named.
#[derive(Clone, Debug)]
struct Claim {
    object: String,
    instances: Vec<String>,
}

impl Claims {
    pub fn with_unread_volumes() -> Self {
        Self { volumes_unread: true, ..Self::default() }
    }

    pub fn add_machine(&mut self, machine: &Value) {
        let label =
            machine.pointer("/metadata/labels").and_then(|all| all.get(names::CLUSTER_LABEL));
        self.cluster_labels.push(label.and_then(Value::as_str).unwrap_or_default().to_owned());
        self.machine_api_names.insert(text(machine, "/metadata/name").to_owned());
        self.add_any_machine("Machine", machine);
    }

    /// A Cluster API Machine, AWSMachine or OpenStackMachine, after the Machine API's Machines.
    pub fn add_cluster_api_machine(&mut self, kind: &str, machine: &Value) {
        let (name, instances) =
            (text(machine, "/metadata/name"), self.add_any_machine(kind, machine));
        let marked = |pointer, key| machine.pointer(pointer).and_then(|all| all.get(key));
        let is_mirror = self.machine_api_names.contains(name)
            && marked("/metadata/annotations", PAUSED_ANNOTATION).is_some();
        if !is_mirror {
            self.of_cluster_api.extend(instances.into_iter().chain([name.to_owned()]));
        }
        let labelled = marked("/metadata/labels", CLUSTER_LABEL).and_then(Value::as_str);
        self.cluster_names
            .insert(labelled.unwrap_or(text(machine, "/spec/clusterName")).to_owned());
    }

    /// An OpenStackServer, a MachinePool, or a provider's cluster with its bastion. It is no
    /// evidence of an origin, which could allow a deletion.
    pub fn add_other_owner(&mut self, kind: &str, owner: &Value) {
        let (object, instances) = self.add_references(kind, owner, &OTHER_INSTANCE_FIELDS);
        let pool = owner.pointer("/spec/providerIDList").and_then(Value::as_array);
        for id in pool.into_iter().flatten().filter_map(Value::as_str).filter_map(instance_id) {
            self.references.entry(id).or_insert_with(|| object.clone());
        }
        if kind == "OpenStackServer" {
            let name = text(owner, "/metadata/name").to_owned();
            self.claims.entry(name).or_default().push(Claim { object, instances });
        }
    }

    /// Returns the ids that it records.
    fn add_any_machine(&mut self, kind: &str, machine: &Value) -> Vec<String> {
        let (object, instances) = self.add_references(kind, machine, &INSTANCE_FIELDS);
        let interfaces = machine.pointer("/spec/networkInterfaces").and_then(Value::as_array);
        for id in interfaces.into_iter().flatten().filter_map(Value::as_str) {
            self.references.insert(id.to_lowercase(), object.clone());
        }
        if !instances.is_empty() {
            self.nodes_of_machines.insert(text(machine, "/status/nodeRef/name").to_owned());
        }
        self.recorded.extend(instances.iter().map(|id| (id.clone(), object.clone())));
        let name = text(machine, "/metadata/name").to_owned();
        self.machine_names.insert(name.clone(), object.clone());
        self.claims.entry(name).or_default().push(Claim { object, instances: instances.clone() });
        instances
    }

    pub fn add_node(&mut self, node: &Value) {
        self.nodes += 1;
        let (object, instances) = self.add_references("Node", node, &INSTANCE_FIELDS);
        if instances.is_empty() {
            let name = text(node, "/metadata/name");
            self.nodes_without_id.push(name.to_owned());
            self.claims.entry(host(name).to_owned()).or_default().push(Claim { object, instances });
        }
    }

    pub fn add_persistent_volume(&mut self, volume: &Value) {
        let (_, ids) = self.add_references("PersistentVolume", volume, &VOLUME_FIELDS);
        self.persistent_volumes.extend(ids);
    }

    pub fn add_machine_set(&mut self, set: &Value) {
        self.machine_sets.insert(text(set, "/metadata/name").to_owned());
    }

    /// Adds what another cluster accounts for.
    pub fn merge(&mut self, mut other: Self) {
        self.references.append(&mut other.references);
        self.persistent_volumes.append(&mut other.persistent_volumes);
        self.volumes_unread |= other.volumes_unread;
        for (name, claims) in other.claims {
            self.claims.entry(name).or_default().extend(claims);
        }
    }

    /// For a cluster that is to go, whose data is to stay.
    #[must_use]
    pub fn only_persistent_volumes(self) -> Self {
        let Self { persistent_volumes, volumes_unread, .. } = self;
        Self { persistent_volumes, volumes_unread, ..Self::default() }
    }

    /// Whether the cloud's marks or a PersistentVolume say that this is users' data.
    pub fn is_data(&self, resource: &Resource) -> bool {
        resource.purpose == Purpose::PersistentVolume
            || self.persistent_volumes.contains(&resource.id.to_lowercase())
    }

    /// Whether only the PersistentVolumes that could not be listed would tell.
    pub fn may_be_data(&self, resource: &Resource, cloud: &CloudResources) -> bool {
        let is_own_disk = resource.bootable
            || cloud.with_parents(resource).skip(1).any(|host| resource.is_named_after(host));
        self.volumes_unread && resource.kind == ResourceKind::Volume && !is_own_disk
    }

    pub(super) fn refers_to(&self, id: &str) -> bool {
        self.references.contains_key(&id.to_lowercase())
    }

    pub(super) fn machine_recording(&self, id: &str) -> Option<&str> {
        self.recorded.get(&id.to_lowercase()).map(String::as_str)
    }

    /// Returns how to call the object, and the ids that it records.
    fn add_references(
        &mut self,
        kind: &str,
        raw: &Value,
        fields: &[&str],
    ) -> (String, Vec<String>) {
        let object = match (text(raw, "/metadata/namespace"), text(raw, "/metadata/name")) {
            ("", name) => format!("{kind} {name}"),
            (namespace, name) => format!("{kind} {namespace}/{name}"),
        };
        let ids = Vec::from_iter(fields.iter().filter_map(|field| instance_id(text(raw, field))));
        for id in &ids {
            self.references.entry(id.clone()).or_insert_with(|| object.clone());
        }
        (object, ids)
    }

    pub fn machines(&self) -> usize {
        self.cluster_labels.len()
    }

    pub fn machines_of(&self, infra_id: &str) -> usize {
        self.cluster_labels.iter().filter(|label| *label == infra_id).count()
    }

    /// The object that accounts for `resource` itself, whatever it is attached to.
    pub fn tracked_by(&self, resource: &Resource, cloud: &CloudResources) -> Option<&str> {
        let by_name = || {
            let mut claims = self.claims_on(resource);
            match resource.kind {
                ResourceKind::Instance => claims.find(|claim| claim.instance(cloud).is_none()),
                ResourceKind::SecurityGroup => None,
                _ => claims.next().filter(|_| resource.attached_to.is_none()),
            }
        };
        let by_id = self.references.get(&resource.id.to_lowercase());
        by_id.or_else(|| by_name().map(|claim| &claim.object)).map(String::as_str)
    }

    /// The object that `instance` is named after, and the instance that it has instead.
    pub(super) fn duplicated_machine<'a>(
        &'a self,
        instance: &'a Resource,
        cloud: &'a CloudResources,
    ) -> Option<(&'a str, &'a Resource)> {
        let mut claims = self.claims_on(instance);
        claims.find_map(|claim| Some((claim.object.as_str(), claim.instance(cloud)?)))
    }

    /// A Node that could be running on any instance, for all that we can tell.
    pub(super) fn unexplained_node(&self, cloud: &CloudResources) -> Option<String> {
        let explained = |node: &str| {
            self.nodes_of_machines.contains(node)
                || cloud.of_kind(ResourceKind::Instance).any(|it| host(&it.name) == host(node))
        };
        self.nodes_without_id.iter().find(|node| !explained(node)).cloned()
    }

    /// An instance may have a domain after its object's name, and anything else a suffix.
    fn claims_on(&self, resource: &Resource) -> impl Iterator<Item = &Claim> {
        let name = resource.name.as_str();
        let separator = if resource.kind == ResourceKind::Instance { '.' } else { '-' };
        let stems = name.rmatch_indices(separator).filter_map(|(end, _)| name.get(..end));
        // A spec's tags may replace the `Name` that CAPA gives.
        let tagged = resource.launched_for.as_ref().map(|(_, machine)| machine.as_str());
        [name]
            .into_iter()
            .chain(stems)
            .chain(tagged)
            .filter_map(|stem| self.claims.get(stem))
            .flatten()
    }
}

impl Claim {
    /// The recorded instance, if it exists and is staying.
    fn instance<'a>(&self, cloud: &'a CloudResources) -> Option<&'a Resource> {
        self.instances.iter().filter_map(|id| cloud.get(id)).find(|instance| !instance.deleting)
    }
}

fn text<'a>(raw: &'a Value, pointer: &str) -> &'a str {
    raw.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// The last part of a providerID, in lower case.
fn instance_id(recorded: &str) -> Option<String> {
    recorded.trim().rsplit('/').find(|id| !id.is_empty()).map(str::to_lowercase)
}

fn host(name: &str) -> &str {
    name.split_once('.').map_or(name, |(host, _)| host)
}
