//! Keeps the store in step with one kind, in whichever version the cluster serves it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use backon::BackoffBuilder;
use futures::future::join_all;
use machineguard_model::bounded::omitted_field;
use machineguard_model::cluster_api::Referent;
use machineguard_model::memory::referent_footprint;
use machineguard_model::{ClusterInfo, Kind, ObjectName};
use serde_json::Value;
use tokio::time::sleep;

use super::Shared;
use super::api::{home, resource};
use super::store::{Coverage, Kept, ListingId};
use crate::discovery::Served;
use crate::health::Health;
use crate::list_watch::{Event, ListWatch};
use crate::listing::Collection;
use crate::status_code;
use crate::watch_cache::{BELIEVE_REMOVAL_AFTER, Follow, LEAST_BETWEEN_RELISTS, PAUSES, parse};

/// Thousands of watches may fail at once. Meanwhile a review reads what it needs itself.
const LONGEST_PAUSE: Duration = Duration::from_secs(20);
/// A larger set is read when it is scaled up.
const MAX_SET_JSON_BYTES: usize = 32 << 10;

/// Never returns.
pub(super) async fn follow_kind(shared: Arc<Shared>, info: Arc<ClusterInfo>, kind: Kind) {
    let mut discoveries = shared.api.discoveries();
    let mut was_read = false;
    loop {
        let served = shared.api.served(kind);
        match served {
            Some(Ok(Some(version))) => tracing::info!(what = resource(kind), version, "reading"),
            Some(Ok(None)) if was_read => {
                tracing::info!(what = resource(kind), "the cluster no longer has this kind");
            }
            _ => {}
        }
        was_read = matches!(served, Some(Ok(Some(_))));
        let read = async {
            if let Some(served) = served.clone() {
                read_kind(&shared, &info, kind, served).await;
            }
            std::future::pending::<()>().await;
        };
        let changed = async {
            loop {
                discoveries.wait_for(|now| now.get(&kind) != served.as_ref()).await.ok();
                let is_gone = || shared.api.served(kind) == Some(Ok(None));
                if !is_gone() || !shared.store.read().holds_any(kind) {
                    return;
                }
                // A starting API server may deny that a kind exists.
                sleep(BELIEVE_REMOVAL_AFTER).await;
                if is_gone() {
                    return;
                }
            }
        };
        tokio::select! {
            () = read => {}
            () = changed => {}
        }
    }
}

/// Returns when there is nothing to follow.
pub(super) async fn read_kind(shared: &Shared, info: &ClusterInfo, kind: Kind, served: Served) {
    let cover = |coverage| {
        shared.store.write().cover(kind, coverage);
        shared.progress.send_replace(());
    };
    let version = match served {
        Ok(Some(version)) => version,
        Ok(None) => return cover(Coverage::NotInstalled),
        Err(why) => {
            tracing::warn!(what = resource(kind), error = %why, "waiting for the cluster");
            return cover(Coverage::Undiscovered(why));
        }
    };
    let source = |place: Option<String>| Source {
        shared,
        info,
        kind,
        collection: shared.api.collection(kind, version, place.as_deref()),
        health: Health::new(&resource(kind), place.as_deref().unwrap_or(""), &shared.gauges).into(),
        place,
        listing: 0,
        omitted: 0,
    };
    let sources = Vec::from_iter(
        shared.api.places(kind, version, shared.follow).await.into_iter().map(source),
    );
    let places = sources.iter().map(|it| (it.place.clone().unwrap_or_default(), it.health.clone()));
    cover(Coverage::Listed(places.collect()));
    join_all(sources.into_iter().map(Source::run)).await;
}

/// One list and its watch.
struct Source<'a> {
    shared: &'a Shared,
    info: &'a ClusterInfo,
    kind: Kind,
    /// `None` for the whole cluster.
    place: Option<String>,
    collection: Collection,
    health: Arc<Health>,
    listing: ListingId,
    omitted: usize,
}

