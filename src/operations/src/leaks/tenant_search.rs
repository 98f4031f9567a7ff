//! The leaks of Cluster API's and HyperShift's clusters. Nothing here can delete one.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use futures::future::join_all;
use machineguard_cluster::Unlisted;
use machineguard_engine::Engine;
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::resource::{Resource, ResourceKind};
use machineguard_model::tenancy::OPENSHIFT_NAMESPACE;
use machineguard_model::{Kind, Object, ObjectName};
use serde_json::json;

use super::claim_source::claims_by_namespace;
use super::origin::direct_evidence;
use super::tenant_clusters::{self, TenantCluster};
use super::{Claims, CloudAccount, CloudResources, Error, Leak, Origins, SearchScope, find};
use crate::{Tenants, in_time};

/// For one cluster.
const LISTING_TIMEOUT: Duration = Duration::from_secs(60);
/// After this, no further cluster of an account is begun, so that the others' results come out.
const TIME_FOR_AN_ACCOUNT: Duration = Duration::from_secs(10 * 60);

/// What the search of one Cluster or HostedCluster gave.
pub struct Searched {
    /// Without its spec and status.
    pub cluster: Object,
    pub places: BTreeSet<String>,
    pub leaks: Vec<TenantLeak>,
    /// While there is one, there may be more leaks.
    pub gaps: Vec<Gap>,
}

