//! Explains a HyperShift HostedControlPlane whose deletion is stuck and, when asked to, frees it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::bail;
use async_trait::async_trait;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ObjectReference;
use kube::api::DynamicObject;
use machineguard_cluster::events::Topic;
use machineguard_model::Account;
use machineguard_model::resource::ResourceKind;
use machineguard_model::text::listed;
use machineguard_operations::Context;
use machineguard_operations::leaks::{ClaimSource, CloudAccount, CloudResources, list_anywhere};
use machineguard_operations::teardown::{
    self, HYPERSHIFT_GROUP, Holder, HostedCluster, Leftover, Plan, Progress,
};

use crate::args::{HostedArgs, LeakAction};
use crate::failures::{Failures, catch_panic};
use crate::job::Job;

const KIND: &str = "HostedControlPlane";
const TOPIC: &str = "teardown";
/// For each stage. Long enough for an instance to go, after which its interfaces can.
const STAGE_TIMEOUT: Duration = Duration::from_secs(3 * 60);
const MAX_ANNOUNCED: usize = 50;

pub struct Hosted {
    pub args: HostedArgs,
    pub max_deletions: usize,
}

impl Hosted {
    fn is_stuck(&self, cluster: &HostedCluster) -> bool {
        cluster.is_stuck(self.args.hosted_stuck_after, Timestamp::now())
    }

    async fn examine(
        &self,
        cx: &Context,
        object: &ObjectReference,
        cluster: &HostedCluster,
        account: Account,
    ) -> anyhow::Result<()> {
        let cloud = CloudAccount(cx.engine.cloud(&Arc::new(account))?);
        let resources: CloudResources = cloud.list(&cluster.owner).await?.into_iter().collect();
        let claims = cx.claim_source().claims().await?;
        let plan = Plan::unattended(&resources, &claims);
        explain(cx, object, &plan, &cloud).await?;

        let steps = HostedCluster::cleanup_steps(&plan, self.max_deletions);
        if self.args.hosted_cleanup == LeakAction::Report || steps.is_empty() {
            return Ok(());
        }
        // Listed anew: the control planes before this one may have taken minutes.
        let all = HostedCluster::list(&cx.client).await?;
        let management = cx.cluster_info();
        let own_id = management.infra_id.as_deref();
        if let Some(objection) =
            cluster.objection(&all, own_id, &claims, &plan, |other| self.is_stuck(other))
        {
            bail!("nothing is removed, because {objection}");
        }
        let log = |progress: Progress<'_>| {
            tracing::info!(infra_id = cluster.owner.infra_id, "{progress}")
        };
        let (api, owner) = (cloud.owned_resources()?, &cluster.owner);
        let outcome = teardown::execute(&steps, api, owner, STAGE_TIMEOUT, log).await;
        for id in &outcome.gone {
            let Some(resource) = resources.get(id) else { continue };
            subtopic(cx, object, id)
                .inform("TeardownRemoved", &format!("removed {resource}"))
                .await?;
        }
        let lost = teardown::lost_volumes(&plan.kept, &[], api, owner).await?;
        if !lost.is_empty() {
            bail!("PersistentVolumes' data is gone: {}", listed(lost.iter().map(|it| &it.id)));
        }
        if !outcome.failed.is_empty() {
            let failures = outcome.failed.iter().map(|(id, why)| format!("{id} ({why})"));
            bail!("cannot remove {}", listed(failures));
        }
        Ok(())
    }
}

#[async_trait]
impl Job for Hosted {
    async fn pass(&self, cx: &Context) -> anyhow::Result<()> {
        let namespace = cx.first_namespace();
        let secret = self.args.hosted_credentials_secret.as_deref();
        let mut failures = Failures::default();
        for control_plane in list_anywhere(&cx.client, HYPERSHIFT_GROUP, KIND).await? {
            let cluster = HostedCluster::new(&control_plane);
            let Some(account) =
                cluster.account(namespace, secret).filter(|_| self.is_stuck(&cluster))
            else {
                continue;
            };
            let object = reference(&control_plane);
            if let Err(error) = catch_panic(self.examine(cx, &object, &cluster, account)).await {
                let (message, id) = (format!("{error:#}"), &cluster.owner.infra_id);
                failures.add(Err(error.context(format!("hosted cluster {id}"))));
                let events = cx.events.topic(&object, TOPIC);
                failures.add(events.warn("TeardownFailed", &message).await);
            }
        }
        failures.into_result()
    }
}

/// An Event for each group that is held, so that no chain is cut off by another's length.
async fn explain(
    cx: &Context,
    object: &ObjectReference,
    plan: &Plan,
    cloud: &CloudAccount,
) -> anyhow::Result<()> {
    let would_go = |left: &&Leftover| {
        left.resource.is_owned() && left.resource.kind <= ResourceKind::Interface
    };
    for Leftover { resource, reason } in plan.left.iter().filter(would_go).take(MAX_ANNOUNCED) {
        let message = format!("{resource} stays: {reason}");
        subtopic(cx, object, &resource.id).inform("TeardownLeft", &message).await?;
    }
    let held: Vec<&Holder> = plan.groups.iter().filter(|group| group.is_held()).collect();
    if held.is_empty() {
        let message = format!(
            "nothing in {} holds a security group of this cluster; if its resources are in another \
             account, they cannot be seen",
            cloud.place()
        );
        subtopic(cx, object, "unexplained").inform("TeardownUnexplained", &message).await?;
    }
    for group in held {
        subtopic(cx, object, group.id())
            .warn("TeardownBlocked", &group.chains().join("; "))
            .await?;
    }
    Ok(())
}

fn subtopic<'a>(cx: &'a Context, object: &ObjectReference, suffix: &str) -> Topic<'a> {
    cx.events.topic(object, &format!("{TOPIC}-{suffix}"))
}

fn reference(control_plane: &DynamicObject) -> ObjectReference {
    let DynamicObject { types, metadata, .. } = control_plane;
    ObjectReference {
        api_version: types.as_ref().map(|types| types.api_version.clone()),
        kind: Some(KIND.to_owned()),
        namespace: metadata.namespace.clone(),
        name: metadata.name.clone(),
        uid: metadata.uid.clone(),
        ..ObjectReference::default()
    }
}
