//! Lists a collection and then watches it. Unlike kube's `watcher`, it holds one object at a time,
//! and says when a watch that failed is open again.

use std::time::Duration;

use futures::{AsyncBufReadExt, AsyncReadExt};
use kube::core::Status;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep_until, timeout};

use crate::listing::{Body, Collection, Listing, MAX_OBJECT_BYTES, in_time, no_answer, parse};
use crate::status_code;

/// Rights are checked only when a watch opens, and a dead connection looks like a quiet one.
const WATCH_SECONDS: u32 = 60;
const OPEN_TIMEOUT: Duration = Duration::from_secs(10);
/// For a proxy that ends every watch at once.
const LEAST_BETWEEN_WATCHES: Duration = Duration::from_secs(1);
const GONE: u16 = 410;

/// Objects are JSON, within the collection's bound.
pub(crate) enum Event {
    ListBegun,
    Listed(String),
    ListEnded,
    Watching,
    Changed(String),
    Deleted(String),
}

pub(crate) struct ListWatch {
    collection: Collection,
    state: State,
    /// How far the events have come.
    version: String,
    next_watch: Instant,
}

enum State {
    Unlisted,
    Listing(Box<Listing>),
    Listed,
    Watching(Body),
}

#[derive(Deserialize)]
struct Line<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Deserialize)]
struct Versioned {
    metadata: Version,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    resource_version: String,
}

impl ListWatch {
    pub fn new(collection: Collection) -> Self {
        let (state, version) = (State::Unlisted, String::new());
        Self { collection, state, version, next_watch: Instant::now() }
    }

    /// Its first events tell of the objects that exist.
    pub fn without_list(collection: Collection) -> Self {
        Self { state: State::Listed, ..Self::new(collection) }
    }

    pub fn relist(&mut self) {
        self.state = State::Unlisted;
    }

    /// After an error, the next call tries again.
    pub async fn next(&mut self) -> kube::Result<Event> {
        loop {
            // What fails below leads to a new list, unless it puts another state back.
            match std::mem::replace(&mut self.state, State::Unlisted) {
                State::Unlisted => {
                    self.state = State::Listing(Box::new(Listing::new(self.collection.clone())));
                    return Ok(Event::ListBegun);
                }
                State::Listing(mut listing) => {
                    if let Some(json) = listing.next().await? {
                        self.state = State::Listing(listing);
                        return Ok(Event::Listed(json));
                    }
                    (self.state, self.version) = (State::Listed, listing.resource_version());
                    return Ok(Event::ListEnded);
                }
                State::Listed => return self.open().await,
                State::Watching(body) => {
                    if let Some(event) = self.read(body).await? {
                        return Ok(event);
                    }
                }
            }
        }
    }

    async fn open(&mut self) -> kube::Result<Event> {
        sleep_until(self.next_watch).await;
        self.next_watch = Instant::now() + LEAST_BETWEEN_WATCHES;
        let opened = timeout(OPEN_TIMEOUT, self.collection.watch(&self.version, WATCH_SECONDS));
        match opened.await.unwrap_or_else(|_| Err(no_answer())) {
            Ok(body) => {
                self.state = State::Watching(body);
                Ok(Event::Watching)
            }
            Err(error) => {
                // These say nothing against the version.
                if matches!(status_code(&error), None | Some(401 | 403)) {
                    self.state = State::Listed;
                }
                Err(error)
            }
        }
    }

    async fn read(&mut self, mut body: Body) -> kube::Result<Option<Event>> {
        let mut line = Vec::new();
        let mut limited = (&mut body).take(MAX_OBJECT_BYTES as u64);
        let read = in_time(limited.read_until(b'\n', &mut line)).await?;
        if read.is_err() || (!line.ends_with(b"\n") && line.len() < MAX_OBJECT_BYTES) {
            // It ended or broke. Opening it again tells which.
            self.state = State::Listed;
            return Ok(None);
        }
        let Line { kind, object } = parse(&line)?;
        if kind == "ERROR" {
            let status: Status = parse(object.get().as_bytes())?;
            return if status.code == GONE {
                Ok(None)
            } else {
                Err(kube::Error::Api(status.into()))
            };
        }
        self.version = parse::<Versioned>(object.get().as_bytes())?.metadata.resource_version;
        let json = || self.collection.bound(object.get().to_owned());
        let event = match kind {
            "ADDED" | "MODIFIED" => Some(Event::Changed(json()?)),
            "DELETED" => Some(Event::Deleted(json()?)),
            _ => None,
        };
        self.state = State::Watching(body);
        Ok(event)
    }
}
