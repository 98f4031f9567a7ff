//! Visiting each of the Machine API's objects as it changes.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, TryStreamExt};
use kube::api::{DynamicObject, ObjectMeta};
use kube::runtime::controller::{self, Action, applier};
use kube::runtime::reflector::{ObjectRef, Store, store::Writer};
use kube::runtime::{WatchStreamExt, watcher};
use machineguard_cluster::resources;
use machineguard_model::{Kind, names};

use crate::context::Context;
use crate::objects::CONCURRENCY;
use crate::runner::shielded;

/// A controller writes a Machine several times in a row.
const DEBOUNCE: Duration = Duration::from_millis(500);
const RETRY: Duration = Duration::from_secs(30);

/// Calls `changed` for each object at first, and then whenever it changes. Only an object's
/// identity and our annotation are passed, because the controller's store keeps them for every one.
pub async fn follow<F>(cx: &Context, kind: Kind, changed: impl Fn(ObjectMeta) -> F + Sync)
where
    F: Future<Output = anyhow::Result<()>> + Send,
{
    let mut controllers = Vec::new();
    for namespace in &cx.namespaces {
        controllers.push(control(cx, kind, namespace, &changed));
    }
    join_all(controllers).await;
}

#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
struct Failed(anyhow::Error);

async fn control<F>(
    cx: &Context,
    kind: Kind,
    namespace: &str,
    changed: &(impl Fn(ObjectMeta) -> F + Sync),
) where
    F: Future<Output = anyhow::Result<()>> + Send,
{
    let (store, queue) = watch(cx, kind, namespace);
    let reconcile = |object: Arc<DynamicObject>, _| {
        let outcome = shielded(changed(object.metadata.clone()));
        outcome.map(|outcome| outcome.map(|()| Action::await_change()).map_err(Failed)).boxed()
    };
    let retry = |object: Arc<DynamicObject>, error: &Failed, _| {
        let (kind, name) = (kind.as_str(), object.metadata.name.as_deref());
        tracing::warn!(kind, name, %error, "cannot act on a change");
        Action::requeue(RETRY)
    };
    let config = controller::Config::default().debounce(DEBOUNCE).concurrency(CONCURRENCY);
    // A broken watch retries by itself, and the next pass reports its cause.
    applier(reconcile, retry, Arc::new(()), store, queue, config).boxed().count().await;
}

pub type Changes = BoxStream<'static, watcher::Result<ObjectRef<DynamicObject>>>;

/// What a controller runs on. The store holds only each object's identity and our annotation.
pub fn watch(cx: &Context, kind: Kind, namespace: &str) -> (Store<DynamicObject>, Changes) {
    let resource = resources::machine_resource(kind);
    let writer = Writer::new(resource.clone());
    let store = writer.as_reader();
    let api = resources::machine_api(&cx.client, kind, namespace);
    let changes = resources::watch(api)
        .default_backoff()
        .modify(slim)
        .reflect(writer)
        .applied_objects()
        .map_ok(move |object| ObjectRef::from_obj_with(&object, resource.clone()));
    (store, changes.boxed())
}

fn slim(object: &mut DynamicObject) {
    let ObjectMeta { name, namespace, uid, resource_version, annotations, .. } =
        std::mem::take(&mut object.metadata);
    let ours = |(key, _): &(String, String)| key == names::GUARDED_KEY;
    let annotations = annotations.map(|all| all.into_iter().filter(ours).collect());
    object.metadata =
        ObjectMeta { name, namespace, uid, resource_version, annotations, ..ObjectMeta::default() };
    object.data.take();
}
