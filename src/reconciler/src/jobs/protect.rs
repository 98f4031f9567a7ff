//! Protects the images that the cluster uses from deletion, and lets go of those that it does not.

use std::sync::Arc;

use anyhow::{anyhow, ensure};
use async_trait::async_trait;
use machineguard_cluster::events::Topic;
use machineguard_model::{Account, SecretRef};
use machineguard_operations::Context;
use machineguard_operations::images::{self, ListedImage};
use machineguard_operations::protection::{Action, Plan, Reach, Standing, Step, managed_images};
use machineguard_process::metrics::register;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use crate::failures::Failures;
use crate::job::Job;

pub struct Protect {
    /// In place of each spec's own, for the writes.
    secret: Option<String>,
    in_use: Family<[(&'static str, &'static str); 1], Gauge>,
}

impl Protect {
    pub fn new(secret: Option<String>, registry: &mut Registry) -> Self {
        let help = "Images that the cluster uses, by their protection from deletion";
        Self { secret, in_use: register(registry, "images_in_use", help) }
    }

    fn account(&self, cx: &Context, listed: &ListedImage) -> Arc<Account> {
        let Some(name) = self.secret.clone() else { return Arc::clone(&listed.account) };
        let secret = SecretRef { namespace: cx.first_namespace().to_owned(), name };
        Arc::new(Account { secret, ..Account::clone(&listed.account) })
    }

    fn count(&self, plan: &Plan) {
        for standing in Standing::ALL {
            let steps = plan.steps.iter().filter(|it| it.is_wanted() && it.standing() == standing);
            let gauge = self.in_use.get_or_create(&[("protection", standing.as_str())]);
            gauge.set(steps.count().try_into().unwrap_or(i64::MAX));
        }
    }
}

#[async_trait]
impl Job for Protect {
    async fn pass(&self, cx: &Context) -> anyhow::Result<()> {
        ensure!(cx.cluster_info().infra_id.is_some(), "the cluster has no id, so give --infra-id");
        let managed = managed_images(&cx.client).await?;
        let listing = images::of_cluster(cx).await?;
        let mut plan = Plan::protect(listing, &managed, Reach::Own);
        plan.steps.retain(|step| !step.is_only_tenants());
        plan.execute(|listed| cx.engine.cloud(&self.account(cx, listed))).await;

        let mut failures = Failures::default();
        for step in &plan.steps {
            if let Some(error) = &step.error {
                failures.add(Err(anyhow!("image {}: {error}", step.title())));
            }
            let events = cx.cluster_events(&format!("image-{}", step.listed.image.id));
            failures.add(announce(&events, step).await);
        }
        let (events, unsearched) = (cx.cluster_events("protect"), plan.unsearched.join("; "));
        if unsearched.is_empty() {
            failures.add(events.resolve("ImageSearchSucceeded", "every use is known again").await);
        } else {
            let message =
                format!("no protection is lifted, since this was not searched: {unsearched}");
            failures.add(events.warn("ImageSearchIncomplete", &message).await);
            // Zeros would read as if no image were exposed.
            ensure!(!plan.steps.is_empty(), "found no image: {unsearched}");
        }
        self.count(&plan);
        failures.into_result()
    }
}

async fn announce(events: &Topic<'_>, step: &Step) -> Result<(), machineguard_cluster::Error> {
    let remedy = step.remedy().map(|remedy| format!("; {remedy}")).unwrap_or_default();
    let message = format!("image {}: {}{remedy}", step.title(), step.reason());
    match (step.action(), step.standing()) {
        _ if step.error.is_some() => events.warn("ImageProtectionFailed", &message).await,
        (Action::Protect | Action::Mark, _) => events.inform("ImageProtected", &message).await,
        (Action::Lift, _) => events.inform("ImageProtectionLifted", &message).await,
        (Action::Unmark, _) => events.inform("ImageReleased", &message).await,
        _ if !step.is_wanted() => Ok(()),
        (_, Standing::BlocksUninstall) => events.warn("ImageBlocksUninstall", &message).await,
        (_, standing) if standing.is_protected() => {
            events.resolve("ImageProtected", &message).await
        }
        // Most clusters on AWS boot from Red Hat's own AMIs.
        (_, Standing::OtherOwner) => events.inform("ImageNotProtected", &message).await,
        _ => events.warn("ImageNotProtected", &message).await,
    }
}
