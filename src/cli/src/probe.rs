//! `machineguard probe`: does the API server really call the webhooks?

use std::fmt;
use std::time::Duration;

use anyhow::{bail, ensure};
use kube::Client;
use machineguard_cluster::{ClusterArgs, Connection, resources};
use machineguard_model::Family;
use machineguard_model::text::{one_line, shortened};
use machineguard_operations::probe::{Outcome, Webhook, probe_policies, probe_tenant};
use serde::Serialize;

use crate::cluster_name::ClusterName;
use crate::output::Format;
use crate::setup;
use crate::status::Status;

const NAMING_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_REPLY_CHARS: usize = 300;

const EXAMPLES: &str = "\
Examples:
  machineguard probe
  machineguard probe --tenant-namespace team-a -o json

Exit status:
  0  every webhook answers; nothing is stored
  1  a webhook does not answer
  2  could not run, or may not make the dry run";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_args(setup::without_tenant_flags))]
pub struct Args {
    /// How to print the report
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,

    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    #[serde(skip_serializing_if = "ClusterName::is_unknown")]
    cluster: ClusterName,
    webhooks: Vec<Tried>,
    not_installed: Vec<Family>,
}

#[derive(Serialize)]
struct Tried {
    /// `None` for MachinePolicies, as is `namespace`.
    family: Option<Family>,
    namespace: Option<String>,
    #[serde(rename = "type")]
    webhook: &'static str,
    answered: bool,
    /// What came instead.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

pub async fn run(args: Args) -> anyhow::Result<Status> {
    let Connection { client, context } = args.cluster.required_connection().await?;
    ensure!(
        !args.cluster.namespaces.is_empty()
            || args.cluster.tenant_scope().families().next().is_some(),
        "there is nothing to probe: with --no-machine-api, give a --tenant-namespace"
    );
    let mut report = Report::default();
    let tried = try_each(&client, &args.cluster, &mut report).await;
    let infra_id = infra_id(&client).await.or(args.cluster.infra_id);
    report.cluster = ClusterName { context, infra_id, ..ClusterName::default() };
    let is_silent = report.webhooks.iter().any(|it| !it.answered);
    // A later dry run that is refused must not hide a webhook that did not answer.
    if tried.is_ok() || is_silent {
        args.output.print(&report)?;
    }
    tried.map(|()| Status::fault_if(is_silent))
}

async fn try_each(client: &Client, args: &ClusterArgs, report: &mut Report) -> anyhow::Result<()> {
    let tenants = args.tenant_scope();
    'namespaces: for namespace in &args.namespaces {
        for webhook in Webhook::BOTH {
            let outcome = webhook.probe(client, namespace).await?;
            if matches!(&outcome, Outcome::Refused(reply) if reply.is_of_unknown_kind()) {
                report.not_installed.push(Family::MachineApi);
                break 'namespaces;
            }
            report.add(webhook, Some((Family::MachineApi, namespace)), outcome)?;
        }
    }
    for family in tenants.families() {
        // One stands for all.
        let any = || vec![client.default_namespace().to_owned()];
        for namespace in tenants.namespaces(family).unwrap_or_else(any) {
            let Some(outcome) = probe_tenant(client, family, &namespace).await? else {
                report.not_installed.push(family);
                break;
            };
            report.add(Webhook::Validating, Some((family, &namespace)), outcome)?;
        }
    }
    if report.webhooks.is_empty() {
        report.add(Webhook::Validating, None, probe_policies(client).await?)?;
    }
    Ok(())
}

/// A probe needs no right to read it.
async fn infra_id(client: &Client) -> Option<String> {
    let api = resources::config_api(client, "Infrastructure");
    let found = tokio::time::timeout(NAMING_TIMEOUT, api.get("cluster")).await.ok()?.ok()?;
    found.data.pointer("/status/infrastructureName")?.as_str().map(str::to_owned)
}

impl Report {
    /// Fails if the dry run never reached admission.
    fn add(
        &mut self,
        webhook: Webhook,
        place: Option<(Family, &str)>,
        outcome: Outcome,
    ) -> anyhow::Result<()> {
        let object = match place {
            Some((Family::HyperShift, namespace)) => format!("a NodePool in {namespace}"),
            Some((_, namespace)) => format!("a Machine in {namespace}"),
            None => "a MachinePolicy".to_owned(),
        };
        let reason = match outcome {
            Outcome::Answered => None,
            Outcome::Refused(reply) if reply.is_of_unknown_kind() => {
                bail!("cannot dry-run {object}: this cluster has no machineguard")
            }
            Outcome::Refused(reply) => bail!("cannot dry-run {object}: {}", reply.message),
            Outcome::Silent(reply) => {
                let message = shortened(&reply.message, MAX_REPLY_CHARS);
                Some(format!("(HTTP {}) {message}", reply.code))
            }
        };
        let (family, namespace) = place.map(|(family, it)| (family, it.to_owned())).unzip();
        let (webhook, answered) = (webhook.as_str(), reason.is_none());
        self.webhooks.push(Tried { family, namespace, webhook, answered, reason });
        Ok(())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for family in &self.not_installed {
            let webhooks =
                if *family == Family::MachineApi { "webhooks were" } else { "webhook was" };
            writeln!(out, "{} is not installed, so its {webhooks} not tried", name(*family))?;
        }
        for Tried { family, namespace, webhook, reason, .. } in &self.webhooks {
            namespace.iter().try_for_each(|namespace| write!(out, "{namespace}: "))?;
            match family {
                Some(Family::MachineApi) => write!(out, "the {webhook} webhook"),
                Some(family) => write!(out, "the webhook for {}", name(*family)),
                None => write!(out, "the webhook for MachinePolicies"),
            }?;
            match reason {
                None => writeln!(out, " answers"),
                Some(instead) => writeln!(out, " did NOT answer {}", one_line(instead)),
            }?;
        }
        out.write_str(&self.cluster.line())
    }
}

fn name(family: Family) -> &'static str {
    match family {
        Family::MachineApi => "The Machine API",
        Family::ClusterApi => "Cluster API",
        Family::HyperShift => "HyperShift",
    }
}
