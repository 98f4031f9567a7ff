//! A Lease, used as client-go's leader election uses it, so that either can compete with the other.
//!
//! No timestamp in the record is trusted, because clocks differ: a Lease has lapsed once this
//! process has seen it unchanged for its whole duration. Every write carries the resourceVersion
//! that was read, so of two contenders only one succeeds.

mod lock;

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::LeaseSpec;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::{Api, Client};
use machineguard_model::Platform;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use self::lock::Lock;
use crate::{RECONCILER_NAME, explain, status_code};

const RELEASE_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Lease {
    client: Client,
    namespace: String,
    name: String,
    identity: String,
    duration: Duration,
    /// All must be held. A ConfigMap comes first, as it does for a controller that takes both.
    locks: Vec<ObservedLock>,
    /// When our last successful write was sent.
    renewed_at: Instant,
}

struct ObservedLock {
    lock: Lock,
    seen: Option<Observation>,
}

struct Observation {
    record: LeaseSpec,
    unchanged_since: Instant,
}

/// Of several locks, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LeaseState {
    Ours,
    /// It does not exist, or was released.
    Vacant,
    /// Its holder has stopped renewing it.
    Lapsed,
    Theirs,
}

#[derive(Debug, thiserror::Error)]
pub enum LeaseLost {
    #[error("another process took the Lease")]
    Taken,
    #[error("the Lease could not be renewed in time")]
    NotRenewed,
}

/// Of the stock machine controller's lock.
pub fn machine_controller_lock(platform: Platform) -> &'static str {
    match platform {
        Platform::Aws => "cluster-api-provider-aws-leader",
        Platform::OpenStack => "cluster-api-provider-openstack-leader",
    }
}

/// The record of an election, for an onlooker: the Lease's or else, as in old releases, the
/// ConfigMap's.
pub async fn record(
    client: &Client,
    namespace: &str,
    name: &str,
) -> kube::Result<Option<LeaseSpec>> {
    let lease = Lock::Lease(Api::namespaced(client.clone(), namespace), None).read(name).await;
    if matches!(lease, Ok(Some(_))) {
        return lease;
    }
    let old = Lock::ConfigMap(Api::namespaced(client.clone(), namespace), None).read(name).await;
    if matches!(old, Ok(Some(_))) { old } else { lease.and(old) }
}

/// Whether a holder is one of our processes. client-go ends an identity with a UUID.
pub fn is_our_identity(holder: &str) -> bool {
    holder
        .rsplit_once('_')
        .is_some_and(|(_, id)| id.len() == 16 && u64::from_str_radix(id, 16).is_ok())
}

