//! An in-memory copy of one collection, keeping only what is needed of each object.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use machineguard_model::facts::{Fact, Unknown};
use machineguard_model::memory::{Budget, Share};
use serde_json::Value;
use tokio::sync::watch;
use tokio::task::AbortHandle;

use crate::feed::{Event, Feed};
use crate::health::Health;
use crate::listing::Collection;
use crate::{Follow, status_code};

const FIRST_RETRY: Duration = Duration::from_millis(250);
/// A starting API server refuses service accounts for a moment, and a CRD may be installed together
/// with its first objects. So no refusal is taken as final.
const LAST_RETRY: Duration = Duration::from_secs(3);
/// A starting API server may also deny that a kind exists.
const BELIEVE_REMOVAL_AFTER: Duration = Duration::from_secs(30);
/// How often to see whether objects that were left out fit into room that others have left.
const LEAST_BETWEEN_RELISTS: Duration = Duration::from_secs(30);

/// What is kept of an object and the bytes that it takes; `None` if it is too large to be of use.
pub(crate) type Reduce<T> = Box<dyn Fn(Value) -> Option<(T, usize)> + Send + Sync>;
type Objects<T> = BTreeMap<String, (T, Share)>;

pub(crate) struct Source<T> {
    pub collection: Collection,
    /// Set if only one object is wanted.
    pub name: Option<&'static str>,
    pub health: Arc<Health>,
    pub budget: Budget,
    pub reduce: Reduce<T>,
}

/// An outage of the API server leaves the last contents in place.
pub(crate) struct WatchCache<T> {
    objects: watch::Receiver<Objects<T>>,
    pub health: Arc<Health>,
    task: AbortHandle,
}

impl<T: Clone + Send + Sync + 'static> WatchCache<T> {
    pub fn start(source: Source<T>, follow: Follow) -> Self {
        let (sender, objects) = watch::channel(Objects::new());
        let health = Arc::clone(&source.health);
        let writer = Writer { source, objects: sender, is_served: true, has_new_room: false };
        Self { objects, health, task: tokio::spawn(writer.run(follow)).abort_handle() }
    }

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
        let doubt = || self.health.failure().or_else(|| self.health.omission(Some(name)));
        match self.last_known(name) {
            Some(kept) => Fact::Found(kept),
            None => doubt().map_or(Fact::Absent, Fact::Unknown),
        }
    }

    pub fn select(&self, wanted: impl Fn(&T) -> bool) -> Vec<T> {
        let objects = self.objects.borrow();
        objects.values().map(|(kept, _)| kept).filter(|kept| wanted(kept)).cloned().collect()
    }
}

impl<T> Drop for WatchCache<T> {
    fn drop(&mut self) {
        self.task.abort();
    }
}

struct Writer<T> {
    source: Source<T>,
    objects: watch::Sender<Objects<T>>,
    is_served: bool,
    has_new_room: bool,
}

impl<T: Send + Sync> Writer<T> {
    async fn run(mut self, follow: Follow) {
        let (collection, health) =
            (self.source.collection.clone(), Arc::clone(&self.source.health));
        let mut feed = Feed::new(match self.source.name {
            Some(name) => collection.only(name),
            None => collection,
        });
        let (mut listed, mut listed_at, mut pause) = (BTreeSet::new(), Instant::now(), FIRST_RETRY);
        let mut watching_since = None;
        loop {
            let event = feed.next().await;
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
                    health.record_following();
                    watching_since.get_or_insert_with(Instant::now);
                    if self.has_new_room && listed_at.elapsed() > LEAST_BETWEEN_RELISTS {
                        feed.relist();
                    }
                }
                Ok(Event::Changed(json)) => {
                    self.store(&json);
                    self.announce();
                }
                Ok(Event::Deleted(json)) => {
                    self.remove(&parse(&json).map(|(name, _)| name).unwrap_or_default());
                    self.announce();
                }
                Err(error) => {
                    self.fail(&error, follow).await;
                    if watching_since.take().is_some_and(|since| since.elapsed() > LAST_RETRY) {
                        pause = FIRST_RETRY;
                    }
                    if follow == Follow::Changes {
                        tokio::time::sleep(pause).await;
                    }
                    pause = LAST_RETRY.min(2 * pause);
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
        let Source { health, budget, reduce, .. } = &self.source;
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
        let health = &self.source.health;
        health.record_omitted(name, false);
        self.objects.send_if_modified(|objects| {
            self.has_new_room |= objects.remove(name).is_some() && health.omission(None).is_some();
            false
        });
    }

    /// Ends a complete listing of `names`.
    fn keep_only(&mut self, names: &BTreeSet<String>) {
        let mut known = self.source.health.omitted_names();
        known.extend(self.objects.borrow().keys().cloned());
        for gone in known.difference(names) {
            self.remove(gone);
        }
        self.source.health.record_listed();
        self.announce();
    }

    fn announce(&self) {
        self.objects.send_modify(|_| {});
    }

    async fn fail(&mut self, error: &kube::Error, follow: Follow) {
        let health = Arc::clone(&self.source.health);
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
        // Who may only get the one object reads it again at each retry.
        if code == Some(403)
            && let Some(name) = self.source.name
        {
            match self.source.collection.get(name).await {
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
            self.announce();
        }
    }
}

/// The name, and the object without its managed fields, which are often half of it.
fn parse(json: &str) -> Option<(String, Value)> {
    let mut object: Value = serde_json::from_str(json).ok()?;
    let metadata = object.get_mut("metadata")?.as_object_mut()?;
    metadata.remove("managedFields");
    Some((metadata.get("name")?.as_str()?.to_owned(), object))
}
