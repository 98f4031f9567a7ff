//! Reading the Machine API's objects, and visiting all of them.

use std::future::ready;

use anyhow::Context as _;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::ObjectReference;
use kube::api::ListParams;
use machineguard_cluster::{resources, status_code};
use machineguard_model::text::quoted;
use machineguard_model::{Kind, Object, bounded};

use crate::context::Context;
use crate::failures::Failures;
use crate::runner::shielded;

pub const CONCURRENCY: u16 = 16;

pub fn reference(object: &Object) -> ObjectReference {
    ObjectReference {
        api_version: Some(object.kind.api_version()),
        kind: Some(object.kind.as_str().to_owned()),
        namespace: Some(object.metadata.namespace.clone()),
        name: Some(object.metadata.name.clone()),
        uid: Some(object.metadata.uid.clone()),
        ..ObjectReference::default()
    }
}

/// Says why only a part of the object was read, if so.
pub fn too_large(object: &Object) -> Option<String> {
    let field = quoted(bounded::omitted_field(&object.raw)?);
    Some(format!("it holds more than {} values, with the most in {field}", bounded::MAX_VALUES))
}

/// The object as it is now.
pub async fn get(
    cx: &Context,
    kind: Kind,
    namespace: &str,
    name: &str,
) -> anyhow::Result<Option<Object>> {
    let stored = resources::bounded_api(&cx.client, kind, namespace).get_opt(name).await;
    let stored = stored.with_context(|| format!("cannot read {} {name}", kind.as_str()))?;
    Ok(stored.map(|stored| resources::to_object(kind, stored.0, &cx.engine.view().info())))
}

/// Every object of a kind, holding only a page of them at a time. A kind that is not installed has none.
pub fn list(
    cx: &Context,
    kind: Kind,
    namespace: &str,
) -> BoxStream<'static, anyhow::Result<Object>> {
    let cluster = cx.engine.view().info();
    let what = format!("cannot list {}s in {namespace}", kind.as_str());
    resources::list(resources::machine_api(&cx.client, kind, namespace), ListParams::default())
        .take_while(|stored| ready(stored.as_ref().err().and_then(status_code) != Some(404)))
        .map_ok(move |stored| resources::to_object(kind, stored, &cluster))
        .map_err(move |error| anyhow::Error::from(error).context(what.clone()))
        .boxed()
}

/// Visits every object of a kind in every namespace. A failure or panic stops no other visit.
pub async fn visit_all<F>(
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
        let visits = list(cx, kind, namespace).map(|object| async move {
            let object = object?;
            let what = format!("{} {}", kind.as_str(), object.name());
            shielded(visit(object)).await.context(what)
        });
        let mut outcomes = visits.buffer_unordered(CONCURRENCY.into()).boxed();
        while let Some(outcome) = outcomes.next().await {
            failures.note(outcome);
        }
    }
    failures.into_result()
}
