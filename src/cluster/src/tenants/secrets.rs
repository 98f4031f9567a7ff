//! The Secrets that tenants' objects name, each read on its own. Their namespaces also hold the
//! keys of whole clusters, so they are never listed.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1 as core;
use kube::{Api, Client};
use machineguard_model::facts::{Cause, Fact, Unknown};
use machineguard_model::memory::{TENANT_SECRET_BYTES, TENANT_SECRET_WATCHES};
use machineguard_model::tenancy::{FairBudget, FairShare};
use machineguard_model::{Secret, SecretRef};
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::error::unreadable;
use crate::list_watch::{Event, ListWatch};
use crate::listing::Collection;
use crate::watch_cache::{Follow, parse};
use crate::{reduce, status_code};

/// For its task, and to bound how many are asked for.
const BYTES_PER_SECRET: usize = 8 << 10;
const CONCURRENT_READS: usize = 4;
/// For one that is not watched.
const POLL_INTERVAL: Duration = Duration::from_secs(30);
const RETRY_INTERVAL: Duration = Duration::from_secs(5);
/// A watch does not tell of a deletion just before it opened.
const LONGEST_WATCH: Duration = Duration::from_secs(600);

pub(super) struct Secrets {
    followed: Mutex<HashMap<SecretRef, Weak<FollowedSecret>>>,
    common: Arc<Common>,
}

struct Common {
    client: Client,
    follow: Follow,
    room: FairBudget,
    watches: FairBudget,
    reads: Semaphore,
}

/// Kept up to date for as long as it is held.
pub(super) struct FollowedSecret {
    reading: watch::Receiver<Reading>,
    read_again: Arc<Notify>,
    _task: JoinSet<()>,
    _share: FairShare,
}

struct Reading {
    fact: Fact<Arc<Secret>>,
    /// When the last `get` that has ended began.
    asked: Option<Instant>,
    share: Option<FairShare>,
}

impl Secrets {
    pub fn new(client: &Client, follow: Follow) -> Self {
        let common = Common {
            client: client.clone(),
            follow,
            room: FairBudget::new(TENANT_SECRET_BYTES),
            watches: FairBudget::new(TENANT_SECRET_WATCHES),
            reads: Semaphore::new(CONCURRENT_READS),
        };
        Self { followed: Mutex::default(), common: Arc::new(common) }
    }

    pub fn get(&self, name: &SecretRef) -> Option<Arc<FollowedSecret>> {
        self.followed.lock().get(name)?.upgrade()
    }

    pub fn all(&self) -> Vec<Arc<FollowedSecret>> {
        self.followed.lock().values().filter_map(Weak::upgrade).collect()
    }

    pub fn follow(&self, name: &SecretRef) -> Result<Arc<FollowedSecret>, Unknown> {
        let mut followed = self.followed.lock();
        if let Some(secret) = followed.get(name).and_then(Weak::upgrade) {
            return Ok(secret);
        }
        let share = self.common.room.take(&name.namespace, BYTES_PER_SECRET);
        let share = share.ok_or_else(|| no_room(name))?;
        let fact = Fact::Unknown(not_read(name));
        let (sender, reading) = watch::channel(Reading { fact, asked: None, share: None });
        let read_again = Arc::new(Notify::new());
        let api = Api::<core::Secret>::namespaced(self.common.client.clone(), &name.namespace);
        let reader = Reader {
            common: Arc::clone(&self.common),
            collection: Collection::all(api).only(&name.name),
            name: name.clone(),
            reading: sender,
        };
        let task = JoinSet::from_iter([reader.run(Arc::clone(&read_again))]);
        let secret = Arc::new(FollowedSecret { reading, read_again, _task: task, _share: share });
        followed.retain(|_, secret| secret.strong_count() > 0);
        followed.insert(name.clone(), Arc::downgrade(&secret));
        Ok(secret)
    }
}

impl FollowedSecret {
    pub fn current(&self) -> Fact<Arc<Secret>> {
        self.reading.borrow().fact.clone()
    }

