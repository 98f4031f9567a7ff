//! The names and marks of a Machine's resources, and which resources are therefore its own.

use std::borrow::Cow;

use machineguard_model::machine_api::openstack::Spec;
use machineguard_model::openstack::{PROVIDER_TAG, PlannedPort};
use machineguard_model::resource::{Owner, Ownership, Purpose};
use machineguard_model::{ClusterInfo, Object, ProviderSpec};

use crate::owned::marks::{Marks, PROVIDER_DESCRIPTION};
use crate::owned::purpose;
use crate::owned::records::{Port, Volume};

pub const ROOT: &str = "root";

pub struct MachineOwner<'a> {
    pub machine: &'a Object,
    pub name: &'a str,
    /// As much as could be read, since deletion must work with any spec.
    pub spec: Cow<'a, Spec>,
    cluster: Owner,
    /// `<namespace>-<cluster>`.
    cluster_tag: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cluster {
    Ours,
    Another,
    Unmarked,
}

impl<'a> MachineOwner<'a> {
    pub fn new(machine: &'a Object) -> Self {
        let spec = match machine.launches.first().map(|launch| &launch.spec) {
            Some(ProviderSpec::OpenStack(spec)) => Cow::Borrowed(&**spec),
            _ => Cow::default(),
        };
        let namespace = &machine.metadata.namespace;
        let cluster = machine.cluster_label().unwrap_or_default();
        Self {
            machine,
            name: machine.name(),
            spec,
            cluster: Owner::new(cluster, std::slice::from_ref(namespace)),
            cluster_tag: format!("{namespace}-{cluster}"),
        }
    }

    pub fn cluster(&self) -> &str {
        &self.cluster.infra_id
    }

    pub fn tags(&self) -> impl Iterator<Item = &str> {
        self.spec.tags.iter().map(String::as_str).chain([PROVIDER_TAG, &self.cluster_tag])
    }

    /// Keeps a port recognisable after its server has gone, where its name would not.
    pub fn deletion_tag(&self) -> String {
        format!("machineguard.io:of={}", self.machine.metadata.uid)
    }

    pub fn description(&self) -> String {
        format!("{PROVIDER_DESCRIPTION}{}", self.cluster_tag)
    }

    pub fn port_name(&self, index: usize, port: &PlannedPort) -> String {
        format!("{}-{}", self.name, port.suffix_at(index))
    }

    pub fn port_description(&self, port: &PlannedPort) -> String {
        if port.description.is_set() { port.description.value.clone() } else { self.description() }
    }

    pub fn volume_name(&self, device: &str) -> String {
        format!("{}-{device}", self.name)
    }

    pub fn volume_description(&self, device: &str) -> String {
        let role = if device == ROOT { "Root volume" } else { "Additional block device" };
        format!("{role} for {}", self.name)
    }

    /// The provider's own mark decides. A spec that was copied from another cluster puts that
    /// cluster's tag on our server, and disowning the server would create one after another.
    pub fn cluster_of(&self, marks: &Marks) -> Cluster {
        if self.provider_marked(marks) {
            return Cluster::Ours;
        }
        if marks.has_tag(PROVIDER_TAG) || marks.description.starts_with(PROVIDER_DESCRIPTION) {
            return Cluster::Another;
        }
        match marks.ownership(&self.cluster) {
            Ownership::Owned(_) => Cluster::Ours,
            Ownership::Foreign(_) => Cluster::Another,
            Ownership::Unmarked => Cluster::Unmarked,
        }
    }

    /// Whether name and marks prove that the port was made for this Machine.
    pub fn made_port(&self, port: &Port) -> bool {
        let (name, marks) = (&port.common.name, &port.common.marks);
        // With the entries of `ports`, which the oldest releases do not read.
        let planned = self.spec.planned_ports(&ClusterInfo::default());
        let planned = planned.iter().enumerate().find(|(i, p)| self.port_name(*i, p) == *name);
        if marks.has_tag(&self.deletion_tag()) {
            true
        } else if self.provider_marked(marks) {
            // `worker-1-0-0` reads as `worker-1`'s with suffix `0-0`, but is `worker-1-0`'s.
            planned.is_some()
                || self.suffix_of(name).is_some_and(|suffix| !suffix.contains('-'))
                || self.has_older_name(port)
        } else {
            // It has the spec's description, and the attempt ended before it was tagged.
            marks.tags.is_empty()
                && planned.is_some_and(|(_, port)| self.port_description(port) == marks.description)
        }
    }

    /// Whether a port on the Machine's server goes with it. One that a user plugged in stays.
    pub fn takes_along(&self, port: &Port) -> bool {
        match self.cluster_of(&port.common.marks) {
            Cluster::Ours => true,
            Cluster::Unmarked => self.suffix_of(&port.common.name).is_some(),
            Cluster::Another => false,
        }
    }

