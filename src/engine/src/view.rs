//! What the engine needs to know about the cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use machineguard_model::facts::{Cause, Fact, Unknown};
use machineguard_model::{ClusterInfo, Object, Platform, Secret, SecretRef};
use machineguard_policy::Policies;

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
}

/// A cluster that is described, not watched: for files, the demo and tests.
#[derive(Default)]
pub struct FixedCluster {
    pub info: Arc<ClusterInfo>,
    /// `None` when there is no cluster to look in.
    pub secrets: Option<BTreeMap<SecretRef, Arc<Secret>>>,
    pub sets: Vec<Arc<Object>>,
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
}
