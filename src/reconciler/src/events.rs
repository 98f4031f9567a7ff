//! Kubernetes Events that are written only when there is something new to say.
//!
//! Each Event is labelled with a topic, such as `audit`, and the last one of a topic is what holds
//! for its object. The Events themselves are the memory, so a restart repeats nothing, and a fault
//! that outlives its Event is reported again.

use std::collections::HashMap;
use std::future::ready;
use std::time::{Duration, Instant};

use anyhow::Context as _;
use futures::TryStreamExt;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::{ListParams, ObjectMeta, PostParams};
use kube::{Api, Client, ResourceExt};
use machineguard_cluster::resources;
use machineguard_model::text::{one_line, shortened};
use tokio::sync::{MappedMutexGuard, Mutex, MutexGuard};

const TOPIC_LABEL: &str = "machineguard.io/topic";
const MAX_MESSAGE_CHARS: usize = 1000;
/// Leaves room for the suffix of an Event's name.
const MAX_NAME_CHARS: usize = 200;
/// The API server drops Events after an hour or more; this is how soon we notice.
const REREAD_AFTER: Duration = Duration::from_secs(10 * 60);

pub struct Recorder {
    client: Client,
    namespaces: Mutex<HashMap<String, Journal>>,
}

#[derive(Default)]
struct Journal {
    read_at: Option<Instant>,
    last: HashMap<Key, Note>,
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

#[derive(Clone, PartialEq, Eq)]
struct Note {
    warning: bool,
    reason: String,
    message: String,
}

impl Recorder {
    pub fn new(client: Client) -> Self {
        Self { client, namespaces: Mutex::default() }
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
        self.record(object, topic, Note::new(true, reason, message)).await
    }

    /// A Normal Event, unless it is already the last word on `topic`.
    pub async fn inform(
        &self,
        object: &ObjectReference,
        topic: &str,
        reason: &str,
        message: &str,
    ) -> anyhow::Result<()> {
        self.record(object, topic, Note::new(false, reason, message)).await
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

    /// The message of the last Event on `topic`, if that is a Warning.
    pub async fn standing_warning(
        &self,
        object: &ObjectReference,
        topic: &str,
    ) -> anyhow::Result<Option<String>> {
        let journal = self.journal(object).await?;
        let last = journal.last.get(&Key::new(object, topic));
        Ok(last.filter(|note| note.warning).map(|note| note.message.clone()))
    }

    /// When the last Event on `topic` was written, about any object in `namespace`.
    pub async fn last_time(
        &self,
        namespace: &str,
        topic: &str,
    ) -> anyhow::Result<Option<Timestamp>> {
        let on_topic = ListParams::default().labels(&format!("{TOPIC_LABEL}={topic}"));
        let events =
            resources::list(Api::<Event>::namespaced(self.client.clone(), namespace), on_topic);
        let later = |last: Option<Timestamp>, event: Event| {
            ready(Ok(last.max(event.last_timestamp.map(|time| time.0))))
        };
        events.try_fold(None, later).await.context("cannot list Events")
    }

    async fn record(
        &self,
        object: &ObjectReference,
        topic: &str,
        note: Note,
    ) -> anyhow::Result<()> {
        let mut journal = self.journal(object).await?;
        let key = Key::new(object, topic);
        if journal.last.get(&key) == Some(&note) {
            return Ok(());
        }
        let event = note.to_event(object, topic, Timestamp::now());
        let created = self.api(object).create(&PostParams::default(), &event).await;
        created.context("cannot create an Event")?;
        let (kind, name) = (object.kind.as_deref(), object.name.as_deref());
        tracing::info!(kind, name, reason = note.reason, "{}", note.message);
        journal.last.insert(key, note);
        Ok(())
    }

    async fn journal(
        &self,
        object: &ObjectReference,
    ) -> anyhow::Result<MappedMutexGuard<'_, Journal>> {
        let mut journal = MutexGuard::map(self.namespaces.lock().await, |namespaces| {
            namespaces.entry(namespace(object).to_owned()).or_default()
        });
        if journal.read_at.is_none_or(|at| at.elapsed() > REREAD_AFTER) {
            // Events are listed by name, and so those of one object from the oldest to the newest.
            let ours = resources::list(self.api(object), ListParams::default().labels(TOPIC_LABEL));
            journal.last = ours.map_ok(entry).try_collect().await.context("cannot list Events")?;
            journal.read_at = Some(Instant::now());
        }
        Ok(journal)
    }

    fn api(&self, object: &ObjectReference) -> Api<Event> {
        Api::namespaced(self.client.clone(), namespace(object))
    }
}

/// The Events of a cluster-scoped object live in `default`.
fn namespace(object: &ObjectReference) -> &str {
    object.namespace.as_deref().unwrap_or("default")
}

fn entry(event: Event) -> (Key, Note) {
    let topic = event.labels().get(TOPIC_LABEL).map_or("", String::as_str);
    let key = Key::new(&event.involved_object, topic);
    let note = Note {
        warning: event.type_.as_deref() == Some("Warning"),
        reason: event.reason.unwrap_or_default(),
        message: event.message.unwrap_or_default(),
    };
    (key, note)
}

impl Note {
    fn new(warning: bool, reason: &str, message: &str) -> Self {
        let message = shortened(&one_line(message), MAX_MESSAGE_CHARS).into_owned();
        Self { warning, reason: reason.to_owned(), message }
    }

    fn to_event(&self, object: &ObjectReference, topic: &str, now: Timestamp) -> Event {
        let name: String =
            object.name.iter().flat_map(|n| n.chars()).take(MAX_NAME_CHARS).collect();
        Event {
            metadata: ObjectMeta {
                name: Some(format!(
                    "{}.{:x}",
                    name.trim_end_matches(['.', '-']),
                    now.as_nanosecond()
                )),
                labels: Some([(TOPIC_LABEL.to_owned(), topic.to_owned())].into()),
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
