//! How far a watch cache can be trusted, and saying so in the log and the metrics.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::text::{listed, quoted};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::sync::watch;

use crate::error::unreadable;
use crate::{Error, status_code};

/// A watch that moves to another API server is back sooner.
const STALE_AFTER: Duration = Duration::from_secs(5);
const REMINDER_INTERVAL: Duration = Duration::from_secs(300);

type Labels = [(&'static str, String); 2];

#[derive(Clone, Default)]
pub(crate) struct Gauges {
    failing: Family<Labels, Gauge>,
    omitted: Family<Labels, Gauge>,
}

impl Gauges {
    pub fn register(&self, registry: &mut Registry) {
        let help = "1 while a kind of object cannot be listed and watched";
        registry.register("watch_failing", help, self.failing.clone());
        let help = "Stored objects that are too large or too many to be held in memory";
        registry.register("watch_omitted_objects", help, self.omitted.clone());
    }
}

pub(crate) struct Health {
    /// Such as `Secrets in openshift-machine-api`.
    what: String,
    state: watch::Sender<State>,
    failing: Gauge,
    omitted: Gauge,
}

#[derive(Default)]
struct State {
    listed: bool,
    failure: Option<Failure>,
    needless: Option<Unknown>,
    omitted: BTreeSet<String>,
}

struct Failure {
    code: Option<u16>,
    why: Unknown,
    /// When the contents were last known to be current.
    since: Instant,
    logged: Instant,
}

impl Health {
    pub fn new(resource: &str, namespace: &str, gauges: &Gauges) -> Self {
        let labels = [("resource", resource.into()), ("watched_namespace", namespace.into())];
        let [failing, omitted] =
            [&gauges.failing, &gauges.omitted].map(|family| family.get_or_create(&labels).clone());
        failing.set(1);
        let separator = if namespace.is_empty() { "" } else { " in " };
        let what = format!("{resource}{separator}{namespace}");
        Self { what, state: watch::Sender::default(), failing, omitted }
    }

    pub fn what(&self) -> &str {
        &self.what
    }

    /// The contents are complete as of now, whether or not they can be followed.
    pub fn record_listed(&self) {
        self.state.send_modify(|state| {
            (state.listed, state.needless) = (true, None);
            if let Some(failure) = &mut state.failure {
                failure.since = Instant::now();
            }
        });
    }

    pub fn record_following(&self) {
        self.failing.set(0);
        self.state.send_modify(|state| {
            if state.failure.take().is_some() {
                tracing::info!(what = self.what, "watching");
            }
        });
    }

    pub fn record_failure(&self, error: &kube::Error) {
        let (what, code, now) = (&self.what, status_code(error), Instant::now());
        self.failing.set(1);
        self.state.send_modify(|state| {
            let verb = if state.listed { "watch" } else { "list" };
            let why = unreadable(verb, what, error);
            let earlier = state.failure.take();
            let since = earlier.as_ref().map_or(now, |earlier| earlier.since);
            let repeat =
                earlier.filter(|it| it.code == code && now < it.logged + REMINDER_INTERVAL);
            match (&repeat, state.listed) {
                (Some(_), _) => {}
                (None, true) => tracing::warn!(what, error = %why, "watch failed; retrying"),
                (None, false) => tracing::warn!(what, error = %why, "waiting for the cluster"),
            }
            let logged = repeat.map_or(now, |it| it.logged);
            state.failure = Some(Failure { code, why, since, logged });
        });
    }

    pub fn record_omitted(&self, name: &str, is_omitted: bool) {
        self.state.send_if_modified(|state| {
            if !is_omitted {
                state.omitted.remove(name);
            } else if state.omitted.insert(name.to_owned()) {
                tracing::warn!(what = self.what, name, "too large to hold in memory, and ignored");
            }
            self.record_omitted_count(state.omitted.len());
            false
        });
    }

    pub fn record_omitted_count(&self, count: usize) {
        self.omitted.set(count.try_into().unwrap_or(i64::MAX));
    }

    pub fn clear_gauges(&self) {
        self.failing.set(0);
        self.omitted.set(0);
    }

    /// The list is forbidden, and nothing that the cluster has needs it.
    pub fn record_needless(&self, error: &kube::Error) {
        self.failing.set(0);
        self.state.send_modify(|state| {
            (state.listed, state.failure) = (true, None);
            state.needless = Some(unreadable("list", &self.what, error));
        });
    }

    /// Why it was not listed, where that is no failure.
    pub fn needless(&self) -> Option<Unknown> {
        self.state.borrow().needless.clone()
    }

    pub fn omitted_names(&self) -> BTreeSet<String> {
        self.state.borrow().omitted.clone()
    }

    /// Waits for the first list to succeed or fail.
    pub async fn settled(&self) {
        self.state.subscribe().wait_for(|state| state.listed || state.failure.is_some()).await.ok();
    }

    pub fn is_settled(&self) -> bool {
        let state = self.state.borrow();
        state.listed || state.failure.is_some()
    }

    pub async fn listed(&self) {
        self.state.subscribe().wait_for(|state| state.listed).await.ok();
    }

    /// Why there are no contents yet.
    pub fn unlisted(&self) -> Option<Unknown> {
        let state = self.state.borrow();
        (!state.listed).then(|| match &state.failure {
            Some(failure) => failure.why.clone(),
            None => Unknown::new(Cause::Timeout, format!("still listing {}", self.what)),
        })
    }

    /// The same as an error, unless it is only that a right is missing, or a gathering's file.
    pub fn error(&self) -> Option<Error> {
        let state = self.state.borrow();
        let failure = state.failure.as_ref().filter(|_| !state.listed)?;
        match failure.code {
            _ if failure.why.cause == Cause::Offline => None,
            Some(403) => None,
            Some(401) => Some(Error::Unauthorized),
            _ => Some(Error::Unreadable(failure.why.clone())),
        }
    }

    pub fn failing_for(&self) -> Duration {
        self.state.borrow().failure.as_ref().map_or(Duration::ZERO, |it| it.since.elapsed())
    }

    /// Why the contents are missing or out of date.
    pub fn failure(&self) -> Option<Unknown> {
        self.unlisted().or_else(|| {
            let state = self.state.borrow();
            let stale = state.failure.as_ref().filter(|it| it.since.elapsed() > STALE_AFTER);
            stale.map(|failure| failure.why.clone())
        })
    }

    /// Which objects are not held: `name`, or any.
    pub fn omission(&self, name: Option<&str>) -> Option<Unknown> {
        let state = self.state.borrow();
        let names = match name {
            Some(name) => quoted(state.omitted.get(name)?),
            None if state.omitted.is_empty() => return None,
            None => listed(state.omitted.iter().map(|name| quoted(name))),
        };
        let detail = format!("of the {}, there is no room in memory for {names}", self.what);
        Some(Unknown::new(Cause::NotCovered, detail))
    }
}
