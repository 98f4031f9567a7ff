//! Asks every context of the kubeconfig whether the cluster to be torn down is alive.

use anyhow::bail;
use futures::{StreamExt, stream};
use kube::Client;
use machineguard_cluster::ClusterArgs;
use machineguard_model::resource::Owner;
use machineguard_model::text::{one_line, quoted};
use machineguard_operations::leaks::{Claims, ClusterClaimSource};
use machineguard_operations::teardown::{self, Liveness};
use url::Url;

use crate::fleet::logins::{CONCURRENCY, Logins};
use crate::output::{self, eprint_line};

struct Answer {
    /// `context "prod"`.
    from: String,
    /// Whether it is likely enough to be that cluster that it has to give an answer.
    must_answer: bool,
    liveness: Liveness,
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
    for Answer { from, must_answer, liveness } in answers {
        match liveness {
            Liveness::Alive(how, theirs) => {
                objections.push(format!("the cluster of {from} {how}"));
                claims.merge(theirs.only_persistent_volumes());
            }
            Liveness::Unclear(why) if must_answer => {
                let why = format!("cannot be checked ({why})");
                objections.push(format!("the cluster of {from} may be {id}, and {why}"));
                claims.merge(Claims::with_unread_volumes());
            }
            Liveness::Unclear(why) => doubts.push(format!("{from} cannot be checked ({why})")),
            Liveness::Unreachable(why) => doubts.push(format!("{from} is unreachable ({why})")),
            Liveness::Emptied(theirs) => {
                confirmed = true;
                claims.merge(theirs);
            }
            Liveness::Another(theirs) => {
                doubts.push(format!("{from} is another cluster"));
                claims.merge(theirs);
            }
        }
    }
    if !objections.is_empty() && !allow_live {
        let objections = objections.join("; ");
        bail!("refusing: {objections}. To destroy it anyway, add --allow-live-cluster");
    }
    objections.iter().for_each(output::warn);
    if objections.is_empty() && !confirmed {
        anstream::eprintln!("note: nothing confirms that {id} is out of use:");
        doubts.iter().for_each(|doubt| eprint_line(format!("  {doubt}")));
    }
    Ok(claims)
}

async fn ask_all(args: &ClusterArgs, owner: &Owner) -> anyhow::Result<Vec<Answer>> {
    let kubeconfig = args.merged_kubeconfig()?.unwrap_or_default();
    let chosen = args.context().map(str::to_owned).or(kubeconfig.current_context.clone());
    let chosen = chosen.filter(|name| !name.is_empty());
    let mut answers = Vec::new();
    if (chosen.is_some() || kubeconfig.contexts.is_empty())
        && let Some(client) = args.client().await.transpose()
    {
        let from = chosen.as_deref().map_or_else(|| "this pod".to_owned(), context_label);
        answers.push(Answer { from, must_answer: true, liveness: ask(client, owner).await });
    }

    let logins = Logins::new(kubeconfig);
    let all = logins.of(chosen.as_deref().into_iter().chain(logins.contexts()));
    let others = all.iter().skip(usize::from(chosen.is_some())).map(async |login| Answer {
        from: context_label(login.context),
        must_answer: serves(login.server, &owner.infra_id),
        liveness: ask(logins.connect(login).await, owner).await,
    });
    answers.extend(stream::iter(others).buffered(CONCURRENCY).collect::<Vec<_>>().await);
    Ok(answers)
}

fn context_label(context: &str) -> String {
    format!("context {}", quoted(context))
}

async fn ask(client: Result<Client, impl ToString>, owner: &Owner) -> Liveness {
    match client {
        Ok(client) => {
            let cluster = ClusterClaimSource { client: &client, namespaces: &owner.namespaces };
            teardown::liveness(&cluster, &owner.infra_id).await
        }
        Err(error) => Liveness::Unclear(error.to_string()),
    }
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
