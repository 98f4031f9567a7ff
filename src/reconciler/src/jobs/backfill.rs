//! Gives our annotation to the Machines that admission never saw, which ends the nil-map crash loop
//! of an unpatched machine controller.

use anyhow::Context as _;
use async_trait::async_trait;
use futures::StreamExt;
use kube::api::{Patch, PatchParams};
use machineguard_cluster::{resources, status_code};
use machineguard_model::{Kind, names};
use serde_json::json;

use super::Job;
use crate::changes;
use crate::context::Context;
use crate::failures::Failures;
use crate::objects;

pub struct Backfill;

#[async_trait]
impl Job for Backfill {
    fn name(&self) -> &'static str {
        "backfill"
    }

    async fn pass(&self, cx: &Context) -> anyhow::Result<()> {
        let (mut failures, mut bare) = (Failures::default(), Vec::new());
        for namespace in &cx.namespaces {
            let mut machines = objects::list(cx, Kind::Machine, namespace);
            while let Some(machine) = machines.next().await {
                failures.note(machine.map(|machine| {
                    if !machine.metadata.annotations.contains_key(names::GUARDED_KEY) {
                        bare.push((machine.is_deleting(), namespace, machine.metadata.name));
                    }
                }));
            }
        }
        // It is a Machine being deleted that crashes the controller.
        bare.sort_by_key(|(deleting, ..)| !deleting);
        for (_, namespace, name) in bare {
            failures.note(annotate(cx, namespace, &name).await);
        }
        failures.into_result()
    }

    async fn follow(&self, cx: &Context) {
        changes::follow(cx, Kind::Machine, |machine| async move {
            let guarded =
                machine.annotations.is_some_and(|all| all.contains_key(names::GUARDED_KEY));
            match machine.namespace.zip(machine.name) {
                Some((namespace, name)) if !guarded => annotate(cx, &namespace, &name).await,
                _ => Ok(()),
            }
        })
        .await;
    }
}

async fn annotate(cx: &Context, namespace: &str, name: &str) -> anyhow::Result<()> {
    let patch = Patch::Merge(json!({"metadata": {"annotations": {names::GUARDED_KEY: "true"}}}));
    let params =
        PatchParams { field_manager: Some(crate::NAME.to_owned()), ..PatchParams::default() };
    match resources::machine_api(&cx.client, Kind::Machine, namespace)
        .patch(name, &params, &patch)
        .await
    {
        Ok(_) => tracing::info!(namespace, name, "annotated a Machine"),
        Err(error) if status_code(&error) == Some(404) => {}
        Err(error) => return Err(error).with_context(|| format!("cannot annotate Machine {name}")),
    }
    Ok(())
}
