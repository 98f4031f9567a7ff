//! A Machine's server, ports, trunks and volumes, named and marked as the stock provider does it,
//! so that either can continue the other's work.

mod bodies;
mod choice;
mod create;
mod delete;
mod owner;
mod preflight;
mod servers;

use std::collections::BTreeSet;

use async_trait::async_trait;
use machineguard_cloud::{Compute, CreateError, Instance, Progress};
use machineguard_model::facts::Unknown;
use machineguard_model::{ClusterInfo, Object};
use owner::MachineOwner;

pub use self::servers::regex_escaped;
use crate::in_flight::InFlight;
use crate::provider::Project;
use crate::session::Session;

/// One call's work on one Machine.
struct MachineOperation<'a> {
    session: &'a Session,
    in_flight: &'a InFlight,
    owner: MachineOwner<'a>,
}

impl<'a> MachineOperation<'a> {
    async fn new(project: &'a Project, machine: &'a Object) -> Result<Self, Unknown> {
        let session = project.session().await?;
        Ok(Self { session, in_flight: &project.in_flight, owner: MachineOwner::new(machine) })
    }
}

#[async_trait]
impl Compute for Project {
    async fn location(&self) -> Result<String, Unknown> {
        let login = self.session().await?.login().await?;
        Ok(servers::location(login.project_id(), login.region()))
    }

    async fn find(&self, machine: &Object) -> Result<Vec<Instance>, Unknown> {
        MachineOperation::new(self, machine).await?.instances().await
    }

    async fn create(
        &self,
        machine: &Object,
        cluster: &ClusterInfo,
        user_data: &[u8],
    ) -> Result<Progress<Instance>, CreateError> {
        MachineOperation::new(self, machine).await?.create(self, cluster, user_data).await
    }

    /// The stock provider applies only `floatingIP` to a running server.
    async fn maintain(
        &self,
        machine: &Object,
        _: &ClusterInfo,
        instance: &Instance,
    ) -> Result<(), Unknown> {
        preflight::check_floating_ip(&MachineOwner::new(machine), &instance.addresses)
    }

    async fn delete(
        &self,
        machine: &Object,
        spared: &BTreeSet<String>,
    ) -> Result<Progress<()>, Unknown> {
        MachineOperation::new(self, machine).await?.delete(spared).await
    }
}

#[cfg(test)]
mod fixtures {
    use machineguard_model::{ClusterInfo, Kind, Object};
    use serde_json::{Value, json};

    /// `worker-1` of cluster `lab` in namespace `machines`.
    pub fn machine(mut spec: Value) -> Object {
        spec["kind"] = json!("OpenstackProviderSpec");
        let labels = json!({"machine.openshift.io/cluster-api-cluster": "lab"});
        let raw = json!({
            "metadata": {"name": "worker-1", "uid": "u1", "labels": labels},
            "spec": {"providerSpec": {"value": spec}},
        });
        Object::new(Kind::Machine, raw, "machines", &ClusterInfo::default())
    }

    /// A record of any kind: these fields over the required ones.
    pub fn record<T: serde::de::DeserializeOwned>(fields: Value) -> T {
        let mut all = json!({
            "id": "id", "tenant_id": "p", "project_id": "p", "locked": false, "network_id": "n",
            "device_id": "", "device_owner": "", "attachments": [],
        });
        all.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        serde_json::from_value(all).unwrap()
    }
}