impl Lease {
    /// Makes no request. Others wait `duration` for us while we hold it.
    pub fn new(client: &Client, namespace: &str, name: &str, duration: Duration) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| RECONCILER_NAME.to_owned());
        Self {
            client: client.clone(),
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            // A restarted container must not pass for its predecessor.
            identity: format!("{host}_{:x}", Timestamp::now().as_nanosecond()),
            duration,
            locks: vec![ObservedLock {
                lock: Lock::Lease(Api::namespaced(client.clone(), namespace), None),
                seen: None,
            }],
            renewed_at: Instant::now(),
        }
    }

    /// Whether the ConfigMap of the same name must be held too. Not while the Lease is held.
    pub fn include_config_map(&mut self, wanted: bool) {
        let is_config_map = |observed: &ObservedLock| matches!(observed.lock, Lock::ConfigMap(..));
        if !wanted {
            self.locks.retain(|observed| !is_config_map(observed));
        } else if !self.locks.iter().any(is_config_map) {
            let lock = Lock::ConfigMap(Api::namespaced(self.client.clone(), &self.namespace), None);
            self.locks.insert(0, ObservedLock { lock, seen: None });
        }
    }

    /// Reads the Lease. It takes two calls, a lease duration apart, to see one lapse.
    pub async fn observe(&mut self) -> kube::Result<LeaseState> {
        for observed in &mut self.locks {
            observed.read(&self.name).await?;
        }
        Ok(self.state())
    }

    /// When the newest record last read was first seen. `None` if there was none.
    pub fn unchanged_since(&self) -> Option<Instant> {
        self.locks.iter().filter_map(|it| Some(it.seen.as_ref()?.unchanged_since)).max()
    }

    /// Takes or renews the Lease, unless it is another's.
    pub async fn try_acquire(&mut self) -> kube::Result<bool> {
        if self.observe().await? == LeaseState::Theirs {
            return Ok(false);
        }
        let sent_at = Instant::now();
        for observed in &mut self.locks {
            let old = observed.seen.as_ref().map(|seen| &seen.record);
            let claim = acquired(old, &self.identity, self.duration, Timestamp::now());
            if !observed.write(&self.name, claim).await? {
                return Ok(false);
            }
        }
        self.renewed_at = sent_at;
        Ok(true)
    }

    /// Waits until the Lease is ours.
    pub async fn acquire(&mut self) {
        loop {
            match timeout(self.renew_deadline(), self.try_acquire()).await {
                Ok(Ok(true)) => return,
                Ok(Ok(false)) => {}
                Ok(Err(error)) => {
                    tracing::warn!(
                        lease = self.name,
                        error = explain(&error),
                        "cannot take the Lease"
                    )
                }
                Err(_) => tracing::warn!(lease = self.name, "the API server did not answer"),
            }
            sleep(self.retry_period()).await;
        }
    }

    /// Runs `work` while renewing a Lease that was just taken, and drops it the moment that is lost.
    pub async fn hold<T>(&mut self, work: impl Future<Output = T>) -> Result<T, LeaseLost> {
        tokio::select! {
            biased;
            lost = self.keep_renewing() => Err(lost),
            done = work => Ok(done),
        }
    }

    /// Lets the next holder in at once. If that fails, the Lease lapses by itself.
    pub async fn release(&mut self) {
        for observed in &mut self.locks {
            let release = async {
                observed.read(&self.name).await?;
                if observed.state(&self.identity) != LeaseState::Ours {
                    return Ok(false);
                }
                let held = observed.seen.as_ref().map(|seen| seen.record.clone());
                let released = LeaseSpec {
                    holder_identity: Some(String::new()),
                    lease_duration_seconds: Some(1),
                    ..held.unwrap_or_default()
                };
                observed.write(&self.name, released).await
            };
            if !matches!(timeout(RELEASE_TIMEOUT, release).await, Ok(Ok(_))) {
                tracing::warn!(lease = self.name, "cannot release the Lease");
            }
        }
    }

    async fn keep_renewing(&mut self) -> LeaseLost {
        loop {
            let deadline = self.renewed_at + self.renew_deadline();
            let renew = async {
                sleep(self.retry_period()).await;
                self.try_acquire().await
            };
            match timeout_at(deadline, renew).await {
                Err(_) => return LeaseLost::NotRenewed,
                Ok(Err(error)) => {
                    tracing::warn!(
                        lease = self.name,
                        error = explain(&error),
                        "cannot renew the Lease"
                    )
                }
                Ok(Ok(_)) if self.state() == LeaseState::Theirs => return LeaseLost::Taken,
                Ok(Ok(_)) => {}
            }
        }
    }

    fn state(&self) -> LeaseState {
        let states = self.locks.iter().map(|observed| observed.state(&self.identity));
        states.max().unwrap_or(LeaseState::Vacant)
    }

    /// We give up this long after a renewal, well before anyone may count the Lease as lapsed.
    fn renew_deadline(&self) -> Duration {
        self.duration * 2 / 3
    }

    fn retry_period(&self) -> Duration {
        self.duration / 8
    }
}

impl ObservedLock {
    async fn read(&mut self, name: &str) -> kube::Result<()> {
        let record = self.lock.read(name).await?;
        self.observe(record);
        Ok(())
    }