    /// The description names the Machine in full, so it holds whatever the spec now says.
    pub fn made_volume(&self, volume: &Volume) -> bool {
        let marks = &volume.common.marks;
        self.suffix_of(&volume.common.name)
            .is_some_and(|device| marks.description == self.volume_description(device))
            && self.cluster_of(marks) != Cluster::Another
            && purpose::of_volume(volume, &self.cluster) != Purpose::PersistentVolume
    }

    /// As the provider named a port before 4.11, when it wrote no description. With one, `worker-1`
    /// is the second port of Machine `worker`.
    fn has_older_name(&self, port: &Port) -> bool {
        let name = &port.common.name;
        let mut ids = port.fixed_ips.iter().map(|ip| &ip.subnet_id).chain([&port.network_id]);
        port.common.marks.description.is_empty()
            && (name == self.name || ids.any(|id| self.suffix_of(name) == Some(id)))
    }

    fn provider_marked(&self, marks: &Marks) -> bool {
        marks.has_tag(&self.cluster_tag)
            || marks.description == self.description()
            || marks.by_installer_of(self.cluster())
    }

    fn suffix_of<'n>(&self, name: &'n str) -> Option<&'n str> {
        name.strip_prefix(self.name)?.strip_prefix('-')
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::compute::fixtures::{machine, record};

    #[test]
    fn the_providers_mark_decides_the_cluster() {
        let machine = machine(json!({}));
        for (tags, expected) in [
            (json!([PROVIDER_TAG, "machines-lab", "openshiftClusterID=prod"]), Cluster::Ours),
            (json!([PROVIDER_TAG, "elsewhere-lab", "openshiftClusterID=lab"]), Cluster::Another),
            (json!(["openshiftClusterID=lab"]), Cluster::Ours),
            (json!(["openshiftClusterID=lab2"]), Cluster::Another),
            (json!(["blue"]), Cluster::Unmarked),
        ] {
            let marks = record(json!({"tags": tags}));
            assert_eq!(MachineOwner::new(&machine).cluster_of(&marks), expected, "{tags}");
        }
    }

    #[test]
    fn a_port_needs_both_name_and_mark() {
        let machine = machine(json!({"ports": [{"nameSuffix": "fast-a", "description": "fast"}]}));
        let owner = MachineOwner::new(&machine);
        let ours = owner.description();
        let [installers, newer, siblings] = ["openshift-cluster-api-guests-lab", "lab", "lab-2"]
            .map(|cluster| format!("{PROVIDER_DESCRIPTION}{cluster}"));
        for (name, description, tags, expected) in [
            ("worker-1-7", ours.as_str(), json!([]), true),
            ("worker-1-0", &installers, json!(["openshiftClusterID=lab"]), true),
            ("worker-1-0", &newer, json!(["openshiftClusterID=lab"]), true),
            ("worker-1-0", &newer, json!([]), false),
            ("worker-1-0", &siblings, json!(["openshiftClusterID=lab"]), false),
            ("worker-1-old", "", json!(["machines-lab"]), true),
            ("worker-1-fast-a", "fast", json!([]), true),
            ("worker-1-slow-a", "", json!([owner.deletion_tag()]), true),
            ("worker-1-fast-a", "fast", json!([PROVIDER_TAG, "machines-prod"]), false),
            ("worker-1-fast-a", "", json!([]), false),
            ("worker-1-0", "", json!([]), false),
            ("worker-1-0-0", &ours, json!([]), false),
            ("worker-10-0", &ours, json!([]), false),
            ("worker-1", "", json!(["machines-lab"]), true),
            ("worker-1", "", json!([]), false),
            ("worker-1", &ours, json!(["machines-lab"]), false),
            ("worker-1-subnet-id", "", json!(["machines-lab"]), true),
            ("worker-1-0-subnet-id", "", json!(["machines-lab"]), false),
        ] {
            let ips = json!([{"ip_address": "192.0.2.1", "subnet_id": "subnet-id"}]);
            let port = record(
                json!({"name": name, "description": description, "tags": tags, "fixed_ips": ips}),
            );
            assert_eq!(owner.made_port(&port), expected, "{name} {description} {tags}");
        }
    }

    #[test]
    fn a_volume_needs_both_name_and_description() {
        let machine = machine(json!({}));
        let of = |cluster| json!({"openshiftClusterID": cluster});
        let claim = json!({"csi.storage.k8s.io/pv/name": "data"});
        for (name, description, metadata, expected) in [
            ("worker-1-root", "Root volume for worker-1", json!({}), true),
            ("worker-1-a-b", "Additional block device for worker-1", json!({}), true),
            ("worker-1-0-root", "Root volume for worker-1-0", json!({}), false),
            ("worker-10-root", "Root volume for worker-10", json!({}), false),
            ("worker-1-root", "", json!({}), false),
            ("worker-1-root", "Root volume for worker-1", of("lab"), true),
            ("worker-1-root", "Root volume for worker-1", of("prod"), false),
            ("worker-1-root", "Root volume for worker-1", claim, false),
        ] {
            let volume =
                record(json!({"name": name, "description": description, "metadata": metadata}));
            assert_eq!(MachineOwner::new(&machine).made_volume(&volume), expected, "{name}");
        }
    }
}
