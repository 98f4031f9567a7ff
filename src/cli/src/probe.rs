//! `machineguard probe`: does the API server really call both webhooks?

use std::process::ExitCode;
use std::time::Duration;

use anyhow::bail;
use kube::Client;
use machineguard_cluster::{ClusterArgs, Connection, resources};
use machineguard_model::text::{one_line, shortened};
use machineguard_operations::probe::{Outcome, Webhook};

use crate::cluster_name::ClusterName;
use crate::output::print;

const NAMING_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
#[command(
    after_help = "Exits 0 if both webhooks answer, 1 if not. Nothing is stored.\n\nExample:\n  machineguard probe -n openshift-machine-api"
)]
pub struct Args {
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Connection { client, context } = args.cluster.required_connection().await?;
    let mut code = ExitCode::SUCCESS;
    for namespace in &args.cluster.namespaces {
        for webhook in Webhook::BOTH {
            let subject = format!("{namespace}: the {} webhook", webhook.as_str());
            match webhook.probe(&client, namespace).await? {
                Outcome::Answered => print(&format!("{subject} answers\n"))?,
                Outcome::Refused(reply) => {
                    bail!("cannot dry-run a Machine in {namespace}: {}", reply.message)
                }
                Outcome::Silent(reply) => {
                    let message = shortened(&reply.message, 300);
                    let instead = format!("(HTTP {}) {}", reply.code, one_line(&message));
                    print(&format!("{subject} did NOT answer {instead}\n"))?;
                    code = ExitCode::FAILURE;
                }
            }
        }
    }
    let infra_id = infra_id(&client).await.or(args.cluster.infra_id);
    print(&ClusterName { context, infra_id, ..ClusterName::default() }.line())?;
    Ok(code)
}

/// A probe needs no right to read it.
async fn infra_id(client: &Client) -> Option<String> {
    let api = resources::config_api(client, "Infrastructure");
    let found = tokio::time::timeout(NAMING_TIMEOUT, api.get("cluster")).await.ok()?.ok()?;
    found.data.pointer("/status/infrastructureName")?.as_str().map(str::to_owned)
}
