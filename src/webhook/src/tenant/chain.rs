//! The objects that one request's links lead through. Each is looked up once, so that the old and
//! the new object of an update see the same cluster.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use futures::future::join;
use futures::{StreamExt, stream};
use machineguard_engine::{ClusterView, NotRead, Reading, TenantReader};
use machineguard_model::cluster_api::Referent;
use machineguard_model::facts::{Cause, Fact, Unknown};
use machineguard_model::{Links, ObjectName};
use parking_lot::Mutex;
use tokio::time::timeout_at;

const CONCURRENT_READS: usize = 4;

type Users = Result<Vec<Arc<Referent>>, Unknown>;

pub(super) struct Chain<'a> {
    view: &'a dyn ClusterView,
    objects: Answers<Fact<Arc<Referent>>>,
    users: Answers<Users>,
    /// Why the API server could not be asked.
    failure: Mutex<Option<Unknown>>,
}

/// Each with whether the API server has been asked for it.
struct Answers<T>(Mutex<BTreeMap<ObjectName, (T, bool)>>);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reread {
    WhatIsMissing,
    Everything,
}

impl<'a> Chain<'a> {
    pub fn new(view: &'a dyn ClusterView) -> Self {
        let (objects, users) = (Answers(Mutex::default()), Answers(Mutex::default()));
        Self { view, objects, users, failure: Mutex::default() }
    }

    /// Whether every link led somewhere.
    pub fn is_whole(&self) -> bool {
        !self.objects.any(lacks_object) && !self.users.any(lacks_users)
    }

    /// Asks the API server for what it has not been asked for. Gives whether anything changed.
    pub async fn reread(
        &self,
        which: Reread,
        (reader, tenant): (&dyn TenantReader, &str),
        until: Instant,
    ) -> bool {
        let all = which == Reread::Everything;
        let get = |name: ObjectName| async move {
            let Some(object) = self.within(until, reader.get(tenant, &name)).await else {
                return false;
            };
            let referent = object.and_then(|it| Some(Arc::clone(&it.cluster_api()?.own)));
            self.objects.replace(name, referent.map_or(Fact::Absent, Fact::Found))
        };
        let search = |name: ObjectName| async move {
            let users = self.within(until, reader.users_of(&name)).await;
            users.is_some_and(|users| self.users.replace(name, Ok(users)))
        };
        let gets = self.objects.to_ask(|fact| all || lacks_object(fact));
        let searches = self.users.to_ask(|users| all || lacks_users(users));
        let changes = join(any_change(gets, get), any_change(searches, search)).await;
        changes.0 || changes.1
    }

    /// Why a part of it may be out of date, and so hide a pause. What a tenant's own flood has
    /// left out is no such doubt, or a flood would lift a policy.
    pub fn doubt(&self) -> Option<Unknown> {
        let (objects, users) = (self.objects.0.lock(), self.users.0.lock());
        let of_objects = objects.values().filter_map(|(fact, _)| match fact {
            Fact::Unknown(why) => Some(why),
            _ => None,
        });
        let of_users = users.values().filter_map(|(users, _)| users.as_ref().err());
        let stale = of_objects.chain(of_users).find(|why| why.cause != Cause::NotCovered);
        self.failure.lock().clone().or_else(|| stale.cloned())
    }

    async fn within<T>(&self, until: Instant, reading: Reading<'_, T>) -> Option<T> {
        let why = match timeout_at(until.into(), reading).await {
            Ok(Ok(answer)) => return Some(answer),
            Ok(Err(NotRead::Declined)) => return None,
            Ok(Err(NotRead::Failed(why))) => why,
            Err(_) => Unknown::new(Cause::Timeout, "the API server did not answer in time"),
        };
        *self.failure.lock() = Some(why);
        None
    }
}

fn lacks_object(fact: &Fact<Arc<Referent>>) -> bool {
    !matches!(fact, Fact::Found(_))
}

fn lacks_users(users: &Users) -> bool {
    !users.as_ref().is_ok_and(|users| !users.is_empty())
}

async fn any_change<F: Future<Output = bool>>(
    names: Vec<ObjectName>,
    read: impl Fn(ObjectName) -> F,
) -> bool {
    let changes = stream::iter(names).map(read).buffer_unordered(CONCURRENT_READS);
    changes.collect::<Vec<_>>().await.contains(&true)
}

impl Links for Chain<'_> {
    fn get(&self, name: &ObjectName) -> Fact<Arc<Referent>> {
        self.objects.get_or(name, || self.view.links().get(name))
    }

    fn users_of(&self, name: &ObjectName) -> Users {
        self.users.get_or(name, || self.view.links().users_of(name))
    }
}

impl<T: Clone + PartialEq> Answers<T> {
    fn get_or(&self, name: &ObjectName, from_view: impl FnOnce() -> T) -> T {
        self.0.lock().entry(name.clone()).or_insert_with(|| (from_view(), false)).0.clone()
    }

    fn any(&self, test: impl Fn(&T) -> bool) -> bool {
        self.0.lock().values().any(|(answer, _)| test(answer))
    }

    /// Gives each name only once.
    fn to_ask(&self, wanted: impl Fn(&T) -> bool) -> Vec<ObjectName> {
        let mut names = Vec::new();
        for (name, (answer, was_asked)) in self.0.lock().iter_mut() {
            if !*was_asked && wanted(answer) {
                *was_asked = true;
                names.push(name.clone());
            }
        }
        names
    }

    /// Gives whether it differs.
    fn replace(&self, name: ObjectName, answer: T) -> bool {
        self.0.lock().insert(name, (answer.clone(), true)).is_none_or(|(old, _)| old != answer)
    }
}