pub struct TenantLeak {
    pub leak: Leak,
    pub place: String,
    /// What shows that a machine controller launched it.
    pub origin: Option<String>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Gap {
    #[error("it is paused, as during `clusterctl move`, so some of its objects may be elsewhere")]
    Paused,
    /// No later search would do better.
    #[error("{0}")]
    NotCovered(String),
    #[error("{0}")]
    Failed(String),
}

type Listed = Result<(SearchScope, CloudResources), Gap>;

/// Each cluster is searched in its own accounts, and one that fails holds up no other. The Cluster
/// that is named `own_id` is OpenShift's own, which the Machine API's search covers.
pub async fn search_tenants(
    tenants: Tenants<'_>,
    own_id: Option<&str>,
) -> (Vec<Searched>, Vec<Unlisted>) {
    let (mut clusters, mut unlisted) = tenant_clusters::list(tenants).await;
    let hosted = clusters.values().filter(|it| it.object.kind == Kind::HostedCluster);
    let hosted = BTreeSet::from_iter(hosted.map(|it| it.machines_namespace().to_owned()));
    clusters.retain(|name, it| {
        let is_own = name.namespace == OPENSHIFT_NAMESPACE && Some(&*name.name) == own_id;
        !(is_own || (it.is_hypershifts && hosted.contains(&name.namespace)))
    });
    if clusters.is_empty() {
        return (Vec::new(), unlisted);
    }
    unlisted.extend(tenant_clusters::add_members(tenants, &mut clusters).await);

    let mut by_account = BTreeMap::<_, Vec<_>>::new();
    for cluster in clusters.into_values() {
        by_account.entry(cluster.accounts.keys().next().cloned()).or_default().push(cluster);
    }
    let listings = by_account.into_values().map(|sharing| list_in_turn(sharing, tenants.engine));
    let mut listed = Vec::from_iter(join_all(listings).await.into_iter().flatten());
    listed.sort_by_key(|(cluster, _)| ObjectName::of(&cluster.object));

    // Read after the cloud, so that whatever launched something there is in these lists.
    let mut claims = claims_by_namespace(tenants.client).await;
    for (cluster, _) in &listed {
        let Ok(claims) = &mut claims else { break };
        let own = claims.entry(cluster.machines_namespace().to_owned()).or_default();
        own.cluster_names.insert(cluster.owner.infra_id.clone());
        for name in &cluster.machine_sets {
            own.add_machine_set(&json!({"metadata": {"name": name}}));
        }
    }
    // A move may have begun, and taken the machines' objects away.
    let (current, unread) = tenant_clusters::list(tenants).await;
    let judge = |(cluster, listed): (TenantCluster, Listed)| {
        let listed = match current.get(&ObjectName::of(&cluster.object)) {
            Some(now) if now.is_paused => Err(Gap::Paused),
            Some(_) => listed,
            None if unread.is_empty() => return None,
            None => Err(Gap::Failed("it could not be read again".to_owned())),
        };
        Some(Searched::new(cluster, listed, claims.as_ref()))
    };
    (listed.into_iter().filter_map(judge).collect(), unlisted)
}

/// The clusters of one account.
async fn list_in_turn(
    clusters: Vec<TenantCluster>,
    engine: &Engine,
) -> Vec<(TenantCluster, Listed)> {
    let mut lister = Lister { deadline: Instant::now() + TIME_FOR_AN_ACCOUNT, timed_out: None };
    let mut all = Vec::new();
    for cluster in clusters {
        let listed = async { lister.list(scope(&cluster, engine)?).await }.await;
        all.push((cluster, listed));
    }
    all
}

/// Once its account has not answered, or has used up its time, it asks no more.
struct Lister {
    deadline: Instant,
    timed_out: Option<Unknown>,
}

impl Lister {
    async fn list(&mut self, scope: SearchScope) -> Listed {
        if Instant::now() >= self.deadline {
            let why = Unknown::new(Cause::Timeout, "the cloud's listings took too long");
            self.timed_out = Some(why);
        }
        let listing = match self.timed_out.clone() {
            Some(why) => Err(why),
            None => in_time(LISTING_TIMEOUT, scope.list()).await,
        };
        let failure = match listing {
            Ok(Ok(cloud)) => return Ok((scope, cloud)),
            Ok(Err(error)) => error,
            Err(reason) => Error::Cloud { place: "its cloud".to_owned(), reason },
        };
        if let Error::Cloud { reason, .. } = &failure
            && reason.cause == Cause::Timeout
            && scope.accounts.len() == 1
        {
            self.timed_out = Some(Unknown::new(Cause::Timeout, "the cloud did not answer in time"));
        }
        Err(Gap::Failed(failure.to_string()))
    }
}

fn scope(cluster: &TenantCluster, engine: &Engine) -> Result<SearchScope, Gap> {
    if cluster.is_paused {
        return Err(Gap::Paused);
    }
    if cluster.accounts.is_empty() {
        return Err(Gap::NotCovered("it has no infrastructure on AWS or OpenStack".to_owned()));
    }
    if cluster.owner.infra_id.is_empty() {
        return Err(Gap::NotCovered("it has no infraID yet".to_owned()));
    }
    let mut accounts = Vec::new();
    for (account, usage) in &cluster.accounts {
        let cloud = engine.cloud(account).map_err(|why| match why.cause {
            Cause::NotCovered => Gap::NotCovered(why.to_string()),
            _ => Gap::Failed(why.to_string()),
        })?;
        accounts.push((CloudAccount(cloud), usage.clone()));
    }
    Ok(SearchScope { owner: cluster.owner.clone(), accounts })
}

impl Searched {
    fn new(
        cluster: TenantCluster,
        listed: Listed,
        claims: Result<&BTreeMap<String, Claims>, &Error>,
    ) -> Self {
        let claims = claims.map_err(|error| Gap::Failed(error.to_string()));
        let (mut places, mut leaks, mut gaps) = (BTreeSet::new(), Vec::new(), Vec::new());
        match listed.and_then(|listed| Ok((listed, claims?))) {
            Err(gap) => gaps.push(gap),
            Ok(((scope, cloud), claims)) => {
                places.extend(scope.accounts().map(CloudAccount::place));
                gaps.extend(cloud.unlisted.iter().map(|it| Gap::Failed(it.to_string())));
                gaps.extend(doubt_about_account(&scope, &cloud));
                let (name, namespace) = (&cluster.owner.infra_id, cluster.machines_namespace());
                for (leak, origin) in leaks_of(name, namespace, &cloud, claims) {
                    let place = scope.account_of(&leak.resource, &cloud).map(CloudAccount::place);
                    leaks.push(TenantLeak { leak, place: place.unwrap_or_default(), origin });
                }
            }
        }
        Self { cluster: cluster.object, places, leaks, gaps }
    }

