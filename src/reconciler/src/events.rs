//! Kubernetes Events that are written only when there is something new to say.
//!
//! Each Event is labelled with a topic, such as `audit`, and the last one of a topic is what holds
//! for its object. The Events themselves are the memory, so a restart repeats nothing, and a fault
//! that outlives its Event is reported again.

use std::collections::{BTreeSet, HashMap};
use std::future::ready;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Context as _;
use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, TryStreamExt};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::{ListParams, ObjectMeta, PostParams};
use kube::{Api, Client, ResourceExt};
use machineguard_cluster::{resources, status_code};
use machineguard_model::text::{one_line, shortened};

use crate::fingerprint::fingerprint;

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
    /// Only these namespaces' Events may be listed.
    journals: HashMap<String, Mutex<Option<Reading>>>,
}

/// The last note for each object and topic of a namespace.
type Journal = Arc<Mutex<HashMap<Key, Note>>>;

/// One listing, which all who need it wait for together.
struct Reading {
    began: Instant,
    journal: Shared<BoxFuture<'static, Result<Journal, Arc<kube::Error>>>>,
}

#[derive(PartialEq, Eq, Hash)]
struct Key {
    /// Kind, name and UID.
    object: [Option<String>; 3],
    topic: String,
}

impl Key {
    fn new(object: &ObjectReference, topic: &str) -> Self {
        let object = [&object.kind, &object.name, &object.uid].map(Clone::clone);
        Self { object, topic: topic.to_owned() }
    }
}

/// What an Event says.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Note {
    warning: bool,
    reason: String,
    message: String,
    pub rules: BTreeSet<String>,
}

impl Recorder {
    /// `namespaces` are those of the Machine API.
    pub fn new(client: Client, namespaces: &[String]) -> Self {
        let listed = namespaces.iter().map(String::as_str).chain([CLUSTER_NAMESPACE]);
        Self { client, journals: listed.map(|name| (name.to_owned(), Mutex::default())).collect() }
    }

    /// A Warning, unless it is already the last word on `topic`, which must be a label value. A
    /// message that holds an age or a clock time would be new at every pass.
    pub async fn warn(
        &self,
        object: &ObjectReference,
        topic: &str,
        reason: &str,
        message: &str,
    ) -> anyhow::Result<()> {
        self.record(object, topic, Note::warning(reason, message)).await
    }

    /// A Normal Event, unless it is already the last word on `topic`.
    pub async fn inform(
        &self,
        object: &ObjectReference,
        topic: &str,
        reason: &str,
        message: &str,
    ) -> anyhow::Result<()> {
        self.record(object, topic, Note { warning: false, ..Note::warning(reason, message) }).await
    }

    /// A Normal Event, only if the last word on `topic` is a Warning.
    pub async fn resolve(
        &self,
        object: &ObjectReference,
        topic: &str,
        reason: &str,
        message: &str,
    ) -> anyhow::Result<()> {
        match self.standing_warning(object, topic).await? {
            Some(_) => self.inform(object, topic, reason, message).await,
            None => Ok(()),
        }
    }

    /// The last Event on `topic`, if that is a Warning.
    pub async fn standing_warning(
        &self,
        object: &ObjectReference,
        topic: &str,
    ) -> anyhow::Result<Option<Note>> {
        let Some(journal) = self.journal(object).await? else { return Ok(None) };
        Ok(lock(&journal).get(&Key::new(object, topic)).filter(|note| note.warning).cloned())
    }

    /// When the last Event on `topic` was written, about any object in `namespace`.
    pub async fn last_time(
        &self,
        namespace: &str,
        topic: &str,
    ) -> anyhow::Result<Option<Timestamp>> {
        let on_topic = ListParams::default().labels(&format!("{TOPIC_LABEL}={topic}"));
        let events = resources::list(self.api(namespace), on_topic);
        let later = |last: Option<Timestamp>, event: Event| {
            ready(Ok(last.max(event.last_timestamp.map(|time| time.0))))
        };
        events.try_fold(None, later).await.context("cannot list Events")
    }

