//! Reads for an admission that will not rely on the watches, within bounds for each tenant.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::try_join_all;
use futures::{FutureExt, StreamExt};
use machineguard_engine::{NotRead, Reading, TenantReader};
use machineguard_model::bounded::omitted_field;
use machineguard_model::cluster_api::Referent;
use machineguard_model::facts::{Cause, Fact, Unknown};
use machineguard_model::tenancy::{FairBudget, FairShare};
use machineguard_model::{Family, Kind, Object, ObjectName, SecretRef};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::task::JoinSet;

use super::{TenantApi, Tenants};

/// A tenant earns one call in this time, and can save up to [`SAVED_CALLS`].
const TIME_PER_CALL: Duration = Duration::from_millis(100);
const SAVED_CALLS: u32 = 300;
/// A search for users lists up to three kinds.
const CALLS_PER_SEARCH: u32 = 10;
const MAX_SEARCHED_OBJECTS: usize = 300;
const CONCURRENT_READS: usize = 48;
/// How old the news may be that a kind is not installed.
const DISCOVERY_AGE: Duration = Duration::from_secs(1);
/// How long a Secret is followed that only a reviewed object names.
const SECRET_LEASE: Duration = Duration::from_secs(120);

pub(super) struct Limits {
    /// When each tenant will have earned back the calls that it has made.
    repaid: Mutex<HashMap<String, Instant>>,
    in_flight: FairBudget,
    /// That of the watches. Parsing a list would delay the other reviews.
    runtime: Handle,
}

impl Limits {
    pub fn new() -> Self {
        let (repaid, in_flight) = (Mutex::default(), FairBudget::new(CONCURRENT_READS));
        Self { repaid, in_flight, runtime: Handle::current() }
    }

    /// `saved` is how many calls the tenant may be in debt for afterwards.
    fn admit(&self, tenant: &str, calls: u32, saved: u32) -> Result<FairShare, NotRead> {
        let (now, mut all) = (Instant::now(), self.repaid.lock());
        let repaid = all.get(tenant).map_or(now, |it| now.max(*it)) + TIME_PER_CALL * calls;
        if repaid > now + TIME_PER_CALL * saved {
            return Err(NotRead::Declined);
        }
        let share = self.in_flight.take(tenant, 1).ok_or(NotRead::Declined)?;
        if all.insert(tenant.to_owned(), repaid).is_none() {
            all.retain(|_, repaid| *repaid > now);
        }
        Ok(share)
    }
}

impl Tenants {
    /// A kind may be installed together with its first objects.
    async fn rediscover(&self, kinds: &[Kind]) {
        if kinds.iter().all(|kind| self.api().served(*kind) == Some(Ok(None))) {
            let now = Instant::now();
            self.api().discover(now.checked_sub(DISCOVERY_AGE).unwrap_or(now)).await;
        }
    }
}

impl TenantReader for Tenants {
    fn require(&self, family: Family, namespace: &str) -> Result<(), Unknown> {
        self.api().current_scope().require(family, namespace)
    }

    fn policy_failure(&self) -> Option<Unknown> {
        self.policy_health.failure()
    }

    fn get<'a>(&'a self, tenant: &'a str, name: &'a ObjectName) -> Reading<'a, Option<Object>> {
        Box::pin(async move {
            let _share = self.limits.admit(tenant, 1, SAVED_CALLS)?;
            self.rediscover(&[name.kind]).await;
            match self.api().get(name).await {
                Fact::Found(object) => whole(object).map(Some),
                Fact::Absent => Ok(None),
                Fact::Unknown(why) => Err(not_read(why)),
            }
        })
    }

    fn users_of<'a>(&'a self, name: &'a ObjectName) -> Reading<'a, Vec<Arc<Referent>>> {
        Box::pin(async move {
            // Every new template causes a search. Many of them leave calls for the other reads.
            let _share =
                self.limits.admit(&name.namespace, CALLS_PER_SEARCH, SAVED_CALLS * 2 / 3)?;
            self.rediscover(name.kind.user_kinds()).await;
            let (api, name) = (self.api().clone(), name.clone());
            let search = async move {
                let of_kinds = name.kind.user_kinds().iter().map(|kind| users(&api, *kind, &name));
                try_join_all(of_kinds).await.map(|found| found.concat())
            };
            let mut task = JoinSet::new();
            task.spawn_on(search, &self.limits.runtime);
            task.join_next().await.and_then(Result::ok).unwrap_or(Err(NotRead::Declined))
        })
    }

    fn read_secret<'a>(
        &'a self,
        tenant: &'a str,
        name: &'a SecretRef,
        since: Instant,
    ) -> Reading<'a, ()> {
        Box::pin(async move {
            let _share = self.limits.admit(tenant, 1, SAVED_CALLS)?;
            let secret = match self.shared.secrets.get(name) {
                Some(followed) => followed,
                None => {
                    let _watches = self.limits.runtime.enter();
                    let secret = self.shared.follow_secret(name).map_err(|_| NotRead::Declined)?;
                    let leased = Arc::clone(&secret);
                    tokio::spawn(tokio::time::sleep(SECRET_LEASE).map(|()| drop(leased)));
                    secret
                }
            };
            secret.read_since(since).await;
            Ok(())
        })
    }
}

async fn users(
    api: &TenantApi,
    kind: Kind,
    of: &ObjectName,
) -> Result<Vec<Arc<Referent>>, NotRead> {
    let (mut listed, mut users) = (api.list_in(kind, &of.namespace).await.enumerate(), Vec::new());
    while let Some((count, object)) = listed.next().await {
        if count == MAX_SEARCHED_OBJECTS {
            return Err(NotRead::Declined);
        }
        let object = whole(object.map_err(|unlisted| not_read(unlisted.why))?)?;
        let referent = object.cluster_api().map(|view| Arc::clone(&view.own));
        users.extend(referent.filter(|user| user.target().as_ref() == Some(of)));
    }
    users.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(users)
}

/// The part of a huge object that was not read could hold a pause.
fn whole(object: Object) -> Result<Object, NotRead> {
    if omitted_field(&object.raw).is_some() { Err(NotRead::Declined) } else { Ok(object) }
}

fn not_read(why: Unknown) -> NotRead {
    match why.cause {
        Cause::Credentials | Cause::NotCovered => NotRead::Declined,
        _ => NotRead::Failed(why),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_tenant_spends_only_its_own_calls() {
        let limits = Limits::new();
        let admits = |tenant| limits.admit(tenant, SAVED_CALLS / 2, SAVED_CALLS).is_ok();
        assert_eq!(["a", "a", "a", "b"].map(admits), [true, true, false, true]);
    }
}
