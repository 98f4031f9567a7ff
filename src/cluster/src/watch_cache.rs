//! An in-memory copy of one collection, keeping only what is needed of each object.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBuilder};
use machineguard_model::facts::{Fact, Unknown};
use machineguard_model::memory::{Budget, Share};
use serde_json::Value;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::health::{Gauges, Health};
use crate::list_watch::{Event, ListWatch};
use crate::listing::Collection;
use crate::status_code;

/// A starting API server refuses service accounts for a moment, and a CRD may be installed together
/// with its first objects. So no refusal is taken as final, and kube's default of 30 s is too long.
const LONGEST_PAUSE: Duration = Duration::from_secs(3);
pub(crate) const PAUSES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(250))
    .with_max_delay(LONGEST_PAUSE)
    .without_max_times();
/// How often to see whether an API group has been installed.
const NEEDLESS_PAUSE: Duration = Duration::from_secs(15);
/// A starting API server may also deny that a kind exists.
pub(crate) const BELIEVE_REMOVAL_AFTER: Duration = Duration::from_secs(30);
/// How often to see whether objects that were left out fit into room that others have left.
pub(crate) const LEAST_BETWEEN_RELISTS: Duration = Duration::from_secs(30);

/// What is kept of an object and the bytes that it takes; `None` if it is too large to be of use.
type Reduce<T> = Box<dyn Fn(Value) -> Option<(T, usize)> + Send + Sync>;
type Objects<T> = BTreeMap<String, (T, Share)>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Follow {
    /// List once, for a command.
    Once,
    /// Watch, for a server.
    Changes,
}

/// An outage of the API server leaves the last contents in place.
pub(crate) struct WatchCache<T> {
    objects: watch::Receiver<Objects<T>>,
    pub health: Arc<Health>,
    /// Aborted when it is dropped.
    _task: JoinSet<()>,
}

/// What the caches of one cluster have in common.
pub(crate) struct CacheFactory {
    pub gauges: Gauges,
    pub follow: Follow,
}

impl CacheFactory {
    pub fn start<T: Send + Sync + 'static>(
        &self,
        (resource, namespace): (&str, &str),
        collection: Collection,
        budget: &Budget,
        reduce: impl Fn(Value) -> Option<(T, usize)> + Send + Sync + 'static,
    ) -> WatchCache<T> {
        let health = Arc::new(Health::new(resource, namespace, &self.gauges));
        let (sender, objects) = watch::channel(Objects::new());
        let writer = Writer {
            collection,
            health: Arc::clone(&health),
            budget: budget.clone(),
            reduce: Box::new(reduce),
            objects: sender,
            is_served: true,
            has_new_room: false,
        };
        WatchCache { objects, health, _task: JoinSet::from_iter([writer.run(self.follow)]) }
    }
}

impl<T: Clone> WatchCache<T> {
    /// Waits for contents that this method has not returned yet. `None` if there will be no more.
    pub async fn next_listing(&mut self) -> Option<Result<BTreeMap<String, T>, Unknown>> {
        self.objects.changed().await.ok()?;
        if let Some(why) = self.health.unlisted() {
            return Some(Err(why));
        }
        let objects = self.objects.borrow_and_update();
        Some(Ok(objects.iter().map(|(name, (kept, _))| (name.clone(), kept.clone())).collect()))
    }

    pub fn last_known(&self, name: &str) -> Option<T> {
        self.objects.borrow().get(name).map(|(kept, _)| kept.clone())
    }

    /// Only current contents can show that an object is absent.
    pub fn get(&self, name: &str) -> Fact<T> {
        let Self { health, .. } = self;
        let unknown = || {
            health.failure().or_else(|| health.omission(Some(name))).or_else(|| health.needless())
        };
        match self.last_known(name) {
            Some(kept) => Fact::Found(kept),
            None => unknown().map_or(Fact::Absent, Fact::Unknown),
        }
    }

    pub fn select(&self, wanted: impl Fn(&T) -> bool) -> Vec<T> {
        let objects = self.objects.borrow();
        objects.values().map(|(kept, _)| kept).filter(|kept| wanted(kept)).cloned().collect()
    }
}

struct Writer<T> {
    collection: Collection,
    health: Arc<Health>,
    budget: Budget,
    reduce: Reduce<T>,
    objects: watch::Sender<Objects<T>>,
    is_served: bool,
    has_new_room: bool,
}