    /// Writes `note`, unless it is already the last word on `topic`.
    pub async fn record(
        &self,
        object: &ObjectReference,
        topic: &str,
        note: Note,
    ) -> anyhow::Result<()> {
        let (key, now) = (Key::new(object, topic), Timestamp::now());
        let suffix = match self.journal(object).await? {
            Some(journal) if lock(&journal).get(&key) == Some(&note) => return Ok(()),
            Some(_) => format!("{:x}", now.as_nanosecond()),
            // Where we may not list, the API server refuses a repeat by its name.
            None => format!("{:x}", fingerprint((&key, &note))),
        };
        let event = note.to_event(object, topic, &suffix, now);
        match self.api(namespace(object)).create(&PostParams::default(), &event).await {
            Err(error) if status_code(&error) == Some(409) => return Ok(()),
            created => created.context("cannot create an Event")?,
        };
        let (kind, name) = (object.kind.as_deref(), object.name.as_deref());
        tracing::info!(kind, name, reason = note.reason, "{}", note.message);
        // It may have been read anew meanwhile. If that failed, the next reading has this Event.
        if let Ok(Some(journal)) = self.journal(object).await {
            lock(&journal).insert(key, note);
        }
        Ok(())
    }

    /// `None` in a namespace whose Events we may not list.
    async fn journal(&self, object: &ObjectReference) -> anyhow::Result<Option<Journal>> {
        let Some(reading) = self.journals.get(namespace(object)) else { return Ok(None) };
        let journal = {
            let mut reading = lock(reading);
            reading.take_if(|reading| reading.is_void());
            reading.get_or_insert_with(|| Reading::new(self.api(namespace(object)))).journal.clone()
        };
        journal.await.map(Some).context("cannot list Events")
    }

    fn api(&self, namespace: &str) -> Api<Event> {
        Api::namespaced(self.client.clone(), namespace)
    }
}

impl Reading {
    fn new(api: Api<Event>) -> Self {
        // Events are listed by name, and so those of one object from the oldest to the newest.
        let ours = resources::list(api, ListParams::default().labels(TOPIC_LABEL));
        let read = async { Ok(Arc::new(Mutex::new(ours.map_ok(entry).try_collect().await?))) };
        Self { began: Instant::now(), journal: read.boxed().shared() }
    }

    fn is_void(&self) -> bool {
        self.began.elapsed() > REREAD_AFTER || matches!(self.journal.peek(), Some(Err(_)))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn namespace(object: &ObjectReference) -> &str {
    object.namespace.as_deref().unwrap_or(CLUSTER_NAMESPACE)
}

fn entry(event: Event) -> (Key, Note) {
    let topic = event.labels().get(TOPIC_LABEL).map_or("", String::as_str);
    let rules =
        event.annotations().get(RULES_ANNOTATION).into_iter().flat_map(|ids| ids.split(','));
    let [reason, message] = [&event.reason, &event.message].map(|it| it.as_deref().unwrap_or(""));
    let note = Note {
        warning: event.type_.as_deref() == Some("Warning"),
        rules: rules.map(str::to_owned).collect(),
        ..Note::warning(reason, message)
    };
    (Key::new(&event.involved_object, topic), note)
}

impl Note {
    pub fn warning(reason: &str, message: &str) -> Self {
        let message = shortened(&one_line(message), MAX_MESSAGE_CHARS).into_owned();
        Self { warning: true, reason: reason.to_owned(), message, rules: BTreeSet::new() }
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
            source: Some(EventSource { component: Some(crate::NAME.to_owned()), host: None }),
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
    fn a_note_that_was_cut_short_reads_back_the_same_with_all_its_rules() {
        let rules = ["first", "last"].map(str::to_owned).into();
        let note = Note { rules, ..Note::warning("Reason", &"a\nb ".repeat(MAX_MESSAGE_CHARS)) };
        let event = note.to_event(&ObjectReference::default(), "audit", "1", Timestamp::UNIX_EPOCH);
        assert_eq!(entry(event).1, note);
    }
}