    /// Waits until it has been read or refused.
    pub async fn settled(&self) {
        self.reading.clone().wait_for(|reading| reading.asked.is_some()).await.ok();
    }

    /// Waits until it has been asked for at or after `since`.
    pub async fn read_since(&self, since: Instant) {
        let is_new = |reading: &Reading| reading.asked.is_some_and(|asked| asked >= since);
        if !is_new(&self.reading.borrow()) {
            self.read_again.notify_one();
            self.reading.clone().wait_for(is_new).await.ok();
        }
    }
}

struct Reader {
    common: Arc<Common>,
    collection: Collection,
    name: SecretRef,
    reading: watch::Sender<Reading>,
}

impl Reader {
    async fn run(self, read_again: Arc<Notify>) {
        loop {
            let outcome = self.get().await;
            if self.common.follow == Follow::Once {
                return;
            }
            // Boxed, so that a Secret that waits takes little memory.
            let wait = async {
                let outcome = match outcome {
                    Ok(()) => Box::pin(self.watch()).await,
                    Err(pause) => Err(pause),
                };
                sleep(outcome.err().unwrap_or_default()).await;
            };
            tokio::select! {
                () = wait => {}
                () = read_again.notified() => {}
            }
        }
    }

    /// Fails with the time to wait.
    async fn get(&self) -> Result<(), Duration> {
        let _turn = self.common.reads.acquire().await;
        let asked = Instant::now();
        let outcome = match Box::pin(self.collection.get(&self.name.name)).await {
            Err(error) if status_code(&error) != Some(404) => {
                self.fail(&error);
                Err(pause_after(&error))
            }
            json => {
                self.store(json.ok().as_deref());
                Ok(())
            }
        };
        self.reading.send_modify(|reading| reading.asked = Some(asked));
        outcome
    }

    async fn watch(&self) -> Result<(), Duration> {
        let _connection = self.common.watches.take(&self.name.namespace, 1).ok_or(POLL_INTERVAL)?;
        let mut watch = ListWatch::without_list(self.collection.clone());
        let events = async {
            loop {
                match watch.next().await {
                    Ok(Event::Changed(json)) => self.store(Some(&json)),
                    Ok(Event::Deleted(_)) => self.store(None),
                    Ok(Event::Watching) => {}
                    Ok(_) => return RETRY_INTERVAL,
                    Err(error) => return pause_after(&error),
                }
            }
        };
        timeout(LONGEST_WATCH, events).await.map_or(Ok(()), Err)
    }

    fn store(&self, json: Option<&str>) {
        let kept = json.map(|json| reduce::credentials_only(parse(json)?.1));
        self.reading.send_modify(|reading| {
            reading.share = None;
            let Some(kept) = kept else {
                reading.fact = Fact::Absent;
                return;
            };
            reading.share =
                kept.as_ref().and_then(|it| self.common.room.take(&self.name.namespace, it.1));
            reading.fact = match kept.filter(|_| reading.share.is_some()) {
                Some((secret, _)) => Fact::Found(secret),
                None => Fact::Unknown(no_room(&self.name)),
            };
        });
    }

    /// An outage leaves the credentials that were last seen. The loss of the right does not.
    fn fail(&self, error: &kube::Error) {
        let why = unreadable("get", &format!("Secret {}", self.name), error);
        self.reading.send_modify(|reading| match &reading.fact {
            Fact::Found(_) if status_code(error) != Some(403) => {}
            Fact::Unknown(known) if *known == why => {}
            _ => {
                tracing::warn!(error = %why, "cannot read a tenant's credentials");
                (reading.fact, reading.share) = (Fact::Unknown(why), None);
            }
        });
    }
}

fn pause_after(error: &kube::Error) -> Duration {
    if status_code(error) == Some(403) { POLL_INTERVAL } else { RETRY_INTERVAL }
}

pub(super) fn not_read(name: &SecretRef) -> Unknown {
    Unknown::new(Cause::Credentials, format!("Secret {name} has not been read"))
}

fn no_room(name: &SecretRef) -> Unknown {
    Unknown::new(Cause::NotCovered, format!("there is no room in memory for Secret {name}"))
}
