//! Diagnoses the objects of Cluster API and HyperShift that a triage is about.

use std::collections::BTreeMap;

use futures::future::join_all;
use futures::{StreamExt, stream};
use machineguard_model::Object;
use machineguard_model::facts::Unknown;

use super::Triage;
use super::diagnosed::Diagnosed;
use super::scope::Scope;
use crate::CLOUD_TIMEOUT;
use crate::diagnosis::{Cause, Members, Stage};
use crate::in_time;
use crate::instances::{Instances, WantedInstances};
use crate::originals::mirrored;

/// In each account.
const DIAGNOSES_AT_ONCE: usize = 64;

impl Triage<'_> {
    /// Each account on its own, so that a cloud that does not answer holds up no other.
    pub(super) async fn survey_tenants<'o>(&self, scope: &Scope<'o>) -> Vec<Diagnosed<'o>> {
        let (all, mut by_account) = (&scope.all.tenants, BTreeMap::<_, Vec<_>>::new());
        for object in scope.wanted.iter().copied().filter(|it| it.cluster_api().is_some()) {
            if !(scope.is_whole && all.is_covered(object)) {
                let account = object.launches.first().map(|launch| &launch.account);
                by_account.entry(account).or_default().push(object);
            }
        }
        let survey = |objects: Vec<&'o Object>| async move {
            let live = objects.iter().filter(|it| !it.is_paused());
            let wanted =
                WantedInstances::from_iter(live.map(|it| all.related(it).holder_of_instance(it)));
            let instances = in_time(CLOUD_TIMEOUT, Instances::list(self.engine, wanted)).await;
            let diagnose = |object| self.diagnose_tenants(object, scope, instances.as_ref());
            stream::iter(objects)
                .map(diagnose)
                .buffered(DIAGNOSES_AT_ONCE)
                .collect::<Vec<_>>()
                .await
        };
        join_all(by_account.into_values().map(survey)).await.into_iter().flatten().collect()
    }

    async fn diagnose_tenants<'o>(
        &self,
        object: &'o Object,
        scope: &Scope<'o>,
        instances: Result<&Instances<'_>, &Unknown>,
    ) -> Diagnosed<'o> {
        let (all, waits) = (&scope.all.tenants, scope.waits(object));
        let related = all.related(object);
        let mut causes = if object.kind.is_set() {
            let (sets, machines): (Vec<_>, Vec<_>) =
                all.members(object).partition(|it| it.kind.is_set());
            let members = Members {
                sets,
                are_too_few: waits,
                are_busy: machines.iter().any(|it| Stage::of(it).is_some()),
                unlisted: all.unlisted_members(object),
            };
            self.diagnoser.diagnose_tenants_set(object, related, &members).await
        } else {
            self.diagnoser.diagnose_tenants_machine(object, related, instances).await
        };
        // A pause is a fault only where it holds something. OpenShift's mirrors are always paused.
        let is_held = waits && mirrored(object).is_none();
        if scope.is_whole && !is_held && causes.iter().any(|it| it.id == "paused") {
            causes = vec![Cause::not_checked("Some objects", "they are paused")];
        }
        Diagnosed {
            lacks_machines: waits && object.kind.is_set(),
            ..Diagnosed::new(object, causes)
        }
    }
}
