//! What the engine needs to know about the cluster.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use machineguard_model::facts::{Cause, Fact, Unknown};
use machineguard_model::{
    ClusterInfo, Kind, Links, MachineRecord, Object, Platform, Referents, Secret, SecretRef,
};

use crate::TenantReader;
use crate::policy::Policies;

/// Answers from memory: no method may block.
pub trait ClusterView: Send + Sync {
    fn info(&self) -> Arc<ClusterInfo>;

    fn secret(&self, secret: &SecretRef) -> Fact<Arc<Secret>>;

    /// The PEM bundle that the cluster trusts for its cloud's endpoints.
    fn ca_bundle(&self, platform: Platform) -> Option<Arc<str>>;

    /// The valid MachinePolicies.
    fn policies(&self) -> Arc<Policies> {
        Arc::default()
    }

    /// The MachineSets and ControlPlaneMachineSets of a namespace.
    fn sets(&self, namespace: &str) -> Vec<Arc<Object>>;

    fn set(&self, kind: Kind, namespace: &str, name: &str) -> Fact<Arc<Object>> {
        let mut sets = self.sets(namespace).into_iter();
        sets.find(|set| set.kind == kind && set.name() == name).map_or(Fact::Absent, Fact::Found)
    }

    /// The objects of Cluster API and HyperShift.
    fn links(&self) -> &dyn Links {
        static NONE: LazyLock<Referents> = LazyLock::new(Referents::default);
        &*NONE
    }

    /// `None` where there is no API server to ask.
    fn tenant_reader(&self) -> Option<&dyn TenantReader> {
        None
    }

    /// The Machines of every watched namespace, or why they are not known.
    fn machines(&self) -> Result<Vec<Arc<MachineRecord>>, Unknown> {
        Ok(Vec::new())
    }

    /// Those that are bound to the instance `id`, or name it in their annotation.
    fn machines_with_instance(&self, id: &str) -> Result<Vec<Arc<MachineRecord>>, Unknown> {
        Ok(self.machines()?.into_iter().filter(|machine| names_instance(machine, id)).collect())
    }

    /// Why the answers that cannot say so themselves may be out of date or incomplete.
    fn read_failures(&self) -> Vec<Unknown> {
        Vec::new()
    }
}

pub fn names_instance(machine: &MachineRecord, id: &str) -> bool {
    [&machine.bound_instance_id, &machine.annotated_server_id]
        .into_iter()
        .flatten()
        .any(|it| it == id)
}

/// A cluster that is described, not watched: for files, the demo and tests.
#[derive(Default)]
pub struct FixedCluster {
    pub info: Arc<ClusterInfo>,
    /// `None` when there is no cluster to look in.
    pub secrets: Option<BTreeMap<SecretRef, Arc<Secret>>>,
    pub sets: Vec<Arc<Object>>,
    pub machines: Vec<Arc<MachineRecord>>,
    pub referents: Referents,
}

impl ClusterView for FixedCluster {
    fn info(&self) -> Arc<ClusterInfo> {
        Arc::clone(&self.info)
    }

    fn secret(&self, secret: &SecretRef) -> Fact<Arc<Secret>> {
        match &self.secrets {
            Some(secrets) => secrets.get(secret).cloned().map_or(Fact::Absent, Fact::Found),
            None => Fact::Unknown(Unknown::new(
                Cause::Offline,
                "there is no cluster to read Secrets from",
            )),
        }
    }

    fn ca_bundle(&self, _: Platform) -> Option<Arc<str>> {
        None
    }

    fn sets(&self, namespace: &str) -> Vec<Arc<Object>> {
        self.sets.iter().filter(|set| set.metadata.namespace == namespace).cloned().collect()
    }

    fn links(&self) -> &dyn Links {
        &self.referents
    }

    fn machines(&self) -> Result<Vec<Arc<MachineRecord>>, Unknown> {
        Ok(self.machines.clone())
    }
}