impl<T: Send + Sync> Writer<T> {
    async fn run(mut self, follow: Follow) {
        let mut list_watch = ListWatch::new(self.collection.clone());
        let (mut listed, mut listed_at, mut pauses) =
            (BTreeSet::new(), Instant::now(), PAUSES.build());
        let mut watching_since = None;
        loop {
            let event = list_watch.next().await;
            let is_outcome = matches!(event, Ok(Event::ListEnded) | Err(_));
            match event {
                Ok(Event::ListBegun) => listed.clear(),
                // In place, since a second copy would double the memory.
                Ok(Event::Listed(json)) => listed.extend(self.store(&json)),
                Ok(Event::ListEnded) => {
                    self.keep_only(&std::mem::take(&mut listed));
                    (listed_at, self.is_served, self.has_new_room) = (Instant::now(), true, false);
                }
                Ok(Event::Watching) => {
                    self.health.record_following();
                    watching_since.get_or_insert_with(Instant::now);
                    if self.has_new_room && listed_at.elapsed() > LEAST_BETWEEN_RELISTS {
                        list_watch.relist();
                    }
                }
                Ok(Event::Changed(json)) => {
                    self.store(&json);
                    self.notify();
                }
                Ok(Event::Deleted(json)) => {
                    self.remove(&parse(&json).map(|(name, _)| name).unwrap_or_default());
                    self.notify();
                }
                Err(error) => {
                    self.fail(&error, follow).await;
                    if watching_since.take().is_some_and(|since| since.elapsed() > LONGEST_PAUSE) {
                        pauses = PAUSES.build();
                    }
                    if follow == Follow::Changes {
                        tokio::time::sleep(pauses.next().unwrap_or(LONGEST_PAUSE)).await;
                    }
                }
            }
            if follow == Follow::Once && is_outcome {
                return;
            }
        }
    }

    /// Gives the object's name.
    fn store(&mut self, json: &str) -> Option<String> {
        let (name, object) = parse(json)?;
        let Self { health, budget, reduce, .. } = &*self;
        let reduced = reduce(object);
        // Under one lock, so that no reader finds it neither held nor omitted.
        self.objects.send_if_modified(|objects| {
            objects.remove(&name);
            let entry = reduced.and_then(|(kept, bytes)| Some((kept, budget.take(bytes)?)));
            health.record_omitted(&name, entry.is_none());
            objects.extend(entry.map(|entry| (name.clone(), entry)));
            false
        });
        Some(name)
    }

    fn remove(&mut self, name: &str) {
        let health = &self.health;
        health.record_omitted(name, false);
        self.objects.send_if_modified(|objects| {
            self.has_new_room |= objects.remove(name).is_some() && health.omission(None).is_some();
            false
        });
    }

    /// Ends a complete listing of `names`.
    fn keep_only(&mut self, names: &BTreeSet<String>) {
        let mut known = self.health.omitted_names();
        known.extend(self.objects.borrow().keys().cloned());
        for gone in known.difference(names) {
            self.remove(gone);
        }
        self.health.record_listed();
        self.notify();
    }

    fn notify(&self) {
        self.objects.send_modify(|_| {});
    }

    async fn fail(&mut self, error: &kube::Error, follow: Follow) {
        let health = Arc::clone(&self.health);
        let code = status_code(error);
        let is_empty = self.objects.borrow().is_empty();
        if code == Some(404) && (is_empty || health.failing_for() > BELIEVE_REMOVAL_AFTER) {
            if std::mem::take(&mut self.is_served) {
                tracing::info!(what = health.what(), "the cluster has no such kind");
                self.keep_only(&BTreeSet::new());
            }
            health.record_following();
            return;
        }
        // Without OpenShift, no right to its kinds and namespaces is given.
        if code == Some(403) && is_empty && self.collection.is_needless().await {
            tracing::info!(what = health.what(), "not needed in this cluster");
            health.record_needless(error);
            self.notify();
            while follow == Follow::Changes && self.collection.is_needless().await {
                tokio::time::sleep(NEEDLESS_PAUSE).await;
            }
            return;
        }
        // With the right to get the object but not to watch it, it is read again at each retry.
        if code == Some(403)
            && let Some(name) = &self.collection.name
        {
            match self.collection.get(name).await {
                Ok(json) => {
                    let names = self.store(&json).into_iter().collect();
                    self.keep_only(&names);
                }
                Err(error) if status_code(&error) == Some(404) => self.keep_only(&BTreeSet::new()),
                Err(_) => {}
            }
        }
        let has_contents = health.unlisted().is_none();
        if follow == Follow::Changes || !has_contents {
            health.record_failure(error);
        }
        if !has_contents {
            self.notify();
        }
    }
}

/// The name, and the object without its managed fields, which are often half of it.
pub(crate) fn parse(json: &str) -> Option<(String, Value)> {
    let mut object: Value = serde_json::from_str(json).ok()?;
    let metadata = object.get_mut("metadata")?.as_object_mut()?;
    metadata.remove("managedFields");
    Some((metadata.get("name")?.as_str()?.to_owned(), object))
}
