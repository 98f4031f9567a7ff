//! Asks every context of the kubeconfig whether the cluster to be torn down is alive.

use std::collections::BTreeSet;
use std::thread;
use std::time::Duration;

use anyhow::{Context as _, bail};
use futures::{StreamExt, stream};
use kube::Client;
use kube::config::{ExecInteractiveMode, Kubeconfig};
use machineguard_cluster::{ClusterArgs, client_of_context};
use machineguard_model::resource::Owner;
use machineguard_model::text::{one_line, quoted};
use machineguard_operations::leaks::{Claims, ClusterClaimSource};
use machineguard_operations::teardown::{self, Presence};
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use url::Url;

const CONCURRENCY: usize = 32;
const LOGIN_TIMEOUT: Duration = Duration::from_secs(15);

struct Answer {
    /// `context "prod"`.
    from: String,
    /// Whether it is likely enough to be that cluster that it has to give an answer.
    suspect: bool,
    presence: Presence,
}

/// What the clusters track, which is to be left. Refuses a living cluster unless `allow_live`.
pub async fn check(args: &ClusterArgs, owner: &Owner, allow_live: bool) -> anyhow::Result<Claims> {
    let id = one_line(&owner.infra_id);
    let (mut claims, mut confirmed) = (Claims::default(), false);
    let (mut objections, mut doubts) = (Vec::new(), Vec::new());
    let answers = ask_all(args, owner).await?;
    if answers.is_empty() {
        doubts.push("there is no kubeconfig".to_owned());
    }
    for Answer { from, suspect, presence } in answers {
        match presence {
            Presence::Alive(how, theirs) => {
                objections.push(format!("the cluster of {from} {how}"));
                claims.absorb(theirs.only_persistent_volumes());
            }
            Presence::Unclear(why) if suspect => {
                objections.push(format!(
                    "the cluster of {from} may be {id}, and cannot be checked ({why})"
                ));
                claims.absorb(Claims::with_unread_volumes());
            }
            Presence::Unclear(why) => doubts.push(format!("{from} cannot be checked ({why})")),
            Presence::Unreachable(why) => doubts.push(format!("{from} is unreachable ({why})")),
            Presence::Emptied(theirs) => {
                confirmed = true;
                claims.absorb(theirs);
            }
            Presence::Another(theirs) => {
                doubts.push(format!("{from} is another cluster"));
                claims.absorb(theirs);
            }
        }
    }
    if !objections.is_empty() && !allow_live {
        bail!(
            "refusing: {}. To destroy it anyway, add --allow-live-cluster",
            objections.join("; ")
        );
    }
    for objection in &objections {
        anstream::eprintln!("warning: {}", one_line(objection));
    }
    if objections.is_empty() && !confirmed {
        anstream::eprintln!("note: nothing confirms that {id} is out of use:");
        doubts.iter().for_each(|doubt| anstream::eprintln!("  {}", one_line(doubt)));
    }
    Ok(claims)
}

async fn ask_all(args: &ClusterArgs, owner: &Owner) -> anyhow::Result<Vec<Answer>> {
    let mut kubeconfig = args.merged_kubeconfig()?.unwrap_or_default();
    let chosen = args.context.clone().or(kubeconfig.current_context.clone());
    let chosen = chosen.filter(|name| !name.is_empty());
    let mut answers = Vec::new();
    if (chosen.is_some() || kubeconfig.contexts.is_empty())
        && let Some(client) = args.client().await.transpose()
    {
        let from = chosen.as_deref().map_or_else(|| "this pod".to_owned(), called);
        answers.push(Answer { from, suspect: true, presence: ask(client, owner).await });
    }

    // Several credential plug-ins at once must not prompt on the one terminal.
    let users = kubeconfig.auth_infos.iter_mut().filter_map(|user| user.auth_info.as_mut());
    for plugin in users.filter_map(|user| user.exec.as_mut()) {
        plugin.interactive_mode = Some(ExecInteractiveMode::Never);
    }
    let kubeconfig = &kubeconfig;
    let others = other_contexts(kubeconfig, chosen.as_deref()).map(async |(name, server)| {
        let presence = ask(connect(kubeconfig.clone(), name).await, owner).await;
        Answer { from: called(name), suspect: serves(server, &owner.infra_id), presence }
    });
    answers.extend(stream::iter(others).buffered(CONCURRENCY).collect::<Vec<_>>().await);
    Ok(answers)
}

fn called(context: &str) -> String {
    format!("context {}", quoted(context))
}

async fn ask(client: Result<Client, impl ToString>, owner: &Owner) -> Presence {
    match client {
        Ok(client) => {
            let claim_source =
                ClusterClaimSource { client: &client, namespaces: &owner.namespaces };
            teardown::presence(&claim_source, &owner.infra_id).await
        }
        // Without its source, since a plug-in's error may quote its output, and so a token.
        Err(error) => Presence::Unclear(error.to_string()),
    }
}

/// With their servers. `oc project` makes a context for each namespace, and one of them will do.
fn other_contexts<'a>(
    kubeconfig: &'a Kubeconfig,
    chosen: Option<&'a str>,
) -> impl Iterator<Item = (&'a str, &'a str)> {
    let all = kubeconfig.contexts.iter().filter_map(|it| Some((&*it.name, it.context.as_ref()?)));
    let asked = all.clone().filter(|(name, _)| Some(*name) == chosen);
    let mut logins: BTreeSet<_> = asked.map(|(_, it)| (&it.cluster, &it.user)).collect();
    all.filter(move |&(_, it)| logins.insert((&it.cluster, &it.user))).map(|(name, context)| {
        let cluster = kubeconfig.clusters.iter().find(|it| it.name == context.cluster);
        let server = cluster.and_then(|it| it.cluster.as_ref()?.server.as_deref());
        (name, server.unwrap_or_default())
    })
}

/// On a thread of its own, since kube waits for a credential plug-in with no time-out.
async fn connect(kubeconfig: Kubeconfig, context: &str) -> anyhow::Result<Client> {
    let (runtime, (sender, client)) = (Handle::current(), oneshot::channel());
    let context = context.to_owned();
    thread::spawn(move || {
        let _entered = runtime.enter();
        sender.send(client_of_context(&kubeconfig, &context)).ok();
    });
    let client = tokio::time::timeout(LOGIN_TIMEOUT, client).await;
    let client =
        client.ok().and_then(Result::ok).context("its credential plug-in gave no answer")?;
    Ok(client?)
}

/// An id is the cluster's name, perhaps cut short, and a suffix. Its API is at `api.NAME.DOMAIN`.
fn serves(server: &str, infra_id: &str) -> bool {
    let name = infra_id.rsplit_once('-').map_or(infra_id, |(name, _)| name);
    let url = Url::parse(server).ok();
    let label = url.as_ref().and_then(|url| url.domain()?.split('.').nth(1));
    label.is_some_and(|label| label == name || (name.len() >= 20 && label.starts_with(name)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_is_suspected_by_the_clusters_name() {
        assert!(serves("https://api.demo.example.com:6443", "demo-x7k2p"));
        assert!(serves("https://api.a-very-long-cluster-name.test", "a-very-long-cluster-n-x7k2p"));
        assert!(!serves("https://api.demo2.example.com:6443", "demo-x7k2p"));
        assert!(!serves("https://127.0.0.1:6443", "0-x7k2p"));
    }
}
