//! `machineguard probe`: does the API server really call the webhooks?

use std::process::ExitCode;
use std::time::Duration;

use anyhow::bail;
use kube::Client;
use machineguard_cluster::{ClusterArgs, Connection, resources};
use machineguard_model::Family;
use machineguard_model::text::{one_line, shortened};
use machineguard_operations::probe::{Outcome, Webhook, probe_policies, probe_tenant};

use crate::cluster_name::ClusterName;
use crate::output::print;

const NAMING_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
#[command(
    after_help = "Exits 0 if every webhook answers, 1 if not. Nothing is stored.\n\nExample:\n  machineguard probe -n openshift-machine-api"
)]
pub struct Args {
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Connection { client, context } = args.cluster.required_connection().await?;
    let tenants = args.cluster.tenant_scope();
    if args.cluster.namespaces.is_empty() && tenants.families().next().is_none() {
        bail!("there is nothing to probe: with --no-machine-api, give a --tenant-namespace");
    }
    let mut answers = Vec::new();
    'namespaces: for namespace in &args.cluster.namespaces {
        for webhook in Webhook::BOTH {
            let subject = format!("{namespace}: the {} webhook", webhook.as_str());
            let outcome = webhook.probe(&client, namespace).await?;
            if matches!(&outcome, Outcome::Refused(reply) if reply.is_of_unknown_kind()) {
                print("The Machine API is not installed, so its webhooks were not tried\n")?;
                break 'namespaces;
            }
            answers.push(report(&subject, &format!("a Machine in {namespace}"), outcome)?);
        }
    }
    for family in tenants.families() {
        let (name, kind) = match family {
            Family::HyperShift => ("HyperShift", "NodePool"),
            _ => ("Cluster API", "Machine"),
        };
        // One stands for all.
        let any = || vec![client.default_namespace().to_owned()];
        for namespace in tenants.namespaces(family).unwrap_or_else(any) {
            let Some(outcome) = probe_tenant(&client, family, &namespace).await? else {
                print(&format!("{name} is not installed, so its webhook was not tried\n"))?;
                break;
            };
            let subject = format!("{namespace}: the webhook for {name}");
            answers.push(report(&subject, &format!("a {kind} in {namespace}"), outcome)?);
        }
    }
    if answers.is_empty() {
        let outcome = probe_policies(&client).await?;
        answers.push(report("the webhook for MachinePolicies", "a MachinePolicy", outcome)?);
    }
    let infra_id = infra_id(&client).await.or(args.cluster.infra_id);
    print(&ClusterName { context, infra_id, ..ClusterName::default() }.line())?;
    Ok(if answers.contains(&false) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// Gives whether the webhook answered.
fn report(webhook: &str, object: &str, outcome: Outcome) -> anyhow::Result<bool> {
    match &outcome {
        Outcome::Answered => print(&format!("{webhook} answers\n"))?,
        Outcome::Refused(reply) if reply.is_of_unknown_kind() => {
            bail!("cannot dry-run {object}: this cluster has no machineguard")
        }
        Outcome::Refused(reply) => bail!("cannot dry-run {object}: {}", reply.message),
        Outcome::Silent(reply) => {
            let message = shortened(&reply.message, 300);
            let instead = format!("(HTTP {}) {}", reply.code, one_line(&message));
            print(&format!("{webhook} did NOT answer {instead}\n"))?;
        }
    }
    Ok(matches!(outcome, Outcome::Answered))
}

/// A probe needs no right to read it.
async fn infra_id(client: &Client) -> Option<String> {
    let api = resources::config_api(client, "Infrastructure");
    let found = tokio::time::timeout(NAMING_TIMEOUT, api.get("cluster")).await.ok()?.ok()?;
    found.data.pointer("/status/infrastructureName")?.as_str().map(str::to_owned)
}