    /// Leaves out the leaks that are known to be younger than `min_age`, and counts them.
    pub fn drop_young(&mut self, min_age: Duration, now: jiff::Timestamp) -> usize {
        self.leaks.extract_if(.., |it| it.leak.is_young(min_age, now)).count()
    }

    pub fn count(&self, kind: ResourceKind) -> usize {
        self.leaks.iter().filter(|it| it.leak.resource.kind == kind).count()
    }
}

/// Credentials other than the provider's may be for any account, and would find that one clean.
fn doubt_about_account(scope: &SearchScope, cloud: &CloudResources) -> Option<Gap> {
    let other = scope.accounts().find(|account| !account.0.has_controllers_login())?;
    let doubt = format!(
        "{} holds nothing of this cluster, so the credentials may be for another account or project",
        other.place()
    );
    (!cloud.all().any(Resource::is_owned)).then_some(Gap::Failed(doubt))
}

/// Each with its origin. Another namespace's objects can spare a resource, but are never named.
pub(super) fn leaks_of(
    cluster: &str,
    namespace: &str,
    cloud: &CloudResources,
    claims: &BTreeMap<String, Claims>,
) -> Vec<(Leak, Option<String>)> {
    let (none, mut origins) = (Claims::default(), Origins::default());
    let own = claims.get(namespace).unwrap_or(&none);
    origins.update(cloud, own);
    let others = || claims.iter().filter(|(of, _)| *of != namespace).map(|(_, claims)| claims);
    let is_anothers = |resource: &Resource| {
        let mut namesakes = others().filter(|other| {
            other.cluster_names.contains(cluster) || other.machines_of(cluster) > 0
        });
        others().any(|other| other.refers_to(&resource.id))
            || match &resource.launched_for {
                Some((launched_in, _)) => launched_in != namespace,
                None => namesakes.any(|other| {
                    other.tracked_by(resource, cloud).is_some()
                        || (origins.of(resource).is_none()
                            && direct_evidence(resource, other).is_some())
                }),
            }
    };
    let with_origin = |leak: Leak| {
        let tag = cloud.with_parents(&leak.resource).find_map(|it| it.launched_for.clone());
        let tagged = tag.map(|(_, name)| format!("it was launched for Machine {name}"));
        let origin = tagged.or_else(|| origins.of(&leak.resource).map(str::to_owned));
        // The Nodes are in the workload cluster, and were not read.
        let evidence = leak.evidence.replace("Machine, Node or Cluster", "Cluster");
        (Leak { evidence, ..leak }, origin)
    };
    let leaks = find(cloud, own).into_iter();
    leaks.filter(|it| !cloud.with_parents(&it.resource).any(is_anothers)).map(with_origin).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::leaks::fake::World;

    /// Whether each of two clusters was listed, and how many calls that took.
    async fn list_two(time: Duration, fault: Option<Cause>) -> ([bool; 2], usize) {
        let world = World::new(Vec::new(), Claims::default());
        world.state().faults.extend(fault.map(|cause| ("list", cause)));
        let mut lister = Lister { deadline: Instant::now() + time, timed_out: None };
        let listed = [lister.list(world.scope()).await, lister.list(world.scope()).await];
        (listed.map(|it| it.is_ok()), world.state().calls.len())
    }

    #[tokio::test]
    async fn an_account_that_is_silent_or_out_of_time_is_not_asked_again() {
        let ample = TIME_FOR_AN_ACCOUNT;
        assert_eq!(list_two(ample, None).await, ([true, true], 2));
        assert_eq!(list_two(ample, Some(Cause::Unavailable)).await, ([false, true], 2));
        assert_eq!(list_two(ample, Some(Cause::Timeout)).await, ([false, false], 1));
        assert_eq!(list_two(Duration::ZERO, None).await, ([false, false], 0));
    }
}
