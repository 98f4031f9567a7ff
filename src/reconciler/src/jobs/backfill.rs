//! Gives our annotation to the Machines that admission never saw, which ends the nil-map crash loop
//! of an unpatched machine controller.

use anyhow::{Context as _, bail};
use async_trait::async_trait;
use futures::StreamExt;
use kube::api::{Patch, PatchParams};
use machineguard_cluster::{resources, status_code};
use machineguard_model::metadata::Metadata;
use machineguard_model::{Kind, Object, names};
use serde_json::json;

use super::Job;
use crate::context::Context;
use crate::failures::Failures;
use crate::{changes, objects};

const ATTEMPTS: usize = 5;

pub struct Backfill;

#[async_trait]
impl Job for Backfill {
    fn name(&self) -> &'static str {
        "backfill"
    }

    fn needs_infrastructure(&self) -> bool {
        false
    }

    async fn pass(&self, cx: &Context) -> anyhow::Result<()> {
        let (mut failures, mut bare) = (Failures::default(), Vec::new());
        for namespace in &cx.namespaces {
            let mut machines = objects::list(cx, Kind::Machine, namespace);
            while let Some(machine) = machines.next().await {
                failures.note(machine.map(|machine| {
                    if is_due(&machine) {
                        let deleting = machine.is_deleting();
                        let Metadata { name, resource_version, .. } = machine.metadata;
                        bare.push((deleting, namespace, name, resource_version));
                    }
                }));
            }
        }
        // It is a Machine being deleted that crashes the controller.
        bare.sort_by_key(|(deleting, ..)| !deleting);
        for (_, namespace, name, version) in bare {
            failures.note(match annotate(cx, namespace, &name, &version).await {
                Ok(false) => annotate_current(cx, namespace, &name).await,
                outcome => outcome.map(drop),
            });
        }
        failures.into_result()
    }

    async fn follow(&self, cx: &Context) {
        changes::follow(cx, Kind::Machine, |machine| async move {
            let guarded =
                machine.annotations.is_some_and(|all| all.contains_key(names::GUARDED_KEY));
            match machine.namespace.zip(machine.name) {
                Some((namespace, name)) if !guarded => {
                    annotate_current(cx, &namespace, &name).await
                }
                _ => Ok(()),
            }
        })
        .await;
    }
}

/// Cluster API's sync controller would take the annotation off a mirror, and we would put it back.
fn is_due(machine: &Object) -> bool {
    !machine.metadata.annotations.contains_key(names::GUARDED_KEY)
        && !machine.belongs_to_cluster_api()
}

async fn annotate_current(cx: &Context, namespace: &str, name: &str) -> anyhow::Result<()> {
    for _ in 0..ATTEMPTS {
        let machine = objects::get(cx, Kind::Machine, namespace, name).await?;
        let Some(machine) = machine.filter(is_due) else { return Ok(()) };
        if annotate(cx, namespace, name, &machine.metadata.resource_version).await? {
            return Ok(());
        }
    }
    bail!("cannot annotate Machine {name}, which keeps changing")
}

/// False if the Machine is no longer at `version`, and so may be Cluster API's by now.
async fn annotate(
    cx: &Context,
    namespace: &str,
    name: &str,
    version: &str,
) -> anyhow::Result<bool> {
    let metadata = json!({"resourceVersion": version, "annotations": {names::GUARDED_KEY: "true"}});
    let patch = Patch::Merge(json!({"metadata": metadata}));
    let params =
        PatchParams { field_manager: Some(crate::NAME.to_owned()), ..PatchParams::default() };
    let api = resources::bounded_api(&cx.client, Kind::Machine, namespace);
    match api.patch(name, &params, &patch).await {
        Ok(_) => tracing::info!(namespace, name, "annotated a Machine"),
        Err(error) if status_code(&error) == Some(404) => {}
        Err(error) if status_code(&error) == Some(409) => return Ok(false),
        Err(error) => return Err(error).with_context(|| format!("cannot annotate Machine {name}")),
    }
    Ok(true)
}
