//! Kubernetes Events that are written only when there is something new to say.
//!
//! Each Event is labelled with a topic, such as `audit`, and the last one of a topic is what holds
//! for its object. The Events themselves are the memory, so a restart repeats nothing, and a fault
//! that outlives its Event is reported again.

use std::collections::{BTreeSet, HashMap};
use std::future::ready;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, TryStreamExt};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::{ListParams, ObjectMeta, PostParams};
use kube::{Api, Client, ResourceExt};
use machineguard_model::Object;
use machineguard_model::text::{one_line, shortened};
use parking_lot::Mutex;

use crate::{Error, RECONCILER_NAME, cannot, fingerprint, resources, status_code};

const TOPIC_LABEL: &str = "machineguard.io/topic";
/// The ids of the rules that an Event reports, with commas between. Its message may be cut short.
const RULES_ANNOTATION: &str = "machineguard.io/rules";
/// Where the Events of a cluster-scoped object live.
const CLUSTER_NAMESPACE: &str = "default";
const MAX_MESSAGE_CHARS: usize = 1000;
/// Leaves room for the suffix of an Event's name.
const MAX_NAME_CHARS: usize = 200;
/// The API server drops Events after an hour or more; this is how soon we notice.
const REREAD_AFTER: Duration = Duration::from_secs(10 * 60);

pub struct Recorder {
    client: Client,
    /// Whether a namespace's Events may be listed.
    may_list: Box<dyn Fn(&str) -> bool + Send + Sync>,
    listings: Mutex<HashMap<String, Listing>>,
}

/// The Events about one object that have one topic.
pub struct Topic<'a> {
    recorder: &'a Recorder,
    object: ObjectReference,
    name: String,
}

/// The last Event of each object and topic in a namespace.
type LastEvents = Arc<Mutex<HashMap<Key, Content>>>;

/// All who need it wait for it together.
struct Listing {
    began: Instant,
    events: Shared<BoxFuture<'static, Result<LastEvents, Error>>>,
}

/// The object's kind, name and UID, and the topic.
type Key = ([Option<String>; 3], String);

/// What an Event says.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Content {
    warning: bool,
    reason: String,
    message: String,
    pub rules: BTreeSet<String>,
}

pub fn reference(object: &Object) -> ObjectReference {
    // The cluster may not serve the newest version.
    let served = Some(object.text_at("/apiVersion")).filter(|version| !version.is_empty());
    ObjectReference {
        api_version: Some(served.map_or_else(|| object.kind.api_version(), str::to_owned)),
        kind: Some(object.kind.as_str().to_owned()),
        namespace: Some(object.metadata.namespace.clone()),
        name: Some(object.metadata.name.clone()),
        uid: Some(object.metadata.uid.clone()),
        ..ObjectReference::default()
    }
}

/// A message as an Event or a condition may hold it.
pub fn one_short_line(message: &str) -> String {
    shortened(&one_line(message), MAX_MESSAGE_CHARS).into_owned()
}

impl Recorder {
    /// `is_guarded` is true of the Machine API's namespaces, and of the tenants'.
    pub fn new(client: Client, is_guarded: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        let may_list = Box::new(move |name: &str| name == CLUSTER_NAMESPACE || is_guarded(name));
        Self { client, may_list, listings: Mutex::default() }
    }

    /// `name` must be a label value.
    pub fn topic(&self, object: &ObjectReference, name: &str) -> Topic<'_> {
        Topic { recorder: self, object: object.clone(), name: name.to_owned() }
    }

    /// When the last Event on `topic` was written, about any object in `namespace`.
    pub async fn last_time(
        &self,
        namespace: &str,
        topic: &str,
    ) -> Result<Option<Timestamp>, Error> {
        let on_topic = ListParams::default().labels(&format!("{TOPIC_LABEL}={topic}"));
        let events = resources::list(self.api(namespace), on_topic);
        let later = |last: Option<Timestamp>, event: Event| {
            ready(Ok(last.max(event.last_timestamp.map(|time| time.0))))
        };
        events.try_fold(None, later).await.map_err(cannot("list Events"))
    }

    /// `None` in a namespace whose Events we may not list.
    async fn last_events(&self, namespace: &str) -> Result<Option<LastEvents>, Error> {
        if !(self.may_list)(namespace) {
            return Ok(None);
        }
        let events = {
            let mut listings = self.listings.lock();
            if listings.get(namespace).is_none_or(Listing::is_old_or_failed) {
                // Also those of namespaces that are gone.
                listings.retain(|_, listing| !listing.is_old_or_failed());
            }
            let listing = listings.entry(namespace.to_owned());
            listing.or_insert_with(|| Listing::new(self.api(namespace))).events.clone()
        };
        events.await.map(Some)
    }

    fn api(&self, namespace: &str) -> Api<Event> {
        Api::namespaced(self.client.clone(), namespace)
    }
}

