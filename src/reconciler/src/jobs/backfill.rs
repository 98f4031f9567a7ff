//! Gives our annotation to the Machines that admission never saw, which ends the nil-map crash loop
//! of an unpatched machine controller.

use anyhow::bail;
use async_trait::async_trait;
use futures::StreamExt;
use machineguard_cluster::{cannot, resources, status_code};
use machineguard_model::metadata::Metadata;
use machineguard_model::{Kind, Object, names};
use machineguard_operations::Context;
use serde_json::json;

use crate::failures::Failures;
use crate::job::Job;
use crate::visit;

const ATTEMPTS: usize = 5;

pub struct Backfill;

#[async_trait]
impl Job for Backfill {
    fn needs_infrastructure(&self) -> bool {
        false
    }

    async fn pass(&self, cx: &Context) -> anyhow::Result<()> {
        let (mut failures, mut pending) = (Failures::default(), Vec::new());
        for namespace in &cx.namespaces {
            let mut machines = cx.list(Kind::Machine, namespace);
            while let Some(machine) = machines.next().await {
                failures.add(machine.map(|machine| {
                    if needs_annotation(&machine) {
                        let deleting = machine.is_deleting();
                        let Metadata { name, resource_version, .. } = machine.metadata;
                        pending.push((deleting, namespace, name, resource_version));
                    }
                }));
            }
        }
        // It is a Machine being deleted that crashes the controller.
        pending.sort_by_key(|(deleting, ..)| !deleting);
        for (_, namespace, name, version) in pending {
            failures.add(match annotate(cx, namespace, &name, &version).await {
                Ok(false) => annotate_current(cx, namespace, &name).await,
                outcome => outcome.map(drop),
            });
        }
        failures.into_result()
    }

    async fn follow(&self, cx: &Context) {
        visit::each_change(cx, Kind::Machine, |machine| async move {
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

/// Cluster API's sync controller would take the annotation off a Machine that it owns, and we would put it back.
fn needs_annotation(machine: &Object) -> bool {
    !machine.metadata.annotations.contains_key(names::GUARDED_KEY)
        && !machine.belongs_to_cluster_api()
}

async fn annotate_current(cx: &Context, namespace: &str, name: &str) -> anyhow::Result<()> {
    for _ in 0..ATTEMPTS {
        let machine = cx.get(Kind::Machine, namespace, name).await?;
        let Some(machine) = machine.filter(needs_annotation) else { return Ok(()) };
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
    let api = resources::machine_api(&cx.client, Kind::Machine, namespace);
    match resources::merge_patch(api, name, json!({"metadata": metadata})).await {
        Ok(()) => tracing::info!(namespace, name, "annotated a Machine"),
        Err(error) if status_code(&error) == Some(404) => {}
        Err(error) if status_code(&error) == Some(409) => return Ok(false),
        Err(error) => bail!(cannot(format!("annotate Machine {name}"))(error)),
    }
    Ok(true)
}
