//! An in-memory copy of one collection, keeping only what is needed of each object.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::pin::pin;
use std::time::Duration;

use futures::StreamExt;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Resource, ResourceExt};
use machineguard_model::facts::{Cause, Fact, Unknown};
use serde::de::DeserializeOwned;
use tokio::sync::watch;
use tokio::task::AbortHandle;

use crate::resources::PAGE_SIZE;
use crate::{Follow, status_code};

const RETRY_AFTER_OUTAGE: Duration = Duration::from_secs(1);
/// A CRD may be installed together with its first objects, which should then count.
const RETRY_WITHOUT_CRD: Duration = Duration::from_secs(3);
/// For a missing permission, which is rarely mended soon.
const RETRY_AFTER_REFUSAL: Duration = Duration::from_secs(20);

/// `None` until the first list has ended, either way. After one has succeeded, an outage of the
/// API server leaves the last contents in place.
type Contents<T> = Option<Result<BTreeMap<String, T>, Unknown>>;

pub(crate) struct Mirror<T> {
    contents: watch::Receiver<Contents<T>>,
    task: AbortHandle,
}

impl<T: Clone + Send + Sync + 'static> Mirror<T> {
    /// Mirrors all of `api`, or only the object called `name`.
    pub fn start<K>(
        what: String,
        api: Api<K>,
        name: Option<&str>,
        follow: Follow,
        keep: impl Fn(K) -> T + Send + 'static,
    ) -> Self
    where
        K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
    {
        let mut config = watcher::Config::default().page_size(PAGE_SIZE);
        config.field_selector = name.map(|name| format!("metadata.name={name}"));
        let (sender, contents) = watch::channel(None);
        let task = tokio::spawn(async move {
            let mut events = pin!(watcher::watcher(api, config));
            let mut relisted = BTreeMap::new();
            while let Some(event) = events.next().await {
                match event {
                    Ok(Event::Init) => relisted.clear(),
                    Ok(Event::InitApply(object)) => {
                        drop(relisted.insert(object.name_any(), keep(object)))
                    }
                    Ok(Event::InitDone) => {
                        drop(sender.send_replace(Some(Ok(std::mem::take(&mut relisted)))))
                    }
                    Ok(Event::Apply(object)) => {
                        update(&sender, object.name_any(), Some(keep(object)))
                    }
                    Ok(Event::Delete(object)) => update(&sender, object.name_any(), None),
                    Err(error) => tokio::time::sleep(fail(&sender, &what, &error, follow)).await,
                }
                if follow == Follow::Once && sender.borrow().is_some() {
                    return;
                }
            }
        });
        Self { contents, task: task.abort_handle() }
    }

    /// Waits for the first list to succeed or fail.
    pub async fn settled(&self) {
        self.contents.clone().wait_for(Option::is_some).await.ok();
    }

    /// Waits for contents that this method has not returned yet. `None` if there will be no more.
    pub async fn next_listing(&mut self) -> Contents<T> {
        self.contents.changed().await.ok()?;
        self.contents.borrow_and_update().clone()
    }

    pub fn get(&self, name: &str) -> Fact<T> {
        match &*self.contents.borrow() {
            Some(Ok(objects)) => objects.get(name).cloned().map_or(Fact::Absent, Fact::Found),
            Some(Err(unknown)) => Fact::Unknown(unknown.clone()),
            None => {
                Fact::Unknown(Unknown::new(Cause::Timeout, "the API server has not answered yet"))
            }
        }
    }

    pub fn all(&self) -> Vec<T> {
        self.contents.borrow().iter().flatten().flat_map(BTreeMap::values).cloned().collect()
    }
}

impl<T> Drop for Mirror<T> {
    fn drop(&mut self) {
        self.task.abort();
    }
}

fn update<T>(sender: &watch::Sender<Contents<T>>, name: String, object: Option<T>) {
    sender.send_modify(|contents| {
        if let Some(Ok(objects)) = contents {
            match object {
                Some(object) => objects.insert(name, object),
                None => objects.remove(&name),
            };
        }
    });
}

/// Records a failure, and says how long to wait before trying again.
fn fail<T>(
    sender: &watch::Sender<Contents<T>>,
    what: &str,
    error: &watcher::Error,
    follow: Follow,
) -> Duration {
    let code = match error {
        watcher::Error::InitialListFailed(error) | watcher::Error::WatchStartFailed(error) => {
            status_code(error)
        }
        _ => None,
    };
    let (contents, pause) = match code {
        // The kind is not installed, so there are none.
        Some(404) => (Ok(BTreeMap::new()), RETRY_WITHOUT_CRD),
        Some(403) => (
            Err(Unknown::new(Cause::Credentials, format!("not permitted to list {what}"))),
            RETRY_AFTER_REFUSAL,
        ),
        _ => (
            Err(Unknown::new(Cause::Unavailable, format!("cannot list {what}"))),
            RETRY_AFTER_OUTAGE,
        ),
    };
    let first = sender.borrow().is_none();
    if first && contents.is_err() && follow == Follow::Changes {
        tracing::warn!(what, %error, "cannot read from the cluster; retrying");
    } else {
        tracing::debug!(what, %error, "watch interrupted");
    }
    if first {
        sender.send_replace(Some(contents));
    }
    pause
}