impl Source<'_> {
    async fn run(mut self) {
        let shared = self.shared;
        let new_pauses = || PAUSES.with_max_delay(LONGEST_PAUSE).build();
        let (mut list_watch, mut pauses) = (ListWatch::new(self.collection.clone()), new_pauses());
        let (mut listed_at, mut has_new_room, mut turn) = (Instant::now(), false, None);
        loop {
            let event = list_watch.next().await;
            let is_outcome = matches!(event, Ok(Event::ListEnded) | Err(_));
            turn.take_if(|_| is_outcome);
            match &event {
                Ok(Event::ListBegun) => {
                    turn = shared.listings.acquire().await.ok();
                    self.listing = shared.next_listing.fetch_add(1, Ordering::Relaxed);
                }
                Ok(Event::Listed(json)) => drop(self.store(json)),
                Ok(Event::ListEnded) => {
                    self.end_listing();
                    (listed_at, has_new_room) = (Instant::now(), false);
                }
                Ok(Event::Watching) => {
                    self.health.record_following();
                    if listed_at.elapsed() > LEAST_BETWEEN_RELISTS {
                        pauses = new_pauses();
                        if has_new_room {
                            list_watch.relist();
                        }
                    }
                }
                Ok(Event::Changed(json)) => {
                    if self.store(json) == Some(false) || self.omitted > 0 {
                        self.count_omitted();
                    }
                }
                Ok(Event::Deleted(json)) => {
                    self.named(json).iter().for_each(|(name, _)| shared.store.write().remove(name));
                    if self.omitted > 0 {
                        self.count_omitted();
                        has_new_room = true;
                    }
                }
                Err(error) => self.fail(error).await,
            }
            if is_outcome {
                shared.progress.send_replace(());
                if shared.follow == Follow::Once {
                    return;
                }
            }
            if event.is_err() {
                sleep(pauses.next().unwrap_or(LONGEST_PAUSE)).await;
            }
        }
    }

    /// `None` for an object of no tenant namespace.
    fn named(&self, json: &str) -> Option<(ObjectName, Value)> {
        let (name, raw) = parse(json)?;
        let namespace = raw.pointer("/metadata/namespace").and_then(Value::as_str);
        let name = ObjectName::new(self.kind, namespace.unwrap_or_default(), &name);
        let is_tenants = self.shared.api.current_scope().covers(self.kind.family(), home(&name));
        is_tenants.then_some((name, raw))
    }

    /// Gives whether there was room for it.
    fn store(&self, json: &str) -> Option<bool> {
        let (name, raw) = self.named(json)?;
        let kept = self.reduce(raw);
        Some(self.shared.store.write().insert(&name, kept, self.listing))
    }

    fn reduce(&self, raw: Value) -> Option<Kept> {
        if omitted_field(&raw).is_some() {
            return None;
        }
        let referent = Referent::read(self.kind, &raw, "");
        let bytes = referent_footprint(&referent, &raw);
        let named = referent.secrets(self.info);
        let secrets = named.iter().filter_map(|it| self.shared.follow_secret(it).ok()).collect();
        let is_scaled = self.shared.follow == Follow::Changes
            && self.kind.is_set()
            && referent.controller.is_none();
        let json = is_scaled.then(|| set_json(raw)).filter(|json| json.len() <= MAX_SET_JSON_BYTES);
        let bytes = bytes + json.as_ref().map_or(0, |json| json.len());
        Some(Kept { referent, json, secrets, bytes })
    }

    fn end_listing(&mut self) {
        self.shared.store.write().sweep(self.kind, self.place.as_deref(), Some(self.listing));
        self.count_omitted();
        self.health.record_listed();
    }

    fn count_omitted(&mut self) {
        self.omitted = self.shared.store.read().count_omitted(self.kind, self.place.as_deref());
        self.health.record_omitted_count(self.omitted);
    }

    async fn fail(&mut self, error: &kube::Error) {
        // A member of a namespace may get it, but not list it.
        if status_code(error) == Some(403)
            && let Some(name) = &self.collection.name
            && let Ok(json) = self.collection.get(name).await
        {
            self.store(&json);
            self.end_listing();
            if self.shared.follow == Follow::Once {
                return;
            }
        }
        self.health.record_failure(error);
    }
}

/// A kind that has gone is not failing.
impl Drop for Source<'_> {
    fn drop(&mut self) {
        self.health.clear_gauges();
    }
}

/// Without the parts that are most of it, and that no rule reads.
fn set_json(mut raw: Value) -> Box<str> {
    let mut remove = |pointer: &str, keys: &[&str]| {
        if let Some(map) = raw.pointer_mut(pointer).and_then(Value::as_object_mut) {
            map.retain(|key, _| !keys.contains(&key.as_str()));
        }
    };
    let copies =
        ["kubectl.kubernetes.io/last-applied-configuration", "cluster.x-k8s.io/conversion-data"];
    remove("/metadata/annotations", &copies);
    remove("/status", &["conditions", "deprecated", "v1beta2"]);
    // A copy, since a string that is shrunk in place leaves a hole.
    raw.to_string().as_str().into()
}