impl Topic<'_> {
    /// A Warning. A message that holds an age or a clock time would be new at every pass.
    pub async fn warn(&self, reason: &str, message: &str) -> Result<(), Error> {
        self.record(Content::warning(reason, message)).await
    }

    /// A Normal Event.
    pub async fn inform(&self, reason: &str, message: &str) -> Result<(), Error> {
        self.record(Content::normal(reason, message)).await
    }

    /// A Normal Event, only if the last one is a Warning.
    pub async fn resolve(&self, reason: &str, message: &str) -> Result<(), Error> {
        match self.current_warning().await? {
            Some(_) => self.inform(reason, message).await,
            None => Ok(()),
        }
    }

    /// The last Event, if that is a Warning.
    pub async fn current_warning(&self) -> Result<Option<Content>, Error> {
        let events = self.recorder.last_events(self.namespace()).await?;
        let key = key(&self.object, &self.name);
        let last = events.and_then(|events| events.lock().get(&key).cloned());
        Ok(last.filter(|last| last.warning))
    }

    /// Writes an Event, unless the last one says the same.
    pub async fn record(&self, content: Content) -> Result<(), Error> {
        let (key, now) = (key(&self.object, &self.name), Timestamp::now());
        let suffix = match self.recorder.last_events(self.namespace()).await? {
            Some(events) if events.lock().get(&key) == Some(&content) => return Ok(()),
            Some(_) => format!("{:x}", now.as_nanosecond()),
            // Where we may not list, the API server refuses a repeat by its name.
            None => format!("{:x}", fingerprint((&key, &content))),
        };
        let event = content.to_event(&self.object, &self.name, &suffix, now);
        match self.recorder.api(self.namespace()).create(&PostParams::default(), &event).await {
            Err(error) if status_code(&error) == Some(409) => return Ok(()),
            created => created.map_err(cannot("create an Event"))?,
        };
        let (kind, name) = (self.object.kind.as_deref(), self.object.name.as_deref());
        let namespace = self.object.namespace.as_deref();
        tracing::info!(kind, namespace, name, reason = content.reason, "{}", content.message);
        // They may have been listed anew meanwhile. If that failed, the next listing has this Event.
        if let Ok(Some(events)) = self.recorder.last_events(self.namespace()).await {
            events.lock().insert(key, content);
        }
        Ok(())
    }

    fn namespace(&self) -> &str {
        self.object.namespace.as_deref().unwrap_or(CLUSTER_NAMESPACE)
    }
}

impl Listing {
    fn new(api: Api<Event>) -> Self {
        // Events are listed by name, and so those of one object from the oldest to the newest.
        let ours = resources::list(api, ListParams::default().labels(TOPIC_LABEL));
        let read = async {
            let last = ours.map_ok(entry).try_collect().await;
            Ok(Arc::new(Mutex::new(last.map_err(cannot("list Events"))?)))
        };
        Self { began: Instant::now(), events: read.boxed().shared() }
    }

    fn is_old_or_failed(&self) -> bool {
        self.began.elapsed() > REREAD_AFTER || matches!(self.events.peek(), Some(Err(_)))
    }
}

fn key(object: &ObjectReference, topic: &str) -> Key {
    ([&object.kind, &object.name, &object.uid].map(Clone::clone), topic.to_owned())
}

fn entry(event: Event) -> (Key, Content) {
    let topic = event.labels().get(TOPIC_LABEL).map_or("", String::as_str);
    let rules =
        event.annotations().get(RULES_ANNOTATION).into_iter().flat_map(|ids| ids.split(','));
    let [reason, message] = [&event.reason, &event.message].map(|it| it.as_deref().unwrap_or(""));
    let content = Content {
        warning: event.type_.as_deref() == Some("Warning"),
        rules: rules.map(str::to_owned).collect(),
        ..Content::warning(reason, message)
    };
    (key(&event.involved_object, topic), content)
}

impl Content {
    pub fn warning(reason: &str, message: &str) -> Self {
        let message = one_short_line(message);
        Self { warning: true, reason: reason.to_owned(), message, rules: BTreeSet::new() }
    }

    pub fn normal(reason: &str, message: &str) -> Self {
        Self { warning: false, ..Self::warning(reason, message) }
    }

    fn to_event(
        &self,
        object: &ObjectReference,
        topic: &str,
        suffix: &str,
        now: Timestamp,
    ) -> Event {
        let name: String =
            object.name.iter().flat_map(|n| n.chars()).take(MAX_NAME_CHARS).collect();
        let rules = Vec::from_iter(self.rules.iter().map(String::as_str)).join(",");
        Event {
            metadata: ObjectMeta {
                name: Some(format!("{}.{suffix}", name.trim_end_matches(['.', '-']))),
                labels: Some([(TOPIC_LABEL.to_owned(), topic.to_owned())].into()),
                annotations: (!rules.is_empty())
                    .then(|| [(RULES_ANNOTATION.to_owned(), rules)].into()),
                ..ObjectMeta::default()
            },
            involved_object: object.clone(),
            type_: Some(if self.warning { "Warning" } else { "Normal" }.to_owned()),
            reason: Some(self.reason.clone()),
            message: Some(self.message.clone()),
            source: Some(EventSource { component: Some(RECONCILER_NAME.to_owned()), host: None }),
            first_timestamp: Some(Time(now)),
            last_timestamp: Some(Time(now)),
            count: Some(1),
            ..Event::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_that_was_cut_short_reads_back_the_same_with_all_its_rules() {
        let rules = ["first", "last"].map(str::to_owned).into();
        let content =
            Content { rules, ..Content::warning("Reason", &"a\nb ".repeat(MAX_MESSAGE_CHARS)) };
        let event =
            content.to_event(&ObjectReference::default(), "audit", "1", Timestamp::UNIX_EPOCH);
        assert_eq!(entry(event).1, content);
    }
}
