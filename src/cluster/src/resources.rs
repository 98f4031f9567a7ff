//! OpenShift's kinds, read as plain JSON so that one malformed object cannot fail a list or a watch.

use std::fmt::Debug;

use futures::{Stream, TryStreamExt, stream};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams};
use kube::{Api, Client};
use machineguard_model::{ClusterInfo, Kind, Object, names};
use machineguard_policy::api::MachinePolicy;
use serde::de::DeserializeOwned;

/// Small pages keep the memory of a listing low.
pub const PAGE_SIZE: u32 = 100;

pub fn machine_resource(kind: Kind) -> ApiResource {
    let gvk = GroupVersionKind::gvk(names::API_GROUP, kind.version(), kind.as_str());
    ApiResource::from_gvk_with_plural(&gvk, kind.plural())
}

pub fn machine_api(client: &Client, kind: Kind, namespace: &str) -> Api<DynamicObject> {
    Api::namespaced_with(client.clone(), namespace, &machine_resource(kind))
}

pub fn policy_api(client: &Client) -> Api<DynamicObject> {
    Api::all_with(client.clone(), &ApiResource::erase::<MachinePolicy>(&()))
}

pub(crate) fn config_api(client: &Client, kind: &str) -> Api<DynamicObject> {
    Api::all_with(
        client.clone(),
        &ApiResource::from_gvk(&GroupVersionKind::gvk("config.openshift.io", "v1", kind)),
    )
}

pub fn to_object(kind: Kind, mut stored: DynamicObject, cluster: &ClusterInfo) -> Object {
    // Often half of an object, and never read.
    stored.metadata.managed_fields = None;
    Object::new(
        kind,
        serde_json::to_value(stored).unwrap_or_default(),
        names::DEFAULT_NAMESPACE,
        cluster,
    )
}

/// A listing from the API server, read a page at a time. It is complete only if it ends without an error.
pub fn list<K>(api: Api<K>, params: ListParams) -> impl Stream<Item = kube::Result<K>> + Send
where
    K: Clone + DeserializeOwned + Debug + Send,
{
    let first = Some((api, params.limit(PAGE_SIZE)));
    let pages = stream::try_unfold(first, |next| async {
        let Some((api, params)) = next else { return Ok::<_, kube::Error>(None) };
        let page = api.list(&params).await?;
        let token = page.metadata.continue_.filter(|token| !token.is_empty());
        let next = token.map(|token| (api, params.continue_token(&token)));
        Ok(Some((stream::iter(page.items.into_iter().map(Ok::<K, kube::Error>)), next)))
    });
    pages.try_flatten()
}
