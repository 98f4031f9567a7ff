//! Explains a HyperShift HostedControlPlane whose deletion is stuck and, when asked to, frees it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, bail};
use async_trait::async_trait;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ObjectReference;
use kube::api::DynamicObject;
use machineguard_model::resource::ResourceKind;
use machineguard_model::text::listed;
use machineguard_model::{Account, names};
use machineguard_operations::leaks::{
    ClaimSource, CloudAccount, ClusterClaimSource, Survey, list_anywhere,
};
use machineguard_operations::teardown::{
    self, HYPERSHIFT_GROUP, Holder, HostedCluster, Left, Plan, Progress,
};
use machineguard_process::flags::duration;

use super::Job;
use super::orphans::Treatment;
use crate::context::Context;
use crate::runner::shielded;

const KIND: &str = "HostedControlPlane";
const TOPIC: &str = "teardown";
/// For each stage. Long enough for an instance to go, after which its interfaces can.
const PATIENCE: Duration = Duration::from_secs(3 * 60);
const MAX_ANNOUNCED: usize = 50;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "HyperShift")]
pub struct HostedArgs {
    /// How long a HostedControlPlane may be deleting before its cloud is examined
    #[arg(long, env = "MACHINEGUARD_HOSTED_STUCK_AFTER", value_name = "DURATION", default_value = "30m", value_parser = duration)]
    hosted_stuck_after: Duration,

    /// What to do with the untracked instances and interfaces that its machine controller launched
    #[arg(
        long,
        env = "MACHINEGUARD_HOSTED_CLEANUP",
        value_name = "ACTION",
        default_value = "report"
    )]
    hosted_cleanup: Treatment,

    /// The Secret, in the first namespace, that reaches hosted clusters' resources
    /// [default: aws-cloud-credentials or openstack-cloud-credentials]
    #[arg(long, env = "MACHINEGUARD_HOSTED_CREDENTIALS_SECRET", value_name = "NAME")]
    hosted_credentials_secret: Option<String>,
}

pub struct Hosted {
    args: HostedArgs,
    max_deletions: usize,
}

impl Hosted {
    pub fn new(args: &HostedArgs, max_deletions: usize) -> Self {
        Self { args: args.clone(), max_deletions }
    }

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
        let site = CloudAccount(cx.engine.cloud(&Arc::new(account))?);
        let survey: Survey = site.survey(&cluster.owner).await?.into_iter().collect();
        let claims =
            ClusterClaimSource { client: &cx.client, namespaces: &cx.namespaces }.claims().await?;
        let plan = Plan::unattended(&survey, &claims);
        explain(cx, object, &plan, &site).await?;

        let steps = HostedCluster::cleanup(&plan, self.max_deletions);
        if self.args.hosted_cleanup == Treatment::Report || steps.is_empty() {
            return Ok(());
        }
        // Listed anew: the control planes before this one may have taken minutes.
        let all = HostedCluster::list(&cx.client).await?;
        let management = cx.engine.view().info();
        let own_id = management.infra_id.as_deref();
        if let Some(objection) =
            cluster.objection(&all, own_id, &claims, &plan, |other| self.is_stuck(other))
        {
            bail!("nothing is removed, because {objection}");
        }
        let log = |progress: Progress<'_>| {
            tracing::info!(infra_id = cluster.owner.infra_id, "{progress}")
        };
        let outcome =
            teardown::execute(&steps, site.owned_resources()?, &cluster.owner, PATIENCE, log).await;
        for id in &outcome.gone {
            let Some(resource) = survey.get(id) else { continue };
            let topic = format!("{TOPIC}-{id}");
            cx.events
                .inform(object, &topic, "TeardownRemoved", &format!("removed {resource}"))
                .await?;
        }
        let lost = teardown::lost(&plan.kept, &[], site.owned_resources()?, &cluster.owner).await?;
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
    fn name(&self) -> &'static str {
        "hosted"
    }

    async fn pass(&self, cx: &Context) -> anyhow::Result<()> {
        let namespace = cx.namespaces.first().map_or(names::DEFAULT_NAMESPACE, String::as_str);
        let secret = self.args.hosted_credentials_secret.as_deref();
        let mut result = Ok(());
        for control_plane in list_anywhere(&cx.client, HYPERSHIFT_GROUP, KIND).await? {
            let cluster = HostedCluster::new(&control_plane);
            let Some(account) =
                cluster.account(namespace, secret).filter(|_| self.is_stuck(&cluster))
            else {
                continue;
            };
            let object = reference(&control_plane);
            if let Err(error) = shielded(self.examine(cx, &object, &cluster, account)).await {
                let message = format!("{error:#}");
                let recorded = cx.events.warn(&object, TOPIC, "TeardownFailed", &message).await;
                let name = || format!("hosted cluster {}", cluster.owner.infra_id);
                result = result.and(recorded).and(Err(error).with_context(name));
            }
        }
        result
    }
}

/// An Event for each group that is held, so that no chain is cut off by another's length.
async fn explain(
    cx: &Context,
    object: &ObjectReference,
    plan: &Plan,
    site: &CloudAccount,
) -> anyhow::Result<()> {
    let would_go =
        |left: &&Left| left.resource.is_owned() && left.resource.kind <= ResourceKind::Interface;
    for Left { resource, reason } in plan.left.iter().filter(would_go).take(MAX_ANNOUNCED) {
        let (topic, message) =
            (format!("{TOPIC}-{}", resource.id), format!("{resource} stays: {reason}"));
        cx.events.inform(object, &topic, "TeardownLeft", &message).await?;
    }
    let held: Vec<&Holder> = plan.groups.iter().filter(|group| group.is_held()).collect();
    if held.is_empty() {
        let message = format!(
            "nothing in {} holds a security group of this cluster; if its resources are in another \
             account, they cannot be seen",
            site.place()
        );
        let topic = format!("{TOPIC}-unexplained");
        return cx.events.inform(object, &topic, "TeardownUnexplained", &message).await;
    }
    for group in held {
        let topic = format!("{TOPIC}-{}", group.id());
        cx.events.warn(object, &topic, "TeardownBlocked", &group.chains().join("; ")).await?;
    }
    Ok(())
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
