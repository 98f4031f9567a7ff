//! What holds a Machine or a set of Cluster API or HyperShift.
//!
//! It reads the management cluster and the cloud. A workload cluster's kubeconfig is never read, so
//! of a Node only what Cluster API has recorded is known.

mod conditions;
mod deletion;
mod machine;
mod set;
mod shared;
#[cfg(test)]
mod tests;

use machineguard_engine::{Change, Verdict};
use machineguard_model::Object;
use machineguard_model::facts::Unknown;
use machineguard_rules::concerns_capacity;

pub(crate) use self::set::Members;
use super::{Cause, Diagnoser};
use crate::audit::forecast;
use crate::credentials::Login;
use crate::instances::{Instance, Instances};
use crate::quota;
use crate::replace::Kubectl;

/// The causes that every new cluster, and every deletion, goes through.
pub(crate) const PASSING: [&str; 6] = [
    "cluster-not-provisioned",
    "no-bootstrap-data",
    "no-machine",
    "draining",
    "volumes-attached",
    "set-deleting",
];

/// The objects around a Machine or a set, as far as they were found.
#[derive(Clone, Copy, Default)]
pub(crate) struct Related<'a> {
    /// A Machine's AWSMachine or OpenStackMachine.
    pub infrastructure: Option<&'a Object>,
    /// The Cluster or HostedCluster.
    pub cluster: Option<&'a Object>,
    /// The AWSCluster or OpenStackCluster.
    pub provider_cluster: Option<&'a Object>,
    /// Of a Machine that HyperShift has made. Only the pool leads to its account.
    pub pool: Option<&'a Object>,
}

impl<'a> Related<'a> {
    /// The provider records an instance before Cluster API copies its id to the Machine.
    pub fn holder_of_instance(&self, machine: &'a Object) -> &'a Object {
        self.infrastructure.filter(|it| it.instance_id().is_some()).unwrap_or(machine)
    }
}

#[derive(Default)]
struct Observed {
    login: Option<Login>,
    instance: Option<Result<Instance, Unknown>>,
    /// Empty for a machine that launches no more.
    forecast: Verdict,
}

struct Diagnosis<'a> {
    object: &'a Object,
    related: Related<'a>,
    observed: &'a Observed,
    kubectl: &'a Kubectl,
    causes: Vec<Cause>,
}

impl Diagnoser<'_> {
    /// Of a Machine, or of an infrastructure machine that has none. Empty if it is healthy.
    pub(crate) async fn diagnose_tenants_machine(
        &self,
        machine: &Object,
        related: Related<'_>,
        instances: Result<&Instances<'_>, &Unknown>,
    ) -> Vec<Cause> {
        let (holder, launcher) =
            (related.holder_of_instance(machine), related.pool.unwrap_or(machine));
        let instance = async {
            match instances {
                Ok(instances) => instances.of(holder).await,
                Err(unknown) => holder.instance_id().map(|_| Err(unknown.clone())),
            }
        };
        let forecast = async {
            if holder.instance_id().is_none() && !machine.is_deleting() {
                return self.forecast_with_room(launcher).await;
            }
            // The provider needs its cluster and its identity for as long as the instance exists.
            let mut undeleted = launcher.clone();
            undeleted.metadata.deletion_timestamp.clear();
            undeleted.launches.clear();
            forecast(self.engine, &undeleted, self.wait_limit).await
        };
        let mut observed = Observed::default();
        if !launcher.is_paused() {
            let (login, instance, forecast) =
                futures::join!(self.login_of(launcher), instance, forecast);
            observed = Observed { login, instance, forecast };
        }
        Diagnosis::new(machine, related, &observed, &self.kubectl).of_machine()
    }

    /// Of a MachineSet, MachineDeployment, KubeadmControlPlane or NodePool.
    pub(crate) async fn diagnose_tenants_set(
        &self,
        set: &Object,
        related: Related<'_>,
        members: &Members<'_>,
    ) -> Vec<Cause> {
        let mut observed = Observed::default();
        if set.idle().is_none() && !set.is_deleting() {
            (observed.login, observed.forecast) =
                futures::join!(self.login_of(set), self.forecast_with_room(set));
        }
        Diagnosis::new(set, related, &observed, &self.kubectl).of_set(members)
    }

    async fn login_of(&self, object: &Object) -> Option<Login> {
        Some(self.login(&object.launches.first()?.account).await)
    }

    async fn forecast_with_room(&self, object: &Object) -> Verdict {
        let Self { engine, wait_limit, .. } = *self;
        let room = async {
            if object.kind.is_set() {
                quota::room(engine, object, wait_limit).await
            } else {
                engine.forecast(object, Change::Create, wait_limit).await
            }
        };
        let (mut verdict, mut room) = futures::join!(forecast(engine, object, wait_limit), room);
        room.findings.retain(|it| concerns_capacity(&it.rule));
        room.unchecked.retain(|it| concerns_capacity(&it.rule));
        verdict.extend(room);
        verdict
    }
}
