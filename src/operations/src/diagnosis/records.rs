//! Which Machines record which instance. A copied manifest makes two record the same one.

use std::collections::{BTreeSet, HashMap};
use std::pin::pin;

use futures::TryStreamExt;
use kube::api::ListParams;
use kube::{Api, Client};
use machineguard_cluster::resources;
use machineguard_model::{ClusterInfo, Kind, Object};

/// The reason of the `InstanceExists` condition when the instance is another Machine's.
pub const SHARED_REASON: &str = "InstanceShared";

/// By instance id.
#[derive(Default)]
pub struct InstanceRecords(HashMap<String, Vec<Record>>);

/// Ordered from the best claim to the worst.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Record {
    /// Only a controller writes them, whereas the id may be copied with a manifest.
    lacks_addresses: bool,
    created: String,
    namespace: String,
    name: String,
}

/// An instance that another Machine records.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SharedInstance {
    pub instance: String,
    /// As `namespace/name`.
    pub other: String,
    /// Whether the instance is this Machine's all the same, and the other is the copy.
    pub is_original: bool,
}

impl InstanceRecords {
    /// From a fresh listing of every namespace.
    pub async fn read(client: &Client) -> kube::Result<Self> {
        let api = Api::all_with(client.clone(), &resources::machine_resource(Kind::Machine));
        let (mut records, cluster) = (Self::default(), ClusterInfo::default());
        let mut machines = pin!(resources::list(api, ListParams::default()));
        while let Some(stored) = machines.try_next().await? {
            records.add(&resources::to_object(Kind::Machine, stored, &cluster));
        }
        Ok(records)
    }

    /// The ids that any other Machine records.
    pub fn of_others(&self, machine: &Object) -> BTreeSet<String> {
        self.0.keys().filter(|id| self.is_shared(machine, id)).cloned().collect()
    }

    pub fn is_shared(&self, machine: &Object, id: &str) -> bool {
        self.others(machine, id).next().is_some()
    }

    /// Of the Machines that record an instance, the original is the one that has its name, else one
    /// that a controller has bound to it, else the oldest.
    pub fn shared(&self, machine: &Object, id: &str, name: Option<&str>) -> Option<SharedInstance> {
        let is_misnamed = |record: &Record| Some(record.name.as_str()) != name;
        let other = self.others(machine, id).min_by_key(|other| (is_misnamed(other), *other))?;
        let own = Record::of(machine);
        Some(SharedInstance {
            instance: id.to_owned(),
            other: format!("{}/{}", other.namespace, other.name),
            is_original: machine.instance_id() == Some(id)
                && (is_misnamed(&own), &own) < (is_misnamed(other), other),
        })
    }

    pub fn add(&mut self, machine: &Object) {
        if let Some(id) = machine.instance_id() {
            self.0.entry(id.to_owned()).or_default().push(Record::of(machine));
        }
    }

    fn others(&self, machine: &Object, id: &str) -> impl Iterator<Item = &Record> {
        let own = (&machine.metadata.namespace, &machine.metadata.name);
        self.0.get(id).into_iter().flatten().filter(move |it| (&it.namespace, &it.name) != own)
    }
}

impl Record {
    fn of(machine: &Object) -> Self {
        let metadata = &machine.metadata;
        Self {
            lacks_addresses: machine.machine_api().status.addresses.is_empty(),
            created: metadata.creation_timestamp.clone(),
            namespace: metadata.namespace.clone(),
            name: metadata.name.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use machineguard_model::View;
    use machineguard_model::machine_api::Address;
    use serde_json::json;

    use super::*;

    fn machine(namespace: &str, name: &str, year: u16, id: &str) -> Object {
        let raw = json!({
            "metadata": {"name": name, "creationTimestamp": format!("{year}-01-01T00:00:00Z")},
            "spec": {"providerID": format!("openstack:///{id}")},
        });
        Object::new(Kind::Machine, raw, namespace, &ClusterInfo::default())
    }

    /// Which of the two is the original of instance `i`; `None` for one that shares nothing.
    fn originals(machines: &[Object; 2], name: Option<&str>) -> [Option<bool>; 2] {
        let mut records = InstanceRecords::default();
        machines.iter().for_each(|machine| records.add(machine));
        machines.each_ref().map(|it| records.shared(it, "i", name).map(|it| it.is_original))
    }

    #[test]
    fn the_name_decides_and_then_the_age() {
        let pair = [machine("a", "old", 2020, "i"), machine("a", "new", 2021, "i")];
        assert_eq!(originals(&pair, Some("new")), [Some(false), Some(true)]);
        assert_eq!(originals(&pair, Some("renamed")), [Some(true), Some(false)]);
        assert_eq!(originals(&pair, None), [Some(true), Some(false)]);
        let namesakes = [machine("a", "m", 2021, "i"), machine("b", "m", 2020, "i")];
        assert_eq!(originals(&namesakes, Some("m")), [Some(false), Some(true)]);
    }

    #[test]
    fn a_machine_that_a_controller_bound_comes_before_an_older_one() {
        let mut bound = machine("a", "new", 2021, "i");
        let View::MachineApi(view) = &mut bound.view else { unreachable!() };
        view.status.addresses.push(Address::default());
        let pair = [machine("a", "old", 2020, "i"), bound];
        assert_eq!(originals(&pair, None), [Some(false), Some(true)]);
    }

    #[test]
    fn a_name_alone_gives_no_right_to_what_another_records() {
        let pair = [machine("a", "named", 2020, ""), machine("a", "recording", 2021, "i")];
        assert_eq!(originals(&pair, Some("named")), [Some(false), None]);
    }
}