    /// False if someone else wrote first.
    async fn write(&mut self, name: &str, record: LeaseSpec) -> kube::Result<bool> {
        match self.lock.write(name, record).await {
            Ok(record) => self.observe(record),
            Err(error) if status_code(&error) == Some(409) => return Ok(false),
            Err(error) => return Err(error),
        }
        Ok(true)
    }

    fn observe(&mut self, record: Option<LeaseSpec>) {
        self.seen =
            record.map(|record| Observation::after(self.seen.as_ref(), record, Instant::now()));
    }

    fn state(&self, identity: &str) -> LeaseState {
        self.seen.as_ref().map_or(LeaseState::Vacant, |seen| seen.state(identity, Instant::now()))
    }
}

impl Observation {
    fn after(last: Option<&Self>, record: LeaseSpec, now: Instant) -> Self {
        let same = last.filter(|last| last.record == record);
        Self { unchanged_since: same.map_or(now, |last| last.unchanged_since), record }
    }

    fn state(&self, identity: &str, now: Instant) -> LeaseState {
        let spec = &self.record;
        let seconds = spec.lease_duration_seconds.and_then(|seconds| seconds.try_into().ok());
        let expiry = self.unchanged_since + Duration::from_secs(seconds.unwrap_or_default());
        match spec.holder_identity.as_deref() {
            None | Some("") => LeaseState::Vacant,
            Some(holder) if holder == identity => LeaseState::Ours,
            Some(_) if now >= expiry => LeaseState::Lapsed,
            Some(_) => LeaseState::Theirs,
        }
    }
}

fn acquired(
    old: Option<&LeaseSpec>,
    identity: &str,
    duration: Duration,
    now: Timestamp,
) -> LeaseSpec {
    let mut spec = old.cloned().unwrap_or_default();
    if spec.holder_identity.as_deref() != Some(identity) {
        spec.holder_identity = Some(identity.to_owned());
        spec.acquire_time = Some(MicroTime(now));
        spec.lease_transitions =
            Some(old.map_or(0, |old| old.lease_transitions.unwrap_or(0).saturating_add(1)));
    }
    // Rounded up, so that others never wait less than we count on.
    spec.lease_duration_seconds = Some(duration.as_secs_f64().ceil() as i32);
    spec.renew_time = Some(MicroTime(now));
    spec
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    fn renewed(at: Timestamp) -> LeaseSpec {
        acquired(None, "them", MINUTE, at)
    }

    #[test]
    fn a_lease_lapses_by_our_clock_and_not_by_its_timestamps() {
        let start = Instant::now();
        for written in [Timestamp::UNIX_EPOCH, Timestamp::MAX] {
            let first = Observation::after(None, renewed(written), start);
            assert_eq!(first.state("us", start), LeaseState::Theirs);
            let later = Observation::after(Some(&first), renewed(written), start + MINUTE);
            assert_eq!(later.state("us", start + MINUTE), LeaseState::Lapsed);
        }
    }

    #[test]
    fn a_renewal_starts_the_wait_again() {
        let start = Instant::now();
        let first = Observation::after(None, renewed(Timestamp::UNIX_EPOCH), start);
        let later = Observation::after(Some(&first), renewed(Timestamp::MAX), start + MINUTE);
        assert_eq!(later.state("us", start + MINUTE), LeaseState::Theirs);
    }

    #[test]
    fn only_a_new_holder_is_a_transition() {
        let first = acquired(None, "them", MINUTE, Timestamp::UNIX_EPOCH);
        let again = acquired(Some(&first), "them", MINUTE, Timestamp::MAX);
        assert_eq!((again.lease_transitions, &again.acquire_time), (Some(0), &first.acquire_time));
        assert_eq!(acquired(Some(&again), "us", MINUTE, Timestamp::MAX).lease_transitions, Some(1));
    }
}
