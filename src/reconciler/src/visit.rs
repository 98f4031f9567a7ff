//! Calls a job for each of the Machine API's objects. A failure or panic stops no other call.

use anyhow::Context as _;
use futures::StreamExt;
use futures::future::join_all;
use kube::api::ObjectMeta;
use machineguard_cluster::changes;
use machineguard_model::{Kind, Object};
use machineguard_operations::Context;

use crate::failures::{Failures, catch_panic};

const CONCURRENCY: usize = 16;

/// Visits every object of a kind in every namespace.
pub async fn each_object<F>(
    cx: &Context,
    kind: Kind,
    visit: impl Fn(Object) -> F + Sync,
) -> anyhow::Result<()>
where
    F: Future<Output = anyhow::Result<()>> + Send,
{
    let visit = &visit;
    let mut failures = Failures::default();
    for namespace in &cx.namespaces {
        let visits = cx.list(kind, namespace).map(|object| async move {
            let object = object?;
            let what = format!("{} {}", kind.as_str(), object.name());
            catch_panic(visit(object)).await.context(what)
        });
        let mut outcomes = visits.buffer_unordered(CONCURRENCY).boxed();
        while let Some(outcome) = outcomes.next().await {
            failures.add(outcome);
        }
    }
    failures.into_result()
}

/// Visits every object at first, and then whenever it changes. It never returns.
pub async fn each_change<F>(cx: &Context, kind: Kind, visit: impl Fn(ObjectMeta) -> F + Sync)
where
    F: Future<Output = anyhow::Result<()>> + Send,
{
    let visit = |changed| catch_panic(visit(changed));
    let follow = |namespace| changes::follow(&cx.client, kind, namespace, &visit);
    join_all(cx.namespaces.iter().map(String::as_str).map(follow)).await;
}
